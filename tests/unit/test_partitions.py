import errno
from contextlib import suppress
from itertools import count

import pytest

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.control.partitions import RECHECK_SECONDS, Partitions
from nodeagent.facts.cache import probe
from nodeagent.gates import Gate
from nodeagent.strategies import cache
from tests.resctrl_tree import AMD, HASWELL, INTEL, Killed, ResctrlTree, asking, classes
from tests.snapshots import batch_pod, service, snapshot, write_files

JOB, WEB = batch_pod(), service()
PICKY = batch_pod(annotations=asking([0, 10]))  # JOB, once it is annotated.
OWN = f"koordlet-{PICKY.uid}"
BATCH, BOTH = classes(be=(0, 30, 45)), classes(be=(0, 30, 45), ls=(25, 100))


class Machine:
    """The job has threads 1 and 2 and its pause container 3. The service has 4."""

    def __init__(self, folder, chip=INTEL):
        self.ended, self.now, self.cgroups, self.state = set(), 0.0, folder / "cgroup", folder / "state"
        self.tree = ResctrlTree(folder, chip, is_alive=lambda thread: thread not in self.ended)
        self.state.mkdir()
        self.run(JOB.containers["app"], 1, 2)
        self.run(f"{JOB.directory}/pause", 3)
        self.run(WEB.containers["app"], 4)
        self.restart()

    def run(self, directory, *threads):
        write_files(self.cgroups / directory, {"cgroup.threads": "\n".join(map(str, threads))})

    def restart(self):
        self.partitions = Partitions(Hierarchy(self.cgroups, 2), self.tree, self.state)

    def apply(self, slo=None, *pods, after=1.0):
        """Gives the failures."""
        given = snapshot(*pods or (JOB, WEB), slo=slo, gates=Gate, cache=probe(self.tree.host, self.tree))
        self.now += after
        self.tree.steps.clear()
        self.partitions.apply(cache.decide(given).groups, now=self.now)
        return self.partitions.failures

    def traces(self):
        return self.tree.contents(), list(self.state.iterdir())


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize(
    ("chip", "lines"),
    [
        (INTEL, ["L3:0=f;1=f", "MB:0=50;1=50"]),
        (INTEL.but(l2_closids=8), ["L3:0=f;1=f", "L2:0=ff;1=ff", "MB:0=50;1=50"]),
        (INTEL.but(cdp=True), ["L3CODE:0=f;1=f", "L3DATA:0=f;1=f", "MB:0=50;1=50"]),
        (INTEL.but(mba_mbps=True), ["L3:0=f;1=f", "MB:0=4294967295;1=4294967295"]),
        (HASWELL, ["L3:0=3f;1=3f"]),
        (AMD, ["L3:0=1f;1=1f;8=1f;9=1f", "MB:0=72;1=72;8=72;9=72"]),
    ],
)
def test_classes_get_groups_with_their_threads_and_switching_off_leaves_no_trace(tmp_path, chip, lines):
    machine = Machine(tmp_path, chip)
    before = machine.traces()

    assert machine.apply(BOTH) == {}
    assert (machine.tree.lines("BE"), machine.tree.homes) == (lines, {1: "BE", 2: "BE", 3: "BE", 4: "LS"})

    assert machine.apply() == {}
    assert machine.traces() == before


def test_nothing_is_written_twice_even_after_a_restart(machine):
    machine.apply(BOTH)

    machine.apply(BOTH, after=RECHECK_SECONDS)
    assert machine.tree.steps == []

    machine.restart()
    machine.apply(BOTH)
    assert machine.tree.steps == []


def test_the_recheck_finds_a_new_thread_a_changed_share_and_a_removed_group(machine):
    machine.apply(BOTH)
    machine.run(JOB.containers["app"], 1, 2, 9)
    machine.tree.share("BE", {"L3": {1: 0xFFF}})
    machine.tree.remove("LS")

    machine.apply(BOTH, after=RECHECK_SECONDS)

    assert (machine.tree.homes[9], machine.tree.homes[4], machine.tree.lines("BE")[0]) == ("BE", "LS", "L3:0=f;1=f")


def test_a_thread_that_has_ended_is_no_failure(machine):
    machine.ended.add(1)

    assert (machine.apply(BATCH), machine.tree.homes) == ({}, {2: "BE", 3: "BE"})


def test_a_pod_moves_to_its_own_group_and_back_without_waiting_for_the_recheck(machine):
    machine.apply(BATCH)

    machine.apply(BATCH, PICKY)
    assert (machine.tree.threads(OWN), machine.tree.lines(OWN)) == ({1, 2, 3}, ["L3:0=3;1=3", "MB:0=50;1=50"])

    machine.apply(BATCH)
    assert (machine.tree.groups(), machine.tree.threads("BE")) == (["BE"], {1, 2, 3})


def test_a_pod_that_is_no_longer_a_member_goes_to_the_root_group(machine):
    machine.apply(BOTH)

    machine.apply(BOTH, JOB)

    assert (machine.tree.groups(), machine.tree.threads("LS")) == (["BE", "LS"], set())


def test_someone_elses_group_keeps_its_share_and_its_threads(machine):
    machine.tree.add_group("gold", "L3:0=f00\n", [2, 77])
    before = machine.traces()

    machine.apply(BATCH)
    assert machine.tree.homes == {1: "BE", 2: "gold", 3: "BE", 77: "gold"}

    machine.apply()
    assert machine.traces() == before


def test_a_group_that_koordinator_left_is_adopted_and_put_back_after_a_restart(machine):
    machine.tree.add_group("BE", "L3:0=3f;1=7\nMB:0=80\n", [77])
    before = machine.traces()

    machine.apply(BATCH)
    assert (machine.tree.lines("BE"), machine.tree.threads("BE")) == (["L3:0=f;1=f", "MB:0=50;1=50"], {1, 2, 3, 77})

    machine.restart()
    machine.apply()
    assert machine.traces() == before


