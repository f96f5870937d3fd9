"""From the facts to all that is shown. What a node lends is worked out by `koordctl explain node`'s own function."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from controllers.overcommit.decision import Decision
from koord.api.lifecycle import Phase
from koord.api.meta import Json
from koord.api.selector import LabelSelector
from koord.api.times import format_time
from koord.config.cluster import ClusterConfig
from koordctl.explain.node import explain_node
from koordctl.explain.node_scene import NodeScene
from koordctl.status import activity
from koordctl.status.activity import Eviction, Migration
from koordctl.status.components import Component, components
from koordctl.status.facts import Addon, Facts
from koordctl.status.nodes import Figures, NodeFacts, NodeStatus, flag_counts, node_status

EVICTING_SECONDS = 600
_EVERY_NODE = LabelSelector()


@dataclass(frozen=True)
class Scope:
    names: frozenset[str] = frozenset()
    selector: LabelSelector = _EVERY_NODE
    namespace: str = ""  # Of the evictions and migrations.
    since_seconds: float = 3600

    @property
    def is_narrow(self) -> bool:
        return bool(self.names or self.selector.requirements())

    def has(self, name: str, labels: Mapping[str, str]) -> bool:
        return (not self.names or name in self.names) and not self.selector.objection(labels)


@dataclass(frozen=True)
class Overview:
    at: float
    since_seconds: float
    addon: Addon
    problems: list[str]  # With the settings.
    components: list[Component]
    nodes: list[NodeStatus]  # Those that most need attention first, and then by name.
    total: Figures
    evictions: list[Eviction] | None
    migrations: list[Migration] | None
    warnings: dict[str, str]  # What is lacking here, by topic.

    @property
    def version(self) -> str | None:
        return self.addon.marker.data.get("version") if self.addon.marker else None

    def as_json(self) -> Json:
        addon = {"namespace": self.addon.namespace, "version": self.version, "phase": self.addon.phase}
        return {
            "time": format_time(self.at),
            "addon": addon | {"problems": self.problems},
            "components": [each.as_json() for each in self.components],
            "total": {"nodes": len(self.nodes), "flags": flag_counts(self.nodes), **self.total.as_json()},
            "nodes": [each.as_json() for each in self.nodes],
            "evictions": None if self.evictions is None else [each.as_json() for each in self.evictions],
            "migrations": None if self.migrations is None else [each.as_json() for each in self.migrations],
            "warnings": list(self.warnings.values()),
        }


def overview(facts: Facts, scope: Scope, *, now: float) -> Overview:
    config, remarks = ClusterConfig().updated(*facts.addon.settings) if facts.addon.settings else (ClusterConfig(), [])
    lately = activity.evictions(facts, since=now - EVICTING_SECONDS) or ()
    pressed = Counter(each.node for each in lately if each.is_by_pressure)
    nodes = [node_status(each, now=now) for each in _node_facts(facts, scope, config, pressed, now)]
    shown = {each.name for each in nodes}

    def is_wanted(pod: str, *places: str | None) -> bool:
        is_elsewhere = scope.is_narrow and any(places) and shown.isdisjoint(places)
        return not is_elsewhere and scope.namespace in ("", pod.partition("/")[0])

    since = now - scope.since_seconds
    evictions, migrations = activity.evictions(facts, since=since), activity.migrations(facts, since=since)
    return Overview(
        at=now,
        since_seconds=scope.since_seconds,
        addon=facts.addon,
        problems=[f"ConfigMap {each.about.key}: {each.message}" for each in remarks if each.is_refusal],
        components=list(components(facts.addon, now=now)),
        nodes=sorted(nodes, key=lambda each: (each.rank, each.name)),
        total=Figures.total([each.figures for each in nodes]),
        evictions=evictions and [each for each in evictions if is_wanted(each.pod, each.node)],
        migrations=migrations and [each for each in migrations if is_wanted(each.pod, each.node, each.target)],
        warnings=dict(_warnings(facts)),
    )


def _node_facts(
    facts: Facts, scope: Scope, config: ClusterConfig, pressed: Mapping[str | None, int], now: float
) -> Iterator[NodeFacts]:
    agents = {each.metric.name: each for each in facts.reports or ()}
    scene = NodeScene({each.name: each for each in facts.nodes or ()}, {k: v.metric for k, v in agents.items()})
    for pod in facts.pods or ():
        scene.pods[pod.node_name][pod.key] = pod
    # With a part unknown the formula would be wrong, and while the addon is not active no one acts on it.
    can_decide = None not in (facts.nodes, facts.reports, facts.pods) and facts.addon.phase in (Phase.ACTIVE, None)

    def decide(name: str) -> Decision | None:
        if not can_decide or config.colocation is None:
            return None
        return explain_node(name, scene, config, config.colocation, now=now, is_live=False).decision

    expects_reports = facts.addon.expects_agents and facts.reports is not None
    for name in agents if facts.nodes is None else scene.nodes:
        node = scene.nodes.get(name)
        if scope.has(name, node.metadata.labels if node else {}):
            its_pods = None if facts.pods is None else list(scene.pods[name].values())
            yield NodeFacts(name, node, agents.get(name), its_pods, decide(name), pressed.get(name, 0), expects_reports)


def _warnings(facts: Facts) -> Iterator[tuple[str, str]]:
    if facts.denied:
        yield "denied", f"you may not read {_listed(facts.denied)}, so what comes from them is left out"
    if facts.failed:
        yield "failed", f"{'; '.join(facts.failed)}; what comes from them is left out"
    if facts.behind:
        yield "behind", f"cannot watch {_listed(facts.behind)}, so what comes from them may be out of date"


def _listed(words: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(words[:-1]), words[-1])))
