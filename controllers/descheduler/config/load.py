"""LowNodeLoad's arguments."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, structs

from controllers.descheduler.config.parts import Choice, Duration, Percents, check_order, check_selector, seconds
from koord.api import names
from koord.api.meta import Struct
from koord.api.selector import LabelSelector
from koord.api.shape import PODS
from koord.api.slo import Count, Positive

RESOURCES = (*names.NATIVE, PODS)
_Weights = dict[str, Annotated[int, Meta(ge=0, le=10**6)]]


class Anomaly(Struct, frozen=True, kw_only=True):
    consecutive_abnormalities: Positive = 5
    consecutive_normalities: Positive = 3
    timeout: Duration = "1m"

    def __post_init__(self) -> None:
        seconds(self.timeout, "timeout")


class Pool(Struct, frozen=True, kw_only=True):
    """What it leaves unset comes from the top level."""

    name: str = ""
    node_selector: LabelSelector | None = None
    use_deviation_thresholds: bool | None = None
    low_thresholds: Percents | None = None
    high_thresholds: Percents | None = None
    prod_low_thresholds: Percents | None = None
    prod_high_thresholds: Percents | None = None
    resource_weights: _Weights | None = None
    anomaly_condition: Anomaly | None = None

    def check(self) -> None:
        check_selector(self.node_selector, "nodeSelector")
        if not self.use_deviation_thresholds:
            high, prod_high = self.high_thresholds or {}, self.prod_high_thresholds or {}
            check_order(self.low_thresholds or {}, high, ("lowThresholds", "highThresholds"))
            check_order(self.prod_low_thresholds or {}, prod_high, ("prodLowThresholds", "prodHighThresholds"))
            check_order(prod_high, high, ("prodHighThresholds", "highThresholds"))


class _PodSelector(Struct, frozen=True, kw_only=True):
    name: str = ""
    selector: LabelSelector | None = None

    def __post_init__(self) -> None:
        check_selector(self.selector, "selector")


class LoadArgs(Pool, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    paused: bool = False
    dry_run: bool = False
    number_of_nodes: Count = 0
    node_metric_expiration_seconds: Positive = 180
    evictable_namespaces: Choice = Choice()
    pod_selectors: tuple[_PodSelector, ...] = ()
    node_fit: bool = True
    detector_cache_timeout: Duration | None = None
    node_pools: tuple[Pool, ...] = ()

    def __post_init__(self) -> None:
        seconds(self.detector_cache_timeout or 0, "detectorCacheTimeout")
        for position, pool in enumerate(self.pools()):
            try:
                pool.check()
            except ValueError as error:
                raise ValueError(f"nodePools[{position}]: " * (pool is not self) + str(error)) from None

    def pools(self) -> list[Pool]:
        """A node is in the first that selects it."""
        inherited = [each for each in Pool.__struct_fields__ if each not in ("name", "node_selector")]
        named = (
            structs.replace(pool, **{each: getattr(self, each) for each in inherited if getattr(pool, each) is None})
            for pool in self.node_pools
        )
        return [*named, self]

    def warnings(self) -> Iterator[str]:
        pools = self.pools()
        maps = (
            each or {}
            for pool in pools
            for each in (pool.low_thresholds, pool.high_thresholds, pool.prod_low_thresholds, pool.prod_high_thresholds)
        )
        for name in sorted({name for each in maps for name in each} - set(RESOURCES)):
            yield f"LowNodeLoad measures only cpu, memory and pods, so {name[:64]!r} has no effect"
        if not any(pool.high_thresholds or pool.prod_high_thresholds for pool in pools):
            yield "LowNodeLoad has no high threshold, so it counts as 100%"
