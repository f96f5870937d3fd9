"""The pods that have a cgroup on this node, each with all that can be worked out from its object alone."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from operator import attrgetter
from typing import Any

from koord.api import classes, names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import QoS, Tier
from koord.api.meta import T
from koord.api.pod import PodSpec
from nodeagent.cgroups import knobs
from nodeagent.cgroups.discovery import Layout, container_directories
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.facts.asks import Asks, Caps
from nodeagent.facts.pods import LocalPod
from nodeagent.strategies.batch_limits import Limits, Settings, batch_limits

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, eq=False)
class Resident:
    """It is replaced when its pod changes, and so compares by identity."""

    pod: LocalPod
    directory: str
    containers: dict[str, str]  # Their cgroups, by name.
    tier: Tier
    label: QoS | None
    asks: Asks
    limits: Limits | None
    batch_request: Amounts
    mid_request: Amounts
    cpu_request_millicores: int
    is_being_resized: bool
    container_limits: dict[str, Amounts]  # Before any live change. Zero is none.
    memory_requests: dict[str, int]  # Lent memory too. The pod's has no name.
    native_limits: dict[str, Amounts]  # By directory.
    pinned_by_kubelet: frozenset[int] = frozenset()
    _memo: dict[object, tuple[object, Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, pod: LocalPod, directory: str, containers: dict[str, str], ratio: Fraction, caps: Caps) -> "Resident":
        """`ratio` is the node's CPU normalization. Raises ValueError."""
        tier, label, limits = classes.tier(pod), classes.declared_qos(pod), batch_limits(pod, ratio)
        is_batch = tier is Tier.BEST_EFFORT or label is QoS.BE or limits is not None
        kinds = (names.NATIVE, names.BATCH, names.MID) if limits else (names.NATIVE,)
        requests = {"": pod.spec.request} | {each.name: each.resources.request for each in pod.spec.all_containers}
        native = {each.name: Amounts.read(each.resources.limit) for each in pod.spec.all_containers}
        return cls(
            pod,
            directory,
            containers,
            tier,
            label,
            Asks.of(pod, caps, is_batch=is_batch),
            limits,
            Amounts.read(pod.spec.request, names.BATCH) if limits else Amounts(),
            Amounts.read(pod.spec.request, names.MID) if limits else Amounts(),
            Amounts.read(pod.spec.request).millicores,
            pod.is_being_resized,
            {name: _tightened(its, limits.containers.get(name, {}) if limits else {}) for name, its in native.items()},
            {name: sum(Amounts.read(request, each).bytes for each in kinds) for name, request in requests.items()},
            {its: native.get(name, ZERO) for name, its in containers.items()}
            | {directory: pod_limit(pod.spec, native, native)},
        )

    @property
    def uid(self) -> str:
        return self.pod.metadata.uid

    @property
    def is_suppressed(self) -> bool:
        """Only the BestEffort tier can be held back. A pod elsewhere counts as a service, whatever its label."""
        return self.tier is Tier.BEST_EFFORT

    @property
    def qos(self) -> QoS:
        """Its effective class. No label makes a service of a pod that holds batch resources."""
        return QoS.BE if self.batch_request != ZERO else self.label or classes.QOS_BY_TIER[self.tier]

    def native_limit_at(self, directory: str) -> Amounts:
        """What the spec has the kubelet or the runtime write to one of its cgroups. Zero is none."""
        return self.native_limits.get(directory, ZERO)

    def worked_out(self, function: Callable[..., T], *arguments: object) -> T:
        """`function(self, *arguments)`, which is called again only when the arguments change. It must be pure."""
        if (known := self._memo.get(function)) is None or known[0] != arguments:
            known = self._memo[function] = arguments, function(self, *arguments)
        result: T = known[1]
        return result

    def part_at(self, directory: str) -> str:
        """What to call one of its cgroups."""
        name = next((name for name, its in self.containers.items() if its == directory), None)
        return "the pod" if directory == self.directory else f"container {name}" if name else "an unnamed container"


def pod_limit(spec: PodSpec, limits: Mapping[str, Amounts], first: Mapping[str, Amounts]) -> Amounts:
    """From its containers', by the kubelet's formula. Where the `first` ones left it unlimited, it stays so."""
    whole, overhead = Amounts.read(spec.resources.limit), Amounts.of(spec.overhead)

    def total(unit: Callable[[Amounts], int]) -> int:
        if not (unit(whole) or all(map(unit, first.values()))):
            return 0
        peak = spec.peak(lambda each: unit(limits[each.name]), 0)
        return (max(unit(whole), peak) if limits != first else unit(whole) or peak) + unit(overhead)

    return Amounts(total(attrgetter("millicores")), total(attrgetter("bytes")))


def _tightened(native: Amounts, ours: Settings) -> Amounts:
    return Amounts(ours.get(Knob.CPU_LIMIT, native.millicores), ours.get(Knob.MEMORY_LIMIT, native.bytes))


class Inventory:
    """Remembers each resident until its pod changes. Any thread may call it."""

    def __init__(self, hierarchy: Hierarchy, caps: Caps, record: RestoreRecord) -> None:
        self._hierarchy, self._caps, self._record = hierarchy, caps, record
        self._lock = threading.Lock()
        self._known: dict[str, Resident] = {}
        self._unreadable: dict[str, LocalPod] = {}
        self._ratio = Fraction(1)

    def residents(self, pods: Iterable[LocalPod], layout: Layout, cpu_ratio: Fraction) -> tuple[Resident, ...]:
        with self._lock:
            known, unreadable = self._known if cpu_ratio == self._ratio else {}, self._unreadable
            self._known, self._unreadable, self._ratio = {}, {}, cpu_ratio
            for pod in pods:
                uid = pod.metadata.uid
                if not pod.is_live or (directory := layout.directory_of(pod)) is None:
                    continue
                try:
                    self._known[uid] = self._current(known.get(uid), pod, directory)
                except ValueError as error:
                    self._unreadable[uid] = pod
                    if unreadable.get(uid) is not pod:
                        log.warning("cannot work out a pod's limits", extra={"pod": pod.key, "error": error})
            return tuple(self._known.values())

    def _current(self, known: Resident | None, pod: LocalPod, directory: str) -> Resident:
        """A container's cgroup is there before its ID is in the status, so only a new status can name another."""
        if known and known.pod is pod and known.directory == directory:
            return known
        containers = container_directories(self._hierarchy, pod, directory)
        resident = Resident.of(pod, directory, containers, self._ratio, self._caps)
        return (
            replace(resident, pinned_by_kubelet=self._pinned(resident))
            if resident.tier is Tier.GUARANTEED
            else resident
        )

    def _pinned(self, resident: Resident) -> frozenset[int]:
        """The kubelet's static policy gives a Guaranteed container just as many CPUs as it requests."""
        pinned: set[int] = set()
        for each in resident.pod.spec.all_containers:
            with suppress(KeyError, OSError, ValueError):
                cpus = knobs.effective_cpus(self._hierarchy, directory := resident.containers[each.name])
                if knobs.file_of(self._hierarchy, directory, Knob.CPUS) in self._record.entries:
                    continue  # A live change chose them.
                if len(cpus) == each.resources.request("cpu") and cpus < knobs.effective_cpus(
                    self._hierarchy, resident.directory
                ):
                    pinned |= cpus
        return frozenset(pinned)
