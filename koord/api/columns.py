"""Each custom kind, with its columns for `kubectl get`. Of all that a path matches, the API server shows the first."""

from typing import NamedTuple

from koord.api import device, names
from koord.api.cgroups import Cgroups
from koord.api.meta import Json, Object
from koord.api.migration import PodMigrationJob
from koord.api.nodemetric import NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.api.profile import ClusterColocationProfile
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationCheckpoint, RecommendationProfile
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology


class Column(NamedTuple):
    name: str
    path: str
    type: str = "string"
    is_wide: bool = False  # Only `-o wide` shows it.

    def as_json(self) -> Json:
        return {"name": self.name, "type": self.type, "jsonPath": self.path} | ({"priority": 1} if self.is_wide else {})


def _wide(name: str, path: str, type_: str = "string") -> Column:
    return Column(name, path, type_, is_wide=True)


def _metadata(part: str, key: str) -> str:
    return f".metadata.{part}." + key.replace(".", r"\.")


_AGE = Column("Age", ".metadata.creationTimestamp", "date")
_CONFIDENCE = Column("History", '.status.conditions[?(@.type=="LowConfidence")].reason')
_ADVICE_PROBLEM = _wide("Problem", '.status.conditions[?(@.status=="True")].message')
_THRESHOLDS, _QOS = ".spec.resourceUsedThresholdWithBE", ".spec.resourceQOSStrategy"
_FAULT = '.spec.devices[*].conditions[?(@.status=="False")]'
_UNMET = '.status.conditions[?(@.status=="False")]'
_ACK_ADVICE = ".status.recommendResources.containerRecommendations[0]"
_ADVICE = ".status.podStatus.containerStatuses[0]"

COLUMNS: dict[type[Object], list[Column]] = {
    ClusterColocationProfile: [
        Column("QoS", ".spec.qosClass"),
        Column("Priority", ".spec.priorityClassName"),
        Column("Scheduler", ".spec.schedulerName"),
        _AGE,
        Column("Audit", _metadata("annotations", names.AUDIT)),
        _wide("Probability", ".spec.probability"),
        _wide("Namespaces", ".spec.namespaceSelector"),
        _wide("Pods", ".spec.selector"),
    ],
    NodeMetric: [
        Column("CPU", ".status.nodeMetric.nodeUsage.resources.cpu"),
        Column("Memory", ".status.nodeMetric.nodeUsage.resources.memory"),
        Column("Reported", ".status.updateTime", "date"),
        _AGE,
        Column("Suppress", '.status.features[?(@.name=="BECPUSuppress")].mechanism'),
        Column("Impaired", ".status.features[?(@.problem)].name"),
        _wide("Kernel", ".status.kernel.release"),
        _wide("Cgroup", ".status.kernel.cgroupVersion", "integer"),
        _wide("Problem", ".status.features[?(@.problem)].problem"),
    ],
    NodeSLO: [
        Column("Thresholds", f"{_THRESHOLDS}.enable", "boolean"),
        Column("Burst", ".spec.cpuBurstStrategy.policy"),
        _AGE,
        Column("Suppress", f"{_THRESHOLDS}.cpuSuppressPolicy"),
        Column("SuppressAt", f"{_THRESHOLDS}.cpuSuppressThresholdPercent", "integer"),
        Column("EvictAt", f"{_THRESHOLDS}.memoryEvictThresholdPercent", "integer"),
        _wide("BE-CPUQoS", f"{_QOS}.beClass.cpuQOS.enable", "boolean"),
        _wide("BE-Idle", f"{_QOS}.beClass.cpuQOS.schedIdle", "integer"),
        _wide("BE-DiskQoS", f"{_QOS}.beClass.blkioQOS.enable", "boolean"),
        _wide("LS-MemoryQoS", f"{_QOS}.lsClass.memoryQOS.enable", "boolean"),
    ],
    Cgroups: [
        Column("Phase", ".status.phase"),
        Column("Matched", ".status.matchedPods", "integer"),
        Column("Applied", ".status.appliedPods", "integer"),
        _AGE,
        Column("Message", ".status.message"),
        _wide("Pod", ".spec.pod.name"),
        _wide("Deployment", ".spec.deployment.name"),
    ],
    Reservation: [
        Column("Phase", ".status.phase"),
        _AGE,
        Column("Node", ".status.nodeName"),
        Column("TTL", ".spec.ttl"),
        Column("Expires", ".spec.expires"),
        Column("Reason", f"{_UNMET}.reason"),
        _wide("Once", ".spec.allocateOnce", "boolean"),
        _wide("Allocatable", ".status.allocatable"),
        _wide("Allocated", ".status.allocated"),
        _wide("Message", f"{_UNMET}.message"),
    ],
    PodMigrationJob: [
        Column("Phase", ".status.phase"),
        Column("Status", ".status.status"),
        _AGE,
        Column("Node", ".status.nodeName"),
        Column("PodNamespace", ".spec.podRef.namespace"),
        Column("Pod", ".spec.podRef.name"),
        Column("NewPod", ".status.podRef.name"),
        Column("Reason", ".status.reason"),
        _wide("Mode", ".spec.mode"),
        _wide("Trigger", _metadata("annotations", names.EVICT_TRIGGER)),
        _wide("Message", ".status.message"),
    ],
    NodeResourceTopology: [
        Column("Policy", ".topologyPolicies[0]"),
        _AGE,
        Column("Exporter", _metadata("labels", names.MANAGED_BY)),
        _wide("Shared", _metadata("annotations", names.SHARED_POOLS)),
        _wide("Kubelet", _metadata("annotations", names.KUBELET_CPU_POLICY)),
    ],
    device.Device: [
        _AGE,
        Column("Model", _metadata("labels", device.MODEL)),
        Column("Driver", _metadata("labels", device.DRIVER)),
        Column("Fault", f"{_FAULT}.reason"),
        _wide("Vendor", _metadata("labels", device.VENDOR)),
        _wide("Memory", r".spec.devices[*].resources.koordinator\.sh/gpu-memory"),
        _wide("Message", f"{_FAULT}.message"),
    ],
    RecommendationProfile: [
        Column("Kinds", ".spec.controllerKind"),
        Column("Namespaces", ".spec.enabledNamespaces"),
        _AGE,
    ],
    AckRecommendation: [
        Column("Kind", ".spec.workloadRef.kind"),
        Column("Workload", ".spec.workloadRef.name"),
        Column("CPU", f"{_ACK_ADVICE}.target.cpu"),
        Column("Memory", f"{_ACK_ADVICE}.target.memory"),
        _CONFIDENCE,
        _AGE,
        _wide("Container", f"{_ACK_ADVICE}.containerName"),
        _wide("Updated", ".status.updateTime", "date"),
        _ADVICE_PROBLEM,
    ],
    Recommendation: [
        _AGE,
        Column("Type", ".spec.target.type"),
        Column("Kind", ".spec.target.workload.kind"),
        Column("Name", ".spec.target.workload.name"),
        Column("LastUpdateTime", ".status.updateTime", "date"),
        Column("CPU", f"{_ADVICE}.resources.cpu"),
        Column("Memory", f"{_ADVICE}.resources.memory"),
        _CONFIDENCE,
        _wide("Container", f"{_ADVICE}.containerName"),
        _ADVICE_PROBLEM,
    ],
    RecommendationCheckpoint: [
        Column("Kind", ".metadata.ownerReferences[0].kind"),
        Column("Owner", ".metadata.ownerReferences[0].name"),
        _AGE,
    ],
}
