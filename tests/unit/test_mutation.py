import copy
import json

import pytest

from tests.admitting import NATIVE, RECORD, SKIP, SPEC_ANNOTATION, TO_BATCH, admitted, reasons
from tests.builders import BATCH_CPU, BE, MID_CPU, MID_MEMORY, QOS, batch, container, raw_pod, raw_profile


def resources(admission, field="containers"):
    return admission.pod["spec"][field][0]["resources"]


def test_every_field_applies_in_its_order():
    profile = raw_profile(
        labels={"a": "set", QOS: "LS"},
        annotations={"note": "n"},
        labelKeysMapping={"a": "b"},
        annotationKeysMapping={"note": "copy"},
        labelSuffixes={"b": "-x", "absent": "-x"},
        schedulerName="koord-scheduler",
        qosClass="LSR",
        priorityClassName="koord-prod",
        koordinatorPriority=0,
        patch={"metadata": {"labels": {"a": None}}, "spec": {"schedulerName": "last"}},
    )

    pod = admitted(raw_pod(labels={"a": "old"}, futureField={"kept": 1}), profile).pod

    assert pod["metadata"]["labels"] == {"b": "set-x", QOS: "LSR", "koordinator.sh/priority": "0"}
    assert json.loads(pod["metadata"]["annotations"].pop(RECORD))["profiles"] == ["profile"]
    assert pod["metadata"]["annotations"] == {"note": "n", "copy": "n"}
    assert pod["spec"] == {
        "containers": [container()],
        "futureField": {"kept": 1},
        "schedulerName": "last",
        "priorityClassName": "koord-prod",
        "priority": 9000,
        "preemptionPolicy": "PreemptLowerPriority",
    }


def test_a_priority_class_set_by_the_patch_brings_its_value():
    profile = raw_profile(patch={"spec": {"priorityClassName": "koord-batch"}})

    assert admitted(raw_pod(priority=0), profile).pod["spec"]["priority"] == 5000


def test_mappings_skip_missing_sources_and_read_before_they_write():
    profile = raw_profile(labelKeysMapping={"a": "b", "b": "c", "missing": "kept"})

    labels = admitted(raw_pod(labels={"a": "1", "b": "2", "kept": "k"}), profile).pod["metadata"]["labels"]

    assert labels == {"a": "1", "b": "1", "c": "2", "kept": "k"}


def test_later_names_win_and_all_match_the_pod_as_received():
    profiles = [
        raw_profile("b", labels={"by": "b"}),
        raw_profile("a", labels={"by": "a", "added": "yes"}),
        raw_profile("c", selector={"matchLabels": {"added": "yes"}}, labels={"by": "c"}),
    ]

    assert admitted(raw_pod(), *profiles).pod["metadata"]["labels"]["by"] == "b"


@pytest.mark.parametrize(
    ("probability", "wins"), [(0, 0), (-5, 0), (1, 1), ("30%", 30), (99, 99), (100, 100), (250, 100)]
)
def test_probability_is_exact(probability, wins):
    profile = raw_profile(probability=probability, labels={"hit": "yes"})

    assert sum("labels" in admitted(raw_pod(), profile, roll=roll).pod["metadata"] for roll in range(100)) == wins


