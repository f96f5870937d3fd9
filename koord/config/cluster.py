"""All keys of both ConfigMaps together. A key with a bad value keeps the one that it had before."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from koord.api.core import ConfigMap
from koord.config import amplification, colocation, host_applications, normalization, sources, strategies
from koord.config.amplification import AmplificationConfig
from koord.config.colocation import ColocationConfig
from koord.config.host_applications import HostApplicationConfig
from koord.config.normalization import NormalizationConfig
from koord.config.sources import Parsed
from koord.config.strategies import Strategies

Value = TypeVar("Value", bound=Parsed)
_MAX_WARNINGS = 10


class Remark(NamedTuple):
    about: ConfigMap
    key: str
    reason: str
    message: str

    @property
    def is_refusal(self) -> bool:
        return self.reason != "SettingIgnored"


@dataclass(frozen=True)
class ClusterConfig:
    """A value is None, or missing, until there has been a good one."""

    colocation: ColocationConfig | None = None
    amplification: AmplificationConfig | None = None
    normalization: NormalizationConfig | None = None
    host_applications: HostApplicationConfig | None = None
    strategies: Mapping[str, Strategies] = field(default_factory=dict)

    def updated(self, own: ConfigMap | None, ack: ConfigMap | None) -> tuple["ClusterConfig", list[Remark]]:
        remarks: list[Remark] = []

        def read(key: str, parse: Callable[[str], Value]) -> Value | None:
            if (source := sources.source_of(key, own, ack)) is None:
                return parse("{}")
            if source is own and ack is not None and sources.has_key(ack, key):
                remarks.append(Remark(ack, key, "SettingIgnored", f"{key} is ignored here: {source.key} has it too"))
            try:
                value = parse(source.data[key])
            except ValueError as error:
                remarks.append(
                    Remark(source, key, _reason(key, error), f"{key} is refused, so nothing changes: {error}")
                )
                return None
            remarks.extend(
                Remark(source, key, "SettingIgnored", f"{key}: {each}") for each in value.warnings[:_MAX_WARNINGS]
            )
            return value

        def each_strategy() -> Iterator[tuple[str, Strategies]]:
            for key in strategies.KEYS:
                if value := read(key, partial(Strategies.parse, key)) or self.strategies.get(key):
                    yield key, value

        source = sources.source_of(colocation.KEY, own, ack)
        origin, for_ack = f"ConfigMap {source.key}" if source else "", source is not None and source is ack
        config = ClusterConfig(
            read(colocation.KEY, lambda text: ColocationConfig.parse(text, origin, for_ack=for_ack)) or self.colocation,
            read(amplification.KEY, AmplificationConfig.parse) or self.amplification,
            read(normalization.KEY, NormalizationConfig.parse) or self.normalization,
            read(host_applications.KEY, HostApplicationConfig.parse) or self.host_applications,
            dict(each_strategy()),
        )
        return config, remarks


KEYS = (colocation.KEY, amplification.KEY, normalization.KEY, host_applications.KEY, *strategies.KEYS)


def _reason(key: str, error: ValueError) -> str:
    if key != colocation.KEY:
        return "SettingRefused"
    return "ColocationCfgInvalid" if isinstance(error, colocation.RangeError) else "ColocationCfgUnmarshalFailed"
