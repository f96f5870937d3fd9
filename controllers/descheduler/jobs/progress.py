"""A job's status, as it is being worked out."""

from datetime import UTC, datetime

from msgspec.structs import replace

from controllers.descheduler.facts.jobs import Job, Phase
from koord.api.migration import MigrationStatus
from koord.api.references import Condition

_MAX_MESSAGE = 1024


class Progress:
    """A condition that is as it was keeps its times, so that an equal status is never written."""

    def __init__(self, job: Job, *, now: float) -> None:
        self.status, self._moment = job.source.status, datetime.fromtimestamp(int(now), UTC)

    def meet(self, kind: str, reason: str = "", message: str = "", *, holds: bool = True) -> MigrationStatus:
        conditions = {each.type: each for each in self.status.conditions}
        new = Condition(type=kind, status=str(holds), reason=reason, message=message[:_MAX_MESSAGE])
        old = conditions.get(kind)
        if old is None or replace(old, last_probe_time=None, last_transition_time=None) != new:
            since = old.last_transition_time if old and (old.status, old.reason) == (new.status, reason) else None
            conditions[kind] = replace(new, last_probe_time=self._moment, last_transition_time=since or self._moment)
        return self.set(status=kind, reason=reason, message=new.message, conditions=tuple(conditions.values()))

    def wait(self, kind: str, reason: str, message: str) -> MigrationStatus:
        return self.meet(kind, reason, message, holds=False)

    def say(self, reason: str, message: str) -> MigrationStatus:
        return self.set(phase=self.status.phase or Phase.PENDING.value, reason=reason, message=message[:_MAX_MESSAGE])

    def fail(self, reason: str, message: str) -> MigrationStatus:
        return self.set(phase=Phase.FAILED.value, reason=reason, message=message[:_MAX_MESSAGE])

    def time_out(self) -> MigrationStatus:
        last = self.status.message
        return self.fail("Timeout", f"its time ran out: {last}" if last else "its time ran out")

    def succeed(self, message: str) -> MigrationStatus:
        return self.set(phase=Phase.SUCCEEDED.value, status="Complete", reason="", message=message)

    def set(self, **fields: object) -> MigrationStatus:
        self.status = replace(self.status, **fields)
        return self.status