@pytest.mark.parametrize(
    ("spec", "options", "reason"),
    [
        ({"selector": {"matchLabels": {"a": "b"}}}, {}, "the pod's labels do not fit"),
        ({"namespaceSelector": {"matchLabels": {"a": "b"}}}, {}, "the Namespace's labels do not fit"),
        ({"selector": {"matchExpressions": [{"key": "a", "operator": "Bad"}]}}, {}, "operator 'Bad' must be"),
        (
            {"namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}},
            {"namespace_labels": None},
            "could not be read",
        ),
        ({}, {"namespace": "ours"}, "never changed"),
        ({}, {"namespace": "kube-system"}, "never changed"),
        ({}, {"namespace": "vela-system"}, "never changed"),
        ({}, {"namespace_labels": {"control-plane": ""}}, "is exempt"),
    ],
)
def test_a_pod_that_no_profile_reaches_is_untouched(spec, options, reason):
    pod = raw_pod(NATIVE, labels=BE, priority=5000)

    profile = raw_profile(qosClass="LS", **spec)

    assert admitted(pod, profile, **options).pod == pod
    assert reason in reasons(pod, profile, **options)[0]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"priorityClassName": "gold"}, "PriorityClass 'gold' does not exist"),
        ({"probability": "30"}, "probability '30' must be an integer"),
        ({"patch": "spec: {}"}, "patch must be an object"),
        ({"patch": {"spec": {"containers": [{"image": "x"}]}}}, "each item of patch.spec.containers must have a name"),
        ({"patch": {"spec": {"hostNetwork": "yes"}}}, "spec.hostNetwork must be true or false"),
        ({"patch": {"spec": {"overhead": {"cpu": "lots"}}}}, "spec.overhead.cpu: 'lots' is not a quantity"),
        ({"patch": {"spec": {"containers": [{"name": "other", "tty": True}]}}}, "container other, which the pod lacks"),
        ({"patch": {"spec": {"priorityClassName": "gold"}}}, "PriorityClass 'gold' does not exist"),
        ({"patch": json.loads('{"a":' * 60 + "1" + "}" * 60)}, "nested over 50 deep"),
        ({"labels": {"a": "two words"}}, "label value 'two words' of a must be"),
        ({"labels": {"a": "x" * 60}, "labelSuffixes": {"a": "-long"}}, "at most 63"),
        ({"annotations": {"no spaces": ""}}, "annotation key 'no spaces'"),
    ],
)
def test_a_broken_profile_is_named_in_the_denial(spec, cause):
    denial = admitted(raw_pod(), raw_profile("fine"), raw_profile("faulty", **spec)).denial

    assert denial.startswith("ClusterColocationProfile faulty is broken")
    assert cause in denial


@pytest.mark.parametrize(
    ("cpu", "lent"), [("250m", "250"), ("2", "2k"), ("1.5", "1500"), ("0.0001", "1"), ("0", "0"), (3, "3k")]
)
def test_cpu_becomes_millicores(cpu, lent):
    assert resources(admitted(raw_pod(container(requests={"cpu": cpu})), TO_BATCH)) == {"requests": {BATCH_CPU: lent}}


def test_translation_covers_every_container_but_not_overhead():
    limited = container(
        "i", limits={"cpu": "1", "memory": "1024Mi", BATCH_CPU: "5", "example.com/x": "1"}, sidecar=True
    )

    admission = admitted(raw_pod(NATIVE, initContainers=[limited], overhead={"cpu": "100m"}), TO_BATCH)

    assert resources(admission) == {"requests": batch("250", "1Gi"), "limits": batch("2k")}
    assert resources(admission, "initContainers") == {
        "requests": batch("1k", "1024Mi"),
        "limits": batch("1k", "1024Mi") | {"example.com/x": "1"},
    }
    assert admission.pod["spec"]["overhead"] == {"cpu": "100m"}
    assert admission.pod["metadata"]["annotations"][SPEC_ANNOTATION] == (
        '{"containers":{"app":{"limits":{"kubernetes.io/batch-cpu":"2k"},'
        '"requests":{"kubernetes.io/batch-cpu":"250","kubernetes.io/batch-memory":"1Gi"}}}}'
    )


@pytest.mark.parametrize(
    ("profile", "options", "requests"),
    [
        pytest.param(raw_profile(priorityClassName="koord-mid"), {}, {MID_CPU: "250", MID_MEMORY: "1Gi"}, id="mid"),
        pytest.param(raw_profile(priorityClassName="koord-free"), {}, None, id="free stays native"),
        pytest.param(raw_profile(priorityClassName="koord-prod"), {}, None, id="so does prod"),
        pytest.param(raw_profile(probability=0), {}, batch("250", "1Gi"), id="a match that loses its draw translates"),
        pytest.param(raw_profile(metadata=SKIP), {}, None, id="the skip annotation, whatever its value"),
        pytest.param(raw_profile(**SKIP), {}, batch("250", "1Gi"), id="but not in spec.annotations"),
        pytest.param(raw_profile(), {"gates": {"ColocationProfileSkipMutatingResources": True}}, None, id="the gate"),
    ],
)
def test_what_decides_translation(profile, options, requests):
    admission = admitted(raw_pod(NATIVE, labels=BE), profile, **options)

    assert resources(admission)["requests"] == (requests or NATIVE["resources"]["requests"])


