"""The rules through the API server, whose matchConditions must let every case that matters reach the webhook."""

import json

import pytest

from koord.api.pod import Pod
from koord.kube.client import Client, path_of
from koord.kube.errors import ApiError
from tests.builders import BE, container, pod_in, raw_profile
from tests.cluster.actions import OURS, admitted, apply, dry_create, metric, since, unchecked
from tests.pod_rules import BOUND_EDITS, EDITS, LENT, NEW_PODS, cores
from tests.support import eventually, kubectl

WAITING = {"schedulingGates": [{"name": "test"}]}
STRATEGIC = {"Content-Type": "application/strategic-merge-patch+json"}


def refusal(action):
    try:
        action()
    except ApiError as error:
        assert error.status == 400, error
        return str(error)
    return ""


@pytest.mark.parametrize("case", NEW_PODS)
def test_a_new_pod(client, case):
    pod, cause = NEW_PODS[case]
    if "sidecar" in case:
        since(29, "Sidecars")
    body = pod | {"metadata": pod["metadata"] | {"namespace": "default"}}

    message = refusal(lambda: Client(client.transport, dry_run=True).create(Pod, body))

    assert bool(message) == bool(cause)
    assert cause in message


@pytest.mark.parametrize("case", EDITS)
def test_an_edit(client, case):
    labels, patch, cause = EDITS[case]
    pod = client.create(Pod, pod_in("default", name="edited", labels=labels, schedulerName="none", **WAITING))

    message = refusal(lambda: client.patch(pod, {"metadata": patch}))

    client.delete(pod)
    assert bool(message) == bool(cause)
    assert cause in message


@pytest.mark.parametrize("case", BOUND_EDITS)
def test_an_edit_once_it_is_bound(client, case):
    """No scheduler has that name, and no kubelet that node."""
    asked, given, patch, cause = BOUND_EDITS[case]
    if "spec" in patch:
        since(33, "Resizing")
    app, fields = cores("2", limits={"cpu": "4"}), {"schedulerName": "none", "terminationGracePeriodSeconds": 0}
    pod = client.create(Pod, pod_in("default", app, name="bound", annotations=asked, **fields))
    binding = {"metadata": {"name": "bound", "annotations": given}, "target": {"name": "nowhere"}}
    client.send("POST", path_of(Pod.KIND, "default", "bound", "binding"), body=binding)
    path = path_of(Pod.KIND, "default", "bound", "resize" if "spec" in patch else "")

    message = refusal(lambda: client.send("PATCH", path, body=patch, headers=STRATEGIC))

    client.delete(pod)
    assert bool(message) == bool(cause)
    assert cause in message


def test_f11_a_pod_that_got_in_can_lose_its_finalizer_and_be_relabelled(client, namespace):
    reserved = {"scheduling.koordinator.sh/reserve-pod": ""}  # So that its updates do reach the webhook.
    body = pod_in(namespace, LENT, annotations=reserved, metadata={"finalizers": ["example.com/a"]}, **WAITING)
    with unchecked("vpod"):
        eventually(lambda: not refusal(lambda: client.create(Pod, body)))
    eventually(lambda: dry_create(pod_in(namespace, LENT, name="other")).returncode)

    pod = client.patch(client.get(Pod, "web", namespace), {"metadata": {"finalizers": None, "labels": {"a": "b"}}})

    assert (pod.metadata.finalizers, pod.metadata.labels) == ((), {"a": "b"})


@pytest.mark.real_nodes
def test_a_pod_that_no_rule_concerns_costs_one_call_and_its_edits_none(client, namespace, profile):
    since(28, "matchConditions")
    profile(selector={"matchExpressions": [{"key": "plain", "operator": "DoesNotExist"}]}, qosClass="BE")

    def calls():
        return metric("koord-webhook", "koord_webhook_reviews_total")

    before = calls()
    for name, labels in (("plain", {"plain": "yes"}), ("batch", {})):
        body = pod_in(namespace, container(requests={"cpu": "1"}), name=name, labels=labels, **WAITING)
        client.patch(client.create(Pod, body), {"metadata": {"labels": {"a": "b"}}})
    assert calls() == before + 2
    admitted(
        pod_in(namespace, container(requests={"cpu": "1"}), labels={"plain": "", "koordinator.sh/qosClass": "LSE"})
    )
    assert calls() == before + 4


@pytest.mark.parametrize(
    ("name", "namespace_", "checked"),
    [("slo-controller-config", OURS, True), ("ack-slo-config", "kube-system", True), ("another", OURS, False)],
)
def test_both_config_maps_are_checked_by_name(name, namespace_, checked):
    def write(text):
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace_}}
        body["data"] = {"colocation-config": text}
        return kubectl(
            "apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-", body=body, check=False
        )

    on_node1 = [{"matchLabels": {"kubernetes.io/hostname": "node1"}}, {"matchLabels": {"kubernetes.io/os": "linux"}}]
    overlapping = json.dumps({"nodeConfigs": [{"nodeSelector": each} for each in on_node1]})

    assert eventually(lambda: ("degradeTimeMinutes is 0" in write('{"degradeTimeMinutes": 0}').stderr) == checked)
    assert ("node node1 matches both" in write(overlapping).stderr) == checked
    assert ("Warning: colocation-config: unknown field enabel" in write('{"enabel": true}').stderr) == checked


def test_kubectl_shows_the_warnings(namespace, profile):
    profile(labels=BE)
    elsewhere = raw_profile(
        "elsewhere", selector={"matchLabels": {"a": "b"}}, namespaceSelector={"matchLabels": {"n": "o"}}
    )
    rival = raw_profile("zz", namespaceSelector={"matchLabels": {"test": namespace}}, qosClass="LS")
    pod = pod_in(namespace, labels={"a": "b"}, annotations={"gang.scheduling.koordinator.sh/name": "g"})

    assert f"Warning: for a pod that matches both, profiles {namespace} and zz set" in dry_create(rival).stderr
    apply(elsewhere, rival)
    try:
        conflict, wrong_namespace, gang = eventually(
            lambda: len(found := dry_create(pod).stderr.splitlines()) == 3 and found
        )
    finally:
        kubectl("delete", "clustercolocationprofiles", "elsewhere", "zz")

    assert conflict.startswith(f"Warning: profiles {namespace} and zz set metadata.labels[koordinator.sh/qosClass]")
    assert wrong_namespace.startswith(f"Warning: profile elsewhere selects this pod, but not namespace {namespace}")
    assert gang.endswith("this version has no gang scheduling")
