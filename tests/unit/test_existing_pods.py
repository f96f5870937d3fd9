"""The profile controller, and the search for pods that the webhook missed."""

import json
from types import SimpleNamespace

import pytest

from controllers.caches.pods import PodLoad
from controllers.profiles import missed, pending
from controllers.profiles.reconcilers import TokenBucket
from koord.api.core import Namespace
from koord.api.meta import convert
from koord.api.pod import Pod
from tests.admitting import AUDIT, NATIVE, RECORD, admitted, catalog, facts, settings
from tests.builders import BE, QOS, raw_pod, raw_profile
from tests.pod_rules import RANK

MANAGED = {"labels": {"config.koordinator.sh/controller-managed": "true"}}
TEAM = {"matchLabels": {"team": "a"}}


def managed(name="profile", **spec):
    return raw_profile(name, **{"metadata": MANAGED, "selector": {}} | spec)


def visit(pod, *profiles, manage_all=False, gates=None, **options):
    """One profile after the other, as the controller writes them."""
    applied, notices = (), ()
    for rule in pending.due(convert(pod, Pod), {}, catalog(*profiles), manage_all=manage_all):
        edit = pending.edit(pod, rule, settings(gates).gates, **options)
        pod, notices = edit.pod, notices + edit.notices
        applied += (rule.name,) if edit.is_applied else ()
    return SimpleNamespace(pod=pod, applied=applied, notices=notices)


@pytest.mark.parametrize(
    ("fields", "manage_all", "applies"),
    [
        pytest.param({}, False, True, id="an empty selector matches all"),
        pytest.param({"selector": None}, False, False, id="an absent one nothing"),
        pytest.param({"metadata": None}, False, False, id="not labelled"),
        pytest.param({"metadata": None}, True, True, id="but all are managed"),
        pytest.param({"metadata": MANAGED | {"deletionTimestamp": "2030-01-01T00:00:00Z"}}, False, False, id="going"),
        pytest.param({"metadata": MANAGED | AUDIT}, False, False, id="under audit"),
        pytest.param({"namespaceSelector": TEAM}, False, False, id="another namespace"),
    ],
)
def test_which_profiles_reach_a_pending_pod(fields, manage_all, applies):
    assert bool(visit(raw_pod(), managed(labels={"a": "b"}, **fields), manage_all=manage_all).applied) == applies


def test_f8_each_applies_once_in_name_order_and_makes_no_other_match():
    profiles = [
        managed("b", labelSuffixes={"a": "-b"}),
        managed("a", labelSuffixes={"a": "-a"}, labels={"team": "a"}),
        managed("c", selector=TEAM, labelSuffixes={"a": "-c"}),
    ]

    once = visit(raw_pod(labels={"a": "x"}), *profiles).pod

    assert once["metadata"]["labels"] == {"a": "x-a-b", "team": "a"}
    assert json.loads(once["metadata"]["annotations"][RECORD])["whilePending"] == ["a", "b"]
    assert visit(once, *profiles).pod == once


@pytest.mark.parametrize("roll", [0, 99])
def test_f8_what_the_webhook_decided_stands(roll):
    profile = managed(labelSuffixes={"a": "-x"}, probability=99)
    pod = admitted(raw_pod(labels={"a": "x"}), profile, roll=roll).pod

    assert visit(pod, profile).pod == pod


def test_f8_the_draw_is_stable_and_fair():
    profile, pods = (
        managed(labels={"a": "b"}, probability="30%"),
        [raw_pod(metadata={"uid": str(n)}) for n in range(1000)],
    )

    passes = [[bool(visit(pod, profile).applied) for pod in pods] for _ in range(2)]

    assert passes[0] == passes[1]
    assert 260 < sum(passes[0]) < 340


def test_f8_what_an_update_may_not_change_is_left_out_and_the_rest_is_not_lost():
    profile = managed(
        labels={"a": "b"}, qosClass="BE", koordinatorPriority=5, schedulerName="s", priorityClassName="koord-batch"
    )
    pod = raw_pod(NATIVE)

    edit = visit(pod, profile)

    assert (edit.pod["metadata"]["labels"], edit.pod["spec"]) == ({"a": "b"}, pod["spec"])
    assert edit.notices[0].message.endswith(f"only a new pod can get label {QOS}, label {RANK}")
    waived = visit(pod, profile, gates={"ColocationProfileSkipValidatingPriority": True})
    assert waived.pod["metadata"]["labels"] == {"a": "b", RANK: "5"}


