"""From a profile to an enforced limit, with the examples that users copy."""

import json

import pytest

from koord.api import quantity
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, EXAMPLES, GI, MI, MID_CPU, MID_MEMORY, batch, container, raw_pod
from tests.cluster.actions import (
    OURS,
    allocatable,
    apply,
    cgroup_files,
    colocation_config,
    events,
    fetch,
    limits,
    our_pods,
    restart,
    running_pod,
    since,
    webhook_replicas_agree,
)
from tests.support import eventually, get, koordctl, kubectl, run

MANIFESTS = EXAMPLES / "manifests"
ENABLED = {"koordinator.sh/enable-colocation": "true"}


def batch_pod(namespace, cpu="100", memory="64Mi", **fields):
    work = container(limits=batch(cpu, memory), **fields)
    apply(raw_pod(work, labels=BE, metadata={"namespace": namespace}, nodeSelector={"kubernetes.io/hostname": "node2"}))
    return running_pod(namespace)


@pytest.fixture
def example_profile():
    rendered = koordctl("addon", "render", "-f", EXAMPLES / "colocation-profile.yaml").stdout
    kubectl("apply", "-f", "-", feed=rendered)
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "colocation", "labels": ENABLED}})
    webhook_replicas_agree(raw_pod(labels=ENABLED, metadata={"namespace": "colocation"}))
    yield
    kubectl("delete", "-f", "-", feed=rendered)
    kubectl("delete", "pods", "--all", "--now", "-n", "colocation")


def test_a_profile_makes_a_labelled_pod_a_running_batch_pod(lending, example_profile):
    kubectl("apply", "-f", MANIFESTS / "pods.yaml")

    pod, plain = (
        running_pod("colocation", f"--field-selector=metadata.name={name}") for name in ("labelled", "unlabelled")
    )

    assert pod["metadata"]["labels"] == ENABLED | BE | {
        "koordinator.sh/priority": "1000",
        "koordinator.sh/mutated": "true",
    }
    assert pod["metadata"]["annotations"]["koordinator.sh/intercepted"] == "true"
    fields = ("priorityClassName", "priority", "schedulerName", "terminationGracePeriodSeconds")
    assert [pod["spec"].get(field) for field in fields] == ["koord-batch", 5000, "koord-scheduler", 3]
    assert pod["spec"]["containers"][0]["resources"] == {
        "requests": batch("100", "64Mi"),
        "limits": batch("500", "128Mi"),
    }
    assert "selfLink" not in pod["metadata"]
    assert [plain["spec"].get(field) for field in fields] == [None, 0, "default-scheduler", 30]
    assert plain["spec"]["containers"][0]["resources"] == {"requests": {"cpu": "10m", "memory": "16Mi"}}
    assert "labels" not in plain["metadata"]
    assert list(plain["metadata"]["annotations"]) == ["kubectl.kubernetes.io/last-applied-configuration"]

    files = (EXAMPLES / "colocation-profile.yaml", MANIFESTS / "pods.yaml")
    foretold = json.loads(koordctl("explain", "pod", "-f", *files, "-o", "json").stdout)[0]["object"]
    assert foretold["metadata"]["labels"] == pod["metadata"]["labels"]
    assert foretold["metadata"]["annotations"].items() <= pod["metadata"]["annotations"].items()


def test_nodes_advertise_what_their_reports_leave_idle(lending):
    def follows_the_report():
        node, report = get("node", "node2")["status"], get("nodemetric", "node2")
        assert report["spec"]["metricCollectPolicy"]["aggregateDurationSeconds"] == 60
        used = report["status"]["nodeMetric"]["nodeUsage"]["resources"]
        cpu = quantity.milli(node["capacity"]["cpu"]) * 0.6 - quantity.milli(used["cpu"])
        memory = quantity.whole(node["capacity"]["memory"]) * 0.7 - quantity.whole(used["memory"])
        lent = allocatable("node2")
        assert (lent[BATCH_CPU], lent[BATCH_MEMORY]) == pytest.approx((cpu, memory), rel=0.15)
        assert (lent[MID_CPU], lent[MID_MEMORY]) == (0, 0)
        return quantity.whole(node["capacity"][BATCH_CPU]) == lent[BATCH_CPU]

    assert eventually(follows_the_report)


@pytest.mark.real_nodes
def test_a_deployment_labelled_be_runs_within_its_batch_limits(lending, namespace):
    kubectl("apply", "-n", namespace, "-f", MANIFESTS / "batch-deployment.yaml")

    pod = running_pod(namespace)

    assert "priorityClassName" not in pod["spec"]
    assert eventually(lambda: limits(pod, "work") == limits(pod) == ("100000", "1073741824"))
    scrape = fetch(our_pods("koordlet", pod["spec"]["nodeName"])[0], 9316, "/external-metrics")
    assert any(
        f'pod_uid="{pod["metadata"]["uid"]}"' in line and line.endswith(" 1000.0") for line in scrape.splitlines()
    )


