"""`koordctl status` beside real agents. It needs two real nodes, and descheduler.enabled."""

import json
import os
import signal
from pathlib import Path

import pytest

from koord.api import names, quantity
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, EXAMPLES, MI, batch, container, pod_in
from tests.cluster.actions import IS_V2, agent_process, apply, our_pods, process_of, restart, running_pod, tier_file
from tests.screens import running
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

CPUS = len(os.sched_getaffinity(0))
NODE2 = {"name": "node2", "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node2"}}}


def status(*flags):
    return json.loads(koordctl("status", "-o", "json", *flags).stdout)


def node2():
    (found,) = status("node2")["nodes"]
    return found


def start_job(namespace, millicores="200"):
    apply(pod_in(namespace, container(limits=batch(millicores, "64Mi")), name="job", nodeName="node2", labels=BE))
    running_pod(namespace)


def test_every_component_is_ready_and_each_leader_is_one_of_its_pods():
    def healthy():
        found = {each["name"]: each for each in status()["components"]}
        assert [each for each in found.values() if each["problems"]] == []
        return found

    found = eventually(healthy)

    assert list(found) == ["webhook", "manager", "scheduler", "extender", "descheduler", "agent"]
    assert (found["agent"]["ready"], found["agent"]["wanted"]) == (2, 2)
    for name, app in (("manager",) * 2, ("scheduler",) * 2, ("extender", "scheduler"), ("descheduler",) * 2):
        assert found[name]["leader"] in [each["metadata"]["name"] for each in our_pods(f"koord-{app}")]


def test_the_figures_are_those_of_explain_node_and_of_the_objects(lending, namespace):
    start_job(namespace)

    def agree():
        """Unless a report comes in between, so the nodes report seldom for now."""
        shown = node2()
        (told,) = json.loads(koordctl("explain", "node", "node2", "-o", "json").stdout)
        used = get("nodemetric", "node2")["status"]["nodeMetric"]["nodeUsage"]["resources"]
        assert shown["reason"] == told["reason"] == "Lending"
        for resource, lent, parse in (("cpu", BATCH_CPU, quantity.milli), ("memory", BATCH_MEMORY, quantity.whole)):
            assert {key: shown[resource][key] for key in ("capacity", "used", "lent", "offered", "borrowed")} == {
                "capacity": told["terms"][lent]["capacity"],
                "used": parse(used[resource]),
                "lent": told["published"][lent],
                "offered": told["terms"][lent]["spare"],
                "borrowed": told["held"][lent],
            }
        return shown

    kubectl("annotate", "node/node2", f"{names.COLOCATION_STRATEGY}-")
    shown = eventually(agree)

    assert (shown["cpu"]["borrowed"], shown["memory"]["borrowed"]) == (200, 64 * MI)
    described = kubectl("describe", "node/node2").stdout.partition("Allocated resources")[2]
    requested = next(line.split()[1] for line in described.splitlines() if line.startswith("  cpu "))
    assert shown["cpu"]["requested"] == quantity.milli(requested)
    assert [each["name"] for each in status("-l", "kubernetes.io/hostname!=node2")["nodes"]] == ["node1"]


