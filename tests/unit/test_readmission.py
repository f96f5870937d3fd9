"""The patch gives the intended pod, and admitting that pod again changes nothing."""

import base64
import copy
import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.admitting import NATIVE, RECORD, SKIP, TO_BATCH, Cluster, admitted, ask, serve
from tests.builders import BATCH_CPU, BE, QOS, batch, container, raw_pod, raw_profile

DEFAULTED = {
    "kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu request for init container x; "
    "cpu, memory limit for container app"
}
_keys, _words = st.sampled_from(["a", "b", "x.io/c"]), st.sampled_from(["1", "2"])
_strings = st.dictionaries(_keys, _words, max_size=2)
_mapping = st.dictionaries(_keys, _keys, max_size=2)
_amounts = st.fixed_dictionaries(
    {},
    optional={
        "cpu": st.sampled_from(["250m", 1, "0.0001"]),
        "memory": st.just("1024Mi"),
        BATCH_CPU: st.sampled_from([2000, "500m"]),
        "alibabacloud.com/reclaimed-cpu": st.just("7"),
    },
)
_containers = st.lists(
    st.builds(
        container, st.sampled_from("pq"), st.none() | _amounts, st.none() | _amounts, future=st.just({"x": None})
    ),
    min_size=1,
    max_size=2,
    unique_by=lambda each: each["name"],
)
pods = st.builds(
    lambda containers, **fields: raw_pod(*containers, future=[{"kept": None}], **fields),
    _containers,
    labels=st.none() | _strings | _strings.map(BE.__or__),
    annotations=st.none() | _strings,
    priority=st.sampled_from([0, 5000, 7000]),
)
_patches = st.fixed_dictionaries(
    {},
    optional={
        "metadata": st.fixed_dictionaries({"labels": st.dictionaries(_keys, st.none() | _words, max_size=2)}),
        "spec": st.fixed_dictionaries({}, optional={"containers": _containers, "hostname": st.none() | _words}),
    },
)


def profiles(probability):
    spec = st.fixed_dictionaries(
        {},
        optional={
            "selector": st.fixed_dictionaries({"matchLabels": st.dictionaries(_keys, _words, max_size=1)}),
            "probability": probability,
            "labels": _strings,
            "annotations": _strings,
            "labelSuffixes": _strings,
            "labelKeysMapping": _mapping,
            "annotationKeysMapping": _mapping,
            "qosClass": st.sampled_from(["BE", "LS"]),
            "priorityClassName": st.sampled_from(["koord-batch", "koord-mid", "koord-prod"]),
            "metadata": st.sampled_from([None, None, SKIP]),
            "patch": _patches,
        },
    )
    return st.lists(spec, max_size=3).map(lambda specs: [raw_profile(f"p{n}", **each) for n, each in enumerate(specs)])


@given(pods, profiles(st.sampled_from([0, 100])))
def test_our_patch_applied_with_jsonpatch_gives_the_intended_pod(pod, profiles_):
    pod = json.loads(json.dumps(pod))  # So that no two parts of it are one object.
    response = ask(serve(Cluster(*profiles_)), "/mutate-pod", pod)

    result = jsonpatch.apply_patch(pod, json.loads(base64.b64decode(response.get("patch", "W10="))))

    result["metadata"].pop("selfLink", None)
    assert result == admitted(pod, *profiles_).pod
    assert result["spec"]["future"] == [{"kept": None}]


@given(pods, profiles(st.sampled_from([0, 50, 100])), st.sampled_from([0, 99]))
def test_admitting_an_admitted_pod_changes_nothing_however_the_next_draw_falls(pod, profiles_, roll):
    once = admitted(pod, *profiles_, roll=roll).pod

    assert admitted(once, *profiles_, roll=99 - roll).pod == once


@pytest.mark.parametrize("name", [BATCH_CPU, "alibabacloud.com/reclaimed-cpu", "cpu"])
def test_nor_does_a_patch_that_sets_an_amount(name):
    patch = {"spec": {"containers": [{"name": "app", "resources": {"limits": {name: "7"}}}]}}
    profile = raw_profile(qosClass="BE", patch=patch)
    once = admitted(raw_pod(NATIVE), profile).pod

    assert list(once["spec"]["containers"][0]["resources"]["limits"]) == [BATCH_CPU]
    assert admitted(once, profile).pod == once


