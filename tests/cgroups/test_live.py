"""Live changes on real cgroups."""

import copy
import json
import sys
import uuid
from pathlib import Path

import pytest

from koord.api import names
from koord.api.cpuset import format_cpuset
from nodeagent.cgroups import knobs
from nodeagent.cgroups.knobs import Knob
from nodeagent.control.account import account_for
from nodeagent.control.telling import Teller
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.usage import counters
from tests.builders import GI, MI, batch, container, pod_in
from tests.cgroups.node import ALL_CPUS, IDLE, NO_ROOM
from tests.support import eventually, require

GATES = ON_BY_DEFAULT | {Gate.LIVE}
AUTO = {"policy": "auto", "sharePoolThresholdPercent": 100}
LAST = max(ALL_CPUS)
BIGGER = {"cpu": "1500m", "memory": "512Mi"}


@pytest.fixture(autouse=True)
def _switched_on(node):
    node.restart_agent(gates=GATES)


def web(node, cpu="500m", *, request="10m", **fields):
    """The cgroups of a pod and of its container, which have a memory limit of 64Mi."""
    limits = {"memory": "64Mi"} | ({"cpu": cpu} if cpu else {})
    metadata = {"uid": str(uuid.uuid4()), **fields.pop("metadata", {})}
    raw = pod_in("default", container("app", {"cpu": request}, limits), metadata=metadata, **fields)
    pod, app, _ = node.add(raw, "burstable")
    node.write(pod, Knob.MEMORY_LIMIT, str(64 * MI))
    limit_memory(node, app, 64 * MI)
    return pod, app


def job(node):
    pod, app, _ = node.batch_pod(container("app", limits=batch("500", "64Mi")))
    node.pods[pod]["metadata"]["name"] = "web"
    return pod, app


def has_memsw(node, directory):
    return node.hierarchy.has(knobs.file_of(node.hierarchy, directory, Knob.SWAP_LIMIT))


def limit_memory(node, app, size):
    """As the runtime does."""
    order = [Knob.MEMORY_LIMIT, *[Knob.SWAP_LIMIT] * has_memsw(node, app)]
    for knob in reversed(order) if size > memory(node, app) else order:
        node.write(app, knob, str(size))


def memory(node, directory):
    return knobs.size_in(node.read(directory, Knob.MEMORY_LIMIT))


def limits(node, *directories):
    """Millicores and MiB."""
    return [(node.quota(each), memory(node, each) / MI) for each in directories]


def banked(node, directory):
    return int(node.read(directory, Knob.CPU_BURST)) // 100


def ask(node, fields, kind="pod"):
    spec = {kind: {"name": "web", "containers": [{"name": "app", **fields}]}}
    node.agent.change_live({"metadata": {"namespace": "default", "name": "more", "uid": "1"}, "spec": spec})


def restart(node, **options):
    requests = node.agent.requests
    node.restart_agent(**{"gates": GATES} | options)
    node.agent.requests = requests


def edit(node, pod):
    """A new form of the pod, to change in place."""
    node.pods[pod] = copy.deepcopy(node.pods[pod])
    return node.pods[pod]


def settle(node, **options):
    """One round does it all, with no failure, and the next ones write nothing."""
    done = node.tick(**options)
    assert (done.result.failures, done.result.stuck) == ({}, {})
    for _ in range(3):
        later = node.tick(**options).result
        assert (later.changes, later.failures, later.stuck) == ([], {}, {})
    return done


def phases(done):
    return [each.phase for its in done.live.values() for each in its]


def state_files(node):
    return [each.name for each in node.state.iterdir() if each.is_file()]


def hold(node, app, size):
    process = node.start(app, sys.executable, "-S", "-c", f"import time\nheld = b'x' * {size}\ntime.sleep(110)")
    eventually(lambda: counters.working_set(node.hierarchy, app) > size)
    return process


def events(done):
    heard = []

    class Recorder:
        def report(self, _about, _topic, notices):
            heard.extend(notices)

    Teller("node1", Recorder()).tell(done, {}, now=0)
    return {each.reason: each.message for each in heard}


@pytest.mark.parametrize("how", ["deletion", "closed gate", "observing", "cleanup"])
def test_a_change_lands_and_every_way_out_puts_each_file_back(node, how):
    pod, app = web(node)
    before = node.files()
    ask(node, BIGGER | {"cpuset-cpus": LAST})

    assert phases(settle(node)) == ["Applied"]
    assert limits(node, pod, app) == [(1500, 512)] * 2
    assert (node.cpus(pod), node.cpus(app)) == (ALL_CPUS, {LAST})
    assert not has_memsw(node, app) or node.read(app, Knob.SWAP_LIMIT) == str(512 * MI)

    if how == "deletion":
        node.agent.change_live()
    else:
        restart(node, gates=ON_BY_DEFAULT if how == "closed gate" else GATES, observe_only=how == "observing")
    settle(node, leaving=how == "cleanup")
    assert (node.files(), state_files(node)) == (before, [])