def test_a_suppressed_node_comes_first_and_its_eviction_is_listed(lending, settings, namespace):
    start_job(namespace, str(CPUS * 100))
    quota = {"cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0, "cpuSuppressMinPercent": 5}
    settings(resource_threshold={"nodeStrategies": [NODE2 | quota | {"enable": True}]})

    eventually(lambda: node2()["flags"] == ["starved", "suppressed"])

    enforced = int(tier_file("node2", "cpu.max" if IS_V2 else "cpu.cfs_quota_us").split()[0]) // 100
    assert node2()["suppression"]["millicores"] == enforced == CPUS * 50
    text = koordctl("status").stdout
    assert text.index("starved: suppressed to") < text.index("\nnode1 ")

    memory = {"enable": True, "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0}
    kubectl("run", "ballast", "-n", namespace, "--image=sandbox/busybox:1", '--overrides={"spec":{"nodeName":"node2"}}')
    settings(resource_threshold={"nodeStrategies": [NODE2 | memory]})

    (eviction,) = eventually(lambda: status("-n", namespace)["evictions"])
    assert (eviction["pod"], eviction["node"], eviction["outcome"]) == (f"{namespace}/job", "node2", "Evicted")
    assert "against a threshold of 1%" in eviction["message"]
    assert "evicting" in node2()["flags"]
    assert status("node1")["evictions"] == []


def test_a_migration_is_listed_once_and_its_event_outlives_the_job(lending, namespace):
    kubectl("apply", "-f", EXAMPLES / "manifests/descheduler-config.yaml")
    spec = {"schedulerName": names.SCHEDULER, "terminationGracePeriodSeconds": 0}
    template = {
        "metadata": {"labels": {"app": "web"}},
        "spec": spec | {"containers": [container(requests={"cpu": "50m"})]},
    }
    replicas = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": template}
    metadata = {"name": "web", "namespace": namespace}
    apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": replicas})
    kubectl("rollout", "status", "deployment/web", "-n", namespace, "--timeout=120s")
    pod = running_pod(namespace)
    name, source = pod["metadata"]["name"], pod["spec"]["nodeName"]
    job = {"metadata": {"name": "move"}, "spec": {"podRef": {"namespace": namespace, "name": name}}}
    apply({"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob"} | job)

    def moved():
        found = status("-n", namespace)
        assert [each["phase"] for each in found["migrations"]] == ["Succeeded"], found["migrations"]
        return found

    shown = eventually(moved)

    (target,) = {"node1", "node2"} - {source}
    assert [(each["pod"], each["from"], each["to"]) for each in shown["migrations"]] == [
        (f"{namespace}/{name}", source, target)
    ]
    assert shown["evictions"] == []
    kubectl("delete", "pmj/move")
    kubectl("delete", "-f", EXAMPLES / "manifests/descheduler-config.yaml")
    assert [(each["outcome"], each["node"]) for each in status("-n", namespace)["evictions"]] == [
        ("Descheduled", source)
    ]


def test_a_user_who_may_read_little_gets_that_and_one_warning(lending, namespace, tmp_path):
    kubectl("create", "clusterrole", namespace, "--verb=list", "--resource=nodes,nodemetrics")
    kubectl(
        "create", "clusterrolebinding", namespace, f"--clusterrole={namespace}", f"--serviceaccount={namespace}:default"
    )
    config = json.loads(kubectl("config", "view", "--raw", "--minify", "--flatten", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": kubectl("create", "token", "default", "-n", namespace).stdout.strip()}
    (path := Path(tmp_path, "kubeconfig")).write_text(json.dumps(config))

    done = koordctl("status", "-o", "json", "--kubeconfig", path)

    kubectl("delete", "clusterrole,clusterrolebinding", namespace)
    (warning,) = done.stderr.splitlines()
    assert warning.startswith("warning: you may not read pods, podmigrationjobs, events, deployments")
    shown = json.loads(done.stdout)
    cpu = shown["total"]["cpu"]
    assert (cpu["capacity"], cpu["requested"], shown["evictions"]) == (2 * CPUS * 1000, None, None)
    assert cpu["lent"] > 0 < cpu["used"]


def test_a_watch_outlasts_the_api_server_and_then_sees_an_agent_fall_silent(lending):
    def latest(watch):
        return json.loads(watch.out.rpartition("\n")[0].rpartition("\n")[2] or '{"nodes": []}')

    def silent(watch):
        return [each["name"] for each in latest(watch)["nodes"] if "silent" in each["flags"]]

    def told(watch, words):
        assert words in watch.err
        return True

    agent = agent_process("node2", "koordlet")
    with running("status", "--watch", "--interval=1s", "-o", "json") as watch:
        eventually(lambda: latest(watch)["nodes"])
        # A plain restart can fall between two looks.
        os.kill(process_of("kube-apiserver"), signal.SIGSTOP)
        try:
            eventually(lambda: told(watch, "trying again"), 30)
        finally:
            restart("kube-apiserver")
        eventually(lambda: told(watch, "the API server answers again"))
        os.kill(agent, signal.SIGSTOP)
        try:
            eventually(lambda: silent(watch) == ["node2"], 90)
        finally:
            os.kill(agent, signal.SIGCONT)
        eventually(lambda: silent(watch) == [], 90)

        assert watch.end(signal.SIGINT) == 130
    assert "Traceback" not in watch.err
