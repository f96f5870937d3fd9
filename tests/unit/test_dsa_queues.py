import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodeagent.dsa.bus import Bus
from nodeagent.dsa.queues import FILE_NAME, RETRY_SECONDS, Queues
from tests.dsa_tree import Chip, DsaTree
from tests.resctrl_tree import Killed

SMALL = Chip(queues=2, engines=1)


def run(tree, count, *, is_held=False):
    """As an agent that has just started."""
    return Queues(tree, tree.sys.parent).apply(count, is_held=is_held, now=0)


def is_recorded(tree):
    return (tree.sys.parent / FILE_NAME).exists()


@pytest.mark.parametrize("linux", [(5, 15), (6, 8)])
def test_each_device_gets_equal_queues_and_is_put_back(tmp_path, linux):
    tree = DsaTree(tmp_path, Chip(), Chip("iax1"), Chip("dsa2", 1), linux=linux)
    before = tree.contents()

    outcome = run(tree, 3)

    assert tree.enabled() == ["wq0.0", "wq0.1", "wq0.2", "wq2.0", "wq2.1", "wq2.2"]
    assert {(tree.get(each, "size"), tree.get(each, "type")) for each in tree.enabled()} == {("42", "user")}
    assert (outcome.problems, [each.reason for each in outcome.notices]) == ({}, ["DSAQueuesConfigured"] * 2)
    assert json.loads((tmp_path / FILE_NAME).read_text())["version"] == 1
    assert [each.reason for each in run(tree, 0).notices] == ["DSAQueuesRemoved"] * 2
    assert (tree.contents(), is_recorded(tree)) == (before, False)


@pytest.mark.parametrize("count", [0, None])
def test_switched_off_it_only_reads(tmp_path, count):
    tree = DsaTree(tmp_path, Chip("dsa10", 1), Chip("dsa2", -1))

    found = run(tree, count).devices

    assert [(each.name, each.numa_node, len(each.queues)) for each in found] == [("dsa2", -1, 8), ("dsa10", 1, 8)]
    assert (tree.steps, is_recorded(tree)) == ([], False)


