"""Disk QoS: throttles and weights for the BestEffort tier and for single pods, and the cost model behind weights."""

from collections.abc import Iterable, Iterator

from koord.api import names, slo
from koord.api.classes import Tier
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.disks import Disk, Disks, Found
from nodeagent.facts.host import SHARED_KERNEL
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision, live
from nodeagent.strategies.decision import Decision

NAME = "DiskQoS"
NO_THROTTLES = "the pods' cgroups have no I/O controller with throttles"
_THROTTLES = {
    "read_bps": Knob.READ_BPS,
    "write_bps": Knob.WRITE_BPS,
    "read_iops": Knob.READ_IOPS,
    "write_iops": Knob.WRITE_IOPS,
}
_MODEL = {
    "rbps": "model_read_bps",
    "rseqiops": "model_read_seq_iops",
    "rrandiops": "model_read_rand_iops",
    "wbps": "model_write_bps",
    "wseqiops": "model_write_seq_iops",
    "wrandiops": "model_write_rand_iops",
}
_MECHANISMS = {
    Knob.BFQ_WEIGHT: "bfqWeight",
    Knob.COST_WEIGHT: "costWeight",
    Knob.COST_QOS: "ioCost",
    Knob.COST_MODEL: "ioCost",
}
_ON_V1 = "; on cgroup v1 a throttle holds for each container by itself, and misses buffered writes"
_OPERATION_BYTES = 8192
_NO_LIMITS = slo.IoLimits()
_LATENCY_MICROSECONDS, _LATENCY_PERCENT = 3000, 95


def decide(snapshot: Snapshot, caps: Caps) -> Decision:
    settings, disks, kernel = snapshot.settings, snapshot.disks, snapshot.kernel
    asking = [each for each in snapshot.residents if each.asks.blocks and not each.asks.opts_out]
    if Gate.DISK not in settings.gates:
        why = decision.gate_is_off(Gate.DISK)
        feature = decision.feature(NAME, (), problems=[why] if settings.batch_blocks or settings.root_blocks else [])
        return Decision(feature, [], {each: [decision.no_effect(names.DISK_QOS, why)] for each in asking})
    problems: list[str] = []
    wishes = list(_cost(_resolved(settings.root_blocks, disks, None, problems), kernel, problems))
    with_cost = disks.with_cost | {each.key for each in wishes}
    batch: list[Wish] = []
    if tier := snapshot.layout.tiers.get(Tier.BEST_EFFORT):
        batch = _limits(tier, _resolved(settings.batch_blocks, disks, None, problems), kernel, with_cost, problems)
    wishes += batch
    notices: dict[Resident, list[Notice]] = {}
    for resident in snapshot.residents:
        own: list[Wish] = []
        if resident.asks.blocks and not resident.asks.opts_out:
            own, notices[resident] = _asked_by(resident, snapshot, with_cost, caps)
        wishes += own
        if kernel.version == 1:
            wishes += _handed_down(resident, [*own, *batch] if resident.is_suppressed else own, snapshot)
    used = sorted({disks.devices[each.key][0].name for each in wishes})
    mechanisms = {_MECHANISMS.get(each.knob, "throttle") for each in wishes}
    note = _ON_V1 if kernel.version == 1 and "throttle" in mechanisms else ""
    return Decision(decision.feature(NAME, mechanisms, f"on {', '.join(used[:16])}{note}", problems), wishes, notices)


def tier_rates(snapshot: Snapshot) -> dict[tuple[Knob, str], int]:
    """The throttles of beClass, by their disks' numbers."""
    blocks = _resolved(
        snapshot.settings.batch_blocks if Gate.DISK in snapshot.settings.gates else (), snapshot.disks, None, []
    )
    wishes = _limits("", blocks, snapshot.kernel, frozenset(), [])
    return {(each.knob, each.key): each.amount for each in wishes if isinstance(each.amount, int)}


def _asked_by(
    resident: Resident, snapshot: Snapshot, with_cost: frozenset[str], caps: Caps
) -> tuple[list[Wish], list[Notice]]:
    problems: list[str] = []
    blocks = _resolved(resident.asks.blocks, snapshot.disks, resident, problems)
    asked = _limits(resident.directory, blocks, snapshot.kernel, with_cost, problems)
    allowed = [_at_least(each, caps) for each in asked]
    notices = [decision.no_effect(f"a part of {names.DISK_QOS}", each) for each in dict.fromkeys(problems)]
    if allowed != asked:
        floors = f"{caps.least_disk_bps} bytes or {least_rate(Knob.READ_IOPS, caps)} operations"
        notices.append(decision.capped(names.DISK_QOS, [f"no rate goes below {floors} a second"]))
    return allowed, notices


def _handed_down(resident: Resident, above: list[Wish], snapshot: Snapshot) -> Iterator[Wish]:
    """On v1 a throttle does not reach the cgroups below its own, so each container gets the strictest above it."""
    strictest: dict[tuple[Knob, str], int] = {}
    for each in above:
        if each.knob in _THROTTLES.values() and isinstance(each.amount, int):
            strictest[each.knob, each.key] = min(each.amount, strictest.get((each.knob, each.key), each.amount))
    override = snapshot.overrides.get(resident.uid)
    changed = {  # A live change owns these.
        (name, live.DISK_KNOBS[each.field], each.device)
        for name, new in (override.containers if override else {}).items()
        for each in new.disks
    }
    for name, directory in resident.containers.items():
        for (knob, key), amount in strictest.items():
            if (name, knob, key) not in changed:
                yield Wish(directory, knob, amount, NAME, key=key)


