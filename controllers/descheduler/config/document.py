"""The whole configuration. A field that it does not know is an error: a misspelt exclusion would evict more."""

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from controllers.descheduler.config import policies
from controllers.descheduler.config.evictors import DefaultEvictorArgs, FilterArgs, MigrationArgs
from controllers.descheduler.config.load import LoadArgs
from controllers.descheduler.config.parts import Duration, check_selector, seconds
from controllers.descheduler.config.strict import strictly
from koord.api.core import ConfigMap
from koord.api.meta import Json, Struct
from koord.api.selector import LabelSelector
from koord.api.slo import Count
from koord.config import documents, sources

NAME = KEY = "koord-descheduler-config"
KIND = "DeschedulerConfiguration"
LOW_NODE_LOAD, MIGRATION, DEFAULT_EVICTOR = "LowNodeLoad", "MigrationController", "DefaultEvictor"
_EVICTORS: dict[str, type[Struct]] = {MIGRATION: MigrationArgs, DEFAULT_EVICTOR: DefaultEvictorArgs}
_POINTS: dict[str, dict[str, type[Struct]]] = {
    "deschedule": {
        "PodLifeTime": policies.LifeTimeArgs,
        "RemoveFailedPods": policies.FailedArgs,
        "RemovePodsHavingTooManyRestarts": policies.RestartsArgs,
        "RemovePodsViolatingNodeTaints": policies.TaintsArgs,
        "RemovePodsViolatingNodeAffinity": policies.NodeAffinityArgs,
        "RemovePodsViolatingInterPodAntiAffinity": policies.ScopedArgs,
    },
    "balance": {
        LOW_NODE_LOAD: LoadArgs,
        "RemoveDuplicates": policies.DuplicatesArgs,
        "RemovePodsViolatingTopologySpreadConstraint": policies.SpreadArgs,
        "LowNodeUtilization": policies.LowUtilizationArgs,
        "HighNodeUtilization": policies.HighUtilizationArgs,
    },
    "evict": _EVICTORS,
    "filter": _EVICTORS,
}
_ARGS = {name: kind for plugins in _POINTS.values() for name, kind in plugins.items()}
_LEAST_INTERVAL_SECONDS = 1.0


class _Name(Struct, frozen=True, kw_only=True):
    name: str


class _Switches(Struct, frozen=True, kw_only=True):
    enabled: tuple[_Name, ...] = ()
    disabled: tuple[_Name, ...] = ()


class _Plugins(Struct, frozen=True, kw_only=True):
    deschedule: _Switches = _Switches()
    balance: _Switches = _Switches()
    evict: _Switches = _Switches()
    filter: _Switches = _Switches()


class _Block(_Name, frozen=True, kw_only=True):
    args: dict[str, Any] = {}


class _Profile(Struct, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None
    plugins: _Plugins = _Plugins()
    plugin_config: tuple[_Block, ...] = ()

    def __post_init__(self) -> None:
        check_selector(self.node_selector, "nodeSelector")


class Document(Struct, frozen=True, kw_only=True):
    api_version: Literal["descheduler/v1alpha2"] = "descheduler/v1alpha2"
    kind: Literal["DeschedulerConfiguration"] = "DeschedulerConfiguration"
    descheduling_interval: Duration = 0
    dry_run: bool = False
    node_selector: LabelSelector | None = None
    max_no_of_pods_to_evict_per_node: Count | None = None
    max_no_of_pods_to_evict_per_namespace: Count | None = None
    max_no_of_pods_to_evict_total: Count | None = None
    profiles: tuple[_Profile, ...] = ()
    # The addon sets up the process, so these have no effect.
    leader_election: Any = None
    client_connection: Any = None
    healthz_bind_address: Any = None
    metrics_bind_address: Any = None
    enable_profiling: Any = None
    enable_contention_profiling: Any = None

    def __post_init__(self) -> None:
        check_selector(self.node_selector, "nodeSelector")
        if 0 < seconds(self.descheduling_interval, "deschedulingInterval") < _LEAST_INTERVAL_SECONDS:
            raise ValueError("deschedulingInterval must be at least 1s, or 0 for one round")


class Plugin(NamedTuple):
    name: str
    args: Any
    balances: bool


@dataclass(frozen=True)
class Profile:
    name: str
    node_selector: LabelSelector | None
    plugins: tuple[Plugin, ...]
    migration: MigrationArgs
    filters: tuple[FilterArgs, ...]
    uses_jobs: bool

    @property
    def job_filters(self) -> tuple[FilterArgs, ...]:
        return self.filters if self.uses_jobs else (self.migration,)


@dataclass(frozen=True)
class Config:
    top: Document
    profiles: tuple[Profile, ...]
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, raw: Json) -> "Config":
        """Raises ValueError."""
        if raw.get("kind") not in (None, KIND):
            raise ValueError(f"its kind is {str(raw['kind'])[:64]}, and not {KIND}")
        top = strictly(raw, Document, "")
        profiles = tuple(
            _profile(each, f"profiles[{position}]", is_alone=len(top.profiles) == 1)
            for position, each in enumerate(top.profiles)
        )
        if not profiles:
            raise ValueError("it has no profiles")
        if len({each.name for each in profiles}) < len(profiles):
            raise ValueError("two profiles have the same name")
        interval = seconds(top.descheduling_interval)
        for args in (each.args for profile in profiles for each in profile.plugins if each.name == LOW_NODE_LOAD):
            if args.detector_cache_timeout is not None and seconds(args.detector_cache_timeout) < interval:
                raise ValueError("LowNodeLoad's detectorCacheTimeout is shorter than deschedulingInterval")
        return cls(top, profiles, tuple(dict.fromkeys(_warnings(top, profiles))))

    @property
    def interval_seconds(self) -> float:
        return seconds(self.top.descheduling_interval)

    def profile(self, name: str) -> Profile:
        """Whose arguments govern a job: the profile that planned it, or else the first that makes jobs."""
        chosen = [each for each in self.profiles if each.uses_jobs] or self.profiles
        return next((each for each in chosen if each.name == name), chosen[0])