def test_a_refused_spec_costs_only_the_spec():
    profile = managed(patch={"metadata": {"labels": {"a": "b"}}, "spec": {"hostname": "h"}})

    assert visit(raw_pod(), profile).pod["spec"]["hostname"] == "h"
    edit = visit(raw_pod(), profile, spec_refused="frozen")
    assert (edit.pod["metadata"]["labels"], edit.pod["spec"]) == ({"a": "b"}, raw_pod()["spec"])
    assert "its patch of the spec (frozen)" in edit.notices[0].message


def test_a_broken_profile_stops_no_other():
    edit = visit(raw_pod(), managed("a", probability="half"), managed("b", labels={"a": "b"}))

    assert (edit.applied, edit.notices[0].reason) == (("b",), "ProfileNotApplied")


def test_a_burst_and_then_a_steady_rate():
    now = [0.0]
    bucket = TokenBucket(10, 100, lambda: now[0])

    assert [bucket.take() for _ in range(101)] == [0] * 100 + [pytest.approx(0.1)]
    now[0] = 1.0
    assert sum(not bucket.take() for _ in range(100)) == 10


def at(second):
    return f"2030-01-01T00:00:{second:02}Z"


def edited(second, **fields):
    return {"creationTimestamp": at(0), "managedFields": [{"time": at(second), **fields}]}


def miss(pod, profile, namespace_edited=0):
    pod["metadata"] |= {"creationTimestamp": at(10)}
    profile["metadata"] = edited(0) | profile["metadata"]
    namespace = convert({"metadata": {"labels": {"team": "a"}, **edited(namespace_edited)}}, Namespace)
    rules = missed.in_force(PodLoad.of(convert(pod, Pod)), namespace, catalog(profile))
    return missed.miss(pod, rules, facts(profile), settings())


def labelled(**fields):
    return raw_pod(NATIVE, labels={"team": "a"} | fields.pop("labels", {}), **fields)


LABELLED_LATER = {"managedFields": [{"time": at(20), "fieldsV1": {"f:metadata": {"f:labels": {"f:team": {}}}}}]}
TOLERATION = {"key": "ours"}


@pytest.mark.parametrize(
    ("pod", "spec", "namespace_edited", "is_missed"),
    [
        pytest.param(labelled(), {"qosClass": "BE"}, 0, True, id="it lacks the label"),
        pytest.param(labelled(labels=BE), {}, 0, True, id="it lacks the translation"),
        pytest.param(labelled(), {"priorityClassName": "gold"}, 0, True, id="it would have been denied"),
        pytest.param(labelled(), {"patch": {"spec": {"hostNetwork": False}}}, 0, False, id="false is not stored"),
        pytest.param(labelled(), {}, 0, False, id="there was nothing to change"),
        pytest.param(labelled(), {"qosClass": "BE", "metadata": edited(10)}, 0, False, id="the profile is no older"),
        pytest.param(
            labelled(), {"qosClass": "BE", "metadata": edited(20, subresource="status")}, 0, True, id="its status"
        ),
        pytest.param(labelled(), {"qosClass": "BE", "metadata": AUDIT}, 0, False, id="an audit"),
        pytest.param(
            labelled(), {"qosClass": "BE", "namespaceSelector": TEAM}, 20, False, id="a namespace labelled later"
        ),
        pytest.param(labelled(), {"qosClass": "BE", "namespaceSelector": TEAM}, 5, True, id="or earlier"),
        pytest.param(labelled(metadata=LABELLED_LATER), {"qosClass": "BE"}, 0, False, id="a pod labelled later"),
        pytest.param(labelled(labels={"a": "b-x"}), {"labelSuffixes": {"a": "-x"}}, 0, False, id="it has its suffix"),
        pytest.param(
            labelled(tolerations=[TOLERATION, {"key": "not-ready"}]),
            {"patch": {"spec": {"tolerations": [TOLERATION]}}},
            0,
            False,
            id="Kubernetes added to a list",
        ),
    ],
)
def test_whether_a_pod_with_no_record_was_missed(pod, spec, namespace_edited, is_missed):
    assert bool(miss(pod, raw_profile(selector=TEAM, **spec), namespace_edited)) == is_missed


@pytest.mark.parametrize("roll", [0, 99])
def test_a_pod_that_the_webhook_saw_was_not_missed(roll):
    profile = raw_profile(selector=TEAM, qosClass="BE", probability=50)

    assert miss(admitted(labelled(), profile, roll=roll).pod, profile) is None
    assert f"might have changed metadata.labels[{QOS}], spec.containers[app]" in miss(labelled(), profile).message
