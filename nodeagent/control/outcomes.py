"""What became of each live change, once the writer has had its turn."""

from collections.abc import Iterator

from koord.api import names
from koord.api.cgroups import NodeResult, Phase
from koord.api.quantity import canonical, format_millicores
from koord.config.live import ANNOTATION, NewLimits
from koord.kube.events import Notice
from nodeagent.cgroups.writer import Result
from nodeagent.facts.overrides import Override, Verdict
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.strategies import live

_MAX_MESSAGE = 256


def results(snapshot: Snapshot, written: Result, *, acts: bool) -> dict[Resident, tuple[NodeResult, ...]]:
    failures = {wish.place: f"cannot set the {wish.knob}: {cause}" for wish, cause in written.failures.items()}
    found = {}
    for resident in snapshot.residents if snapshot.overrides else ():
        if override := snapshot.overrides.get(resident.uid):
            wishes = live.wishes(resident, override, snapshot.kernel) if failures else ()
            failure = next((failures[each.place] for each in wishes if each.place in failures), "")
            found[resident] = tuple(_result(resident, each, failure, acts) for each in override.verdicts)
    return found


def _result(resident: Resident, verdict: Verdict, failure: str, acts: bool) -> NodeResult:
    if verdict.refusal:
        phase, message = Phase.REFUSED, verdict.refusal
    elif not acts:
        phase, message = Phase.PENDING, "the agent only observes"
    elif failure:
        phase, message = Phase.FAILED, failure
    elif not any(name in resident.containers for name in verdict.containers):
        phase, message = Phase.PENDING, f"container {verdict.containers[0]} does not run"
    elif resident.is_being_resized:
        phase, message = Phase.PENDING, "the pod is being resized"
    elif verdict.superseded_by:
        phase, message = Phase.SUPERSEDED, f"{title(verdict.superseded_by)} sets some of the same limits, and wins"
    else:
        phase, message = Phase.APPLIED, ""
    return NodeResult(
        namespace=resident.pod.metadata.namespace,
        name=resident.pod.name,
        phase=phase.value,
        message=message[:_MAX_MESSAGE],
        source=verdict.source,
        source_uid="" if verdict.source == ANNOTATION else verdict.source_uid,
        generation=verdict.generation,
    )


def title(source: str) -> str:
    return f"the annotation {names.LIVE_CHANGE}" if source == ANNOTATION else f"Cgroups {source}"


def notices(override: Override, its: tuple[NodeResult, ...]) -> Iterator[Notice]:
    """The reasons for a success are ACK's."""
    for each in (each for each in its if each.phase == Phase.REFUSED):
        kept = "its earlier form stays in force" if each.source in override.sources else "it changes nothing"
        yield Notice("LiveChangeRefused", f"{title(each.source)} is refused, and {kept}: {each.message}")
    if override.containers and not any(each.phase in (Phase.PENDING, Phase.FAILED) for each in its):
        by = " and ".join(map(title, override.sources))
        for name, new in override.containers.items():
            if new.cpus:
                yield Notice("CPUSetBind", f"{by} binds container {name} to CPUs {new.cpus}", False)
            if limits := ", ".join(_described(new)):
                yield Notice("SuccessfulChange", f"{by} gives container {name} {limits}", False)


def _described(new: NewLimits) -> Iterator[str]:
    if new.millicores:
        yield f"a CPU limit of {format_millicores(new.millicores)}"
    if new.bytes:
        yield f"a memory limit of {canonical(f'{new.bytes // 1024}Ki')}"
    yield from (f"{each.field} {each.value} on {each.device}" for each in new.disks)
