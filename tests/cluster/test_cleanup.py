import json

import pytest

from tests.builders import BATCH_CPU, BE, MI, batch, container, raw_pod
from tests.cluster.actions import allocatable, apply, events, limits, running_pod
from tests.support import eventually, get, koordctl, kubectl, run

pytestmark = pytest.mark.usefixtures("lending")

ORIGIN = "node.koordinator.sh/originExtendedAllocatable"
LIMITED = ("30000", str(64 * MI))


@pytest.fixture(autouse=True)
def _resumed(lending):
    before = topologies()
    yield
    koordctl("cleanup", "--resume")
    eventually(lambda: all(BATCH_CPU in allocatable(name) for name in ("node1", "node2")) and topologies() >= before)


@pytest.fixture
def borrower(namespace):
    fields = {"labels": BE | {"app": "a"}, "metadata": {"namespace": namespace}, "terminationGracePeriodSeconds": 1}
    apply(raw_pod(container(limits=batch("300", "64Mi")), nodeName="node2", **fields))
    return running_pod(namespace)


def cleanup(*flags):
    done = koordctl("cleanup", *flags, "-o", "json", check=False)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def topologies():
    found = kubectl("get", "noderesourcetopologies", "-o", "name").stdout
    found += kubectl("get", "configmaps", "-A", "-l", "node.koordinator.sh/numa-info", "-o", "name").stdout
    return set(found.split())


def traces():
    """What is left of us on the nodes, and our generated objects."""
    left = [metric["metadata"]["name"] for metric in get("nodemetrics,nodeslos")["items"]]
    left += sorted(topologies())
    for node in get("nodes")["items"]:
        left += [
            name for part in ("capacity", "allocatable") for name in node["status"][part] if "kubernetes.io/" in name
        ]
        left += [name for name in node["metadata"]["annotations"] if name == ORIGIN]
    return left


def test_a_dry_run_lists_what_the_real_run_then_does():
    before = traces()

    planned = cleanup("--dry-run")
    assert traces() == before
    done = cleanup()

    assert planned == (0, done[1] | {"dryRun": True})
    assert "delete NodeMetric node2" in done[1]["actions"]
    assert (done[0], traces()) == (0, [])
    kubectl("label", "node/node2", "poke=1")  # A working manager would answer this by publishing again.
    kubectl("label", "node/node2", "poke-")
    assert not [action for action in cleanup()[1]["actions"] if action.startswith(("change", "delete"))]


def test_a_running_batch_pod_is_named_and_nothing_changes(borrower, namespace):
    before = traces()

    code, report = cleanup()

    assert (code, report["pods"], report["actions"]) == (1, [f"{namespace}/web on node2"], [])
    assert traces() == before


def test_evict_respects_a_budget_and_leaves_that_pod_its_capacity(borrower, namespace):
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}}
    apply(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "b", "namespace": namespace},
            "spec": budget,
        }
    )

    code, report = cleanup("--evict", "--timeout=3")
    assert (code, report["pods"]) == (1, [f"{namespace}/web on node2"])
    assert allocatable("node2")[BATCH_CPU] == 300

    kubectl("delete", "poddisruptionbudget/b", "-n", namespace)
    assert cleanup("--evict")[0] == 0
    assert (get("pods", "-n", namespace)["items"], traces()) == ([], [])
    assert events("web", "EvictedForCleanup")


@pytest.mark.real_nodes
def test_force_restores_the_cgroups_of_a_running_pod_and_resume_limits_it_again(borrower):
    eventually(lambda: limits(borrower, "app") == LIMITED)

    assert cleanup("--force")[0] == 0

    assert {limits(borrower), limits(borrower, "app")} <= {("-1", str(2**63 - 4096)), ("max", "max")}
    assert (traces(), run("on-node", "2", "ls", "-A", "/run/koordinator").stdout) == ([], "")
    koordctl("cleanup", "--resume")
    assert eventually(lambda: limits(borrower, "app") == LIMITED)
