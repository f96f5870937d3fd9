"""Whether a pod should have been changed at its creation, and was not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec

from controllers.caches.pods import PodLoad
from koord.admission import fields
from koord.admission.catalog import Catalog
from koord.admission.fields import Change
from koord.admission.mutation import Effect, Facts, Settings, apply_profiles
from koord.admission.profiles import Rule
from koord.admission.record import Record
from koord.api.core import Namespace
from koord.api.meta import FieldManager, Json, Struct, convert
from koord.api.pod import Pod
from koord.api.selector import LabelSelector

_MAX_NAMED = 4


@dataclass(frozen=True)
class Miss:
    profiles: tuple[str, ...]
    message: str


class _Owned(Struct, frozen=True, kw_only=True, rename={"labels": "f:labels"}):
    labels: Json = {}


class _Fields(Struct, frozen=True, kw_only=True, rename={"metadata": "f:metadata"}):
    metadata: _Owned = _Owned()


class _Manager(FieldManager, frozen=True, kw_only=True):
    fields_v1: _Fields = _Fields()


def labels_of(pod: PodLoad) -> dict[str, str]:
    return msgspec.json.decode(pod.labels or b"{}", type=dict[str, str])


def in_force(pod: PodLoad, namespace: Namespace, catalog: Catalog) -> list[Rule]:
    """The profiles that match it, and surely did when it was created. Times are in whole seconds."""
    if (created := pod.created_at) is None or pod.labels is None:
        return []
    edited = namespace.metadata.edited_at()
    relabelled = edited is not None and edited != namespace.metadata.creation_timestamp and edited >= created
    return [
        rule
        for rule in catalog.at(catalog.select(labels_of(pod), namespace.metadata.labels).matched)
        if (rule.profile.metadata.edited_at() or created) < created
        and not (relabelled and rule.spec.namespace_selector != LabelSelector())
    ]


def miss(pod: Json, rules: Sequence[Rule], facts: Facts, settings: Settings) -> Miss | None:
    """For a pod with no record. The webhook leaves none either where it had nothing to change."""
    typed = convert(pod, Pod)
    later = set(_labels_set_after(pod, typed.metadata.creation_timestamp))
    earlier = Record.of(typed.metadata.annotations)
    later |= set(earlier.labels if earlier else ())
    rules = [rule for rule in rules if not any(each.key in later for each in rule.selector.requirements())]
    tried = apply_profiles(pod, rules, facts, settings)
    lacking = [fields.show(each.path) for each in fields.changes(pod, tried.pod) if not _is_done(each, rules)]
    if not (lacking or tried.denial):
        return None
    # A profile that applies to no pod still has it translated.
    blamed = [each.rule for each in tried.outcomes if each.effect is not Effect.NOT_DRAWN] or rules
    more = f" and {len(lacking) - _MAX_NAMED} more" if len(lacking) > _MAX_NAMED else ""
    verb = "would" if tried.denial or any(rule.percent in (0, 100) for rule in blamed) else "might"
    effect = f"denied it: {tried.denial}" if tried.denial else f"changed {', '.join(lacking[:_MAX_NAMED])}{more}"
    profiles = tuple(rule.name for rule in blamed)
    return Miss(
        profiles,
        f"ClusterColocationProfile {', '.join(profiles)} matches this pod, but it was admitted without the webhook, "
        f"which {verb} have {effect}. Replace the pod",
    )


def _labels_set_after(pod: Json, created: datetime | None) -> Iterator[str]:
    for each in convert(pod["metadata"].get("managedFields") or [], list[_Manager]):
        if each.time and created and each.time > created:
            yield from (key.removeprefix("f:") for key in each.fields_v1.metadata.labels)


def _is_done(change: Change, rules: Sequence[Rule]) -> bool:
    """Some steps change a pod again that has had them: a suffix, or a list to which Kubernetes then added."""
    if change.path[:-1] == ("metadata", "labels") and change.old:
        suffix = "".join(rule.spec.label_suffixes.get(change.path[-1], "") for rule in rules)
        return bool(suffix) and change.old.endswith(suffix)
    return change.adds_nothing or (change.old is None and change.new in (0, ""))  # Most are stored as nothing.
