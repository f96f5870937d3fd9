"""The labels, annotations and resource names that users' manifests carry."""

from typing import NamedTuple

DEFAULT_NAMESPACE = "koordinator-system"

# Pod labels and annotations.
QOS_CLASS = "koordinator.sh/qosClass"
PRIORITY_CLASS = "koordinator.sh/priority-class"
SUB_PRIORITY = "koordinator.sh/priority"
EXTENDED_RESOURCE_SPEC = "node.koordinator.sh/extended-resource-spec"
RESERVE_POD = "scheduling.koordinator.sh/reserve-pod"
APPLIED_PROFILES = "config.koordinator.sh/applied-profiles"
STATIC_POD_UID = "kubernetes.io/config.mirror"

# What a pod asks of the node agent.
OPT_OUT = "koordinator.sh/agent-opt-out"
CPU_BURST = "koordinator.sh/cpuBurst"
OLD_CPU_BURST = "alibabacloud.com/cpuBurst"
CPU_QOS = "koordinator.sh/cpuQOS"
MEMORY_QOS = "koordinator.sh/memoryQOS"
OLD_MEMORY_QOS = "alibabacloud.com/memoryQOS"
DISK_QOS = "koordinator.sh/blkioQOS"
CACHE_QOS = "node.koordinator.sh/resctrl"
LIVE_CHANGE = "koordinator.sh/cgroups"
MEMORY_LOCALITY = "koordinator.sh/memoryLocality"
CORE_SCHED_GROUP = "koordinator.sh/core-sched-group-id"
CORE_SCHED_POLICY = "koordinator.sh/core-sched-policy"
EVICTION_ENABLED = "koordinator.sh/eviction-enabled"
EVICTION_POLICY = "koordinator.sh/eviction-policy"
EVICTION_PRIORITY = "koordinator.sh/eviction-priority"

# Placement.
SCHEDULER = "koord-scheduler"
USE_SCHEDULER = "koordinator.sh/use-koord-scheduler"  # A label, on a pod or a namespace.
PREEMPTIBLE = "quota.scheduling.koordinator.sh/preemptible"
_SCHEDULING = "scheduling.koordinator.sh/"
USAGE_THRESHOLDS = _SCHEDULING + "usage-thresholds"
LOAD_FACTORS = _SCHEDULING + "load-estimated-scaling-factors"
LOAD_SECONDS_SCHEDULED = _SCHEDULING + "load-estimated-seconds-after-pod-scheduled"
LOAD_SECONDS_INITIALIZED = _SCHEDULING + "load-estimated-seconds-after-initialized"
WOKEN = _SCHEDULING + "woken-at"
RESERVATION_AFFINITY = _SCHEDULING + "reservation-affinity"
EXACT_RESERVATION = _SCHEDULING + "exact-match-reservation"
RESERVATION_IGNORED = _SCHEDULING + "reservation-ignored"
RESERVATION_ALLOCATED = _SCHEDULING + "reservation-allocated"
RESERVATION_ORDER = _SCHEDULING + "reservation-order"
RESTRICTED_OPTIONS = _SCHEDULING + "reservation-restricted-options"
RESERVATION_MODE = _SCHEDULING + "reservation-mode"
RESERVATION_NAME = _SCHEDULING + "reservation-name"
STANDS_FOR = _SCHEDULING + "stands-for-reservation"
FENCED = _SCHEDULING + "fenced"
FENCE_POLICY = "koordinator-reservation-fence"

# What a pod asks of CPUs, NUMA nodes and devices.
RESOURCE_SPEC = _SCHEDULING + "resource-spec"
NUMA_SPEC = _SCHEDULING + "numa-topology-spec"
ACK_NUMA_SPEC = "scheduling.alibabacloud.com/numa-topology-spec"
ACK_PINNING = "cpuset-scheduler"
ACK_CPU_POLICY = "cpu-policy"
DEVICE_HINTS = _SCHEDULING + "device-allocate-hint"
DEVICE_JOINT = _SCHEDULING + "device-joint-allocate"
GPU_PARTITION_SPEC = _SCHEDULING + "gpu-partition-spec"

# What it is given of them, as it is bound.
RESOURCE_STATUS = _SCHEDULING + "resource-status"
ACK_CPUSET = "cpuset"
DEVICE_ALLOCATED = _SCHEDULING + "device-allocated"
GPU_MINORS = _SCHEDULING + "gpu-minors"
GPU_IDS = _SCHEDULING + "gpu-ids"  # For NVIDIA's runtime, which takes UUIDs or its own indexes, but not minors.
ALLOCATIONS = (RESOURCE_STATUS, ACK_CPUSET, DEVICE_ALLOCATED, GPU_MINORS, GPU_IDS)

