"""Nearby memory access on a directory tree, with a stand-in for the call. tests/guest has the real kernel."""

import errno
import mmap
import os
import shutil
import threading
from collections import Counter

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from koord.api import names
from koord.api.meta import convert
from koord.api.nodeslo import NodeSLO
from koord.config.strategies import Strategies
from koordctl.addon.render import render_addon
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.locality import asks, numa, plan, porter
from nodeagent.locality.mover import Mover
from nodeagent.locality.outcome import Outcome, Result, Run
from tests.builders import EXAMPLES, MI
from tests.nearby import Heard, asking, surroundings
from tests.snapshots import batch_pod, guaranteed, service, snapshot, write_files

COMPLETED, FAILED, SKIPPED = (f"MemoryLocality{each}" for each in Result)
PAGES = MI // mmap.PAGESIZE
ONCE = {"memoryLocality": {"policy": "bestEffort"}}
FIRST = 5_000_000  # No real process has such an ID.
ZONE = """Node {node}, zone   {name}
  pages free     {free}
        min      1
        high     {high}
        protection: (0, {protection}, 0)
  pagesets
    cpu: 0
              high:  378
"""


def node_slo(**classes):
    return convert({"spec": {"resourceQOSStrategy": classes}}, NodeSLO)


class Machine:
    """CPUs 0-3 are node 0 and 4-7 node 1. Sizes are in MiB."""

    def __init__(self, root):
        self.root, self.events, self.now, self.stop = root, Heard(), 0, threading.Event()
        self.pods, self.processes, self.calls, self.slo, self.is_leaving = {}, {}, [], None, False
        self.errors, self.during = {}, lambda: None
        write_files(root, {f"sys/devices/system/node/node{n}/cpulist": its for n, its in enumerate(["0-3", "4-7", ""])})
        (root / "state").mkdir()
        self.free(1000, 1000)
        self.restart()

    def restart(self, *flags, **mode):
        root, state = self.root, self.root / "state"
        around = surroundings(
            self.events,
            Writer(Hierarchy(root / "cgroup", 2), RestoreRecord(state), **mode),
            state,
            *(f"--proc-root-dir={root}/proc", f"--sys-root-dir={root}/sys", *flags),
            snapshot=lambda: snapshot(*self.pods.values()),
            slo=lambda: self.slo,
            is_leaving=lambda: self.is_leaving,
        )
        self.mover = Mover(around, self.migrate, lambda: self.now)

    def free(self, *sizes):
        zones = (
            ZONE.format(node=n, name="Normal", free=its * PAGES, high=0, protection=0) for n, its in enumerate(sizes)
        )
        write_files(self.root, {"proc/zoneinfo": "".join(zones)})

    def run(self, name="db", *, remote=(100,), local=0, cpus="0-1", annotations=None):
        """With a process for each amount on node 1."""
        self.annotate(asking() if annotations is None else annotations, name)
        for position, size in enumerate(remote):
            self.processes[process := FIRST + len(self.processes)] = (
                name,
                Counter({0: 0 if position else local, 1: size}),
            )
            write_files(self.root, {f"proc/{process}/cgroup": f"0::/../../{self.pods[name].containers['app']}"})
        self.write({"cpuset.cpus.effective": cpus, "cpuset.mems.effective": "0-2"}, name)

    def annotate(self, annotations, name="db"):
        self.pods[name] = guaranteed(name, annotations=annotations)

    def write(self, files=None, name="db"):
        own = {process: held for process, (its, held) in self.processes.items() if its == name}
        held = sum(own.values(), Counter())
        stat = f"anon N0={held[0] * MI} N1={held[1] * MI}\nfile N0=0 N1=0\nfile_mapped N0=0 N1=0"
        files = {"memory.numa_stat": stat, "cgroup.procs": "\n".join(map(str, own)), **(files or {})}
        write_files(self.root / "cgroup" / self.pods[name].containers["app"], files)

    def stray(self, size):
        """So much of the first process's memory is remote again."""
        self.processes[FIRST][1].update({0: -size, 1: size})
        self.write()

    def migrate(self, process, source, target):
        if code := self.errors.get(process):
            raise OSError(code, os.strerror(code))
        if process:
            self.calls.append(process)
            name, held = self.processes[process]
            held[target] += held.pop(source, 0)
            self.write(name=name)
            self.during()

    def after(self, seconds=plan.SETTLE_SECONDS):
        """The Events of a step now, and one so much later."""
        self.mover.step(self.stop)
        self.now += seconds
        self.mover.step(self.stop)
        return self.events.take()

    def reasons(self, *seconds):
        return [each.reason for each in self.after(*seconds)]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_it_moves_once_and_says_from_where_to_where_with_the_share_before_and_after(machine):
    machine.run(remote=(50, 25), local=25)
    labels = {"node": "node1", "pod_uid": machine.pods["db"].uid, "pod_name": "db", "pod_namespace": "default"}

    assert machine.after(9) == []
    assert machine.after(1) == [
        (
            COMPLETED,
            "container app: moved 75.0Mi from node 1 to node 0. In all: 1 completed, 0 failed, 0 skipped; "
            "local memory was 25.0% and is 100.0%, with 0 remote pages left",
            False,
        )
    ]
    assert "default/db: 1 completed" in machine.mover.features[0].message
    assert ["1 completed" in each for each in machine.mover.remarks.values()] == [True]
    assert REGISTRY.get_sample_value("koordlet_memory_locality_local_ratio", labels) == 1
    machine.stray(50)
    assert (machine.after(10**6), machine.calls) == ([], [FIRST, FIRST + 1])
    machine.pods.clear()
    machine.after()
    assert REGISTRY.get_sample_value("koordlet_memory_locality_local_ratio", labels) is None
    assert list((machine.root / "state").iterdir()) == []


