"""Fit, Reservations, commits and preemption. The node has 10 CPUs, and a Reservation 4, unless a test says more."""

import json
import re

import pytest

from koord.api import names
from scheduler.commit import BOUND_ELSEWHERE, PROBE_PLACED, UNSETTLED, veto
from scheduler.judge import UNKNOWN_NODE
from scheduler.modules.capacity import HANDING_OVER, PLACED
from tests.builders import BATCH_CPU, MID_CPU
from tests.placing import (
    NOW,
    OWNER,
    Site,
    ago,
    drawing_on,
    hold_of,
    owner,
    pod_use,
    probe,
    raw_node,
    raw_report,
    raw_reservation,
    running,
    waiting,
)

RESERVED = "node(s) cpu is reserved"
NONE_OPEN = "node(s) had no reservation for the pod"
TOO_SMALL = "node(s) reservation had insufficient cpu"
GONE = "node(s) reservation is no longer available"
PORT_TAKEN = "node(s) had a host port in use or reserved"
MALFORMED = "the pod's request for a reservation is malformed"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SET = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "uid": "set-uid", "controller": True}


def site(*reservations):
    return Site(raw_node(), raw_node("node2")).reservations(*reservations)


def settled(name="first", requests=1, reservation="kept", **rest):
    return running(name, requests, labels=OWNER, annotations=drawing_on(reservation), **rest)


def ending(raw, phase):
    return raw | {"status": raw["status"] | {"phase": phase}}


def terms(*tests, field="matchExpressions"):
    listed = [{field: [{"key": key, "operator": operator, "values": values}]} for key, operator, *values in tests]
    return {REQUIRED: {"reservationSelectorTerms": listed}}


def lending(name, origin, third_party=None):
    """It advertises 4000, of which a pod holds 1000."""
    annotations = {} if origin is None else {names.ORIGIN_ALLOCATABLE: origin}
    annotations |= {names.THIRD_PARTY_ALLOCATIONS: third_party} if third_party else {}
    return Site(raw_node(more={name: "4000"}, annotations=annotations)).pods(running(requests={name: "1000"}))


def held(priority):
    return {"allocations": [{"name": "yarn", "priority": priority, "resources": {BATCH_CPU: "500"}}]}


@pytest.mark.parametrize(
    ("name", "origin", "third_party", "room"),
    [
        pytest.param(BATCH_CPU, {"resources": {BATCH_CPU: "3k"}}, None, 2000, id="batch, by the formula"),
        pytest.param(MID_CPU, {"resources": {MID_CPU: "3k"}}, None, 2000, id="mid, by the formula"),
        pytest.param(BATCH_CPU, {"resources": {BATCH_CPU: "3k"}}, held("koord-batch"), 1500, id="less a third party"),
        pytest.param(BATCH_CPU, {"resources": {BATCH_CPU: "3k"}}, held("koord-prod"), 2000, id="of batch only"),
        pytest.param(BATCH_CPU, {"resources": {BATCH_CPU: "3k"}}, "{", 2000, id="that can be read"),
        pytest.param(BATCH_CPU, {"resources": {BATCH_CPU: "9k"}}, None, 3000, id="no more than is advertised"),
        pytest.param(BATCH_CPU, None, None, 3000, id="as advertised without a figure"),
        pytest.param(BATCH_CPU, "{", None, 3000, id="or with a malformed one"),
    ],
)
def test_lent_resources_fit(name, origin, third_party, room):
    made = lending(name, origin, third_party)
    refusal = f"Insufficient {name}" if room == 3000 else f"node(s) lent too little {name}"

    assert [made.reason(waiting(requests={name: str(each)})) for each in (room, room + 1)] == ["", refusal]


def test_a_node_that_lends_nothing_any_more_still_takes_services():
    made = lending(MID_CPU, {"resources": {}})

    assert made.reason(waiting(requests={MID_CPU: "1"})) == f"node(s) lent too little {MID_CPU}"
    assert made.reason(waiting()) == ""


