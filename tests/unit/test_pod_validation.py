import pytest

from koord.admission.editing import updated
from tests.admitting import NATIVE, Cluster, admitted, ask, refusal, serve
from tests.builders import QOS, raw_pod, raw_profile
from tests.pod_rules import EDITS, LENT, NEW_PODS, RANK, RESERVE


def verdict(pod, old=None, *flags, **request):
    return ask(serve(Cluster(), *flags), "/validate-pod", pod, old, **request)


@pytest.mark.parametrize("case", NEW_PODS)
def test_a_new_pod(case):
    pod, cause = NEW_PODS[case]

    response = verdict(pod)

    assert response.get("status", {}).get("code") == (400 if cause else None)
    assert cause in refusal(response)


@pytest.mark.parametrize("case", EDITS)
def test_an_edit(case):
    labels, patch, cause = EDITS[case]
    old = new = raw_pod(labels=labels)
    for field, values in patch.items():
        new = updated(new, "metadata", field, values=values)

    message = refusal(verdict(new, old))

    assert bool(message) == bool(cause)
    assert cause in message


def test_v1_is_reported_alone_and_the_others_together():
    assert refusal(verdict(raw_pod(LENT, labels={QOS: "LSR"}))).count("; ") == 2
    assert QOS not in refusal(verdict(raw_pod(LENT, labels={QOS: "LSR"}, annotations=RESERVE)))


@pytest.mark.parametrize("case", [name for name, (_, cause) in NEW_PODS.items() if cause])
def test_f11_a_pod_that_got_in_can_still_be_edited(case):
    old = NEW_PODS[case][0]

    assert verdict(updated(old, "metadata", "labels", values={"a": "b"}), old)["allowed"]


def test_the_gates():
    old, new = raw_pod(), raw_pod(labels={RANK: "1"})

    assert verdict(new, old, "--feature-gates=ColocationProfileSkipValidatingPriority=true")["allowed"]
    assert verdict(raw_pod(LENT), None, "--feature-gates=PodValidatingWebhook=false")["allowed"]


@pytest.mark.parametrize("request_", [{"namespace": "kube-system"}, {"subResource": "status"}, {"operation": "DELETE"}])
def test_what_is_not_checked(request_):
    assert verdict(raw_pod(LENT), **request_)["allowed"]


def test_a_refusal_names_the_profile_that_led_to_it():
    pod = admitted(raw_pod(NATIVE), raw_profile("half-done", priorityClassName="koord-batch")).pod

    assert refusal(verdict(pod)).endswith("the pod was changed by ClusterColocationProfile half-done")
