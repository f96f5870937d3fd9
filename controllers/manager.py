"""Which change wakes which controller."""

import argparse
import threading
import time
from functools import partial

from prometheus_client import REGISTRY

from controllers.caches.all import Caches
from controllers.caches.hardware import SeenTopology
from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.caches.reports import SeenMetric
from controllers.cleanup.reconciler import Removal
from controllers.config.source import ConfigSource
from controllers.devices.reconciler import NodeDevices
from controllers.live.reconciler import LiveStatus
from controllers.nodemetric.reconciler import NodeMetrics
from controllers.nodeslo.reconciler import NodeSLOs
from controllers.numainfo.reconciler import NumaInfo
from controllers.numainfo.store import Store
from controllers.overcommit.metrics import NodeFigures
from controllers.overcommit.reconciler import NodeCapacity
from controllers.profiles.watch import ProfileWatch
from controllers.ratios.reconciler import AMPLIFICATION_GATE, Ratios
from controllers.recommender.service import Recommender, delete_all
from controllers.version.reconciler import VersionSkew
from koord.api import device, lifecycle, names
from koord.api.core import ConfigMap
from koord.api.lifecycle import Lifecycle, Phase
from koord.config.sources import ACK_NAME, ACK_NAMESPACE
from koord.kube.client import Client
from koord.kube.queue import Reconcile, WorkQueue
from koord.runtime.daemon import Daemon

_ONLY_KEY = "cluster"
# Each waits for the API server most of the time. Capacity is what has to be quick.
_WORKERS = {"overcommit": 4, "nodemetric": 2, "nodeslo": 2, "ratios": 1, "devices": 2, "numainfo": 1}


