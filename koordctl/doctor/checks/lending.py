"""Whether nodes lend what batch pods need, by the manager's own decision."""

from collections import Counter
from collections.abc import Iterator

from controllers.caches.nodes import SeenNode
from controllers.overcommit.formula import Reason
from controllers.overcommit.publication import RESOURCES, published
from koord.api import names
from koord.config import colocation, sources
from koordctl.doctor.checks.components import logs
from koordctl.doctor.checks.profiles import translating
from koordctl.doctor.checks.settings import edit
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Command, Finding, failure, kubectl, note, unreadable, warning
from koordctl.explain.node import explain_node
from koordctl.explain.node_scene import NodeScene
from koordctl.installed import MANAGER

_ENABLE = '{"enable": true}'
_EXPLAIN = ("koordctl", "explain", "node")


def _borrowers(facts: Facts) -> tuple[str, ...]:
    waiting = (pod for pod in facts.pods().unplaced if not pod.spec.resource_names().isdisjoint(RESOURCES))
    return (*(f"profile/{each.rule.name}" for each in translating(facts)), *(f"pod/{pod.key}" for pod in waiting))


def _switch_on(facts: Facts) -> tuple[str, Command]:
    own, ack = facts.settings()
    fix = f"Set {_ENABLE} in {colocation.KEY}"
    if holder := sources.source_of(colocation.KEY, own, ack) or own:
        return fix, edit(holder)
    literal = f"--from-literal={colocation.KEY}={_ENABLE}"
    return fix, kubectl("create", "configmap", facts.config_name, literal, namespace=facts.namespace)


def switch(facts: Facts) -> Iterator[Finding]:
    if (config := facts.config[0].colocation) is None or config.top.values.get("enable"):
        return
    if borrowers := _borrowers(facts):
        cause = "colocation is switched off, so no node lends, and batch and mid pods stay Pending"
        yield failure("ColocationOff", cause, *_switch_on(facts), subjects=borrowers)
    else:
        yield note("NotLendingYet", "colocation is switched off, as it is by default", *_switch_on(facts))


def capacity(facts: Facts) -> Iterator[Finding]:
    config = facts.config[0]
    if config.colocation is None or not facts.is_acting:
        return
    scene = NodeScene({each.name: SeenNode.of(each) for each in facts.nodes()}, dict(facts.metrics()))
    for pod in facts.pods().live:
        scene.pods[pod.node_name][pod.key] = pod
    reasons = Counter[Reason]()
    for name, node in scene.nodes.items():
        try:
            decision = explain_node(name, scene, config, config.colocation, now=facts.now, is_live=False).decision
            is_shown = names.BATCH.cpu in published(node)
        except ValueError:
            yield unreadable("node", name)
            continue
        reasons[decision.offer.reason] += 1
        for cause in decision.warnings:
            command = kubectl("edit", f"node/{name}")
            yield warning("NodeSettingIgnored", cause, "Correct or remove it", command).about("node", name)
        if decision.offer.reason is Reason.LENDING and not is_shown:
            cause = "it has CPU and memory to lend, but advertises none"
            fix = "If that lasts, see whether the manager may write it"
            yield warning("CapacityUnpublished", cause, fix, logs(facts, MANAGER)).about("node", name)
    if config.colocation.top.values.get("enable") and reasons and not reasons[Reason.LENDING]:
        listed = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        yield warning("NothingLent", f"colocation is on, but no node lends: {listed}", "See each one's sum", _EXPLAIN)


def protection(facts: Facts) -> Iterator[Finding]:
    """By the settings, as a node's report may be a minute behind them."""
    strategies = facts.config[0].strategies
    thresholds, qos = strategies.get("resource-threshold-config"), strategies.get("resource-qos-config")
    if thresholds is None or qos is None:  # Refused, and reported as that.
        return
    for node in facts.nodes():
        labels = node.metadata.labels
        ranks = qos.for_node(labels).get("beClass", {}).get("cpuQOS", {}).get("enable")
        if names.BATCH.cpu in node.status.allocatable and not (thresholds.for_node(labels).get("enable") or ranks):
            cause = "it lends, but nothing takes CPU or memory back from batch pods when its services need them"
            fix = 'Set {"clusterStrategy": {"enable": true}} in resource-threshold-config'
            holder = next(filter(None, facts.settings()), None)
            yield warning("ServicesUnprotected", cause, fix, edit(holder) if holder else ()).about("node", node.name)