def test_repeats_keep_their_gap_and_are_told_only_if_the_result_changes(machine):
    machine.run(annotations=asking(migrateIntervalMinutes=10))
    machine.after()
    machine.stray(50)

    assert (machine.after(599), len(machine.calls)) == ([], 1)
    assert (machine.after(1), len(machine.calls)) == ([], 2)
    machine.stray(50)
    machine.errors[FIRST] = errno.ENOMEM
    assert machine.reasons(600) == [FAILED]
    assert machine.reasons(600) == []


@pytest.mark.parametrize(("left", "told"), [(10, []), (11, [COMPLETED])])
def test_a_repeat_is_told_if_the_share_moves_by_over_ten_points(machine, left, told):
    machine.run(annotations=asking(migrateIntervalMinutes=1))
    machine.after()
    machine.stray(left)
    machine.during = lambda: machine.stray(left)

    assert machine.reasons(60) == told


def test_a_restart_repeats_nothing_and_keeps_the_interval(machine):
    machine.run(annotations=asking(migrateIntervalMinutes=10))
    machine.after()
    machine.stray(50)

    machine.restart()

    assert (machine.after(599), len(machine.calls)) == ([], 1)
    assert (machine.after(1), len(machine.calls)) == ([], 2)


@pytest.mark.parametrize("text", ["{", '{"version": 2}', '{"version": 1, "pods": {"UID": {"at": 1e9}}}'])
def test_an_unusable_record_only_costs_a_visit(machine, text):
    machine.run()
    (machine.root / "state/locality.json").write_text(text.replace("UID", machine.pods["db"].uid))

    machine.restart()

    assert machine.reasons() == [COMPLETED]


def test_editing_the_annotation_gets_a_pod_one_run_a_minute(machine):
    machine.run()
    machine.during = lambda: machine.stray(50)

    for _ in range(20):
        machine.annotate(asking())
        machine.after(15)
        machine.annotate(asking("none"))
        machine.after(0)

    assert len(machine.calls) == 5