@pytest.mark.real_nodes
def test_sidecars_and_init_containers_get_their_limits(lending, namespace):
    since(29, "Sidecars")
    kubectl("apply", "-n", namespace, "-f", MANIFESTS / "batch-sidecar.yaml")

    def initializing():
        pod = get("pod", "with-sidecar", "-n", namespace)
        return (
            pod
            if sum("running" in each["state"] for each in pod["status"].get("initContainerStatuses", [])) == 2
            else None
        )

    pod = eventually(initializing)
    assert eventually(lambda: limits(pod, "sidecar") == ("200000", str(2 * GI)))
    assert eventually(lambda: limits(pod, "init") == ("100000", str(GI)))
    assert limits(pod) == ("300000", str(3 * GI))

    kubectl("exec", "-n", namespace, "with-sidecar", "-c", "init", "--", "touch", "/tmp/go")
    pod = running_pod(namespace)
    assert eventually(lambda: limits(pod, "work") == ("10000", str(64 * MI)))


def test_a_pod_that_asks_for_more_than_is_lent_stays_pending(lending, namespace):
    just_over = int(quantity.milli(get("node", "node2")["status"]["capacity"]["cpu"]) * 0.6) + 1
    apply(raw_pod(container(requests=batch(str(just_over))), labels=BE, metadata={"namespace": namespace}))

    (condition,) = eventually(lambda: get("pod", "web", "-n", namespace)["status"].get("conditions"))

    assert f"2 Insufficient {BATCH_CPU}" in condition["message"]
    assert get("pod", "web", "-n", namespace)["status"]["phase"] == "Pending"


@pytest.mark.real_nodes
def test_a_busy_batch_pod_is_held_to_its_limit_and_measured_at_it(lending, namespace):
    kubectl(
        "annotate",
        "node/node2",
        "--overwrite",
        "node.koordinator.sh/colocation-strategy="
        + json.dumps({"metricReportIntervalSeconds": 5, "metricAggregateDurationSeconds": 5}),
    )
    batch_pod(namespace, "200", command=["timeout", "90", "sh", "-c", "while :; do :; done"])

    def measured():
        (entry,) = [
            each for each in get("nodemetric", "node2")["status"]["podsMetric"] if each["namespace"] == namespace
        ] or [None]
        return entry and 150 <= quantity.milli(entry["podUsage"]["resources"]["cpu"]) <= 230 and entry

    assert eventually(measured)["priority"] == "koord-batch"


@pytest.mark.real_nodes
def test_limits_come_back_after_an_outside_write_and_outlast_the_agent(lending, namespace):
    pod, wanted = batch_pod(namespace), ("10000", str(64 * MI))
    eventually(lambda: limits(pod, "app") == wanted)
    quota = cgroup_files(pod)[1]

    def record():
        return json.loads(run("on-node", "2", "cat", "/run/koordinator/restore.json").stdout)["files"]

    kubectl("delete", "pod", "-n", OURS, our_pods("koordlet", "node2")[0]["metadata"]["name"])
    assert limits(pod) == wanted
    assert record()[quota.removeprefix("/sys/fs/cgroup/")]["original"].split()[0] in ("-1", "max")

    run("on-node", "2", "sh", "-c", f"echo 90000 >{quota}")
    assert eventually(lambda: limits(pod) == wanted)


@pytest.mark.real_nodes
def test_a_running_pod_keeps_its_capacity_and_survives_a_kubelet_restart(lending, namespace):
    pod = batch_pod(namespace, "300")

    colocation_config({"enable": False})
    eventually(lambda: allocatable("node2").get(BATCH_CPU) == 300 and BATCH_CPU not in allocatable("node1"))
    restart("node2-kubelet")
    apply(raw_pod(name="after", metadata={"namespace": namespace}, nodeName="node2"))
    running_pod(namespace, "--field-selector=metadata.name=after")  # So the kubelet has admitted its pods again.

    now = get("pod", "web", "-n", namespace)["status"]
    assert (now["phase"], now["containerStatuses"][0]["containerID"]) == (
        "Running",
        pod["status"]["containerStatuses"][0]["containerID"],
    )
    kubectl("delete", "pod/web", "--now", "-n", namespace)
    assert eventually(lambda: BATCH_CPU not in allocatable("node2"))


@pytest.mark.real_nodes
def test_a_batch_pod_with_native_requests_gets_an_event(lending, namespace):
    batch_pod(namespace, requests={"cpu": "10m"})

    assert "Burstable" in eventually(lambda: events("web", "BatchPodNotBestEffort"))[0]
