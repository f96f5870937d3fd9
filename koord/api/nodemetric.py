"""NodeMetric: the manager says how to measure a node, and the node's agent reports the result."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, field

from koord.api import quantity
from koord.api.amounts import Amounts
from koord.api.cgroups import NodeResult
from koord.api.meta import Kind, Object, Struct
from koord.api.quantity import ResourceList


class MemoryPolicy(StrEnum):
    WITHOUT_PAGE_CACHE = "usageWithoutPageCache"
    WITH_HOT_PAGE_CACHE = "usageWithHotPageCache"
    WITH_PAGE_CACHE = "usageWithPageCache"


class AggregatePolicy(Struct, frozen=True, kw_only=True):
    """Which percentiles to report."""

    durations: tuple[str, ...] = ()
    """Up to ten windows, each from 5s to 24h. Default 5m, 10m and 30m."""


class CollectPolicy(Struct, frozen=True, kw_only=True):
    """How to measure. The manager copies it from colocation-config."""

    aggregate_duration_seconds: int | None = None
    """The window of the means, in seconds. The agent keeps it from 5 to 86400. Default 300."""
    report_interval_seconds: int | None = None
    """The seconds between reports. The agent keeps it from 5 to 86400. Default 60."""
    node_aggregate_policy: AggregatePolicy | None = None
    node_memory_collect_policy: MemoryPolicy | None = None
    """Whether memory counts page cache. Default usageWithoutPageCache, as which usageWithHotPageCache acts too."""


DEFAULT_POLICY = CollectPolicy(
    aggregate_duration_seconds=300,
    report_interval_seconds=60,
    node_aggregate_policy=AggregatePolicy(durations=("5m0s", "10m0s", "30m0s")),
    node_memory_collect_policy=MemoryPolicy.WITHOUT_PAGE_CACHE,
)


class NodeMetricSpec(Struct, frozen=True, kw_only=True):
    """The manager writes it. Edit the ConfigMap, not this."""

    metric_collect_policy: CollectPolicy = CollectPolicy()


class Usage(Struct, frozen=True, kw_only=True):
    resources: ResourceList = {}
    """cpu and memory, as quantities such as 250m and 1073741824."""
    devices: tuple[dict[str, Any], ...] = ()
    """Never written."""

    @classmethod
    def of(cls, amounts: Amounts) -> "Usage":
        return cls(resources={"cpu": quantity.format_millicores(amounts.millicores), "memory": str(amounts.bytes)})

    @property
    def amounts(self) -> Amounts:
        return Amounts.of(self.resources)


class AggregatedUsage(Struct, frozen=True, kw_only=True):
    duration: str = ""
    """The window, such as 5m0s."""
    usage: dict[str, Usage] = {}
    """By statistic: avg, p50, p90, p95 and p99."""


class NumaUsage(Struct, frozen=True, kw_only=True):
    numa_node_id: int = field(name="numaNodeID")
    """The NUMA node's number."""
    node_usage: Usage = Usage()
    """Its whole use."""
    system_usage: Usage = Usage()
    """Its use outside pods."""


class NodeUsage(Struct, frozen=True, kw_only=True):
    """The use of the node as a whole."""

    node_usage: Usage = Usage()
    """Mean use of the whole node, over aggregateDurationSeconds."""
    system_usage: Usage = Usage()
    """Mean use outside all pods and host applications, over aggregateDurationSeconds."""
    aggregated_node_usages: tuple[AggregatedUsage, ...] = ()
    """The node's percentiles for each window. They are empty until samples span half of it."""
    aggregated_system_usages: tuple[AggregatedUsage, ...] = ()
    """The percentiles of systemUsage for each window. They are empty until samples span half of it."""
    numa_usages: tuple[NumaUsage, ...] = ()
    """Never written: use is not measured by NUMA node."""


class ContainerUsage(Struct, frozen=True, kw_only=True):
    name: str = ""
    """The container's name."""
    usage: ResourceList = {}
    """Its mean cpu and its largest working set as memory, since the last report but over 5 minutes at most."""


