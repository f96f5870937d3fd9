"""`make test-strict`: Cgroups objects and the annotation, on real pods that the tests share."""

import json
import os
from contextlib import contextmanager

import pytest

from koord.api import names
from tests.builders import EXAMPLES, MI, container, pod_in
from tests.cluster.actions import OURS, apply, events, metric, new_namespace, our_pods, running_pod
from tests.cluster.cgroup_state import all_held_by, cgroups, disk, held_by
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

CPU = str(max(os.sched_getaffinity(0)))
HOLDS_20_MI = "trap exit TERM; head -c 20m /dev/zero | tail -c 20m | sleep 600 & wait"
# Once the memory is full, it prints the ID of a process whose end frees it.
HOLDS_80_MI = """(dd if=/dev/zero bs=80M count=1 | sh -c 'head -c 1; echo $$ >/full; exec sleep 600') >/dev/null 2>&1 &
until [ -s /full ]; do sleep 0.1; done; cat /full"""
SPEC = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "200m", "memory": "64Mi"}}
MEMORY_ROWS = {("container app", name) for name in ("memory.max", "memory.limit_in_bytes")}


@pytest.fixture(scope="module")
def home():
    """A namespace with the pods `one` and `two`."""
    if os.environ.get("KOORD_SANDBOX_NODES") != "real":
        yield None  # The marker decides what becomes of the test.
        return
    with new_namespace() as name:
        work = container(**SPEC, command=["sh", "-c", HOLDS_20_MI])
        apply(*(pod_in(name, work, name=each, nodeName="node1") for each in ("one", "two")))
        kubectl("wait", "--for=condition=Ready", "pods", "--all", "-n", name)
        yield name


def pod(home, name="one"):
    return get("pod", name, "-n", home)


def inside(home, *command, name="one", **options):
    return kubectl("exec", "-n", home, name, "--", *command, **options)


def change(name="one", **fields):
    return {"name": name, "containers": [{"name": "app", **fields}]}


def status(given, phase):
    def current():
        found = get("cgroups", given["metadata"]["name"], "-n", given["metadata"]["namespace"])
        its = found.get("status", {})
        assert (its.get("phase"), its.get("observedGeneration")) == (phase, found["metadata"]["generation"]), its
        return its

    return eventually(current, 20)


@contextmanager
def standing(*objects):
    apply(*objects)
    try:
        yield
    finally:
        kubectl("delete", "-f", "-", body={"apiVersion": "v1", "kind": "List", "items": objects})


def holds(target, name="app", **wanted):
    def check():
        found = held_by(target, name)
        assert {key: found.get(key) for key in wanted} == {key: str(value) for key, value in wanted.items()}
        return True

    return eventually(check, 20)


def is_back(target, before):
    def check():
        assert all_held_by(target) == before
        return True

    return eventually(check, 20)


def test_an_object_changes_every_limit_with_no_restart_and_deleting_it_restores_them(home):
    (device, number), first = disk(), pod(home)
    before = all_held_by(first)
    rates = {"read_bps": 300 * MI, "write_bps": 200 * MI, "read_iops": 30_000, "write_iops": 20_000}
    blkio = {f"device_{name}": [{"device": device, "value": str(rate)}] for name, rate in rates.items()}
    given = cgroups(home, "all", pod=change(cpu="1", memory="256Mi", blkio=blkio, **{"cpuset-cpus": CPU}))

    with standing(given):
        shown = status(given, "Applied")

        assert (shown["matchedPods"], shown["appliedPods"], shown["pods"][0]["name"]) == (1, 1, "one")
        throttles = {name: f"{number} {rate}" for name, rate in rates.items()}
        assert holds(first, cpu=100_000, memory=256 * MI, cpus=CPU, **throttles)
        assert holds(first, None, cpu=100_000, memory=256 * MI)
        assert inside(home, "grep", "Cpus_allowed_list", "/proc/1/status").stdout.split()[1] == CPU
        inside(home, "dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1")  # More memory than the spec allows.
        (bound,) = eventually(lambda: events("one", "CPUSetBind", home))
        (changed,) = eventually(lambda: events("one", "SuccessfulChange", home))
        assert bound == f"Cgroups {home}/all binds container app to CPUs {CPU}"
        assert "a CPU limit of 1, a memory limit of 256Mi, device_read_bps 314572800" in changed
        assert "Applied" in kubectl("get", "cgroups", "-n", home).stdout
        assert metric("koord-manager", "koord_live_changes", phase="Applied") == 1
        told = koordctl("explain", "pod", "one", "-n", home).stdout
        assert f"Cgroups {home}/all: Applied" in told
        assert len({line.index("  LiveChanges") for line in told.splitlines() if "  LiveChanges" in line}) == 1
        rows = json.loads(koordctl("explain", "pod", "one", "-n", home, "-o", "json").stdout)[0]["cgroups"]
        (row,) = (each for each in rows if (each["target"], each["file"]) in MEMORY_ROWS)
        assert (row["strategy"], row["original"], row["applied"]) == ("LiveChanges", str(64 * MI), str(256 * MI))

    assert is_back(first, before)
    assert (pod(home)["spec"], pod(home)["status"]) == (first["spec"], first["status"])


