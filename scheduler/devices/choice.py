"""The devices that a pod gets on a node, or why it gets none."""

from collections.abc import Sequence
from typing import NamedTuple

from koord.api import names
from koord.api.device import GPU
from koord.api.selector import meets
from koord.config.device_asks import WHOLE, DeviceArgs, DeviceAsk, Linked, Want
from scheduler.devices import picking
from scheduler.devices.inventory import NOTHING, Amount, Function
from scheduler.devices.picking import grouped, switch_of, zone_of
from scheduler.devices.shares import Share, Shares
from scheduler.devices.stock import Slot, Stock, sized
from scheduler.modules.base import Objection

NO_REPORT = "node(s) have reported no devices"
PLUGIN = "node(s) leave their GPUs to a device plugin"
NO_PARTITION = "node(s) have no free GPU partition that fits"
TOO_WIDE = "node(s) have too few free devices in the required topology scope"
NOT_JOINT = "node(s) have too few free devices on the same PCIe switches"

_WEIGHTS = {names.GPU_RATIO: 1, names.GPU_MEMORY: 1, names.RDMA: 1, names.FPGA: 1}

_Picks = dict[Want, list[Slot]]


class Choice(NamedTuple):
    shares: Shares = ()
    score: int = 0
    zones: frozenset[int] = frozenset()


def choose(ask: DeviceAsk, stock: Stock, args: DeviceArgs, zones: frozenset[int] | None = None) -> Choice | Objection:
    """With `zones`, only devices in them count, and those whose NUMA node is unknown."""
    wants = [
        each
        for each in ask.wants
        if each.vendor in ("", stock.ours) or (stock.is_reported and each.vendor not in stock.plugins)
    ]
    if not wants:
        return Choice()
    if stock.plugins and any(each.type == GPU for each in wants):
        return Objection(PLUGIN, f"it serves {stock.plugins[0]}, and would give the same cards to other pods")
    if not stock.is_reported:
        return Objection(NO_REPORT, "the node has no Device object")
    picks = _Chooser(ask, stock, args, None if args.disable_alignment else zones).place(wants)
    if isinstance(picks, Objection):
        return picks
    shares = tuple(sorted(_share(want, each) for want, slots in picks.items() for each in slots))
    used = frozenset(each.unit.zone for slots in picks.values() for each in slots if each.unit.zone is not None)
    return Choice(shares, _node_score(shares, stock, args), used)


