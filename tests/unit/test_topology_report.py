import json
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec import structs

from koord.api import crd, names
from koord.api.cpuset import parse_cpuset
from koord.api.meta import convert
from koord.api.topology import NodeResourceTopology
from nodeagent.facts import topology
from nodeagent.facts.host import Host
from nodeagent.facts.kubelet import Kubelet, KubeletFiles
from nodeagent.gates import ON_BY_DEFAULT
from nodeagent.topology import reporter
from nodeagent.topology.hardware import Hardware
from nodeagent.topology.report import WITHDRAWN, Report
from tests.builders import GI, node
from tests.snapshots import guaranteed, node_facts, snapshot, write_files

NODE = structs.replace(node(), metadata=structs.replace(node().metadata, uid="node-uid"))
STATE = json.dumps({"policyName": "static", "defaultCpuSet": "0-3", "entries": {"uid": {"a": "4-5", "b": "7"}}})


def host_at(root):
    return Host(root, root, root, shares_pids=False)


@pytest.fixture
def two_sockets(tmp_path):
    files = {}
    for cpu in range(8):
        zone, folder = cpu // 4, f"cpu/cpu{cpu}"
        files |= {
            f"{folder}/node{zone}/cpulist": "",
            f"{folder}/topology/physical_package_id": zone,
            f"{folder}/topology/thread_siblings_list": f"{cpu & ~1}-{cpu | 1}",
            f"{folder}/cache/index2/level": 2,
            f"{folder}/cache/index2/shared_cpu_list": cpu,
            f"{folder}/cache/index3/level": 3,
            f"{folder}/cache/index3/shared_cpu_list": f"{4 * zone}-{4 * zone + 3}",
            f"node/node{zone}/meminfo": f"Node {zone} MemTotal:   {32 * GI // 1024} kB",
            f"node/node{zone}/hugepages/hugepages-1048576kB/nr_hugepages": 2 * zone,
        }
    write_files(tmp_path / "devices/system", files)
    return tmp_path


def report_of(root, *pods, allowed="0-7", **fields):
    cpus = topology.read(root, parse_cpuset(allowed))
    given = replace(snapshot(*pods, cpus=8, **fields), topology=cpus, all_cpus=parse_cpuset(allowed))
    return Report.of(given, Hardware.read(host_at(root), cpus))


def said(report, key):
    return json.loads(report.annotations[key])


def allocatable(report):
    return {zone.name: {each.name: int(each.allocatable) for each in zone.resources} for zone in report.zones}


def pinned(name, qos, cpus):
    return guaranteed(name, qos=qos, annotations={names.RESOURCE_STATUS: json.dumps({"cpuset": cpus})})


def test_cpus_and_zones_are_those_of_the_machine(two_sockets):
    report = report_of(two_sockets)

    assert said(report, names.CPU_TOPOLOGY)["detail"][5] == {"id": 5, "core": 4, "socket": 1, "node": 1, "l3": 4}
    assert allocatable(report) == {
        "node-0": {"cpu": 4, "memory": 32 * GI},
        "node-1": {"cpu": 4, "memory": 30 * GI, "hugepages-1Gi": 2 * GI},
    }
    assert said(report, names.KUBELET_CPU_POLICY) == {"policy": "none"}


def test_a_machine_that_tells_nothing_is_one_zone(tmp_path):
    report = report_of(tmp_path)

    assert allocatable(report) == {"node-0": {"cpu": 8, "memory": 64 * GI}}
    assert said(report, names.CPU_TOPOLOGY)["detail"][3] == {"id": 3, "core": 3, "socket": 0, "node": 0}


def test_a_node_that_is_a_container_has_only_its_own_cpus_and_memory(two_sockets):
    report = report_of(two_sockets, allowed="1-2", facts=node_facts(8, memory=4 * GI))

    assert allocatable(report) == {"node-0": {"cpu": 2, "memory": 4 * GI}}
    assert [each["id"] for each in said(report, names.CPU_TOPOLOGY)["detail"]] == [1, 2]


def test_pools_lack_what_is_reserved_or_pinned_but_zones_do_not(two_sockets):
    given = {names.NODE_RESERVATION: '{"reservedCPUs": "0"}', names.SYSTEM_CPUS: '{"cpuset": "1"}'}
    pods = (pinned("a", "LSR", "2-3"), pinned("b", "LSE", "4-5"))

    report = report_of(two_sockets, *pods, facts=node_facts(8, annotations=given))

    assert said(report, names.SHARED_POOLS) == [{"socket": 1, "node": 1, "cpuset": "6-7"}]
    assert [each["cpuset"] for each in said(report, names.BATCH_POOLS)] == ["2-3", "6-7"]
    assert said(report, names.NODE_RESERVATION) == {"resources": {"cpu": "1000m"}, "reservedCPUs": "0"}
    assert said(report, names.SYSTEM_CPUS) == {"cpuset": "1", "cpusetExclusive": True}
    assert allocatable(report)["node-0"]["cpu"] == 4


def test_a_reserved_amount_keeps_pinned_pods_off_the_first_cpus_and_narrows_no_pool(two_sockets):
    facts = node_facts(8, annotations={names.NODE_RESERVATION: '{"resources": {"cpu": "1500m"}}'})

    report = report_of(two_sockets, facts=facts)

    assert said(report, names.NODE_RESERVATION)["reservedCPUs"] == "0-1"
    assert said(report, names.SHARED_POOLS)[0]["cpuset"] == "0-3"


