"""Nodes that exist only as API objects, for when real ones cannot be had. No container runs on them."""

import time
from contextlib import suppress
from dataclasses import dataclass

from koord.api.amounts import Amounts
from koord.api.core import Node
from koord.api.meta import Json, to_json
from koord.api.nodemetric import NodeMetric, NodeMetricStatus, NodeUsage, Usage
from koord.api.pod import Pod
from koord.api.times import format_time
from koord.kube.client import Client, path_of
from koord.kube.errors import KubeError

LABEL = "sandbox.koordinator.sh/simulated"
_CAPACITY = {"cpu": "2", "memory": "4Gi", "pods": "110"}
_USE = Usage.of(Amounts(millicores=100, bytes=512 * 2**20))
_HEARTBEAT_SECONDS = 5


@dataclass
class SimulatedNodes:
    client: Client
    names: list[str]

    def register(self) -> None:
        for name in self.names:
            labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", LABEL: "true"}
            status = {
                "capacity": _CAPACITY,
                "allocatable": _CAPACITY,
                "nodeInfo": {"kubeletVersion": self.client.server_version()},
            }
            self.client.create(Node, {"metadata": {"name": name, "labels": labels}, "status": status | _ready()})

    def run(self) -> None:
        beat_at = 0.0
        while self.names:
            with suppress(KubeError):
                due = time.monotonic() >= beat_at
                beat_at = time.monotonic() + _HEARTBEAT_SECONDS if due else beat_at
                for name in self.names:
                    self._play_kubelet(name, heartbeat=due)
                    self._play_agent(name, report=due)
            time.sleep(0.3)

    def _play_kubelet(self, name: str, *, heartbeat: bool) -> None:
        if heartbeat and (node := self.client.get(Node, name)):
            self.client.patch(node, {"status": _ready()}, subresource="status")
        for pod in self.client.list_all(Pod, fields=f"spec.nodeName={name}").items:
            if pod.metadata.deletion_timestamp:
                path = path_of(Pod.KIND, pod.metadata.namespace, pod.name)
                self.client.send("DELETE", path, body={"gracePeriodSeconds": 0})
            elif pod.status.phase == "Pending":
                self.client.patch(pod, {"status": {"phase": "Running"} | _ready("lastProbeTime")}, subresource="status")

    def _play_agent(self, name: str, *, report: bool) -> None:
        with suppress(KubeError):  # Without the addon there is no such kind.
            metric = self.client.get(NodeMetric, name)
            if metric and (report or metric.status.update_time is None):
                status = to_json(NodeMetricStatus(node_metric=NodeUsage(node_usage=_USE, system_usage=_USE)))
                self.client.patch(
                    metric, {"status": status | {"updateTime": format_time(time.time())}}, subresource="status"
                )


def _ready(time_field: str = "lastHeartbeatTime") -> Json:
    return {
        "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated", time_field: format_time(time.time())}]
    }
