from contextlib import contextmanager

import pytest

from tests.builders import EXAMPLES, MI, QOS, batch, pod_in
from tests.cluster.actions import apply, limits, running_pod, webhook_replicas_agree
from tests.cluster.injector import injecting
from tests.support import eventually, koordctl, kubectl

pytestmark = [pytest.mark.real_nodes, pytest.mark.usefixtures("lending")]


@contextmanager
def example(name, namespace, namespace_label, pod_labels):
    rendered = koordctl("addon", "render", "-f", EXAMPLES / f"{name}.yaml").stdout
    kubectl("apply", "-f", "-", feed=rendered)
    apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {namespace_label: "true"}}}
    )
    try:
        webhook_replicas_agree(pod_in(namespace, labels=pod_labels))
        yield
    finally:
        kubectl("delete", "-f", "-", feed=rendered)
        kubectl("delete", "jobs,pods", "--all", "--now", "-n", namespace)


def test_sparks_executors_are_colocated_and_its_driver_is_left_alone():
    with example("spark", "spark", "koordinator.sh/colocate-spark", {"spark-role": "executor"}):
        done = kubectl("create", "-f", EXAMPLES / "manifests/spark-pods.yaml", check=False)  # The namespace is there.
        driver, executor = (running_pod("spark", f"--selector=spark-role={role}") for role in ("driver", "executor"))

        assert "Warning" not in done.stderr
        assert (executor["spec"]["priority"], executor["status"]["qosClass"]) == (5000, "BestEffort")
        assert eventually(lambda: limits(executor)[1] == str(128 * MI))
        assert (driver["spec"]["priority"], driver["status"]["qosClass"]) == (0, "Burstable")
        assert QOS not in driver["metadata"]["labels"]
        assert "annotations" not in driver["metadata"]


@pytest.mark.parametrize("mesh", ["istio-like-before-us", "linkerd-like-after-us"])
def test_a_meshs_sidecar_runs_on_batch_resources(mesh):
    with (
        example("mesh", "meshed", "koordinator.sh/colocate-jobs", {"batch.kubernetes.io/job-name": "a"}),
        injecting(mesh, "meshed"),
    ):
        kubectl("apply", "-f", EXAMPLES / "manifests/mesh-job.yaml")
        pod = running_pod("meshed")

        (proxy,) = pod["spec"]["initContainers"]
        assert proxy["resources"] == {"requests": batch("10", "16Mi"), "limits": batch("200", "32Mi")}
        assert pod["status"]["qosClass"] == "BestEffort"
        assert eventually(lambda: limits(pod, "proxy") == ("20000", str(32 * MI)))
        assert limits(pod) == ("70000", str(96 * MI))
