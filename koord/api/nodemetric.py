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
    durations: Annotated[tuple[str, ...], Meta(description="Windows for percentiles, such as 5m.")] = ()


class CollectPolicy(Struct, frozen=True, kw_only=True):
    """How to measure. The manager copies it from colocation-config."""

    aggregate_duration_seconds: Annotated[int, Meta(description="The window of the means.")] | None = None
    report_interval_seconds: Annotated[int, Meta(description="The time between reports.")] | None = None
    node_aggregate_policy: AggregatePolicy | None = None
    node_memory_collect_policy: MemoryPolicy | None = None


DEFAULT_POLICY = CollectPolicy(
    aggregate_duration_seconds=300,
    report_interval_seconds=60,
    node_aggregate_policy=AggregatePolicy(durations=("5m0s", "10m0s", "30m0s")),
    node_memory_collect_policy=MemoryPolicy.WITHOUT_PAGE_CACHE,
)


class NodeMetricSpec(Struct, frozen=True, kw_only=True):
    metric_collect_policy: CollectPolicy = CollectPolicy()


class Usage(Struct, frozen=True, kw_only=True):
    resources: ResourceList = {}
    devices: tuple[dict[str, Any], ...] = ()

    @classmethod
    def of(cls, amounts: Amounts) -> "Usage":
        return cls(resources={"cpu": quantity.format_millicores(amounts.millicores), "memory": str(amounts.bytes)})

    @property
    def amounts(self) -> Amounts:
        return Amounts.of(self.resources)


class AggregatedUsage(Struct, frozen=True, kw_only=True):
    duration: str = ""
    usage: Annotated[dict[str, Usage], Meta(description="By statistic: avg, p50, p90, p95 and p99.")] = {}


class NumaUsage(Struct, frozen=True, kw_only=True):
    numa_node_id: int = field(name="numaNodeID")
    node_usage: Usage = Usage()
    system_usage: Usage = Usage()


class NodeUsage(Struct, frozen=True, kw_only=True):
    node_usage: Annotated[Usage, Meta(description="Mean use of the whole node.")] = Usage()
    system_usage: Annotated[Usage, Meta(description="Mean use outside all pods.")] = Usage()
    aggregated_node_usages: tuple[AggregatedUsage, ...] = ()
    aggregated_system_usages: tuple[AggregatedUsage, ...] = ()
    numa_usages: tuple[NumaUsage, ...] = ()


class ContainerUsage(Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="The container's.")] = ""
    usage: Annotated[ResourceList, Meta(description="Mean CPU and largest working set since the last report.")] = {}


class PodUsage(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    pod_usage: Usage = Usage()
    priority: str = ""
    qos: str = ""
    extensions: dict[str, Any] | None = None
    containers: Annotated[tuple[ContainerUsage, ...], Meta(description="For the recommender.")] = ()


class HostApplicationUsage(Struct, frozen=True, kw_only=True):
    name: str = ""
    usage: Usage = Usage()
    priority: str = ""
    qos: str = ""


class Prediction(Struct, frozen=True, kw_only=True):
    resource: Usage = Usage()


class CgroupState(Struct, frozen=True, kw_only=True):
    """What the agent has changed on the node."""

    changed_files: Annotated[int, Meta(description="Entries in the restore record.")] = 0
    cleaned_for: Annotated[str, Meta(description="The last `koordctl cleanup` that the agent carried out.")] = ""


class CpuInfo(Struct, frozen=True, kw_only=True):
    """What the node's CPU normalization ratio is looked up by."""

    cpu_model: str = ""
    hyper_thread_enabled: bool = False
    turbo_enabled: bool = False


class KernelInfo(Struct, frozen=True, kw_only=True):
    """What the agent found when it started."""

    release: str = ""
    cgroup_version: int = 0
    supports: Annotated[tuple[str, ...], Meta(description="The optional mechanisms that it has.")] = ()
    unavailable: Annotated[dict[str, str], Meta(description="Why it cannot use some of the others.")] = {}


class Feature(Struct, frozen=True, kw_only=True):
    name: str = ""
    mechanism: Annotated[str, Meta(description="What is in force, or `off`.")] = ""
    message: Annotated[str, Meta(description="The latest decision, and why.")] = ""
    problem: Annotated[str, Meta(description="What the settings ask for and the node does not get.")] = ""


class NodeMetricStatus(Struct, frozen=True, kw_only=True):
    update_time: Annotated[datetime, Meta(tz=True, description="When the agent last reported.")] | None = None
    node_metric: NodeUsage | None = None
    pods_metric: Annotated[tuple[PodUsage, ...], Meta(description="Mean use of each pod.")] = ()
    host_application_metric: tuple[HostApplicationUsage, ...] = ()
    prod_reclaimable_metric: Annotated[
        Prediction | None, Meta(description="What services request and are predicted never to use.")
    ] = None
    prod_peak_metric: Annotated[Prediction | None, Meta(description="The most that services are predicted to use.")] = (
        None
    )
    cpu_info: CpuInfo | None = None
    cgroups: CgroupState = CgroupState()
    kernel: KernelInfo | None = None
    features: Annotated[tuple[Feature, ...], Meta(description="How the agent protects services.")] = ()
    live_changes: Annotated[tuple[NodeResult, ...], Meta(description="What became of each live change.")] = ()


class NodeMetric(Object, frozen=True, kw_only=True):
    """The measured CPU and memory use of the node of the same name, and of its pods."""

    KIND = Kind("slo.koordinator.sh/v1alpha1", "NodeMetric", "nodemetrics", namespaced=False)

    spec: NodeMetricSpec = NodeMetricSpec()
    status: NodeMetricStatus = NodeMetricStatus()
