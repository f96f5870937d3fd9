"""Reservations hold the very CPUs and cards that they were given."""

import json

import pytest

from koord.api import names
from koord.api.meta import to_json
from scheduler.commit import PROBE_PLACED
from scheduler.devices.choice import PLUGIN
from scheduler.reservations import status
from scheduler.reservations.probes import Template
from tests.cards import eight_cards, raw_device
from tests.placing import (
    OWNER,
    Site,
    bound_with,
    cpus_of,
    hold_of,
    owner,
    pinned,
    probe,
    raw_node,
    raw_reservation,
    raw_topology,
    running,
    waiting,
)

CARDS = {names.GPU_CORE: "800", names.GPU_RATIO: "800", names.GPU_MEMORY: "128Gi"}
LSE = {names.QOS_CLASS: "LSE"}
SPREAD = {"preferredCPUBindPolicy": "SpreadByPCPUs"}


def empty():
    where = Site(raw_node(cpu=16, more=CARDS)).devices(raw_device(eight_cards()))
    return where.topologies(raw_topology(cpus=cpus_of(cores=4)))


def reserving(requests, **fields):
    """A new extender, which knows of the Reservation only what the last one wrote in its status."""
    raw = raw_reservation("kept", requests, node=None, labels=LSE, allocateOnce=False, **fields)
    first = empty().reservations(raw)
    assert first.commit(probe("kept", requests)).objection is PROBE_PLACED
    written = to_json(status.available(first.ledger.holds["kept"], [], []))
    return empty().reservations(raw | {"status": written})


def takes(where, name, requests, *, is_owner=False, **fields):
    objection, annotations = where.commit(pinned(name, requests, labels=OWNER if is_owner else {}, **fields))
    if objection:
        return objection.reason
    return json.loads(annotations[names.RESOURCE_STATUS])["cpuset"], annotations.get(names.GPU_MINORS)


def cards(percent, cpus=2):
    return {"cpu": str(cpus), names.GPU_CORE: str(percent), names.GPU_RATIO: str(percent)}


def test_strangers_get_the_others_and_the_owner_those():
    where = reserving(cards(200, cpus=4))

    assert takes(where, "stranger", cards(600, cpus=12)) == ("4-15", "2,3,4,5,6,7")
    assert takes(where, "owner", cards(200, cpus=4), is_owner=True) == ("0-3", "0,1")


def test_owners_divide_it():
    where = reserving(cards(100, cpus=4))

    assert [takes(where, name, cards(50), is_owner=True) for name in "ab"] == [("0-1", "0"), ("2-3", "0")]


def test_an_owner_that_wants_more_has_the_held_cpus_among_its_own():
    assert takes(reserving(4), "owner", 6, is_owner=True) == ("0-3,8-9", None)


def test_the_template_chooses_the_bind_policy():
    where = reserving(2, annotations={names.RESOURCE_SPEC: SPREAD})

    assert takes(where, "owner", 2, is_owner=True) == ("0,2", None)


@pytest.mark.parametrize(
    ("policy", "expected"), [("Aligned", ("0-1", None)), ("Restricted", "node(s) had too few CPUs to pin")]
)
def test_only_a_restricted_owner_is_held_to_cpus_that_do_not_suit_it(policy, expected):
    where = reserving(2, annotations={names.RESOURCE_SPEC: SPREAD}, allocatePolicy=policy)

    assert takes(where, "owner", 2, is_owner=True, spec={"requiredCPUBindPolicy": "FullPCPUs"}) == expected


def test_it_holds_the_memory_of_its_zone():
    numa = {"numaTopologyPolicy": "SingleNUMANode"}
    amounts = {"cpu": "2", "memory": "30Gi"}
    where = reserving(amounts, annotations={names.NUMA_SPEC: numa})

    assert takes(where, "first", amounts, numa=numa) == ("8-9", None)
    assert "could not align" in takes(where, "second", amounts, numa=numa)
    assert takes(where, "owner", amounts, is_owner=True, numa=numa) == ("0-1", None)


def test_a_pod_that_ignores_reservations_still_gets_none_of_their_cpus():
    where = reserving(4)

    assert "too few CPUs" in where.reason(pinned(cpus=14, labels={names.RESERVATION_IGNORED: "true"}))


def test_its_end_frees_them():
    where = reserving(cards(800, cpus=16))
    where.ledger.expire("kept")

    assert takes(where, "stranger", cards(100)) == ("0-1", "0")


def test_a_placeholder_is_bound_without_them():
    raw = raw_reservation("kept", 4, node=None, labels=LSE, annotations={names.RESERVATION_MODE: "Placeholder"})
    where = empty().reservations(raw)

    assert where.commit(probe("kept", 4)) == (None, {})
    assert where.ledger.holds["kept"].allotment.own_cpus == 0b1111


def test_a_template_reserves_cards_under_the_names_that_its_owners_will_request():
    template = Template.of(hold_of(raw_reservation("kept", {names.GPU: "50"}, node=None)))

    assert template.spec.requests() == {names.GPU_CORE: 50, names.GPU_RATIO: 50, names.GPU_SHARED: 1}


def test_an_impossible_template_is_named():
    assert "whole CPUs in all, not 1500m" in hold_of(raw_reservation("kept", "1500m", node=None, labels=LSE)).problem


def test_a_status_from_before_cpus_were_held_still_holds_its_amounts():
    where = empty().reservations(raw_reservation("kept", 4, labels=LSE))

    assert where.reason(pinned(cpus=14)) == "node(s) cpu is reserved"
    assert takes(where, "owner", 4, is_owner=True) == ("0-3", None)


def test_a_card_stays_taken_when_its_owner_no_longer_names_the_reservation():
    where, first = reserving(cards(100, cpus=4)), pinned("first", cards(100), labels=OWNER)
    written = where.commit(first).annotations
    where.pods(bound_with(first, {key: each for key, each in written.items() if key != names.RESERVATION_ALLOCATED}))

    assert takes(where, "second", cards(100), is_owner=True) == ("2-3", "1")


def test_owners_that_ask_in_bytes_never_overbook_a_card():
    where = reserving({"cpu": "1", names.GPU_MEMORY: "16Gi"})

    written = [
        where.commit(owner(f"o{n}", {names.GPU_MEMORY: each})) for n, each in enumerate(["1Gi"] * 16 + ["512Mi"])
    ]

    assert [each.annotations[names.GPU_MINORS] for each in written] == ["0"] * 16 + ["1"]


@pytest.mark.parametrize(("capacity", "held"), [("8", "0"), ("0", "8")])
def test_a_device_plugin_that_is_down_keeps_its_cards(capacity, held):
    node = raw_node(more=CARDS | {"nvidia.com/gpu": "0"})
    node["status"]["capacity"] = node["status"]["capacity"] | {"nvidia.com/gpu": capacity}
    where = Site(node).devices(raw_device(eight_cards())).pods(running("training", {"nvidia.com/gpu": held}))

    assert where.reason(waiting("new", cards(100))) == PLUGIN
