"""Which running workloads would come out differently, pod by replaced pod, if some profiles were applied."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from koord.admission import fields
from koord.admission.catalog import Catalog
from koord.admission.editing import peek
from koord.admission.mutation import Settings
from koord.admission.profiles import Rule
from koord.admission.record import Record
from koord.api.meta import Json
from koordctl.explain.attribution import Attributed
from koordctl.explain.running import History, differences, recreated
from koordctl.explain.scene import Scene, Subject


@dataclass
class Impact:
    namespace: str
    kind: str
    name: str
    pods: int = 0
    denial: str = ""
    profiles: dict[str, None] = field(default_factory=dict)
    changes: dict[fields.Path, Attributed] = field(default_factory=dict)  # Of the first pod to have each.

    def as_json(self) -> Json:
        return {
            "namespace": self.namespace,
            "kind": self.kind,
            "name": self.name,
            "pods": self.pods,
            "profiles": list(self.profiles),
            "allowed": not self.denial,
            "reasons": [self.denial] if self.denial else [],
            "changes": [each.as_json() for each in self.changes.values()],
        }


@dataclass
class Trial:
    """The scene's profiles from files are the candidates. One under audit is tried as if it were not."""

    installed: Catalog
    scene: Scene
    settings: Settings

    def __post_init__(self) -> None:
        self.candidates = Catalog(Rule(self.scene.profiles[name], audit=False) for name in self.scene.written)
        others = [rule for rule in self.installed.rules if rule.name not in self.scene.written]
        self._without, self._with = Catalog(others), Catalog([*others, *self.candidates.rules])

    def impacts(self, pods: Iterable[Subject], workload_of: Callable[[Subject], tuple[str, str]]) -> list[Impact]:
        found: dict[tuple[str, str, str], Impact] = {}
        for subject in pods:
            if not (involved := self._involved(subject)):
                continue
            denial, changes = self._effect(subject)
            if denial or changes:
                key = (subject.namespace, *workload_of(subject))
                impact = found.setdefault(key, Impact(*key))
                impact.pods += 1
                impact.denial = impact.denial or denial
                impact.profiles |= dict.fromkeys(involved)
                for each in changes:
                    impact.changes.setdefault(each.change.path, each)
        return [found[key] for key in sorted(found)]

    def _involved(self, subject: Subject) -> list[str]:
        """The candidates that match the pod, or whose earlier versions changed it."""
        found = Record.of(peek(subject.pod, "metadata", "annotations"))
        labels = peek(found.rewind(subject.pod) if found else subject.pod, "metadata", "labels")
        matched = self.candidates.select(labels, self.scene.namespace_labels(subject.namespace)).matched
        names = {rule.name for rule in self.candidates.at(matched)}
        return sorted(names | (self.scene.written.keys() & (found.profiles if found else ())))

    def _effect(self, subject: Subject) -> tuple[str, tuple[Attributed, ...]]:
        history = History.of(subject.pod, self.installed)
        after = recreated(subject, history, self.scene, self._with, self.settings)
        before = recreated(subject, history, self.scene, self._without, self.settings)
        # What the other profiles would change anyway is not the candidates' doing.
        had_candidate = not self.scene.written.keys().isdisjoint(history.profiles)
        changes = differences(subject.pod if had_candidate else before.pod, after, history)
        if after.denial:
            return ("" if after.denial == before.denial else after.denial), ()
        return "", changes