class Found(NamedTuple):
    config: Config | None
    source: ConfigMap | None = None
    error: str = ""

    @classmethod
    def among(cls, own: ConfigMap | None, ack: ConfigMap | None, namespace: str) -> "Found":
        """Ours wins, even if it is wrong."""
        if (source := sources.source_of(KEY, own, ack)) is None:
            where = f"{namespace} nor {sources.ACK_NAMESPACE}"
            return cls(None, own or ack, f"neither {where} has a ConfigMap {NAME} with the key {KEY}")
        try:
            return cls(Config.of(documents.mapping(source.data[KEY], KIND)), source)
        except ValueError as error:
            return cls(None, source, f"ConfigMap {source.key}: {error}")


def _profile(given: _Profile, path: str, *, is_alone: bool) -> Profile:
    enabled = {point: _enabled(getattr(given.plugins, point), point, f"{path}.plugins.{point}") for point in _POINTS}
    blocks = {each.name: each.args for each in given.plugin_config}
    if len(blocks) < len(given.plugin_config):
        raise ValueError(f"{path}.pluginConfig names a plugin twice")
    if len(enabled["evict"]) != 1:
        raise ValueError(f"{path}.plugins.evict must leave exactly one of {' and '.join(_EVICTORS)} enabled")
    for name in blocks.keys() - _ARGS.keys():
        if difflib.get_close_matches(name[:64], _ARGS, cutoff=0.8):  # What it was meant for would get its defaults.
            raise ValueError(f"{path}.pluginConfig: {_unknown(name, _ARGS)}")

    def args(name: str) -> Any:
        return strictly(blocks.get(name, {}), _ARGS[name], name if is_alone else f"{path}.{name}")

    points = ("deschedule", "balance")
    plugins = tuple(Plugin(name, args(name), point == "balance") for point in points for name in enabled[point])
    filters = tuple(map(args, dict.fromkeys([*enabled["evict"], *enabled["filter"]])))
    return Profile(given.name, given.node_selector, plugins, args(MIGRATION), filters, enabled["evict"] == [MIGRATION])


def _enabled(switches: _Switches, point: str, path: str) -> list[str]:
    off = {each.name for each in switches.disabled}
    usual = [MIGRATION] if _POINTS[point] is _EVICTORS and off.isdisjoint(("*", MIGRATION)) else []
    for name in (each.name for each in switches.enabled if each.name not in _POINTS[point]):
        if name in _ARGS:
            proper = next(each for each, plugins in _POINTS.items() if name in plugins)
            raise ValueError(f"{path}: {name} belongs under {proper}")
        raise ValueError(f"{path}: {_unknown(name, _POINTS[point])}")
    return list(dict.fromkeys([*usual, *(each.name for each in switches.enabled)]))


def _unknown(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name[:64], known, n=1)
    return f"unknown plugin {name[:64]!r}; " + (f"did you mean {close[0]}?" if close else f"use {', '.join(known)}")


def _warnings(top: Document, profiles: tuple[Profile, ...]) -> Iterator[str]:
    for given, profile in zip(top.profiles, profiles, strict=True):
        enabled = {each.name for each in profile.plugins}
        evictors = [name for name, kind in _EVICTORS.items() if any(isinstance(each, kind) for each in profile.filters)]
        for name in (each.name for each in given.plugin_config if each.name not in (*enabled, *evictors)):
            yield f"{name[:64]} has arguments in profile {given.name[:64]!r}, but is not enabled there"
        if not profile.migration.arbitration_args.enabled:
            yield "arbitrationArgs.enabled has no effect: every job is held to the limits"
        yield from (text for each in profile.plugins if each.name == LOW_NODE_LOAD for text in each.args.warnings())
        if enabled and not seconds(top.descheduling_interval):
            yield "without a deschedulingInterval there is only one round, after each start and each change"