@pytest.mark.parametrize(
    ("pod", "reason", "given"),
    [
        pytest.param(waiting(requests=6), "", None, id="a stranger gets what is free"),
        pytest.param(waiting(requests="6001m"), RESERVED, None, id="and no more"),
        pytest.param(owner(requests=1), "", "kept", id="an owner is recorded without an affinity too"),
        pytest.param(owner(requests=10), "", "kept", id="an owner adds what is free"),
        pytest.param(owner(requests="10001m"), "Insufficient cpu", None, id="but no more"),
        pytest.param(owner(requests={"memory": "1Gi"}), "", None, id="an owner that needs none of it leaves it"),
        pytest.param(owner(requests=10, labels={names.RESERVATION_IGNORED: "true"}), "", None, id="one may ignore it"),
    ],
)
def test_one_formula_fits_every_pod(pod, reason, given):
    made = site(raw_reservation())

    assert (made.reason(pod), made.given(pod)) == (reason, given)


def test_a_pod_never_draws_on_two():
    made = site(raw_reservation("one"), raw_reservation("two"))

    assert [made.reason(owner(requests=each)) for each in (6, 7)] == ["", RESERVED]


@pytest.mark.parametrize(
    ("owners", "matches"),
    [
        ([{}], True),
        ([{"object": {"name": "db", "namespace": "default", "uid": "db"}}], True),
        ([{"object": {"apiVersion": "v1", "kind": "Pod", "name": "db"}}], True),
        ([{"object": {"name": "db", "uid": "an-earlier-one"}}], False),
        ([{"object": {"name": "db", "namespace": "other"}}], False),
        ([{"object": {"name": "web"}}], False),
        ([{"controller": SET | {"namespace": "default"}}], True),
        ([{"controller": {"kind": "StatefulSet"}}], True),
        ([{"controller": SET | {"namespace": "other"}}], False),
        ([{"controller": SET | {"controller": False}}], False),
        *(([{"controller": SET | {each: "other"}}], False) for each in ("apiVersion", "kind", "name", "uid")),
        ([{"labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}}], True),
        ([{"labelSelector": {"matchLabels": {"app": "web"}}}], False),
        ([{"object": {"name": "db"}, "labelSelector": {"matchLabels": {"app": "web"}}}], False),
        ([{"object": {"name": "web"}}, {"labelSelector": {"matchLabels": OWNER}}], True),
    ],
)
def test_an_owner_fits_every_part_of_some_entry(owners, matches):
    pod = owner(metadata={"ownerReferences": [SET]})

    assert site(raw_reservation(owners=owners)).given(pod) == ("kept" if matches else None)


@pytest.mark.parametrize(
    ("requests", "options", "reason"),
    [
        pytest.param({"cpu": "3"}, None, "", id="takes what remains"),
        pytest.param({"cpu": "3001m"}, None, TOO_SMALL, id="and nothing of the node"),
        pytest.param({"cpu": "3", "hugepages-2Mi": "2Mi"}, None, "", id="but for kinds that are not reserved"),
        pytest.param({"cpu": "5"}, {"resources": ["memory"]}, "", id="or that its options leave out"),
        pytest.param({"cpu": "5"}, {"resources": ["cpu"]}, TOO_SMALL, id="unlike those they name"),
    ],
)
def test_the_owner_of_a_restricted_reservation(requests, options, reason):
    annotations = {names.RESTRICTED_OPTIONS: options} if options else {}
    spec = {"allocateOnce": False, "allocatePolicy": "Restricted"}
    made = site(raw_reservation("kept", {"cpu": "4", "memory": "1Gi"}, annotations=annotations, **spec))

    assert made.pods(settled()).reason(owner(requests=requests, affinity={})) == reason


def test_an_owner_too_large_for_a_restricted_reservation_is_a_stranger():
    made = site(raw_reservation(allocatePolicy="Restricted"))

    assert (made.reason(owner(requests=6)), made.given(owner(requests=6))) == ("", None)
    assert made.reason(owner(requests=7)) == RESERVED


@pytest.mark.parametrize(
    ("small", "large", "chosen"),
    [
        pytest.param("0", "0", "small", id="the fullest"),
        pytest.param("0", "900", "large", id="any order before none"),
        pytest.param("1800000000002", "1800000000001", "large", id="the lowest order"),
        pytest.param("1", "-1", "large", id="below zero too"),
    ],
)
@pytest.mark.parametrize("node", ["node1", "node2"])
def test_an_owner_prefers(small, large, chosen, node):
    made = site(
        raw_reservation("small", 2, labels={names.RESERVATION_ORDER: small}),
        raw_reservation("large", 4, labels={names.RESERVATION_ORDER: large}, node=node),
    )

    best = max((made.trial(owner(), each) for each in ("node1", "node2")), key=lambda each: each.score)

    assert best.reservation.hold.name == chosen
    assert best.score * 10 < 2**63  # The scheduler multiplies it.


def test_a_reservation_that_would_overflow_is_not_the_fullest():
    assert site(raw_reservation("small", 2), raw_reservation("large", 6)).given(owner(requests=3)) == "large"


def test_a_reservation_outweighs_an_idle_node():
    made = site(raw_reservation()).reports(raw_report(9, "90Gi"), raw_report(0, node="node2"))

    assert made.trial(owner()).score > made.trial(owner(), "node2").score > 90


@pytest.mark.parametrize(
    ("affinity", "matches"),
    [
        ({"name": "kept"}, True),
        ({"name": "other"}, False),
        ({"name": "kept", "reservationSelector": {"zone": "b"}}, True),
        ({"reservationSelector": {"zone": "a"}}, True),
        ({"reservationSelector": {"zone": "b"}}, False),
        (terms(("zone", "In", "b"), ("rank", "Gt", "4")), True),
        (terms(("zone", "NotIn", "a"), ("rank", "Lt", "5")), False),
        (terms(("metadata.name", "In", "kept"), field="matchFields"), True),
        (terms(("zone", "Exists")) | {"reservationSelector": {"zone": "b"}}, False),
        (terms(), False),
    ],
)
def test_an_affinity_makes_its_pod_wait_for_a_match(affinity, matches):
    made, pod = site(raw_reservation(labels={"zone": "a", "rank": "5"})), owner(affinity=affinity)

    assert [made.reason(pod, each) for each in ("node1", "node2")] == ["" if matches else NONE_OPEN, NONE_OPEN]


def test_an_affinity_does_not_make_an_owner():
    pod = waiting(annotations={names.RESERVATION_AFFINITY: {"name": "kept"}})

    assert site(raw_reservation()).reason(pod) == NONE_OPEN


@pytest.mark.parametrize(
    ("spec", "key"),
    [
        ({"unschedulable": True}, "node.kubernetes.io/unschedulable"),
        ({"taints": [{"key": "drain", "effect": "NoSchedule"}]}, "drain"),
    ],
)
def test_a_closed_reservation_keeps_its_room_for_owners_that_tolerate_it(spec, key):
    made = site(raw_reservation(requests=10, **spec))
    pods = owner(), owner(affinity={}), owner(affinity={"tolerations": [{"key": key, "operator": "Exists"}]})

    assert [made.reason(each) for each in pods] == [RESERVED, NONE_OPEN, ""]


@pytest.mark.parametrize(("cpus", "given"), [(4, "kept"), (3, None), (5, None)])
def test_an_exact_match_takes_only_its_own_size(cpus, given):
    pod = owner(requests=cpus, annotations={names.EXACT_RESERVATION: {"resourceNames": ["cpu"]}})

    assert site(raw_reservation()).given(pod) == given


def test_a_host_port_is_kept_for_the_owner():
    made = site(raw_reservation(port=8080))
    pods = waiting(port=8080), waiting(port=8081), owner(port=8080), owner(requests=None, port=8080)

    assert [made.reason(each) for each in pods] == [PORT_TAKEN, "", "", ""]


def test_a_pod_slot_is_kept_for_the_owner():
    made = Site(raw_node(more={"pods": "2"})).reservations(raw_reservation()).pods(running())

    assert [made.reason(each) for each in (waiting(), owner())] == ["node(s) pods is reserved", ""]


@pytest.mark.parametrize(
    ("spec", "seconds"),
    [
        pytest.param({}, 86_400, id="after a day"),
        pytest.param({"ttl": "90s", "age": 30}, 60, id="counted from creation"),
        pytest.param({"ttl": "0s"}, float("inf"), id="never"),
        pytest.param({"ttl": "24h", "expires": ago(-200_000)}, 200_000, id="later than its ttl"),
        pytest.param({"ttl": "0s", "expires": ago(-5)}, 5, id="although its ttl is zero"),
        pytest.param({"ttl": "90s", "node": None}, 90, id="unplaced too"),
    ],
)
def test_a_reservation_expires(spec, seconds):
    assert hold_of(raw_reservation(**spec)).expires_at - NOW == seconds


def test_expiry_shuts_owners_out_at_once_and_no_old_status_undoes_it():
    raw = raw_reservation(requests=10, ttl="60s")
    made = site(raw)
    made.now += 60
    assert made.reason(owner(affinity={})) == GONE

    made.ledger.expire("kept")

    assert made.reservations(raw).reason(waiting(requests=10)) == ""


def test_one_of_fifty_owners_gets_a_single_use_reservation():
    made = site(raw_reservation())

    first, *others = (made.commit(owner(f"db{each}", affinity={})) for each in range(50))

    assert json.loads(first.annotations[names.RESERVATION_ALLOCATED]) == {"name": "kept", "uid": "kept"}
    assert {each.objection.reason for each in others} == {GONE}


def test_a_failed_bind_gives_the_reservation_back():
    made = site(raw_reservation(requests=10))
    made.commit(owner("first"))

    made.ledger.roll_back("first")

    assert (made.reason(waiting()), made.given(owner(requests=10))) == (RESERVED, "kept")


def test_the_surplus_returns_only_when_the_status_says_that_it_is_used_up():
    raw = raw_reservation(requests=10)
    made = site(raw).pods(settled())
    assert (made.ledger.ended["kept"].uid, made.reason(waiting())) == ("first", RESERVED)

    made.ledger.forget_pod("first")
    assert made.reservations(raw).reason(owner(affinity={})) == NONE_OPEN

    assert made.reservations(ending(raw, "Succeeded")).reason(waiting(requests=10)) == ""


def test_after_a_restart_a_bound_owner_outranks_the_status():
    for made in (site(raw_reservation()).pods(settled()), site().pods(settled()).reservations(raw_reservation())):
        assert (made.ledger.ended["kept"].uid, made.reason(owner(affinity={}))) == ("first", NONE_OPEN)


def test_a_shared_reservation_with_an_owner_is_used_up_when_it_is_made_single_use():
    made = site(raw_reservation(allocateOnce=False)).pods(settled())

    assert list(made.reservations(raw_reservation()).ledger.ended) == ["kept"]


def test_a_departing_owners_part_returns_to_a_shared_reservation():
    made = site(raw_reservation(requests=10, allocateOnce=False)).pods(settled(requests=6))
    assert [made.reason(owner(requests=each)) for each in (4, 5)] == ["", "Insufficient cpu"]

    made.ledger.forget_pod("first")

    assert (made.reason(waiting()), made.reason(owner(requests=10))) == (RESERVED, "")


def test_an_allocation_that_a_template_copied_counts_for_nothing_and_is_overwritten():
    pod = waiting(annotations=drawing_on("kept"))
    made = site(raw_reservation()).pods(pod)

    assert made.commit(pod).annotations == {names.RESERVATION_ALLOCATED: "{}"}
    assert made.given(owner()) == "kept"


@pytest.mark.parametrize(
    ("reserved", "refusal"),
    [
        pytest.param({}, "", id="a place alone, as when such a pod is moved"),
        pytest.param(4, "it reserves nothing that the pod requests", id="CPUs"),
    ],
)
def test_an_owner_with_no_requests(reserved, refusal):
    assert hold_of(raw_reservation(requests=reserved)).refusal(site().tenant(owner(requests={}))) == refusal


def test_a_repeated_bind_enters_nothing_twice():
    made = site()
    assert made.commit(waiting()) == (None, {})
    assert made.commit(waiting()).objection is UNSETTLED

    made.pods(running("web")).ledger.roll_back("web")

    assert (made.commit(waiting()), made.commit(waiting(), "node2").objection) == ((None, None), BOUND_ELSEWHERE)
    assert made.ledger.books["node1"].sums().used == {"cpu": 1000, "pods": 1}


def test_nothing_is_bound_to_an_unknown_node():
    assert site().commit(waiting(), "node3").objection is UNKNOWN_NODE


def test_a_probe_reserves_at_once_and_owners_wait_for_the_status():
    pending = raw_reservation(requests=10, node=None)
    made = site(pending)

    assert made.commit(probe("kept", 10)).objection is PROBE_PLACED
    assert made.commit(probe("kept", 10), "node2").objection is PLACED
    assert [made.reservations(pending).reason(each) for each in (waiting(), owner())] == [RESERVED, RESERVED]
    assert made.reservations(raw_reservation(requests=10)).given(owner()) == "kept"


def test_a_pod_outside_our_namespace_cannot_pass_for_a_probe():
    made = site(raw_reservation(node=None))

    assert made.commit(waiting(labels={names.STANDS_FOR: "kept"})) == (None, {})
    assert made.ledger.holds == {}


def test_an_owner_waits_until_the_placeholder_has_made_way():
    made = site(raw_reservation(annotations={names.RESERVATION_MODE: "Placeholder"}))
    made.pods(probe("kept", 4, nodeName="node1"))
    assert [made.reason(waiting(requests=each)) for each in (6, 7)] == ["", RESERVED]
    assert made.reason(owner(), "node2") == made.reason(owner(affinity={})) == HANDING_OVER.reason

    made.ledger.forget_pod("probe")
    made.ledger.offer("kept", is_offered=True)

    assert made.given(owner()) == "kept"


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"ttl": "1 day"}, "spec.ttl"),
        ({"labels": {names.RESERVATION_ORDER: "first"}}, names.RESERVATION_ORDER),
        ({"allocatePolicy": "Restricted"}, names.RESTRICTED_OPTIONS),
        ({"owners": [{}, {"labelSelector": {"matchLabels": {"a b": ""}}}]}, "spec.owners[1]"),
    ],
)
def test_a_bad_edit_closes_a_reservation_and_frees_nothing(fields, named):
    annotations = {names.RESERVATION_MODE: "Placeholder", names.RESTRICTED_OPTIONS: "{"}
    made = site(raw_reservation(port=8080, annotations=annotations, **fields))
    pods = owner(affinity={}), waiting(requests=7), waiting(port=8080)

    assert named in made.ledger.holds["kept"].problem
    assert made.ledger.holds["kept"].uses_placeholder
    assert [made.reason(each) for each in pods] == [NONE_OPEN, RESERVED, PORT_TAKEN]