def test_a_status_copied_from_another_pod_does_not_make_it_batch():
    pod = raw_pod(NATIVE, status={"qosClass": "BestEffort"})

    assert admitted(pod, raw_profile()).pod == pod


def test_a_repeat_translates_new_containers_and_nothing_else():
    profile = raw_profile(qosClass="BE", labelSuffixes={"a": "-x"})
    first = admitted(raw_pod(NATIVE, labels={"a": "a"}), profile)
    pod = copy.deepcopy(first.pod)
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "100m"  # As a LimitRange would.
    pod["spec"]["containers"].append(container("injected", requests={"cpu": "50m"}))

    second = admitted(pod, profile, visit=first.next_visit).pod

    assert second["metadata"]["labels"]["a"] == "a-x"
    assert [each["resources"]["requests"] for each in second["spec"]["containers"]] == [
        batch("250", "1Gi"),
        batch("50"),
    ]
    assert "injected" in second["metadata"]["annotations"][SPEC_ANNOTATION]


@pytest.mark.parametrize(
    ("requests", "given", "wanted"),
    [
        pytest.param(None, None, None, id="nothing to record"),
        pytest.param(None, '{"containers":{"old":{}}}', "{}", id="outdated"),
        pytest.param(None, "not json", "{}", id="unreadable"),
        pytest.param({MID_CPU: "1"}, None, None, id="mid is left out"),
        pytest.param(
            batch(memory="1024Mi"),
            "[" * 5000,
            '{"containers":{"app":{"requests":{"kubernetes.io/batch-memory":"1Gi"}}}}',
            id="canonical, and without a profile",
        ),
    ],
)
def test_the_resource_annotation(requests, given, wanted):
    pod = raw_pod(container(requests=requests), annotations=given and {SPEC_ANNOTATION: given})

    assert admitted(pod).pod["metadata"].get("annotations", {}).get(SPEC_ANNOTATION) == wanted


def test_the_resource_annotation_has_a_gate():
    pod = raw_pod(container(requests=batch("1")))

    assert admitted(pod, gates={"DisableExtendedResourceSpec": True}).pod == pod


OLD_QOS = "alibabacloud.com/qosClass"
OLD = {"alibabacloud.com/reclaimed-cpu": "500", "alibabacloud.com/reclaimed-memory": "1Gi"}


def test_acks_old_spellings_are_converted_before_profiles_match():
    old = container(requests=OLD, limits=OLD)
    pod = raw_pod(old, initContainers=[old | {"name": "init"}], annotations={OLD_QOS: "BE"})

    admission = admitted(pod, raw_profile(selector={"matchLabels": BE}, schedulerName="matched"))

    assert (admission.pod["metadata"]["labels"], admission.pod["spec"]["schedulerName"]) == (BE, "matched")
    for field in ("containers", "initContainers"):
        assert resources(admission, field) == {"requests": batch("500", "1Gi"), "limits": batch("500", "1Gi")}
    assert "batch-cpu" in admission.pod["metadata"]["annotations"][SPEC_ANNOTATION]


def test_the_current_spelling_wins():
    pod = raw_pod(container(requests=OLD | batch("7")), labels={QOS: "LS"}, annotations={OLD_QOS: "BE"})

    admission = admitted(pod)

    assert admission.pod["metadata"]["labels"] == {QOS: "LS"}
    assert resources(admission) == {"requests": batch("7", "1Gi")}


def test_the_deprecated_resource_names_are_left_alone():
    pod = raw_pod(container(limits={"koordinator.sh/batch-cpu": "1k"}))

    assert admitted(pod).pod == pod
