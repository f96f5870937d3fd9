import json
from fractions import Fraction

import pytest

from nodeagent.cgroups.knobs import Knob
from nodeagent.strategies.batch_limits import batch_limits
from tests.builders import BE, GI, MI, MID_CPU, MID_MEMORY, batch, container, pod

ANNOTATION = "node.koordinator.sh/extended-resource-spec"
APP = container("app", batch("1500", "3Gi"), batch("1500", "3Gi"))


def settings(request=None, limit=None, memory=None):
    pairs = ((Knob.CPU_REQUEST, request), (Knob.CPU_LIMIT, limit), (Knob.MEMORY_LIMIT, memory))
    return {knob: value for knob, value in pairs if value is not None}


@pytest.mark.parametrize(
    ("subject", "wanted"),
    [
        pytest.param(
            pod(APP, container("b", limits=batch("250", "512Mi"))), settings(1750, 1750, 3584 * MI), id="sums"
        ),
        pytest.param(
            pod(APP, initContainers=[container("s", batch(200), batch(2000, "2Gi"), sidecar=True)]),
            settings(1700, 3500, 5 * GI),
            id="a sidecar adds",
        ),
        pytest.param(
            pod(APP, initContainers=[container("i", batch(100), batch(4000, "1Gi"))]),
            settings(1500, 4000, 3 * GI),
            id="an init container needs room of its own",
        ),
        pytest.param(pod(APP, overhead={"cpu": "100m", "memory": "1Gi"}), settings(1500, 1600, 4 * GI), id="overhead"),
        pytest.param(pod(APP, container("b", batch(10))), settings(1510), id="one unlimited container frees the pod"),
        pytest.param(
            pod(APP, container("b", limits=batch(0, "1Gi"))), settings(1500, None, 4 * GI), id="zero is unlimited"
        ),
        pytest.param(
            pod(APP, container("b", limits={"cpu": "2", "memory": "1Gi"})),
            settings(None, 3500, 4 * GI),
            id="a native neighbour keeps its room, and the pod gains no weight",
        ),
        pytest.param(
            pod(APP, resources={"limits": {"cpu": "1"}}), settings(None, 1000, 3 * GI), id="a pod limit holds"
        ),
    ],
)
def test_pod_limits(subject, wanted):
    assert batch_limits(subject).pod == wanted


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        pytest.param(
            container("app", batch(200, "256Mi"), batch("2k", "2048Mi")), settings(200, 2000, 2 * GI), id="all"
        ),
        pytest.param(container("app", batch("500m")), settings(1), id="part of a millicore rounds up"),
        pytest.param(container("app", limits=batch(memory="0.1Gi")), settings(memory=107374183), id="so do bytes"),
        pytest.param(
            container("app", limits=batch("2k") | {"cpu": "1"}), settings(limit=1000), id="no limit is lifted"
        ),
        pytest.param(container("app", limits=batch("1k") | {"memory": "1Gi"}), settings(limit=1000), id="or repeated"),
    ],
)
def test_container_limits(given, wanted):
    assert batch_limits(pod(given)).containers == {"app": wanted}


def test_normalization_divides_quotas_only():
    assert batch_limits(pod(APP), Fraction(13, 10)).containers["app"] == settings(1500, 1154, 3 * GI)


def test_a_batch_pod_outside_the_best_effort_tier_is_reported():
    limits = batch_limits(pod(APP, container("b", {"cpu": "1"})))

    assert [notice.reason for notice in limits.notices] == ["BatchPodNotBestEffort"]


def test_the_annotation_is_only_a_fallback_and_grants_no_weight():
    note = {
        ANNOTATION: json.dumps({"containers": {name: {"limits": batch("9k")} for name in ("app", "bare", "ghost")}})
    }

    limits = batch_limits(pod(APP, container("bare"), labels=BE, annotations=note))

    assert limits.containers == {"app": settings(1500, 1500, 3 * GI), "bare": settings(limit=9000)}


@pytest.mark.parametrize(
    "subject",
    [
        pod(labels=BE),
        pod(container(limits={"cpu": "1"}), labels=BE),
        pod(labels=BE, annotations={ANNOTATION: "{"}),
        pod(labels=BE, annotations={ANNOTATION: json.dumps({"containers": {"app": {"limits": batch("x")}}})}),
        pod(annotations={ANNOTATION: json.dumps({"containers": {"app": {"limits": batch("1")}}})}),
    ],
)
def test_without_batch_resources_nothing_is_written(subject):
    assert batch_limits(subject) is None


def test_mid_pods_get_limits_too_and_both_kinds_add_up():
    mid = {MID_CPU: "500", MID_MEMORY: "1Gi"}

    assert batch_limits(pod(container(limits=mid))).pod == settings(500, 500, GI)
    assert batch_limits(pod(container(limits=mid | batch("250")))).containers == {"app": settings(750, 750, GI)}
