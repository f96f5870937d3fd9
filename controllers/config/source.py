"""Follows the ConfigMaps, and holds the last good value of each key."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from prometheus_client import Gauge

from koord.api.core import ConfigMap
from koord.config import amplification, colocation, sources
from koord.config.amplification import AmplificationConfig
from koord.config.colocation import ColocationConfig
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer

CONFIG_VALID = Gauge("koord_manager_config_valid", "0 while a key is refused and its last good value holds.", ["key"])
_MAX_NOTICES = 10


class _Parsed(Protocol):
    @property
    def warnings(self) -> tuple[str, ...]: ...


Config = TypeVar("Config", bound=_Parsed)


@dataclass(frozen=True)
class Reading(Generic[Config]):
    key: str
    config: Config | None  # None if it is refused.
    source: ConfigMap | None = None
    notices: tuple[Notice, ...] = ()


def read_colocation(own: ConfigMap | None, ack: ConfigMap | None) -> Reading[ColocationConfig]:
    source = sources.source_of(colocation.KEY, own, ack)
    defaults = colocation.ACK_DEFAULTS if source is not None and source is ack else {}

    def reason(error: ValueError) -> str:
        return "ColocationCfgInvalid" if isinstance(error, colocation.RangeError) else "ColocationCfgUnmarshalFailed"

    return _read(colocation.KEY, source, lambda text: ColocationConfig.parse(text, defaults), reason)


def read_amplification(own: ConfigMap | None, ack: ConfigMap | None) -> Reading[AmplificationConfig]:
    return _read(amplification.KEY, sources.source_of(amplification.KEY, own, ack), AmplificationConfig.parse)


def _read(
    key: str,
    source: ConfigMap | None,
    parse: Callable[[str], Config],
    reason: Callable[[ValueError], str] = lambda _error: "SettingRefused",
) -> Reading[Config]:
    try:
        config = parse(source.data[key] if source else "{}")
    except ValueError as error:
        return Reading(key, None, source, (Notice(reason(error), f"{key} is refused, so nothing changes: {error}"),))
    notices = (Notice("SettingIgnored", f"{key}: {text}") for text in config.warnings[:_MAX_NOTICES])
    return Reading(key, config, source, tuple(notices))


@dataclass
class ConfigSource:
    """Every replica follows the ConfigMaps, so that a new leader knows the last good value too."""

    own: Informer[ConfigMap]
    ack: Informer[ConfigMap]
    events: Recorder
    is_leader: Callable[[], bool]
    listeners: list[Callable[[], None]] = field(default_factory=list)
    # Each is None until there has been a good one.
    colocation: ColocationConfig | None = None
    amplification: AmplificationConfig | None = None

    def reconcile(self, _key: str) -> None:
        own, ack = self.own.only(), self.ack.only()
        before = (self.colocation, self.amplification)
        self.colocation = self._accept(read_colocation(own, ack), own, ack) or self.colocation
        self.amplification = self._accept(read_amplification(own, ack), own, ack) or self.amplification
        if (self.colocation, self.amplification) != before:
            for listener in self.listeners:
                listener()

    def _accept(self, reading: Reading[Config], own: ConfigMap | None, ack: ConfigMap | None) -> Config | None:
        key = reading.key
        CONFIG_VALID.labels(key).set(reading.config is not None)
        for each in filter(None, (own, ack) if self.is_leader() else ()):
            notices = reading.notices if each is reading.source else ()
            if reading.source is not None and each is not reading.source and sources.has_key(each, key):
                notices = (Notice("SettingIgnored", f"{key} is ignored here: {reading.source.key} has it too"),)
            self.events.report(each, key, notices)
        return reading.config