def test_a_slow_run_earns_the_node_a_rest_and_the_pod_a_longer_one(machine):
    machine.run(annotations=asking(migrateIntervalMinutes=1))
    machine.run("web")
    machine.during = lambda: setattr(machine, "now", machine.now + 10)
    machine.after()
    machine.during = lambda: None
    machine.stray(50)

    for seconds, calls in ((29, 1), (1, 2), (169, 2), (1, 3)):
        machine.after(seconds)
        assert len(machine.calls) == calls


def test_an_unpinned_container_is_skipped_until_it_is_pinned(machine):
    machine.run(cpus="0-7")

    (notice,) = machine.after()
    assert (notice.reason, machine.calls) == (SKIPPED, [])
    assert "span all NUMA nodes" in notice.message
    machine.write({"cpuset.cpus.effective": "2"})
    assert machine.reasons(60) == [COMPLETED]


def test_a_move_that_would_not_fit_is_told_once_and_tried_again(machine):
    machine.run()
    machine.free(99, 1000)

    assert "100.0Mi from node 1 would not fit in the 99.0Mi that node 0 can spare" in machine.after()[0].message
    assert (machine.after(600), machine.calls) == ([], [])
    machine.free(100, 1000)
    assert machine.reasons(600) == [COMPLETED]


@pytest.mark.parametrize("left", [0, 9])
def test_it_stops_when_the_target_fills_up(machine, left):
    machine.run(remote=(10, 10))
    machine.during = lambda: machine.free(left, 1000)

    assert "node 0 filled up meanwhile" in machine.after()[0].message
    assert machine.calls == [FIRST]


def test_a_process_that_ends_or_whose_id_passes_to_a_stranger_is_left_out(machine):
    machine.run(remote=(10,) * 5)
    machine.errors = {FIRST + 3: errno.ESRCH, FIRST + 4: errno.EINVAL}

    def meanwhile():
        shutil.rmtree(machine.root / f"proc/{FIRST + 1}")
        write_files(machine.root, {f"proc/{FIRST + 2}/cgroup": "0::/system.slice/sshd.service"})

    machine.during = meanwhile

    assert (machine.reasons(), machine.calls) == ([COMPLETED], [FIRST])


def test_a_refused_process_is_named_and_stops_no_other(machine):
    machine.run(remote=(10, 10))
    machine.errors[FIRST] = errno.EPERM

    (notice,) = machine.after()

    assert (notice.reason, notice.warning, machine.calls) == (FAILED, True, [FIRST + 1])
    assert f"1 of 2 processes: {FIRST} (Operation not permitted)" in notice.message


def test_too_many_processes_are_refused(machine, monkeypatch):
    monkeypatch.setattr(porter, "MAX_PROCESSES", 2)
    machine.run(remote=(1, 1, 1))

    assert "it has over 2 processes" in machine.after()[0].message
    assert machine.calls == []


def test_a_node_that_the_agent_may_not_use_is_no_success(machine):
    machine.run()
    machine.errors[0] = errno.EINVAL

    assert "the agent itself may not use node 0" in machine.after()[0].message


@pytest.mark.parametrize("files", [{"memory.numa_stat": "anon N0=0"}, {"cpuset.cpus.effective": "?"}])
def test_one_unreadable_pod_hears_of_it_and_stops_no_other(machine, files):
    machine.run()
    machine.run("web")
    machine.write(files)

    assert machine.reasons() + machine.reasons() == [FAILED, COMPLETED]


@pytest.mark.parametrize("halt", [lambda its: its.stop.set(), lambda its: its.annotate({})], ids=["stop", "edit"])
def test_a_halted_run_ends_with_its_process_and_is_done_again_later(machine, halt):
    machine.run(remote=(10, 10))
    machine.during = lambda: halt(machine)

    assert (machine.after(), machine.calls) == ([], [FIRST])
    machine.stop, machine.during = threading.Event(), lambda: None
    machine.annotate(asking())
    machine.restart()
    assert machine.reasons(59) == []
    assert machine.reasons(1) == [COMPLETED]


