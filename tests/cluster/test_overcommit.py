"""Lending on real nodes, as their use changes and their parts fail."""

import json
import os
import signal
from datetime import UTC, datetime

import pytest

from benchmarks.rig import any_fields_crd
from koord.api.amounts import Amounts
from koord.api.meta import convert
from koord.api.pod import Pod
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, EXAMPLES, GI, MI, batch, container, pod_in
from tests.cluster.actions import (
    OURS,
    agent_process,
    allocatable,
    apply,
    events,
    limits,
    metric,
    our_pods,
    restart,
    running_pod,
)
from tests.support import eventually, get, koordctl, kubectl, run

QUICK = {"enable": True, "metricReportIntervalSeconds": 5, "metricAggregateDurationSeconds": 5}
ON_NODE2 = {"nodeName": "node2", "terminationGracePeriodSeconds": 0}
FOR_EACH_TREE = (
    "cd /sys/fs/cgroup; for tree in $(test -e cgroup.controllers && echo . || echo cpuacct memory); do {}; done"
)


def formula():
    return json.loads(koordctl("explain", "node", "node2", "-o", "json").stdout)[0]


def survives_a_kubelet_restart(pod):
    namespace = pod["metadata"]["namespace"]
    restart("node2-kubelet")
    apply(pod_in(namespace, name="after", **ON_NODE2))
    running_pod(namespace, "--field-selector=metadata.name=after")  # So the kubelet has admitted its pods again.
    kubectl("delete", "pod/after", "-n", namespace)
    now = get("pod", pod["metadata"]["name"], "-n", namespace)["status"]
    return (now["phase"], now["containerStatuses"][0]["containerID"]) == (
        "Running",
        pod["status"]["containerStatuses"][0]["containerID"],
    )


@pytest.fixture
def borrower(settings, namespace):
    settings(colocation=QUICK | {"degradeTimeMinutes": 1})
    eventually(lambda: allocatable("node2").get(BATCH_CPU, 0) > 900)
    apply(pod_in(namespace, container(limits=batch("800", "64Mi")), name="borrower", labels=BE, **ON_NODE2))
    return running_pod(namespace)


@pytest.mark.real_nodes
def test_load_lowers_what_a_node_lends_but_not_below_its_pod_and_unloading_raises_it(namespace, borrower):
    spin = ["timeout", "120", "sh", "-c", "while :; do :; done"]
    apply(
        pod_in(
            namespace, container(requests={"cpu": "10m"}, limits={"cpu": "800m"}, command=spin), name="busy", **ON_NODE2
        )
    )

    def is_squeezed():
        found = formula()
        return found["terms"][BATCH_CPU]["spare"] < 700 and found["published"][BATCH_CPU] == 800

    assert eventually(is_squeezed)
    assert survives_a_kubelet_restart(borrower)

    kubectl("delete", "pod/busy", "-n", namespace)

    assert eventually(lambda: allocatable("node2")[BATCH_CPU] > 900)
    assert metric("koord-manager", "koord_manager_node_held", node="node2", resource=BATCH_CPU) == 800
    assert (
        metric("koord-manager", "koord_manager_node_batch_term", node="node2", resource=BATCH_MEMORY, term="capacity")
        == 4 * GI
    )


@pytest.mark.real_nodes
def test_without_its_agent_a_node_stops_lending_on_time_and_its_pod_survives(namespace, borrower):
    agent = agent_process("node2", "koordlet")
    os.kill(agent, signal.SIGSTOP)  # Killed, it would be back within seconds.
    try:
        eventually(lambda: allocatable("node2")[BATCH_CPU] == 800, 90)
        age = datetime.now(UTC) - datetime.fromisoformat(get("nodemetric/node2")["status"]["updateTime"])
        assert 60 <= age.total_seconds() < 65
        assert formula()["reason"] == "StaleMetrics"
        assert survives_a_kubelet_restart(borrower)
    finally:
        kubectl(
            "delete",
            "pods",
            "-n",
            OURS,
            "--selector=app.kubernetes.io/name=koordlet",
            "--field-selector=spec.nodeName=node2",
            "--now",
        )
    assert eventually(lambda: allocatable("node2")[BATCH_CPU] > 900)
    kubectl("rollout", "status", "daemonset/koordlet", "-n", OURS)


@pytest.mark.real_nodes
def test_a_mid_pod_runs_within_its_limits():
    kubectl("apply", "-f", EXAMPLES / "manifests/mid.yaml")
    try:
        pod = running_pod("default", "--field-selector=metadata.name=indexer")

        assert eventually(lambda: limits(pod, "work") == limits(pod) == ("10000", str(64 * MI)))
    finally:
        kubectl("delete", "-f", EXAMPLES / "manifests/mid.yaml")


