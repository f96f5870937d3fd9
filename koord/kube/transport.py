"""Credentials and HTTP, from the official client. Its models, informer and elector are not used."""

import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes import config
from kubernetes.client import ApiClient, ApiException, Configuration

from koord import __version__
from koord.kube import errors

# Notices a dead peer within a minute, even on a watch that is rightly silent.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, getattr(socket, k), v) for k, v in _KEEP_ALIVE.items() if hasattr(socket, k)),
]
_CONNECT_SECONDS = 10.0
_POD_NAMESPACE_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
_JSON = "application/json"
_IN_POD = "KUBERNETES_SERVICE_HOST"


class Transport:
    def __init__(self, *, agent: str, kubeconfig: str | None = None, context: str | None = None) -> None:
        """As kubectl does: `kubeconfig`, $KUBECONFIG or ~/.kube/config, and else the pod's service account."""
        settings = Configuration()
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        try:
            if _IN_POD in os.environ and not (kubeconfig or Path(os.environ.get("HOME", "/"), ".kube/config").exists()):
                config.load_incluster_config(client_configuration=settings)
                self.default_namespace = Path(_POD_NAMESPACE_FILE).read_text().strip()
            else:
                config.load_kube_config(kubeconfig, context, settings, persist_config=False)
                self.default_namespace = _namespace_of(kubeconfig, context)
        except Exception as error:  # A malformed kubeconfig raises whatever the loader trips over.
            source = kubeconfig or "the service account or ~/.kube/config"
            raise errors.UnreachableError(f"cannot load credentials from {source}: {error}") from error
        settings.retries = False  # Callers back off and retry, with their own deadlines.
        settings.connection_pool_maxsize = 16
        settings.socket_options = _SOCKET_OPTIONS
        self._api = ApiClient(settings)
        self._headers = {"Accept": _JSON, "Content-Type": _JSON, "User-Agent": f"{agent}/{__version__}"}

    def request(
        self,
        method: str,
        path: str,
        *,
        timeout: float,
        query: Mapping[str, str] | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        with self._open(method, path, query, timeout, body, headers) as response:
            return bytes(response.data)

    def lines(self, path: str, query: Mapping[str, str], *, timeout: float) -> Iterator[bytes]:
        """The lines of a streamed answer, as they arrive. `timeout` bounds the silence between them."""
        with self._open("GET", path, query, timeout) as response:
            pending = b""
            for chunk in response.stream(64 * 1024):
                *complete, pending = (pending + chunk).split(b"\n")
                yield from filter(None, complete)

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        timeout: float,
        body: object = None,
        extra_headers: Mapping[str, str] | None = None,
    ) -> Iterator[Any]:
        host = self._api.configuration.host
        url = host + path + (f"?{urlencode(query)}" if query else "")
        # Asking for each request is what refreshes a rotated token.
        tokens = self._api.configuration.auth_settings().values()
        headers = self._headers | dict(extra_headers or {}) | {t["key"]: t["value"] for t in tokens}
        try:
            limits = (min(timeout, _CONNECT_SECONDS), timeout)
            response = self._api.call_api(method, url, headers, body, _request_timeout=limits).response
            try:
                if response.status >= 300:
                    raise errors.for_status(response.status, _message(response.data))
                yield response
            finally:
                response.close()  # Drops the connection only if its answer was not read to the end.
                response.release_conn()
        except (urllib3.exceptions.HTTPError, ApiException, OSError) as error:
            raise errors.UnreachableError(f"cannot reach {host}: {error}") from error


def _namespace_of(kubeconfig: str | None, context: str | None) -> str:
    merged = config.kube_config.KubeConfigMerger(kubeconfig or config.KUBE_CONFIG_DEFAULT_LOCATION).config
    chosen = merged["contexts"].get_with_name(context or merged["current-context"])
    return str(chosen["context"].safe_get("namespace") or "default")


def _message(body: bytes) -> str:
    try:
        return str(msgspec.json.decode(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body[:200].decode(errors="replace").strip()
