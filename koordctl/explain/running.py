"""A pod that exists: what profiles did to it, and what would differ if it were created now."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from msgspec import structs

from koord.admission import fields, record
from koord.admission.catalog import Catalog
from koord.admission.editing import peek, updated
from koord.admission.mutation import Effect, Outcome, Settings, translated_to
from koord.admission.record import Record
from koord.admission.translation import untranslate
from koord.api import classes, names, quantity
from koord.api.meta import Json, convert, to_json
from koord.api.pod import Pod
from koordctl.explain.attribution import Attributed, attributed
from koordctl.explain.pod import Explanation, explain, treatment
from koordctl.explain.scene import Scene, Subject
from koordctl.explain.waiting import Waiting
from nodeagent.cgroups.knobs import Knob
from nodeagent.control.account import Account
from nodeagent.strategies.batch_limits import Limits, batch_limits

_KNOB_NAMES = {Knob.CPU_REQUEST: "cpuRequest", Knob.CPU_LIMIT: "cpuLimit", Knob.MEMORY_LIMIT: "memoryLimit"}


@dataclass(frozen=True)
class History:
    record: Record
    outcomes: tuple[Outcome, ...]  # Of the recorded profiles that still exist.
    received: Json
    installed: Catalog

    @classmethod
    def of(cls, pod: Json, catalog: Catalog) -> "History":
        """Labels and resources come back as they were. Of other fields we know only that a profile set them."""
        typed = convert(pod, Pod)
        found = Record.of(typed.metadata.annotations) or Record(version=record.VERSION)
        rules = {rule.name: rule for rule in catalog.rules}
        applied = [rules[name] for name in (*found.profiles, *found.while_pending) if name in rules]
        outcomes = tuple(Outcome(rule, Effect.APPLIED, "", rule.writes_in(pod)) for rule in applied)

        received = updated(found.rewind(pod), "metadata", "annotations", values={names.EXTENDED_RESOURCE_SPEC: None})
        if found.translated and (lent := translated_to(typed)):
            received = untranslate(received, lent)
        for path, value in (write for outcome in outcomes for write in outcome.writes.items()):
            if path[:2] != ("metadata", "labels") and path[-1] not in found.annotations:
                received = fields.without(received, path, value)
        if "priorityClassName" in peek(pod, "spec").keys() - peek(received, "spec").keys():
            received = updated(received, "spec", values={"priority": None, "preemptionPolicy": None})
        return cls(found, outcomes, received, catalog)

    @property
    def profiles(self) -> tuple[str, ...]:
        return (*self.record.profiles, *self.record.while_pending)


@dataclass(frozen=True)
class RunningPod:
    now: Explanation  # Its changes lead from the pod as it is.
    profiles: tuple[str, ...]
    done: tuple[Attributed, ...]
    enforced: tuple[str, ...]
    limits: Json | None
    account: Account
    waiting: Waiting | None = None

    def as_json(self) -> Json:
        pod = convert(self.now.subject.pod, Pod)
        return self.now.as_json() | {
            "object": self.now.subject.pod,
            "namespace": self.now.subject.namespace,
            "profiles": list(self.profiles),
            "changes": [each.as_json() for each in self.done],
            "changesIfRecreated": [each.as_json() for each in self.now.changes],
            "qosClass": classes.effective_qos(pod),
            "priorityClass": classes.effective_priority(pod),
            "limits": self.limits,
            "cgroups": [to_json(each) for each in self.account.values],
            "agentRemarks": list(self.account.remarks),
            "waiting": self.waiting and self.waiting.as_json(),
        }


def recreated(subject: Subject, history: History, scene: Scene, catalog: Catalog, settings: Settings) -> Explanation:
    """A draw falls as it did, unless the profile's probability has changed since."""
    chances = {(rule.name, rule.spec.probability) for rule in history.installed.rules}
    unchanged = {rule.name for rule in catalog.rules if (rule.name, rule.spec.probability) in chances}
    draws = {name: won for name, won in history.record.draws().items() if name in unchanged}
    facts = scene.facts(subject.namespace, catalog).with_draws(draws)
    return explain(replace(subject, pod=history.received), scene, facts, settings)


def differences(pod: Json, again: Explanation, history: History) -> tuple[Attributed, ...]:
    """From a pod that exists to the same pod, created again."""
    known = {each.change.path: each for each in again.changes}
    found = []
    for each in attributed(pod, again.pod, ()):
        source = next((known[other] for other in known if fields.related(other, each.change.path)), None)
        path, old, new = each.change
        # The API server stores a false or a 0 as nothing, in most fields.
        was_dropped = old is None and not new and any(done.writes.get(path, ()) == new for done in history.outcomes)
        if not (each.change.adds_nothing or was_dropped or path[-1] == names.EXTENDED_RESOURCE_SPEC):
            found.append(source._replace(change=each.change) if source else Attributed(each.change, "", "no profile"))
    return tuple(found)


def explain_running(
    subject: Subject, scene: Scene, catalog: Catalog, settings: Settings, cpu_ratio: Fraction, account: Account
) -> RunningPod:
    history, pod = History.of(subject.pod, catalog), convert(subject.pod, Pod)
    again = recreated(subject, history, scene, catalog, settings)
    now = replace(again, subject=subject, changes=differences(subject.pod, again, history))
    limits = batch_limits(pod, cpu_ratio)
    enforced = (treatment(pod), *_enforced(limits))
    return RunningPod(
        now,
        history.profiles,
        tuple(attributed(history.received, subject.pod, history.outcomes)),
        enforced,
        _as_json(limits) if limits else None,
        structs.replace(account, remarks=tuple(each for each in account.remarks if each not in enforced)),
    )


def _as_json(limits: Limits) -> Json:
    return {"pod": _amounts(limits.pod), "containers": {k: _amounts(v) for k, v in limits.containers.items()}}


def _amounts(settings: dict[Knob, int]) -> dict[str, int]:
    """In millicores and bytes."""
    return {_KNOB_NAMES[knob]: value for knob, value in settings.items()}


def _enforced(limits: Limits | None) -> Iterator[str]:
    if limits is None:
        yield "it has no batch or mid resources, so the node agent sets no batch limit for it"
        return
    for title, settings in (("the pod", limits.pod), *((f"container {k}", v) for k, v in limits.containers.items())):
        cpu, memory = settings.get(Knob.CPU_LIMIT), settings.get(Knob.MEMORY_LIMIT)
        cores = f"{quantity.format_millicores(cpu)} CPU" if cpu else "any CPU"
        size = f"{quantity.canonical(f'{memory // 1024}Ki')} of memory" if memory else "any memory"
        yield f"the node agent allows {title} {cores} and {size}"
    yield from (notice.message for notice in limits.notices)
