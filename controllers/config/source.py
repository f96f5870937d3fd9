"""Follows the ConfigMaps, and holds the last good value of each key."""

from collections.abc import Callable
from dataclasses import dataclass, field

from prometheus_client import Gauge

from koord.api.core import ConfigMap
from koord.config.cluster import KEYS, ClusterConfig
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer

CONFIG_VALID = Gauge("koord_manager_config_valid", "0 while a key is refused and its last good value holds.", ["key"])


@dataclass
class ConfigSource:
    """Every replica follows the ConfigMaps, so that a new leader knows the last good values too."""

    own: Informer[ConfigMap]
    ack: Informer[ConfigMap]
    events: Recorder
    is_leader: Callable[[], bool]
    on_change: Callable[[], None]
    current: ClusterConfig = field(default_factory=ClusterConfig)

    def reconcile(self, _key: str) -> None:
        own, ack, before = self.own.only(), self.ack.only(), self.current
        self.current, remarks = before.updated(own, ack)
        for key in KEYS:
            CONFIG_VALID.labels(key).set(not any(each.key == key and each.is_refusal for each in remarks))
        for config_map in filter(None, (own, ack) if self.is_leader() else ()):
            notices = [Notice(each.reason, each.message) for each in remarks if each.about is config_map]
            self.events.report(config_map, "settings", notices)
        if self.current != before:
            self.on_change()
