"""Load-aware scheduling. Unless a test says otherwise, the node has 10 CPUs and 100Gi, and the threshold is 65%."""

import json

import pytest

from koord.api import names
from koord.api.amounts import Amounts
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, GI, MI, MID_CPU, batch, container
from tests.placing import (
    OWN_NAMESPACE,
    Site,
    owner,
    pod_use,
    probe,
    raw_node,
    raw_report,
    raw_reservation,
    running,
    waiting,
)

HOT = "node(s) cpu usage exceed threshold"
HOT_OVER_TIME = "node(s) cpu aggregated usage exceed threshold"
EXPIRED = "node(s) nodeMetric expired"
UNSCALED = {"estimatedScalingFactors": {"cpu": 100, "memory": 100}}
DAEMON = {"ownerReferences": [{"kind": "DaemonSet", "name": "logs"}]}
WINDOWS = {"5m0s": {"p95": 5, "avg": 1}, "30m0s": {"p95": 6}}
CPU_ONLY = {"resourceWeights": {"cpu": 1}}


def site(report, *pods, annotations=None, **args):
    return Site(raw_node(annotations=annotations), **UNSCALED | args).reports(report).pods(*pods)


def cpu_percent(report, *pods, incoming=None, **args):
    """With one more CPU for the incoming pod, as its score shows it."""
    made = site(report, *pods, usageThresholds={"cpu": 0}, **CPU_ONLY, **args)
    return 100 - made.trial(incoming or waiting()).score


def test_a_new_pod_counts_by_what_it_has_yet_to_use():
    limits = {"cpu": "4", "memory": "10Gi"}
    made = Site(raw_node(cpu=32, memory="128Gi")).pods(running("new", limits, limits, age=20))
    made.reports(raw_report(14, "40Gi", pods=[pod_use("new", 1, "2Gi")]))
    requests = {"cpu": "2", "memory": "5Gi"}

    fitting, larger = (made.trial(waiting("web", requests, limits | {"cpu": each})) for each in "46")

    assert (fitting.objection, fitting.score) == (None, 48)
    assert larger.objection == (
        HOT,
        "cpu would be at 67% of 32000m, over the threshold of 65%: 14000m reported, "
        "2400m estimated for new pods, and 5100m for this one",
    )


def of_class(name):
    return {names.PRIORITY_CLASS: f"koord-{name}"}


@pytest.mark.parametrize(
    ("pod", "millicores", "size"),
    [
        pytest.param(waiting(requests={"cpu": "1", "memory": "1000"}), 850, 700, id="scales requests"),
        pytest.param(waiting(requests=1, limits=4), 3400, 200 * MI, id="scales a higher limit too"),
        pytest.param(waiting(requests={"cpu": "10m", "memory": "15"}), 9, 11, id="rounds halves up"),
        pytest.param(waiting(requests=None), 250, 200 * MI, id="has unscaled defaults"),
        pytest.param(waiting(requests=batch("2000", "10Gi"), labels=BE), 1700, 7 * GI, id="reads batch resources"),
        pytest.param(waiting(requests={MID_CPU: "2000"}, priority=7000), 1700, 200 * MI, id="reads mid resources"),
        pytest.param(waiting(requests=2, labels=of_class("batch")), 1700, 200 * MI, id="batch with plain cpu"),
        pytest.param(waiting(requests=2, labels=of_class("mid")), 1700, 200 * MI, id="mid with plain cpu"),
        pytest.param(waiting(requests=2, labels=of_class("free")), 1700, 200 * MI, id="free with plain cpu"),
        pytest.param(waiting(requests=None, labels=of_class("free")), 250, 200 * MI, id="free with nothing"),
        pytest.param(
            waiting(requests={"cpu": "1", BATCH_CPU: "2000", BATCH_MEMORY: "10Gi"}, labels=BE),
            1700,
            7 * GI,
            id="prefers its own class's names",
        ),
        pytest.param(
            waiting(containers=[container("app", {"cpu": "3900m"}), container("proxy", *[{"cpu": "100m"}] * 2)]),
            3400,
            200 * MI,
            id="one container's limit does not cap another",
        ),
        pytest.param(
            waiting(requests=1, limits=8, metadata={"namespace": OWN_NAMESPACE}),
            850,
            200 * MI,
            id="our own pods go by requests",
        ),
    ],
)
def test_a_pod_is_estimated(pod, millicores, size):
    assert Site().tenant(pod).needs.estimate == Amounts(millicores, size)


