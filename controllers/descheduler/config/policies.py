"""The arguments of the plugins that Koordinator shares with the Kubernetes descheduler."""

from typing import Annotated, Literal

from msgspec import Meta

from controllers.descheduler.config.parts import Args, Choice, Percents, check_order, check_selector
from koord.api.meta import Struct
from koord.api.selector import LabelSelector
from koord.api.slo import Count, Positive

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_PLAIN_RESOURCES = ("cpu", "memory", "pods", "ephemeral-storage")


class ScopedArgs(Args, frozen=True, kw_only=True):
    namespaces: Choice = Choice()
    label_selector: LabelSelector | None = None

    def __post_init__(self) -> None:
        check_selector(self.label_selector, "labelSelector")


class ConditionTest(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    min_time_since_last_transition_seconds: Count | None = None

    def __post_init__(self) -> None:
        if not (self.type or self.status or self.reason) and self.min_time_since_last_transition_seconds is None:
            raise ValueError("an empty condition would match every pod")


class LifeTimeArgs(ScopedArgs, frozen=True, kw_only=True):
    max_pod_life_time_seconds: Count | None = None
    states: tuple[str, ...] = ()
    conditions: tuple[ConditionTest, ...] = ()
    exit_codes: tuple[int, ...] = ()
    owner_kinds: Choice = Choice()
    including_init_containers: bool = False
    including_ephemeral_containers: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_pod_life_time_seconds is None and not (self.states or self.conditions or self.exit_codes):
            raise ValueError("give maxPodLifeTimeSeconds, states, conditions or exitCodes, or every pod would go")


class FailedArgs(ScopedArgs, frozen=True, kw_only=True):
    reasons: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    min_pod_lifetime_seconds: Count = 3600
    exclude_owner_kinds: tuple[str, ...] = ()
    including_init_containers: bool = False


class RestartsArgs(ScopedArgs, frozen=True, kw_only=True):
    pod_restart_threshold: Positive
    including_init_containers: bool = False
    states: tuple[str, ...] = ()


class TaintsArgs(ScopedArgs, frozen=True, kw_only=True):
    include_prefer_no_schedule: bool = False
    excluded_taints: tuple[str, ...] = ()
    included_taints: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.excluded_taints and self.included_taints:
            raise ValueError("give includedTaints or excludedTaints, not both")


class NodeAffinityArgs(ScopedArgs, frozen=True, kw_only=True):
    node_affinity_type: Annotated[tuple[str, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if set(self.node_affinity_type) - {REQUIRED, PREFERRED}:
            raise ValueError(f"nodeAffinityType takes {REQUIRED} and {PREFERRED}")


class DuplicatesArgs(ScopedArgs, frozen=True, kw_only=True):
    exclude_owner_kinds: tuple[str, ...] = ()


class SpreadArgs(ScopedArgs, frozen=True, kw_only=True):
    constraints: tuple[Literal["DoNotSchedule", "ScheduleAnyway"], ...] = ()
    topology_balance_node_fit: bool = True


class UtilizationArgs(Args, frozen=True, kw_only=True):
    thresholds: Annotated[Percents, Meta(min_length=1)]
    number_of_nodes: Count = 0
    evictable_namespaces: Choice = Choice()

    def __post_init__(self) -> None:
        """No node has a misspelt resource, so each would be under that threshold."""
        for name in self.thresholds:
            if name not in _PLAIN_RESOURCES and "/" not in name and not name.startswith("hugepages-"):
                known = ", ".join(_PLAIN_RESOURCES)
                raise ValueError(f"thresholds: {name[:64]!r} is not {known} or a name such as nvidia.com/gpu")


class _EvictionLimits(Struct, frozen=True, kw_only=True):
    node: Count | None = None


class LowUtilizationArgs(UtilizationArgs, frozen=True, kw_only=True):
    target_thresholds: Percents
    use_deviation_thresholds: bool = False
    eviction_limits: _EvictionLimits = _EvictionLimits()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thresholds.keys() != self.target_thresholds.keys():
            raise ValueError("thresholds and targetThresholds must name the same resources")
        if not self.use_deviation_thresholds:
            check_order(self.thresholds, self.target_thresholds, ("thresholds", "targetThresholds"))


class HighUtilizationArgs(UtilizationArgs, frozen=True, kw_only=True):
    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()
