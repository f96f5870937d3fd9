"""Holds the addon's removal back with a finalizer, and cleans up when it comes."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from controllers.caches.all import Caches
from controllers.cleanup.plan import LEFT_RUNNING, plan, set_finalizer
from controllers.numainfo.store import Store
from controllers.recommender import store as recommendations
from koord.api import names
from koord.api.core import ConfigMap
from koord.api.lifecycle import Lifecycle, Phase
from koord.kube.client import Client
from koord.kube.errors import KubeError
from koord.kube.events import Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 120.0
_RECHECK = Requeue(0.5)


@dataclass
class Removal:
    client: Client
    events: Recorder
    marker: Informer[ConfigMap]
    purge_guard: Informer[ConfigMap]
    caches: Caches
    numa_maps: Store | None
    has_advice: bool
    clock: Callable[[], float]
    _started_at: float | None = None
    _told: set[str] = field(default_factory=set)

    def reconcile(self, _key: str) -> Requeue | None:
        marker = self.marker.only()
        phase = Lifecycle.of(marker).phase
        if marker is None or phase is not Phase.REMOVING:
            self._started_at, self._told = None, set()
            # Only vela keeps us alive while we hold it. `kubectl delete -f` would leave it stuck for ever.
            self._hold(marker is not None and names.APPLICATION_NAME in marker.metadata.labels)
            return None
        if marker.metadata.deletion_timestamp is None:  # The manager alone is switched off; nothing waits for it.
            self._hold(False)
        self._started_at = self._started_at or self.clock()
        overdue = self.clock() - self._started_at > PATIENCE_SECONDS
        try:
            if not self._clean() and not overdue:
                return _RECHECK
        except KubeError as error:
            if not overdue:
                raise
            log.error("giving up on cleaning; run `koordctl cleanup`", extra={"error": error})
        self._hold(False)
        return None

    def _clean(self) -> bool:
        """Whether the caches show that nothing is left."""
        caches = self.caches
        devices = (each for each in caches.devices.all() if each.is_ours)
        topologies = (each for each in caches.topologies.all() if each.is_ours)
        advice = recommendations.generated(self.client) if self.has_advice else []
        generated = [*caches.metrics.all(), *caches.slos.all(), *devices, *topologies, *advice]
        left = plan(caches.nodes.all(), caches.pods.all(), generated, keep_held=True)
        left.change_nodes(self.client)
        left.delete_generated(self.client)
        for pod in (pod for pod in left.borrowers if pod.metadata.uid not in self._told):
            self.events.emit_now(pod, LEFT_RUNNING)  # Our rights end with the finalizer.
            self._told.add(pod.metadata.uid)
        return not (left.nodes or left.generated or (self.numa_maps and self.numa_maps.delete()))

    def _hold(self, held: bool) -> None:
        for each in (*self.purge_guard.all(), *self.marker.all()):
            if not (held and each.metadata.deletion_timestamp):  # No finalizer can be added then.
                set_finalizer(self.client, each, held=held)
