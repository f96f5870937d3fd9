"""Each strategy, from the ConfigMap to a real pod."""

import json
import os

import pytest

from koord.api.cpuset import parse_cpuset
from tests.builders import BE, EXAMPLES, QOS, batch, container, pod_in
from tests.cluster.actions import OURS, apply, events, features, fetch, our_pods, running_pod, since, tier_file
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

CPUS = len(os.sched_getaffinity(0))
BUSY = ["timeout", "120", "sh", "-c", "while :; do :; done"]
BURST = "koordinator.sh/cpuBurst"
ALWAYS_ON = {"BatchResource": "cgroupLimits", "NodeTopologyReport": "nodeResourceTopology"}


def start(namespace, name, work, **fields):
    apply(pod_in(namespace, work, name=name, nodeName="node2", **fields))
    return running_pod(namespace, f"--field-selector=metadata.name={name}")


def explained(namespace, name):
    rows = json.loads(koordctl("explain", "pod", name, "-n", namespace, "-o", "json").stdout)[0]["cgroups"]
    return {(each["target"], each["file"]): each for each in rows}


def quota(namespace, name):
    rows = explained(namespace, name)
    return rows.get(("container app", "cpu.cfs_quota_us")) or rows.get(("container app", "cpu.max"))


def scrape():
    return fetch(our_pods("koordlet", "node2")[0], 9316, "/metrics")


def in_force():
    return {name: each["mechanism"] for name, each in features("node2").items() if each["mechanism"] != "off"}


def thresholds(**fields):
    return {"clusterStrategy": {"enable": True, "memoryEvictThresholdPercent": 99, **fields}}


def test_with_nothing_switched_on_the_agent_writes_nothing_to_a_service(lending, namespace):
    pod = start(namespace, "quiet", container(limits={"cpu": "50m"}, command=BUSY), labels={QOS: "LS"})

    eventually(lambda: "quiet" in str(get("nodemetric", "node2")["status"]["podsMetric"]), 90)

    log = kubectl("logs", "-n", OURS, our_pods("koordlet", "node2")[0]["metadata"]["name"]).stdout
    assert pod["metadata"]["uid"] not in log
    assert in_force() == ALWAYS_ON


def test_suppression_narrows_batch_pods_says_why_and_is_undone(lending, settings, namespace):
    def allowed():
        status = kubectl("exec", "-n", namespace, "job", "--", "grep", "Cpus_allowed_list", "/proc/self/status")
        return parse_cpuset(status.stdout.split()[1])

    settings(resource_threshold=thresholds(cpuSuppressThresholdPercent=100))
    eventually(lambda: features("node2")["BECPUSuppress"]["mechanism"] == "cpuset")
    start(namespace, "job", container(limits=batch("100", "64Mi")), labels=BE)

    assert 0 < len(allowed()) < CPUS
    row = explained(namespace, "job")["the BestEffort tier", "cpuset.cpus"]
    assert (row["strategy"], "a ceiling of" in row["why"]) == ("BECPUSuppress", True)
    assert "BECPUSuppress: cpuset" in koordctl("explain", "node", "node2").stdout
    assert 'koordlet_be_suppress_cpu_cores{node="node2",type="cpuset"}' in scrape()

    settings(
        resource_threshold=thresholds(
            cpuSuppressPolicy="cfsQuota", cpuSuppressThresholdPercent=0, cpuSuppressMinPercent=25
        )
    )
    name = "cpu.max" if "cpu.max" in str(explained(namespace, "job")) else "cpu.cfs_quota_us"
    eventually(lambda: tier_file("node2", name).split()[0] == str(CPUS * 25_000))
    assert (len(allowed()), quota(namespace, "job")["applied"].split()[0]) == (CPUS, "10000")

    settings()
    assert eventually(lambda: tier_file("node2", name).split()[0] in ("-1", "max"))


def test_the_example_switches_on_what_it_says(settings):
    kubectl("apply", "-f", EXAMPLES / "manifests/protect-services.yaml")

    wanted = {"BECPUSuppress": "adaptive", "CPUBurst": "cfsBurst+quotaScaling", "BEMemoryEvict": "evictionAPI"}
    assert eventually(lambda: in_force() == wanted | ALWAYS_ON)


def test_a_throttled_service_bursts_can_still_be_resized_and_a_bad_annotation_gets_one_event(settings, namespace):
    settings(
        cpu_burst={"clusterStrategy": {"policy": "auto", "cfsQuotaBurstPercent": 150, "sharePoolThresholdPercent": 100}}
    )
    work = container(requests={"cpu": "10m"}, limits={"cpu": "100m"}, command=BUSY)
    start(namespace, "bursty", work, annotations={BURST: '{"policy": "sometimes"}'})

    eventually(lambda: (row := quota(namespace, "bursty")) and row["applied"].split()[0] == "15000")
    assert "CPUBurst: raised from 100m to 150m" in koordctl("explain", "pod", "bursty", "-n", namespace).stdout
    assert any("container_scaled_cfs_burst_us{" in line and line.endswith(" 15000.0") for line in scrape().splitlines())

    since(33, "Resizing")
    smaller = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "40m"}}}]}}
    kubectl("patch", "pod/bursty", "-n", namespace, "--subresource=resize", "-p", json.dumps(smaller))
    eventually(lambda: (row := quota(namespace, "bursty")) and row["applied"].split()[0] == "6000", 100)

    (message,) = eventually(lambda: events("bursty", "AnnotationIgnored"))
    assert "'sometimes' is not one of" in message


def test_d3_memory_eviction_respects_a_budget_and_takes_the_next_pod(lending, settings, namespace):
    holding = ["sh", "-c", "head -c $0 /dev/zero | tail -c $0 | sleep 300"]
    for name, size in (("guarded", "40m"), ("plain", "10m")):
        work = container(limits=batch("100", "128Mi"), command=[*holding, size])
        start(namespace, name, work, labels=BE | {"app": name})
    start(namespace, "service", container(requests={"cpu": "10m"}))
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    metadata = {"name": "guarded", "namespace": namespace}
    apply({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": budget})
    node2 = {"name": "node2", "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node2"}}}
    strategy = {"enable": True, "memoryEvictThresholdPercent": 1, "memoryEvictLowerPercent": 0}

    settings(resource_threshold={"nodeStrategies": [node2 | strategy]})

    def names():
        return {each["metadata"]["name"] for each in get("pods", "-n", namespace)["items"]}

    eventually(lambda: names() == {"guarded", "service"}, 25)  # Sooner than its own grace period of 30 s.
    assert "against a threshold of 1%" in eventually(lambda: events("plain", "evictPodSuccess"))[0]
    assert ["disruption budget" in each for each in eventually(lambda: events("guarded", "evictPodFail"))] == [True]
    assert eventually(lambda: events("node2", "NothingToEvict"))
    assert 'koordlet_pod_eviction{node="node2",reason="BEMemoryEvict"} 1.0' in scrape()


def test_what_this_kernel_cannot_do_is_reported_on_the_node(settings):
    if {"groupIdentity", "coreSched"} & set(get("nodemetric", "node2")["status"]["kernel"]["supports"]):
        pytest.skip("this kernel can do it")

    settings(resource_qos={"clusterStrategy": {"lsClass": {"cpuQOS": {"enable": True}}}})

    eventually(lambda: features("node2")["CPUQoS"]["mechanism"] == "weight")
    assert eventually(lambda: sum("no group identity" in each for each in events("node2", "SettingIgnored")) == 1)