class _Chooser(NamedTuple):
    ask: DeviceAsk
    stock: Stock
    args: DeviceArgs
    zones: frozenset[int] | None

    def place(self, wants: list[Want]) -> _Picks | Objection:
        fitting: _Picks = {}
        for want in wants:
            if want.number is None:
                want = want._replace(number=max(1, sum(_is_selected(want, each) for each in self._peers(want))))
            fitting[want] = self._fitting(want)
            if len(fitting[want]) < _count(want):
                return self._shortage(want, len(fitting[want]))
        joined = [want for kind in self.ask.joint.device_types for want in fitting if want.type == kind]
        picks = self._jointly(joined, fitting) if len(joined) > 1 else {}
        if isinstance(picks, Objection):
            return picks
        for want, slots in fitting.items():
            if isinstance(found := picks.get(want) or self._pick(want, slots), Objection):
                return found
            picks[want] = found
        return picks

    def _peers(self, want: Want) -> list[Slot]:
        return [each for each in self.stock.slots if each.unit.type == want.type]

    def _fitting(self, want: Want) -> list[Slot]:
        slots, zones, amount = self._peers(want), self.zones, Amount(want.percent, want.core, want.bytes)
        if want.exclusive == "PCIeLevel":
            busy = {switch_of(each.unit) for each in slots if each.is_used}
            slots = [each for each in slots if switch_of(each.unit) not in busy]
        return [
            each
            for each in slots
            if (zones is None or each.unit.zone is None or each.unit.zone in zones)
            and each.free.covers(amount)
            and each.free.covers(sized(amount, each.unit))
            and not (want.exclusive and each.is_used)
            and _is_selected(want, each)
            and (want.vf_selector is None or _function(want, each))
        ]

    def _shortage(self, want: Want, fitting: int) -> Objection:
        where = "" if self.zones is None else f" in NUMA node {','.join(map(str, sorted(self.zones)))}"
        detail = f"it wants {want.describe()}; {fitting} of the node's {len(self._peers(want))} can give that{where}"
        return Objection(f"Insufficient {want.type} devices", detail)

    def _pick(self, want: Want, fitting: Sequence[Slot]) -> list[Slot] | Objection:
        """There are enough that fit."""
        count, peers, linked = _count(want), self._peers(want), self.ask.linked
        if want.type == GPU and want.percent == WHOLE:
            if found := picking.by_partition(fitting, peers, self.stock.links, count, linked or Linked(), want.scope):
                return found
            if linked or self.stock.honors_links:
                listed = sum(len(each.minors) == count for each in self.stock.links)
                return Objection(NO_PARTITION, f"the node lists {listed} partitions of {count} cards")
        scores = self._scores(want, fitting)
        if want.percent != WHOLE and count > 1 and want.scope in ("", "Node"):
            return sorted(fitting, key=lambda each: -scores[each.unit.minor])[:count]
        found = picking.by_tree(fitting, peers, count, lambda each: scores[each.unit.minor])
        if not picking.is_within(found, want.scope):
            return Objection(TOO_WIDE, f"it wants {want.describe()} within one {want.scope}")
        return found

    def _scores(self, want: Want, slots: Sequence[Slot]) -> dict[int, int]:
        """By minor. Devices that are alike are scored once."""
        known: dict[tuple[Amount, Amount], int] = {}
        for unit, free, *_ in slots:
            if (unit.total, free) not in known:
                used = unit.total.less(free).plus(sized(Amount(want.percent, want.core, want.bytes), unit))
                named = used.named(want.type), unit.total.named(want.type)
                known[unit.total, free] = self.args.scoring_strategy.score(*named, _WEIGHTS)
        return {each.unit.minor: known[each.unit.total, each.free] for each in slots}

    def _jointly(self, wants: list[Want], fitting: _Picks) -> _Picks | Objection:
        """Where the same switches are required, the first type goes only where the others can follow."""
        first, *others = wants
        pools = [fitting[first]]
        if is_required := bool(self.ask.joint.required_scope):
            served = set.intersection(*({switch_of(each.unit) for each in fitting[want]} for want in others))
            pool = [each for each in fitting[first] if switch_of(each.unit) in served]
            pools = [pool, *grouped(pool, switch_of).values(), *grouped(pool, zone_of).values()]
        objection = Objection(NOT_JOINT, f"it wants {' beside '.join(each.describe() for each in wants)}")
        for pool in (each for each in pools if len(each) >= _count(first)):
            if isinstance(led := self._pick(first, pool), Objection):
                objection = objection if is_required else led
                continue
            picks = {first: led} | {each: self._beside(each, fitting[each], led, is_required) for each in others}
            if all(picks.values()) or not is_required:
                return picks
        return objection

    def _beside(self, want: Want, fitting: list[Slot], led: list[Slot], is_required: bool) -> list[Slot]:
        """One on each switch that `led` is on, though that be more than was requested. Then the nearest."""
        switches, zones = grouped(led, switch_of), grouped(led, zone_of)
        scores = self._scores(want, fitting)
        ordered = sorted(
            (each for each in fitting if not is_required or switch_of(each.unit) in switches),
            key=lambda each: (
                switch_of(each.unit) not in switches,
                each.unit.zone not in zones,
                -scores[each.unit.minor],
            ),
        )
        firsts = [group[0] for switch, group in grouped(ordered, switch_of).items() if switch in switches]
        found = [*firsts, *(each for each in ordered if each not in firsts)][: max(_count(want), len(firsts))]
        return found if len(found) >= _count(want) and picking.is_within(found, want.scope) else []


def _count(want: Want) -> int:
    return want.number or 1


def _is_selected(want: Want, slot: Slot) -> bool:
    return not want.selector or meets(dict(slot.unit.labels), want.selector)


def _function(want: Want, slot: Slot) -> tuple[Function, ...]:
    """The first free one that is selected, if any is wanted."""
    if want.vf_selector is None:
        return ()
    groups = (group for labels, group in slot.unit.functions if meets(dict(labels), want.vf_selector))
    first = min((each for group in groups for each in group if each in slot.functions), default=None)
    return (first,) if first else ()


def _share(want: Want, slot: Slot) -> Share:
    unit = slot.unit
    amount = sized(Amount(want.percent, want.core, want.bytes), unit)
    return Share(unit.type, unit.minor, unit.id, amount, _function(want, slot))


def _node_score(shares: Shares, stock: Stock, args: DeviceArgs) -> int:
    """Over the types that the pod takes, as they will be with it."""
    used: dict[str, int] = {}
    total: dict[str, int] = {}
    free = stock.outside or [each.free for each in stock.slots]
    for kind in {each.type for each in shares}:
        own = [(slot.unit.total, left) for slot, left in zip(stock.slots, free, strict=True) if slot.unit.type == kind]
        whole, left = (_sum(each) for each in zip(*own, strict=True))
        used |= whole.less(left).plus(_sum([each.amount for each in shares if each.type == kind])).named(kind)
        total |= whole.named(kind)
    return args.scoring_strategy.score(used, total, _WEIGHTS)


def _sum(amounts: Sequence[Amount]) -> Amount:
    return Amount(*map(sum, zip(NOTHING, *amounts, strict=True)))
