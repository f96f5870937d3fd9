"""Leader election on a Lease.

Replicas never compare clocks. A follower takes over once the Lease has not changed for its duration by the
follower's own clock. The leader counts from before its last successful request, and gives up earlier.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from koord.api.core import Lease
from koord.api.meta import Json
from koord.api.times import format_time
from koord.kube import errors, metrics
from koord.kube.client import Client

log = logging.getLogger(__name__)

_RENEW_DEADLINE_SHARE = 2 / 3
_ATTEMPTS_PER_DURATION = 7.5


class LeadershipLostError(Exception):
    """The caller must stop acting at once: another replica may take over soon."""


@dataclass
class Elector:
    client: Client
    namespace: str
    name: str
    identity: str
    duration_seconds: int = 15

    def __post_init__(self) -> None:
        self.client = replace(self.client, timeout=self.duration_seconds / 3)
        self._retry_seconds = self.duration_seconds / _ATTEMPTS_PER_DURATION
        self._seen_version, self._seen_at = "", 0.0
        self._leads_until = 0.0
        self._gauge = metrics.LEADER.labels(self.name)

    def run(self, stop: threading.Event, on_elected: Callable[[], None]) -> None:
        """Returns when stopped, still holding the Lease if it led. Raises LeadershipLostError."""
        while not self._attempt():
            if stop.wait(self._retry_seconds):
                return
        log.info("leading", extra={"lease": self.name, "identity": self.identity})
        self._gauge.set(1)
        # Renewal has its own thread, so that a request that hangs cannot delay giving up.
        done = threading.Event()
        renewer = threading.Thread(target=self._keep_renewing, args=(done,), name="renew", daemon=True)
        renewer.start()
        try:
            on_elected()
            while (remaining := self._leads_until - time.monotonic()) > 0:
                if stop.wait(min(remaining, self._retry_seconds)):
                    done.set()
                    renewer.join(self.client.timeout)
                    return
            raise LeadershipLostError(f"could not renew Lease {self.namespace}/{self.name} in time")
        finally:
            done.set()
            self._gauge.set(0)

    def observe(self, _old: Lease | None, new: Lease | None) -> None:
        """For a replica that stands for election late: a watch tells it how long the Lease has gone unrenewed."""
        if new and new.spec.holder_identity != self.identity:
            self._seen_at = time.monotonic()  # First, so that no thread finds a new version with an old time.
            self._seen_version = new.metadata.resource_version

    def is_leading(self) -> bool:
        """A process that was frozen learns from this, before anything else tells it, that its time is up."""
        return time.monotonic() < self._leads_until

    def release(self) -> None:
        """Lets a follower take over at once. Call it only when all work has stopped."""
        try:
            lease = self.client.get(Lease, self.name, self.namespace)
            if lease is not None and lease.spec.holder_identity == self.identity:
                self._update(lease, {"holderIdentity": ""})
        except errors.KubeError as error:
            log.warning("cannot release the Lease; it will expire", extra={"error": error})

    def _keep_renewing(self, done: threading.Event) -> None:
        while not done.wait(self._retry_seconds):
            self._attempt()

    def _attempt(self) -> bool:
        started = time.monotonic()
        try:
            held = self._claim()
        except errors.KubeError as error:
            if not isinstance(error, errors.ConflictError):
                log.warning("cannot claim the Lease", extra={"lease": self.name, "error": error})
            return False
        self._leads_until = started + self.duration_seconds * _RENEW_DEADLINE_SHARE if held else 0.0
        return held

    def _claim(self) -> bool:
        now = format_time(time.time(), micro=True)
        spec = {"holderIdentity": self.identity, "leaseDurationSeconds": self.duration_seconds, "renewTime": now}
        lease = self.client.get(Lease, self.name, self.namespace)
        if lease is None:
            # Someone deleted it; a holder that we saw may go on leading until its time is up.
            if time.monotonic() >= self._leads_until and self._recently_seen(self.duration_seconds):
                return False
            metadata = {"name": self.name, "namespace": self.namespace}
            self.client.create(Lease, {"metadata": metadata, "spec": spec | {"acquireTime": now}})
            return True
        if lease.spec.holder_identity != self.identity:
            if lease.metadata.resource_version != self._seen_version:
                self._seen_version, self._seen_at = lease.metadata.resource_version, time.monotonic()
            if lease.spec.holder_identity and self._recently_seen(lease.spec.lease_duration_seconds):
                return False
            spec |= {"acquireTime": now, "leaseTransitions": lease.spec.lease_transitions + 1}
        self._update(lease, spec)
        return True

    def _recently_seen(self, seconds: float) -> bool:
        return bool(self._seen_version) and time.monotonic() - self._seen_at < seconds

    def _update(self, lease: Lease, spec: Json) -> None:
        self.client.patch(lease, {"metadata": {"resourceVersion": lease.metadata.resource_version}, "spec": spec})