def test_scaling_factors_are_merged_key_by_key():
    pod = Site(estimatedScalingFactors={"cpu": 50}).tenant(waiting(requests={"cpu": "1", "memory": "1000"}))

    assert pod.needs.estimate == Amounts(500, 700)


@pytest.mark.parametrize(
    ("allowed", "text", "millicores", "remarks"),
    [(True, '{"cpu":40}', 400, 0), (False, '{"cpu":40}', 850, 1)]
    + [(True, each, 850, 1) for each in ("{", "null", "[1]", '{"cpu":0}', '{"cpu":"x"}', "[" * 5000)],
    ids=lambda each: str(each)[:12],
)
def test_a_pods_own_factors_count_only_if_allowed_and_well_formed(allowed, text, millicores, remarks):
    pod = Site(allowCustomizeEstimation=allowed).tenant(waiting(annotations={names.LOAD_FACTORS: text}))

    assert (pod.needs.estimate.millicores, len(pod.remarks)) == (millicores, remarks)


@pytest.mark.parametrize(
    ("report", "args", "reason"),
    [
        pytest.param(raw_report("5549m"), {}, "", id="65.49% rounds down"),
        pytest.param(raw_report("5550m"), {}, HOT, id="65.5% rounds up"),
        pytest.param(raw_report(0, "95Gi"), {}, "", id="memory at its threshold"),
        pytest.param(raw_report(0, "96Gi"), {}, "node(s) memory usage exceed threshold", id="memory over it"),
        pytest.param(raw_report(9, "99Gi"), {}, HOT, id="cpu is named first"),
        pytest.param(raw_report(0, "99Gi"), {"usageThresholds": {"cpu": 50}}, "", id="a map replaces the default"),
        pytest.param(raw_report(10), {"usageThresholds": {"cpu": 0}}, "", id="zero is off"),
        pytest.param(raw_report(0, age=179), {}, "", id="just fresh"),
        pytest.param(raw_report(0, age=180), {}, EXPIRED, id="just expired"),
        pytest.param(raw_report(0, age=30), {"nodeMetricExpirationSeconds": 30}, EXPIRED, id="a shorter life"),
        pytest.param(raw_report(0, age=180), {"usageThresholds": {"cpu": 0}}, "", id="no threshold, no expiry"),
        pytest.param({"metadata": {"name": "node1"}}, {}, EXPIRED, id="never reported"),
        pytest.param(raw_report(9, node="other"), {}, "", id="no NodeMetric"),
        pytest.param(
            {"metadata": {"name": "node1"}, "status": {"updateTime": raw_report(0)["status"]["updateTime"]}},
            {},
            "",
            id="no usage",
        ),
    ],
)
def test_the_filter(report, args, reason):
    assert site(report, **args).reason(waiting()) == reason


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        pytest.param({}, EXPIRED, id="is not taken for an idle node"),
        pytest.param({"enableScheduleWhenNodeMetricsExpired": True}, "", id="may be overlooked"),
        pytest.param({"filterExpiredNodeMetrics": False}, HOT, id="may be believed"),
    ],
)
def test_a_stale_high_reading(args, reason):
    made = site(raw_report(9, age=600), **args)

    assert (made.reason(waiting()), made.trial(waiting()).score) == (reason, 0)
    assert made.reports(raw_report(1)).reason(waiting()) == ""


def test_remembered_advice_lapses_when_the_report_does():
    made = site(raw_report(1))
    case = made.judge.case(made.tenant(waiting()))

    advice = [dict(made.judge.table(case, ["node1"], now=made.now + each).reasons) for each in (0, 179, 180)]

    assert advice == [{}, {}, {"node1": EXPIRED}]


@pytest.mark.parametrize("age", [0, 600])
def test_a_daemon_passes_whatever_is_reported(age):
    assert site(raw_report(10, age=age)).reason(waiting(metadata=DAEMON)) == ""


