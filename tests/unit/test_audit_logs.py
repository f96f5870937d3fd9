"""Which refusals the audit of `make test-full` excuses."""

import json

import pytest

from tests.audit import rights

REFUSED_AT = 30


def entry(second, user, verb, target, **more):
    return {
        "requestReceivedTimestamp": f"2030-01-01T00:00:{second:02}.000000Z",
        "user": {"username": user},
        "verb": verb,
        "objectRef": target,
        "responseStatus": {"code": 200},
        **more,
    }


def binding(second, verb, name="koordinator:koordlet", user="admin"):
    return entry(second, user, verb, {"apiGroup": rights.RBAC, "resource": "clusterrolebindings", "name": name})


@pytest.mark.parametrize(
    ("others", "is_planted"),
    [
        pytest.param([], False, id="nothing happened"),
        pytest.param([binding(10, "delete")], True, id="its binding is gone"),
        pytest.param([binding(10, "delete", "koordinator:koord-manager")], False, id="another's is"),
        pytest.param([binding(10, "delete"), binding(20, "create")], False, id="it is back"),
        pytest.param([binding(40, "delete")], False, id="it goes later"),
        pytest.param([binding(31, "list", "", "system:apiserver")], True, id="the server starts"),
        pytest.param([binding(10, "list", "", "system:apiserver")], False, id="it started long ago"),
    ],
)
def test_a_refusal_is_excused_only_while_the_right_was_gone(tmp_path, others, is_planted):
    marks = {"userAgent": "koordlet/2", "annotations": {"authorization.k8s.io/decision": "forbid"}}
    refused = entry(REFUSED_AT, "system:serviceaccount:ours:koordlet", "list", {"resource": "pods"}, **marks)
    (log := tmp_path / "a.log").write_text("".join(json.dumps(each) + "\n" for each in (*others, refused)))

    (found,) = rights.requests([log])

    assert (found.is_refused, found.is_planted) == (True, is_planted)
    assert rights.unused({found.right}, [found]) == {found.right}
