import base64
import json

import jsonpatch
import pytest

from koord.admission.mutation import Visit
from koord.api.meta import convert
from koord.api.reservation import Reservation
from tests.admitting import AUDIT, NATIVE, TO_BATCH, Cluster, admitted, ask, serve
from tests.builders import BATCH_CPU, BE, MID_MEMORY, batch, container, raw_pod, raw_profile

OURS, DEFAULT = "koord-scheduler", "default-scheduler"
USE = "koordinator.sh/use-koord-scheduler"
AFFINITY = "scheduling.koordinator.sh/reservation-affinity"
EXACT = "scheduling.koordinator.sh/exact-match-reservation"
ESTIMATED = "scheduling.koordinator.sh/load-estimated-"
BORROWER = container(limits=batch("100"))
OWNERS = [{"object": {"namespace": "default"}, "labelSelector": {"matchLabels": {"app": "web"}}}]
ROOM = convert({"metadata": {"name": "room"}, "spec": {"template": {}, "owners": OWNERS}}, Reservation)


def new_pod(*containers, **fields):
    """The API server has filled in the scheduler."""
    return raw_pod(*containers, **{"schedulerName": DEFAULT} | fields)


def routed(pod, *profiles, **options):
    return admitted(pod, *profiles, **{"routes": True, "reservations": [ROOM]} | options)


def scheduler_of(pod, *profiles, **options):
    return routed(pod, *profiles, **options).pod["spec"]["schedulerName"]


def sent(client, pod):
    patch = ask(client, "/mutate-pod", pod).get("patch", "W10=")
    return jsonpatch.apply_patch(pod, json.loads(base64.b64decode(patch)))


@pytest.mark.parametrize(
    ("pod", "why"),
    [
        (new_pod(BORROWER), f"it requests {BATCH_CPU}"),
        (new_pod(initContainers=[container("init", {MID_MEMORY: "1Gi"})]), f"it requests {MID_MEMORY}"),
        (new_pod(container(limits={"alibabacloud.com/reclaimed-cpu": "1"})), f"it requests {BATCH_CPU}"),
        (new_pod(labels={USE: "true"}), f"it has the label {USE}"),
        (new_pod(labels={"app": "web"}), "it is an owner of Reservation room"),
        *(
            (new_pod(annotations={key: "{}"}), f"it has the annotation {key}")
            for key in (
                *(AFFINITY, EXACT, f"{ESTIMATED}scaling-factors"),
                *(f"{ESTIMATED}seconds-after-pod-scheduled", f"{ESTIMATED}seconds-after-initialized"),
            )
        ),
    ],
)
def test_a_pod_that_needs_our_scheduler_goes_to_it_and_is_told_why(pod, why):
    admission = routed(pod)

    assert admission.pod["spec"]["schedulerName"] == OURS
    assert admission.notes[-1] == f"it goes to {OURS}: {why}"
    assert admission.warnings == []


@pytest.mark.parametrize(
    ("pod", "options"),
    [
        pytest.param(new_pod(NATIVE), {}, id="needs nothing of ours"),
        pytest.param(new_pod(labels=BE), {}, id="has only a class"),
        pytest.param(new_pod(labels={"app": "web"}), {"namespace": "other"}, id="has an owner's labels elsewhere"),
        pytest.param(new_pod(BORROWER, schedulerName="another"), {}, id="names another scheduler"),
        pytest.param(new_pod(BORROWER, nodeName="node1"), {}, id="names its node"),
        pytest.param(new_pod(BORROWER), {"namespace": "kube-system"}, id="is in an exempt namespace"),
        pytest.param(new_pod(BORROWER), {"routes": False}, id="comes while routing is off"),
    ],
)
def test_any_other_pod_keeps_its_scheduler(pod, options):
    assert scheduler_of(pod, **options) == pod["spec"]["schedulerName"]


@pytest.mark.parametrize(
    ("own", "its_namespaces", "needs", "scheduler"),
    [
        pytest.param(None, "true", NATIVE, OURS, id="a namespace opts in"),
        pytest.param("false", "true", NATIVE, DEFAULT, id="a pod opts out of that"),
        pytest.param("false", None, BORROWER, DEFAULT, id="a batch pod opts out"),
        pytest.param(None, "false", BORROWER, DEFAULT, id="a namespace opts its batch pods out"),
        pytest.param("true", "false", NATIVE, OURS, id="a pod opts in despite that"),
        pytest.param("True", "false", BORROWER, DEFAULT, id="a mistyped label does not undo an opt-out"),
        pytest.param("no", "true", NATIVE, OURS, id="nor an opt-in"),
    ],
)
def test_a_pods_label_outranks_its_namespaces(own, its_namespaces, needs, scheduler):
    labels, namespace_labels = ({USE: each} if each else {} for each in (own, its_namespaces))

    assert scheduler_of(new_pod(needs, labels=labels), namespace_labels=namespace_labels) == scheduler


