"""Whether the agent should put things back. A restart must release nothing, and only the marker tells the two apart."""

import time
from dataclasses import dataclass, replace
from http import HTTPStatus

from koord.api import lifecycle
from koord.api.core import ConfigMap
from koord.api.lifecycle import Lifecycle
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError

_LAST_READ_SECONDS = 2.0
_LINGER_SECONDS = 3.0


@dataclass
class Removal:
    client: Client
    namespace: str
    is_leaving: bool = False  # The node is being cleaned up, or the addon or its agent removed.
    is_forced: bool = False  # Even the limits of running batch pods are to go.
    request_id: str = ""
    _had_marker: bool = False

    def read(self, marker: ConfigMap | None) -> None:
        """Once the marker has gone, its last word holds."""
        request = Lifecycle.of(marker).request
        self.request_id, self.is_forced = (request.id, request.force) if request else ("", False)
        if marker is not None:
            self._had_marker = True
            is_removed = marker.metadata.deletion_timestamp is not None or marker.data.get("agent") == "false"
            self.is_leaving = request is not None or is_removed

    def ask_once_more(self) -> None:
        """For an agent that has stopped. vela deletes the marker beside the agent, and so perhaps a moment after."""
        client, deadline = replace(self.client, timeout=_LAST_READ_SECONDS), time.monotonic() + _LINGER_SECONDS
        while self._had_marker and not self.is_leaving and time.monotonic() < deadline:
            try:
                marker = client.get(ConfigMap, lifecycle.NAME, self.namespace)
            except KubeError as error:  # Our rights go only with the addon.
                refusals = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
                self.is_leaving = isinstance(error, ApiError) and error.status in refusals
                return
            self.read(marker)
            self.is_leaving |= marker is None
            time.sleep(0 if self.is_leaving else _LINGER_SECONDS / 6)
