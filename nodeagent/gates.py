"""The agent's feature gates, under Koordinator's names. A strategy needs its gate, and its switch in the NodeSLO."""

from enum import StrEnum


class Gate(StrEnum):
    BATCH_RESOURCE = "BatchResource"
    SUPPRESS = "BECPUSuppress"
    BURST = "CPUBurst"
    GROUP_IDENTITY = "GroupIdentity"
    CORE_SCHED = "CoreSched"
    BE_MEMORY_EVICT = "BEMemoryEvict"
    BE_CPU_EVICT = "BECPUEvict"
    MEMORY_ALLOCATABLE_EVICT = "MemoryAllocatableEvict"
    CPU_ALLOCATABLE_EVICT = "CPUAllocatableEvict"
    MEMORY_EVICT = "MemoryEvict"
    CPU_EVICT = "CPUEvict"
    PRESSURE = "PSICollector"
    MEMORY = "CgroupReconcile"
    DISK = "BlkIOReconcile"
    CACHE = "RdtResctrl"
    POD_CACHE = "Resctrl"
    CACHE_FIGURES = "ResctrlCollector"
    SYSTEM = "SystemConfig"
    CPUSET = "CPUSetAllocator"
    BATCH_ZONES = "BECPUManager"
    TOPOLOGY = "NodeTopologyReport"
    GPUS = "Accelerators"
    LIVE = "LiveChanges"  # It has a flag of its own, so that AllAlpha lets no pod past its quota.


ON_BY_DEFAULT = frozenset(
    {Gate.BATCH_RESOURCE, Gate.SUPPRESS, Gate.BURST, Gate.GROUP_IDENTITY, Gate.BE_MEMORY_EVICT, Gate.BE_CPU_EVICT}
    | {Gate.MEMORY, Gate.DISK, Gate.CACHE, Gate.SYSTEM, Gate.CPUSET, Gate.TOPOLOGY, Gate.GPUS}
)
FEATURE_GATES = {gate.value: gate in ON_BY_DEFAULT for gate in Gate if gate is not Gate.LIVE}