def test_bad_input_is_refused_in_the_status_and_an_event_and_changes_nothing(home):
    def writes(device):
        return {"device_write_bps": [{"device": device, "value": "1048576"}]}

    first, dotted = pod(home), f"/dev/../{disk()[0].lstrip('/')}"
    eventually(lambda: inside(home, "pidof", "head", check=False).returncode)  # It has filled its memory.
    before = all_held_by(first)
    unknown = {"name": "one", "containers": [{"name": "app", "cpu": "1"}, {"name": "../two", "cpu": "1"}]}
    # Each also asks for a CPU limit that would be fine alone.
    cases = [
        (cgroups(home, "memory", pod=change(cpu="1", memory="8Mi")), "is above the new limit of 8Mi"),
        (cgroups(home, "container", pod=unknown), "the pod has no container '../two'"),
        (cgroups(home, "device", pod=change(cpu="1", blkio=writes("/dev/none"))), "no block device '/dev/none'"),
        (cgroups(home, "path", pod=change(cpu="1", blkio=writes(dotted))), f"no block device {dotted!r}"),
        (cgroups(home, "cpus", pod=change(cpu="1", **{"cpuset-cpus": 4000})), "this node has no CPU 4000"),
        (cgroups("default", "foreign", pod=change(cpu="1") | {"namespace": home}), f"only an object in {OURS} may"),
    ]

    with standing(*(given for given, _ in cases)):
        for given, why in cases:
            name, namespace = given["metadata"]["name"], given["metadata"]["namespace"]
            assert why in status(given, "Refused")["message"]
            assert why in eventually(lambda: events(name, "LiveChangeRefused", namespace))[0]  # noqa: B023
        assert eventually(lambda: len(events("one", "LiveChangeRefused", home)) == 5)
        assert all_held_by(first) == before


def test_an_object_in_our_namespace_reaches_another_and_a_bad_edit_keeps_its_earlier_form(home):
    first = pod(home)
    before = all_held_by(first)
    given = cgroups(OURS, "trusted", pod=change(cpu="300m", memory="48Mi") | {"namespace": home})

    with standing(given):
        status(given, "Applied")
        assert holds(first, cpu=30_000, memory=48 * MI)

        apply(cgroups(OURS, "trusted", pod=change(cpu="400m", memory="8Mi") | {"namespace": home}))
        status(given, "Refused")
        assert holds(first, cpu=30_000, memory=48 * MI)

    assert is_back(first, before)


def test_a_pod_that_is_named_and_missing_is_told_and_memory_in_use_is_given_back_only_once_it_is_free(home):
    first = pod(home)
    before = all_held_by(first)
    given = cgroups(home, "roomy", pods=[change(memory="256Mi"), change("absent", cpu="1")])

    with standing(given):
        eventually(lambda: status(given, "Pending")["appliedPods"] == 1)
        assert status(given, "Pending")["message"] == f"pod {home}/absent: no agent reports that it runs"
        holder = inside(home, "sh", "-c", HOLDS_80_MI).stdout.strip()

    assert "it uses more memory than that" in eventually(lambda: events("one", "RestoreDeferred", home))[0]
    assert holds(first, memory=256 * MI)
    told = koordctl("explain", "pod", "one", "-n", home).stdout
    assert told.count("of container app cannot be put back yet") == 1
    inside(home, "kill", holder)
    assert is_back(first, before)


