"""Nodes, workloads and disruption budgets, as far as they bear on moving pods."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from controllers.descheduler.facts.habits import Tests, tests_of
from koord.api import names
from koord.api.amounts import Amounts
from koord.api.core import Node, NodeStatus
from koord.api.meta import Kind, Object, ObjectMeta, Struct
from koord.api.placement import TaintedNode
from koord.api.reservation import Taint
from koord.api.selector import LabelSelector
from koord.api.shape import Quantities, quantities_of


class _Condition(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""


class _NodeStatus(NodeStatus, frozen=True, kw_only=True):
    conditions: tuple[_Condition, ...] = ()


class SeenNode(TaintedNode, frozen=True, kw_only=True):
    status: _NodeStatus = _NodeStatus()


class Host(NamedTuple):
    name: str
    uid: str
    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    allocatable: Quantities
    size: Quantities  # What its use is a share of.
    is_ready: bool
    is_cordoned: bool

    @classmethod
    def of(cls, node: SeenNode, _before: "Host | None" = None) -> "Host":
        """Raises ValueError."""
        allocatable, size = quantities_of(node.status.allocatable), Amounts.of(node.status.allocatable)
        with suppress(ValueError):
            size = node.true_allocatable()
        return cls(
            node.name,
            node.metadata.uid,
            node.metadata.labels,
            node.taints,
            allocatable,
            allocatable | size.named(names.NATIVE),
            _Condition(type="Ready", status="True") in node.status.conditions,
            node.spec.unschedulable,
        )

    def reference(self) -> Node:
        return Node(metadata=ObjectMeta(name=self.name, uid=self.uid))


class _Replicas(Struct, frozen=True, kw_only=True):
    replicas: int = 1


class Scaled(Object, frozen=True, kw_only=True):
    spec: _Replicas = _Replicas()


class Deployment(Scaled, frozen=True, kw_only=True):
    KIND = Kind("apps/v1", "Deployment", "deployments", namespaced=True)


class ReplicaSet(Scaled, frozen=True, kw_only=True):
    KIND = Kind("apps/v1", "ReplicaSet", "replicasets", namespaced=True)


class StatefulSet(Scaled, frozen=True, kw_only=True):
    KIND = Kind("apps/v1", "StatefulSet", "statefulsets", namespaced=True)


class ReplicationController(Scaled, frozen=True, kw_only=True):
    KIND = Kind("v1", "ReplicationController", "replicationcontrollers", namespaced=True)


SCALED_KINDS = (Deployment, ReplicaSet, StatefulSet, ReplicationController)


class Owner(NamedTuple):
    uid: str
    replicas: int
    workload: str  # Its own UID, or for a ReplicaSet that of its controller.
    title: str  # The workload's.

    @classmethod
    def of(cls, found: Scaled, _before: "Owner | None" = None) -> "Owner":
        above = (each for each in found.metadata.owner_references if each.controller and isinstance(found, ReplicaSet))
        top = next(above, found.as_owner())
        return cls(found.metadata.uid, found.spec.replicas, top.uid, f"{top.kind} {top.name}")


class _BudgetSpec(Struct, frozen=True, kw_only=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Struct, frozen=True, kw_only=True):
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class PodDisruptionBudget(Object, frozen=True, kw_only=True):
    KIND = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)

    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()


class Budget(NamedTuple):
    namespace: str
    name: str
    tests: Tests | None
    allowed: int
    frees_unready: bool  # Whether a pod that is not ready goes without counting against it.

    @classmethod
    def of(cls, found: PodDisruptionBudget, _before: "Budget | None" = None) -> "Budget":
        spec, status = found.spec, found.status
        is_met = status.current_healthy >= status.desired_healthy > 0
        frees = is_met or spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        return cls(found.metadata.namespace, found.name, tests_of(spec.selector), status.disruptions_allowed, frees)