@pytest.mark.parametrize(
    ("pod", "args", "percent"),
    [
        pytest.param({"age": 60}, {}, 40, id="measured for a whole interval"),
        pytest.param({"age": 59}, {}, 60, id="not quite"),
        pytest.param({"name": "unreported"}, {}, 70, id="missing from the report"),
        pytest.param({"age": 0, "requests": "500m"}, {}, 40, id="already uses more"),
        pytest.param({"age": 299}, {"estimatedSecondsAfterPodScheduled": 300}, 60, id="prolonged"),
        pytest.param({"age": 300}, {"estimatedSecondsAfterPodScheduled": 300}, 40, id="no longer"),
        pytest.param({"initialized": 99}, {"estimatedSecondsAfterInitialized": 100}, 60, id="lately initialized"),
        pytest.param(
            {"age": 200, "initialized": 100},
            {"estimatedSecondsAfterPodScheduled": 300, "estimatedSecondsAfterInitialized": 100},
            40,
            id="initialization takes over",
        ),
        pytest.param(
            {"annotations": {names.LOAD_SECONDS_SCHEDULED: "4000"}},
            {"allowCustomizeEstimation": True},
            60,
            id="by its own annotation",
        ),
        pytest.param(
            {"initialized": 99, "annotations": {names.LOAD_SECONDS_INITIALIZED: "100"}},
            {"allowCustomizeEstimation": True},
            60,
            id="by its other annotation",
        ),
        pytest.param(
            {"annotations": {names.LOAD_SECONDS_SCHEDULED: "soon"}},
            {"allowCustomizeEstimation": True},
            40,
            id="not by a malformed one",
        ),
    ],
)
def test_a_placed_pod_is_estimated_until_it_is_measured(pod, args, percent):
    report = raw_report(3, pods=[pod_use("old", 1)])

    assert cpu_percent(report, running(**{"requests": 3} | pod), **args) == percent


def test_the_interval_is_the_node_metrics_own():
    assert cpu_percent(raw_report(3, pods=[pod_use("old", 1)], interval=10), running(requests=3, age=10)) == 40


def test_a_burst_between_two_reports_stops_at_the_threshold():
    made = Site(raw_node()).reports(raw_report(5))

    objections = [made.commit(waiting(f"web{each}")).objection for each in range(20)]

    assert [each and each.reason for each in objections] == [None] + [HOT] * 19


def test_an_estimate_goes_with_a_failed_bind_and_with_a_measurement():
    made = Site(raw_node()).reports(raw_report(5))
    made.commit(waiting("first"))
    made.ledger.roll_back("first")
    assert made.commit(waiting("second")).objection is None
    assert made.pods(running("second", age=0)).reason(waiting()) == HOT

    made.now += 60
    assert made.reports(raw_report("5100m", age=-60, pods=[pod_use("second", "100m")])).reason(waiting()) == ""


def mixed(**args):
    """Of 9 CPUs in use, a service has 3, a job 4 and the system 2."""
    report = raw_report(9, system=2, pods=[pod_use("old", 3), pod_use("job", 4, priority="koord-batch")])
    return site(report, running(), running("job", None, labels=BE), **args)


@pytest.mark.parametrize(
    ("pod", "args", "reason"),
    [
        pytest.param(waiting(), {}, "", id="a service overlooks jobs"),
        pytest.param(waiting(requests=2), {}, HOT, id="but not other services"),
        pytest.param(waiting(), {"prodUsageIncludeSys": True}, HOT, id="nor the system, if asked"),
        pytest.param(waiting(requests=None), {}, HOT, id="a job goes by the whole node"),
    ],
)
def test_prod_thresholds(pod, args, reason):
    assert mixed(prodUsageThresholds={"cpu": 40}, **args).reason(pod) == reason


def test_only_a_service_is_scored_by_prod_usage():
    made = mixed(scoreAccordingProdUsage=True, usageThresholds={"cpu": 0}, **CPU_ONLY)

    assert [made.trial(waiting(labels=each)).score for each in ({}, BE)] == [60, 0]


def test_a_service_that_is_reported_as_something_else_counts_by_its_estimate():
    report = raw_report(9, pods=[pod_use("old", 1, priority="koord-batch")])

    assert cpu_percent(report, running(requests=3), scoreAccordingProdUsage=True) == 40