def least_rate(knob: Knob, caps: Caps) -> int:
    """A trickle would hold up a shared filesystem's journal, and with it the pod's neighbours."""
    if knob in (Knob.READ_IOPS, Knob.WRITE_IOPS):
        return caps.least_disk_bps // _OPERATION_BYTES
    return caps.least_disk_bps if knob in (Knob.READ_BPS, Knob.WRITE_BPS) else 0


def _at_least(wish: Wish, caps: Caps) -> Wish:
    return wish._replace(amount=max(wish.amount, least_rate(wish.knob, caps))) if isinstance(wish.amount, int) else wish


def _resolved(
    blocks: Iterable[slo.Block], disks: Disks, resident: Resident | None, problems: list[str]
) -> list[tuple[Disk, slo.IoLimits]]:
    """A block that cannot be found stops no other: nodes differ in their disks."""
    found: list[tuple[Disk, slo.IoLimits]] = []
    for block in blocks:
        try:
            found += ((disk, block.io_cfg or _NO_LIMITS) for disk in _disks_of(block, disks, resident))
        except ValueError as error:
            problems.append(str(error))
    return found


def _disks_of(block: slo.Block, disks: Disks, resident: Resident | None) -> Found:
    match block.type:
        case "device":
            return disks.of_device(block.name or "")
        case "volumegroup":
            return disks.of_group(block.name or "")
        case "podvolume" if resident:
            return disks.of_volume(resident.uid, block.name or "")
    allowed = "device, volumegroup or podvolume" if resident else "device or volumegroup"
    raise ValueError(f"the type of block {(block.name or '')[:64]!r} must be {allowed}")


def _limits(
    directory: str,
    blocks: list[tuple[Disk, slo.IoLimits]],
    kernel: Kernel,
    with_cost: frozenset[str],
    problems: list[str],
) -> list[Wish]:
    """Of two blocks on one disk, the stricter value holds."""
    amounts: dict[tuple[Knob, str], int] = {}
    for disk, given in blocks:
        if all(getattr(given, name) is None for name in (*_THROTTLES, "io_weight_percent")):
            problems.append(f"the ioCfg for {disk.name} has no throttle and no weight")
        asked = {knob: amount for name, knob in _THROTTLES.items() if (amount := getattr(given, name))}
        if asked and Knob.READ_BPS not in kernel.knobs:
            asked = {}
            problems.append(NO_THROTTLES)
        if (weight := given.io_weight_percent or 100) < 100:
            if disk.uses_bfq or (disk.number in with_cost and Knob.COST_WEIGHT in kernel.knobs):
                asked[Knob.BFQ_WEIGHT if disk.uses_bfq else Knob.COST_WEIGHT] = weight
            else:
                other = ", or a block for it under cgroupRoot" if Knob.COST_QOS in kernel.knobs else ""
                problems.append(f"a weight on {disk.name} takes the I/O scheduler bfq{other}")
        for knob, amount in asked.items():
            amounts[knob, disk.number] = min(amount, amounts.get((knob, disk.number), amount))
    return [Wish(directory, knob, amount, NAME, key=number) for (knob, number), amount in amounts.items()]


def _cost(blocks: list[tuple[Disk, slo.IoLimits]], kernel: Kernel, problems: list[str]) -> Iterator[Wish]:
    if blocks and Knob.COST_QOS not in kernel.knobs:
        why = "it takes cgroup v2 with iocost, or Alibaba's kernel" if kernel.is_ours else SHARED_KERNEL
        problems.append(f"cgroupRoot has no effect: {why}")
        return
    for disk, given in dict(reversed(blocks)).items():
        if any(getattr(given, name) for name in _THROTTLES):
            problems.append("the kernel does not throttle cgroupRoot")
        if (given.io_weight_percent or 100) < 100:
            problems.append("cgroupRoot has no siblings, and so no weight")
        targets = (
            ("r", given.read_latency_percent, given.read_latency),
            ("w", given.write_latency_percent, given.write_latency),
        )
        latencies = (
            f"{way}pct={_LATENCY_PERCENT if percent is None else percent}.00 "
            f"{way}lat={_LATENCY_MICROSECONDS if latency is None else max(0, min(latency, 2**32 - 1))}"
            for way, percent, latency in targets
        )
        yield Wish("", Knob.COST_QOS, f"enable=1 ctrl=user {' '.join(latencies)}", NAME, key=disk.number)
        model = {name: getattr(given, field) for name, field in _MODEL.items()} if given.enable_user_model else {}
        if None in model.values():
            problems.append(f"enableUserModel on {disk.name} needs all six model figures")
        else:
            text = " ".join(
                ["ctrl=user" if model else "ctrl=auto", *(f"{name}={value}" for name, value in model.items())]
            )
            yield Wish("", Knob.COST_MODEL, text, NAME, key=disk.number)
