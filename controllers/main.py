"""koord-manager: every replica keeps its caches warm, and the leader runs the controllers."""

import argparse
import logging
import os
import socket
import threading
import time
import uuid
from functools import partial

from controllers.amplification import reconciler as amplification
from controllers.cleanup.reconciler import Removal
from controllers.config.source import ConfigSource
from controllers.nodemetric.reconciler import NodeMetrics
from controllers.overcommit.publication import held_by
from controllers.overcommit.reconciler import BatchCapacity
from controllers.profiles import watch
from controllers.version.reconciler import VersionSkew
from koord.admission import mutation
from koord.api import lifecycle
from koord.api.core import ConfigMap, Node
from koord.api.lifecycle import Lifecycle, Phase
from koord.api.meta import Object
from koord.api.nodemetric import NodeMetric
from koord.api.pod import LIVE_AND_BOUND, Pod
from koord.config.colocation import KEY
from koord.config.sources import ACK_NAME, ACK_NAMESPACE
from koord.kube.lease import Elector, LeadershipLostError
from koord.kube.queue import Reconcile, WorkQueue
from koord.runtime import flags
from koord.runtime.daemon import Daemon, run

log = logging.getLogger(__name__)

LEASE_NAME = "koordinator-manager"
FEATURE_GATES = mutation.FEATURE_GATES | {watch.CONTROLLER_GATE: False, amplification.GATE: False}
_WORKERS = 4


def parse_flags() -> argparse.Namespace:
    parser = flags.parser("koord-manager", "Publishes each node's idle capacity for batch pods.", http_port=8080)
    flags.add_config_map(parser)
    flags.add_feature_gates(parser, FEATURE_GATES)
    watch.add_flags(parser)
    parser.add_argument("--lease-seconds", type=int, default=15, help="how long a dead leader holds its Lease")
    parser.add_argument("--dry-run", action="store_true", help="log each write, store none, and take no Lease")
    parser.add_argument(
        "--follow-lifecycle",
        action="store_true",
        help=f"act only while the ConfigMap {lifecycle.NAME} is there, and clean up when it is deleted",
    )
    options = parser.parse_args()
    if options.lease_seconds < 1:
        parser.error("--lease-seconds must be at least 1")
    return options


