"""The strategies that say how a node protects its services, with the range of each value.

A field that is None is unset, and leaves the layer below it in force.
"""

from typing import Annotated

from msgspec import Meta, field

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
    """Switches on CPU Suppress, and each evictor that has its threshold and its gate. Default false."""
    cpu_suppress_threshold_percent: Percent | None = None
    """Batch work may have this percentage of the node's CPU, less what all else uses. Default 65."""
    cpu_suppress_min_percent: Percent | None = None
    """Batch work may always have this percentage of the node's CPU. Default: no floor."""
    cpu_suppress_policy: str | None = None
    """cpuset gives batch work fewer CPUs, cfsQuota a quota, and adaptive every CPU until services wait. Default
    cpuset."""
    memory_evict_threshold_percent: Percent | None = None
    """Batch pods are evicted once the node uses this percentage of its memory. Default 70."""
    memory_evict_lower_percent: Percent | None = None
    """Eviction goes on until the node's memory use is down to this percentage. Default: 2 below its threshold."""
    memory_allocatable_evict_threshold_percent: Count | None = None
    """Pods that opted in are evicted once batch or mid requests pass this percentage of the memory that is lent. It
    needs the gate MemoryAllocatableEvict. Default: off."""
    memory_allocatable_evict_lower_percent: Count | None = None
    """Eviction goes on until requests are down to this percentage of the memory that is lent. Default: 2 below its
    threshold."""
    satisfaction_upper_percent: Percent | None = field(default=None, name="cpuEvictBESatisfactionUpperPercent")
    """Starved batch pods are evicted until the rest may have this percentage of their CPU requests. It must be given
    with the lower one, above it and below 100."""
    satisfaction_lower_percent: Percent | None = field(default=None, name="cpuEvictBESatisfactionLowerPercent")
    """Batch pods are starved, and some are evicted, if they may have at most this percentage of their CPU requests.
    Default: off. Only 1 to 60 works."""
    be_usage_threshold_percent: Percent | None = field(default=None, name="cpuEvictBEUsageThresholdPercent")
    """To be starved, batch pods must use this percentage of the CPU that they may have, unless that is under a core.
    Default 90."""
    cpu_evict_time_window_seconds: Positive | None = None
    """The seconds over which the CPU evictors take their means. More than 3600 acts as 3600. Default 1."""
    cpu_evict_threshold_percent: Percent | None = None
    """Pods that opted in are evicted once the node uses this percentage of its CPU. It needs the gate CPUEvict.
    Default: off."""
    cpu_evict_lower_percent: Percent | None = None
    """Eviction goes on until the node's CPU use is down to this percentage. Default: 2 below its threshold."""
    cpu_allocatable_evict_threshold_percent: Count | None = None
    """Pods that opted in are evicted once batch or mid requests pass this percentage of the CPU that is lent. It needs
    the gate CPUAllocatableEvict. Default: off."""
    cpu_allocatable_evict_lower_percent: Count | None = None
    """Eviction goes on until requests are down to this percentage of the CPU that is lent. Default: 2 below its
    threshold."""
    cpu_evict_policy: str | None = None
    """What batch pods may have: their tier's CPUs or quota under evictByRealLimit, and what the node lends under
    evictByAllocatable. Default evictByRealLimit."""
    evict_enabled_priority_threshold: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)] | None = None
    """The highest spec.priority that MemoryEvict and CPUEvict take. Without it they do nothing."""
    allocatable_evict_priority_threshold: Annotated[int, Meta(ge=0, le=7999)] | None = None
    """The highest spec.priority that the allocatable evictors count and take. Without it they do nothing."""


class CpuQoS(Struct, frozen=True, kw_only=True):
    """Its rank in the kernel's CPU scheduler."""

    enable: bool | None = None
    """Switches it on. Default false."""
    group_identity: Annotated[int, Meta(ge=-1, le=2)] | None = None
    """Its cpu.bvt_warp_ns, on a vendor's kernel; the higher runs first. Default 2, but -1 for beClass and 0 for
    systemClass."""
    sched_idle: Switch | None = None
    """With 1, the BestEffort tier gets cpu.idle, under which a kubelet cannot start. Only for beClass. Default 0."""
    core_expeller: bool | None = None
    """Under core scheduling, classes that differ in this never share a core. Default true for lsrClass and lsClass."""


