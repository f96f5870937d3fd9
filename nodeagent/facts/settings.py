"""The NodeSLO's strategies, over their defaults, with the gates that let them act."""

from dataclasses import dataclass

from koord.api import slo
from koord.api.classes import QoS
from koord.api.meta import Struct, T, convert, to_json
from koord.api.nodeslo import HostApplication, NodeSLOSpec
from koord.config.strategies import KEYS
from nodeagent.gates import Gate

MAX_WINDOW_SECONDS = 3600

_SERVICE = slo.CpuQoS(group_identity=2, sched_idle=0, core_expeller=True)
_OTHER = slo.CpuQoS(group_identity=0, sched_idle=0, core_expeller=False)
_CLASSES = {
    QoS.LSE: ("lsr_class", _SERVICE),
    QoS.LSR: ("lsr_class", _SERVICE),
    QoS.LS: ("ls_class", _SERVICE),
    QoS.BE: ("be_class", slo.CpuQoS(group_identity=-1, sched_idle=0, core_expeller=False)),
    QoS.SYSTEM: ("system_class", _OTHER),
}


@dataclass(frozen=True)
class Settings:
    gates: frozenset[Gate]
    thresholds: slo.ThresholdStrategy
    burst: slo.BurstStrategy
    cpu_policy: str
    cpu_qos: dict[QoS, slo.CpuQoS]  # The classes that have it enabled.
    host_applications: tuple[HostApplication, ...]
    memory_qos: dict[QoS, slo.MemoryQoS]  # These two likewise, and without their defaults.
    cache_qos: dict[QoS, slo.CacheQoS]
    batch_blocks: tuple[slo.Block, ...]
    root_blocks: tuple[slo.Block, ...]
    system: slo.SystemStrategy

    @classmethod
    def of(cls, spec: NodeSLOSpec, gates: frozenset[Gate]) -> "Settings":
        qos, classes = spec.qos or slo.QoSStrategy(), {}
        blocks = {name: getattr(qos, field) or slo.ClassQoS() for name, (field, _) in _CLASSES.items()}
        for name, (_, defaults) in _CLASSES.items():
            if (given := blocks[name].cpu) and given.enable:
                classes[name] = _over(to_json(defaults), given, slo.CpuQoS)
        return cls(
            gates,
            _over(KEYS["resource-threshold-config"].defaults, spec.thresholds, slo.ThresholdStrategy),
            _over(KEYS["cpu-burst-config"].defaults, spec.cpu_burst_strategy, slo.BurstStrategy),
            (qos.policies and qos.policies.cpu_policy) or "groupIdentity",
            classes,
            spec.host_applications,
            {name: each.memory for name, each in blocks.items() if each.memory and each.memory.enable},
            {name: each.cache for name, each in blocks.items() if each.cache and each.cache.enable},
            _disk_blocks(qos.be_class),
            _disk_blocks(qos.cgroup_root),
            spec.system_strategy or slo.SystemStrategy(),
        )

    @property
    def suppress_policy(self) -> str | None:
        """None while suppression is off."""
        return self.thresholds.cpu_suppress_policy if self.thresholds.enable and Gate.SUPPRESS in self.gates else None

    @property
    def window_seconds(self) -> int:
        """Over which the CPU evictors take their means."""
        return min(self.thresholds.cpu_evict_time_window_seconds or 1, MAX_WINDOW_SECONDS)


def _disk_blocks(given: slo.ClassQoS | None) -> tuple[slo.Block, ...]:
    return given.disk.blocks or () if given and given.disk and given.disk.enable else ()


def _over(defaults: dict[str, object], given: Struct | None, target: type[T]) -> T:
    """An empty policy is an unset one."""
    return convert(
        defaults | {key: value for key, value in (to_json(given) if given else {}).items() if value != ""}, target
    )
