"""Whether a node can grant a live change, and what several of them come to."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from koord.api.cpuset import format_cpuset, mask_of, parse_cpuset
from koord.config.live import Containers, DiskLimit, NewLimits
from nodeagent.cgroups.knobs import Knob
from nodeagent.facts.asks import Caps
from nodeagent.facts.overrides import Override
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.strategies import disk, live, suppress

_MI = 2**20


def refusals(snapshot: Snapshot, resident: Resident, asked: Containers, caps: Caps) -> Iterator[str]:
    """All but those for memory, which take a measurement."""
    if resident.asks.opts_out:
        yield "the pod has opted out"
    for name, new in asked.items():
        if name not in resident.container_limits:
            yield f"the pod has no container {name[:64]!r}"
        if why := _cpu_problem(snapshot, resident, new.cpus):
            yield f"container {name}: {why}"
        if new.disks and Knob.READ_BPS not in snapshot.kernel.knobs:
            yield disk.NO_THROTTLES
        for each in new.disks:
            try:
                snapshot.disks.of_device(each.device)
            except ValueError as error:
                yield f"container {name}: {error}"
            if 0 < each.value < (least := disk.least_rate(live.DISK_KNOBS[each.field], caps)):
                yield f"container {name}: {each.field} is {each.value}, below the administrator's floor of {least}"


def memory_refusals(resident: Resident, asked: Containers, in_use: Mapping[str, int]) -> Iterator[str]:
    """`in_use` has the working set of each of the pod's cgroups. The pod's holds its memory volumes too."""
    limits = {resident.containers.get(name, ""): new.bytes for name, new in asked.items() if new.bytes}
    if limits:
        limits[resident.directory] = live.pod_total(resident, live.limits_of(resident, Override(asked))).bytes
    for directory, limit in limits.items():
        if 0 < limit < (used := in_use.get(directory, 0)):
            part = resident.part_at(directory)
            yield f"{part} uses {-(-used // _MI)}Mi of memory, which is above the new limit of {limit // _MI}Mi"


def _cpu_problem(snapshot: Snapshot, resident: Resident, text: str) -> str:
    if not text:
        return ""
    if missing := mask_of(text) & ~sum(1 << each for each in snapshot.all_cpus):
        first = (missing & -missing).bit_length() - 1
        return f"this node has no CPU {first} for pods, only {format_cpuset(snapshot.all_cpus)}"
    if resident.pinned_by_kubelet:
        return "the kubelet has pinned the pod's CPUs"
    if resident.is_suppressed and suppress.effective_policy(snapshot)[0] in ("cpuset", "adaptive"):
        return "CPU Suppress chooses the CPUs of BestEffort pods"
    others = (each.pinned_by_kubelet | each.asks.pinned for each in snapshot.residents if each is not resident)
    if taken := parse_cpuset(text) & snapshot.node.withheld_cpus.union(*others):
        return f"CPU {format_cpuset(taken)} is reserved, or pinned to another pod"
    return ""


def merge(
    snapshot: Snapshot, resident: Resident, grants: Sequence[tuple[str, Containers]]
) -> tuple[Containers, dict[str, str]]:
    """Field by field, and a later one wins. Also gives who wins over each source that loses a field."""
    asked = [(source, dict(_fields(snapshot, resident, containers))) for source, containers in grants]
    chosen = {place: (source, value) for source, its in asked for place, value in its.items()}
    losers = {
        source: chosen[place][0] for source, its in asked for place, value in its.items() if value != chosen[place][1]
    }
    merged: Containers = {}
    for (name, field, device), (_, value) in chosen.items():
        limits = merged.get(name, NewLimits())
        if device and isinstance(value, int):
            merged[name] = structs.replace(limits, disks=(*limits.disks, DiskLimit(field, device, value)))
        else:
            merged[name] = structs.replace(limits, **{field: value})
    return merged, losers


def _fields(
    snapshot: Snapshot, resident: Resident, containers: Containers
) -> Iterator[tuple[tuple[str, str, str], int | str]]:
    """Less the CPUs and disks that the node has lost since they were granted."""
    # On v1 the tier's throttles are in the same files as the container's own.
    ceilings = disk.tier_rates(snapshot) if snapshot.kernel.version == 1 and resident.is_suppressed else {}
    for name, new in containers.items():
        cpus = "" if _cpu_problem(snapshot, resident, new.cpus) else format_cpuset(parse_cpuset(new.cpus))
        plain: dict[str, int | str] = {"millicores": new.millicores, "bytes": new.bytes, "cpus": cpus}
        yield from (((name, field, ""), value) for field, value in plain.items() if value)
        for each in new.disks:
            for its in snapshot.disks.find(each.device):
                rates = (each.value, ceilings.get((live.DISK_KNOBS[each.field], its.number), 0))
                yield (name, each.field, its.number), min(filter(None, rates), default=0)
