"""Who is behind each difference between two pods."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from koord.admission import allocations, devices, fields, old_spellings, record
from koord.admission.fields import Change, Path
from koord.admission.mutation import Effect, Outcome
from koord.api import names
from koord.api.meta import Json
from koord.config import device_asks

_CLASS_NAME = ("spec", "priorityClassName")
_FOLLOWERS = (("spec", "priority"), ("spec", "preemptionPolicy"))
_QOS = ("metadata", "labels", names.QOS_CLASS)
_DECIDE_PRIORITY = (("metadata", "labels", names.PRIORITY_CLASS), _CLASS_NAME, _QOS)


class Attributed(NamedTuple):
    change: Change
    profile: str  # Empty if none is behind it.
    cause: str

    def as_json(self) -> Json:
        path, old, new = self.change
        return {
            "field": fields.show(path),
            "old": old,
            "new": new,
            "profile": self.profile or None,
            "cause": self.cause,
        }


def attributed(before: Json, after: Json, outcomes: Sequence[Outcome]) -> Iterator[Attributed]:
    """The record of what was done is no change of interest."""
    for change in fields.changes(record.without_record(before), record.without_record(after)):
        yield Attributed(change, *_source(change, outcomes))


def _source(change: Change, outcomes: Sequence[Outcome]) -> tuple[str, str]:
    path = change.path
    if path[:-1] == ("metadata", "annotations") and path[-1] in allocations.KEYS and change.new is None:
        return "", f"only {names.SCHEDULER} sets it"
    if devices.VARIABLE in path and (len(path) > 5 or change.new == devices.ENTRY):
        return "", f"the cards that {names.SCHEDULER} will choose"
    if name := _last_writer(path, outcomes) or (_last_writer(_CLASS_NAME, outcomes) if path in _FOLLOWERS else ""):
        return name, f"profile {name}"
    if path == ("spec", "schedulerName") and change.new == names.SCHEDULER:
        return "", "routing"
    if path[-1] in device_asks.OUR_NAMES:
        return "", "the full spelling of a request for devices"
    if path[-1] == names.EXTENDED_RESOURCE_SPEC:
        return "", "a copy of the batch amounts"
    if path[-1] in (*names.NATIVE, *names.BATCH, *names.MID) and outcomes:
        deciders = (_last_writer(each, outcomes) for each in _DECIDE_PRIORITY)
        name = next(filter(None, deciders), outcomes[0].rule.name)
        return name, f"translation, for profile {name}"
    if path[-1] in (*old_spellings.RECLAIMED, *names.BATCH) or path == _QOS:
        return "", "from ACK's old name" if change.old is None or path[-1] in old_spellings.RECLAIMED else "no profile"
    return "", "no profile"


def _last_writer(path: Path, outcomes: Sequence[Outcome]) -> str:
    for outcome in reversed(outcomes):
        suffixed = (("metadata", "labels", key) for key in outcome.rule.spec.label_suffixes)
        if outcome.effect is Effect.APPLIED and any(
            fields.related(path, each) for each in (*outcome.writes, *suffixed)
        ):
            return outcome.rule.name
    return ""