def test_a_pod_gets_its_own_group_though_koordinator_left_it_in_that_of_a_class_that_is_off(machine):
    machine.tree.add_group("BE", threads=[1, 2, 3])

    machine.apply(None, PICKY)

    assert machine.tree.threads(OWN) == {1, 2, 3}


def test_an_adopted_group_is_put_back_though_a_cache_has_gone_offline(machine):
    machine.tree.add_group("BE", "L3:0=3f;1=7\n")
    machine.apply(BATCH)
    machine.tree.take_offline(1)

    assert (machine.apply(), machine.tree.lines("BE"), machine.traces()[1]) == ({}, ["L3:0=3f", "MB:0=100"], [])


def test_an_adopted_group_that_a_reboot_took_is_ours_once_we_make_it_again(machine):
    machine.tree.add_group("BE", "L3:0=3f\n")
    machine.apply(BATCH)
    machine.tree.unmount()
    machine.tree.mount()
    before = machine.tree.contents()

    machine.restart()
    machine.apply(BATCH)
    machine.apply()

    assert machine.traces() == (before, [])


def test_a_pod_stays_in_its_class_when_others_have_taken_the_last_group(tmp_path):
    machine = Machine(tmp_path, HASWELL)
    machine.tree.add_group("gold")
    machine.tree.add_group("silver")

    assert (machine.apply(BATCH, PICKY), machine.tree.threads("BE")) == ({OWN: "Out of CLOSIDs"}, {1, 2, 3})

    machine.tree.remove("silver")
    assert (machine.apply(BATCH, PICKY, after=RECHECK_SECONDS), machine.tree.threads(OWN)) == ({}, {1, 2, 3})


def test_a_pod_gives_its_group_up_to_a_class_when_others_have_taken_the_rest(tmp_path):
    machine = Machine(tmp_path, HASWELL)
    machine.tree.add_group("gold")
    machine.apply(BATCH, PICKY, WEB)

    assert machine.apply(BOTH, PICKY, WEB) == {OWN: "Out of CLOSIDs"}
    assert machine.tree.homes == {1: "BE", 2: "BE", 3: "BE", 4: "LS"}

    machine.apply(BOTH, PICKY, WEB, after=RECHECK_SECONDS)
    assert machine.tree.steps == [f"mkdir {OWN}"]


def test_a_share_that_the_kernel_refuses_leaves_the_class_with_its_earlier_one(machine):
    machine.tree.add_group("gold", "L3:0=c00;1=c00\n", exclusive=True)
    before = machine.traces()
    machine.apply(BATCH)

    assert machine.apply(classes(be=(0, 100))) == {"BE": "Overlaps with exclusive group"}
    assert (machine.tree.lines("BE")[0], machine.tree.threads("BE")) == ("L3:0=f;1=f", {1, 2, 3})

    assert (machine.apply(), machine.traces()) == ({}, before)


def test_threads_that_could_not_leave_an_adopted_group_are_not_forgotten(machine, monkeypatch):
    def refuse(group, text):
        raise OSError(errno.EPERM, "Operation not permitted")

    machine.tree.add_group("BE")
    before = machine.traces()
    machine.apply(BATCH)
    with monkeypatch.context() as patch:
        patch.setattr(machine.tree, "_write_tasks", refuse)
        assert machine.apply() == {"": "Operation not permitted"}

    assert (machine.apply(after=RECHECK_SECONDS), machine.traces()) == ({}, before)


def test_the_record_outlasts_a_mount_that_is_taken_away(machine, tmp_path):
    before = machine.traces()
    machine.apply(BATCH)

    machine.tree.root.rename(tmp_path / "away")
    machine.restart()
    assert machine.apply(BATCH) == {"BE": "No such file or directory"}

    (tmp_path / "away").rename(machine.tree.root)
    assert (machine.apply(after=RECHECK_SECONDS), machine.traces()) == ({}, before)


def test_nothing_is_changed_that_cannot_be_recorded(machine):
    machine.state.rmdir()

    assert (list(machine.apply(BATCH)), machine.tree.steps) == (["BE"], [])


@pytest.mark.parametrize("text", ["{", '{"version": 2}'])
def test_a_record_that_cannot_be_read_does_not_stop_the_agent(machine, caplog, text):
    (machine.state / "resctrl.json").write_text(text)
    machine.restart()

    assert "cannot read which resctrl groups are ours" in caplog.text
    assert (machine.apply(BATCH), machine.tree.threads("BE")) == ({}, {1, 2, 3})


@pytest.mark.parametrize("goes_on", [True, False], ids=["and goes on", "and is switched off"])
def test_an_agent_that_is_killed_before_any_step_leaves_no_trace_in_the_end(tmp_path, goes_on):
    for steps in count():
        machine = Machine(tmp_path / str(steps))
        machine.tree.add_group("LS", "L3:0=3f\n", [77])
        before, machine.tree.steps_left = machine.traces(), steps
        with suppress(Killed):
            for case in ((BOTH,), (BOTH, PICKY, WEB), ()):
                machine.apply(*case)
            break
        machine.tree.steps_left = None
        machine.restart()
        if goes_on:
            assert machine.apply(BOTH, PICKY, WEB) == {}
            assert machine.tree.homes == {1: OWN, 2: OWN, 3: OWN, 4: "LS", 77: "LS"}
            assert [machine.tree.schemata(each)["L3"][0] for each in ("BE", "LS", OWN)] == [0xF, 0xFF8, 0x3]
        machine.apply()
        assert machine.traces() == before

    assert steps == 16