def test_lowering_leaves_the_pods_quota_so_that_a_container_can_still_start(node):
    pod, app = web(node)
    before = node.files()
    for cpu, size, quotas in (("2", 512, (2000, 2000)), ("200m", 32, (500, 200)), ("500m", 64, (500, 500))):
        ask(node, {"cpu": cpu, "memory": f"{size}Mi"})
        settle(node)

        assert limits(node, pod, app) == [(each, size) for each in quotas]
    assert node.files() == before


def test_the_annotation_does_the_same_until_it_is_removed(node):
    text = json.dumps({"containers": [{"name": "app", **BIGGER}]})
    pod, app = web(node, annotations={names.LIVE_CHANGE: text})
    before = node.files()
    settle(node)
    assert limits(node, pod, app) == [(1500, 512)] * 2

    edit(node, pod)["metadata"]["annotations"] = {}
    settle(node)
    assert (node.files(), state_files(node)) == (before, [])


def test_it_reaches_a_restarted_container_and_a_new_replica(node):
    owned = {
        "labels": {"pod-template-hash": "abc"},
        "metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc"}]},
    }
    pod, _ = web(node, name="web-abc-1", **owned)
    ask(node, BIGGER, "deployment")
    settle(node)

    node.make(again := f"{pod}/{'a' * 64}", leaf=True)
    node.write(again, Knob.CPU_LIMIT, "50000")
    limit_memory(node, again, 64 * MI)
    edit(node, pod)["status"]["containerStatuses"][0]["containerID"] = f"containerd://{'a' * 64}"
    replica = web(node, name="web-abc-2", **owned)
    settle(node)
    assert limits(node, pod, again, *replica) == [(1500, 512)] * 4

    node.agent.change_live()
    settle(node)
    assert limits(node, pod, again, *replica) == [(500, 64)] * 4


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        pytest.param({"memory": "8Mi"}, "above the new limit of 8Mi", id="memory below use"),
        pytest.param({"name": "../../.."}, "no container '../../..'", id="a path for a container"),
        pytest.param({"cpuset-cpus": "8000"}, "no CPU 8000", id="a CPU that does not exist"),
        pytest.param(
            {"blkio": {"device_read_bps": [{"device": "/dev/absent", "value": 1000}]}},
            "no block device '/dev/absent'",
            id="an unknown device",
        ),
    ],
)
def test_bad_input_changes_nothing_and_as_an_edit_keeps_the_earlier_form_past_a_restart(node, fields, why):
    _, app = web(node)
    process, before = hold(node, app, 16 * MI), node.files()
    ask(node, {"cpu": "2"} | fields)

    told = events(done := settle(node))
    assert (phases(done), node.files(), state_files(node)) == (["Refused"], before, [])
    assert why in told["LiveChangeRefused"]

    ask(node, BIGGER)
    settle(node)
    ask(node, {"cpu": "2"} | fields)
    settle(node)
    restart(node)
    done = settle(node)
    assert (phases(done), done.result.changes, limits(node, app)) == (["Refused"], [], [(1500, 512)])
    assert process.poll() is None


@pytest.mark.parametrize("start", [web, job])
def test_a_memory_limit_goes_back_only_once_that_kills_nothing(node, start):
    pod, app = start(node)
    settle(node)
    before = node.files()
    ask(node, BIGGER)
    settle(node)
    process = hold(node, app, 80 * MI)

    node.agent.change_live()
    done = node.tick(2)
    assert (limits(node, pod, app), process.poll()) == ([(500, 512)] * 2, None)
    assert "it uses more memory than that" in str([done.result.stuck, done.result.failures])
    assert start is job or list(events(done)) == ["RestoreDeferred"]

    node.stop_all()
    eventually(lambda: node.tick() and node.files() == before)
    assert state_files(node) == ["restore.json"] * (start is job)


@pytest.mark.parametrize("spec", ["500m", None])
def test_the_bank_follows_the_change_up_and_down(node, spec):
    pod, app = web(node, spec)
    node.agent.configure(cpuBurstStrategy=AUTO)
    settle(node)
    before = node.files()
    for millicores in (2000, 200, 1000):
        ask(node, {"cpu": f"{millicores}m"})
        settle(node)

        assert (node.quota(app), banked(node, app)) == (millicores, millicores)
        assert node.quota(pod) == (spec and max(500, millicores))

    node.agent.change_live()
    settle(node)
    assert node.files() == before


