"""Reservations, and who may create cluster-wide objects."""

import pytest

from koord.admission import reservations
from tests.admitting import AUDIT, CLASSES, NATIVE, RECORD, Cluster, ask, catalog, refusal, serve
from tests.builders import QOS, raw_profile

TEMPLATE = {"spec": {"containers": [NATIVE]}}


def reserve(*profiles, spec=None):
    reservation = {"metadata": {"name": "r", "labels": {"a": "b"}}, "spec": spec or {"template": TEMPLATE}}
    return reservations.admit(reservation, catalog(*profiles), CLASSES.get, lambda _profile: 50)


def test_metadata_goes_on_the_reservation_and_placement_on_its_template():
    profile = raw_profile(
        selector={"matchLabels": {"a": "b"}},
        labelSuffixes={"a": "-x"},
        qosClass="BE",
        schedulerName="s",
        priorityClassName="koord-batch",
        patch={"spec": {"ttl": "1h", "hostname": "h"}},
    )

    admission = reserve(profile)

    metadata, spec = admission.pod["metadata"], admission.pod["spec"]
    assert (metadata["labels"], spec["ttl"]) == ({"a": "b-x", QOS: "BE"}, "1h")
    assert metadata["annotations"] == {RECORD: '{"version":1,"profiles":["profile"]}'}
    placement = {"schedulerName": "s", "priorityClassName": "koord-batch", "priority": 5000}
    assert spec["template"] == {
        "spec": {"containers": [NATIVE], "preemptionPolicy": "PreemptLowerPriority", **placement}
    }
    assert admission.warnings == ["profile profile patches spec.hostname, which a Reservation does not have"]


@pytest.mark.parametrize(
    ("spec", "applies"),
    [
        pytest.param({"namespaceSelector": {"matchLabels": {"x": "y"}}}, True, id="F9 namespaces count for nothing"),
        ({"selector": {"matchLabels": {"x": "y"}}}, False),
        ({"probability": 50}, False),
        ({"metadata": AUDIT}, False),
    ],
)
def test_which_profiles_reach_a_reservation(spec, applies):
    assert (QOS in reserve(raw_profile(qosClass="LS", **spec)).pod["metadata"]["labels"]) == applies


def test_no_template_is_made_up():
    assert reserve(raw_profile(schedulerName="s"), spec={"ttl": "1h"}).pod["spec"] == {"ttl": "1h"}


def test_a_broken_profile_denies_a_reservation():
    assert "profile is broken: PriorityClass 'gold'" in reserve(raw_profile(priorityClassName="gold")).denial


TRUSTED = "--application-namespaces=platform,vela-system"


def made_by(namespace, **spec):
    return raw_profile(metadata={"labels": {"app.oam.dev/name": "app", "app.oam.dev/namespace": namespace}}, **spec)


@pytest.mark.parametrize(
    ("profile", "request_", "cause"),
    [
        (made_by("platform"), {}, ""),
        (made_by("tenant"), {}, "in namespace tenant may not create or change ClusterColocationProfile profile"),
        pytest.param(raw_profile(), {}, "", id="by kubectl"),
        (
            raw_profile(),
            {"userInfo": {"username": "system:serviceaccount:vela-system:kubevela-vela-core"}},
            "omits the label",
        ),
        (raw_profile(metadata={"managedFields": [{"manager": "kubevela"}]}), {}, "omits the label"),
        pytest.param(made_by("tenant"), {"old": made_by("tenant")}, "", id="an edit to no effect"),
        pytest.param(made_by("tenant", qosClass="BE"), {"old": made_by("platform")}, "tenant", id="a take-over"),
    ],
)
def test_whose_applications_may_write_our_objects(profile, request_, cause):
    message = refusal(ask(serve(Cluster(), TRUSTED), "/validate-origin", profile, **request_))

    assert bool(message) == bool(cause)
    assert cause in message
    assert ask(serve(Cluster()), "/validate-origin", profile, **request_)["allowed"]


def test_an_empty_list_trusts_none():
    response = ask(serve(Cluster(), "--application-namespaces="), "/validate-origin", made_by("platform"))

    assert refusal(response).endswith("applicationNamespaces are: none")


@pytest.mark.parametrize(
    ("application", "cause"),
    [
        (
            {"spec": {"components": [{"type": "koordinator-colocation-profile@v1"}]}},
            "use the component koordinator-coloc",
        ),
        ({"metadata": {"annotations": {"app.oam.dev/filter-label-keys": "a, app.oam.dev/namespace"}}}, "filter out"),
    ],
)
def test_an_application_is_refused_before_vela_gets_to_it(application, cause):
    client = serve(Cluster(), TRUSTED)

    assert cause in refusal(ask(client, "/validate-application", application, namespace="tenant"))
    assert ask(client, "/validate-application", application, namespace="platform")["allowed"]
    assert ask(client, "/validate-application", application, application, namespace="tenant")["allowed"]