@pytest.mark.parametrize(
    ("change", "reason", "why"),
    [
        (lambda its: its.restart("--memory-locality=false"), SKIPPED, "agent.memoryLocality is off"),
        (lambda its: shutil.rmtree(its.root / "sys/devices/system/node/node1"), SKIPPED, "one NUMA node"),
        (lambda its: shutil.rmtree(its.root / "sys"), SKIPPED, "one NUMA node"),
        (lambda its: its.restart("--host-pid=false"), FAILED, "agent.hostPID"),
        (lambda its: its.errors.update({0: errno.EPERM}), FAILED, "seccomp"),
        (lambda its: its.restart(observe_only=True), SKIPPED, "would move up to 100.0Mi from node 1 to node 0"),
        (lambda its: its.restart(dry_run=True), SKIPPED, "would move up to 100.0Mi"),
    ],
)
def test_a_pod_that_cannot_have_it_hears_why_once_and_nothing_is_written(machine, change, reason, why):
    machine.run()
    machine.run("silent", annotations={})
    change(machine)

    (notice,) = machine.after() + machine.after(3600)

    assert (notice.reason, machine.calls, list((machine.root / "state").iterdir())) == (reason, [], [])
    assert why in notice.message


def test_a_class_that_cannot_have_it_is_the_nodes_problem(machine):
    machine.restart("--memory-locality=false")
    machine.run()
    machine.after()
    assert machine.mover.features[0].problem == ""

    machine.slo = node_slo(lsClass=ONCE)
    machine.after()

    assert "agent.memoryLocality is off" in machine.mover.features[0].problem


@pytest.mark.parametrize("how", ["removed", "switched off", "restarted"])
def test_the_record_outlives_only_a_restart(machine, how):
    machine.run()
    machine.after()

    machine.is_leaving = how == "removed"
    machine.mover.finish()
    if how == "switched off":
        machine.restart("--memory-locality=false")
        machine.after()

    assert (machine.root / "state/locality.json").exists() == (how == "restarted")


EVERY_FIVE = {"memoryLocality": {"policy": "BESTEFFORT", "migrateIntervalMinutes": 5}}


@pytest.mark.parametrize(
    ("pod", "seconds", "ignored"),
    [
        (service(), 300, ""),
        (guaranteed(qos="LSE"), 0, ""),
        (batch_pod(), None, ""),
        (batch_pod(annotations=asking("BestEffort", migrateIntervalMinutes=2)), 120, ""),
        (service(annotations=asking()), 0, ""),
        (service(annotations=asking("None")), None, ""),
        (service(annotations={names.OPT_OUT: "true"}), None, ""),
        (service(annotations=asking() | {names.OPT_OUT: "true"}), None, "the pod opts out"),
        (service(annotations=asking("always")), 300, "policy 'always' is not one of none, bestEffort"),
        (service(annotations=asking(None, migrateIntervalMinutes=1)), 300, "it needs a policy"),
        (service(annotations=asking(migrateIntervalMinutes=-1)), 300, "migrateIntervalMinutes"),
        (service(annotations=asking(note="x" * 1024)), 300, "over 1024 characters"),
        (service(annotations={names.MEMORY_LOCALITY: "[]"}), 300, "expected a JSON object"),
    ],
)
def test_the_annotation_replaces_the_class(pod, seconds, ignored):
    classes = asks.by_class(node_slo(lsClass=EVERY_FIVE, lsrClass=ONCE, beClass={"memoryLocality": {"policy": "none"}}))

    ask = asks.ask_of(pod, classes.get(pod.qos))

    assert (ask.interval_seconds, bool(ask.ignored)) == (seconds, bool(ignored))
    assert ignored in ask.ignored


def test_a_bad_annotation_is_told_once(machine):
    machine.run(annotations=asking("always"))

    assert machine.reasons() + machine.reasons() == ["AnnotationIgnored"]


_nodes, _sizes = st.frozensets(st.integers(0, 4), min_size=1), st.dictionaries(st.integers(0, 4), st.integers(0, 9))


