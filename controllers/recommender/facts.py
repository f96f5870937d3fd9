"""Pods, workloads and Recommendations, as far as the recommender keeps them.

A subject is what has one history: a workload, or the pods that a Recommendation selects.
Its key is namespace/Kind/name.
"""

import sys
from collections.abc import Hashable
from datetime import datetime
from functools import lru_cache
from typing import Any, cast

from msgspec import Struct as Digest

from koord.api import names, quantity, workloads
from koord.api.amounts import Amounts
from koord.api.meta import Object, ObjectMeta, Struct, T
from koord.api.pod import Pod, PodSpec
from koord.api.recommendation import AckRecommendation, AckStatus, Recommendation, RecommendationStatus, Target
from koord.api.references import Time
from koord.api.selector import Requirement


def subject_key(namespace: str, kind: str, name: str) -> str:
    return sys.intern(f"{namespace}/{kind}/{name}")


@lru_cache(maxsize=1024)
def _first_of(value: Hashable) -> Any:
    return value


def _shared(value: T) -> T:
    """Replicas then keep one copy."""
    return cast(T, _first_of(value))


def lasting_containers(spec: PodSpec) -> tuple[str, ...]:
    """An init container ends before it can be measured, unless it is a sidecar."""
    sidecars = (each for each in spec.init_containers if each.restart_policy == "Always")
    return _shared(tuple(each.name for each in (*spec.containers, *sidecars)))


class _Ending(Struct, frozen=True, kw_only=True):
    reason: str = ""
    finished_at: Time | None = None


class _State(Struct, frozen=True, kw_only=True):
    terminated: _Ending | None = None


class _ContainerStatus(Struct, frozen=True, kw_only=True):
    name: str
    state: _State = _State()
    last_state: _State = _State()


class _PodStatus(Struct, frozen=True, kw_only=True):
    phase: str = ""
    container_statuses: tuple[_ContainerStatus, ...] = ()
    init_container_statuses: tuple[_ContainerStatus, ...] = ()


class SeenPod(Object, frozen=True, kw_only=True):
    KIND = Pod.KIND

    spec: PodSpec = PodSpec()
    status: _PodStatus = _PodStatus()


class Kill(Digest, frozen=True, gc=False):
    container: str
    at: float
    limit_bytes: int


class Member(Digest, frozen=True, gc=False):
    """A pod."""

    key: str
    node: str
    workload: str  # Its subject's key, or empty.
    labels: tuple[tuple[str, str], ...]
    containers: tuple[str, ...]
    is_running: bool
    kills: tuple[Kill, ...] = ()

    @classmethod
    def of(cls, pod: SeenPod, _before: "Member | None" = None) -> "Member":
        return cls(
            pod.key,
            sys.intern(pod.spec.node_name),
            workload_of(pod.metadata),
            _shared(tuple(map(_shared, pod.metadata.labels.items()))),
            lasting_containers(pod.spec),
            pod.status.phase == "Running",
            _kills_in(pod),
        )

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]


def workload_of(pod: ObjectMeta) -> str:
    """Its subject's key, or nothing."""
    owner = next((each for each in pod.owner_references if each.controller), None)
    if owner is None or owner.api_version != workloads.API:
        return ""
    if owner.kind != "ReplicaSet":
        return subject_key(pod.namespace, owner.kind, owner.name)
    # A Deployment names its ReplicaSets so, which saves a watch on a kind that outnumbers it tenfold.
    name, _, ending = owner.name.rpartition("-")
    return subject_key(pod.namespace, "Deployment", name) if ending == pod.labels.get("pod-template-hash") else ""


def _kills_in(pod: SeenPod) -> tuple[Kill, ...]:
    return tuple(
        Kill(status.name, ending.finished_at.timestamp(), _memory_limit(pod.spec, status.name))
        for status in (*pod.status.container_statuses, *pod.status.init_container_statuses)
        for ending in (status.last_state.terminated, status.state.terminated)
        if ending and ending.reason == "OOMKilled" and ending.finished_at
    )


def _memory_limit(spec: PodSpec, container: str) -> int:
    limits = next((each.resources.limits for each in spec.all_containers if each.name == container), {})
    given = (limits.get(each.memory, 0) for each in (names.NATIVE, names.BATCH, names.MID))
    return min(max(map(quantity.whole, given)), 2**50)


