"""Sends Bindings, and settles the ledger's entry for each whose fate the watch does not tell."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from koord.api.meta import Json
from koord.api.pod import Pod
from koord.kube.client import Client, path_of
from koord.kube.errors import ApiError, KubeError
from scheduler.ledger.tenants import Tenant
from scheduler.state import State

log = logging.getLogger(__name__)

# The API server gives up then too. It is less than the time by which a Lease outlasts its leader.
BIND_SECONDS = 4
SETTLE_SECONDS = 2.5 * BIND_SECONDS
_AT_ONCE = 8


def send_binding(client: Client, pod: Pod, node: str, annotations: dict[str, str], *, is_trial: bool = False) -> None:
    """The API server sets the node and the annotations in one write, and only on this very pod."""
    metadata: Json = {"name": pod.name, "namespace": pod.metadata.namespace, "uid": pod.metadata.uid}
    body = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": metadata | {"annotations": annotations},
        "target": {"kind": "Node", "name": node},
    }
    path = path_of(Pod.KIND, pod.metadata.namespace, pod.name, "binding")
    client.send("POST", path, {"timeout": f"{BIND_SECONDS}s"} | ({"dryRun": "All"} if is_trial else {}), body=body)


class Binder:
    def __init__(self, state: State, client: Client) -> None:
        self._state, self._client = state, replace(client, timeout=BIND_SECONDS + 1)
        self._turns = threading.Semaphore(_AT_ONCE)
        self._sent_at: dict[str, float] = {}  # When the attempt ended, for those that are no longer under way.
        self.doubt_until = 0.0  # Until this monotonic time, a Binding that we gave up on may still take effect.

    def bind(self, pod: Tenant, node: str, annotations: dict[str, str]) -> str:
        """For a pod that is entered in the ledger. Returns why it failed, or nothing."""
        try:
            with self._turns:
                send_binding(self._client, pod.reference(), node, annotations)
        except KubeError as error:
            # A conflict may say that it is bound already, and anything but a refusal may hide a success.
            status = error.status if isinstance(error, ApiError) else HTTPStatus.GATEWAY_TIMEOUT
            if status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.CONFLICT:
                with self._state.lock:
                    self._state.ledger.roll_back(pod.uid)
                return str(error)
            if status != HTTPStatus.CONFLICT:
                self.doubt_until = time.monotonic() + BIND_SECONDS
            with suppress(KubeError):
                if self._node_of(pod) == node:
                    return ""
            return str(error)
        finally:
            with self._state.lock:
                if pod.uid in self._state.ledger.in_flight:
                    self._sent_at[pod.uid] = time.monotonic()
        return ""

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(1):
            self.settle(now=time.monotonic())

    def settle(self, *, now: float) -> None:
        """By now a Binding that timed out can no longer arrive, so the pod itself tells."""
        state = self._state
        with state.lock:
            flying = state.ledger.in_flight
            self._sent_at = {uid: at for uid, at in self._sent_at.items() if uid in flying}
            overdue = [flying[uid] for uid, at in self._sent_at.items() if now - at > SETTLE_SECONDS]
        for pod in overdue:
            try:
                node = self._node_of(pod)
            except KubeError as error:
                log.warning("cannot settle a bind", extra={"pod": pod.key, "error": error})
                return
            with state.lock:
                self._sent_at[pod.uid] = now
                if not node and state.ledger.in_flight.get(pod.uid) is pod:
                    del self._sent_at[pod.uid]
                    state.ledger.roll_back(pod.uid)

    def _node_of(self, pod: Tenant) -> str:
        reference = pod.reference()
        found = self._client.get(Pod, reference.name, reference.metadata.namespace)
        return found.spec.node_name if found and found.metadata.uid == pod.uid and found.is_live else ""
