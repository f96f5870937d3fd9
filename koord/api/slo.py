"""The strategies that say how a node protects its services, with the range of each value.

A field that is None is unset, and leaves the layer below it in force.
"""

from collections.abc import Iterator
from typing import Annotated, Any

from msgspec import Meta, field, structs

from koord.api import quantity
from koord.api.meta import Struct
from koord.api.quantity import Quantity

_LARGEST = 2**53  # The API server holds a schema's bounds as floats.
Integer = Annotated[int, Meta(ge=-_LARGEST, le=_LARGEST)]
Count = Annotated[int, Meta(ge=0, le=_LARGEST)]
Positive = Annotated[int, Meta(ge=1, le=_LARGEST)]
Percent = Annotated[int, Meta(ge=0, le=100)]
Switch = Annotated[int, Meta(ge=0, le=1)]
QuotaBurstPercent = Annotated[int, Meta(ge=100, le=_LARGEST)]
BurstPeriodSeconds = Annotated[int, Meta(ge=-1, le=_LARGEST)]


class ThresholdStrategy(Struct, frozen=True, kw_only=True):
    """When batch work is held back or evicted."""

    enable: bool | None = None
    cpu_suppress_threshold_percent: Percent | None = None
    cpu_suppress_min_percent: Percent | None = None
    cpu_suppress_policy: str | None = None
    memory_evict_threshold_percent: Percent | None = None
    memory_evict_lower_percent: Percent | None = None
    memory_allocatable_evict_threshold_percent: Count | None = None
    memory_allocatable_evict_lower_percent: Count | None = None
    satisfaction_upper_percent: Percent | None = field(default=None, name="cpuEvictBESatisfactionUpperPercent")
    satisfaction_lower_percent: Percent | None = field(default=None, name="cpuEvictBESatisfactionLowerPercent")
    be_usage_threshold_percent: Percent | None = field(default=None, name="cpuEvictBEUsageThresholdPercent")
    cpu_evict_time_window_seconds: Positive | None = None
    cpu_evict_threshold_percent: Percent | None = None
    cpu_evict_lower_percent: Percent | None = None
    cpu_allocatable_evict_threshold_percent: Count | None = None
    cpu_allocatable_evict_lower_percent: Count | None = None
    cpu_evict_policy: str | None = None
    evict_enabled_priority_threshold: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)] | None = None
    allocatable_evict_priority_threshold: Annotated[int, Meta(ge=0, le=7999)] | None = None


