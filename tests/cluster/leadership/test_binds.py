"""What becomes of a bind whose Binding is late or lost, or whose extender dies."""

import json
import time

import pytest

from koord.api import names
from tests.cluster.leadership.scene import numbered
from tests.support import eventually


@pytest.mark.parametrize("arrives", [pytest.param(False, id="Bindings lost"), pytest.param(True, id="Bindings late")])
def test_an_extender_killed_between_ledger_and_binding_leaks_and_double_books_nothing(scene, start, arrives):
    scene.add_nodes(a=4, b=4)
    pair = start()
    scene.reserve("a", 2, once=True)
    scene.wait_until_reserved()
    scene.add_pods_with_one_try(pair.wire, "first-owner", "first-stranger")
    assert pair.metric("binds_in_flight") == 2

    pair.extender.kill()
    pair.extender.wait()
    scene.add_pods(*numbered("owner", 3), *numbered("stranger", 10))
    pair.start_extender()
    pair.wait_for("leading")
    time.sleep(2.5)  # Long enough for a hasty extender to give the same room away.
    (pair.wire.deliver if arrives else pair.wire.drop)()

    eventually(lambda: scene.tally().total() >= 8 and pair.metric("binds_in_flight") == 0)
    eventually(lambda: scene.reservation()["phase"] == "Succeeded")
    (owner,) = scene.owners()
    assert scene.tally() == {"a": 4, "b": 4}
    assert (owner == "first-owner", "first-stranger" in scene.bound()) == (arrives, arrives)
    assert [each["name"] for each in scene.reservation()["currentOwners"]] == [owner]


def test_a_killed_extender_gives_no_cpu_or_card_twice(scene, start):
    scene.add_nodes(a=100)
    scene.add_hardware("a")
    pair = start()
    scene.add_pinned_pods(*numbered("early", 3))
    eventually(lambda: len(scene.bound()) == 3)
    assert pair.metric("allotments_total", kind="cpus") == pair.metric("allotments_total", kind="devices") == 3
    pair.wire.stall()
    scene.add_pinned_pods(*numbered("caught", 2))
    eventually(lambda: len(pair.wire.stalled) == 2)

    pair.extender.kill()
    pair.extender.wait()
    scene.add_pinned_pods(*numbered("late", 6))
    pair.start_extender()
    pair.wait_for("leading")
    pair.wire.deliver()

    eventually(lambda: len(scene.bound()) >= 8 and pair.metric("waiting_pods") == 3)
    given = [each.metadata.annotations for each in scene.pods() if each.spec.node_name]
    assert sorted(json.loads(each[names.RESOURCE_STATUS])["cpuset"] for each in given) == list("01234567")
    assert sorted(each[names.GPU_MINORS] for each in given) == list("01234567")


@pytest.mark.parametrize(
    ("arrives", "winner"),
    [pytest.param(True, "first", id="it lands after all"), pytest.param(False, "rival", id="it never lands")],
)
def test_a_binding_that_times_out_keeps_its_room_until_its_fate_is_known(scene, start, arrives, winner):
    scene.add_nodes(a=1)
    pair = start()
    scene.add_pods_with_one_try(pair.wire, "first")
    eventually(lambda: pair.metric("binds_total", result="failed") == 1)
    scene.add_pods("rival")
    eventually(lambda: pair.metric("waiting_pods") == 1)
    assert (scene.bound(), pair.metric("binds_in_flight")) == ({}, 1)

    (pair.wire.deliver if arrives else pair.wire.drop)()

    eventually(lambda: scene.bound() and pair.metric("binds_in_flight") == 0)
    assert scene.bound() == {winner: "a"}


def test_a_repeated_bind_succeeds_with_no_second_binding_and_only_on_the_same_node(scene, start):
    scene.add_nodes(a=1)
    pair = start()
    scene.add_pods("web")
    eventually(lambda: scene.bound() and pair.metric("binds_in_flight") == 0)
    scene.add_nodes(b=1)
    request = {"PodName": "web", "PodNamespace": "default", "PodUID": scene.pods()[0].metadata.uid}

    again, elsewhere = (pair.call("bind", request | {"Node": each})["Error"] for each in "ab")

    assert (again, bool(elsewhere)) == ("", True)
    assert sum("/binding" in each for each in pair.wire.writes()) == 1


def test_a_dry_run_binds_nothing_and_stores_nothing(scene, start):
    scene.add_nodes(a=4)
    pair = start("--dry-run")

    scene.add_pods("web")
    scene.reserve("a", 1, once=True)

    eventually(lambda: pair.metric("binds_total", result="bound") == 1)
    eventually(lambda: any("/koordinator-system/pods" in each for each in pair.wire.writes()))
    assert (scene.bound(), scene.reservation()) == ({}, {"phase": "Pending"})
    assert [each for each in pair.wire.writes() if "dryRun=All" not in each or "/leases" in each] == []
