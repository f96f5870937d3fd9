"""Follows the ConfigMaps, and holds the last good configuration."""

from collections.abc import Callable
from dataclasses import dataclass, field

from prometheus_client import Gauge

from koord.api.core import ConfigMap
from koord.config.colocation import ACK_DEFAULTS, KEY, ColocationConfig, RangeError
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer

ACK_NAMESPACE, ACK_NAME = "kube-system", "ack-slo-config"
CONFIG_VALID = Gauge("koord_manager_config_valid", "0 while a key is refused and its last good value holds.", ["key"])
_MAX_NOTICES = 10


@dataclass(frozen=True)
class Reading:
    config: ColocationConfig | None  # None if it is refused.
    source: ConfigMap | None = None
    notices: tuple[Notice, ...] = ()


def read_colocation(own: ConfigMap | None, ack: ConfigMap | None) -> Reading:
    """Our ConfigMap wins if it has the key, even with a bad value; ACK's is the fallback."""
    for source, defaults in ((own, {}), (ack, ACK_DEFAULTS)):
        if source is None or not source.data.get(KEY, "").strip():
            continue
        try:
            config = ColocationConfig.parse(source.data[KEY], defaults)
        except ValueError as error:
            reason = "ColocationCfgInvalid" if isinstance(error, RangeError) else "ColocationCfgUnmarshalFailed"
            return Reading(None, source, (Notice(reason, f"{KEY} is refused, so nothing changes: {error}"),))
        notices = (Notice("SettingIgnored", f"{KEY}: {text}") for text in config.warnings[:_MAX_NOTICES])
        return Reading(config, source, tuple(notices))
    return Reading(ColocationConfig())


@dataclass
class ConfigSource:
    """Every replica follows the ConfigMaps, so that a new leader knows the last good value too."""

    own: Informer[ConfigMap]
    ack: Informer[ConfigMap]
    events: Recorder
    is_leader: Callable[[], bool]
    listeners: list[Callable[[], None]] = field(default_factory=list)
    colocation: ColocationConfig | None = None  # None until there has been a good one.

    def reconcile(self, _key: str) -> None:
        own, ack = self.own.only(), self.ack.only()
        reading = read_colocation(own, ack)
        CONFIG_VALID.labels(KEY).set(reading.config is not None)
        if self.is_leader():
            for each in filter(None, (own, ack)):
                notices = reading.notices if each is reading.source else ()
                if reading.source is own and each is ack and each.data.get(KEY, "").strip() and own:
                    notices = (Notice("SettingIgnored", f"{KEY} is ignored here: {own.key} has it too"),)
                self.events.report(each, KEY, notices)
        if reading.config is not None and reading.config != self.colocation:
            self.colocation = reading.config
            for listener in self.listeners:
                listener()
