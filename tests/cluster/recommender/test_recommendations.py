"""`make test-recommender`: the addon is told of a Prometheus that only one test starts."""

import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import any_fields_crd
from koord.api.amounts import Amounts
from koord.api.times import format_time
from koordctl.recommend.patches import APPLY
from koordctl.sandbox.node import CONTROL_PLANE_IP
from tests import prometheus
from tests.builders import EXAMPLES, GI, MI, container, pod_in
from tests.cluster.actions import FAST_REPORTS, OURS, STRATEGY, apply, events, fetch, our_pods
from tests.support import eventually, get, koordctl, kubectl, run

pytestmark = pytest.mark.real_nodes
ACK, UPSTREAM = "recommendations.autoscaling.alibabacloud.com", "recommendations.analysis.koordinator.sh"
DAY = 86400
# Its limit holds it to a fifth of a core, and it holds 60 MiB.
BUSY = container(
    requests={"cpu": "200m", "memory": "1Gi"},
    limits={"cpu": "200m"},
    command=["sh", "-c", "dd if=/dev/zero bs=1M count=60 of=/dev/shm/held; timeout 900 sh -c 'while :; do :; done'"],
)


def workload(namespace, *containers, kind="Deployment", name="web"):
    spec = {"containers": containers or [container()], "terminationGracePeriodSeconds": 1}
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": spec | {"nodeSelector": {"kubernetes.io/hostname": "node2"}},
    }
    metadata = {"name": name, "namespace": namespace}
    apply(
        {
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": metadata,
            "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
        }
    )
    return get(kind, name, "-n", namespace)["metadata"]["uid"]


@pytest.fixture(scope="module", autouse=True)
def _fast_reports():
    kubectl("annotate", "nodes", "--all", "--overwrite", f"{STRATEGY}={FAST_REPORTS}")


@pytest.fixture
def covered(namespace):
    spec = {"controllerKind": ["Deployment", "StatefulSet", "DaemonSet"], "enabledNamespaces": [namespace]}
    kind = {"apiVersion": "autoscaling.alibabacloud.com/v1alpha1", "kind": "RecommendationProfile"}
    apply(kind | {"metadata": {"name": namespace}, "spec": spec})
    yield namespace
    kubectl("delete", "recommendationprofile", namespace, "--ignore-not-found")


def ask(namespace, name, **target):
    kind = {"apiVersion": "analysis.koordinator.sh/v1alpha1", "kind": "Recommendation"}
    apply(kind | {"metadata": {"name": name, "namespace": namespace}, "spec": {"target": target}})


def status(namespace, name, kind=ACK):
    return get(kind, name, "-n", namespace).get("status", {})


def advice(namespace, name, kind=ACK):
    found = status(namespace, name, kind)
    listed = found.get("recommendResources", {}).get("containerRecommendations")
    return (listed or found.get("podStatus", {}).get("containerStatuses") or [None])[0]


def reasons(namespace, name, kind=ACK):
    return {each["type"]: each["reason"] for each in status(namespace, name, kind).get("conditions", ())}


def stored(namespace, uid):
    return json.loads(get("recommendationcheckpoint", uid, "-n", namespace)["data"]).get("containers", {})


def ours(namespace):
    return kubectl("get", f"{ACK},recommendationcheckpoints", "-n", namespace, "-o", "name").stdout.split()


def leader():
    return get("lease", "koordinator-manager", "-n", OURS)["spec"].get("holderIdentity", "").partition("_")[0]


def change_leader():
    before = leader()
    kubectl("delete", "pod", before, "-n", OURS)
    eventually(lambda: leader() not in (before, ""))


