"""A pod, as far as it bears on placement."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from koord.api import classes, names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.meta import Object, ObjectMeta, Struct, decode
from koord.api.pod import Pod, Resources
from koord.api.reservation import Allocated
from koord.api.shape import PODS, Port, Shape
from koord.config.scheduling import DEFAULT_FACTORS, Factor, LoadArgs
from scheduler.ledger.allotments import Allotment, Wants
from scheduler.ledger.claims import Claim

T = TypeVar("T")

_UNKNOWN_USE = Amounts(250, 200 * 2**20)
_MAX_SECONDS = 10**9
_LOWEST = -(2**31)  # For a probe. Its class is high only to protect it, and must not take room that others have made.


class _Condition(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    last_transition_time: datetime | None = None


class _Status(Struct, frozen=True, kw_only=True):
    nominated_node_name: str = ""
    conditions: tuple[_Condition, ...] = ()

    def since(self, condition: str) -> float | None:
        times = (
            each.last_transition_time for each in self.conditions if (each.type, each.status) == (condition, "True")
        )
        return next((each.timestamp() for each in times if each), None)


class SeenPod(Object, frozen=True, kw_only=True):
    KIND = Pod.KIND

    spec: Shape = Shape()
    status: _Status = _Status()


class Needs(NamedTuple):
    """Pods of one shape share one."""

    requests: tuple[tuple[str, int], ...]  # With one of `pods`.
    ports: frozenset[Port] = frozenset()
    estimate: Amounts = ZERO  # Of what it will use.
    is_prod: bool = True

    @property
    def millicores(self) -> int:
        return next((amount for name, amount in self.requests if name == "cpu"), 0)


class Tenant(msgspec.Struct, frozen=True, kw_only=True):
    key: str
    uid: str
    needs: Needs
    node_name: str = ""
    priority: int = 0
    is_ours: bool = False  # It names our scheduler.
    is_daemon: bool = False
    is_leaving: bool = False
    is_gated: bool = False  # No scheduler looks at it yet.
    is_preemptible: bool = True
    nominated: str = ""  # The node on which pods were preempted for it.
    created_at: float = 0.0
    scheduled_at: float = 0.0
    estimated_until: float = 0.0  # A report from before then counts it by its estimate.
    draws_on: str = ""  # The UID of the Reservation that it was given.
    stands_for: str = ""  # The UID of the Reservation whose probe or placeholder it is.
    allotment: Allotment | None = None
    # Only until it is bound.
    wants: Wants | None = None
    metadata: ObjectMeta | None = None
    claim: Claim | None = None
    remarks: tuple[str, ...] = ()  # On annotations that are ignored.

    def reference(self) -> Pod:
        namespace, _, name = self.key.partition("/")
        return Pod(metadata=ObjectMeta(name=name, namespace=namespace, uid=self.uid))


class Reader(NamedTuple):
    load: LoadArgs
    own_namespace: str
    scheduler_name: str = names.SCHEDULER

    def tenant(self, pod: SeenPod, before: Tenant | None, *, now: float) -> Tenant:
        """Raises ValueError. An allocation counts only on a bound pod, as templates copy annotations."""
        metadata, node = pod.metadata, pod.spec.node_name
        remarks: list[str] = []

        def custom(key: str, parse: Callable[[str], T], usual: T) -> T:
            try:
                if (text := metadata.annotations.get(key)) is not None and not self.load.allow_customize_estimation:
                    raise ValueError("the scheduler's allowCustomizeEstimation is off")
                return usual if text is None else parse(text)
            except ValueError as error:
                remarks.append(f"{key} is ignored: {error}")
                return usual

        factors = (
            DEFAULT_FACTORS
            | self.load.estimated_scaling_factors
            | custom(names.LOAD_FACTORS, _factors, dict[str, int]())
        )
        labels, shape = metadata.labels, replace(pod.spec, node_name="", scheduler_name="")
        if metadata.namespace == self.own_namespace:  # Our own limits are for the largest clusters, and say nothing.
            containers = (
                replace(each, resources=Resources(requests=each.resources.requests)) for each in shape.containers
            )
            shape = replace(shape, containers=tuple(containers))
        classed = labels.get(names.QOS_CLASS), labels.get(names.PRIORITY_CLASS)
        first_seen = before.scheduled_at if before and before.uid == metadata.uid and before.node_name else now
        scheduled_at = (pod.status.since("PodScheduled") or first_seen) if node else 0.0
        after_scheduled = custom(
            names.LOAD_SECONDS_SCHEDULED, _seconds, self.load.estimated_seconds_after_pod_scheduled
        )
        after_ready = custom(names.LOAD_SECONDS_INITIALIZED, _seconds, self.load.estimated_seconds_after_initialized)
        ready_at = pod.status.since("Initialized") if after_ready else None
        is_ours = pod.spec.scheduler_name == self.scheduler_name
        waits = is_ours and not node
        stands_for = labels.get(names.STANDS_FOR, "") if metadata.namespace == self.own_namespace else ""
        needs = _needs(msgspec.json.encode(shape), *classed, factors["cpu"], factors["memory"])
        whole = Pod(metadata=metadata, spec=pod.spec)
        return Tenant(
            key=pod.key,
            uid=metadata.uid,
            needs=needs,
            node_name=node,
            priority=_LOWEST if stands_for and pod.spec.preemption_policy == "Never" else pod.spec.priority or 0,
            is_ours=is_ours,
            is_daemon=any(each.kind == "DaemonSet" for each in metadata.owner_references),
            is_leaving=metadata.deletion_timestamp is not None,
            is_gated=bool(pod.spec.scheduling_gates),
            is_preemptible=labels.get(names.PREEMPTIBLE) != "false",
            nominated="" if node else pod.status.nominated_node_name,
            created_at=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
            scheduled_at=scheduled_at,
            estimated_until=ready_at + after_ready if ready_at else after_scheduled and scheduled_at + after_scheduled,
            draws_on=_drawn_on(metadata) if node and is_ours else "",
            stands_for=stands_for,
            allotment=Allotment.of_pod(whole, needs.millicores) if node else None,
            wants=Wants.of(whole, dict(needs.requests)) if waits else None,
            metadata=replace(metadata, resource_version="") if waits else None,
            claim=Claim.of(metadata) if waits else None,
            remarks=tuple(remarks) if waits else (),
        )


def _factors(text: str) -> dict[str, int]:
    return decode(text[:1024], dict[str, Factor])


def _seconds(text: str) -> int:
    if not (text.strip().isdecimal() and text.isascii() and len(text) < 20):
        raise ValueError(f"{text[:64]!r} is not a number of seconds")
    return min(int(text), _MAX_SECONDS)


def _drawn_on(metadata: ObjectMeta) -> str:
    with suppress(ValueError):
        if text := metadata.annotations.get(names.RESERVATION_ALLOCATED):
            return decode(text, Allocated).uid
    return ""


@lru_cache(maxsize=4096)
def _needs(encoded: bytes, qos: str | None, priority_label: str | None, cpu_factor: int, memory_factor: int) -> Needs:
    shape = msgspec.json.decode(encoded, type=Shape)
    given = ((names.QOS_CLASS, qos), (names.PRIORITY_CLASS, priority_label))
    labels = {key: value for key, value in given if value is not None}
    priority = classes.effective_priority(Pod(metadata=ObjectMeta(labels=labels), spec=shape))
    # Whatever its class says, a pod may have its amounts under any of the names.
    kinds = (classes.LENT_NAMES.get(priority, names.NATIVE), names.NATIVE, names.BATCH, names.MID)
    amounts = [(Amounts.read(shape.request, each), Amounts.read(shape.limit, each)) for each in kinds]
    estimate = Amounts(
        _estimate([(low.millicores, high.millicores) for low, high in amounts], cpu_factor) or _UNKNOWN_USE.millicores,
        _estimate([(low.bytes, high.bytes) for low, high in amounts], memory_factor) or _UNKNOWN_USE.bytes,
    )
    return Needs((*shape.requests().items(), (PODS, 1)), shape.host_ports(), estimate, priority is Priority.PROD)


def _estimate(pairs: list[tuple[int, int]], factor: int) -> int:
    """Limits that sum to less than the requests cap nothing: some container has none."""
    amount = next((max(each) for each in pairs if any(each)), 0)
    return max((amount * factor + 50) // 100, min(amount, 1))
