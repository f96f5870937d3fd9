"""Both take a pod's key. They judge by the caches first, and read the whole pod only if it is a candidate."""

import time
from collections import Counter as Tally
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from prometheus_client import Counter, Gauge

from controllers.caches.pods import PodLoad
from controllers.profiles import missed, pending
from koord.admission.diff import json_patch
from koord.admission.editing import peek
from koord.admission.mutation import Facts, Settings, exemption
from koord.admission.profiles import Rule
from koord.api.core import Namespace, PriorityClass
from koord.api.meta import Json, convert
from koord.api.pod import Pod
from koord.kube.catalog import LiveCatalog
from koord.kube.client import Client, if_unchanged
from koord.kube.errors import ApiError, NotFoundError
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue

MISSED_NOW = Gauge("koord_manager_missed_pods", "Live pods that were admitted without the webhook.", ["profile"])
MISSED = Counter("koord_manager_pods_missed", "Pods found to have been admitted without the webhook.", ["profile"])
PATCHED = Counter(
    "koord_manager_pending_pods_patched", "Pending pods that the profile controller changed.", ["profile"]
)
_NAMESPACE_UNKNOWN = Requeue(2)  # Its watch is a moment behind that of the pods.
_MAX_CAUSE = 200


@dataclass(frozen=True)
class View:
    client: Client
    events: Recorder
    catalog: LiveCatalog
    namespaces: Informer[Namespace]
    priority_classes: Informer[PriorityClass]
    settings: Settings

    def whole(self, pod: Pod) -> Json | None:
        found = self.client.get_whole(Pod.KIND, pod.name, pod.metadata.namespace)
        return found if found and found["metadata"]["uid"] == pod.metadata.uid else None

    def is_exempt(self, namespace: Namespace) -> bool:
        return bool(exemption(namespace.name, namespace.metadata.labels, self.settings))


@dataclass
class TokenBucket:
    per_second: float
    burst: int
    clock: Callable[[], float] = time.monotonic
    _full_at: float = float("-inf")

    def take(self) -> float:
        """Zero if there was a token, or else the seconds until there is one."""
        now = self.clock()
        full_at = max(self._full_at, now) + 1 / self.per_second
        if (wait := full_at - now - self.burst / self.per_second) > 1e-9:
            return wait
        self._full_at = full_at
        return 0.0


@dataclass
class PendingPods:
    view: View
    unplaced: Informer[Pod]
    manage_all: bool
    bucket: TokenBucket
    sleep: Callable[[float], object]

    def reconcile(self, key: str) -> Requeue | None:
        view = self.view
        if (pod := self.unplaced.get(key)) is None or pod.metadata.deletion_timestamp:
            return None
        if (namespace := view.namespaces.get(pod.metadata.namespace)) is None:
            return _NAMESPACE_UNKNOWN
        catalog, labels = view.catalog.get(), namespace.metadata.labels
        if view.is_exempt(namespace) or not pending.due(pod, labels, catalog, manage_all=self.manage_all):
            return None
        if wait := self.bucket.take():
            self.sleep(wait)  # With the one worker, so that a long queue does not spin.
            return Requeue(0)
        if (whole := view.whole(pod)) is None or (pod := convert(whole, Pod)).spec.node_name:
            return None
        # One write for each profile, so that what is refused of one costs the others nothing.
        rules = pending.due(pod, labels, catalog, manage_all=self.manage_all)
        return Requeue(0) if any(self._apply(rule, pod, whole) for rule in rules) else None

    def _apply(self, rule: Rule, pod: Pod, whole: Json) -> bool:
        """Whether it changed the pod."""
        gates, spec_refused = self.view.settings.gates, ""
        while True:
            edit = pending.edit(whole, rule, gates, spec_refused=spec_refused)
            try:
                self._write(rule, pod, whole, edit)
            except ApiError as error:
                if not error.is_refusal:
                    raise
                if edit.pod["spec"] != whole["spec"]:
                    spec_refused = str(error)[:_MAX_CAUSE]
                    continue
                notice = Notice("ProfileNotApplied", f"ClusterColocationProfile {rule.name} is refused: {error}")
                edit = pending.Edit(whole, False, (notice,))
            self.view.events.report(pod, f"profile {rule.name}", edit.notices)
            return edit.is_applied

    def _write(self, rule: Rule, pod: Pod, whole: Json, edit: pending.Edit) -> None:
        if not edit.is_applied:
            return
        guard = if_unchanged(peek(whole, "metadata")["resourceVersion"])
        try:
            self.view.client.patch(pod, [guard, *json_patch(whole, edit.pod)])
        except NotFoundError:
            return
        message = f"ClusterColocationProfile {rule.name} was applied while the pod waited"
        self.view.events.emit(pod, Notice("ProfileApplied", message, warning=False))
        PATCHED.labels(rule.name).inc()


@dataclass
class MissedPods:
    """A pod is judged when it is first seen, and then counts until it ends. It needs one worker."""

    view: View
    find: Callable[[str], PodLoad | None]
    _found: dict[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)  # The UID and profiles, by key.
    _tally: Tally[str] = field(default_factory=Tally)

    def counts(self, key: str) -> bool:
        return key in self._found

    def reconcile(self, key: str) -> Requeue | None:
        view, pod = self.view, self.find(key)
        if key in self._found:
            if pod is not None and pod.uid == self._found[key][0]:
                return None
            self._count(self._found.pop(key)[1], -1)
        if pod is None or pod.labels is None:
            return None
        if (namespace := view.namespaces.get(key.partition("/")[0])) is None:
            return _NAMESPACE_UNKNOWN
        catalog = view.catalog.get()
        if view.is_exempt(namespace) or not (rules := missed.in_force(pod, namespace, catalog)):
            return None
        facts = Facts(namespace.name, namespace.metadata.labels, catalog, view.priority_classes.get, lambda _: 0)
        if (whole := view.whole(pod.reference())) and (miss := missed.miss(whole, rules, facts, view.settings)):
            self._found[key] = (pod.uid, miss.profiles)
            self._count(miss.profiles, +1)
            view.events.emit(pod.reference(), Notice("ProfileMissed", miss.message))
        return None

    def _count(self, profiles: Sequence[str], step: int) -> None:
        for name in profiles:
            self._tally[name] += step
            MISSED.labels(name).inc(max(step, 0))
            MISSED_NOW.labels(name).set(self._tally[name])
            if not self._tally[name]:
                del self._tally[name]
                MISSED_NOW.remove(name)
