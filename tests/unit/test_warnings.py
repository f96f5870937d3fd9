"""What kubectl is told about a pod, or a profile, that is let in."""

import pytest

from koord.api import names
from tests.admitting import AUDIT, NATIVE, TO_BATCH, Cluster, admitted, ask, refusal, serve
from tests.builders import BE, QOS, batch, container, raw_pod, raw_profile

GANG = {"gang.scheduling.koordinator.sh/name": "g"}
POD_GROUP = {"pod-group.scheduling.sigs.k8s.io/name": "g"}
ISOLATION = (names.MEMORY_QOS, names.OLD_MEMORY_QOS, names.DISK_QOS, names.CACHE_QOS, names.LIVE_CHANGE)
TEAM = {"matchLabels": {"team": "a"}}


def cpu(amount):
    return {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": amount}}}]}}


def env(value):
    return {"spec": {"containers": [{"name": "app", "env": [{"name": "X", "value": value}]}]}}


@pytest.mark.parametrize(
    ("pod", "warning"),
    [
        (
            raw_pod(annotations=GANG),
            "annotation gang.scheduling.koordinator.sh/name has no effect: this version has no gang",
        ),
        (raw_pod(labels=POD_GROUP), "no gang scheduling"),
        (raw_pod(labels={"quota.scheduling.koordinator.sh/name": "q"}), "no elastic quota"),
        (raw_pod(labels={QOS: "be"}), "'be' is not one of LSE, LSR, LS, BE, SYSTEM"),
        (raw_pod(annotations={"koordinator.sh/oom-score-adj": "5"}), "no OOM score adjustment"),
        *((raw_pod(labels={key: "auto"}), "it must be an annotation") for key in ISOLATION),
        (raw_pod(annotations=BE), "it must be a label"),
        (raw_pod(labels={"alibabacloud.com/qosClass": "BE"}), f"the label is {QOS}"),
        (raw_pod(labels={"koordinator.sh/priority": "high"}), "'high' is not an integer"),
        (raw_pod(annotations={"config.koordinator.sh/skip-update-resources": "true"}), "the profile's own metadata"),
        (raw_pod(labels=BE, resources={"limits": {"cpu": 1}}), "the pod has native cpu"),
        (raw_pod(priority=3000), "koord-free has no resources of its own"),
        (raw_pod(NATIVE, labels=BE), "container app has native cpu in its resources"),
        (raw_pod(container(limits={"koordinator.sh/batch-cpu": 1})), "use kubernetes.io/batch-cpu"),
        (raw_pod(container(requests=batch("500m"))), "counts millicores; 500m is a part of one"),
    ],
)
def test_a_pod_by_itself(pod, warning):
    (given,) = admitted(pod).warnings

    assert warning in given


@pytest.mark.parametrize(
    "pod",
    [
        raw_pod(NATIVE, labels={"koordinator.sh/priority": "-5", "koordinator.sh/enable-colocation": "true"}),
        raw_pod(annotations=dict.fromkeys(ISOLATION, "{}")),
        raw_pod(labels=POD_GROUP, schedulerName="another-that-has-gangs"),
    ],
)
def test_an_ordinary_pod_gets_none(pod):
    assert admitted(pod).warnings == admitted(pod, TO_BATCH).warnings == []


def test_pod_level_resources_cannot_be_translated():
    (given,) = admitted(raw_pod(NATIVE, resources={"limits": {"cpu": "4"}}), TO_BATCH).warnings

    assert "spec.resources cannot be translated" in given


@pytest.mark.parametrize(
    ("first", "second", "field"),
    [
        pytest.param({"qosClass": "LS"}, {"labels": BE}, f"metadata.labels[{QOS}]", id="even if the pod had the first"),
        ({"schedulerName": "x"}, {"patch": {"spec": {"schedulerName": "y"}}}, "spec.schedulerName"),
        ({"priorityClassName": "koord-prod"}, {"priorityClassName": "koord-batch"}, "spec.priorityClassName"),
        ({"patch": env("1")}, {"patch": env("2")}, "spec.containers[app].env[X].value"),
        ({"labels": {"b": "1"}}, {"labelKeysMapping": {QOS: "b"}}, "metadata.labels.b"),
        (
            {"patch": {"spec": {"nodeSelector": {"a": "1"}}}},
            {"patch": {"spec": {"nodeSelector": None}}},
            "spec.nodeSelector",
        ),
        pytest.param({"patch": cpu(1)}, {"patch": cpu("1000m")}, None, id="the same amount"),
        pytest.param(
            {"patch": {"spec": {"nodeSelector": {"a": "1"}}}},
            {"patch": {"spec": {"nodeSelector": {"a": "1", "$patch": "replace"}}}},
            None,
            id="a replacement that keeps it",
        ),
        pytest.param({"qosClass": "LS"}, {"labels": {QOS: "LS"}}, None, id="the same value"),
        pytest.param({"labels": {"b": "1"}}, {"labelSuffixes": {"b": "x"}}, None, id="a suffix"),
        pytest.param({"qosClass": "LS"}, {"qosClass": "BE", "probability": 0}, None, id="a lost draw"),
        pytest.param({"qosClass": "LS"}, {"qosClass": "BE", "metadata": AUDIT}, None, id="an audit"),
    ],
)
def test_two_profiles_set_one_field(first, second, field):
    warnings = admitted(raw_pod(labels={QOS: "LS"}), raw_profile("a", **first), raw_profile("b", **second)).warnings

    assert [each.partition(" (")[0] for each in warnings] == (
        [f"profiles a and b set {field} differently"] if field else []
    )
    assert all("b wins" in each for each in warnings)


def test_a_pod_that_asks_for_a_profile_in_the_wrong_namespace():
    profiles = [raw_profile(f"p{n}", selector=TEAM, namespaceSelector={"matchLabels": {"n": str(n)}}) for n in range(5)]

    warnings = admitted(raw_pod(labels={"team": "a"}), *profiles).warnings

    assert warnings[0].startswith("profile p0 selects this pod, but not namespace default: ")
    assert warnings[0].endswith("it wants n=0, but it is not set")
    assert warnings[3:] == ["2 more profiles select this pod, but not namespace default"]


def test_a_profile_for_a_whole_namespace_is_no_news_to_the_others():
    assert admitted(raw_pod(), raw_profile(namespaceSelector=TEAM)).warnings == []


def written(profile, *others, old=None):
    return ask(serve(Cluster(*others)), "/validate-profile", profile, old)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"probability": "half"}, "probability 'half'"),
        ({"namespaceSelector": {"matchLabels": {"a": "b c"}}}, "namespaceSelector: value 'b c'"),
        ({"labelSuffixes": {"a": "-"}}, "no label's value can end in '-'"),
        ({"patch": {"spec": None}}, "no containers"),
        ({"patch": {"$patch": "delete"}}, "no containers"),
        ({"labels": {"a b": ""}}, "label key 'a b'"),
        ({"labelKeysMapping": {"a": "b c"}}, "label key 'b c'"),
        ({"patch": {"spec": {"hostPID": "yes"}}}, "spec.hostPID must be true or false"),
        ({"patch": {"spec": {"containers": [{}]}}}, "must have a name"),
        ({"patch": {"metadata": {"labels": {"a": "b c"}}}}, "label value 'b c'"),
        ({"metadata": {"annotations": {"config.koordinator.sh/audit": "True"}}}, 'must be "true" or "false"'),
    ],
)
def test_a_profile_is_refused_only_for_faults_that_it_did_not_have(spec, cause):
    broken = raw_profile("p", **spec)

    assert refusal(written(broken)).startswith("ClusterColocationProfile p: ")
    assert cause in refusal(written(broken))
    assert written(broken, old=broken)["allowed"]


