"""What a pod's spec says about where it can be. Pods of one template share one value."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from koord.api import classes, names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority, QoS, Tier
from koord.api.meta import ObjectMeta, Struct
from koord.api.placement import Affinity, Constraints, NodeAffinity, Toleration
from koord.api.pod import Pod
from koord.api.selector import LabelSelector, Requirement
from koord.api.shape import PODS, Port, Shape

Tests = tuple[Requirement, ...]

_BY_PRIORITY = {Priority.FREE: 0, Priority.BATCH: 1, Priority.MID: 2, Priority.PROD: 3}
_BY_TIER = {Tier.BEST_EFFORT: 0, Tier.BURSTABLE: 1, Tier.GUARANTEED: 2}
_BY_QOS = {QoS.BE: 0, QoS.LS: 1, QoS.LSR: 2, QoS.LSE: 3, QoS.SYSTEM: 3}


class _PodTerm(Struct, frozen=True, kw_only=True):
    label_selector: LabelSelector | None = None
    topology_key: str = ""
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


class _PodAffinity(Struct, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: tuple[_PodTerm, ...] = ()


class _Affinity(Affinity, frozen=True, kw_only=True):
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Spread(Struct, frozen=True, kw_only=True):
    label_selector: LabelSelector | None = None
    topology_key: str = ""
    max_skew: int = 1
    min_domains: int = 1
    when_unsatisfiable: str = ""
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class _Volume(Struct, frozen=True, kw_only=True):
    empty_dir: Struct | None = None
    host_path: Struct | None = None
    persistent_volume_claim: Struct | None = None


class Spec(Shape, frozen=True, kw_only=True):
    node_selector: dict[str, str] = {}
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[_Spread, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class Peers(NamedTuple):
    """Some pods, and the label by which their nodes form domains."""

    tests: Tests | None  # None selects no pod.
    topology_key: str
    namespaces: tuple[str, ...]
    namespace_tests: Tests | None = None


class Spread(NamedTuple):
    peers: Peers
    max_skew: int
    min_domains: int
    when_unsatisfiable: str
    label_keys: tuple[str, ...]
    honors_affinity: bool
    honors_taints: bool

    def for_pod(self, labels: Mapping[str, str]) -> "Spread":
        """With matchLabelKeys worked in."""
        if not self.label_keys or (tests := self.peers.tests) is None:
            return self
        own = (Requirement(key=key, operator="In", values=(labels[key],)) for key in self.label_keys if key in labels)
        return self._replace(peers=self.peers._replace(tests=(*tests, *own)), label_keys=())


class Habits(NamedTuple):
    requests: Mapping[str, int]  # With one of `pods`.
    ports: frozenset[Port]
    requested: Amounts  # Under whichever names.
    constraints: Constraints
    constraints_key: bytes
    seeks: tuple[Peers, ...]
    shuns: tuple[Peers, ...]
    spreads: tuple[Spread, ...]
    scheduler: str
    priority: int
    is_prod: bool
    rank: tuple[int, ...]  # The lowest goes first.
    has_local_storage: bool
    has_claim: bool


def habits_of(spec: Spec, metadata: ObjectMeta, *, is_daemon: bool) -> Habits:
    """Raises ValueError. Each pod of a DaemonSet names its own node, and none is ever moved."""
    affinity = replace(spec.affinity, node_affinity=NodeAffinity()) if is_daemon else spec.affinity
    encoded, labels = msgspec.json.encode(replace(spec, node_name="", affinity=affinity)), metadata.labels
    return _habits(encoded, metadata.namespace, labels.get(names.QOS_CLASS), labels.get(names.PRIORITY_CLASS))


@lru_cache(maxsize=16_384)
def _habits(encoded: bytes, namespace: str, qos: str | None, priority_label: str | None) -> Habits:
    spec, constraints = msgspec.json.decode(encoded, type=Spec), msgspec.json.decode(encoded, type=Constraints)
    given = ((names.QOS_CLASS, qos), (names.PRIORITY_CLASS, priority_label))
    pod = Pod(metadata=ObjectMeta(labels={key: value for key, value in given if value is not None}), spec=spec)
    priority, requests = classes.effective_priority(pod), spec.requests()
    kinds = (
        Amounts(requests.get(cpu, 0), requests.get(memory, 0)) for cpu, memory in (names.NATIVE, names.BATCH, names.MID)
    )
    return Habits(
        requests=requests | {PODS: 1},
        ports=spec.host_ports(),
        requested=sum(kinds, ZERO),
        constraints=constraints,
        constraints_key=msgspec.json.encode(constraints),
        seeks=_peers(spec.affinity.pod_affinity, namespace),
        shuns=_peers(spec.affinity.pod_anti_affinity, namespace),
        spreads=tuple(_spread(each, namespace) for each in spec.topology_spread_constraints),
        scheduler=spec.scheduler_name,
        priority=spec.priority or 0,
        is_prod=priority is Priority.PROD,
        rank=(
            _BY_PRIORITY[priority],
            spec.priority or 0,
            _BY_TIER[classes.tier(pod)],
            _BY_QOS[classes.effective_qos(pod)],
        ),
        has_local_storage=any(each.empty_dir is not None or each.host_path is not None for each in spec.volumes),
        has_claim=any(each.persistent_volume_claim is not None for each in spec.volumes),
    )


def tests_of(selector: LabelSelector | None) -> Tests | None:
    return None if selector is None else selector.requirements()


def _peers(affinity: _PodAffinity, namespace: str) -> tuple[Peers, ...]:
    """The API server has worked a term's matchLabelKeys into its selector."""
    return tuple(
        Peers(
            tests_of(each.label_selector),
            each.topology_key,
            each.namespaces or ((namespace,) if each.namespace_selector is None else ()),
            tests_of(each.namespace_selector),
        )
        for each in affinity.required_during_scheduling_ignored_during_execution
    )


def _spread(given: _Spread, namespace: str) -> Spread:
    return Spread(
        Peers(tests_of(given.label_selector), given.topology_key, (namespace,)),
        given.max_skew,
        given.min_domains,
        given.when_unsatisfiable,
        given.match_label_keys,
        given.node_affinity_policy == "Honor",
        given.node_taints_policy == "Honor",
    )
