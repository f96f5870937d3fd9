"""The arguments that say which pods may go, how many at once, and how."""

import math
import re
from enum import StrEnum
from typing import Literal

from msgspec import field

from controllers.descheduler.config.parts import Args, Choice, Duration, check_selector, seconds
from koord.api import names
from koord.api.meta import Struct
from koord.api.migration import DeleteOptions
from koord.api.selector import LabelSelector
from koord.api.slo import Count

Share = Count | str
Gate = Literal[
    "MaxMigratingGlobally",
    "MaxMigratingPerNode",
    "MaxMigratingPerNamespace",
    "MaxMigratingPerWorkload",
    "MaxUnavailablePerWorkload",
    "ExpectedReplicas",
    "PVC",
    "BarePods",
    "LocalStorage",
    "SystemCritical",
    "PriorityThreshold",
    "LabelSelector",
    "Namespaces",
    "NodeFit",
]


class Mode(StrEnum):
    RESERVATION_FIRST = "ReservationFirst"
    EVICT_DIRECTLY = "EvictDirectly"


class Policy(StrEnum):
    EVICTION = "Eviction"
    DELETE = "Delete"
    SOFT = "SoftEviction"


def of_replicas(share: Share | None, replicas: int) -> int:
    """A limit for one workload, which is at least 1 and at most all of it."""
    if share is None:
        count = 1 if replicas < 4 else 2 if replicas <= 10 else replicas // 10
    else:
        count = share if isinstance(share, int) else int(share[:-1]) * replicas // 100
    return max(1, min(count, replicas))


def _check_share(share: Share | None, name: str) -> None:
    if isinstance(share, str) and not re.fullmatch(r"[0-9]{1,3}%", share):
        raise ValueError(f"{name}: {share[:64]!r} is neither a number nor a share such as 10%")


class PriorityThreshold(Struct, frozen=True, kw_only=True):
    value: int | None = None
    name: str = ""

    def __post_init__(self) -> None:
        if self.name and self.value is not None:
            raise ValueError("give name or value, not both")


class FilterArgs(Args, frozen=True, kw_only=True):
    evict_failed_bare_pods: bool = False
    evict_all_bare_pods: bool = False
    evict_local_storage_pods: bool = False
    evict_system_critical_pods: bool = False
    ignore_pvc_pods: bool = False
    priority_threshold: PriorityThreshold = PriorityThreshold()
    label_selector: LabelSelector | None = None
    namespaces: Choice = Choice()
    node_fit: bool = False
    node_selector: str = ""
    skip_eviction_gates: tuple[Gate, ...] = ()

    def __post_init__(self) -> None:
        check_selector(self.label_selector, "labelSelector")
        try:
            LabelSelector.parse(self.node_selector)
        except ValueError as error:
            raise ValueError(f"nodeSelector: {error}") from None

    def checks(self, gate: Gate) -> bool:
        return gate not in self.skip_eviction_gates


class DefaultEvictorArgs(FilterArgs, frozen=True, kw_only=True):
    evict_daemon_set_pods: bool = False
    min_replicas: Count = 0
    min_pod_age: Duration = ""
    ignore_pods_without_pdb: bool = field(default=False, name="ignorePodsWithoutPDB")

    def __post_init__(self) -> None:
        super().__post_init__()
        seconds(self.min_pod_age, "minPodAge")
        if self.evict_daemon_set_pods:
            raise ValueError("evictDaemonSetPods is not supported: such a pod would only come back")


class Limiter(Struct, frozen=True, kw_only=True):
    duration: Duration | None = None
    max_migrating: Share | None = None
    burst: Count = 1

    def __post_init__(self) -> None:
        seconds(self.duration or 0, "duration")
        _check_share(self.max_migrating, "maxMigrating")


class _Limiters(Struct, frozen=True, kw_only=True):
    workload: Limiter = Limiter()
    namespace: Limiter = Limiter()

    def __post_init__(self) -> None:
        if isinstance(self.namespace.max_migrating, str):
            raise ValueError("namespace.maxMigrating must be a number")


class _Arbitration(Struct, frozen=True, kw_only=True):
    enabled: bool = True
    interval: Duration = "500ms"


class MigrationArgs(FilterArgs, frozen=True, kw_only=True):
    dry_run: bool = False
    max_concurrent_reconciles: Count = 1
    max_migrating_globally: Count = 0
    max_migrating_per_node: Count = 2
    max_migrating_per_namespace: Count = 0
    max_migrating_per_workload: Share | None = None
    max_unavailable_per_workload: Share | None = None
    skip_check_expected_replicas: bool = False
    object_limiters: _Limiters = _Limiters()
    default_job_mode: Mode = Mode.RESERVATION_FIRST
    default_job_ttl: Duration = field(default="5m", name="defaultJobTTL")
    scheduler_names: tuple[str, ...] = (names.SCHEDULER,)
    evict_qps: float | str = field(default=10.0, name="evictQPS")
    evict_burst: Count = 1
    eviction_policy: Policy = Policy.EVICTION
    default_delete_options: DeleteOptions | None = None
    arbitration_args: _Arbitration = _Arbitration()

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_share(self.max_migrating_per_workload, "maxMigratingPerWorkload")
        _check_share(self.max_unavailable_per_workload, "maxUnavailablePerWorkload")
        seconds(self.default_job_ttl, "defaultJobTTL")
        seconds(self.arbitration_args.interval, "arbitrationArgs.interval")
        try:
            is_rate = 0 < float(self.evict_qps) < math.inf
        except ValueError:
            is_rate = False
        if not is_rate:
            raise ValueError(f"evictQPS: {str(self.evict_qps)[:64]!r} is not a number above 0")