def test_advice_follows_real_use_and_outlasts_a_rollout_and_a_leader_but_not_its_workload(covered):
    uid = workload(covered, BUSY)
    ask(covered, "named", type="workload", workload={"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"})
    ask(covered, "selected", type="podSelector", podSelector={"matchLabels": {"app": "web"}})

    def is_close(name=uid, kind=ACK):
        found = advice(covered, name, kind)
        assert found
        target = Amounts.of(found.get("target") or found["resources"])
        assert 200 <= target.millicores <= 290
        assert 60 * MI <= target.bytes <= 80 * MI
        return True

    eventually(lambda: stored(covered, uid).get("app", {}).get("seenSeconds", 0) > 40 and is_close(), 120)
    assert all(eventually(lambda name=name: is_close(name, UPSTREAM)) for name in ("named", "selected"))
    made = get(ACK, "-n", covered, "-l", "alpha.alibabacloud.com/recommendation-workload-name=web")["items"]
    assert [each["spec"]["workloadRef"] for each in made] == [
        {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    ]
    assert reasons(covered, uid)["LowConfidence"] == "ShortHistory"
    assert "ShortHistory" in kubectl("get", "advice", "-n", covered).stdout
    (pod,) = (each for each in our_pods("koord-manager") if each["metadata"]["name"] == leader())
    families = {each.name: each for each in text_string_to_metric_families(fetch(pod, 9326, "/all-metrics"))}
    samples = families["slo_manager_recommender_recommendation_workload_target"].samples
    assert [each.value for each in samples if each.labels["recommendation_name"] == uid] == [
        pytest.approx(0.245, abs=0.045),
        pytest.approx(70 * MI, abs=10 * MI),
    ]

    rows = json.loads(koordctl("recommend", "-n", covered, "-o", "json").stdout)
    assert [(each["workload"], each["tooLittle"]) for each in rows] == [("web", ["cpu"]), ("selected", [])]
    assert rows[0]["saving"]["memory"] == GI - rows[0]["memory"]
    assert "app should request" in koordctl("explain", "recommendation", "deploy/web", "-n", covered).stdout

    # The new pods idle, so only the old history can keep the advice up.
    seen = stored(covered, uid)["app"]["seenSeconds"]
    idle = json.dumps({"spec": {"template": {"spec": {"containers": [{"name": "app", "command": ["sleep", "900"]}]}}}})
    kubectl("patch", "deployment/web", "-n", covered, "-p", idle)
    kubectl("rollout", "status", "deployment/web", "-n", covered)
    change_leader()
    seen = max(seen, stored(covered, uid)["app"]["seenSeconds"])
    kubectl("delete", ACK, uid, "-n", covered)
    eventually(lambda: stored(covered, uid)["app"]["seenSeconds"] > seen + 5)
    assert Amounts.of(eventually(lambda: advice(covered, uid))["originalTarget"]).millicores >= 180
    assert Amounts.of(advice(covered, uid)["target"]).bytes >= 60 * MI

    for _ in range(2):  # The second is from the same field manager.
        run(*APPLY.split(), feed=koordctl("recommend", "-n", covered, "web", "-o", "patch").stdout)
    (patched,) = get("deployment/web", "-n", covered)["spec"]["template"]["spec"]["containers"]
    assert Amounts.of(patched["resources"]["requests"]).bytes <= 80 * MI
    assert (patched["command"], patched["resources"]["limits"]) == (
        ["sleep", "900"],
        {"cpu": patched["resources"]["requests"]["cpu"]},
    )

    kubectl("delete", "deployment/web", "-n", covered)
    kubectl("delete", UPSTREAM, "selected", "-n", covered)
    assert eventually(lambda: not ours(covered))
    assert eventually(lambda: reasons(covered, "named", UPSTREAM).get("NoObjectsMatched"))
    assert advice(covered, "named", UPSTREAM) is None


def test_an_oom_kill_raises_the_advice_above_the_limit(covered):
    uid = workload(
        covered,
        container(limits={"memory": "32Mi"}, command=["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]),
    )

    found = eventually(lambda: advice(covered, uid), 120)

    assert (Amounts.of(found["target"]).bytes, "after an OOM kill" in found["message"]) == (132 * MI, True)


def test_a_corrupt_checkpoint_costs_only_its_own_history(covered):
    broken, whole = (workload(covered, kind=kind, name=kind.lower()) for kind in ("StatefulSet", "DaemonSet"))
    eventually(
        lambda: all(stored(covered, each).get("app", {}).get("seenSeconds", 0) > 30 for each in (broken, whole)), 120
    )
    kubectl("scale", "deployment/koord-manager", "-n", OURS, "--replicas=0")
    kubectl("wait", "--for=delete", "pods", "-n", OURS, "-l", "app.kubernetes.io/name=koord-manager", "--timeout=60s")
    seen = stored(covered, whole)["app"]["seenSeconds"]
    kubectl(
        "patch",
        "recommendationcheckpoint",
        broken,
        "-n",
        covered,
        "--type=merge",
        "-p",
        '{"data": "{\\"version\\": 1, \\"con"}',
    )
    kubectl("scale", "deployment/koord-manager", "-n", OURS, "--replicas=2")

    (message,) = eventually(lambda: events("statefulset", "CheckpointSetAside", covered), 90)

    assert "truncated" in message
    assert get("recommendationcheckpoint", broken, "-n", covered)["setAside"] == '{"version": 1, "con'
    assert eventually(lambda: stored(covered, broken))["app"]["seenSeconds"] < 30
    assert eventually(lambda: stored(covered, whole)["app"]["seenSeconds"] > seen)
    kubectl("delete", "daemonset/daemonset", "-n", covered, "--cascade=orphan")
    kubectl("delete", "recommendationprofile", covered)
    assert eventually(lambda: not ours(covered))


def test_advice_is_there_at_once_from_a_prometheus(covered, tmp_path):
    uid = workload(covered)
    eventually(lambda: reasons(covered, uid).get("FetchingHistory") == "PrometheusFailed")
    assert eventually(lambda: events(uid, "PrometheusFailed", covered))
    end = int(time.time()) - 4 * 3600
    labels = {"namespace": covered, "pod": "web-5d8c7b9f4-bcdfg", "container": "app"}
    prometheus.backfill(
        tmp_path, prometheus.container_series(labels, [(at, 2.0, GI) for at in range(end - 3 * DAY, end, 60)])
    )

    with prometheus.serving(tmp_path, f"{CONTROL_PLANE_IP}:9090"):
        eventually(lambda: reasons(covered, uid).get("LowConfidence") == "EnoughHistory", 90)

    target = Amounts.of(advice(covered, uid)["target"])
    assert (target.millicores, target.bytes) == (pytest.approx(2150, rel=0.05), pytest.approx(1.068 * GI))
    assert "FetchingHistory" not in reasons(covered, uid)


def test_metrics_server_stands_in_on_a_node_with_no_agent(namespace):
    """A custom resource answers at metrics-server's path, and in its format."""
    apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "virtual"}})
    apply(pod_in(namespace, labels={"app": "web"}, nodeName="virtual", tolerations=[{"operator": "Exists"}]))
    kubectl("patch", "pod/web", "-n", namespace, "--subresource=status", "-p", '{"status": {"phase": "Running"}}')
    ask(namespace, "web", type="podSelector", podSelector={"matchLabels": {"app": "web"}})
    crd = any_fields_crd("metrics.k8s.io", "v1beta1", "PodMetrics", namespaced=True, plural="pods")
    try:
        assert "install metrics-server" in eventually(lambda: events("web", "NoMetrics", namespace), 150)[0]
        apply(crd)
        use = {
            "timestamp": format_time(time.time()),
            "containers": [{"name": "app", "usage": {"cpu": "500000000n", "memory": "1048576Ki"}}],
        }
        measured = {
            "apiVersion": "metrics.k8s.io/v1beta1",
            "kind": "PodMetrics",
            "metadata": {"name": "web", "namespace": namespace},
        }
        eventually(lambda: apply(measured | use) is None)

        found = eventually(lambda: advice(namespace, "web", UPSTREAM), 90)
    finally:
        kubectl("delete", "crd", crd["metadata"]["name"], "--ignore-not-found")
        kubectl("delete", "pod/web", "-n", namespace, "--force")
        kubectl("delete", "node/virtual")

    use = Amounts.of(found["usage"])
    assert (use.millicores, use.bytes) == (pytest.approx(500, rel=0.04), GI)


