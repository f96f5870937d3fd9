"""Live changes: what a granted one makes of a pod's cgroups."""

from collections.abc import Iterator, Mapping

from koord.api.amounts import Amounts
from koord.api.cpuset import parse_cpuset
from nodeagent.cgroups.knobs import Bound, Knob, Wish
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.overrides import Override
from nodeagent.facts.residents import Resident, pod_limit
from nodeagent.gates import Gate

DISK_KNOBS = {
    "device_read_bps": Knob.READ_BPS,
    "device_write_bps": Knob.WRITE_BPS,
    "device_read_iops": Knob.READ_IOPS,
    "device_write_iops": Knob.WRITE_IOPS,
}


def limits_of(resident: Resident, override: Override | None) -> dict[str, Amounts]:
    """Each container's, from which every other strategy starts. Zero is none."""
    limits = resident.container_limits
    changed = ((name, new) for name, new in (override.containers if override else {}).items() if name in limits)
    return limits | {
        name: Amounts(new.millicores or limits[name].millicores, new.bytes or limits[name].bytes)
        for name, new in changed
    }


def pod_total(resident: Resident, limits: Mapping[str, Amounts]) -> Amounts:
    return pod_limit(resident.pod.spec, limits, resident.container_limits)


def wishes(resident: Resident, override: Override, kernel: Kernel) -> list[Wish]:
    return resident.worked_out(_all_wishes, override, kernel)


def _all_wishes(resident: Resident, override: Override, kernel: Kernel) -> list[Wish]:
    return list(_wishes(resident, override, kernel))


def _wishes(resident: Resident, override: Override, kernel: Kernel) -> Iterator[Wish]:
    """During a resize the kubelet's own quotas come first, or v1 would refuse them."""
    sets_cpu = not resident.is_being_resized and any(each.millicores for each in override.containers.values())
    total = pod_total(resident, limits_of(resident, override))
    if sets_cpu and total.millicores:
        # Never lower: on v1 a container cannot start with its spec's quota under a smaller one.
        yield Wish(resident.directory, Knob.CPU_LIMIT, total.millicores, Gate.LIVE, bound=Bound.AT_LEAST)
    if total.bytes and any(each.bytes for each in override.containers.values()):
        yield from _memory(resident.directory, total.bytes, kernel)
    for name, new in override.containers.items():
        if (directory := resident.containers.get(name)) is None:
            continue
        if sets_cpu and new.millicores:
            yield Wish(directory, Knob.CPU_LIMIT, new.millicores, Gate.LIVE)
        if new.bytes:
            yield from _memory(directory, new.bytes, kernel)
        if new.cpus:
            yield Wish(directory, Knob.CPUS, parse_cpuset(new.cpus), Gate.LIVE)
        yield from (
            Wish(directory, DISK_KNOBS[each.field], each.value, Gate.LIVE, key=each.device) for each in new.disks
        )


def _memory(directory: str, size: int, kernel: Kernel) -> Iterator[Wish]:
    yield Wish(directory, Knob.MEMORY_LIMIT, size, Gate.LIVE)
    if Knob.SWAP_LIMIT in kernel.knobs:  # v1 refuses a limit above this one, which the runtime sets to the spec's.
        yield Wish(directory, Knob.SWAP_LIMIT, size, Gate.LIVE, bound=Bound.AT_LEAST)