class Manager:
    def __init__(self, daemon: Daemon, options: argparse.Namespace, writer: Client) -> None:
        """Every write but those of Events goes through `writer`."""
        self._daemon, self._writer, self._leading = daemon, writer, threading.Event()
        self._amplifying = options.feature_gates[AMPLIFICATION_GATE]
        self._numa_maps = Store(writer) if options.numa_config_maps else None
        self._caches = caches = Caches.of(daemon)
        is_on = options.numa_config_maps == "true"
        self._numa_info = NumaInfo(self._numa_maps, daemon.events, caches, is_on, time.monotonic)
        own = daemon.informer(
            ConfigMap, namespace=options.config_namespace or options.namespace, name=options.slo_config_name
        )
        ack = daemon.informer(ConfigMap, namespace=ACK_NAMESPACE, name=ACK_NAME)
        self._config = ConfigSource(own, ack, daemon.events, self._leading.is_set, self._queue_all_nodes)
        self._profiles = ProfileWatch(daemon, options, writer, caches.pods)
        self._live = None
        if options.live_changes:
            self._live = LiveStatus(
                daemon, writer, caches, options.namespace, is_enabled=options.live_changes == "true"
            )
        self._advises, self._recommender = options.recommender, None
        if self._advises == "true":
            self._recommender = Recommender(daemon, options, writer, lambda: self._phase is Phase.ACTIVE)
        self._queues = {name: WorkQueue(name) for name in (*_WORKERS, "config", "removal", "version")}
        for informer in (own, ack):
            informer.subscribe(lambda _old, _new: self._queues["config"].add(_ONLY_KEY))
        caches.nodes.subscribe(self._node_changed)
        caches.metrics.subscribe(self._metric_changed)
        caches.slos.subscribe(lambda old, new: self._queue(next(each.name for each in (old, new) if each), "nodeslo"))
        caches.pods.subscribe(self._pod_changed)
        caches.devices.subscribe(lambda old, new: self._queue(next(x.name for x in (old, new) if x), "devices"))
        caches.topologies.subscribe(self._topology_changed)
        markers = (lifecycle.NAME, lifecycle.PURGE_GUARD) if options.follow_lifecycle else ()
        self._markers = [daemon.informer(ConfigMap, namespace=options.namespace, name=name) for name in markers]
        self._phase = Phase.ABSENT if self._markers else Phase.ACTIVE
        if self._markers:
            self._markers[0].subscribe(self._marker_changed)
            self._markers[1].subscribe(lambda _old, _new: self._queues["removal"].add(_ONLY_KEY))

    def follow(self) -> None:
        self._config.reconcile(_ONLY_KEY)
        self._work("config", self._config.reconcile)

    def lead(self) -> None:
        self._leading.set()
        self._queues["config"].add(_ONLY_KEY)
        client, events, caches, config = self._writer, self._daemon.events, self._caches, self._config
        capacity = NodeCapacity(client, events, caches, config, time.time)
        REGISTRY.register(NodeFigures(capacity.standings))
        devices = NodeDevices(client, events, caches)
        REGISTRY.register(devices)
        self._queue_all_nodes()
        for name, reconcile in (
            ("overcommit", capacity.reconcile),
            ("nodemetric", NodeMetrics(client, caches, config).reconcile),
            ("nodeslo", NodeSLOs(client, caches, config).reconcile),
            ("ratios", Ratios(client, events, caches, config, self._amplifying).reconcile),
            ("devices", devices.reconcile),
            ("numainfo", self._numa_info.reconcile),
        ):
            for _ in range(_WORKERS[name]):
                self._work(name, self._while_active(reconcile))
        if self._markers:
            marker, guard = self._markers
            removal = Removal(
                client, events, marker, guard, caches, self._numa_maps, bool(self._advises), time.monotonic
            )
            self._work("removal", removal.reconcile)
            self._work("version", VersionSkew(client, events, marker).reconcile)
        if self._live:
            REGISTRY.register(self._live)
            self._daemon.spawn("cgroups", partial(self._live.queue.work, self._live.reconcile))
        self._profiles.lead(self._while_active)
        if self._advises:
            self._daemon.spawn(
                "recommender", self._recommender.run if self._recommender else partial(delete_all, client)
            )

    def _work(self, name: str, reconcile: Reconcile) -> None:
        self._daemon.spawn(name, partial(self._queues[name].work, reconcile))

    def _while_active(self, reconcile: Reconcile) -> Reconcile:
        """A controller that went on would put back what is being cleaned up."""
        return lambda key: reconcile(key) if self._phase is Phase.ACTIVE else None

    def _marker_changed(self, _old: ConfigMap | None, new: ConfigMap | None) -> None:
        before, self._phase = self._phase, Lifecycle.of(new).phase
        for name in ("removal", "version"):
            self._queues[name].add(_ONLY_KEY)
        if self._phase is not before:
            self._numa_info.forget()  # A cleanup may have deleted them.
            self._queue_all_nodes()
            self._profiles.offer_all()
            if self._recommender:
                self._recommender.resume()

    def _queue(self, node: str, *controllers: str) -> None:
        for name in controllers if self._leading.is_set() else ():
            self._queues[name].add(node)

    def _hurry(self, node: str) -> None:
        if self._leading.is_set():
            self._queues["overcommit"].add_urgent(node)

    def _queue_all_nodes(self) -> None:
        caches = self._caches
        for name in dict.fromkeys(
            each.name for each in (*caches.nodes.all(), *caches.metrics.all(), *caches.slos.all())
        ):
            self._queue(name, *_WORKERS)

    def _node_changed(self, old: SeenNode | None, new: SeenNode | None) -> None:
        if old and new and _settings_of(old) == _settings_of(new):  # Most often it is our own write.
            self._queue(new.name, "overcommit", "ratios", "devices")
        elif node := new or old:
            self._queue(node.name, *_WORKERS)

    def _metric_changed(self, old: SeenMetric | None, new: SeenMetric | None) -> None:
        for name in {each.name for each in (old, new) if each}:
            self._hurry(name)
            if not (old and new and old.spec == new.spec):
                self._queue(name, "nodemetric")
            if not (old and new and old.report and new.report and old.report.cpu == new.report.cpu):
                self._queue(name, "ratios")

    def _topology_changed(self, old: SeenTopology | None, new: SeenTopology | None) -> None:
        self._queue(next(each.name for each in (old, new) if each), "numainfo")

    def _pod_changed(self, old: PodLoad | None, new: PodLoad | None) -> None:
        """Only the floor follows pods at once: a pod that holds lent resources has come or gone."""
        for pod in (old, new):
            if pod is not None and pod.demand.borrows:
                self._hurry(pod.node_name)
            if pod is not None and pod.demand.devices:
                self._queue(pod.node_name, "devices")


def _settings_of(node: SeenNode) -> object:
    metadata = node.metadata
    return metadata.uid, metadata.labels, metadata.annotations | {names.ORIGIN_ALLOCATABLE: "", device.PUBLISHED: ""}
