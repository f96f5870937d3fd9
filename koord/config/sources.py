"""The two ConfigMaps that may hold settings. For each key ours wins, even with a bad value; ACK's is the fallback."""

from typing import Protocol

from koord.api.core import ConfigMap

DEFAULT_NAME = "slo-controller-config"
ACK_NAMESPACE, ACK_NAME = "kube-system", "ack-slo-config"


class Parsed(Protocol):
    """The value of any key."""

    @property
    def warnings(self) -> tuple[str, ...]: ...


def has_key(config_map: ConfigMap | None, key: str) -> bool:
    return config_map is not None and bool(config_map.data.get(key, "").strip())


def source_of(key: str, own: ConfigMap | None, ack: ConfigMap | None) -> ConfigMap | None:
    return next((each for each in (own, ack) if has_key(each, key)), None)
