"""What a pod asks of GPUs and other devices, in any of their spellings."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import field
from msgspec.structs import replace

from koord.api import names, quantity
from koord.api.device import FPGA, GPU, RDMA
from koord.api.meta import Struct
from koord.api.selector import LabelSelector, Requirement
from koord.config import lenient
from koord.config.scoring import Scoring

WHOLE = 100
PERCENT_OF = {GPU: names.GPU_RATIO, RDMA: names.RDMA, FPGA: names.FPGA}
OLD_NAMES = {
    each.replace("koordinator.sh/", "kubernetes.io/"): each
    for each in (names.GPU, names.GPU_CORE, names.GPU_RATIO, names.GPU_MEMORY, names.RDMA, names.FPGA)
}
GPU_NAMES = (names.GPU, names.GPU_CORE, names.GPU_RATIO, names.GPU_MEMORY, names.GPU_SHARED)
# No device plugin serves these, so a pod gets its devices from our scheduler or not at all.
OUR_NAMES = frozenset({*GPU_NAMES, *OLD_NAMES, names.RDMA, names.FPGA, names.ACK_GPU})
ALL_NAMES = OUR_NAMES | frozenset(names.VENDOR_GPUS)
ANNOTATIONS = (names.DEVICE_HINTS, names.DEVICE_JOINT, names.GPU_PARTITION_SPEC)

Scope = Literal["", "Device", "PCIe", "NUMANode", "Node"]
Exclusive = Literal["", "DeviceLevel", "PCIeLevel"]


class DeviceArgs(Struct, frozen=True, kw_only=True):
    scoring_strategy: Scoring = Scoring()
    disable_alignment: bool = field(default=False, name="disableDeviceNUMATopologyAlignment")


class _Hint(Struct, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    vf_selector: LabelSelector | None = None
    allocate_strategy: Literal["", "ApplyForAll", "RequestsAsCount"] = ""
    required_topology_scope: Scope = ""
    exclusive_policy: Exclusive = ""


class _Hints(Struct, frozen=True, kw_only=True):
    gpu: _Hint = _Hint()
    rdma: _Hint = _Hint()
    fpga: _Hint = _Hint()


class Joint(Struct, frozen=True, kw_only=True):
    device_types: tuple[Literal["gpu", "rdma", "fpga"], ...] = ()
    required_scope: Literal["", "SamePCIe"] = ""


class _PartitionSpec(Struct, frozen=True, kw_only=True):
    allocate_policy: Literal["", "Restricted", "BestEffort"] = ""
    ring_bus_bandwidth: str | int | float = 0


class Linked(NamedTuple):
    """The cards must be a partition."""

    only_best: bool = False
    bandwidth: int = 0


class Want(NamedTuple):
    """So many devices of one type, and so much of each."""

    type: str
    number: int | None  # None is all that the selector matches.
    percent: int = 0  # Of a card, that is of its memory. Then either this or `bytes` is given.
    core: int = 0
    bytes: int = 0
    vendor: str = ""  # The name that it was requested by, if a device plugin may serve that.
    selector: tuple[Requirement, ...] = ()
    vf_selector: tuple[Requirement, ...] | None = None  # None takes no virtual function.
    scope: Scope = ""
    exclusive: Exclusive = ""

    def describe(self) -> str:
        count = "every" if self.number is None else self.number
        if self.percent == WHOLE and self.core in (0, WHOLE):
            return f"{count} whole {self.type}"
        part = f"{quantity.canonical(f'{-(-self.bytes // 2**20)}Mi')}" if self.bytes else f"{self.percent}%"
        core = f" and {self.core}% of the cores" if self.core else ""
        return f"{part}{' of the memory' * (self.type == GPU)}{core} of {count} {self.type}"


class DeviceAsk(NamedTuple):
    wants: tuple[Want, ...]
    joint: Joint = Joint()  # Of two or more of the wanted types, or of none.
    linked: Linked | None = None


def ask_of(annotations: Mapping[str, str], requests: Mapping[str, int]) -> DeviceAsk | None:
    """None if no device is requested. Raises ValueError, which says what is impossible or malformed."""
    if ALL_NAMES.isdisjoint(requests) or not (amounts := _renamed(requests)):
        return None
    hints = lenient.annotation(annotations, names.DEVICE_HINTS, _Hints) or _Hints()
    found = (_cards(amounts), _others(RDMA, amounts, hints.rdma), _others(FPGA, amounts, hints.fpga))
    wants = tuple(_hinted(each, getattr(hints, each.type)) for each in found if each)
    joint = lenient.annotation(annotations, names.DEVICE_JOINT, Joint) or Joint()
    wanted = {each.type for each in wants}
    types = tuple(each for each in dict.fromkeys(joint.device_types) if each in wanted)
    return DeviceAsk(wants, replace(joint, device_types=types) if len(types) > 1 else Joint(), _linked(annotations))


def canonical(requests: Mapping[str, int]) -> dict[str, int]:
    """As the webhook would leave them, were they one container's. An impossible request stays as it is."""
    try:
        amounts = _renamed(requests)
        cards = _cards(amounts)
    except ValueError:
        return dict(requests)
    if both := amounts.pop(names.GPU, 0):
        amounts |= {names.GPU_CORE: both, names.GPU_RATIO: both}
    if cards and cards.number and not cards.vendor:
        amounts[names.GPU_SHARED] = cards.number
    return {name: amount for name, amount in requests.items() if name not in ALL_NAMES} | amounts