def test_a_restart_writes_nothing(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    tree.steps.clear()

    outcome = run(tree, 2)

    assert (tree.steps, outcome.notices, len(outcome.ours["dsa0"])) == ([], [], 2)


@pytest.mark.parametrize(("kind", "enable"), [("user", True), ("kernel", True), ("user", False)])
def test_someone_elses_device_is_left_alone(tmp_path, kind, enable):
    tree = DsaTree(tmp_path, Chip(), Chip("dsa2"))
    tree.configure("wq0.5", kind, enable=enable)
    before = tree.contents()

    outcome = run(tree, 2)
    run(tree, 0)

    assert (outcome.taken(), list(outcome.ours), outcome.problems) == (["dsa0"], ["dsa2"], {})
    assert not [each for each in tree.steps if "0." in each or "dsa0" in each]
    assert tree.contents() == before


def test_a_device_that_someone_else_has_taken_over_is_forgotten(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    tree.unbind("dsa0")
    tree.configure("wq0.0")

    outcome = run(tree, 0)

    assert (tree.steps, outcome.taken(), is_recorded(tree)) == ([], ["dsa0"], False)


def test_a_device_that_someone_else_has_changed_is_not_reset(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    tree.unbind("dsa0", "wq0.1")
    tree.set("dsa0", "wq0.1/name", "theirs")
    tree.steps.clear()

    assert run(tree, 0).problems == {"dsa0": "someone else has changed wq0.1/name, so it is left as it is"}
    assert tree.steps == []


@pytest.mark.parametrize(
    ("chip", "linux", "cause"),
    [
        (Chip(pasid=False), (6, 8), "intel_iommu=on,sm_on"),
        (Chip(configurable=False), (6, 8), "its configuration is fixed"),
        (Chip(queues=0), (6, 8), "no work queues"),
        (Chip(), (5, 14), "Linux 5.15"),
    ],
)
def test_a_device_that_can_have_no_user_queue_is_reported_and_not_written(tmp_path, chip, linux, cause):
    tree = DsaTree(tmp_path, chip, linux=linux)

    assert cause in run(tree, 2).problems["dsa0"]
    assert (tree.steps, is_recorded(tree)) == ([], False)


def test_a_device_with_too_few_queues_gives_what_it_has(tmp_path):
    tree = DsaTree(tmp_path, SMALL)

    assert run(tree, 16).problems == {"dsa0": "it has only 2 work queues"}
    assert tree.enabled() == ["wq0.0", "wq0.1"]


def test_an_unreadable_device_stops_no_other(tmp_path):
    tree = DsaTree(tmp_path, SMALL, Chip("dsa2"))
    tree.put("dsa0", numa_node="many")

    assert run(tree, 1).problems["dsa0"].startswith("it cannot be read")
    assert tree.enabled() == ["wq2.0"]


def test_a_refusal_leaves_the_device_blank_and_is_tried_again_later(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    before, queues, tree.failing = tree.contents(), Queues(tree, tmp_path), {"wq0.1"}
    refused = {"dsa0": "binding wq0.1: No such device or address (cmd_status 0x21)"}

    assert queues.apply(2, is_held=False, now=0).problems == refused
    assert (tree.contents(), is_recorded(tree)) == (before, False)
    tree.failing.clear()
    assert queues.apply(2, is_held=False, now=RETRY_SECONDS - 1).problems == refused
    assert queues.apply(2, is_held=False, now=RETRY_SECONDS).problems == {}
    assert len(tree.enabled()) == 2


@pytest.mark.parametrize("count", [0, 1])
@pytest.mark.parametrize(("is_held", "clients"), [(True, 0), (False, 1)])
def test_queues_stay_while_a_pod_or_a_process_has_one(tmp_path, count, is_held, clients):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    tree.put("wq0.1", clients=clients)
    tree.steps.clear()

    assert "until no pod" in run(tree, count, is_held=is_held).problems["dsa0"]
    assert tree.steps == []
    tree.put("wq0.1", clients=0)
    assert (run(tree, count).problems, len(tree.enabled())) == ({}, count)


def test_after_a_reboot_queues_are_made_for_the_pods_that_wait_for_them(tmp_path):
    tree = DsaTree(tmp_path, SMALL)

    run(tree, 2, is_held=True)

    assert len(tree.enabled()) == 2


def test_a_halted_device_is_reported_and_set_up_again_once_it_has_been_reset(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    tree.reset("dsa0", "halted")
    tree.steps.clear()

    assert (run(tree, 2).problems, tree.steps) == ({"dsa0": "it has halted after an error"}, [])
    tree.reset("dsa0")
    assert (run(tree, 2, is_held=True).problems, len(tree.enabled())) == ({}, 2)


@pytest.mark.parametrize(("first", "second", "then"), [(0, 2, 2), (0, 2, 0), (2, 0, 0), (2, 0, 2), (1, 2, 2)])
def test_a_kill_before_any_write_loses_nothing(tmp_path, first, second, then):
    tree = DsaTree(tmp_path, SMALL)
    blank = tree.contents()
    run(tree, first)
    tree.steps.clear()
    run(tree, second)
    total = len(tree.steps)
    for steps in range(total):
        run(tree, 0)
        run(tree, first)
        tree.steps_left = steps
        with pytest.raises(Killed):
            run(tree, second)
        tree.steps_left = None

        assert (run(tree, then).problems, len(tree.enabled())) == ({}, then)
        run(tree, 0)
        assert (tree.contents(), is_recorded(tree)) == (blank, False)
    assert total >= 5


def test_nothing_is_written_that_cannot_be_recorded(tmp_path):
    tree = DsaTree(tmp_path, SMALL)

    outcome = Queues(tree, tmp_path / "missing").apply(2, is_held=False, now=0)

    assert (outcome.problems, tree.steps) == ({"dsa0": "No such file or directory"}, [])


@pytest.mark.parametrize("text", ["{", '{"version": 2, "devices": 1}'])
def test_an_unreadable_record_is_kept(tmp_path, text):
    tree = DsaTree(tmp_path, SMALL)
    (tmp_path / FILE_NAME).write_text(text)

    run(tree, 1)

    assert ((tmp_path / "dsa.unreadable").read_text(), tree.enabled()) == (text, ["wq0.0"])


def test_without_a_writable_sysfs_the_queues_are_reported_until_someone_removes_them(tmp_path, monkeypatch):
    tree = DsaTree(tmp_path, SMALL)
    run(tree, 2)
    monkeypatch.setattr(Bus, "is_writable", False)

    assert "only while agent.dsaQueues is above 0" in run(tree, 0).problems["dsa0"]
    assert is_recorded(tree)
    tree.unbind("dsa0")
    assert (run(tree, 0).problems, is_recorded(tree)) == ({}, False)


def test_the_real_bus_writes_the_files_that_the_tree_stands_in_for(tmp_path):
    tree = DsaTree(tmp_path, SMALL)
    bus = Bus.of(tree.host)

    bus.set("dsa0", "wq0.1/size", "64")
    bus.bind("dsa0")
    bus.unbind("dsa0", "wq0.1")

    assert tree.get("wq0.1", "size") == "64"
    assert [(tree.root / "drivers" / each).read_text() for each in ("idxd/bind", "user/unbind")] == ["dsa0", "wq0.1"]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(1, 130), st.lists(st.integers(0, 5), max_size=3))
def test_any_series_of_counts_fits_the_device(tmp_path_factory, queues, entries, counts):
    tree = DsaTree(tmp_path_factory.mktemp("dsa"), Chip(queues=queues, engines=1, entries=entries))
    blank = tree.contents()

    for count in [*counts, 0]:
        run(tree, count)
        assert len(tree.enabled()) == min(count, queues, entries)

    assert tree.contents() == blank
