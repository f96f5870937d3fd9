"""Nodes with no kubelet, and the pods and Reservations that a test puts on them."""

import json
from collections import Counter

from koord.api import names
from koord.api.core import Node
from koord.api.device import Device
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology
from koord.kube.client import path_of
from tests.builders import container, pod_in
from tests.cards import eight_cards, raw_device
from tests.cluster.actions import OURS
from tests.placing import cpus_of, raw_topology
from tests.support import eventually, kubectl

NAMESPACE, RESERVATION = "default", "kept"
_ANYWHERE = [{"operator": "Exists"}]  # No node here is ever ready.


class Scene:
    """Every pod requests one CPU, so pods are counted where CPUs are meant."""

    def __init__(self, client):
        self._client = client

    def add_nodes(self, **cpus):
        for name, count in cpus.items():
            room = {"cpu": str(count), "memory": "100Gi", "pods": "110", names.GPU_RATIO: "100k"}
            metadata = {"name": name, "labels": {"door": "open"}}
            self._client.create(Node, {"metadata": metadata, "status": {"capacity": room, "allocatable": room}})

    def add_hardware(self, node):
        """Eight CPUs, and eight cards."""
        self._client.create(NodeResourceTopology, raw_topology(node, cpus_of(cores=2)))
        self._client.create(Device, raw_device(eight_cards(), name=node))

    def add_pinned_pods(self, *pod_names):
        """Each has a card too. The node's totals of those are left far too large."""
        for name in pod_names:
            fields = {"name": name, "schedulerName": names.SCHEDULER, "tolerations": _ANYWHERE}
            app = container(limits={"cpu": "1", names.GPU_RATIO: "100"})
            self._client.create(Pod, pod_in(NAMESPACE, app, labels={names.QOS_CLASS: "LSE"}, **fields))

    def reserve(self, node, cpus, *, once):
        pod = {"nodeName": node, "tolerations": _ANYWHERE, "containers": [container(requests={"cpu": str(cpus)})]}
        owners = [{"labelSelector": {"matchLabels": {"role": "owner"}}}]
        spec = {"template": {"spec": pod}, "owners": owners, "allocateOnce": once}
        self._client.create(Reservation, {"metadata": {"name": RESERVATION}, "spec": spec})

    def wait_until_reserved(self):
        eventually(lambda: self.reservation()["phase"] == "Available")

    def reservation(self):
        return {"phase": "Pending"} | self._client.get_whole(Reservation.KIND, RESERVATION).get("status", {})

    def add_pods(self, *pod_names, **spec):
        """One whose name has "owner" in it runs only on the Reservation."""
        for name in pod_names:
            affinity = {names.RESERVATION_AFFINITY: json.dumps({"name": RESERVATION})}
            marks = {"labels": {"role": "owner"}, "annotations": affinity} if "owner" in name else {}
            fields = marks | spec | {"name": name, "schedulerName": names.SCHEDULER, "tolerations": _ANYWHERE}
            self._client.create(Pod, pod_in(NAMESPACE, container(requests={"cpu": "1"}), **fields))

    def add_pods_with_one_try(self, wire, *pod_names):
        """Their Bindings are stalled, and the scheduler will pick no node for them again."""
        wire.stall()
        self.add_pods(*pod_names, nodeSelector={"door": "open"})
        eventually(lambda: len(wire.stalled) == len(pod_names))
        kubectl("label", "nodes", "--all", "door-")

    def pods(self):
        return self._client.list_all(Pod, NAMESPACE).items

    def bound(self):
        return {each.name: each.spec.node_name for each in self.pods() if each.spec.node_name}

    def tally(self, part=""):
        """By node, how many of the pods with this in their names it has."""
        return Counter(node for name, node in self.bound().items() if part in name)

    def owners(self):
        return sorted(each.name for each in self.pods() if names.RESERVATION_ALLOCATED in each.metadata.annotations)

    def clear(self):
        for path in (path_of(Reservation.KIND), *(path_of(Pod.KIND, each) for each in (NAMESPACE, OURS))):
            self._client.send("DELETE", path, body={"gracePeriodSeconds": 0})
        for kind in (NodeResourceTopology, Device, Node):
            self._client.send("DELETE", path_of(kind.KIND))


def numbered(prefix, count):
    return [f"{prefix}-{number}" for number in range(count)]