def test_each_node_has_its_own_node_slo_and_an_edit_of_it_is_undone(settings):
    def burst(name):
        return get("nodeslo", name)["spec"]["cpuBurstStrategy"]

    only_node2 = {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node2"}}, "cpuBurstPercent": 200}
    settings(cpu_burst={"clusterStrategy": {"policy": "auto"}, "nodeStrategies": [only_node2]})

    assert eventually(lambda: (burst("node2")["policy"], burst("node2")["cpuBurstPercent"]) == ("auto", 200))
    assert eventually(lambda: (burst("node1")["policy"], burst("node1")["cpuBurstPercent"]) == ("auto", 1000))
    edit = {"spec": {"cpuBurstStrategy": {"policy": "none"}, "extensions": {"theirs": 1}}}
    kubectl("patch", "nodeslo/node2", "--type=merge", "-p", json.dumps(edit))
    assert eventually(lambda: burst("node2")["policy"] == "auto")
    assert get("nodeslo/node2")["spec"]["extensions"] == {"theirs": 1}


@pytest.mark.real_nodes
def test_a_host_application_is_measured_and_a_missing_one_is_named(settings):
    run("on-node", "2", "sh", "-c", FOR_EACH_TREE.format("mkdir $tree/db"))
    try:
        applications = [{"name": name, "cgroupPath": {"relativePath": name}} for name in ("db", "absent")]
        settings(colocation=QUICK, host_application={"applications": applications})

        (db,) = eventually(lambda: get("nodemetric/node2")["status"].get("hostApplicationMetric"))

        assert (db["name"], db["priority"], db["usage"]["resources"]["cpu"]) == ("db", "koord-prod", "0")
        wanted = "host application absent is not measured"  # The node keeps the Events of earlier tests.
        assert eventually(lambda: any(wanted in each for each in events("node2", "HostApplicationNotMeasured")))
    finally:
        run("on-node", "2", "sh", "-c", FOR_EACH_TREE.format("rmdir $tree/db"))


@pytest.mark.real_nodes
def test_normalization_goes_by_the_cpu_that_the_agent_reports(settings):
    model = get("nodemetric/node2")["status"]["cpuInfo"]["cpuModel"]
    ratios = dict.fromkeys(
        ("baseRatio", "hyperThreadEnabledRatio", "turboEnabledRatio", "hyperThreadTurboEnabledRatio"), 1.5
    )
    capped = QUICK | {"batchCPUThresholdPercent": 10}
    cores = allocatable("node2")["cpu"]

    settings(colocation=capped, cpu_normalization={"enable": True, "ratioModel": {model: ratios}})
    assert eventually(lambda: allocatable("node2").get(BATCH_CPU) == cores * 150)
    kubectl("annotate", "--overwrite", "node/node2", "node.koordinator.sh/cpu-normalization-ratio=oops")
    assert eventually(lambda: "1.50" in get("node/node2")["metadata"]["annotations"].values())
    settings(colocation=capped)

    assert eventually(lambda: allocatable("node2")[BATCH_CPU] == cores * 100)
    assert not [key for key in get("node/node2")["metadata"]["annotations"] if "/cpu-" in key]


def test_an_estimate_says_what_it_lacks_and_then_what_could_be_lent(namespace):
    """Custom resources stand in for metrics-server: they answer at its paths, and in its format."""
    lacking = koordctl("estimate", check=False)
    assert (lacking.returncode, lacking.stderr.count("\n"), "install metrics-server" in lacking.stderr) == (2, 1, True)
    api = {"apiVersion": "metrics.k8s.io/v1beta1"}
    crds = [
        any_fields_crd("metrics.k8s.io", "v1beta1", "NodeMetrics", namespaced=False, plural="nodes"),
        any_fields_crd("metrics.k8s.io", "v1beta1", "PodMetrics", namespaced=True, plural="pods"),
    ]
    apply(*crds, pod_in(namespace, container(requests={"cpu": "1", "memory": "1Gi"}), **ON_NODE2))
    figures = [
        api
        | {"kind": "NodeMetrics", "metadata": {"name": "node2"}, "usage": {"cpu": "500000000n", "memory": "1048576Ki"}},
        api
        | {
            "kind": "PodMetrics",
            "metadata": {"name": "web", "namespace": namespace},
            "containers": [{"usage": {"cpu": "1m"}}],
        },
    ]
    try:
        eventually(lambda: apply(*figures) is None)
        result = json.loads(koordctl("estimate", "-o", "json", "--memory-threshold=50").stdout)
        text = koordctl("estimate").stdout
    finally:
        kubectl("delete", "crd", *(each["metadata"]["name"] for each in crds))

    unmeasured, node2 = result["nodes"]
    agent = sum(Amounts.read(convert(each, Pod).spec.request).millicores for each in our_pods("koordlet", "node2"))
    assert (unmeasured["cpu"]["used"], node2["cpu"]["used"], node2["cpu"]["requested"]) == (None, 500, 1000 + agent)
    assert node2["cpu"]["lendable"] == pytest.approx(node2["cpu"]["capacity"] * 0.6 - 500 - agent, abs=1)
    assert result["total"] == {"cpu": node2["cpu"], "memory": node2["memory"]}
    assert "████░░░░░░░░░░░░  25%    1.0 GiB" in text
    assert "left out of the total" in text