# Descheduling.
EVICT = "descheduler.alpha.kubernetes.io/evict"
EVICTION_COST = _SCHEDULING + "eviction-cost"
SOFT_EVICTION = _SCHEDULING + "soft-eviction"
EVICT_POLICY = "koordinator.sh/evict-policy"  # A label, on a pod or a job.
EVICT_REASON = "koordinator.sh/evict-reason"
EVICT_TRIGGER = "koordinator.sh/evict-trigger"
PASSED_ARBITRATION = "descheduler.koordinator.sh/passed-arbitration"
MIGRATION = "descheduler.koordinator.sh/migration"

# Profile labels and annotations.
AUDIT = "config.koordinator.sh/audit"
CONTROLLER_MANAGED = "config.koordinator.sh/controller-managed"
SKIP_UPDATE_RESOURCES = "config.koordinator.sh/skip-update-resources"

# Namespace labels.
NAMESPACE_NAME = "kubernetes.io/metadata.name"
CONTROL_PLANE = "control-plane"

# Node labels and annotations.
NODE_PREFIX = "node.koordinator.sh/"
COLOCATION_STRATEGY = NODE_PREFIX + "colocation-strategy"
NODE_RESERVATION = NODE_PREFIX + "reservation"
SYSTEM_CPUS = NODE_PREFIX + "system-qos-resource"
RAW_ALLOCATABLE = NODE_PREFIX + "raw-allocatable"
THIRD_PARTY_ALLOCATIONS = NODE_PREFIX + "thirdPartyAllocations"
ORIGIN_ALLOCATABLE = NODE_PREFIX + "originExtendedAllocatable"
AMPLIFICATION_RATIO = NODE_PREFIX + "resource-amplification-ratio"
CPU_NORMALIZATION_ENABLED = NODE_PREFIX + "cpu-normalization-enabled"
CPU_BASIC_INFO = NODE_PREFIX + "cpu-basic-info"
NETWORK_BANDWIDTH = NODE_PREFIX + "network-bandwidth"
CPU_NORMALIZATION_RATIO = NODE_PREFIX + "cpu-normalization-ratio"
CPU_BIND_POLICY = NODE_PREFIX + "cpu-bind-policy"
NUMA_STRATEGY = NODE_PREFIX + "numa-allocate-strategy"
NUMA_POLICY = NODE_PREFIX + "numa-topology-policy"
ACK_GPU_SCHEDULE = "ack.node.gpu.schedule"

# Annotations of a NodeResourceTopology.
CPU_TOPOLOGY = NODE_PREFIX + "cpu-topology"
POD_CPU_ALLOCS = NODE_PREFIX + "pod-cpu-allocs"
SHARED_POOLS = NODE_PREFIX + "cpu-shared-pools"
BATCH_POOLS = NODE_PREFIX + "be-cpu-shared-pools"
KUBELET_CPU_POLICY = "kubelet.koordinator.sh/cpu-manager-policy"

# An annotation and a label of a Device.
GPU_PARTITIONS = _SCHEDULING + "gpu-partitions"
GPU_PARTITION_POLICY = NODE_PREFIX + "gpu-partition-policy"

# Device resources. All but the memory are in percent of one device.
GPU = "koordinator.sh/gpu"
GPU_SHARED = "koordinator.sh/gpu.shared"  # As a request, a number of cards.
GPU_CORE = "koordinator.sh/gpu-core"
GPU_RATIO = "koordinator.sh/gpu-memory-ratio"
GPU_MEMORY = "koordinator.sh/gpu-memory"
RDMA = "koordinator.sh/rdma"
FPGA = "koordinator.sh/fpga"
# Whole cards, under the names of device plugins.
ACK_GPU = "aliyun.com/gpu"
VENDOR_GPUS = ("nvidia.com/gpu", "amd.com/gpu", "dcu.com/gpu", ACK_GPU)
DSA_QUEUE = "koordinator.sh/dsa-wq"

# On the objects that agents make, so that a cleanup takes no one else's.
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "Koordinator"

# Labels that KubeVela puts on what an Application creates.
APPLICATION_NAME = "app.oam.dev/name"
APPLICATION_NAMESPACE = "app.oam.dev/namespace"


class ResourceNames(NamedTuple):
    """What one priority class calls CPU and memory."""

    cpu: str
    memory: str


NATIVE = ResourceNames("cpu", "memory")
# Lent CPU is a plain count of millicores: 1k is one core.
BATCH = ResourceNames("kubernetes.io/batch-cpu", "kubernetes.io/batch-memory")
MID = ResourceNames("kubernetes.io/mid-cpu", "kubernetes.io/mid-memory")
