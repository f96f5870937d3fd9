"""Node selectors, taints and tolerations, as Kubernetes reads them."""

import pytest

from koord.api.meta import convert
from koord.api.placement import CORDON, Constraints, Term, Toleration, untolerated
from koord.api.reservation import Taint

LABELS = {"zone": "a", "cores": "8", "build": "1_0"}
TAINT = Taint(key="team", value="db", effect="NoSchedule")


def term(*tests, field="matchExpressions"):
    return {field: [{"key": key, "operator": operator, "values": values} for key, operator, *values in tests]}


def wanting(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("raw", "matches"),
    [
        ({}, False),
        (term(("zone", "In", "a", "b"), ("cores", "Exists")), True),
        (term(("zone", "In", "a"), ("cores", "DoesNotExist")), False),
        (term(("rack", "NotIn", "a")), True),
        (term(("cores", "Gt", "7"), ("cores", "Lt", "10")), True),
        (term(("cores", "Gt", "-1")), True),
        (term(("cores", "Gt", "8")), False),
        (term(("cores", "Lt", "8")), False),
        (term(("cores", "Gt")), False),
        (term(("cores", "Gt", "1", "2")), False),
        (term(("zone", "Gt", "1")), False),
        (term(("build", "Gt", "1")), False),
        (term(("rack", "Lt", "1")), False),
        (term(("metadata.name", "In", "node1"), field="matchFields"), True),
        (term(("metadata.name", "NotIn", "node1"), field="matchFields") | term(("zone", "Exists")), False),
    ],
)
def test_a_term_matches_if_it_has_tests_and_all_hold(raw, matches):
    assert convert(raw, Term).matches("node1", LABELS) == matches


@pytest.mark.parametrize(
    ("fields", "covers"),
    [
        ({"key": "team", "value": "db"}, True),
        ({"key": "team", "value": "web"}, False),
        ({"key": "team", "operator": "Exists"}, True),
        ({"key": "other", "operator": "Exists"}, False),
        ({"operator": "Exists"}, True),
        ({"operator": "Exists", "effect": "NoExecute"}, False),
        ({}, False),
    ],
)
def test_a_toleration_covers_by_key_value_and_effect(fields, covers):
    assert Toleration(**fields).covers(TAINT) == covers


def test_a_mere_preference_bars_nothing():
    assert untolerated([Taint(key="slow", effect="PreferNoSchedule"), TAINT], ()) is TAINT


@pytest.mark.parametrize(
    ("spec", "taints", "objection"),
    [
        ({}, [CORDON], "it is cordoned"),
        ({}, [TAINT], "the pod does not tolerate its taint team"),
        ({"tolerations": [{"operator": "Exists"}], "nodeSelector": {"zone": "a"}}, [CORDON, TAINT], ""),
        ({"nodeSelector": {"zone": "b"}}, [], "it lacks the label zone=b, which the pod's nodeSelector wants"),
        (wanting(term(("zone", "In", "b"))), [], "it fits no term of the pod's node affinity"),
        (wanting(term(("zone", "In", "b")), term(("zone", "In", "a"))), [], ""),
    ],
)
def test_a_node_says_why_it_is_not_for_a_pod(spec, taints, objection):
    assert convert(spec, Constraints).objection("node1", LABELS, taints) == objection