def test_a_batch_pod_is_routed_though_its_namespace_cannot_be_read():
    assert scheduler_of(new_pod(BORROWER), namespace_labels=None) == OURS


@pytest.mark.parametrize(
    ("profile", "scheduler"),
    [
        pytest.param(raw_profile("z"), OURS, id="names none"),
        pytest.param(raw_profile("z", schedulerName=DEFAULT), DEFAULT, id="names the default"),
        pytest.param(raw_profile("z", patch={"spec": {"schedulerName": DEFAULT}}), DEFAULT, id="patches it in"),
        pytest.param(raw_profile("z", schedulerName="another"), "another", id="names another"),
        pytest.param(raw_profile("z", labels={USE: "false"}), DEFAULT, id="opts the pod out"),
        pytest.param(raw_profile("z", schedulerName=DEFAULT, probability="0%"), OURS, id="loses its draw"),
        pytest.param(raw_profile("z", AUDIT, schedulerName=DEFAULT), OURS, id="is under audit"),
    ],
)
def test_a_translated_pod_goes_where_its_profile_says_on_every_call_and_as_a_copy(profile, scheduler):
    first = routed(new_pod(NATIVE), TO_BATCH, profile)

    assert first.pod["spec"]["schedulerName"] == scheduler
    assert routed(first.pod, TO_BATCH, profile, visit=first.next_visit).pod == first.pod
    assert routed(first.pod, TO_BATCH, profile).pod == first.pod


def test_a_profile_that_only_names_the_default_scheduler_holds_on_a_second_call():
    client = serve(Cluster(raw_profile(schedulerName=DEFAULT)), "--route-pods")

    assert sent(client, sent(client, new_pod(BORROWER)))["spec"]["schedulerName"] == DEFAULT


def test_a_pod_whose_only_lent_resources_are_a_later_sidecars_is_routed_on_the_second_call():
    client = serve(Cluster(TO_BATCH), "--route-pods")
    once = sent(client, new_pod())
    assert once["spec"]["schedulerName"] == DEFAULT

    once["spec"]["containers"].append(container("proxy", {"cpu": "10m"}))

    assert sent(client, once)["spec"]["schedulerName"] == OURS


def test_a_second_call_keeps_the_scheduler_that_another_webhook_chose():
    pod = routed(new_pod(NATIVE), TO_BATCH).pod
    pod["spec"]["schedulerName"] = "another"

    assert scheduler_of(pod, TO_BATCH, visit=Visit.REPEAT_TRANSLATING) == "another"


@pytest.mark.parametrize(
    ("flags", "scheduler"), [(["--route-pods=true"], OURS), (["--route-pods=false"], DEFAULT), ([], DEFAULT)]
)
def test_the_webhook_routes_only_when_told_to(flags, scheduler):
    assert sent(serve(Cluster(), *flags), new_pod(BORROWER))["spec"]["schedulerName"] == scheduler


@pytest.mark.parametrize("key", [AFFINITY, EXACT])
@pytest.mark.parametrize(
    ("fields", "profiles", "routes"),
    [
        pytest.param({}, [], False, id="routing is off"),
        pytest.param({"labels": {USE: "false"}}, [], True, id="it opts out"),
        pytest.param({"nodeName": "node1"}, [], True, id="it names its node"),
        pytest.param({"schedulerName": "another"}, [], True, id="it names another scheduler"),
        pytest.param({}, [raw_profile(schedulerName=DEFAULT)], True, id="a profile names the default"),
    ],
)
def test_a_pod_that_asks_for_a_reservation_of_another_scheduler_is_warned(key, fields, profiles, routes):
    (warning,) = routed(new_pod(annotations={key: "{}"}, **fields), *profiles, routes=routes).warnings

    assert warning.startswith(f"annotation {key} has no effect: only {OURS} knows of Reservations")


@pytest.mark.parametrize(
    ("scheduler", "routes"),
    [pytest.param(OURS, False, id="it names ours"), pytest.param(DEFAULT, None, id="it is explained from a file")],
)
def test_one_that_may_well_reach_ours_is_not(scheduler, routes):
    assert routed(new_pod(annotations={AFFINITY: "{}"}, schedulerName=scheduler), routes=routes).warnings == []
