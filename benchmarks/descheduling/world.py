"""A simulated cluster, given to the planner as the JSON that its watches would bring."""

from typing import Any

from controllers.descheduler.config.document import Config
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.pods import Resident
from koord.api import names
from koord.api.amounts import Amounts
from koord.api.meta import Json, convert, to_json
from koord.api.nodemetric import Usage
from koord.api.times import format_time

LOW, HIGH = 45, 65
INTERVAL_SECONDS = 120


def config(migration: Json, load: Json) -> Config:
    """All that is not given has its default."""
    thresholds = {
        "lowThresholds": dict.fromkeys(names.NATIVE, LOW),
        "highThresholds": dict.fromkeys(names.NATIVE, HIGH),
    }
    blocks = [{"name": "MigrationController", "args": migration}, {"name": "LowNodeLoad", "args": thresholds | load}]
    profile = {"name": "main", "plugins": {"balance": {"enabled": [{"name": "LowNodeLoad"}]}}, "pluginConfig": blocks}
    return Config.of({"deschedulingInterval": f"{INTERVAL_SECONDS}s", "profiles": [profile]})


class World:
    def __init__(self) -> None:
        self.cluster = Cluster()
        self._feeds = {each.kind.KIND.name: each for each in self.cluster.feeds()}

    def add(self, kind: str, raw: Json) -> Any:
        feed = self._feeds[kind]
        feed.see(None, digest := feed.digest(convert(raw, feed.kind), None))
        return digest

    def node(self, name: str, size: Amounts, labels: dict[str, str] | None = None) -> None:
        status = {
            "allocatable": Usage.of(size).resources | {"pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name} | (labels or {})}
        self.add("Node", {"metadata": metadata, "status": status})

    def workload(self, name: str, namespace: str, replicas: int) -> None:
        metadata = {"name": name, "namespace": namespace, "uid": name}
        self.add("ReplicaSet", {"metadata": metadata, "spec": {"replicas": replicas}})

    def pod(
        self, key: str, workload: str, node: str, requests: Amounts, *, born: float, spec: Json | None = None
    ) -> Resident:
        namespace, _, name = key.partition("/")
        owner = {"kind": "ReplicaSet", "name": workload, "uid": workload, "controller": True}
        metadata = {
            "name": name,
            "namespace": namespace,
            "uid": key,
            "labels": {"app": workload},
            "ownerReferences": [owner],
        }
        app = {"name": "app", "resources": {"requests": Usage.of(requests).resources}}
        raw = {
            "metadata": metadata | {"creationTimestamp": format_time(born)},
            "spec": {"nodeName": node, "schedulerName": names.SCHEDULER, "containers": [app]} | (spec or {}),
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        }
        made: Resident = self.add("Pod", raw)
        return made

    def report(self, node: str, uses: dict[str, Amounts], *, now: float) -> None:
        pods = [
            dict(zip(("namespace", "name"), key.split("/"), strict=True)) | {"podUsage": to_json(Usage.of(use))}
            for key, use in uses.items()
        ]
        total = {"nodeUsage": to_json(Usage.of(sum(uses.values(), Amounts())))}
        status = {"updateTime": format_time(now), "nodeMetric": total, "podsMetric": pods}
        self.add("NodeMetric", {"metadata": {"name": node}, "status": status})
