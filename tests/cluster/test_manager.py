import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, GI, batch, container, pod_in
from tests.cluster.actions import (
    OURS,
    STRATEGY,
    allocatable,
    apply,
    colocation_config,
    events,
    fetch,
    metric,
    our_pods,
    unchecked,
)
from tests.support import eventually, get, kubectl

OWN = {"name": "slo-controller-config", "namespace": OURS}


def capped(percent):
    return {"enable": True, "batchMemoryThresholdPercent": percent}


def lends_memory(percent):
    return eventually(lambda: allocatable("node2").get(BATCH_MEMORY) == int(4 * GI * (percent / 100)))


@pytest.fixture
def spare_node():
    """A node with no kubelet, whose reports the test writes."""
    capacity = {"cpu": "10", "memory": "10G"}
    node = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": "spare"},
        "status": {"capacity": capacity, "allocatable": capacity},
    }
    kubectl("create", "-f", "-", body=node)
    eventually(lambda: get("nodemetric", "spare"))

    def report(age):
        use = {"resources": {"cpu": "1", "memory": "1G"}}
        status = {"updateTime": f"{datetime.now(UTC) - age:%Y-%m-%dT%H:%M:%SZ}", "nodeMetric": {"systemUsage": use}}
        kubectl(
            "patch", "nodemetric/spare", "--subresource=status", "--type=merge", "-p", json.dumps({"status": status})
        )

    yield report
    kubectl("delete", "node/spare", "--ignore-not-found")


def test_bad_json_keeps_the_last_good_configuration_and_raises_one_event(lending):
    colocation_config(capped(10))
    lends_memory(10)

    with unchecked("vconfigmap"):
        eventually(lambda: colocation_config('{"enable": false,') is None)
    (message,) = eventually(lambda: events("ack-slo-config", "ColocationCfgUnmarshalFailed"))
    kubectl(
        "patch",
        "node/node2",
        "--subresource=status",
        "--type=merge",
        "-p",
        json.dumps({"status": {"allocatable": {BATCH_MEMORY: "1"}}}),
    )

    assert "truncated" in message
    assert lends_memory(10)


def test_our_config_map_wins_and_acks_is_the_fallback(lending):
    colocation_config(capped(10))
    colocation_config(capped(20), **OWN)
    try:
        assert lends_memory(20)
    finally:
        colocation_config(None, **OWN)
    assert lends_memory(10)

    kubectl("delete", "configmap/ack-slo-config", "-n", "kube-system")
    assert eventually(lambda: BATCH_CPU not in get("node", "node2")["status"]["capacity"])


def test_a_timer_withdraws_capacity_when_reports_stop(lending, spare_node):
    spare_node(timedelta(minutes=15) - timedelta(seconds=15))

    assert eventually(lambda: allocatable("spare").get(BATCH_CPU)) == 5000
    assert eventually(lambda: BATCH_CPU not in allocatable("spare"))
    assert "over 15 min old" in eventually(lambda: events("spare", "StaleMetrics"))[0]


def test_a_node_metric_comes_and_goes_with_its_node(spare_node):
    first = get("nodemetric", "spare")["metadata"]["uid"]
    kubectl("delete", "nodemetric/spare")
    assert eventually(lambda: get("nodemetric", "spare"))["metadata"]["uid"] != first

    kubectl("delete", "node/spare")

    assert eventually(lambda: kubectl("get", "nodemetric/spare", check=False).returncode == 1)


@pytest.mark.real_nodes
def test_one_of_two_replicas_leads_and_the_other_takes_over(lending):
    def leader():
        return get("lease", "koordinator-manager", "-n", OURS)["spec"].get("holderIdentity", "").partition("_")[0]

    first = leader()
    leading = {
        pod["metadata"]["name"]: 'koord_leader{lease="koordinator-manager"} 1.0' in fetch(pod, 8080, "/metrics")
        for pod in our_pods("koord-manager")
    }
    assert sorted(leading.values()) == [False, True]
    assert leading[first]

    kubectl("delete", "pod", first, "-n", OURS)
    colocation_config(capped(15))

    assert lends_memory(15)
    assert leader() != first
    kubectl("rollout", "status", "deployment/koord-manager", "-n", OURS)


def test_a_dry_run_logs_its_writes_stores_none_and_stops_cleanly(namespace, spare_node, tmp_path):
    spare_node(timedelta(0))
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": OWN | {"namespace": namespace}}
    apply(config | {"data": {"colocation-config": '{"enable": true}'}})
    command = [
        sys.executable,
        "-m",
        "controllers.main",
        "--dry-run",
        f"--config-namespace={namespace}",
        "--http-address=127.0.0.1:0",
    ]

    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log, env=os.environ) as manager:
        try:
            entry = eventually(
                lambda: next(
                    (
                        e
                        for e in map(json.loads, (tmp_path / "log").read_text().splitlines())
                        if e.get("node") == "spare"
                    ),
                    None,
                )
            )
        finally:
            manager.terminate()

    assert entry["resources"][BATCH_CPU] == 5000
    assert BATCH_CPU not in allocatable("spare")
    assert manager.returncode == 0


def test_a_bad_report_or_annotation_keeps_the_last_good_value_and_raises_one_event(lending, spare_node):
    reservation = "node.koordinator.sh/reservation"
    kubectl("annotate", "node/spare", f'{reservation}={{"reservedCPUs": "0-2"}}')
    spare_node(timedelta(0))
    assert eventually(lambda: allocatable("spare").get(BATCH_CPU) == 3000)

    kubectl("annotate", "--overwrite", "node/spare", f'{reservation}={{"reservedCPUs": "two"}}')
    for cpu in ("-1", "-2"):
        status = {"status": {"nodeMetric": {"systemUsage": {"resources": {"cpu": cpu}}}}}
        kubectl("patch", "nodemetric/spare", "--subresource=status", "--type=merge", "-p", json.dumps(status))
    colocation_config(capped(10))  # So that the node is written again.

    assert eventually(lambda: allocatable("spare")[BATCH_MEMORY] == 10**9)
    assert allocatable("spare")[BATCH_CPU] == 3500
    (refused,) = eventually(lambda: events("spare", "ReportRefused"))
    (ignored,) = eventually(lambda: events("spare", "SettingIgnored"))
    assert ("status.nodeMetric.systemUsage" in refused, reservation in ignored) == (True, True)


@pytest.mark.real_nodes
def test_the_figure_falls_when_a_pod_ends_that_held_it_up_without_a_write(lending, spare_node, namespace):
    def lends_with(threshold):
        kubectl("annotate", "--overwrite", "node/spare", f'{STRATEGY}={{"cpuReclaimThresholdPercent": {threshold}}}')

    spare_node(timedelta(0))
    eventually(lambda: allocatable("spare").get(BATCH_CPU) == 5000)
    holder = pod_in(
        namespace, container(limits=batch("5k")), labels=BE, nodeName="spare", tolerations=[{"operator": "Exists"}]
    )
    apply(holder)
    lends_with(58)
    eventually(
        lambda: (
            metric("koord-manager", "koord_manager_node_batch_term", node="spare", resource=BATCH_CPU, term="spare")
            == 4800
        )
    )
    assert allocatable("spare")[BATCH_CPU] == 5000

    kubectl("delete", "pod/web", "-n", namespace, "--force", "--grace-period=0")

    assert eventually(lambda: allocatable("spare")[BATCH_CPU] == 4800, 20)