def test_raised_and_lowered_limits_outlast_a_restart_of_the_container(home):
    def restarted(name):
        (its,) = (found := pod(home, name))["status"]["containerStatuses"]
        return its["restartCount"] == 1 and its["ready"] and found

    before = {name: all_held_by(pod(home, name)) for name in ("one", "two")}
    up, down = change("one", cpu="1", memory="128Mi", **{"cpuset-cpus": CPU}), change("two", cpu="50m", memory="48Mi")
    given = cgroups(home, "both", pods=[up, down])

    with standing(given):
        status(given, "Applied")
        for name in before:
            inside(home, "kill", "1", name=name, check=False)
        one, two = eventually(lambda: restarted("one")), eventually(lambda: restarted("two"))

        assert holds(one, cpu=100_000, memory=128 * MI, cpus=CPU)
        assert holds(two, cpu=5_000, memory=48 * MI)
        assert status(given, "Applied")["appliedPods"] == 2

    assert is_back(one, before["one"])
    assert is_back(two, before["two"])


def test_the_annotation_changes_a_limit_and_cpu_burst_scales_from_it(home, settings):
    def annotate(value):
        kubectl("annotate", "--overwrite", "pod/two", "-n", home, f"{names.LIVE_CHANGE}{value}")

    two = pod(home, "two")
    before = all_held_by(two)

    annotate('={"containers": [{"name": "app", "cpu": "80m", "memory": "96Mi"}]}')
    assert holds(two, cpu=8_000, memory=96 * MI)

    busy = inside(home, "sh", "-c", "timeout 60 sh -c 'while :; do :; done' >&- 2>&- & echo $!", name="two").stdout
    policy = {"policy": "cfsQuotaBurstOnly", "cfsQuotaBurstPercent": 150, "sharePoolThresholdPercent": 100}
    settings(cpu_burst={"clusterStrategy": policy})
    assert holds(two, cpu=12_000)
    told = koordctl("explain", "pod", "two", "-n", home).stdout
    assert "CPUBurst: raised from 80m to 120m" in told
    assert f"the annotation {names.LIVE_CHANGE}: Applied" in told

    settings()
    inside(home, "kill", busy.strip(), name="two", check=False)
    assert holds(two, cpu=8_000)
    annotate("-")
    assert is_back(two, before)


def test_the_example_changes_a_deployment_and_reaches_a_new_replica(home):
    if 0 not in os.sched_getaffinity(0):
        pytest.skip("the example binds to CPU 0")
    given = cgroups(home, "web")
    kubectl("apply", "-n", home, "-f", EXAMPLES / "manifests/live-change.yaml")
    running_pod(home, "--selector=app=web")
    status(given, "Applied")

    kubectl("scale", "deployment/web", "-n", home, "--replicas=2")

    eventually(lambda: status(given, "Applied")["appliedPods"] == 2)
    replicas = get("pods", "-n", home, "--selector=app=web")["items"]
    assert [holds(each, "web", cpu=50_000, memory=128 * MI, cpus=0) for each in replicas] == [True, True]
    assert holds(pod(home), cpu=20_000)
    kubectl("delete", "cgroups/web", "-n", home)
    assert all(holds(each, name, cpu=10_000, memory=32 * MI) for each in replicas for name in (None, "web"))


def test_the_agent_runs_with_resctrl_mounted_and_has_the_rights_for_all_this():
    (agent,) = our_pods("koordlet")
    log = kubectl("logs", agent["metadata"]["name"], "-n", OURS).stdout

    assert "/host-sys/fs" in [each["mountPath"] for each in agent["spec"]["containers"][0]["volumeMounts"]]
    assert [(each["ready"], each["restartCount"]) for each in agent["status"]["containerStatuses"]] == [(True, 0)] * 2
    assert "agent.resctrl" not in str(get("nodemetric/node1")["status"]["kernel"])
    assert "forbidden" not in log
    assert "traceback" not in log
