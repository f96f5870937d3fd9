"""`make test-strict`: what is off until a gate or a parameter switches it on."""

import json

import pytest

from koord.api import quantity
from tests.builders import QOS, container, pod_in, raw_profile
from tests.cluster.actions import apply, dry_create, events, restart
from tests.support import eventually, get, koordctl, kubectl

WAITING = {"schedulingGates": [{"name": "test"}]}
RATIO, RAW = "node.koordinator.sh/resource-amplification-ratio", "node.koordinator.sh/raw-allocatable"


def test_a_managed_profile_reaches_a_pending_pod_once_and_no_placed_one(namespace, profile):
    apply(pod_in(namespace, name="waiting", labels={"app": "web"}, **WAITING))
    apply(pod_in(namespace, name="placed", labels={"app": "web"}, nodeName="node1", terminationGracePeriodSeconds=0))
    managed = {"labels": {"config.koordinator.sh/controller-managed": "true"}}
    spec = {"selector": {}, "labelSuffixes": {"app": "-x"}, "qosClass": "BE", "patch": {"spec": {"hostname": "h"}}}

    profile(metadata=managed, **spec)
    (omitted,) = eventually(lambda: events("waiting", "ProfilePartlyApplied"))
    profile(metadata=managed, **spec, labels={"edited": "yes"})
    second = {"labels": {"second": "yes"}, "patch": {"spec": {"activeDeadlineSeconds": 600}}}
    apply(raw_profile(f"{namespace}-2", managed, selector={"matchLabels": {"app": "web"}}, **second))

    try:
        labels = eventually(
            lambda: "second" in (found := get("pod/waiting", "-n", namespace)["metadata"]["labels"]) and found
        )
    finally:
        kubectl("delete", "clustercolocationprofile", f"{namespace}-2")
    assert labels == {"app": "web-x", "second": "yes"}
    assert get("pod/waiting", "-n", namespace)["spec"]["activeDeadlineSeconds"] == 600
    assert f"only a new pod can get label {QOS}, its patch of the spec" in omitted
    assert get("pod/placed", "-n", namespace)["metadata"]["labels"] == {"app": "web"}
    assert eventually(lambda: len(events("waiting", "ProfileApplied")) == 2)


def test_a_reservation_is_changed(profile):
    profile(qosClass="BE", priorityClassName="koord-batch", patch={"spec": {"hostname": "h"}})
    spec = {"template": {"spec": {"containers": [container(requests={"cpu": "1"})]}}, "owners": [{}]}
    kind = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "Reservation"}

    done = dry_create(kind | {"metadata": {"name": "r"}, "spec": spec})

    result = json.loads(done.stdout)
    assert (result["metadata"]["labels"], result["spec"]["template"]["spec"]["priority"]) == ({QOS: "BE"}, 5000)
    assert result["spec"]["template"]["spec"]["containers"] == spec["template"]["spec"]["containers"]
    assert "patches spec.hostname, which a Reservation does not have" in done.stderr


def test_a_node_may_not_come_to_match_two_entries(settings):
    settings(colocation={"nodeConfigs": [{"nodeSelector": {"matchLabels": {key: "1"}}} for key in "ab"]})

    def label(*labels):
        return kubectl("label", "--dry-run=server", "node/node1", *labels, check=False)

    assert label("a=1").returncode == 0
    assert "matches both nodeConfigs[0] and nodeConfigs[1] of colocation-config" in label("a=1", "b=1").stderr


@pytest.mark.real_nodes
def test_amplification_outlasts_the_kubelets_reports_and_leaves_nothing(settings):
    def state():
        node = get("node/node1")
        amounts = (quantity.milli(node["status"][part]["cpu"]) for part in ("capacity", "allocatable"))
        return *amounts, sorted(node["metadata"]["annotations"].keys() & {RATIO, RAW})

    def heartbeat():
        return get("node/node1")["status"]["conditions"][-1]["lastHeartbeatTime"]

    capacity, allocatable, _ = state()
    settings(
        colocation={"enable": True}, resource_amplification={"enable": True, "resourceAmplificationRatio": {"cpu": 1.5}}
    )
    amplified = (capacity, allocatable * 1.5, [RAW, RATIO])
    assert eventually(lambda: state() == amplified)

    before = heartbeat()
    restart("node1-kubelet")
    eventually(lambda: heartbeat() != before)
    assert state() == amplified

    koordctl("cleanup")
    try:
        assert eventually(lambda: state() == (capacity, allocatable, []))
    finally:
        koordctl("cleanup", "--resume")
    assert eventually(lambda: state() == amplified)
    settings(
        colocation={"enable": False}, resource_amplification={"enable": True, "resourceAmplificationRatio": {"cpu": 2}}
    )
    assert eventually(lambda: state() == (capacity, allocatable, []))


@pytest.mark.parametrize(("origin", "allowed"), [("platform", True), ("tenant", False)])
def test_only_some_namespaces_applications_may_create_a_profile(origin, allowed):
    done = dry_create(raw_profile(metadata={"labels": {"app.oam.dev/namespace": origin}}))

    assert (done.returncode == 0, "applicationNamespaces are: platform" in done.stderr) == (allowed, not allowed)