class Owner(Digest, frozen=True, gc=False):
    """A workload, or a Recommendation with a selector: what a history belongs to, and goes with."""

    key: str  # The subject's.
    uid: str
    containers: tuple[str, ...] = ()
    is_leaving: bool = False

    @classmethod
    def of(cls, found: workloads.Workload, _before: "Owner | None" = None) -> "Owner":
        metadata = found.metadata
        key, containers = subject_key(metadata.namespace, found.KIND.name, found.name), found.spec.template.spec
        return cls(key, metadata.uid, lasting_containers(containers), metadata.deletion_timestamp is not None)

    def reference(self) -> Object:
        namespace, kind, name = self.key.split("/", 2)
        return workloads.KINDS.get(kind, Recommendation)(
            metadata=ObjectMeta(name=name, namespace=namespace, uid=self.uid)
        )


class Standing(Digest, frozen=True, gc=False):
    """A condition, without its words."""

    type: str
    status: str
    reason: str
    since: datetime | None


class Published(Digest, frozen=True, gc=False):
    """A Recommendation of either kind."""

    key: str
    uid: str
    subject: str
    targets: tuple[tuple[str, Amounts], ...] = ()  # By container.
    conditions: tuple[Standing, ...] = ()
    updated_at: float = 0.0
    told_fault: str = ""
    is_ack: bool = False
    is_ours: bool = True
    selector: tuple[Requirement, ...] | None = None
    fault: str = ""  # Why its target cannot be advised on.

    @classmethod
    def of_ack(cls, found: AckRecommendation, _before: "Published | None" = None) -> "Published":
        named, metadata = found.spec.workload_ref, found.metadata
        subject = subject_key(metadata.namespace, named.kind, named.name) if named else ""
        is_ours = metadata.labels.get(names.MANAGED_BY) == names.MANAGER
        return cls(found.key, metadata.uid, subject, *_digest(found.status), is_ack=True, is_ours=is_ours)

    @classmethod
    def of(cls, found: Recommendation, _before: "Published | None" = None) -> "Published":
        target, namespace = found.spec.target if found.spec else Target(type=""), found.metadata.namespace
        subject, selector, fault = subject_key(namespace, found.KIND.name, found.name), None, fault_in(target)
        if not fault and target.type == "workload" and target.workload:
            subject = subject_key(namespace, target.workload.kind, target.workload.name)
        elif not fault and target.pod_selector:
            selector = target.pod_selector.requirements()
        return cls(found.key, found.metadata.uid, subject, *_digest(found.status), selector=selector, fault=fault)

    def reference(self) -> Object:
        namespace, _, name = self.key.partition("/")
        kind = AckRecommendation if self.is_ack else Recommendation
        return kind(metadata=ObjectMeta(name=name, namespace=namespace, uid=self.uid))


def fault_in(target: Target) -> str:
    if target.type == "podSelector":
        if target.pod_selector is None:
            return "spec.target.podSelector is needed with the type podSelector"
        return next((f"spec.target.podSelector: {each}" for each in target.pod_selector.problems()), "")
    if target.type != "workload":
        return f"spec.target.type must be workload or podSelector, not {target.type[:64]!r}"
    if (named := target.workload) is None:
        return "spec.target.workload is needed with the type workload"
    if named.kind not in workloads.KINDS or named.api_version not in ("", workloads.API):
        return (
            f"spec.target.workload must be a {', '.join(workloads.KINDS)} of apps/v1; for other kinds use podSelector"
        )
    return ""


def _digest(
    status: AckStatus | RecommendationStatus,
) -> tuple[tuple[tuple[str, Amounts], ...], tuple[Standing, ...], float, str]:
    return (
        tuple((sys.intern(each.container_name), Amounts.of(each.target)) for each in status.containers),
        tuple(
            Standing(sys.intern(each.type), sys.intern(each.status), sys.intern(each.reason), each.last_transition_time)
            for each in status.conditions
        ),
        status.update_time.timestamp() if status.update_time else 0.0,
        next((each.message for each in status.conditions if each.type == "ConfigUnsupported"), ""),
    )
