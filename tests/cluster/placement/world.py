"""Nodes, reports, pods and Reservations that a test makes up. No kubelet runs, so a pod is only ever bound."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from koord.api import names
from koord.api.core import Event, Node
from koord.api.device import Device
from koord.api.nodemetric import NodeMetric
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology
from koord.kube.client import path_of
from koord.kube.errors import ConflictError
from tests.builders import container, pod_in
from tests.cluster.actions import OURS
from tests.placing import raw_topology
from tests.support import eventually

OWNER = {"app": "owner"}
UNLIMITED = {names.USAGE_THRESHOLDS: '{"usageThresholds": {"cpu": 0, "memory": 0}}'}
SECONDS = 30  # Less than the node lifecycle controller leaves a silent node alone.


def soon(probe):
    return eventually(probe, SECONDS)


def condition(found, kind):
    return next((each for each in found.get("status", {}).get("conditions", ()) if each["type"] == kind), {})


class World:
    """Names of nodes and Reservations get a suffix, so that nothing that is late reaches the next test."""

    def __init__(self, client, namespace):
        self.client, self.namespace, self._suffix = client, namespace, uuid.uuid4().hex[:6]

    def post(self, path, body, **query):
        return json.loads(self.client.send("POST", path, query, body=body))

    def patch(self, kind, name, patch, subresource=""):
        path = path_of(kind.KIND, self.namespace, name, subresource)
        self.client.send("PATCH", path, body=patch, headers={"Content-Type": "application/merge-patch+json"})

    def delete(self, kind, name=""):
        """Without a name, all of the kind."""
        self.client.send("DELETE", path_of(kind.KIND, self.namespace, name))

    def clear(self):
        with ThreadPoolExecutor(8) as pool:  # The API server deletes a collection one by one.
            list(pool.map(self.client.delete, self.client.list_all(Pod, self.namespace).items))
        for kind in (Reservation, NodeResourceTopology, Device, Node):
            self.delete(kind)

    def node(self, name="node", *, cpu=10, used="0", labels=None, annotations=None, cordoned=False):
        """It has 100Gi, and has reported. The taint that it is born with goes last."""
        name, size = f"{name}-{self._suffix}", {"cpu": str(cpu), "memory": "100Gi", "pods": "250"}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        body = {"metadata": metadata | {"annotations": annotations}, "status": {"capacity": size, "allocatable": size}}
        self.client.create(Node, body | {"spec": {"unschedulable": cordoned}})
        with suppress(ConflictError):
            self.client.create(NodeMetric, {"metadata": {"name": name}, "spec": {}})
        self.report(name, used)
        self._heartbeat(name)
        self.patch(Node, name, {"spec": {"taints": None}})
        return name

    def topology(self, node, cpus=None, **fields):
        """As `raw_topology` makes it."""
        self.client.create(NodeResourceTopology, raw_topology(node, cpus, **fields))

    def _heartbeat(self, node):
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": moment(0)}
        self.patch(Node, node, {"status": {"conditions": [ready]}}, "status")

    def report(self, node, cpu, *, system="0"):
        use = {
            "nodeUsage": {"resources": {"cpu": cpu, "memory": "1Gi"}},
            "systemUsage": {"resources": {"cpu": system, "memory": "1Gi"}},
        }
        self.patch(NodeMetric, node, {"status": {"updateTime": moment(0), "nodeMetric": use}}, "status")

    def pod(self, name, cpu="1", *, resources=None, **fields):
        """It is estimated to use 85% of its CPU."""
        app = container(limits=resources) if resources else container(requests={"cpu": cpu})
        fields = {"schedulerName": names.SCHEDULER, "terminationGracePeriodSeconds": 0} | fields
        self.client.create(Pod, pod_in(self.namespace, app, name=name, **fields))
        return name

    def crowd(self, count, cpu, **fields):
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(lambda number: self.pod(f"one-of-{number}", cpu, **fields), range(count)))

    def get(self, pod):
        return self.client.get_whole(Pod.KIND, pod, self.namespace)

    def pods(self):
        return list(self.client.each_whole(Pod.KIND, self.namespace))

    def node_of(self, pod):
        return soon(lambda: self.get(pod)["spec"].get("nodeName"))

    def waits(self, pod, why):
        """Until the scheduler has tried it, and gives that reason."""

        def is_refused():
            found = self.get(pod)
            assert why in condition(found, "PodScheduled").get("message", ""), (found["spec"], found["status"])
            return "nodeName" not in found["spec"]

        return soon(is_refused)

    def settled(self):
        """The pods, once each is bound or has been refused by every node. On a busy machine a crowd takes long."""

        def all_tried():
            for node in self.client.list_all(Node).items:
                self._heartbeat(node.name)
            pods = self.pods()
            reasons = (condition(each, "PodScheduled").get("reason") for each in pods if "nodeName" not in each["spec"])
            return all(each == "Unschedulable" for each in reasons) and pods

        return eventually(all_tried, 4 * SECONDS)

    def reserve(self, cpu="10", *, name="room", template=None, annotations=None, **spec):
        """For pods with the labels OWNER. `template` is laid over its pod's spec."""
        name = f"{name}-{self._suffix}"
        pod = {"containers": [container(requests={"cpu": cpu})], **(template or {})}
        template = {"metadata": {"namespace": self.namespace}, "spec": pod}
        spec = {"template": template, "owners": [{"labelSelector": {"matchLabels": OWNER}}]} | spec
        self.client.create(Reservation, {"metadata": {"name": name, "annotations": annotations}, "spec": spec})
        return name

    def reserved(self, *arguments, **fields):
        self.status(name := self.reserve(*arguments, **fields), "Available")
        return name

    def reservation(self, name):
        return self.client.get_whole(Reservation.KIND, name)

    def status(self, reservation, phase):
        def reached():
            status = self.reservation(reservation).get("status", {})
            assert status.get("phase") == phase, status
            return status

        return soon(reached)

    def says(self, reservation, kind, reason, text=""):
        def said():
            found = condition(self.reservation(reservation), kind)
            assert found.get("reason") == reason and text in found.get("message", ""), found
            return found

        return soon(said)

    def stand_ins(self, reservation):
        mark = (names.RESERVATION_NAME, reservation)
        return [each for each in self.our_pods() if mark in each["metadata"].get("annotations", {}).items()]

    def our_pods(self):
        return list(self.client.each_whole(Pod.KIND, OURS))

    def events(self, found, reason):
        chosen = f"involvedObject.uid={found['metadata']['uid']},reason={reason}"
        return [each["message"] for each in self.client.each_whole(Event.KIND, fields=chosen)]


def drawn_on(pod):
    return json.loads(pod["metadata"].get("annotations", {}).get(names.RESERVATION_ALLOCATED, "{}")).get("name")


def moment(seconds_from_now):
    return datetime.fromtimestamp(time.time() + seconds_from_now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
