"""Recent evictions, from their Events, and migrations, from their jobs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from controllers.descheduler.facts.jobs import Job
from koord.api import names
from koord.api.meta import Json
from koord.api.times import format_time
from koordctl.status.facts import Event, Facts

# By the Event's reason.
OUTCOMES = {
    "evictPodSuccess": "Evicted",
    "PodKilled": "Killed",
    "evictPodFail": "Refused",
    "WouldEvict": "WouldEvict",
    "Descheduled": "Descheduled",
    "EvictedForCleanup": "Evicted",
}
_FROM_NODE = re.compile(r"\w+ from (\S+) by ")  # How the descheduler's message begins.


class Eviction(NamedTuple):
    at: float
    pod: str
    node: str | None
    outcome: str
    message: str

    @property
    def is_by_pressure(self) -> bool:
        return self.outcome in ("Evicted", "Killed", "Refused") and self.node is not None

    def as_json(self) -> Json:
        fields = {"pod": self.pod, "node": self.node, "outcome": self.outcome, "message": self.message}
        return {"time": format_time(self.at), **fields}


class Migration(NamedTuple):
    at: float  # Of its latest step.
    name: str
    pod: str
    node: str | None
    target: str | None
    phase: str
    message: str
    is_open: bool

    def as_json(self) -> Json:
        fields = {"name": self.name, "pod": self.pod, "from": self.node, "to": self.target, "phase": self.phase}
        return {"time": format_time(self.at), **fields, "message": self.message}


def evictions(facts: Facts, *, since: float) -> list[Eviction] | None:
    """The latest first. One that a job carried out is left to that job, while it exists."""
    if facts.events is None:
        return None
    moved = {job.record.pod for job in facts.jobs or ()}
    events = [each for each in facts.events if not (each.reason == "Descheduled" and each.involved_object.uid in moved)]
    # An agent's Event names the agent's pod, and not its node.
    agents = {f"{facts.addon.namespace}/{each.reporting_instance}" for each in events}
    homes = {pod.key.partition("/")[2]: pod.node_name for pod in facts.pods or () if pod.key in agents}
    found = (_eviction(each, homes) for each in events)
    return sorted((each for each in found if each.at >= since), key=lambda each: (-each.at, each.pod))


def migrations(facts: Facts, *, since: float) -> list[Migration] | None:
    """Those under way, however old, and then the latest."""
    if facts.jobs is None:
        return None
    found = (each for each in map(_migration, facts.jobs) if each.is_open or each.at >= since)
    return sorted(found, key=lambda each: (not each.is_open, -each.at, each.name))


def _eviction(event: Event, homes: dict[str, str]) -> Eviction:
    moment, pod = event.last_timestamp or event.metadata.creation_timestamp, event.involved_object
    named = _FROM_NODE.match(event.message) if event.reason == "Descheduled" else None
    node = named[1] if named else homes.get(event.reporting_instance)
    at = moment.timestamp() if moment else 0.0
    return Eviction(at, f"{pod.namespace}/{pod.name}", node, OUTCOMES[event.reason], event.message)


def _migration(job: Job) -> Migration:
    status, record = job.source.status, job.record
    why = job.source.metadata.annotations.get(names.EVICT_REASON, "")
    message = job.problem or ": ".join(filter(None, (status.reason, status.message))) or why
    node, target = record.node or None, status.node_name or record.target or None
    return Migration(max(_moments(job)), job.name, job.pod_key, node, target, str(job.phase), message, job.is_open)


def _moments(job: Job) -> Iterator[float]:
    yield job.created_at
    steps = (each.last_transition_time for each in job.source.status.conditions)
    yield from (each.timestamp() for each in steps if each and each.year < 9999)