class Manager:
    def __init__(self, daemon: Daemon, options: argparse.Namespace) -> None:
        self._daemon = daemon
        self._leading = threading.Event()
        self._nodes = daemon.informer(Node)
        self._metrics = daemon.informer(NodeMetric)
        self._pods = daemon.informer(Pod, fields=LIVE_AND_BOUND, index=lambda pod: pod.spec.node_name)
        self._config = ConfigSource(
            daemon.informer(
                ConfigMap, namespace=options.config_namespace or options.namespace, name=options.slo_config_name
            ),
            daemon.informer(ConfigMap, namespace=ACK_NAMESPACE, name=ACK_NAME),
            daemon.events,
            self._leading.is_set,
            [self._queue_all_nodes],
        )
        self._profiles = watch.ProfileWatch(daemon, options, self._pods)
        self._amplifying = options.feature_gates[amplification.GATE]
        self._amplification_queue = WorkQueue("amplification")
        self._config_queue = WorkQueue("config")
        self._metric_queue = WorkQueue("nodemetric")
        self._capacity_queue = WorkQueue("overcommit")
        for informer in (self._config.own, self._config.ack):
            informer.subscribe(lambda _old, _new: self._config_queue.add(KEY))
        self._nodes.subscribe(self._node_changed)
        self._metrics.subscribe(self._node_changed)
        self._pods.subscribe(self._pod_changed)
        names = (lifecycle.NAME, lifecycle.PURGE_GUARD) if options.follow_lifecycle else ()
        self._markers = [daemon.informer(ConfigMap, namespace=options.namespace, name=name) for name in names]
        self._removal_queue, self._version_queue = WorkQueue("removal"), WorkQueue("version")
        self._phase = Phase.ABSENT if self._markers else Phase.ACTIVE
        if self._markers:
            self._markers[0].subscribe(self._marker_changed)
            self._markers[1].subscribe(lambda _old, _new: self._removal_queue.add(lifecycle.NAME))

    def follow(self) -> None:
        self._config.reconcile(KEY)
        self._daemon.spawn("config", partial(self._config_queue.work, self._config.reconcile))

    def lead(self) -> None:
        self._leading.set()
        self._config_queue.add(KEY)
        daemon = self._daemon
        metrics = NodeMetrics(daemon.client, self._nodes, self._metrics, self._config)
        capacity = BatchCapacity(
            daemon.client, daemon.events, self._nodes, self._metrics, self._pods, self._config, time.time
        )
        self._queue_all_nodes()
        for _ in range(_WORKERS):
            daemon.spawn("nodemetric", partial(self._metric_queue.work, self._while_active(metrics.reconcile)))
            daemon.spawn("overcommit", partial(self._capacity_queue.work, self._while_active(capacity.reconcile)))
        if self._amplifying:
            ratios = amplification.Amplification(daemon.client, daemon.events, self._nodes, self._config)
            daemon.spawn("amplification", partial(self._amplification_queue.work, self._while_active(ratios.reconcile)))
        self._profiles.lead(self._while_active)
        if self._markers:
            marker, guard = self._markers
            removal = Removal(
                daemon.client, daemon.events, marker, guard, self._nodes, self._pods, self._metrics, time.monotonic
            )
            skew = VersionSkew(daemon.client, daemon.events, marker)
            daemon.spawn("removal", partial(self._removal_queue.work, removal.reconcile))
            daemon.spawn("version", partial(self._version_queue.work, skew.reconcile))

    def _while_active(self, reconcile: Reconcile) -> Reconcile:
        """A controller that went on would put back what is being cleaned up."""
        return lambda key: reconcile(key) if self._phase is Phase.ACTIVE else None

    def _marker_changed(self, _old: ConfigMap | None, _new: ConfigMap | None) -> None:
        before, self._phase = self._phase, Lifecycle.of(self._markers[0].only()).phase
        self._removal_queue.add(lifecycle.NAME)
        self._version_queue.add(lifecycle.NAME)
        if self._phase is not before:
            self._queue_all_nodes()
            self._profiles.offer_all()

    def _queue_node(self, name: str) -> None:
        if self._leading.is_set():
            self._metric_queue.add(name)
            self._capacity_queue.add(name)
            if self._amplifying:
                self._amplification_queue.add(name)

    def _queue_all_nodes(self) -> None:
        for each in (*self._nodes.all(), *self._metrics.all()):
            self._queue_node(each.name)

    def _node_changed(self, old: Object | None, new: Object | None) -> None:
        for each in filter(None, (old, new)):
            self._queue_node(each.name)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """Only the floor follows pods at once: a pod that holds lent resources has come or gone."""
        if not self._leading.is_set() or (old and new and old.metadata.uid == new.metadata.uid):
            return
        for pod in filter(None, (old, new)):
            if any(held_by([pod]).values()):
                self._capacity_queue.add(pod.spec.node_name)


def serve(options: argparse.Namespace, daemon: Daemon) -> None:
    manager = Manager(daemon, options)
    daemon.start()
    if not daemon.wait_until_synced():
        return
    manager.follow()
    if options.dry_run:
        manager.lead()
        daemon.stop.wait()
        return
    identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
    elector = Elector(daemon.client, options.namespace, LEASE_NAME, identity, options.lease_seconds)
    try:
        elector.run(daemon.stop, manager.lead)
    except LeadershipLostError as error:
        log.error("lost the Lease", extra={"error": error})
        os._exit(1)  # No draining: a write still under way could land after the next leader's.
    if daemon.drain():
        elector.release()


def main() -> None:
    options = parse_flags()
    run("koord-manager", options, partial(serve, options))


if __name__ == "__main__":
    main()
