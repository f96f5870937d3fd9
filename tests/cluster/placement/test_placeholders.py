"""Reservations on nodes that the default scheduler uses too."""

import pytest

from koord.api import names
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from tests.cluster.placement.world import OWNER, drawn_on, soon

PLACEHOLDER = {names.RESERVATION_MODE: "Placeholder"}


def rival(world, cpu):
    world.waits(world.pod("rival", cpu, schedulerName="default-scheduler"), "Insufficient cpu")


def covers(world, room, *cpus):
    def is_covered():
        bound = (each["spec"] for each in world.stand_ins(room) if "nodeName" in each["spec"])
        assert sorted(each["containers"][0]["resources"]["requests"]["cpu"] for each in bound) == list(cpus)
        return names.FENCED not in world.reservation(room)["metadata"].get("labels", {})

    return soon(is_covered)


@pytest.mark.parametrize("trial", range(3))
def test_the_owner_gets_the_room_and_not_a_pod_that_waits_at_the_default_scheduler(world, trial):
    node = world.node()
    room = world.reserved("10", annotations=PLACEHOLDER)
    assert covers(world, room, "10")
    rival(world, "6")

    assert world.node_of(world.pod("owner", "6", labels=OWNER)) == node

    world.status(room, "Succeeded")
    assert covers(world, room)
    assert drawn_on(world.get("owner")) == room
    assert "nodeName" not in world.get("rival")["spec"]


def test_what_is_left_of_a_shared_one_is_covered_again_and_so_is_the_part_of_an_owner_that_leaves(world):
    node = world.node()
    room = world.reserved("9", annotations=PLACEHOLDER, allocateOnce=False)
    assert covers(world, room, "9")
    rival(world, "5")

    assert world.node_of(world.pod("owner", "3", labels=OWNER)) == node
    assert covers(world, room, "6")
    assert world.node_of(world.pod("small", "1", schedulerName="default-scheduler")) == node  # The fence is down.

    world.delete(Pod, "owner")
    assert covers(world, room, "3", "6")
    assert "nodeName" not in world.get("rival")["spec"]

    world.delete(Reservation, room)
    assert world.node_of("rival") == node
    assert soon(lambda: not world.stand_ins(room))


def test_no_pod_preempts_a_placeholder(world):
    world.node()
    room = world.reserved("10", annotations=PLACEHOLDER)
    assert covers(world, room, "10")
    (before,) = world.stand_ins(room)

    world.waits(world.pod("urgent", schedulerName="default-scheduler", priorityClassName="koord-prod"), "No preemption")

    assert [each["metadata"]["uid"] for each in world.stand_ins(room)] == [before["metadata"]["uid"]]
