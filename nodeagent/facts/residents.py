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
from koord.api.cpuset import parse_cpuset
from koord.api.meta import T
from koord.api.pod import PodSpec
from nodeagent.cgroups import knobs
from nodeagent.cgroups.discovery import Layout, container_directories
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.facts.asks import Asks, Caps
from nodeagent.facts.kubelet import UNKNOWN, Kubelet
from nodeagent.facts.node import NodeFacts
from nodeagent.facts.pods import LocalPod
from nodeagent.strategies.batch_limits import Limits, Settings, batch_limits

log = logging.getLogger(__name__)

_NO_CPUS = frozenset[int]()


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
    def of(
        cls,
        pod: LocalPod,
        directory: str,
        containers: dict[str, str],
        ratio: Fraction,
        caps: Caps,
        *,
        pins_every_pod: bool = False,
    ) -> "Resident":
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
            Asks.of(pod, caps, is_batch=is_batch, pins_every_pod=pins_every_pod),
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
        self._terms = (Fraction(1), False, "")

    def residents(
        self, pods: Iterable[LocalPod], layout: Layout, node: NodeFacts, kubelet: Kubelet = UNKNOWN
    ) -> tuple[Resident, ...]:
        terms = (node.cpu_ratio, node.pins_every_pod or kubelet.wants_full_cores, kubelet.policy)
        listed = {(layout.pods or {}).get(uid): cpus for uid, cpus in kubelet.pinned.items()}
        with self._lock:
            known, unreadable = self._known if terms == self._terms else {}, self._unreadable
            self._known, self._unreadable, self._terms = {}, {}, terms
            for pod in pods:
                uid = pod.metadata.uid
                if not pod.is_live or (directory := layout.directory_of(pod)) is None:
                    continue
                try:
                    resident = self._current(known.get(uid), pod, directory)
                except ValueError as error:
                    self._unreadable[uid] = pod
                    if unreadable.get(uid) is not pod:
                        log.warning("cannot work out a pod's limits", extra={"pod": pod.key, "error": error})
                    continue
                if kubelet.policy and (cpus := listed.get(directory, _NO_CPUS)) != resident.pinned_by_kubelet:
                    resident = replace(resident, pinned_by_kubelet=cpus)
                self._known[uid] = resident
            return tuple(self._known.values())

    def _current(self, known: Resident | None, pod: LocalPod, directory: str) -> Resident:
        """A container's cgroup is there before its ID is in the status, so only a new status can name another."""
        if known and known.pod is pod and known.directory == directory:
            return known
        (ratio, pins, policy), containers = self._terms, container_directories(self._hierarchy, pod, directory)
        resident = Resident.of(pod, directory, containers, ratio, self._caps, pins_every_pod=pins)
        is_unknown = resident.tier is Tier.GUARANTEED and not policy
        return replace(resident, pinned_by_kubelet=self._pinned(resident)) if is_unknown else resident

    def _pinned(self, resident: Resident) -> frozenset[int]:
        """The kubelet's static policy gives a Guaranteed container just as many CPUs as it requests."""
        pinned: set[int] = set()
        given = (resident.asks.pinned, *(its for _, its in resident.asks.bound))  # An earlier agent may have set them.
        for each in resident.pod.spec.all_containers:
            with suppress(KeyError, OSError, ValueError):
                file = knobs.file_of(self._hierarchy, resident.containers[each.name], Knob.CPUS)
                cpus = parse_cpuset(self._record.first_value(file, self._hierarchy.read_file(file)))
                is_sized = len(cpus) == each.resources.request("cpu")
                if is_sized and cpus not in given and self._is_own(cpus, resident.directory):
                    pinned |= cpus
        return frozenset(pinned)

    def _is_own(self, cpus: frozenset[int], pod: str) -> bool:
        """On v1 a container starts with a copy of its pod's set, which may be one that we wrote."""
        file = knobs.file_of(self._hierarchy, pod, Knob.CPUS)
        entry = self._record.entries.get(file)
        texts = (self._hierarchy.read_file(file), *(entry.values if entry else ()))
        is_copy = self._hierarchy.version == 1 and cpus in map(parse_cpuset, texts)
        return not is_copy and cpus < knobs.effective_cpus(self._hierarchy, pod.rpartition("/")[0])