class PodUsage(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    """The pod's namespace."""
    name: str = ""
    """The pod's name."""
    pod_usage: Usage = Usage()
    """Its mean use, over aggregateDurationSeconds."""
    priority: str = ""
    """Its priority class, given or implied: koord-prod, koord-mid, koord-batch or koord-free."""
    qos: str = ""
    """Its QoS class, given or implied: LSE, LSR, LS, BE or SYSTEM."""
    extensions: dict[str, Any] | None = None
    """Never written."""
    containers: tuple[ContainerUsage, ...] = ()
    """The use of each of its containers, for the recommender."""


class HostApplicationUsage(Struct, frozen=True, kw_only=True):
    name: str = ""
    """Its name in the NodeSLO."""
    usage: Usage = Usage()
    """Its mean use, over aggregateDurationSeconds."""
    priority: str = ""
    """Its priority class, given or implied."""
    qos: str = ""
    """Its QoS class, if it was given one."""


class Prediction(Struct, frozen=True, kw_only=True):
    resource: Usage = Usage()
    """The predicted amounts."""


class CgroupState(Struct, frozen=True, kw_only=True):
    """What the agent has changed on the node."""

    changed_files: int = 0
    """How many values it has recorded, to put them back later."""
    cleaned_for: str = ""
    """The last `koordctl cleanup` that the agent carried out."""


class CpuInfo(Struct, frozen=True, kw_only=True):
    """What the node's CPU normalization ratio is looked up by."""

    cpu_model: str = ""
    """The model's name, as in /proc/cpuinfo."""
    hyper_thread_enabled: bool = False
    """Whether cores have sibling threads."""
    turbo_enabled: bool = False
    """Whether Intel's turbo is on."""


class KernelInfo(Struct, frozen=True, kw_only=True):
    """What the agent found when it started."""

    release: str = ""
    """The kernel's release, as from `uname -r`."""
    cgroup_version: int = 0
    """1 or 2."""
    supports: tuple[str, ...] = ()
    """The optional mechanisms that it has, such as cfsBurst, cpuIdle and memoryProtection."""
    unavailable: dict[str, str] = {}
    """For some mechanisms that it lacks, the reason."""


class Feature(Struct, frozen=True, kw_only=True):
    name: str = ""
    """The feature, such as BECPUSuppress or MemoryQoS."""
    mechanism: str = ""
    """What is in force, or `off`."""
    message: str = ""
    """The latest decision, and why."""
    problem: str = ""
    """What the settings ask for and the node does not get."""


class NodeMetricStatus(Struct, frozen=True, kw_only=True):
    """The agent's latest report."""

    update_time: Annotated[datetime, Meta(tz=True)] | None = None
    """When the agent last reported. After degradeTimeMinutes without a report, the node stops lending."""
    node_metric: NodeUsage | None = None
    pods_metric: tuple[PodUsage, ...] = ()
    """The use of each running pod."""
    host_application_metric: tuple[HostApplicationUsage, ...] = ()
    """The use of each host application in the NodeSLO."""
    prod_reclaimable_metric: Prediction | None = None
    """What services request and are predicted never to use. Mid resources come from it."""
    prod_peak_metric: Prediction | None = None
    """The most that services are predicted to use. It is only for you to read."""
    cpu_info: CpuInfo | None = None
    cgroups: CgroupState = CgroupState()
    kernel: KernelInfo | None = None
    features: tuple[Feature, ...] = ()
    """How the agent protects services, feature by feature."""
    live_changes: tuple[NodeResult, ...] = ()
    """What became of each live change to a pod on the node."""


class NodeMetric(Object, frozen=True, kw_only=True):
    """The measured CPU and memory use of the node of the same name, and of its pods."""

    KIND = Kind("slo.koordinator.sh/v1alpha1", "NodeMetric", "nodemetrics", namespaced=False)

    spec: NodeMetricSpec = NodeMetricSpec()
    status: NodeMetricStatus = NodeMetricStatus()