@pytest.mark.parametrize(
    ("statistic", "duration", "percent"),
    [
        pytest.param("p95", "5m", 60, id="the named window"),
        pytest.param("p95", "", 70, id="the longest"),
        pytest.param("p50", "", 30, id="current usage without any"),
        pytest.param("p95", "1h", 40, id="estimates alone without the named one"),
    ],
)
def test_aggregated_usage_goes_by(statistic, duration, percent):
    report, old = raw_report(2, windows=WINDOWS, pods=[pod_use("old", 1)]), running(requests=3)
    filtering = {"usageAggregationType": statistic, "usageAggregatedDuration": duration}
    scoring = {"scoreAggregationType": statistic, "scoreAggregatedDuration": duration}

    reasons = [
        site(report, old, aggregated=filtering | {"usageThresholds": {"cpu": each}}).reason(waiting())
        for each in (percent, percent - 1)
    ]

    assert reasons == ["", HOT_OVER_TIME]
    assert cpu_percent(report, old, aggregated=scoring) == percent


@pytest.mark.parametrize(
    ("args", "score"),
    [
        pytest.param({}, 65, id="evenly"),
        pytest.param({"resourceWeights": {"cpu": 3, "memory": 1}}, 57, id="by weight"),
        pytest.param({"dominantResourceWeight": 1}, 50, id="by the scarcer alone"),
        pytest.param({"dominantResourceWeight": 2, "resourceWeights": {"memory": 1}}, 60, id="by both"),
        pytest.param({"resourceWeights": {"cpu": 0}}, 0, id="by nothing"),
    ],
)
def test_half_the_cpu_and_four_fifths_of_the_memory_are_scored(args, score):
    assert site(raw_report(4, "19Gi"), **args).trial(waiting(requests={"cpu": "1", "memory": "1Gi"})).score == score


def test_the_idle_node_scores_higher_than_one_with_equal_requests():
    made = Site(raw_node(), raw_node("node2"), **CPU_ONLY).reports(raw_report(5), raw_report(1, node="node2"))
    case = made.judge.case(made.tenant(waiting()))

    scores = made.judge.table(case, ["node1", "node2"], now=made.now).scores

    assert [json.loads(each) for each in scores.values()] == [
        {"Host": "node1", "Score": 41},
        {"Host": "node2", "Score": 81},
    ]


@pytest.mark.parametrize(
    ("annotation", "reason", "remarks"),
    [
        pytest.param({"usageThresholds": {"cpu": 90}}, "", 0, id="raises the threshold"),
        pytest.param({"usageThresholds": {}}, HOT, 0, id="an empty part changes nothing"),
        pytest.param({"prodUsageThresholds": {"cpu": 10}}, "", 0, id="goes by prod usage"),
        pytest.param(
            {"aggregatedUsage": {"usageThresholds": {"cpu": 69}, "usageAggregationType": "p95"}},
            HOT_OVER_TIME,
            0,
            id="goes by a percentile",
        ),
        pytest.param({"usageThresholds": {"cpu": 90, "gpu": 1}}, "", 1, id="remarks on what is not measured"),
        pytest.param("{", HOT, 1, id="is ignored if it is not JSON"),
        pytest.param({"usageThresholds": {"cpu": 900}}, HOT, 1, id="or is out of range"),
    ],
)
def test_a_nodes_annotation(annotation, reason, remarks):
    made = site(raw_report(8, windows=WINDOWS), annotations={names.USAGE_THRESHOLDS: annotation})

    assert (made.reason(waiting()), len(made.ledger.books["node1"].room.remarks)) == (reason, remarks)


@pytest.mark.parametrize(("raw", "reason"), [({"cpu": "5"}, HOT), ({"memory": "50Gi"}, ""), ("{", "")])
def test_an_amplified_node_is_judged_by_its_true_size(raw, reason):
    assert site(raw_report(3), annotations={names.RAW_ALLOCATABLE: raw}).reason(waiting()) == reason


@pytest.mark.parametrize(("used", "reason"), [(6, ""), (7, HOT)])
def test_a_probe_brings_no_load_of_its_own(used, reason):
    assert site(raw_report(used)).reservations(raw_reservation(node=None)).reason(probe("kept", 4)) == reason


@pytest.mark.parametrize(("cpus", "reason"), [(4, ""), (5, HOT)])
def test_load_keeps_out_only_an_owner_that_needs_more_than_is_reserved(cpus, reason):
    assert site(raw_report(9)).reservations(raw_reservation()).reason(owner(requests=cpus)) == reason


def test_owners_without_requests_cannot_pour_onto_a_hot_node():
    made = site(raw_report(9)).reservations(raw_reservation(allocateOnce=False))

    objections = [made.commit(owner(f"db{each}", None, affinity={})).objection for each in range(3)]

    assert [each and each.reason for each in objections] == [None, HOT, HOT]