def test_a_bad_target_is_reported_and_stops_no_other(namespace):
    ask(namespace, "bad", type="workload", workload={"kind": "CronJob", "name": "a"})
    ask(namespace, "early", type="workload", workload={"kind": "Deployment", "name": "web"})

    assert "use podSelector" in eventually(lambda: events("bad", "InvalidTarget", namespace))[0]
    assert eventually(lambda: reasons(namespace, "bad", UPSTREAM)) == {"ConfigUnsupported": "InvalidTarget"}
    assert "there is no Deployment web" in eventually(lambda: koordctl("recommend", "-n", namespace).stderr)
    workload(namespace)
    assert eventually(lambda: advice(namespace, "early", UPSTREAM))
    assert len(ours(namespace)) == 1, "only a checkpoint, as no profile covers it"


def test_the_example_works_and_a_cleanup_takes_what_it_made():
    kubectl("apply", "-f", EXAMPLES / "manifests/recommendations.yaml")
    uid = workload("default")
    eventually(lambda: advice("default", uid))

    koordctl("cleanup")
    assert not ours("default")
    koordctl("cleanup", "--resume")

    assert eventually(lambda: len(ours("default")) == 2)
    assert reasons("default", "spark-executors", UPSTREAM)["NoObjectsMatched"] == "NoPods"
