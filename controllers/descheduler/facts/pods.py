"""A pod, as far as it bears on being moved."""

import re
import sys
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from controllers.descheduler.facts.habits import Habits, Spec, habits_of
from koord.api import names
from koord.api.meta import Object, ObjectMeta, OwnerReference, Struct
from koord.api.pod import Pod

_HIGHEST_COST = 2**31 - 1
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_SOURCE = "kubernetes.io/config.source"
_COST = re.compile(r"-?[0-9]{1,10}")


class _Detail(Struct, frozen=True, kw_only=True):
    reason: str = ""
    exit_code: int = 0


class _State(Struct, frozen=True, kw_only=True):
    waiting: _Detail | None = None
    terminated: _Detail | None = None


class ContainerState(Struct, frozen=True, kw_only=True):
    restart_count: int = 0
    state: _State = _State()


class PodCondition(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    last_transition_time: datetime | None = None


class _Status(Struct, frozen=True, kw_only=True):
    phase: str = "Pending"
    reason: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerState, ...] = ()
    init_container_statuses: tuple[ContainerState, ...] = ()
    ephemeral_container_statuses: tuple[ContainerState, ...] = ()


class SeenPod(Object, frozen=True, kw_only=True):
    KIND = Pod.KIND

    spec: Spec = Spec()
    status: _Status = _Status()


class Containers(NamedTuple):
    main: tuple[ContainerState, ...]
    init: tuple[ContainerState, ...]
    ephemeral: tuple[ContainerState, ...]

    def including(self, init: bool, ephemeral: bool = False) -> tuple[ContainerState, ...]:
        return self.main + self.init * init + self.ephemeral * ephemeral


class Resident(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    key: str
    uid: str
    namespace: str
    node: str
    habits: Habits
    labels: Mapping[str, str]
    owners: tuple[OwnerReference, ...]
    controller: OwnerReference | None
    created_at: float
    costs: tuple[int, int]  # Of deletion and of eviction.
    phase: str
    reason: str
    is_live: bool  # It holds resources, which one that is terminating still does.
    is_ready: bool
    is_leaving: bool
    is_forced: bool  # It has the evict annotation.
    is_asked: bool  # To leave by itself.
    fixture: str  # Why it never moves, if so.
    containers: Containers
    packed_conditions: bytes  # Every pod has five, and one plugin reads them.

    @classmethod
    def of(cls, pod: SeenPod, _before: "Resident | None" = None) -> "Resident":
        """Raises ValueError."""
        metadata, status, given = pod.metadata, pod.status, pod.metadata.annotations
        owners = _shared_owners(metadata.owner_references)
        is_daemon = any(each.kind == "DaemonSet" for each in owners)
        costs = _cost(given.get(_DELETION_COST, "")), _cost(given.get(names.EVICTION_COST, ""))
        states = status.container_statuses, status.init_container_statuses, status.ephemeral_container_statuses
        return cls(
            key=sys.intern(pod.key),
            uid=metadata.uid,
            namespace=sys.intern(metadata.namespace),
            node=sys.intern(pod.spec.node_name),
            habits=habits_of(pod.spec, metadata, is_daemon=is_daemon),
            labels=_shared_labels(tuple(metadata.labels.items())),
            owners=owners,
            controller=next((each for each in owners if each.controller), None),
            created_at=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
            costs=costs if any(costs) else (0, 0),
            phase=sys.intern(status.phase),
            reason=status.reason,
            is_live=status.phase not in ("Succeeded", "Failed"),
            is_ready=any((each.type, each.status) == ("Ready", "True") for each in status.conditions),
            is_leaving=metadata.deletion_timestamp is not None,
            is_forced=given.get(names.EVICT, "false").strip().lower() != "false",
            is_asked=names.SOFT_EVICTION in given,
            fixture=next(_fixtures(metadata, is_daemon, costs[1]), ""),
            containers=_shared_containers(*states),
            packed_conditions=msgspec.msgpack.encode(list(map(msgspec.structs.astuple, status.conditions))),
        )

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def is_present(self) -> bool:
        return self.is_live and not self.is_leaving

    @property
    def conditions(self) -> list[tuple[str, str, str, datetime | None]]:
        """The type, status and reason of each, and when its status last changed."""
        return msgspec.msgpack.decode(self.packed_conditions, type=list[tuple[str, str, str, datetime | None]])

    def order(self, by_plugin: float = 0.0) -> tuple[Any, ...]:
        """The lowest goes first."""
        return self.habits.rank, self.costs, by_plugin, -self.created_at, self.key

    def reference(self) -> Pod:
        return Pod(
            metadata=ObjectMeta(
                name=self.name,
                namespace=self.namespace,
                uid=self.uid,
                labels=dict(self.labels),
                owner_references=self.owners,
            )
        )


def _cost(text: str) -> int:
    """A malformed one counts as none."""
    return min(int(text), _HIGHEST_COST) if text and _COST.fullmatch(text.strip()) else 0


def _fixtures(metadata: ObjectMeta, is_daemon: bool, eviction_cost: int) -> Iterator[str]:
    if is_daemon:
        yield "it belongs to a DaemonSet"
    if names.STATIC_POD_UID in metadata.annotations or metadata.annotations.get(_SOURCE, "api") != "api":
        yield "it is a static pod"
    if eviction_cost == _HIGHEST_COST:
        yield "it has the highest eviction cost"
    if names.STANDS_FOR in metadata.labels:
        yield "it stands for a Reservation"


@lru_cache(maxsize=16_384)
def _shared_labels(items: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(items)


@lru_cache(maxsize=16_384)
def _shared_owners(owners: tuple[OwnerReference, ...]) -> tuple[OwnerReference, ...]:
    return owners


_shared_containers = lru_cache(maxsize=16_384)(Containers)