class CpuQoS(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    group_identity: Annotated[int, Meta(ge=-1, le=2)] | None = None
    sched_idle: Switch | None = None
    core_expeller: bool | None = None


class MemoryQoS(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    min_limit_percent: Percent | None = None
    low_limit_percent: Percent | None = None
    throttling_percent: Percent | None = None
    wmark_ratio: Percent | None = None
    wmark_scale_permill: Annotated[int, Meta(ge=1, le=1000)] | None = None
    wmark_min_adj: Annotated[int, Meta(ge=-25, le=50)] | None = None
    priority_enable: Switch | None = None
    priority: Annotated[int, Meta(ge=0, le=12)] | None = None
    oom_kill_group: Switch | None = None
    page_cache_enable: bool | None = None
    page_cache_limit_percent: Percent | None = None
    page_cache_limit_size: Integer | None = None
    page_cache_reclaim_sync: bool | None = None


class IoLimits(Struct, frozen=True, kw_only=True):
    read_iops: Count | None = field(default=None, name="readIOPS")
    write_iops: Count | None = field(default=None, name="writeIOPS")
    read_bps: Count | None = field(default=None, name="readBPS")
    write_bps: Count | None = field(default=None, name="writeBPS")
    io_weight_percent: Annotated[int, Meta(ge=1, le=100)] | None = None
    read_latency: Integer | None = None
    write_latency: Integer | None = None
    read_latency_percent: Percent | None = None
    write_latency_percent: Percent | None = None
    enable_user_model: bool | None = None
    model_read_bps: Positive | None = field(default=None, name="modelReadBPS")
    model_write_bps: Positive | None = field(default=None, name="modelWriteBPS")
    model_read_seq_iops: Positive | None = field(default=None, name="modelReadSeqIOPS")
    model_write_seq_iops: Positive | None = field(default=None, name="modelWriteSeqIOPS")
    model_read_rand_iops: Positive | None = field(default=None, name="modelReadRandIOPS")
    model_write_rand_iops: Positive | None = field(default=None, name="modelWriteRandIOPS")


class Block(Struct, frozen=True, kw_only=True):
    name: str | None = None
    type: str | None = None
    io_cfg: IoLimits | None = None


class DiskQoS(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    blocks: tuple[Block, ...] | None = None


class CacheQoS(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    cat_range_start_percent: Percent | None = None
    cat_range_end_percent: Percent | None = None
    mba_percent: Percent | None = None


class NetworkQoS(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    ingress_request: int | str | None = None
    ingress_limit: int | str | None = None
    egress_request: int | str | None = None
    egress_limit: int | str | None = None


class MemoryLocality(Struct, frozen=True, kw_only=True):
    """Whether pinned containers' memory is moved to their own NUMA nodes."""

    policy: Annotated[str, Meta(description="bestEffort or none, in any case.")] | None = None
    migrate_interval_minutes: Count | None = None

    @property
    def is_on(self) -> bool:
        return (self.policy or "").lower() == "besteffort"


class ClassQoS(Struct, frozen=True, kw_only=True):
    cpu: CpuQoS | None = field(default=None, name="cpuQOS")
    memory: MemoryQoS | None = field(default=None, name="memoryQOS")
    disk: DiskQoS | None = field(default=None, name="blkioQOS")
    cache: CacheQoS | None = field(default=None, name="resctrlQOS")
    network: NetworkQoS | None = field(default=None, name="networkQOS")
    memory_locality: MemoryLocality | None = None


class QoSPolicies(Struct, frozen=True, kw_only=True):
    cpu_policy: str | None = None
    network_policy: str | None = field(default=None, name="netQOSPolicy")


class QoSStrategy(Struct, frozen=True, kw_only=True):
    """How each QoS class shares CPU, memory, disk, cache and network."""

    policies: QoSPolicies | None = None
    lsr_class: ClassQoS | None = None
    ls_class: ClassQoS | None = None
    be_class: ClassQoS | None = None
    system_class: ClassQoS | None = None
    cgroup_root: ClassQoS | None = None


class BurstStrategy(Struct, frozen=True, kw_only=True):
    """How far a container may exceed its CPU limit for a moment."""

    policy: str | None = None
    cpu_burst_percent: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    cfs_quota_burst_percent: QuotaBurstPercent | None = None
    cfs_quota_burst_period_seconds: BurstPeriodSeconds | None = None
    share_pool_threshold_percent: Percent | None = None


class SystemStrategy(Struct, frozen=True, kw_only=True):
    """Settings of the whole kernel."""

    min_free_kbytes_factor: Positive | None = None
    watermark_scale_factor: Annotated[int, Meta(ge=1, le=400)] | None = None
    memcg_reap_back_ground: Switch | None = None
    page_cache_limit_enabled: Switch | None = None
    sched_group_identity_enabled: Integer | None = None
    sched_idle_saver_wmark: Integer | None = None
    sched_features: dict[str, bool] | None = None
    total_network_bandwidth: Quantity | None = None


# Pairs of fields of which the first must be below the second.
_ORDERED: dict[type[Struct], tuple[tuple[str, str], ...]] = {
    ThresholdStrategy: (
        ("satisfaction_lower_percent", "satisfaction_upper_percent"),
        *(
            (f"{what}_evict_lower_percent", f"{what}_evict_threshold_percent")
            for what in ("cpu", "memory", "cpu_allocatable", "memory_allocatable")
        ),
    ),
    CacheQoS: (("cat_range_start_percent", "cat_range_end_percent"),),
}
# What each policy may be. The first is the default.
_CHOICES: dict[type[Struct], dict[str, tuple[str, ...]]] = {
    ThresholdStrategy: {
        "cpu_suppress_policy": ("cpuset", "cfsQuota", "adaptive"),
        "cpu_evict_policy": ("evictByRealLimit", "evictByAllocatable"),
    },
    QoSPolicies: {"cpu_policy": ("groupIdentity", "coreSched"), "network_policy": ("tc", "terway-qos")},
    BurstStrategy: {"policy": ("none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto")},
    Block: {"type": ("device", "volumegroup", "podvolume")},
    MemoryLocality: {"policy": ("none", "bestEffort")},
}


def problems(strategy: Struct, path: str) -> Iterator[str]:
    """What the types alone do not rule out."""
    for part, where in _parts(strategy, path):
        json_names = {each.name: each.encode_name for each in structs.fields(part)}
        for low, high in (pair for kind, pairs in _ORDERED.items() if isinstance(part, kind) for pair in pairs):
            lower, upper = getattr(part, low), getattr(part, high)
            if lower is not None and upper is not None and lower >= upper:
                yield f"{where}.{json_names[low]} is {lower}, but must be below {json_names[high]}, which is {upper}"
    if isinstance(strategy, SystemStrategy) and strategy.total_network_bandwidth is not None:
        try:
            quantity.parse(strategy.total_network_bandwidth)
        except ValueError as error:
            yield f"{path}.totalNetworkBandwidth: {error}"


def unknown_choices(strategy: Struct, path: str) -> Iterator[str]:
    for part, where in _parts(strategy, path):
        for each in structs.fields(part):
            known = next((choices.get(each.name) for kind, choices in _CHOICES.items() if isinstance(part, kind)), None)
            fold = str.lower if isinstance(part, MemoryLocality) else str  # ACK's guide has both spellings.
            if known and (value := getattr(part, each.name)) and fold(value) not in map(fold, known):
                yield f"{where}.{each.encode_name} {value[:64]!r} is not one of {', '.join(known)}"


def _parts(value: Any, path: str) -> Iterator[tuple[Struct, str]]:
    if isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from _parts(item, f"{path}[{position}]")
    elif isinstance(value, Struct):
        yield value, path
        for each in structs.fields(value):
            yield from _parts(getattr(value, each.name), f"{path}.{each.encode_name}")
