"""The addon's agent and a real kubelet. A tree stands in for sysfs, and the null and zero devices for the queues."""

import json
import os
from pathlib import Path

import pytest

from koord.api.names import DSA_QUEUE
from koordctl.addon.render import render_addon
from nodeagent.dsa.plugin import SOCKET_NAME
from nodeagent.dsa.queues import FILE_NAME, Queues
from tests.builders import EXAMPLES, container, pod_in
from tests.cluster.actions import OURS, allocatable, apply, features, fetch, our_pods, restart, running_pod
from tests.dsa_tree import Chip, DsaTree
from tests.support import eventually, get, koordctl, kubectl, run

pytestmark = pytest.mark.real_nodes

PLUGINS = "/var/lib/kubelet/device-plugins"
MINORS = {"wq0.0": "3", "wq0.1": "5"}
# The node's /dev is the host's, so a copy goes over it, in the node's own mount namespace.
_PRIVATE_DEV = """
    copy=/run/dsa-dev
    mkdir $copy; mount -t tmpfs tmpfs $copy; mount --make-private $copy
    cp -ax /dev/. $copy; mkdir -p $copy/dsa
    mknod -m 600 $copy/dsa/wq0.0 c 1 3; mknod -m 600 $copy/dsa/wq0.1 c 1 5
    for each in shm pts; do mount --rbind /dev/$each $copy/$each; done
    mount --make-rprivate $copy; mount --rbind $copy /dev
    umount -l $copy; rmdir $copy
"""


def on_node(script, **options):
    return run("on-node", "node1", "sh", "-ec", script, **options).stdout


def roll_out(spec):
    patch = [{"op": "replace", "path": "/spec/template/spec", "value": spec}]
    kubectl("patch", "daemonset/koordlet", "-n", OURS, "--type=json", "-p", json.dumps(patch))
    kubectl("rollout", "status", "daemonset/koordlet", "-n", OURS, "--timeout=180s")


def with_queues(spec, tree):
    """Adds what the addon adds for agent.dsaQueues=2, with the tree for /sys."""

    def rendered(count):
        (found,) = (each for each in render_addon({"agent": {"dsaQueues": count}}) if each["kind"] == "DaemonSet")
        return found["spec"]["template"]["spec"]

    plain, offering, spec = rendered(0), rendered(2), json.loads(json.dumps(spec))
    for volume in (each for each in offering["volumes"] if each not in plain["volumes"]):
        if (path := volume["hostPath"]["path"]).startswith("/sys/"):
            volume["hostPath"]["path"] = f"{tree.sys.parent}{path}"
        spec["volumes"].append(volume)
    for field in ("args", "volumeMounts"):
        new, old = offering["containers"][0][field], plain["containers"][0][field]
        spec["containers"][0][field] += [each for each in new if each not in old]
    return spec


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """An agent that shares its kernel sets nothing up, so it is given the queues and the record of an earlier run."""
    if os.environ.get("KOORD_SANDBOX_NODES") != "real":
        yield None  # The checks that come with every test then stop or skip it.
        return
    folder = tmp_path_factory.mktemp("dsa")
    tree = DsaTree(folder, Chip(numa_node=0))
    Queues(tree, folder).apply(2, is_held=False, now=0)
    before = get("daemonset/koordlet", "-n", OURS)["spec"]["template"]["spec"]
    on_node(f"cat >/run/koordinator/{FILE_NAME}", feed=(folder / FILE_NAME).read_text())
    on_node(_PRIVATE_DEV)
    try:
        roll_out(with_queues(before, tree))
        eventually(lambda: allocatable("node1").get(DSA_QUEUE) == 2)
        yield tree
    finally:
        on_node(f"umount -l /dev; rm /run/koordinator/{FILE_NAME}")
        roll_out(before)


def start(namespace, name, count=1):
    work = container(limits={DSA_QUEUE: count} if count else None, command=["sleep", "3600"])
    apply(pod_in(namespace, work, name=name, terminationGracePeriodSeconds=0))


def queues_of(namespace, name):
    """The minor number of each queue that it has, and can open."""
    running_pod(namespace, f"--field-selector=metadata.name={name}")
    script = 'for each in /dev/dsa/*; do [ ! -c $each ] || { : <>$each; stat -c "%n %T" $each; }; done'
    lines = kubectl("exec", "-n", namespace, name, "--", "sh", "-ec", script).stdout.splitlines()
    return {Path(path).name: minor for path, minor in map(str.split, lines)}


def test_each_pod_gets_a_queue_of_its_own_and_one_more_waits(tree, namespace):
    kubectl("apply", "-n", namespace, "-f", EXAMPLES / "manifests/dsa-queue.yaml")
    start(namespace, "second")
    start(namespace, "plain", 0)
    first, second = queues_of(namespace, "copier"), queues_of(namespace, "second")
    start(namespace, "third")

    assert (len(first), len(second), first | second) == (1, 1, MINORS)
    assert queues_of(namespace, "plain") == {}
    eventually(lambda: f"Insufficient {DSA_QUEUE}" in str(get("pod/third", "-n", namespace)["status"]))
    assert get("pod/third", "-n", namespace)["status"]["phase"] == "Pending"
    kubectl("delete", "pod/second", "-n", namespace, "--now")
    assert queues_of(namespace, "third") == second


def test_the_node_reports_its_queues_and_the_kubelet_knows_their_numa_node(tree, namespace):
    start(namespace, "both", 2)

    assert queues_of(namespace, "both") == MINORS
    entries = json.loads(on_node(f"cat {PLUGINS}/kubelet_internal_checkpoint"))["Data"]["PodDeviceEntries"]
    assert {node for each in entries if each["ResourceName"] == DSA_QUEUE for node in each["DeviceIDs"]} == {"0"}
    assert eventually(lambda: features("node1").get("DSA", {}).get("mechanism") == "work queues")
    assert "DSA: work queues" in koordctl("explain", "node", "node1").stdout
    assert 'koordlet_dsa_work_queues_offered{node="node1"} 2' in fetch(our_pods("koordlet")[0], 9316, "/metrics")


def test_after_a_restart_of_the_kubelet_a_pod_keeps_its_queue_and_another_gets_one(tree, namespace):
    def registrations():
        return kubectl("logs", "-n", OURS, "daemonset/koordlet", check=False).stdout.count("registered with the")

    start(namespace, "before")
    kept, count = queues_of(namespace, "before"), registrations()

    restart("node1-kubelet")
    eventually(lambda: registrations() > count, 120)
    eventually(lambda: allocatable("node1").get(DSA_QUEUE) == 2)
    start(namespace, "after")

    assert SOCKET_NAME in on_node(f"ls {PLUGINS}")
    assert (queues_of(namespace, "before"), kept | queues_of(namespace, "after")) == (kept, MINORS)


def test_the_queues_of_a_halted_device_are_not_allocatable(tree):
    tree.put("dsa0", state="halted")
    try:
        eventually(lambda: allocatable("node1")[DSA_QUEUE] == 0)
        assert get("node/node1")["status"]["capacity"][DSA_QUEUE] == "2"
    finally:
        tree.put("dsa0", state="enabled")
    eventually(lambda: allocatable("node1")[DSA_QUEUE] == 2)
