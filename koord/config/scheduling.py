"""The extender's settings: the blocks that Koordinator's scheduler takes under pluginConfig."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, field

from koord.api import names
from koord.api.meta import Json, Struct, convert
from koord.api.slo import Count, Percent, Positive
from koord.api.times import parse_duration
from koord.config import lenient
from koord.config.device_asks import DeviceArgs
from koord.config.scoring import Scoring

S = TypeVar("S", bound=Struct)
Statistic = Literal["", "avg", "p50", "p90", "p95", "p99"]
Factor = Annotated[int, Meta(ge=1, le=100)]

CONFIG_MAP, KEY = "koord-scheduler-config", "extender.json"
DEFAULT_FACTORS = {"cpu": 85, "memory": 70}
_DEFAULT_THRESHOLDS = {"cpu": 65, "memory": 95}


def seconds_in(duration: str) -> float:
    """Zero for none. Raises ValueError."""
    return parse_duration(duration) if duration else 0.0


def _check_duration(name: str, duration: str) -> None:
    try:
        seconds_in(duration)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


class AggregatedThresholds(Struct, frozen=True, kw_only=True):
    usage_thresholds: dict[str, Percent] = {}
    usage_aggregation_type: Statistic = ""
    usage_aggregated_duration: str = ""

    def __post_init__(self) -> None:
        _check_duration("usageAggregatedDuration", self.usage_aggregated_duration)

    @property
    def is_set(self) -> bool:
        return bool(self.usage_thresholds and self.usage_aggregation_type)


class _Aggregated(AggregatedThresholds, frozen=True, kw_only=True):
    score_aggregation_type: Statistic = ""
    score_aggregated_duration: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_duration("scoreAggregatedDuration", self.score_aggregated_duration)


class NodeThresholds(Struct, frozen=True, kw_only=True):
    """A node's annotation. Each part that is not empty replaces the arguments'."""

    usage_thresholds: dict[str, Percent] = {}
    prod_usage_thresholds: dict[str, Percent] = {}
    aggregated_usage: AggregatedThresholds = AggregatedThresholds()


class LoadArgs(Struct, frozen=True, kw_only=True):
    usage_thresholds: dict[str, Percent] = {}
    prod_usage_thresholds: dict[str, Percent] = {}
    prod_usage_include_sys: bool = False
    score_according_prod_usage: bool = False
    aggregated: _Aggregated = _Aggregated()
    resource_weights: dict[str, Percent] = {}
    dominant_resource_weight: Percent = 0
    estimated_scaling_factors: dict[str, Factor] = {}
    node_metric_expiration_seconds: Positive = 180
    filter_expired_node_metrics: bool = True
    enable_schedule_when_node_metrics_expired: bool = False
    estimated_seconds_after_pod_scheduled: Count = 0
    estimated_seconds_after_initialized: Count = 0
    allow_customize_estimation: bool = False
    estimator: Literal["", "defaultEstimator"] = ""
    supported_resources: tuple[str, ...] = ()

    def thresholds_on(self, own: NodeThresholds) -> NodeThresholds:
        return NodeThresholds(
            usage_thresholds=own.usage_thresholds or self.usage_thresholds or _DEFAULT_THRESHOLDS,
            prod_usage_thresholds=own.prod_usage_thresholds or self.prod_usage_thresholds,
            aggregated_usage=own.aggregated_usage if own.aggregated_usage.is_set else self.aggregated,
        )

    @property
    def weights(self) -> dict[str, int]:
        return self.resource_weights or ({} if self.dominant_resource_weight else dict.fromkeys(names.NATIVE, 1))


class ReservationArgs(Struct, frozen=True, kw_only=True):
    enable_preemption: bool = False
    gc_duration_seconds: Positive = 86_400


class NumaArgs(Struct, frozen=True, kw_only=True):
    default_bind: Literal["FullPCPUs", "SpreadByPCPUs"] = field(default="FullPCPUs", name="defaultCPUBindPolicy")
    scoring_strategy: Scoring = Scoring()
    numa_scoring_strategy: Scoring = Scoring()


class _Plugin(Struct, frozen=True, kw_only=True):
    name: str = ""
    args: dict[str, Any] = {}


class _Profile(Struct, frozen=True, kw_only=True):
    plugin_config: tuple[_Plugin, ...] = ()


class _Document(_Profile, frozen=True, kw_only=True):
    profiles: tuple[_Profile, ...] = ()


@dataclass(frozen=True)
class SchedulingConfig:
    load: LoadArgs
    reservations: ReservationArgs
    numa: NumaArgs
    devices: DeviceArgs
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, raw: Json) -> "SchedulingConfig":
        """From a whole KubeSchedulerConfiguration, or from only its pluginConfig. Raises ValueError."""
        warnings: list[str] = []
        document = convert(lenient.normalize(raw, _Document, []), _Document)
        plugins = [each for part in (document, *document.profiles[:1]) for each in part.plugin_config]
        if raw and not plugins:
            raise ValueError("it has no pluginConfig, neither at the top nor in its first profile")
        blocks = {each.name: each.args for each in plugins}

        def read(name: str, target: type[S]) -> S:
            given = {key: value for key, value in blocks.pop(name, {}).items() if key not in ("apiVersion", "kind")}
            return lenient.convert_at(lenient.normalize(given, target, warnings, name), target, name)

        load, reservations = read("LoadAwareScheduling", LoadArgs), read("Reservation", ReservationArgs)
        numa, devices = read("NodeNUMAResource", NumaArgs), read("DeviceShare", DeviceArgs)
        maps = (load.usage_thresholds, load.prod_usage_thresholds, load.aggregated.usage_thresholds)
        warnings += unmeasured(*maps, load.resource_weights, load.estimated_scaling_factors, load.supported_resources)
        warnings += (f"plugin {name[:64]!r} is not the extender's, so its arguments are ignored" for name in blocks)
        if bool(load.aggregated.usage_thresholds) != bool(load.aggregated.usage_aggregation_type):
            warnings.append("aggregated filters only with both usageThresholds and usageAggregationType")
        return cls(load, reservations, numa, devices, tuple(warnings))


def unmeasured(*named: dict[str, int] | tuple[str, ...]) -> list[str]:
    others = sorted({name for each in named for name in each} - set(names.NATIVE))
    return [f"only cpu and memory are measured, so {name[:64]!r} has no effect" for name in others]
