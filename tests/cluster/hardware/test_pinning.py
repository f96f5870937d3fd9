"""Pinning from end to end: the webhook, the scheduler, the agent, and what the kernel tells each pod."""

import json
import os
from pathlib import Path

import pytest

from koord.api import names
from koord.api.cpuset import parse_cpuset
from tests.builders import GI, QOS, container, pod_in
from tests.cluster.actions import (
    IS_V2,
    OURS,
    apply,
    cgroup_of,
    events,
    features,
    fetch,
    limits,
    our_pods,
    restart,
    running_pod,
)
from tests.support import eventually, get, koordctl, kubectl, require, run

pytestmark = pytest.mark.real_nodes

ALL = frozenset(os.sched_getaffinity(0))
ONE_CPU = {"cpu": "1", "memory": "64Mi"}
AGENT = f"--as=system:serviceaccount:{OURS}:koordlet"


@pytest.fixture(autouse=True)
def _node():
    """One CPU is half of a small node, which a scheduler that goes by load would refuse while the sandbox starts."""
    require(len(ALL) > 1, "two CPUs")
    eventually(topology)
    kubectl("annotate", "node/node1", f'{names.USAGE_THRESHOLDS}={{"usageThresholds": {{"cpu": 0}}}}')
    yield
    kubectl("annotate", "node/node1", f"{names.USAGE_THRESHOLDS}-")


def topology():
    return next(iter(get("noderesourcetopologies")["items"]), None)


def said(key):
    return json.loads(topology()["metadata"]["annotations"][key])


def pool(key):
    return parse_cpuset(",".join(each["cpuset"] for each in said(key)))


def start(namespace, name, qos=None, requests=None, limits=None, **fields):
    app = container(requests=requests, limits=limits, command=["sleep", "600"])
    apply(pod_in(namespace, app, name=name, labels={QOS: qos} if qos else None, **fields))
    return running_pod(namespace, f"--field-selector=metadata.name={name}")


def cpus_of(pod, name="app"):
    """Those that the kernel lets its process run on."""
    members = f"/sys/fs/cgroup/{'' if IS_V2 else 'cpuset'}/{cgroup_of(pod, name)}/cgroup.procs"
    status = run("on-node", "node1", "sh", "-c", f"grep Cpus_allowed_list /proc/$(head -1 {members})/status").stdout
    return parse_cpuset(status.partition(":")[2])


def end(pod):
    kubectl("delete", "pod", "--now", "-n", pod["metadata"]["namespace"], pod["metadata"]["name"])


def test_the_node_reports_its_cpus_and_its_own_memory_and_does_so_again_if_the_report_is_deleted():
    found = topology()
    metadata = found["metadata"]

    detail = json.loads(metadata["annotations"][names.CPU_TOPOLOGY])["detail"]
    memory = sum(
        int(its["capacity"]) for zone in found["zones"] for its in zone["resources"] if its["name"] == "memory"
    )

    assert {each["id"] for each in detail} == ALL
    assert memory == pytest.approx(4 * GI, abs=1024)
    assert [each["uid"] for each in metadata["ownerReferences"]] == [get("node", "node1")["metadata"]["uid"]]
    assert json.loads(metadata["annotations"][names.KUBELET_CPU_POLICY]) == {"policy": "none"}
    eventually(lambda: "problem" not in features("node1")["NodeTopologyReport"])
    kubectl("delete", "noderesourcetopology/node1")
    assert eventually(topology)["metadata"]["uid"] != metadata["uid"]


def test_an_agent_may_not_report_on_another_node():
    other = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": "x"}}

    done = kubectl("create", "--dry-run=server", "-f", "-", AGENT, body=other, check=False)

    assert "only on its own node" in done.stderr


