"""The series of nearby memory access."""

from collections.abc import Collection

from prometheus_client import Counter, Gauge

from koord.api.pod import Pod
from nodeagent.locality.outcome import Run

RUNS = Counter("koordlet_memory_locality_runs", "Runs for a pod, by their result.", ["node", "result"])
MOVED = Counter("koordlet_memory_locality_moved_bytes", "By how much runs cut remote memory.", ["node"])
SECONDS = Counter("koordlet_memory_locality_seconds", "Time that runs took.", ["node"])
LOCAL = Gauge(
    "koordlet_memory_locality_local_ratio",
    "The share of a pod's memory that was local after its last run.",
    ["node", "pod_uid", "pod_name", "pod_namespace"],
)


class Figures:
    def __init__(self, node: str) -> None:
        self._node = node
        self._labels: dict[str, tuple[str, ...]] = {}  # By UID.

    def count(self, pod: Pod, run: Run, seconds: float) -> None:
        RUNS.labels(self._node, run.result).inc()
        MOVED.labels(self._node).inc(max(0, run.before.remote - run.after.remote))
        SECONDS.labels(self._node).inc(seconds)
        uid = pod.metadata.uid
        if (percent := run.after.percent) is None:
            self.keep_only(self._labels.keys() - {uid})
        else:
            self._labels[uid] = self._node, uid, pod.name, pod.metadata.namespace
            LOCAL.labels(*self._labels[uid]).set(percent / 100)

    def keep_only(self, uids: Collection[str]) -> None:
        for uid in self._labels.keys() - set(uids):
            LOCAL.remove(*self._labels.pop(uid))