class MemoryQoS(Struct, frozen=True, kw_only=True):
    """Protection and reclaim of its memory. Most of it needs cgroup v2."""

    enable: bool | None = None
    """Switches it on. Alone, it only starts background reclaim. Default false."""
    min_limit_percent: Percent | None = None
    """This percentage of a container's request is never reclaimed: memory.min. Default 0."""
    low_limit_percent: Percent | None = None
    """This percentage of a container's request is reclaimed last: memory.low. Default 0."""
    throttling_percent: Percent | None = None
    """A container is slowed past this percentage of the way from request to limit: memory.high. Default 0, which is
    off."""
    wmark_ratio: Percent | None = None
    """Background reclaim starts at this percentage of the limit; 0 is off. Default 95, but off for systemClass."""
    wmark_scale_permill: Annotated[int, Meta(ge=1, le=1000)] | None = None
    """Background reclaim stops this many thousandths of the limit lower. Default 20, but 50 for systemClass."""
    wmark_min_adj: Annotated[int, Meta(ge=-25, le=50)] | None = None
    """Shifts its minimum watermark, in percent; the higher reclaims sooner. Alibaba's kernel only. Default -25, but 50
    for beClass and 0 for systemClass."""
    priority_enable: Switch | None = None
    """With 1, OOM kills go by priority. Alibaba's kernel only. Default 0."""
    priority: Annotated[int, Meta(ge=0, le=12)] | None = None
    """Its OOM priority; the lowest is killed first. Alibaba's kernel only. Default 0."""
    oom_kill_group: Switch | None = None
    """With 1, an OOM kill ends the whole container or pod. Default 0."""
    page_cache_enable: bool | None = None
    """Limits each pod's page cache. Alibaba's kernel only. Default: on if a limit is given."""
    page_cache_limit_percent: Percent | None = None
    """The limit on page cache, in percent of the pod's memory limit. Default: none."""
    page_cache_limit_size: Integer | None = None
    """The limit on page cache in bytes, which wins over the percentage. Default: none."""
    page_cache_reclaim_sync: bool | None = None
    """Whether a pod at its limit on page cache waits for reclaim. Default false."""


class IoLimits(Struct, frozen=True, kw_only=True):
    """Throttles and a weight under beClass; the disk's cost model under cgroupRoot."""

    read_iops: Count | None = field(default=None, name="readIOPS")
    """Reads a second. Default 0, which is no limit."""
    write_iops: Count | None = field(default=None, name="writeIOPS")
    """Writes a second. Default 0, which is no limit."""
    read_bps: Count | None = field(default=None, name="readBPS")
    """Bytes read a second. Default 0, which is no limit."""
    write_bps: Count | None = field(default=None, name="writeBPS")
    """Bytes written a second. Default 0, which is no limit."""
    io_weight_percent: Annotated[int, Meta(ge=1, le=100)] | None = None
    """Its weight on a busy disk, against its siblings' 100. It needs bfq or iocost. Default 100."""
    read_latency: Integer | None = None
    """Under cgroupRoot: with reads slower than this many microseconds, the disk is saturated. Default 3000."""
    write_latency: Integer | None = None
    """Under cgroupRoot: with writes slower than this many microseconds, the disk is saturated. Default 3000."""
    read_latency_percent: Percent | None = None
    """The percentile that is held to readLatency. Default 95."""
    write_latency_percent: Percent | None = None
    """The percentile that is held to writeLatency. Default 95."""
    enable_user_model: bool | None = None
    """Under cgroupRoot: all six model fields describe the disk, in place of the kernel's guess. Default false."""
    model_read_bps: Positive | None = field(default=None, name="modelReadBPS")
    """Bytes that the disk can read a second."""
    model_write_bps: Positive | None = field(default=None, name="modelWriteBPS")
    """Bytes that the disk can write a second."""
    model_read_seq_iops: Positive | None = field(default=None, name="modelReadSeqIOPS")
    """Sequential reads that the disk can do a second."""
    model_write_seq_iops: Positive | None = field(default=None, name="modelWriteSeqIOPS")
    """Sequential writes that the disk can do a second."""
    model_read_rand_iops: Positive | None = field(default=None, name="modelReadRandIOPS")
    """Random reads that the disk can do a second."""
    model_write_rand_iops: Positive | None = field(default=None, name="modelWriteRandIOPS")
    """Random writes that the disk can do a second."""


class Block(Struct, frozen=True, kw_only=True):
    name: str | None = None
    """A device, such as /dev/sdb or 8:16, or an LVM volume group. It means the whole disks under that."""
    type: str | None = None
    """device or volumegroup. podvolume works only in a pod's annotation."""
    io_cfg: IoLimits | None = None


class DiskQoS(Struct, frozen=True, kw_only=True):
    """Its use of disks. No effect but under beClass and cgroupRoot."""

    enable: bool | None = None
    """Switches it on. Default false."""
    blocks: tuple[Block, ...] | None = None
    """The settings for each disk. Of two for one disk, the stricter throttle or weight holds."""


