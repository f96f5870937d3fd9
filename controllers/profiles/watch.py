"""Which changes bring a pod before the two reconcilers."""

import argparse
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from controllers.caches.pods import PodLoad
from controllers.profiles import missed, pending
from controllers.profiles.reconcilers import MissedPods, PendingPods, TokenBucket, View
from koord.admission.mutation import Settings
from koord.api.core import Namespace, PriorityClass
from koord.api.pod import Pod
from koord.api.profile import ClusterColocationProfile
from koord.kube.catalog import LiveCatalog
from koord.kube.client import Client
from koord.kube.informer import Cache
from koord.kube.queue import Reconcile, WorkQueue
from koord.runtime import flags
from koord.runtime.daemon import Daemon

CONTROLLER_GATE = "ColocationProfileController"
_UNPLACED = "spec.nodeName=,status.phase=Pending"
_MAX_REMEMBERED = 50_000
_HANDOVER_SECONDS = 2.0  # A pod that gets a node leaves one cache a moment before or after it enters the other.


def add_flags(parser: argparse.ArgumentParser) -> None:
    prefix = "--colocation-profile"
    flags.add_switch(parser, f"{prefix}-reconcile-by-default", "apply every profile to pending pods, labelled or not")
    parser.add_argument(
        f"{prefix}-update-pod-qps", type=flags.positive, default=10, help="pending pods to patch a second"
    )
    parser.add_argument(f"{prefix}-update-pod-qps-burst", type=flags.positive, default=100, help="and at once")


class ProfileWatch:
    def __init__(
        self, daemon: Daemon, options: argparse.Namespace, writer: Client, placed: Cache[Pod, PodLoad]
    ) -> None:
        self._daemon, self._placed, self._leading = daemon, placed, threading.Event()
        self._seen_unplaced: OrderedDict[str, bool] = OrderedDict()
        self._patching = options.feature_gates[CONTROLLER_GATE]
        self._unplaced = daemon.informer(Pod, fields=_UNPLACED, index=lambda pod: pod.metadata.namespace)
        profiles, namespaces = daemon.informer(ClusterColocationProfile), daemon.informer(Namespace)
        self._catalog = LiveCatalog(profiles)
        settings = Settings(options.namespace, options.feature_gates)
        view = View(writer, daemon.events, self._catalog, namespaces, daemon.informer(PriorityClass), settings)
        bucket = TokenBucket(options.colocation_profile_update_pod_qps, options.colocation_profile_update_pod_qps_burst)
        manage_all = options.colocation_profile_reconcile_by_default
        self._pending = PendingPods(view, self._unplaced, manage_all, bucket, daemon.stop.wait)
        self._missed = MissedPods(view, self._find)
        self._pending_queue, self._missed_queue = WorkQueue("pending-pods"), WorkQueue("missed-pods")
        placed.subscribe(self._pod_came_or_went)
        self._unplaced.subscribe(lambda old, new: self._pod_came_or_went(_load(old), _load(new)))
        self._unplaced.subscribe(lambda _old, new: self._offer([new] if new else []))
        namespaces.subscribe(lambda _old, new: self._offer(self._unplaced.indexed(new.name) if new else []))
        profiles.subscribe(self._profile_changed)

    def lead(self, while_active: Callable[[Reconcile], Reconcile]) -> None:
        self._leading.set()
        self._daemon.spawn("missed-pods", partial(self._missed_queue.work, self._missed.reconcile))
        self._daemon.spawn("pending-pods", partial(self._pending_queue.work, while_active(self._pending.reconcile)))
        for pod in (*self._placed.all(), *map(PodLoad.of, self._unplaced.all())):
            self._pod_came_or_went(None, pod)
        self.offer_all()

    def offer_all(self) -> None:
        self._offer(self._unplaced.all())

    def _offer(self, pods: list[Pod]) -> None:
        for pod in pods if self._patching and self._leading.is_set() else ():
            self._pending_queue.add(pod.key)

    def _profile_changed(self, _old: ClusterColocationProfile | None, new: ClusterColocationProfile | None) -> None:
        rule = new and self._catalog.rule(new.name)
        if rule and pending.is_managed(rule, manage_all=self._pending.manage_all):
            self.offer_all()

    def _find(self, key: str) -> PodLoad | None:
        return self._placed.get(key) or _load(self._unplaced.get(key))

    def _pod_came_or_went(self, old: PodLoad | None, new: PodLoad | None) -> None:
        if not self._leading.is_set() or (old and new and old.uid == new.uid):
            return
        if old is not None and self._may_be_missed(old):
            self._missed_queue.add(old.key, after_seconds=_HANDOVER_SECONDS)
        if new is not None and self._is_first_sight(new) and self._may_be_missed(new):
            self._missed_queue.add(new.key)

    def _is_first_sight(self, pod: PodLoad) -> bool:
        """One that gets a node is not judged again, as its labels may have been edited while it waited."""
        if pod.node_name:
            return self._seen_unplaced.pop(pod.uid, True)
        self._seen_unplaced[pod.uid] = False
        if len(self._seen_unplaced) > _MAX_REMEMBERED:
            self._seen_unplaced.popitem(last=False)
        return True

    def _may_be_missed(self, pod: PodLoad) -> bool:
        if self._missed.counts(pod.key):
            return True
        return pod.labels is not None and bool(self._catalog.get().select_anywhere(missed.labels_of(pod)))


def _load(pod: Pod | None) -> PodLoad | None:
    return None if pod is None else PodLoad.of(pod)
