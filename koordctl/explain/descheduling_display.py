"""A round's plan, as text and as JSON."""

from collections.abc import Iterator

from rich.text import Text

from controllers.descheduler.planning.load import PARTS
from controllers.descheduler.planning.meters import Gauge
from controllers.descheduler.planning.plan import Plan, Reading
from controllers.descheduler.policies.load import HOT, PROD_HOT
from koord.api.meta import Json
from koordctl.terminal import printable

_MAX_QUIET_NODES = 20
_KEYS = ("cpu", "memory", "pods", "prodCpu", "prodMemory", "prodPods")


def plan_json(plan: Plan) -> Json:
    moves = [
        {"pod": each.pod.key, "from": each.pod.node, "to": each.target or None}
        | {"profile": each.profile, "plugin": each.plugin, "reason": each.reason, "dryRun": each.is_dry}
        for each in plan.moves
    ]
    stays = [
        {
            "pod": each.pod.key,
            "node": each.pod.node,
            "profile": each.profile,
            "plugin": each.plugin,
            "reason": each.reason,
        }
        for each in plan.stays
    ]
    return {"moves": moves, "nodes": list(map(_node_json, plan.readings)), "stays": stays, "remarks": plan.remarks}


def _node_json(reading: Reading) -> Json:
    found: Json = {"name": reading.node, "profile": reading.profile, "pool": reading.pool, "state": reading.state}
    if gauge := reading.gauge:
        loads = {"before": gauge.before, "after": gauge.after, "expected": gauge.expected_before}
        for key, amounts in (loads | {"low": gauge.low, "high": gauge.high}).items():
            found[key] = {name: round(gauge.percent(part, amounts[part]), 2) for part, name in enumerate(_KEYS)}
    return found | {"remark": reading.remark}


def plan_lines(plan: Plan) -> Iterator[Text]:
    dry = sum(each.is_dry for each in plan.moves)
    count, more = len(plan.moves) - dry, f", and would move {dry} more but for dryRun" * bool(dry)
    yield Text(f"The next round moves {count or 'no'} pod{'s' * (count != 1)}{more}", style="bold")
    for move in plan.moves:
        where = f"from {move.pod.node} to {move.target or 'where the scheduler puts it'}"
        yield _line(f"{move.pod.key} {where}{' (dry run)' * move.is_dry}. {move.plugin}: {move.reason}")
    yield from map(_line, plan.remarks)
    yield from _node_lines(plan)
    if plan.stays:
        yield Text("\nThese stay", style="bold")
    for stay in sorted(plan.stays, key=lambda each: each.pod.node):
        yield _line(f"{stay.pod.key} on {stay.pod.node} ({stay.plugin}): {stay.reason}")


def _node_lines(plan: Plan) -> Iterator[Text]:
    """Of a large cluster, only the nodes that something is said about."""
    touched = {node for each in plan.moves for node in (each.pod.node, each.target)}
    told = [each for each in plan.readings if each.state in (HOT, PROD_HOT) or each.node in touched]
    shown = plan.readings if len(plan.readings) - len(told) <= _MAX_QUIET_NODES else told
    if plan.readings:
        yield Text("\nLoad before and after, against the high threshold", style="bold")
    has_profiles = len({each.profile for each in plan.readings}) > 1
    width = max((len(each.node) for each in shown), default=0)
    for reading in sorted(shown, key=lambda each: (each.profile, each.node)):
        cells = [
            reading.node.ljust(width),
            reading.state.ljust(10),
            *(_figures(reading.gauge) if reading.gauge else ()),
        ]
        cells += [printable(f"profile {reading.profile}")] * has_profiles
        cells += [printable(f"pool {reading.pool}")] * bool(reading.pool)
        yield Text(f"  {'  '.join([*cells, reading.remark])}".rstrip())
    if len(shown) < len(plan.readings):
        yield _line(f"{len(plan.readings) - len(shown)} more nodes are as they were; -o json has them all")


def _figures(gauge: Gauge) -> Iterator[str]:
    for part, name in enumerate(PARTS):
        if part < 2 or gauge.high[part] < gauge.size[part]:
            before, after, high = (gauge.percent(part, each[part]) for each in (gauge.before, gauge.after, gauge.high))
            more = round(gauge.percent(part, gauge.expected_before[part]))
            yield f"{name} {before:3.0f}% -> {after:3.0f}% of {high:3.0f}%" + f" ({more}% more expected)" * (more > 0)


def _line(text: str) -> Text:
    return Text(f"  {printable(text)}")