class CacheQoS(Struct, frozen=True, kw_only=True):
    """Its share of the L3 cache and of memory bandwidth. It needs agent.resctrl."""

    enable: bool | None = None
    """Switches it on. Default false."""
    cat_range_start_percent: Percent | None = None
    """Where the part of the cache that it may fill starts, in percent. Default 0."""
    cat_range_end_percent: Percent | None = None
    """Where the part of the cache that it may fill ends, in percent. Default 100, but 30 for beClass."""
    mba_percent: Percent | None = None
    """Its memory bandwidth, in percent. Default 100."""


class NetworkQoS(Struct, frozen=True, kw_only=True):
    """No effect: it is stored, but the network is not divided."""

    enable: bool | None = None
    """No effect."""
    ingress_request: int | str | None = None
    """No effect."""
    ingress_limit: int | str | None = None
    """No effect."""
    egress_request: int | str | None = None
    """No effect."""
    egress_limit: int | str | None = None
    """No effect."""


class MemoryLocality(Struct, frozen=True, kw_only=True):
    """Moves pinned containers' memory to their own NUMA nodes. It needs agent.memoryLocality."""

    policy: str | None = None
    """bestEffort or none, in any case. Default none."""
    migrate_interval_minutes: Count | None = None
    """The least minutes between moves. Default 0, which is once."""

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
    """Which mechanisms to use."""

    cpu_policy: str | None = None
    """groupIdentity or coreSched. Default groupIdentity, for which coreSched stands in where it can."""
    network_policy: str | None = field(default=None, name="netQOSPolicy")
    """No effect."""


class QoSStrategy(Struct, frozen=True, kw_only=True):
    """How each QoS class shares CPU, memory, disk, cache and network."""

    policies: QoSPolicies | None = None
    lsr_class: ClassQoS | None = None
    """For LSE and LSR pods, and Guaranteed ones with no label."""
    ls_class: ClassQoS | None = None
    """For LS pods, and Burstable ones with no label."""
    be_class: ClassQoS | None = None
    """For BE pods, BestEffort ones with no label, and any with batch resources."""
    system_class: ClassQoS | None = None
    """For SYSTEM pods."""
    cgroup_root: ClassQoS | None = None
    """For the whole machine. Only blkioQOS has an effect here."""


class BurstStrategy(Struct, frozen=True, kw_only=True):
    """How far a container may exceed its CPU limit for a moment."""

    policy: str | None = None
    """cpuBurstOnly banks unused quota, cfsQuotaBurstOnly raises the quota, and auto does both. Default none."""
    cpu_burst_percent: Annotated[int, Meta(ge=1, le=10_000)] | None = None
    """How much may be banked, in percent of the limit. It is clamped to the quota. Default 1000."""
    cfs_quota_burst_percent: QuotaBurstPercent | None = None
    """How high the quota may go, in percent of the limit. Default 300."""
    cfs_quota_burst_period_seconds: BurstPeriodSeconds | None = None
    """For how many seconds a container may run at its highest quota. Default -1, which is for any time."""
    share_pool_threshold_percent: Percent | None = None
    """The load of the shared CPUs, in percent, at which quotas come down again. Default 50."""


class SystemStrategy(Struct, frozen=True, kw_only=True):
    """Settings of the whole kernel."""

    min_free_kbytes_factor: Positive | None = None
    """vm.min_free_kbytes, in ten-thousandths of the memory. Over 2000, or outside 10Mi to 10Gi, it is ignored."""
    watermark_scale_factor: Annotated[int, Meta(ge=1, le=400)] | None = None
    """vm.watermark_scale_factor, in ten-thousandths of the memory. Below 10 it is ignored."""
    memcg_reap_back_ground: Switch | None = None
    """With 1, dead memory cgroups are reaped in the background. Alibaba's kernel only."""
    page_cache_limit_enabled: Switch | None = None
    """With 1, page cache limits can work. Alibaba's kernel only."""
    sched_group_identity_enabled: Integer | None = None
    """kernel.sched_group_identity_enabled, 0 or 1. It overrides CPU QoS. Alibaba's kernel only."""
    sched_idle_saver_wmark: Integer | None = None
    """kernel.sched_idle_saver_wmark, written as it is given. Alibaba's kernel only."""
    sched_features: dict[str, bool] | None = None
    """Scheduler features to switch on or off, such as HRTICK. It needs debugfs."""
    total_network_bandwidth: Quantity | None = None
    """No effect. Default 0."""
