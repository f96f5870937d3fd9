"""What the agent must hold to on a production node. They need a sandbox of their own: `make test-agent`."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from koordctl.sandbox.commands import SANDBOX_ARGUMENTS
from tests.builders import BATCH_CPU, BE, MI, batch, container, pod_in
from tests.cluster.actions import (
    OURS,
    agent_process,
    allocatable,
    apply,
    events,
    features,
    restart,
    running_pod,
    tier_file,
)
from tests.support import eventually, get, koordctl, kubectl, run

pytestmark = pytest.mark.real_nodes

IS_V2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()
LEND = {"enable": True, "cpuReclaimThresholdPercent": 100, "memoryReclaimThresholdPercent": 100}
THRESHOLDS = "scheduling.koordinator.sh/usage-thresholds"
IDLE = {"clusterStrategy": {"beClass": {"cpuQOS": {"enable": True, "schedIdle": 1}}}}


@pytest.fixture
def configure(settings):
    """The only node runs all of our components too, and these tests are not about its load."""
    kubectl("annotate", "node/node1", "--overwrite", THRESHOLDS + '={"usageThresholds": {"cpu": 0, "memory": 0}}')

    def write(**keys):
        settings(colocation=LEND, **keys)
        eventually(lambda: allocatable("node1").get(BATCH_CPU), 90)

    yield write
    kubectl("annotate", "node/node1", f"{THRESHOLDS}-")


def test_in_100_starts_no_batch_container_runs_without_its_pods_limits(configure, namespace):
    """Each container's first act is to read them. The tier's CPUs are narrowed meanwhile."""
    files = ("cpu.max", "memory.max") if IS_V2 else ("cpu.cfs_quota_us", "memory.limit_in_bytes")
    paths = [
        f"/cgroups/{'' if IS_V2 else name.partition('.')[0]}/kubepods/besteffort/pod$(UID)/{name}" for name in files
    ]
    reader = container(
        limits=batch("20", "16Mi"),
        command=["cat", *paths],
        env=[{"name": "UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}],
        volumeMounts=[{"name": "cgroups", "mountPath": "/cgroups", "readOnly": True}],
    )
    volumes = [{"name": "cgroups", "hostPath": {"path": "/sys/fs/cgroup"}}]
    configure(resource_threshold={"clusterStrategy": {"enable": True}})
    seen = []
    for wave in range(10):
        names = [f"start-{wave}-{number}" for number in range(10)]
        apply(
            *(pod_in(namespace, reader, name=name, labels=BE, restartPolicy="Never", volumes=volumes) for name in names)
        )
        kubectl("wait", "-n", namespace, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=120s", "pods", *names)
        seen += (
            [line.split()[0] for line in kubectl("logs", "-n", namespace, name).stdout.splitlines()] for name in names
        )

    assert seen == [["2000", str(16 * MI)]] * 100


def test_a_batch_pod_that_leaks_is_evicted_before_the_kernel_kills_anything(configure, namespace):
    configure(resource_threshold={"clusterStrategy": {"enable": True}})
    hold = "head -c 50m /dev/zero | tail -c 50m | sleep 300"
    apply(
        pod_in(
            namespace,
            container(requests={"cpu": "10m"}, command=["sh", "-c", hold.replace("50m", "500m")]),
            name="service",
        )
    )
    running_pod(namespace)
    # About 100 MiB a second with no limit of its own, deaf to SIGTERM, and enough to fill the node.
    leak = f"for step in $(seq 100); do {hold} & sleep 0.5; done; wait"
    apply(pod_in(namespace, container(limits=batch("1000"), command=["sh", "-c", leak]), name="leaker", labels=BE))

    assert "BEMemoryEvict" in eventually(lambda: events("leaker", "evictPodSuccess"), 90)[0]
    kubectl("wait", "-n", namespace, "--for=delete", "pod/leaker")

    counter = "memory.events" if IS_V2 else "memory/memory.failcnt"
    count = run("on-node", "1", "cat", f"/sys/fs/cgroup/{counter}").stdout
    assert "oom 0" in count if IS_V2 else count == "0\n", "the node ran into its own limit"
    assert get("pod/service", "-n", namespace)["status"]["containerStatuses"][0]["restartCount"] == 0


@contextmanager
def signalled(container_name, number):
    pid = container_name and agent_process("node1", container_name)
    if pid:
        os.kill(pid, number)
    try:
        yield
    finally:
        if pid and number == signal.SIGSTOP:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize(
    ("victim", "number"),
    [
        pytest.param(None, 0, id="both guards alive"),
        pytest.param("koordlet", signal.SIGKILL, id="the agent killed"),
        pytest.param("koordlet-guard", signal.SIGKILL, id="the guard killed"),
        pytest.param("koordlet", signal.SIGSTOP, id="the agent frozen"),
        pytest.param("koordlet-guard", signal.SIGSTOP, id="the guard frozen"),
    ],
)
def test_d2_with_the_idle_flag_on_a_restarted_kubelet_comes_up(settings, namespace, victim, number):
    settings(resource_qos=IDLE)
    eventually(lambda: tier_file("node1", "cpu.idle") == "1", 120)
    pid_file = Path(os.environ["KOORD_SANDBOX"], "node1-kubelet.pid")

    with signalled(victim, number):
        restart("node1-kubelet")
        started = pid_file.read_text()
        apply(pod_in(namespace, name="after", nodeName="node1"))
        running_pod(namespace)

    eventually(lambda: tier_file("node1", "cpu.idle") == "1", 120)
    assert pid_file.read_text() == started, "the kubelet did not come up at its first try"


def test_after_a_killed_agent_switching_off_leaves_every_file_as_it_was(configure, namespace):
    def files():
        names = ("cpu.cfs_*", "cpu.max*", "cpu.idle", "cpuset.cpus.effective", "cpuset.effective_cpus")
        weight = tier_file("node1", "cpu.weight" if IS_V2 else "cpu.shares")
        lines = run(
            "on-node", "1", "grep", "-r", "", *(f"--include={each}" for each in names), "/sys/fs/cgroup", check=False
        ).stdout.splitlines()
        return weight, {line for line in lines if "besteffort" in line or uid in line}

    configure()
    eventually(lambda: features("node1")["CPUQoS"]["mechanism"] == "off")
    busy = ["timeout", "200", "sh", "-c", "while :; do :; done"]
    apply(pod_in(namespace, container(limits={"cpu": "50m"}, requests={"cpu": "10m"}, command=busy), name="service"))
    uid = running_pod(namespace)["metadata"]["uid"]
    apply(pod_in(namespace, container(limits=batch("100", "32Mi")), name="job", labels=BE))
    running_pod(namespace, "--field-selector=metadata.name=job")
    time.sleep(5)
    before = files()

    burst = {"clusterStrategy": {"policy": "auto", "sharePoolThresholdPercent": 100}}
    configure(resource_threshold={"clusterStrategy": {"enable": True}}, cpu_burst=burst, resource_qos=IDLE)
    eventually(lambda: tier_file("node1", "cpu.idle") == "1", 120)
    with signalled("koordlet", signal.SIGKILL):
        assert files() != before
        configure()

    assert eventually(lambda: files() == before, 180)
    record = json.loads(run("on-node", "1", "cat", "/run/koordinator/restore.json").stdout)["files"]
    assert {entry.get("owner", "BatchResource") for entry in record.values()} == {"BatchResource"}
    assert kubectl("rollout", "status", "-n", OURS, "daemonset/koordlet")


@pytest.fixture
def agent_with():
    def install(*parameters):
        rendered = koordctl("addon", "render", *SANDBOX_ARGUMENTS, *parameters).stdout
        apply(*(each for each in yaml.safe_load_all(rendered) if each["kind"] == "DaemonSet"))
        kubectl("rollout", "status", "-n", OURS, "daemonset/koordlet", "--timeout=180s")

    yield install
    install()


SHORT_OF_MEMORY = {"clusterStrategy": {"enable": True, "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0}}


def test_an_agent_that_only_observes_says_what_it_would_do_and_does_none_of_it(agent_with, configure, namespace):
    agent_with("agent.observeOnly=true")
    configure(resource_threshold=SHORT_OF_MEMORY)
    cpus = tier_file("node1", "cpuset.cpus")
    apply(pod_in(namespace, container(limits=batch("100", "32Mi")), name="watched", labels=BE))
    running_pod(namespace)

    assert eventually(lambda: events("watched", "WouldEvict"))
    rows = json.loads(koordctl("explain", "pod", "watched", "-n", namespace, "-o", "json").stdout)[0]["cgroups"]
    assert {each["strategy"] for each in rows if each["wanted"] != each["applied"]} == {
        "BatchResource",
        "BECPUSuppress",
    }
    assert all(each["applied"] == each["original"] for each in rows)
    assert features("node1")["BECPUSuppress"]["mechanism"] == "cpuset (observing)"
    assert "deletionTimestamp" not in get("pod/watched", "-n", namespace)["metadata"]
    assert tier_file("node1", "cpuset.cpus") == cpus


def test_d3_only_the_administrators_switch_gets_round_a_budget(agent_with, configure, namespace):
    agent_with("agent.killWhenRefused=true")
    configure()
    work = container(limits=batch("100", "32Mi"), securityContext={"runAsUser": 1000})
    apply(pod_in(namespace, work, name="guarded", labels=BE, restartPolicy="Never"))
    running_pod(namespace)
    budget = {"spec": {"minAvailable": 1, "selector": {}}, "metadata": {"name": "all", "namespace": namespace}}
    apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"} | budget)

    configure(resource_threshold=SHORT_OF_MEMORY)

    assert eventually(lambda: events("guarded", "evictPodFail") and events("guarded", "PodKilled"))
    assert eventually(lambda: get("pod/guarded", "-n", namespace)["status"]["phase"] == "Failed")
