"""The leader changes while Bindings are under way, with more pods than fit and a shared Reservation."""

import re
import signal
import time

import pytest

from tests.cluster.leadership.scene import numbered
from tests.support import eventually

EARLY = [*numbered("early-owner", 2), *numbered("early-stranger", 10)]
CAUGHT = [*numbered("caught-owner", 2), *numbered("caught-stranger", 20)]
LATE = [*numbered("late-owner", 1), *numbered("late-stranger", 60)]


@pytest.fixture
def busy_pairs(scene, start):
    """Some pods are bound, some Bindings are stalled, and more wait in the leader for their turn."""
    scene.add_nodes(a=20, b=20, c=20, d=20)
    leader, standby = start(), start()
    scene.reserve("a", 8, once=False)
    scene.wait_until_reserved()
    scene.add_pods(*EARLY)
    eventually(lambda: scene.tally().total() == len(EARLY))
    leader.wire.stall()
    scene.add_pods(*CAUGHT)
    eventually(lambda: leader.wire.stalled and leader.metric("binds_in_flight") > len(leader.wire.stalled) + 2)
    assert standby.wire.writes() == []
    return leader, standby


def assert_exactly_filled_by(standby, scene):
    """No pod ever leaves, so a node that was overbooked at any time still is."""
    since = time.monotonic()
    scene.add_pods(*LATE)
    standby.wait_for("serving")
    print(f"the standby served after {time.monotonic() - since:.1f} s")
    eventually(lambda: scene.tally().total() >= 77 and standby.metric("binds_in_flight") == 0)
    eventually(lambda: len(scene.reservation().get("currentOwners", ())) == 5)
    time.sleep(2.5)  # Each pod that is left has another try.
    assert scene.tally("stranger") == {"a": 12, "b": 20, "c": 20, "d": 20}
    assert (scene.tally("owner"), len(scene.owners())) == ({"a": 5}, 5)
    assert (scene.reservation()["allocated"], standby.metric("binds_in_flight")) == ({"cpu": "5"}, 0)


def has_released_its_lease(pair):
    return any(re.search(rb'"holderIdentity": ?""', each) for each in pair.wire.sent)


def test_a_leader_that_is_killed_is_replaced(scene, busy_pairs):
    leader, standby = busy_pairs

    leader.send_signal(signal.SIGKILL)
    leader.wire.deliver()

    assert_exactly_filled_by(standby, scene)


def test_a_leader_that_is_stopped_finishes_its_binds_and_only_then_gives_up_its_lease(scene, busy_pairs):
    leader, standby = busy_pairs

    leader.send_signal(signal.SIGTERM)
    time.sleep(0.5)
    assert (has_released_its_lease(leader), standby.wire.writes()) == (False, [])
    leader.wire.deliver()

    assert_exactly_filled_by(standby, scene)
    assert (leader.extender.wait(30), has_released_its_lease(leader)) == (0, True)


def test_an_extender_whose_scheduler_dies_makes_way(scene, busy_pairs):
    leader, standby = busy_pairs

    leader.scheduler.kill()
    leader.wire.deliver()

    assert_exactly_filled_by(standby, scene)
    assert (leader.extender.wait(30), has_released_its_lease(leader)) == (0, True)


def test_a_leader_that_was_frozen_writes_nothing_when_it_thaws(scene, busy_pairs):
    leader, standby = busy_pairs
    leader.send_signal(signal.SIGSTOP)
    leader.wire.deliver()
    assert_exactly_filled_by(standby, scene)
    writes, bound = leader.wire.writes(), scene.bound()

    leader.send_signal(signal.SIGCONT)

    leader.extender.wait(30)
    assert (leader.wire.writes(), scene.bound()) == (writes, bound)
    assert standby.extender.poll() is None
