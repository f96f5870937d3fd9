import copy

import jsonpatch
import pytest
from hypothesis import given

from koord.admission import strategic_merge
from koord.admission.diff import json_patch
from tests.strategies import json_values, pod_patches, pods

A, B, C = ({"name": name, "image": "old"} for name in "abc")
SPEC = {
    "containers": [A | {"env": [{"name": "X", "value": "1"}], "args": ["one"]}, B],
    "tolerations": [{"key": "old"}],
    "volumes": [{"name": "v", "emptyDir": {}}],
    "nodeSelector": {"a": "1"},
}


@pytest.mark.parametrize(
    ("patch", "field", "merged"),
    [
        pytest.param({"containers": [C]}, "containers", [C, *SPEC["containers"]], id="a new item goes first"),
        pytest.param(
            {"containers": [{"name": "a", "env": [{"name": "X", "value": "2"}], "args": ["two"]}]},
            "containers",
            [A | {"env": [{"name": "X", "value": "2"}], "args": ["two"]}, B],
            id="items merge by name, and plain lists are replaced",
        ),
        pytest.param({"tolerations": [{"key": "new"}]}, "tolerations", [{"key": "new"}], id="as tolerations are"),
        pytest.param({"containers": [{"name": "a", "$patch": "delete"}]}, "containers", [B], id="delete an item"),
        pytest.param({"containers": [C, {"$patch": "replace"}]}, "containers", [C], id="replace a list"),
        pytest.param({"nodeSelector": {"b": "2", "$patch": "replace"}}, "nodeSelector", {"b": "2"}, id="replace a map"),
        pytest.param({"nodeSelector": None}, "nodeSelector", None, id="null deletes"),
        pytest.param({"affinity": {"a": None, "b": {"c": 1}}}, "affinity", {"b": {"c": 1}}, id="no null is added"),
        pytest.param(
            {"volumes": [{"name": "v", "hostPath": {"path": "/"}, "$retainKeys": ["name", "hostPath"]}]},
            "volumes",
            [{"name": "v", "hostPath": {"path": "/"}}],
            id="retain keys",
        ),
        pytest.param(
            {"$setElementOrder/containers": [{"name": "b"}, {"name": "a"}, {"name": "c"}], "containers": [C]},
            "containers",
            [B, SPEC["containers"][0], C],
            id="set the order",
        ),
    ],
)
def test_strategic_merge(patch, field, merged):
    assert strategic_merge.apply({"spec": SPEC}, {"spec": patch})["spec"].get(field) == merged


def test_finalizers_merge_as_a_set():
    patch = {"metadata": {"finalizers": ["c", "b"], "$deleteFromPrimitiveList/finalizers": ["a"]}}

    assert strategic_merge.apply({"metadata": {"finalizers": ["a", "b"]}}, patch)["metadata"] == {
        "finalizers": ["c", "b"]
    }


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ({"$patch": "merge-ish"}, "must be replace or delete"),
        ({"containers": ["a"]}, "must have a name"),
        ({"containers": [{"name": ["a"]}]}, "must have a name"),
        ({"$retainKeys": ["a"], "b": 1}, "leaves out"),
        ({"$setElementOrder/containers": "a"}, "must be a list"),
        ({"tolerations": [{"$patch": "delete"}]}, "cannot take"),
    ],
)
def test_a_malformed_patch_says_where(patch, message):
    with pytest.raises(strategic_merge.PatchError, match=f"patch.spec.*{message}"):
        strategic_merge.apply({"spec": SPEC}, {"spec": patch})


@given(pods, pod_patches)
def test_merging_changes_no_input_and_twice_is_once(pod, patch):
    inputs = copy.deepcopy((pod, patch))

    once = strategic_merge.apply(pod, patch)

    assert (pod, patch) == inputs
    assert strategic_merge.apply(once, patch) == once


@given(json_values, json_values)
def test_the_diff_leads_from_one_document_to_the_other(old, new):
    old, new = {"root": old}, {"root": new}

    assert jsonpatch.apply_patch(old, list(json_patch(old, new))) == new


def test_the_diff_names_only_what_differs():
    old = {"a": [{"b/c": 1, "same": 1}], "gone": 1}

    assert list(json_patch(old, {"a": [{"b/c": 2, "same": 1}]})) == [
        {"op": "remove", "path": "/gone"},
        {"op": "replace", "path": "/a/0/b~1c", "value": 2},
    ]
