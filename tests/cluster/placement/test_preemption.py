"""The scheduler picks victims by its own filters alone, so the extender has the last word."""

from koord.api import names
from koord.api.reservation import Reservation
from scheduler.commit import UNKNOWN_VICTIM
from tests.cluster.placement.world import UNLIMITED, soon

URGENT = {"priorityClassName": "koord-prod"}
FULL = "Insufficient cpu"


def is_vetoed(world, why):
    """The scheduler names the node on a preemptor in the same write that says why it waits."""

    def lasting():
        """The extender's watch may show the victim a moment late."""
        found = world.events(world.get("urgent"), "PreemptionVetoed")
        return [each for each in found if UNKNOWN_VICTIM.reason not in each]

    (told,) = soon(lasting)
    assert why in told
    return world.get("victim") is not None and "nominatedNodeName" not in world.get("urgent")["status"]


def test_a_pod_that_would_then_pass_preempts(world):
    node = world.node(used="1")
    world.pod("victim", "8", nodeName=node)

    assert world.node_of(world.pod("urgent", "4", **URGENT)) == node
    assert world.get("victim") is None


def test_no_pod_is_preempted_on_a_node_that_is_too_busy_until_it_calms_down(world):
    node = world.node(used="6")
    world.pod("victim", "8", nodeName=node)

    world.waits(world.pod("urgent", "4", **URGENT), FULL)
    assert is_vetoed(world, "cpu would be at 94% of 10000m")

    world.report(node, "1")
    assert world.node_of("urgent") == node
    assert world.get("victim") is None
    assert soon(lambda: not world.our_pods())  # What woke it has gone.


def test_no_pod_is_preempted_for_room_that_is_reserved_until_the_reservation_goes(world):
    node = world.node(annotations=UNLIMITED)
    room = world.reserved("6")
    world.node_of(world.pod("victim", "4"))

    world.waits(world.pod("urgent", "7", **URGENT), FULL)
    assert is_vetoed(world, f"pods hold 0, and Reservation {room} 6")

    world.delete(Reservation, room)
    assert world.node_of("urgent") == node
    assert world.get("victim") is None


def test_a_pod_that_is_labelled_as_not_preemptible_stays(world):
    world.pod("victim", "8", nodeName=world.node(), labels={names.PREEMPTIBLE: "false"})

    world.waits(world.pod("urgent", "4", **URGENT), FULL)

    assert is_vetoed(world, "one of the victims may not be preempted")