@pytest.mark.parametrize("key", [names.RESERVATION_AFFINITY, names.EXACT_RESERVATION])
@pytest.mark.parametrize(
    "text",
    ["{", "[]", '{"nmae":"kept"}', '{"name":1,"resourceNames":1}', "[" * 5000, " " * 9000, terms(("a", "Near", "b"))],
    ids=lambda each: str(each)[:12],
)
def test_a_malformed_annotation_holds_up_only_its_pod(key, text):
    bad = owner("bad", annotations={key: text})
    made = site(raw_reservation()).pods(bad, running(annotations={key: text, names.RESERVATION_ALLOCATED: text}))

    objection = made.commit(bad).objection

    assert (objection.reason, key in objection.detail) == (MALFORMED, True)
    assert made.given(owner()) == "kept"


def test_a_pod_cannot_both_want_and_ignore_reservations():
    assert site(raw_reservation()).reason(owner(affinity={}, labels={names.RESERVATION_IGNORED: "true"})) == MALFORMED


def test_no_reason_has_a_figure_or_a_name_in_it():
    kept = raw_reservation("kept7", port=8080, allocatePolicy="Restricted")
    objections = [
        site(kept).trial(waiting(requests=7)),
        site(kept).trial(waiting(requests=11)),
        site(kept).trial(waiting(port=8080)),
        site(kept).trial(owner(requests=5, affinity={})),
        site(kept).trial(owner(affinity={"name": "other7"})),
        site(kept).trial(owner(affinity='{"name7":7}')),
        site(raw_reservation("kept7", ttl="1s", age=1)).trial(owner(affinity={})),
        site().reports(raw_report(9)).trial(waiting()),
        site().reports(raw_report(0, age=200)).trial(waiting()),
        site().trial(waiting(), "node7"),
        lending(BATCH_CPU, {"resources": {}}).trial(waiting(requests={BATCH_CPU: "7"})),
    ]
    reasons = {each.objection.reason for each in objections}

    assert len(reasons) == len(objections)
    assert [each for each in reasons if re.search(r"\d|default|web|db", each)] == []