def card_count(amounts: Mapping[str, int]) -> int:
    """How many cards a request means if it does not say."""
    percent = amounts.get(names.GPU) or amounts.get(names.GPU_RATIO) or amounts.get(names.GPU_CORE, 0)
    return max(1, percent // WHOLE)


def _renamed(requests: Mapping[str, int]) -> dict[str, int]:
    amounts = {name: amount for name, amount in requests.items() if name in ALL_NAMES and amount > 0}
    for old, new in OLD_NAMES.items():
        if old in amounts:
            if new in amounts:
                raise ValueError(f"{old} is an old name for {new}: request one of them")
            amounts[new] = amounts.pop(old)
    return amounts


def _cards(amounts: Mapping[str, int]) -> Want | None:
    given = [each for each in (*names.VENDOR_GPUS, *GPU_NAMES) if each in amounts]
    if not given:
        return None
    if given[0] in names.VENDOR_GPUS:
        if len(given) > 1:
            raise ValueError(f"{given[0]} counts whole cards, and cannot be requested with {given[1]}")
        return Want(GPU, amounts[given[0]], WHOLE, WHOLE, vendor=given[0])
    forms = [each for each in given if each != names.GPU_SHARED]
    if names.GPU in forms and len(forms) > 1:
        raise ValueError(f"{names.GPU} sets both cores and memory, and cannot be requested with {forms[1]}")
    if names.GPU_RATIO in forms and names.GPU_MEMORY in forms:
        raise ValueError(f"{names.GPU_RATIO} and {names.GPU_MEMORY} both set a card's memory: request one of them")
    if forms in ([], [names.GPU_CORE]):
        raise ValueError(f"{given[0]} needs {names.GPU_RATIO} or {names.GPU_MEMORY} beside it")
    count = amounts.get(names.GPU_SHARED) or card_count(amounts)
    each = {name: _per_card(name, amounts, count) for name in forms if name != names.GPU_MEMORY}
    both = each.get(names.GPU, 0)
    size = -(-amounts.get(names.GPU_MEMORY, 0) // count)
    return Want(GPU, count, each.get(names.GPU_RATIO, both), each.get(names.GPU_CORE, both), size)


def _per_card(name: str, amounts: Mapping[str, int], count: int) -> int:
    amount = amounts[name]
    if names.GPU_SHARED not in amounts:
        _check_percent(name, amount)
    if amount > count * WHOLE:
        raise ValueError(f"{name} is {amount}, which is more than {WHOLE} for each of {count} card{'s' * (count > 1)}")
    if amount % count:
        raise ValueError(f"{name} is {amount}, which does not divide evenly among {count} cards")
    return amount // count


def _check_percent(name: str, amount: int) -> None:
    if amount > WHOLE and amount % WHOLE:
        raise ValueError(f"{name} is {amount}, but above {WHOLE} it must be a multiple of {WHOLE}")


def _others(kind: str, amounts: Mapping[str, int], hint: _Hint) -> Want | None:
    if not (amount := amounts.get(PERCENT_OF[kind])):
        return None
    if hint.allocate_strategy == "RequestsAsCount":
        return Want(kind, amount, WHOLE if hint.exclusive_policy == "DeviceLevel" else 1)
    _check_percent(PERCENT_OF[kind], amount)
    if amount > WHOLE:
        return Want(kind, amount // WHOLE, WHOLE)
    return Want(kind, None if hint.allocate_strategy else 1, amount)


def _hinted(want: Want, hint: _Hint) -> Want:
    where = f"annotation {names.DEVICE_HINTS}"
    for selector in filter(None, (hint.selector, hint.vf_selector)):
        for problem in selector.problems():
            raise ValueError(f"{where} is malformed: {problem[:256]}")
    if want.type == GPU and hint.allocate_strategy:
        raise ValueError(f"{where} has an allocateStrategy for gpu, but only rdma and fpga take one")
    if hint.required_topology_scope == "Device" and (want.number or 1) > 1:
        raise ValueError(f"{where} requires the scope of one Device, but {want.number} {want.type} are requested")
    return want._replace(
        selector=hint.selector.requirements() if hint.selector else (),
        vf_selector=hint.vf_selector.requirements() if hint.vf_selector else None,
        scope=hint.required_topology_scope,
        exclusive=hint.exclusive_policy,
    )


def _linked(annotations: Mapping[str, str]) -> Linked | None:
    if (spec := lenient.annotation(annotations, names.GPU_PARTITION_SPEC, _PartitionSpec)) is None:
        return None
    try:
        return Linked(spec.allocate_policy == "Restricted", quantity.whole(spec.ring_bus_bandwidth))
    except ValueError as error:
        raise ValueError(f"annotation {names.GPU_PARTITION_SPEC} is malformed: ringBusBandwidth {error}") from None