def test_a_pod_that_the_kubelet_pinned_shows_its_static_policy(two_sockets):
    db = replace(guaranteed(), pinned_by_kubelet=frozenset({6, 7}))

    report = report_of(two_sockets, db, facts=node_facts(8, allocatable={"cpu": "7500m"}))

    assert said(report, names.KUBELET_CPU_POLICY) == {"policy": "static", "reservedCPUs": "0"}
    assert said(report, names.POD_CPU_ALLOCS) == [
        {"namespace": "default", "name": "db", "uid": db.uid, "cpuset": "6-7", "managedByKubelet": True}
    ]


def test_the_kubelets_folder_gives_its_policies_and_is_read_again_on_a_change(tmp_path):
    config = (
        "reservedSystemCPUs: 0,1\ncpuManagerPolicyOptions: {full-pcpus-only: 'true'}\n"
        "topologyManagerPolicy: single-numa-node\ntopologyManagerScope: pod"
    )
    write_files(tmp_path, {"cpu_manager_state": STATE, "config.yaml": config})
    files = KubeletFiles(tmp_path)

    first = files.read()

    assert first == Kubelet("static", {"uid": {4, 5, 7}}, {"full-pcpus-only": "true"}, {0, 1}, "SingleNUMANodePodLevel")
    assert files.read() is first
    write_files(tmp_path, {"cpu_manager_state": '{"policyName": "none"}'})
    assert (files.read().policy, files.read().wants_full_cores) == ("none", False)


@pytest.mark.parametrize(
    ("files", "policy", "problem"),
    [
        ({}, "", "cpu_manager_state cannot be read: No such file"),
        ({"cpu_manager_state": "[" * 9999}, "", "cpu_manager_state cannot be read"),
        ({"cpu_manager_state": STATE.replace("4-5", "x")}, "", "is not a list of CPUs"),
        ({"cpu_manager_state": STATE, "config.yaml": "a: [secret"}, "static", "config.yaml is ignored: it is not YAML"),
    ],
)
def test_a_file_that_cannot_be_read_is_reported(tmp_path, files, policy, problem):
    write_files(tmp_path, files)

    found = KubeletFiles(tmp_path).read()

    assert (found.policy, problem in found.problem) == (policy, True)


def test_only_what_differs_is_patched(two_sockets):
    report = report_of(two_sockets)
    found = convert(report.body(NODE), NodeResourceTopology)

    patch = report_of(two_sockets, pinned("a", "LSR", "2-3")).patch(found, NODE)

    assert report.patch(found, NODE) is None
    assert (list(patch), list(patch["metadata"]["annotations"])) == (["metadata"], [names.SHARED_POOLS])
    assert set(WITHDRAWN.patch(found, NODE)["metadata"]["annotations"].values()) == {None}


@pytest.mark.parametrize(
    ("labels", "gates", "is_leaving", "writes", "problem"),
    [
        pytest.param(None, ON_BY_DEFAULT, False, ["create"], "", id="creates it once"),
        pytest.param({names.MANAGED_BY: "Koordinator"}, ON_BY_DEFAULT, False, ["patch"], "", id="takes upstream's"),
        pytest.param({}, ON_BY_DEFAULT, False, [], "another exporter", id="leaves another exporter's"),
        pytest.param(None, ON_BY_DEFAULT, True, [], "", id="writes nothing while leaving"),
        pytest.param(None, (), False, [], "", id="makes none with the gate off"),
        pytest.param({names.MANAGED_BY: "Koordinator"}, (), False, ["patch"], "", id="but empties its own"),
    ],
)
def test_whose_object_is_written(tmp_path, monkeypatch, labels, gates, is_leaving, writes, problem):
    found = None if labels is None else convert({"metadata": {"name": "node1", "labels": labels}}, NodeResourceTopology)
    (synced := threading.Event()).set()
    monkeypatch.setattr(
        reporter, "Informer", lambda *_, **__: SimpleNamespace(run=0, synced=synced, only=lambda: found)
    )
    done, given, rounds = [], snapshot(cpus=2), iter([False] * 3 + [True])
    client = SimpleNamespace(create=lambda *_: done.append("create"), patch=lambda *_: done.append("patch"))
    errand = reporter.TopologyReporter(
        SimpleNamespace(
            daemon=SimpleNamespace(client=client, spawn=lambda *_, **__: None),
            options=SimpleNamespace(gates=gates, node_name="node1", host=host_at(tmp_path)),
            snapshot=lambda: given,
            node=lambda: NODE,
            is_leaving=lambda: is_leaving,
        )
    )

    errand.run(SimpleNamespace(wait=lambda _: next(rounds)))

    assert (done, errand.features[0].problem[:16]) == (writes, problem)


def test_the_crd_serves_both_versions_and_stores_the_one_that_others_do():
    versions = crd.definition(NodeResourceTopology)["spec"]["versions"]

    assert [(each["name"], each["storage"]) for each in versions] == [("v1alpha1", False), ("v1alpha2", True)]
    assert {"attributes", "topologyPolicies", "zones"} < set(versions[1]["schema"]["openAPIV3Schema"]["properties"])