def preempts(made, pod, *victims):
    return not veto(made.judge, made.tenant(pod), "node1", victims, now=made.now)


@pytest.mark.parametrize(
    ("pod", "victims", "allowed"),
    [
        pytest.param(waiting(requests=3), ["old"], True, id="for what the victim frees"),
        pytest.param(waiting(requests=4), ["old"], False, id="not for reserved room"),
        pytest.param(waiting(requests=3), ["first"], False, id="not if the room returns to a Reservation"),
        pytest.param(owner(requests=4), ["first"], True, id="unless the pod owns that"),
        pytest.param(waiting(requests=3), ["old", "kept-safe"], False, id="never a pod that is not preemptible"),
        pytest.param(waiting(requests=3), ["old", "unheard-of"], False, id="nor one whose labels are not known"),
    ],
)
def test_preemption_is_allowed(pod, victims, allowed):
    safe = running("kept-safe", 3, labels={names.PREEMPTIBLE: "false"})
    made = site(raw_reservation(allocateOnce=False)).pods(running(requests=3), settled(requests=3), safe)

    assert preempts(made, pod, *victims) == allowed
    assert len(made.ledger.books["node1"].pods) == 3


def test_a_placeholder_is_never_preempted():
    made = site(raw_reservation()).pods(probe("kept", 4, nodeName="node1"))

    assert (preempts(made, waiting()), preempts(made, waiting(), "probe")) == (True, False)


def test_no_pod_is_preempted_for_one_that_load_would_keep_out():
    made = site().pods(running(requests=10)).reports(raw_report(9, pods=[pod_use("old", 9)]))

    assert not preempts(made, waiting(), "old")
    assert preempts(made.reports(raw_report(2, pods=[pod_use("old", 2)])), waiting(), "old")


def test_room_that_was_made_for_a_pod_yields_only_to_a_higher_priority():
    nominee = waiting("nominee", 10, priority=5, status={"nominatedNodeName": "node1"})
    made = site().pods(nominee)

    assert [made.reason(waiting(priority=each)) for each in (5, 6)] == ["Insufficient cpu", ""]
    assert made.reason(nominee) == ""
