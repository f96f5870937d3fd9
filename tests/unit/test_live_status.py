"""A Cgroups object's status."""

import pytest
from msgspec import structs

from controllers.live.status import MAX_SHOWN, status_of
from koord.api.cgroups import NodeResult
from koord.config.live import Request

REQUEST = Request(key="shop/more", uid="1", generation=2, is_trusted=False, created_at=0)


def result(name, phase="Applied", message="", **fields):
    fields = {"source_uid": "1", "generation": 2} | fields
    return NodeResult(namespace="shop", name=name, phase=phase, message=message, **fields)


@pytest.mark.parametrize(
    ("reported", "phase", "counts", "message"),
    [
        pytest.param([result("a"), result("b")], "Applied", (2, 2), "", id="every pod has it"),
        pytest.param([], "Pending", (0, 0), "no agent reports a running pod that it names", id="no pod"),
        pytest.param([result("a"), result("b", "Failed", source_uid="0")], "Applied", (1, 1), "", id="a namesake's"),
        pytest.param(
            [result("a"), result("b", "Failed", "busy"), result("c", "Refused", "no CPU 9")],
            "Refused",
            (1, 3),
            "pod shop/c: no CPU 9",
            id="the worst is told",
        ),
        *(
            pytest.param([each], "Pending", (0, 1), "pod shop/a: its agent has yet to report", id=name)
            for name, each in (("an earlier form's", result("a", generation=1)), ("a new phase", result("a", "Odd")))
        ),
    ],
)
def test_the_status_sums_up_the_pods(reported, phase, counts, message):
    status = status_of(REQUEST, reported, is_enabled=True)

    assert (status.phase, (status.applied_pods, status.matched_pods), status.message) == (phase, counts, message)
    assert status.observed_generation == 2


def test_a_closed_gate_and_then_the_objects_own_problem_come_before_any_report():
    bad = structs.replace(REQUEST, problem="spec.pod.name is empty")

    off, on = (status_of(bad, [result("a")], is_enabled=each) for each in (False, True))

    assert (off.phase, off.pods, "liveChanges" in off.message) == ("Disabled", (), True)
    assert (on.phase, on.pods, on.message) == ("Refused", (), "spec.pod.name is empty")


def test_all_pods_are_counted_and_the_worst_are_shown_whatever_the_order_of_reports():
    reported = [*(result(f"a{each}") for each in range(100)), result("z", "Superseded")]

    status = status_of(REQUEST, reported, is_enabled=True)

    assert (status.matched_pods, status.applied_pods, len(status.pods), status.pods[0].name) == (
        101,
        100,
        MAX_SHOWN,
        "z",
    )
    assert status == status_of(REQUEST, reversed(reported), is_enabled=True)
