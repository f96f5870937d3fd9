"""Memory, disk, cache and kernel settings, from the ConfigMap and annotations to real pods. No test loads a disk."""

import json
import re
from pathlib import Path

import pytest

from koord.api import names
from koordctl import yaml_text
from nodeagent.facts.host import SHARED_KERNEL
from tests.builders import EXAMPLES, MI, QOS, container, pod_in
from tests.cluster.actions import IS_V2, OURS, apply, events, features, running_pod
from tests.cluster.cgroup_state import ON_A_DISK, all_held_by, cgroups, disk, held, held_by
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

TIER = "kubepods/besteffort"
SERVICE = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "100m", "memory": "64Mi"}}


def start(namespace, work, **fields):
    apply(pod_in(namespace, work, nodeName="node2", labels={QOS: "LS"}, **fields))
    return running_pod(namespace)


def protects(pod, size):
    """v1 has only a soft limit on batch work. The newest kernels drop even that, and then the node has to say so."""
    if IS_V2:
        return held_by(pod, "app")["low"] == str(size)
    told = [*events("node2", "SettingIgnored"), *events("web", "AnnotationIgnored", pod["metadata"]["namespace"])]
    return held("node2", TIER)["soft"] == "0" or any(
        re.search("LimitPercent takes cgroup v2(;|$)", each) for each in told
    )


def test_until_an_administrator_allows_them_live_changes_change_nothing(namespace):
    change = {"containers": [{"name": "app", "cpu": "1", "memory": "128Mi"}]}
    pod = start(namespace, container(**SERVICE), annotations={names.LIVE_CHANGE: json.dumps(change)})

    apply(cgroups(namespace, "more", pod={"name": "web", **change}))

    status = eventually(lambda: get("cgroups/more", "-n", namespace).get("status"))
    assert (status["phase"], "liveChanges" in status["message"]) == ("Disabled", True)
    assert eventually(lambda: events("more", "LiveChangeDisabled", namespace)) == [status["message"]]
    assert "liveChanges is off" in eventually(lambda: events("web", "AnnotationIgnored", namespace))[0]
    assert {(each["cpu"], each["memory"]) for each in all_held_by(pod).values()} == {("10000", str(64 * MI))}
    kubectl("delete", "cgroups/more", "-n", namespace)


def test_memory_and_disk_settings_reach_a_pod_from_the_configmap_and_annotations_and_are_undone(settings, namespace):
    def annotate(*changes):
        kubectl("annotate", "pod/web", "-n", namespace, *changes)

    def state():
        return all_held_by(pod), held("node2", TIER)

    device, number = disk()
    work = container(**SERVICE, volumeMounts=[{"name": "data", "mountPath": "/data", "readOnly": True}])
    pod = start(namespace, work, volumes=[{"name": "data", "hostPath": {"path": ON_A_DISK}}])
    before = state()
    blocks = [{"type": "device", "name": device, "ioCfg": {"readBPS": 300 * MI, "writeIOPS": 20_000}}]
    classes = {
        "lsClass": {"memoryQOS": {"enable": True, "lowLimitPercent": 50}},
        "beClass": {"blkioQOS": {"enable": True, "blocks": blocks}},
    }

    settings(resource_qos={"clusterStrategy": classes})

    assert eventually(lambda: protects(pod, 16 * MI))
    assert eventually(lambda: held("node2", TIER).get("write_iops")) == f"{number} 20000"
    assert held("node2", TIER)["read_bps"] == f"{number} {300 * MI}"
    assert eventually(lambda: features("node2")["DiskQoS"]["mechanism"] == "throttle")
    settings()
    assert eventually(lambda: state() == before)

    ((_, application),) = yaml_text.load_documents((EXAMPLES / "memory-qos.yaml").read_text())
    (trait,) = application["spec"]["components"][0]["traits"]
    blocks = [
        {"type": "podvolume", "name": "data", "ioCfg": {"writeBPS": 200 * MI}},
        {"type": "device", "name": "/dev/none", "ioCfg": {"readBPS": MI}},
    ]
    annotate(
        f"{names.MEMORY_QOS}={json.dumps({'policy': 'auto'} | trait['properties'])}",
        f"{names.DISK_QOS}={json.dumps({'blocks': blocks})}",
    )

    assert eventually(lambda: protects(pod, 32 * MI))
    assert eventually(lambda: held_by(pod).get("write_bps")) == f"{number} {200 * MI}"
    assert eventually(lambda: "no block device '/dev/none'" in str(events("web", "AnnotationIgnored", namespace)))
    told = koordctl("explain", "pod", "web", "-n", namespace).stdout
    assert "DiskQoS" in told
    assert ("memory.low" if IS_V2 else "lowLimitPercent takes cgroup v2") in told
    annotate(f"{names.MEMORY_QOS}-", f"{names.DISK_QOS}-")
    assert eventually(lambda: state() == before)


def test_the_node_says_what_it_cannot_do_of_the_example_and_leaves_the_host_alone(settings):
    sysctl = Path("/proc/sys/vm/watermark_scale_factor")
    before = sysctl.read_text()

    done = kubectl("apply", "-f", EXAMPLES / "manifests/isolate-services.yaml")

    assert done.stderr == ""
    found = eventually(lambda: (now := features("node2"))["SystemConfig"].get("problem") and now)
    assert (found["SystemConfig"]["mechanism"], found["SystemConfig"]["problem"]) == ("off", SHARED_KERNEL)
    assert sysctl.read_text() == before
    assert found["MemoryQoS"]["mechanism"] != "off" or "cgroup v2" in found["MemoryQoS"]["problem"]
    assert "no block device '/dev/sdb'" in found["DiskQoS"].get("problem", "") or Path("/sys/block/sdb").exists()
    assert eventually(lambda: f"SystemConfig: {SHARED_KERNEL}" in events("node2", "SettingIgnored"))

    (explained,) = json.loads(koordctl("explain", "node", "node2", "-o", "json").stdout)
    why = explained["kernel"]["unavailable"]["resctrl"]
    assert why.startswith(("this CPU offers neither", "the CPU supports it, but", SHARED_KERNEL))
    assert why in found["CacheQoS"]["problem"]
    lines = koordctl("explain", "node", "node2").stdout.splitlines()
    assert {f"    resctrl is unavailable: {why}", "    SystemConfig: off", f"      {SHARED_KERNEL}"} <= set(lines)


def test_a_host_application_whose_path_leaves_the_cgroup_root_is_refused(settings):
    def listed():
        return [each["name"] for each in get("nodeslo/node2")["spec"].get("hostApplications", [])]

    good = {"applications": [{"name": "inside"}]}
    bad = {"applications": [{"name": "outside", "cgroupPath": {"parentDir": "..", "relativePath": "outside"}}]}
    why = "cgroupPath '../outside' is not a directory below its base"
    settings(host_application=good)
    eventually(lambda: listed() == ["inside"])

    patch = json.dumps({"data": {"host-application-config": json.dumps(bad)}})
    done = kubectl("patch", "configmap/slo-controller-config", "-n", OURS, "-p", patch)

    assert why in done.stderr
    selector = "--field-selector=involvedObject.name=slo-controller-config"
    assert eventually(lambda: any(why in each["message"] for each in get("events", "-n", OURS, selector)["items"]))
    assert listed() == ["inside"]
