"""The annotation in which a pod says what profiles did to it.

It also holds what they overwrote of the labels and annotations that they read. From those, a copy of the pod
can be admitted as its original was: the same profiles match, the same draws fall, and no suffix is added twice.
"""

from collections.abc import Iterable, Mapping

import msgspec

from koord.admission.editing import peek, updated
from koord.admission.profiles import Rule
from koord.api import names
from koord.api.meta import Json, Struct, decode

VERSION = 1
_MAX_KEYS = 200  # Each may cost one more pass over the profiles.

Earlier = dict[str, str | None]  # None for a key that was not there.


class Record(Struct, frozen=True, kw_only=True):
    version: int
    profiles: tuple[str, ...] = ()  # Applied at its creation.
    not_drawn: tuple[str, ...] = ()
    while_pending: tuple[str, ...] = ()  # Applied by the profile controller.
    translated: bool = False
    labels: Earlier = {}
    annotations: Earlier = {}

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> "Record | None":
        """Anyone who writes a pod can write this too, so it must never be taken as proof."""
        if (text := annotations.get(names.APPLIED_PROFILES)) is None:
            return None
        try:
            record = decode(text, cls)
        except ValueError:
            return None
        return (
            record if record.version == VERSION and len(record.labels) + len(record.annotations) <= _MAX_KEYS else None
        )

    @property
    def saw_webhook(self) -> bool:
        return bool(self.profiles or self.not_drawn or self.translated)

    def draws(self) -> dict[str, bool]:
        return dict.fromkeys(self.profiles, True) | dict.fromkeys(self.not_drawn, False)

    def put_on(self, pod: Json) -> Json:
        text = msgspec.json.encode(self).decode()
        return updated(pod, "metadata", "annotations", values={names.APPLIED_PROFILES: text})

    def rewind(self, pod: Json) -> Json:
        pod = updated(without_record(pod), "metadata", "labels", values=self.labels)
        return updated(pod, "metadata", "annotations", values=self.annotations)

    def where_equal(self, one: Json, other: Json) -> "Record":
        """One that rewinds only those keys for which two pods have the same value."""

        def kept(field: str, values: Earlier) -> Earlier:
            ours, theirs = peek(one, "metadata", field), peek(other, "metadata", field)
            return {key: value for key, value in values.items() if ours.get(key) == theirs.get(key)}

        return msgspec.structs.replace(
            self, labels=kept("labels", self.labels), annotations=kept("annotations", self.annotations)
        )


def without_record(pod: Json) -> Json:
    if names.APPLIED_PROFILES not in peek(pod, "metadata", "annotations"):
        return pod
    return updated(pod, "metadata", "annotations", values={names.APPLIED_PROFILES: None})


def overwritten(before: Json, after: Json, applied: Iterable[Rule]) -> tuple[Earlier, Earlier]:
    """The old values of the labels that differ, and of those annotations that a profile's mapping reads."""
    old, new = peek(before, "metadata"), peek(after, "metadata")
    sources = {key for rule in applied for key in rule.spec.annotation_keys_mapping}
    annotations = _earlier(peek(old, "annotations"), peek(new, "annotations"), sources) if sources else {}
    return _earlier(peek(old, "labels"), peek(new, "labels")), annotations


def _earlier(before: Json, after: Json, keys: Iterable[str] | None = None) -> Earlier:
    """The old value of each key that differs."""
    differing = {key for key, _ in before.items() ^ after.items()}
    return {key: before.get(key) for key in sorted(differing if keys is None else differing.intersection(keys))}
