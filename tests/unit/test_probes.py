"""The pods that stand in for a Reservation."""

import pytest

from koord.api import names
from koord.api.meta import convert
from koord.api.reservation import Reservation
from koord.config.scheduling import ReservationArgs
from scheduler.ledger.holds import Hold
from scheduler.reservations import probes
from scheduler.reservations.probes import Template
from tests.builders import BATCH_CPU, BE, GI, container

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
APART = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "zone"}


def hold(metadata=None, **spec):
    template = {"metadata": metadata or {}, "spec": {"containers": [container(requests={"cpu": "2"})]} | spec}
    return Hold.of(convert({"metadata": {"name": "room"}, "spec": {"template": template, "owners": [{}]}}, Reservation))


def probe(given, volume_terms=(), **args):
    return probes.probe(given, Template.of(given), volume_terms, ReservationArgs(**args), "")


def resources(pod):
    (only,) = pod["spec"]["containers"]
    return only["resources"]


def term(key, value):
    return {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}


def node_affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def test_a_probe_requests_the_templates_peak_and_limits_only_what_cannot_be_overcommitted():
    apps = [container(requests={"cpu": "1", "memory": "1Gi"}), container("gpu", limits={"nvidia.com/gpu": "2"})]

    found = resources(probe(hold(containers=apps, initContainers=[container("init", requests={"cpu": "3"})])))

    assert found == {
        "requests": {"cpu": "3000m", "memory": str(GI), "nvidia.com/gpu": "2"},
        "limits": {"nvidia.com/gpu": "2"},
    }


def test_a_probe_keeps_its_class_and_no_label_that_a_service_or_a_controller_would_count():
    given = hold({"labels": BE | {"app": "web"}}, containers=[container(limits={BATCH_CPU: "1k"})])

    assert probe(given)["metadata"] == {"labels": BE}


def test_a_probe_goes_to_our_scheduler_whichever_the_template_names():
    assert probe(hold(schedulerName="default-scheduler"))["spec"]["schedulerName"] == names.SCHEDULER


@pytest.mark.parametrize(("may_preempt", "priority"), [(False, probes.PRIORITY_CLASS), (True, "koord-prod")])
def test_a_probe_has_the_templates_priority_only_where_reservations_may_preempt(may_preempt, priority):
    found = probe(hold(priorityClassName="koord-prod"), enable_preemption=may_preempt)

    assert found["spec"]["priorityClassName"] == priority


def test_overhead_is_left_for_admission_to_add():
    found = probe(hold(runtimeClassName="kata", overhead={"cpu": "250m"}))

    assert (resources(found)["requests"], found["spec"]["runtimeClassName"]) == ({"cpu": "2000m"}, "kata")


def test_a_named_node_becomes_an_affinity_so_that_it_must_still_fit():
    spec = probe(hold(nodeName="node1"))["spec"]

    pin = {"matchExpressions": [], "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node1"]}]}
    assert (spec.get("nodeName"), spec["affinity"]) == (None, node_affinity(pin))


def test_a_node_must_fit_one_of_the_templates_terms_and_one_of_each_volumes():
    found = probe(hold(affinity=node_affinity(term("disk", "ssd"))), [[term("zone", "a"), term("zone", "b")]])

    terms = found["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [[test["values"][0] for test in each["matchExpressions"]] for each in terms] == [["a", "ssd"], ["b", "ssd"]]


def test_an_empty_term_fits_no_node_even_beside_a_volumes():
    found = probe(hold(affinity=node_affinity({}, term("disk", "ssd"))), [[term("zone", "a")]])

    terms = found["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert [[test["values"][0] for test in each["matchExpressions"]] for each in terms] == [[], ["a", "ssd"]]


def test_too_many_combinations_of_terms_are_refused():
    either = [term("zone", "a"), term("zone", "b")]
    assert probe(hold(), [either] * 6)

    with pytest.raises(ValueError, match="over 64 terms"):
        probe(hold(), [either] * 7)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        pytest.param({}, {"namespaces": ["shop"]}, id="the template's by default"),
        pytest.param({"namespaces": ["other"]}, {"namespaces": ["other"]}, id="those that it names"),
        pytest.param({"namespaceSelector": {}}, {"namespaceSelector": {}}, id="all"),
    ],
)
def test_a_pod_affinity_term_means_the_same_namespaces_as_in_the_template(given, wanted):
    found = probe(hold({"namespace": "shop"}, affinity={"podAntiAffinity": {REQUIRED: [APART | given]}}))

    assert found["spec"]["affinity"]["podAntiAffinity"][REQUIRED] == [APART | wanted]


@pytest.mark.parametrize("affinity", [{"podAffinity": {REQUIRED: [3]}}, {"nodeAffinity": {REQUIRED: "a"}}])
def test_a_malformed_affinity_is_named(affinity):
    with pytest.raises(ValueError, match="its affinity is malformed"):
        probe(hold(affinity=affinity, nodeName="node1"))


def test_what_placement_takes_no_account_of_is_listed():
    template = Template.of(hold(topologySpreadConstraints=[{"maxSkew": 1}], resourceClaims=[{"name": "gpu"}]))

    assert [each.split()[0] for each in template.left_out()] == ["topologySpreadConstraints", "resourceClaims"]


def test_a_placeholder_goes_straight_to_the_node_with_what_remains_and_only_the_anti_affinity():
    affinity = node_affinity(term("disk", "ssd")) | {"podAntiAffinity": {REQUIRED: [APART]}}
    placed = hold(affinity=affinity)._replace(node_name="node1")

    found = probes.placeholder(placed, Template.of(placed), {"cpu": 500, "memory": 0}, {("TCP", 80)}, "ours:1")

    (app,) = found["spec"]["containers"]
    assert (found["spec"]["nodeName"], list(found["spec"]["affinity"])) == ("node1", ["podAntiAffinity"])
    assert (app["image"], app["resources"]["requests"]) == ("ours:1", {"cpu": "500m"})
    assert app["ports"] == [{"protocol": "TCP", "hostPort": 80, "containerPort": 80}]