@given(_nodes, _nodes, _sizes, _sizes)
def test_a_plan_empties_every_remote_node_and_overfills_none(local, allowed, mapped, room):
    chosen, remote = plan.decide(local, allowed, mapped, room), {n for n in mapped if mapped[n] and n not in local}

    if chosen.refusal:
        assert chosen.moves == ()
        assert all(room.get(node, 0) < sum(mapped[each] for each in remote) for node in local & allowed)
    else:
        assert sorted(source for source, _ in chosen.moves) == sorted(remote)
        for target in {target for _, target in chosen.moves}:
            assert target in local & allowed
            assert sum(mapped[source] for source, its in chosen.moves if its == target) <= room[target]


def test_room_is_what_lies_above_each_zones_watermark_and_reserve(tmp_path):
    zones = [(0, "DMA", 10, 1, 50), (0, "DMA32", 100, 10, 20), (0, "Normal", 500, 100, 0), (1, "Normal", 90, 100, 0)]
    fields = ("node", "name", "free", "high", "protection")
    write_files(tmp_path, {"zoneinfo": "".join(ZONE.format(**dict(zip(fields, its, strict=True))) for its in zones)})

    assert numa.room(tmp_path) == {0: 470 * mmap.PAGESIZE, 1: 0}


V1_ROWS = {"total": (10, 105), "anon": (10, 20), "file": (0, 80), "unevictable": (0, 5)}
V2_ROWS = {"anon": (10, 25), "file": (0, 80), "file_mapped": (0, 30), "workingset_refault_anon": (7, 7)}


@pytest.mark.parametrize("version", [1, 2])
def test_page_cache_that_nothing_maps_is_remote_but_needs_no_room(tmp_path, version):
    v1 = (f"hierarchical_{name}={(a + b) * PAGES} N0={a * PAGES} N1={b * PAGES}" for name, (a, b) in V1_ROWS.items())
    v2 = (f"{name} N0={a * MI} N1={b * MI}" for name, (a, b) in V2_ROWS.items())
    files = {"memory/a/memory.numa_stat": "\n".join(v1), "memory/a/memory.stat": f"total_mapped_file {30 * MI}"}
    write_files(tmp_path, files | {"a/memory.numa_stat": "\n".join(v2)})

    assert numa.memory_of(Hierarchy(tmp_path, version), "a") == ({0: 10 * MI, 1: 105 * MI}, {0: 10 * MI, 1: 55 * MI})


def test_the_totals_of_many_containers_fit_in_an_event():
    notice = Run({f"container-{n}": Outcome(Result.SKIPPED, "it has ended") for n in range(100)}).notice

    assert len(notice.message) < 1024
    assert notice.message.endswith("0 completed, 0 failed, 100 skipped")


def test_the_examples_settings_reach_the_agent():
    settings, pod = yaml.safe_load_all((EXAMPLES / "manifests/memory-locality.yaml").read_text())
    parsed = Strategies.parse("resource-qos-config", settings["data"]["resource-qos-config"])

    classes = asks.by_class(node_slo(**parsed.for_node({})))

    assert (sorted(classes), parsed.warnings) == (["LSE", "LSR"], ())
    assert asks.ask_of(guaranteed(annotations=pod["metadata"]["annotations"]), None) == (600, "")


@pytest.mark.parametrize("is_on", [True, False])
def test_only_the_agents_own_container_gains_rights_and_only_with_the_parameter(is_on):
    (agents,) = (each for each in render_addon({"agent": {"memoryLocality": is_on}}) if each["kind"] == "DaemonSet")
    spec = agents["spec"]["template"]["spec"]

    agent, guard = ((its.get("seccompProfile"), its["capabilities"].get("add")) for its in _contexts(spec))

    assert agent == (({"type": "Unconfined"}, ["SYS_PTRACE"]) if is_on else (None, None))
    assert (guard, spec["securityContext"]["seccompProfile"]) == ((None, None), {"type": "RuntimeDefault"})


def _contexts(spec):
    return [each["securityContext"] for each in spec["containers"]]