def test_the_patch_names_only_what_the_profile_owns():
    pod = raw_pod(NATIVE, container("other"), labels={"kept": "x"}, annotations={"kept": "x"})

    patch = json.loads(base64.b64decode(ask(serve(Cluster(raw_profile(qosClass="LS"))), "/mutate-pod", pod)["patch"]))

    assert {(each["op"], each["path"]) for each in patch} == {
        ("add", "/metadata/labels/koordinator.sh~1qosClass"),
        ("add", "/metadata/annotations/config.koordinator.sh~1applied-profiles"),
        ("add", "/metadata/selfLink"),
    }


def test_the_record_in_its_first_format():
    profiles_ = [
        raw_profile("a", qosClass="BE", labelSuffixes={"app": "-x"}),
        raw_profile("b", probability=10),
        raw_profile("c", selector={"matchLabels": {"no": "match"}}),
    ]

    pod = admitted(raw_pod(NATIVE, labels={"app": "web"}), *profiles_, roll=50).pod

    assert pod["metadata"]["annotations"][RECORD] == (
        '{"version":1,"profiles":["a"],"notDrawn":["b"],"translated":true,'
        '"labels":{"app":"web","koordinator.sh/qosClass":null}}'
    )


def test_a_copy_keeps_its_amounts_against_a_limit_ranges_defaults():
    once = admitted(raw_pod(NATIVE), TO_BATCH).pod
    defaulted = copy.deepcopy(once)
    defaulted["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "9"
    by_its_author = admitted(defaulted, TO_BATCH).pod
    defaulted["metadata"]["annotations"] |= DEFAULTED

    assert admitted(defaulted, TO_BATCH).pod["spec"] == once["spec"]
    assert by_its_author["spec"]["containers"][0]["resources"]["limits"] == batch("9k")


@pytest.mark.parametrize(("patch", "limit"), [({}, 4000), ({"resources": {"limits": {"cpu": "100m"}}}, "100")])
def test_a_default_does_not_replace_a_lent_amount_but_a_patch_does(patch, limit):
    pod = raw_pod(container(limits={"cpu": "100m", "memory": "1Gi", BATCH_CPU: 4000}), annotations=DEFAULTED)
    profile = raw_profile(qosClass="BE", patch={"spec": {"containers": [{"name": "app", **patch}]}})

    assert admitted(pod, profile).pod["spec"]["containers"][0]["resources"]["limits"] == batch(limit, "1Gi")


def test_a_profile_that_was_edited_since_adds_no_second_suffix():
    before, after = (raw_profile(labelSuffixes={"a": "-x"}, labels={"tier": tier}) for tier in "12")

    again = admitted(admitted(raw_pod(labels={"a": "a"}), before).pod, after).pod

    assert again["metadata"]["labels"] == {"a": "a-x", "tier": "2"}


@pytest.mark.parametrize(
    "record",
    [
        {"version": 1, "profiles": ["profile"], "translated": True},
        {"version": 1, "notDrawn": ["profile"]},
        {"version": 1, "profiles": ["profile"], "labels": {"team": None}},
        {"version": 2},
        "nonsense",
    ],
    ids=str,
)
def test_a_forged_record_gains_nothing(record):
    capped = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "1"}}}]}}
    profile = raw_profile(selector={"matchLabels": {"team": "a"}}, qosClass="BE", patch=capped)
    greedy = container(limits=batch("64k"))
    pod = raw_pod(greedy, labels={"team": "a", QOS: "LS"}, annotations={RECORD: json.dumps(record)})

    result = admitted(pod, profile).pod

    assert result["metadata"]["labels"] == {"team": "a", QOS: "BE"}
    assert result["spec"]["containers"][0]["resources"]["limits"] == batch("1k")


def test_a_copy_keeps_what_a_profile_gave_it_once_that_profile_has_gone():
    once = admitted(raw_pod(NATIVE), TO_BATCH).pod

    again = admitted(once).pod

    assert (again["metadata"]["labels"], again["spec"]) == (BE, once["spec"])
    assert RECORD not in again["metadata"]["annotations"]


def test_a_label_that_was_edited_in_the_copy_is_taken_as_it_is():
    profile = raw_profile(labelSuffixes={"a": "-x"})
    copied = admitted(raw_pod(labels={"a": "1"}), profile).pod
    copied["metadata"]["labels"]["a"] = "2"

    assert admitted(copied, profile).pod["metadata"]["labels"] == {"a": "2-x"}