@pytest.mark.parametrize("spec", ["500m", "20m", None])
def test_scaling_starts_from_the_change_and_stops_at_its_ceiling(node, spec):
    pod, app = web(node, spec)
    before = node.files(pod)
    node.agent.configure(cpuBurstStrategy=AUTO | {"cfsQuotaBurstPercent": 150})
    ask(node, {"cpu": "50m"})
    node.start(app)
    seen = set()

    def scaled():
        assert node.live_tick(0.2).result.failures == {}
        seen.add(node.quota(app))
        return node.quota(app) == 75

    eventually(scaled)
    node.live_tick()
    assert (seen, node.quota(app)) == ({50, 60, 72, 75}, 75)

    node.stop_all()
    ask(node, {"cpu": "30m"})
    assert node.live_tick().result.failures == {}
    assert node.quota(app) in (30, 36)  # It may have been throttled once more before it ended.
    node.agent.change_live()
    node.agent.configure()
    assert (node.live_tick(0).result.stuck, node.files(pod)) == ({}, before)


@pytest.mark.parametrize("how", ["deletion", "closed gate", "observing", "cleanup"])
def test_no_undoing_lifts_a_batch_pods_limits(node, how):
    pod, app = job(node)
    settle(node)
    before = node.files()
    ask(node, BIGGER)
    settle(node)
    assert limits(node, pod, app) == [(1500, 512)] * 2

    if how == "deletion":
        node.agent.change_live()
    else:
        restart(node, gates=ON_BY_DEFAULT if how == "closed gate" else GATES, observe_only=how == "observing")
    settle(node, leaving=how == "cleanup")
    assert (node.files(), state_files(node)) == (before, ["restore.json"])


@pytest.mark.parametrize("was_limited", [True, False])
def test_with_batch_limits_off_a_batch_pod_goes_back_to_what_it_had(node, was_limited):
    pod, app = job(node)
    node.tick(leaving=not was_limited, forced=True)
    restart(node, gates={Gate.LIVE})
    before = node.files()
    ask(node, BIGGER)
    settle(node)
    assert limits(node, pod, app) == [(1500 if was_limited else None, 512), (1500, 512)]

    node.agent.change_live()
    settle(node)
    assert node.files() == before


@pytest.mark.parametrize(
    "slo",
    [
        pytest.param({"resourceUsedThresholdWithBE": NO_ROOM | {"cpuSuppressPolicy": "cfsQuota"}}, id="cfsQuota"),
        pytest.param({"resourceUsedThresholdWithBE": NO_ROOM}, id="cpuset"),
        pytest.param({"resourceQOSStrategy": IDLE}, id="the long period"),
    ],
)
def test_a_changed_batch_pod_stays_held_back(node, slo):
    node.service()
    pod, app = job(node)
    node.agent.configure(**slo)
    node.tick(3)
    before, tier = node.files(), node.quota(node.batch_tier)
    held = tier, node.cpus(app), knobs.period_of(node.hierarchy, app)
    assert held != (None, ALL_CPUS, 100_000)
    for millicores in (1500, 200):
        ask(node, {"cpu": f"{millicores}m"})
        settle(node)

        most = tier if tier and not node.is_v2 else 10**6
        assert (node.quota(pod), node.quota(app)) == (min(most, max(500, millicores)), min(most, millicores))
        assert (node.quota(node.batch_tier), node.cpus(app), knobs.period_of(node.hierarchy, app)) == held

    node.agent.change_live()
    settle(node)
    assert node.files() == before


def test_a_batch_pods_own_cpus_give_way_to_suppression(node):
    node.service()
    _, app = job(node)
    ask(node, {"cpuset-cpus": LAST})
    settle(node)
    assert node.cpus(app) == {LAST}

    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    node.tick()
    assert (phases(settle(node)), node.cpus(app)) == (["Refused"], node.cpus(node.batch_tier))

    node.agent.configure()
    assert (phases(settle(node)), node.cpus(app)) == (["Applied"], {LAST})
    node.agent.change_live()
    settle(node)
    assert node.cpus(app) == ALL_CPUS


def guaranteed(node, name):
    amounts = {"cpu": "1000m", "memory": "1Gi"}
    raw = pod_in("default", container("app", amounts, amounts), name=name, metadata={"uid": str(uuid.uuid4())})
    node.tier, tier = (lambda _: "kubepods"), node.tier
    pod, app, _ = node.add(raw, "")
    node.tier = tier
    return pod, app


