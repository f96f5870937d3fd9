import functools
import http.server
import threading

import pytest

from koord import __version__
from koordctl.sandbox.commands import SANDBOX_ARGUMENTS
from tests.builders import BATCH_CPU, BE, batch, container, raw_pod, raw_profile
from tests.cluster.actions import MUTATING, OURS, allocatable, apply, colocation_config, events, our_pods, running_pod
from tests.support import eventually, get, koordctl, kubectl, run
from tests.vela import kubevela
from tests.vela.kubevela import is_gone, vela

MARKER = ("configmap/koordinator-lifecycle", "-n", OURS)


@pytest.fixture(scope="module", autouse=True)
def _purged_afterwards():
    yield
    kubevela.purge()


def workloads():
    return sorted(each["metadata"]["name"] for each in get("deployments,daemonsets", "-n", OURS)["items"])


def test_vela_takes_over_an_installation_made_with_kubectl():
    kubectl("apply", "-f", "-", feed=koordctl("addon", "render", *SANDBOX_ARGUMENTS).stdout)
    kubectl("wait", "--for=condition=Available", "--timeout=120s", "deployments", "--all", "-n", OURS)
    apply(raw_profile("mine", selector={"matchLabels": {"no": "pod"}}))
    before = [pod["metadata"]["uid"] for pod in our_pods("koord-webhook")]

    kubevela.enable("clusters={local}")

    assert get("deployment/koord-webhook", "-n", OURS)["metadata"]["labels"]["app.oam.dev/name"] == "addon-koordinator"
    assert [pod["metadata"]["uid"] for pod in our_pods("koord-webhook")] == before
    assert get("clustercolocationprofile/mine")


def test_a_packaged_repository_carries_its_image_and_parameters(tmp_path):
    image = "localhost/packaged:1"
    for node in "12":
        run("on-node", node, "ctr", "-n=k8s.io", "images", "tag", f"localhost/koordinator:{__version__}", image)
    koordctl("addon", "package", "--image", image, "--destination", tmp_path / "site")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        vela("addon", "registry", "add", "ours", "--type=helm", f"--endpoint=http://127.0.0.1:{site.server_port}")
        try:
            kubevela.enable("kubernetesVersion=1.33.1", name="ours/koordinator", cwd=tmp_path)
            described = vela("addon", "status", "koordinator", "--verbose", cwd=tmp_path).stdout
        finally:
            vela("addon", "registry", "delete", "ours")
            site.shutdown()

    assert {pod["spec"]["containers"][0]["image"] for pod in our_pods("koordlet")} == {image}
    assert all(text in described for text in ("purge", "Make disabling the addon also delete", "failurePolicy"))
    assert "set for v1.33.1" in eventually(lambda: events("koordinator-lifecycle", "VersionSkew"))[0]


def test_manager_only_for_a_serverless_cluster():
    kubevela.enable("webhook.enabled=false", "agent.enabled=false", "scheduler.enabled=false")

    assert eventually(lambda: workloads() == ["koord-manager"] and is_gone(MUTATING))


def test_switching_the_manager_off_cleans_up_and_blocks_no_disable():
    kubevela.enable()
    colocation_config({"enable": True}, "slo-controller-config", OURS)
    eventually(lambda: BATCH_CPU in allocatable("node2"), 90)

    kubevela.enable("manager.enabled=false")

    eventually(lambda: "koord-manager" not in workloads())
    assert "finalizers" not in get(*MARKER)["metadata"]
    assert BATCH_CPU not in allocatable("node2")


def test_cleanup_frees_a_disable_that_waits_for_a_dead_manager():
    kubevela.enable()
    eventually(lambda: BATCH_CPU in allocatable("node2") and get(*MARKER)["metadata"].get("finalizers"), 90)
    # A field that the addon does not declare, so vela leaves it: the manager's pods can go nowhere.
    kubectl(
        "patch",
        "deployment/koord-manager",
        "-n",
        OURS,
        "-p",
        '{"spec": {"template": {"spec": {"schedulerName": "none"}}}}',
    )
    kubectl(
        "delete", "replicasets", "-n", OURS, "--selector=app.kubernetes.io/name=koord-manager", "--cascade=foreground"
    )
    apply(raw_pod(container(limits=batch("100", "32Mi")), name="survivor", labels=BE, nodeName="node1"))
    running_pod("default")
    vela("addon", "disable", "koordinator")
    eventually(lambda: get(*MARKER)["metadata"].get("deletionTimestamp") and not our_pods("koordlet"))

    done = koordctl("cleanup", check=False)

    assert eventually(lambda: is_gone(*kubevela.ADDON), 120)
    assert (done.returncode, done.stdout) == (1, "batch pod default/survivor on node1\n")
    assert [allocatable(node).get(BATCH_CPU) for node in ("node1", "node2")] == [100, None]
    assert events("survivor", "BatchPodLeftRunning")
    kubectl("delete", "pod/survivor", "--now")
    koordctl("cleanup")
    assert BATCH_CPU not in allocatable("node1")
