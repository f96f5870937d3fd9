"""Reservations that only the extender's ledger holds."""

import json

import pytest

from koord.api import names
from koord.api.core import Node
from koord.api.nodemetric import NodeMetric
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from tests.builders import container
from tests.cluster.placement.world import OWNER, UNLIMITED, drawn_on, moment, soon

RESERVED = "cpu is reserved"


def owners_of(status):
    return [each["name"] for each in status.get("currentOwners", ())]


def test_on_a_node_that_is_reserved_in_full_strangers_wait_and_the_owner_is_bound(world):
    node = world.node()
    room = world.reserved("10")
    status = world.status(room, "Available")
    assert (status["nodeName"], status["allocatable"]) == (node, {"cpu": "10"})
    assert soon(lambda: not world.stand_ins(room))
    world.waits(world.pod("stranger", "100m"), RESERVED)

    assert world.node_of(world.pod("owner", "10", labels=OWNER)) == node

    status = world.status(room, "Succeeded")
    assert (owners_of(status), status["allocated"]) == (["owner"], {"cpu": "10"})
    assert drawn_on(world.get("owner")) == room
    assert "nodeName" not in world.get("stranger")["spec"]


def test_of_fifty_owners_that_race_for_a_single_use_one_gets_it(world):
    world.node(annotations=UNLIMITED)
    room = world.reserved("10")

    world.crowd(50, "100m", labels=OWNER, annotations={names.RESERVATION_AFFINITY: json.dumps({"name": room})})

    (winner,) = (each for each in world.settled() if "nodeName" in each["spec"])
    assert drawn_on(winner) == room
    assert owners_of(world.status(room, "Succeeded")) == [winner["metadata"]["name"]]


def test_owners_share_one_and_the_part_of_one_that_leaves_returns_to_it(world):
    node = world.node(annotations=UNLIMITED)
    room = world.reserved("10", allocateOnce=False)

    def shows(owners, cpu):
        status = world.status(room, "Available")
        assert (owners_of(status), status.get("allocated")) == (owners, {"cpu": cpu})
        return True

    for name, cpu in (("a", "4"), ("b", "5")):
        assert world.node_of(world.pod(name, cpu, labels=OWNER)) == node
    assert soon(lambda: shows(["a", "b"], "9"))

    world.delete(Pod, "a")

    assert soon(lambda: shows(["b"], "5"))
    world.waits(world.pod("stranger"), RESERVED)
    assert world.node_of(world.pod("c", "5", labels=OWNER)) == node
    assert soon(lambda: shows(["b", "c"], "10"))


@pytest.mark.parametrize("end", ["expiry", "deletion"])
def test_its_end_lets_in_a_stranger_that_waits(world, end):
    node = world.node()
    room = world.reserved("10")
    world.waits(world.pod("stranger"), RESERVED)

    if end == "expiry":
        world.patch(Reservation, room, {"spec": {"expires": moment(1.5)}})
        world.says(room, "Ready", "Expired", "its time is up")
        world.status(room, "Failed")
    else:
        world.delete(Reservation, room)

    assert world.node_of("stranger") == node


def test_one_whose_node_is_deleted_fails_and_holds_nothing_when_the_node_returns(world):
    node = world.node()
    room = world.reserved("10")

    world.delete(Node, node)

    world.says(room, "Ready", "Expired", f"node {node} has gone")
    world.status(room, "Failed")
    soon(lambda: world.client.get(NodeMetric, node) is None)
    assert world.node() == world.node_of(world.pod("stranger"))


def test_one_that_fits_nowhere_says_why_until_a_node_comes(world):
    world.node("small")
    room = world.reserve("11")

    assert world.says(room, "Scheduled", "Unschedulable", "1 Insufficient cpu")["status"] == "False"

    large = world.node("large", cpu=12)
    assert world.status(room, "Available")["nodeName"] == large


def test_a_second_one_waits_for_what_the_first_holds(world):
    node = world.node()
    first, second = world.reserved("6", name="first"), world.reserve("6", name="second")
    world.says(second, "Scheduled", "Unschedulable", RESERVED)

    world.delete(Reservation, first)

    assert world.status(second, "Available")["nodeName"] == node


def test_the_probe_of_one_that_is_never_placed_goes_when_it_expires_or_is_deleted(world):
    expiring, deleted = world.reserve(name="expiring"), world.reserve(name="deleted")
    soon(lambda: world.stand_ins(expiring) and world.stand_ins(deleted))

    world.patch(Reservation, expiring, {"spec": {"ttl": "1ms"}})
    world.delete(Reservation, deleted)

    world.status(expiring, "Failed")
    assert soon(lambda: not world.stand_ins(expiring) + world.stand_ins(deleted))


@pytest.mark.parametrize(
    ("fields", "reason", "text"),
    [
        pytest.param({"preAllocation": True}, "Unsupported", "preAllocation is not supported", id="preAllocation"),
        pytest.param({"cpu": "lots"}, "Invalid", "lots", id="a quantity that is none"),
        pytest.param({"template": {"containers": "app"}}, "Invalid", "containers", id="containers that are no list"),
        pytest.param({"template": {"containers": [container()]}}, "Invalid", "no resource", id="no requests"),
        pytest.param(
            {"template": {"tolerations": [{"operator": "Maybe"}]}}, "Invalid", "Maybe", id="what the API server refuses"
        ),
    ],
)
def test_one_that_cannot_be_followed_says_so(world, fields, reason, text):
    room = world.reserve(**fields)

    assert world.says(room, "Scheduled", reason, text)["status"] == "False"
    assert world.status(room, "Pending")
    assert world.stand_ins(room) == []


def test_a_malformed_affinity_keeps_only_its_own_pod_waiting(world):
    node = world.node()

    world.waits(world.pod("odd", annotations={names.RESERVATION_AFFINITY: "{"}), "reservation is malformed")

    assert world.node_of(world.pod("plain")) == node


def test_it_is_placed_where_its_bound_claim_can_be_reached(world):
    world.node("idle", labels={"zone": "a"})
    near = world.node("busy", used="5", labels={"zone": "b"})
    size, modes = {"storage": "1Gi"}, ["ReadWriteOnce"]
    terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}]
    volume = {"capacity": size, "local": {"path": "/data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}}
    claim = {"resources": {"requests": size}, "volumeName": near}
    paths = "/api/v1/persistentvolumes", f"/api/v1/namespaces/{world.namespace}/persistentvolumeclaims"
    for path, spec in zip(paths, (volume, claim), strict=True):
        world.post(path, {"metadata": {"name": near}, "spec": spec | {"accessModes": modes}})

    room = world.reserve("1", template={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": near}}]})

    assert world.status(room, "Available")["nodeName"] == near
    for path in paths:
        world.client.send("DELETE", f"{path}/{near}")