def test_a_guaranteed_pod_given_as_many_cpus_as_it_requests_is_not_taken_for_pinned(node):
    pod, app = guaranteed(node, "web")
    ask(node, {"cpuset-cpus": LAST})
    settle(node)

    edit(node, pod)
    assert (phases(settle(node)), node.cpus(app)) == (["Applied"], {LAST})
    restart(node)
    done = settle(node)
    assert (phases(done), node.cpus(app), done.plan.snapshot.kubelet_pins) == (["Applied"], {LAST}, False)


def test_beside_a_pinning_kubelet_its_cpus_are_refused_and_the_runtime_can_write_the_specs_quota_again(node):
    node.write(guaranteed(node, "db")[1], Knob.CPUS, str(LAST))
    _, app = web(node)
    node.agent.configure(cpuBurstStrategy=AUTO)
    ask(node, {"cpuset-cpus": format_cpuset(ALL_CPUS)})
    assert f"CPU {LAST} is reserved, or pinned" in events(settle(node))["LiveChangeRefused"]

    ask(node, {"cpu": "2"})
    settle(node)
    node.write(app, Knob.CPU_LIMIT, "50000")
    settle(node)

    assert (node.quota(app), banked(node, app)) == (2000, 500)


@pytest.mark.parametrize("then", [BIGGER, {"cpu": "2", "memory": "1Gi"}], ids=["the present form", "an earlier one"])
def test_a_resize_to_the_same_values_outlasts_the_change(node, then):
    pod, app = web(node)
    for fields in (BIGGER, then):
        ask(node, fields)
        settle(node)

    edit(node, pod)["spec"]["containers"][0]["resources"]["limits"] = BIGGER
    node.tick()
    for each in (app, pod):
        node.write(each, Knob.CPU_LIMIT, "150000")
    limit_memory(node, app, 512 * MI)
    node.write(pod, Knob.MEMORY_LIMIT, str(512 * MI))
    resized = node.files()
    settle(node)
    assert memory(node, app) == (512 * MI if then is BIGGER else GI)
    node.agent.change_live()
    settle(node)

    assert (node.files(), state_files(node)) == (resized, [])


def test_a_resize_that_the_kubelet_puts_off_does_not_keep_the_change(node):
    pod, _ = web(node)
    before = node.files()
    ask(node, {"memory": "512Mi"})
    settle(node)

    raw = edit(node, pod)
    raw["spec"]["containers"][0]["resources"]["limits"]["memory"] = "512Mi"
    raw["status"]["conditions"] = [{"type": "PodResizePending", "status": "True"}]
    settle(node)
    node.agent.change_live()
    settle(node)

    assert node.files() == before


def test_disk_limits_land_on_the_container_alone(node):
    pod, app = web(node)
    disk = min(Path("/sys/block").glob("*/device"), default=None) or min(Path("/sys/block").glob("*/dev"), default=None)
    require(disk and Knob.READ_BPS in node.tick().plan.snapshot.kernel.knobs, "a disk, and throttles")
    before, number = node.files(), (disk.parent / "dev").read_text().strip()
    rates = {"device_write_bps": "1Mi", "device_read_iops": "300"}
    ask(node, {"blkio": {each: [{"device": f"/dev/{disk.parent.name}", "value": its}] for each, its in rates.items()}})

    settle(node)

    def read(directory, knob):
        return node.hierarchy.read_file(knobs.file_of(node.hierarchy, directory, knob, number))

    assert (read(app, Knob.WRITE_BPS), read(app, Knob.READ_IOPS)) == ("1048576", "300")
    assert {read(app, Knob.READ_BPS), read(pod, Knob.WRITE_BPS)} == {"max" if node.is_v2 else "0"}
    node.agent.change_live()
    settle(node)
    assert (node.files(), state_files(node)) == (before, [])


def test_the_events_and_the_account_tell_what_was_changed(node):
    pod, _ = web(node)
    ask(node, BIGGER | {"cpuset-cpus": LAST})

    done = settle(node)

    assert events(done) == {
        "CPUSetBind": f"Cgroups default/more binds container app to CPUs {LAST}",
        "SuccessfulChange": "Cgroups default/more gives container app a CPU limit of 1500m, a memory limit of 512Mi",
    }
    account = account_for(node.pods[pod]["metadata"]["uid"], done, node.agent.writer)
    name = "memory.max" if node.is_v2 else "memory.limit_in_bytes"
    assert [(each.target, each.applied, each.original) for each in account.values if each.file == name] == [
        (target, str(512 * MI), str(64 * MI)) for target in ("the pod", "container app")
    ]
    assert {(each.strategy, each.wanted == each.applied) for each in account.values} == {("LiveChanges", True)}
    assert account.remarks == ("Cgroups default/more: Applied",)
