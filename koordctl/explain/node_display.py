"""A node's explanation for people: each formula as a sum in columns."""

from collections.abc import Iterator

from rich.text import Text

from controllers.overcommit.formula import Reason
from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.nodemetric import NodeMetricStatus
from koordctl.explain.node import NodeExplanation, show_setting
from koordctl.terminal import printable

_COLOURS = {Reason.LENDING: "bold green", Reason.NODE_BUSY: "bold yellow", Reason.DISABLED: "bold"}
_LABEL_WIDTH = 42


def node_lines(explanation: NodeExplanation) -> Iterator[Text]:
    decision = explanation.decision
    offer = decision.offer
    title = Text.assemble((printable(f"Node {explanation.node.name}"), "bold"), ": ")
    yield title.append(offer.reason, _COLOURS.get(offer.reason, "bold red"))
    if offer.for_pods is None:
        yield Text(f"  it lends nothing: {printable(offer.message)}")
    else:
        yield from _batch_lines(explanation, offer.for_pods)
        yield from _mid_lines(explanation)
    yield from (Text(f"  {printable(remark)}", "yellow") for remark in explanation.remarks)
    yield from _agent_lines(explanation.agent)
    yield Text("  settings", "bold")
    for name, value, origin in explanation.settings():
        yield Text.assemble(f"    {printable(f'{name}: {show_setting(value)}')}", (f"  ({printable(origin)})", "dim"))


def _agent_lines(agent: NodeMetricStatus) -> Iterator[Text]:
    if (kernel := agent.kernel) is None:
        return
    found = f"Linux {kernel.release}, cgroup v{kernel.cgroup_version}, with {', '.join(kernel.supports) or 'nothing'}"
    yield Text.assemble(("  protection", "bold"), (f"  ({printable(found)})", "dim"))
    for name, why in kernel.unavailable.items():
        yield Text(f"    {printable(f'{name} is unavailable: {why}')}", "dim")
    for each in (each for each in agent.features if each.mechanism != "off" or each.problem):
        yield Text.assemble(
            f"    {printable(f'{each.name}: {each.mechanism}')}",
            (f"  ({printable(each.message)})" if each.message else "", "dim"),
        )
        if each.problem:
            yield Text(f"      {printable(each.problem)}", "yellow")
    if off := [each.name for each in agent.features if each.mechanism == "off" and not each.problem]:
        yield Text(f"    off: {printable(', '.join(off))}", "dim")


def _batch_lines(explanation: NodeExplanation, for_pods: Amounts) -> Iterator[Text]:
    decision = explanation.decision
    terms, annotations = decision.offer.terms, decision.annotations
    yield Text(f"  {'batch':<{_LABEL_WIDTH + 2}}{'CPU':>10}{'memory':>12}", "bold")
    for label, name, omitted in (
        ("  capacity", "capacity", ()),
        ("- margin", "margin", ()),
        ("- system, the larger of", "system", ()),
        ("    measured outside pods", "measured_system", ()),
        ("    reserved", "reserved", ()),
        ("- services", "protected", ()),
        ("    of which requests, not yet measured", "unmeasured", (0,)),
        ("    of which pods that have ended", "gone", (0,)),
        ("  at most", "cap", (None,)),
    ):
        if any(getattr(each, name) not in omitted for each in terms):
            yield _row(label, *(getattr(each, name) for each in terms))
    if annotations.cpu_ratio > 1:
        yield _row(f"  normalized by {float(annotations.cpu_ratio):g}", decision.offer.total.millicores, None)
    if annotations.third_party != ZERO:
        yield _row("- third parties", annotations.third_party.millicores, annotations.third_party.bytes)
    yield _row("= lent", for_pods.millicores, for_pods.bytes, "bold")
    yield from _held(explanation, names.BATCH)


def _mid_lines(explanation: NodeExplanation) -> Iterator[Text]:
    terms = explanation.decision.offer.mid_terms
    yield Text("  mid", "bold")
    rows = [
        ("  reclaimable from services", "reclaimable"),
        ("    but at most what is unused", "unused"),
        (f"+ {terms[0].unallocated_percent}% of what is unallocated", "unallocated_share"),
        ("    unallocated in all", "unallocated"),
    ]
    for label, name in (*(rows if terms[0].static is None else [("  static share", "static")]), ("  at most", "cap")):
        yield _row(label, *(getattr(each, name) for each in terms))
    yield _row("= lent", terms[0].spare, terms[1].spare, "bold")
    yield from _held(explanation, names.MID)


def _held(explanation: NodeExplanation, lent: names.ResourceNames) -> Iterator[Text]:
    cpu, memory = (explanation.decision.publication.held[name] for name in lent)
    if cpu or memory:
        yield _row("  its pods hold", cpu, memory)


def _row(label: str, millicores: int | None, size: int | None, style: str = "") -> Text:
    cpu, memory = "" if millicores is None else f"{millicores}m", "" if size is None else f"{size // 2**20}Mi"
    return Text(f"    {label:<{_LABEL_WIDTH}}{cpu:>10}{memory:>12}".rstrip(), style)