def test_a_misspelt_audit_is_still_an_audit():
    profile = raw_profile(qosClass="BE", metadata={"annotations": {"config.koordinator.sh/audit": "yes"}})

    assert admitted(raw_pod(), profile).pod == raw_pod()


@pytest.mark.parametrize(
    ("spec", "warning"),
    [
        ({"annotations": GANG}, "no gang scheduling"),
        ({"patch": {"spec": {"priority": 5000}}}, "set priorityClassName instead"),
        ({"annotations": {"scheduling.koordinator.sh/reserve-pod": ""}}, "matching pods will be denied"),
        ({"qosClass": "BE", "labels": {"koordinator.sh/priority-class": "koord-prod"}}, "matching pods will be denied"),
        ({"priorityClassName": "gold"}, "PriorityClass 'gold' does not exist"),
        ({"priorityClassName": "koord-batch"}, "set qosClass: BE"),
        ({"priorityClassName": "koord-prod", "qosClass": "BE"}, "matching pods will be denied"),
        ({"annotations": AUDIT["annotations"]}, "it belongs in the profile's own metadata"),
        ({"metadata": {"labels": AUDIT["annotations"]}}, "it must be an annotation"),
        ({"patch": {"spec": {"hostName": "a"}}}, "its patch sets spec.hostName"),
    ],
)
def test_a_profile_by_itself(spec, warning):
    (given,) = written(raw_profile(**spec))["warnings"]

    assert warning in given


@pytest.mark.parametrize(("selector", "count"), [({}, 1), (TEAM, 1), ({"matchLabels": {"team": "b"}}, 0)])
def test_a_profile_that_can_meet_another_on_one_pod(selector, count):
    other = raw_profile("other", selector=TEAM, qosClass="LS")

    warnings = written(raw_profile("new", selector=selector, qosClass="BE"), other).get("warnings", [])

    assert len(warnings) == count
    assert all("other wins" in each for each in warnings)