def test_an_lse_pod_runs_on_its_own_cpu_which_the_others_leave_and_regain(namespace):
    others = [start(namespace, "web", "LS", {"cpu": "10m"}), start(namespace, "job")]
    assert [cpus_of(each) for each in others] == [ALL, ALL]

    db = start(namespace, "db", "LSE", ONE_CPU, ONE_CPU, priorityClassName="koord-prod", schedulerName=names.SCHEDULER)

    own = parse_cpuset(json.loads(db["metadata"]["annotations"][names.RESOURCE_STATUS])["cpuset"])
    assert len(own) == 1
    eventually(lambda: cpus_of(db) == own)
    others.append(start(namespace, "late", requests={"cpu": "10m"}))
    eventually(lambda: [cpus_of(each) for each in others] == [ALL - own] * 3)
    eventually(lambda: {limits(db)[0], limits(db, "app")[0]} <= {"-1", "max"})
    eventually(lambda: pool(names.SHARED_POOLS) == pool(names.BATCH_POOLS) == ALL - own)
    assert eventually(lambda: events("db", "CPUSetBind", namespace)) == [f"the pod runs on CPUs {min(own)}"]
    assert "its own CPUs" in koordctl("explain", "pod", "db", "-n", namespace).stdout
    eventually(lambda: f"pinned {min(own)}" in koordctl("explain", "node", "node1").stdout)
    metrics = fetch(our_pods("koordlet")[0], 9316, "/metrics")
    assert f'koordlet_cpuset_share_pool_cpu_cores{{node="node1"}} {len(ALL) - 1}.0' in metrics

    end(db)

    eventually(lambda: [cpus_of(each) for each in others] == [ALL] * 3)
    eventually(lambda: pool(names.SHARED_POOLS) == ALL)


def test_acks_spelling_pins_a_container_that_keeps_its_quota_and_keeps_no_one_off(namespace):
    web = start(namespace, "web", "LS", {"cpu": "10m"})
    asked = {"annotations": {names.ACK_PINNING: "true"}, "schedulerName": names.SCHEDULER}

    pod = start(namespace, "ack", None, {"cpu": "100m"}, ONE_CPU, **asked)

    (zone,) = json.loads(pod["metadata"]["annotations"][names.ACK_CPUSET])["app"].values()
    eventually(lambda: cpus_of(pod) == set(map(int, zone["elems"])))
    assert (len(cpus_of(pod)), limits(pod, "app")[0], cpus_of(web)) == (1, "100000", ALL)


@pytest.fixture
def static_kubelet():
    file = Path(os.environ["KOORD_SANDBOX"], "node1/kubelet.json")
    first, state = json.loads(file.read_text()), "/var/lib/kubelet/cpu_manager_state"

    def switch(policy, **more):
        file.write_text(json.dumps(first | {"cpuManagerPolicy": policy, **more}))
        run("on-node", "node1", "rm", state)
        restart("node1-kubelet")
        eventually(lambda: run("on-node", "node1", "grep", policy, state, check=False).returncode == 0)
        eventually(lambda: said(names.KUBELET_CPU_POLICY)["policy"] == policy)

    try:
        switch("static", kubeReserved={"cpu": "10m"}, cpuManagerReconcilePeriod="1s")
        yield
    finally:
        kubectl("annotate", "node/node1", f"{names.NODE_RESERVATION}-")
        switch("none")


def test_beside_a_static_kubelet_containers_still_start_and_its_pinned_pod_is_left_alone(static_kubelet, namespace):
    first, agent = min(ALL), our_pods("koordlet")[0]
    db = start(namespace, "db", "LS", ONE_CPU, ONE_CPU)
    own = cpus_of(db)
    eventually(lambda: [each["cpuset"] for each in said(names.POD_CPU_ALLOCS)] == [str(min(own))])
    eventually(lambda: str(first) in said(names.KUBELET_CPU_POLICY).get("reservedCPUs", ""))
    assert len(own) == 1

    kubectl("annotate", "node/node1", f'{names.NODE_RESERVATION}={{"reservedCPUs": "{min(own)}"}}')
    eventually(lambda: features("node1")["CPUSetAllocator"]["mechanism"] == "cpuset")
    assert cpus_of(db) == own
    end(db)
    eventually(lambda: not said(names.POD_CPU_ALLOCS))
    eventually(lambda: cpus_of(agent, "koordlet") == ALL)  # The kubelet now asks for every CPU for a new container.

    pods = [start(namespace, "web", "LS", {"cpu": "10m"}), start(namespace, "job")]

    eventually(lambda: [cpus_of(each) for each in pods] == [ALL - own] * 2)
    assert [each["status"]["containerStatuses"][0]["restartCount"] for each in pods] == [0, 0]
    assert not events("web", "Failed", namespace) + events("job", "Failed", namespace)
