import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad, held_by
from controllers.caches.reports import SeenMetric, SlimMetric
from controllers.overcommit.annotations import NodeAnnotations
from controllers.overcommit.formula import NodeFacts, Offer, Reason, offer
from controllers.overcommit.publication import Publication, floor_alone, published
from koord.api.amounts import Amounts
from koord.api.meta import convert
from koord.config.strategy import DEFAULTS, Strategy
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, MID_CPU, MID_MEMORY, QOS, batch, container, node, pod

G = 10**9
PREFIX = "node.koordinator.sh/"
ORIGIN = PREFIX + "originExtendedAllocatable"
REPORTED_AT = datetime(2030, 1, 1, 10, tzinfo=UTC)


def usage(cpu, memory):
    return {"resources": {"cpu": cpu, "memory": memory}}


def service(name, qos, cpu, memory):
    return pod(container(requests={"cpu": cpu, "memory": memory}), name=name, labels={QOS: qos})


PODS = [
    service("ls", "LS", "8", "20G"),
    service("lse", "LSE", "4", "10G"),
    service("new", "LS", "2", "4G"),
    pod(container(requests=batch("6k", "9G")), name="job", labels=BE),
]
REPORT = {
    "updateTime": REPORTED_AT.isoformat(),
    "nodeMetric": {"nodeUsage": usage("11", "38G"), "systemUsage": usage("1500m", "6G")},
    "podsMetric": [
        {"namespace": "default", "name": name, "podUsage": usage(cpu, memory), "priority": priority}
        for name, cpu, memory, priority in [
            ("ls", "3", "12G", "koord-prod"),
            ("lse", "1", "11G", "koord-prod"),
            ("deleted", "500m", "1G", "koord-prod"),
            ("job", "5", "8G", "koord-batch"),
            ("deleted-job", "5", "8G", "koord-batch"),
        ]
    ],
}


def seen(changes=None, before=None):
    return SeenMetric.of(convert({"status": REPORT | (changes or {})}, SlimMetric), before)


def decide(settings=None, *, annotations=None, report=None, pods=(), age=0, allocatable_cpu="31"):
    """A node of 32 cores and 100G, with margin 12800/35G, system 2000/6G and services using 9500/28G."""
    annotations = {
        PREFIX + key: value for key, value in ({"reservation": '{"reservedCPUs":"0-1"}'} | (annotations or {})).items()
    }
    subject = node({"cpu": "32", "memory": "100G"}, {"cpu": allocatable_cpu, "memory": "96G"}, annotations=annotations)
    facts = NodeFacts(subject, NodeAnnotations.of(subject), seen(report).report, list(map(PodLoad.of, [*PODS, *pods])))
    return offer(facts, convert({"enable": True} | (settings or {}), Strategy), now=REPORTED_AT.timestamp() + age)


YARN = json.dumps(
    {"allocations": [{"priority": name, "resources": batch("3k")} for name in ("koord-batch", "koord-prod")]}
)
APPLICATIONS = [{"usage": usage("1", "1G"), "priority": name} for name in ("koord-prod", "koord-mid", "koord-batch")]


@pytest.mark.parametrize(
    ("settings", "facts", "millicores", "gigabytes"),
    [
        pytest.param({}, {}, 7700, 31, id="by usage"),
        pytest.param(
            {"cpuCalculatePolicy": "request", "memoryCalculatePolicy": "request"}, {}, 7700, 27, id="by request"
        ),
        pytest.param(
            {"cpuCalculatePolicy": "maxUsageRequest", "memoryCalculatePolicy": "maxUsageRequest"},
            {},
            2700,
            23,
            id="by the larger",
        ),
        pytest.param({"batchCPUThresholdPercent": 20, "batchMemoryThresholdPercent": 10}, {}, 6400, 10, id="capped"),
        pytest.param({"cpuReclaimThresholdPercent": 10}, {}, 0, 31, id="never negative"),
        pytest.param({"cpuReclaimThresholdPercent": 150}, {}, 36500, 31, id="a threshold above 100"),
        pytest.param(
            {"batchCPUThresholdPercent": 20},
            {"annotations": {"cpu-normalization-ratio": "1.25", "thirdPartyAllocations": YARN}},
            5000,
            31,
            id="capped, normalized, then shared",
        ),
        pytest.param({}, {"annotations": {"reservation": "{"}}, 8200, 31, id="a bad annotation counts as none"),
        pytest.param(
            {}, {"annotations": {"reservation": '{"resources":{"memory":"8G"}}'}}, 8200, 29, id="reserved memory"
        ),
        pytest.param(
            {}, {"annotations": {"raw-allocatable": '{"cpu":"28"}'}, "allocatable_cpu": "56"}, 5700, 31, id="amplified"
        ),
        pytest.param({}, {"report": {"hostApplicationMetric": APPLICATIONS}}, 6200, 29, id="host applications"),
        pytest.param(
            {},
            {"pods": [pod(container(requests={MID_CPU: "700", MID_MEMORY: "1G"}), priority=7000)]},
            7000,
            30,
            id="mid",
        ),
        pytest.param({}, {"age": 900}, 7700, 31, id="a report at the age limit"),
    ],
)
def test_what_a_node_lends(settings, facts, millicores, gigabytes):
    assert decide(settings, **facts).for_pods == Amounts(millicores, gigabytes * G)


def test_the_message_has_every_term():
    assert "CPU 7700m = capacity 32000m - margin 12800m - system 2000m - services 9500m" in decide().message


@pytest.mark.parametrize(
    ("settings", "facts", "reason"),
    [
        ({"enable": False}, {}, Reason.DISABLED),
        ({}, {"age": 901}, Reason.STALE_METRICS),
        ({}, {"age": -901}, Reason.STALE_METRICS),
        ({}, {"report": {"updateTime": None}}, Reason.NO_METRICS),
        ({}, {"report": {"nodeMetric": None}}, Reason.NO_METRICS),
        ({}, {"report": {"nodeMetric": {"systemUsage": usage("much", "1")}}}, Reason.NO_METRICS),
    ],
)
def test_withdrawal(settings, facts, reason):
    decision = decide(settings, **facts)

    assert (decision.for_pods, decision.reason) == (None, reason)


def publication(millicores, held=0):
    amounts = None if millicores is None else Amounts(millicores, G)
    decision = Offer(Reason.LENDING, "", amounts or Amounts(), amounts)
    return Publication.of(decision, held_by([PodLoad.of(pod(container(requests=batch(held))))]))


def after(written):
    patch = written.status_patch(node())
    status = {key: value for key, value in patch["status"]["capacity"].items() if value is not None}
    return node({"cpu": "32"} | status, annotations=patch["metadata"]["annotations"])


@pytest.mark.parametrize(
    ("before", "now", "refresh", "due"),
    [
        pytest.param((7700,), (8470,), False, False, id="a change of 10% waits"),
        pytest.param((7700,), (8471,), False, True, id="a larger one does not"),
        pytest.param((7700,), (7701,), True, True, id="nor does any after an old write"),
        pytest.param((7700,), (7700,), True, False, id="but no change is no write"),
        pytest.param((0,), (1,), False, True, id="from zero, any change"),
        pytest.param((7700,), (None,), False, True, id="withdrawal"),
        pytest.param((None,), (None,), True, False, id="nothing stays nothing"),
        pytest.param((1000,), (1000, 1001), False, True, id="the floor rises at once"),
        pytest.param((1000, 1001), (1000,), False, True, id="and falls at once"),
        pytest.param((100, 5000), (900, 5000), False, True, id="the formula is kept current under the floor"),
        pytest.param((None, 500), (None, 500), False, False, id="a floor alone is stable"),
    ],
)
def test_when_a_node_is_written(before, now, refresh, due):
    written = publication(*before)

    assert publication(*now).is_due(after(written), DEFAULTS, was_floored=written.floored, refresh=refresh) is due


def test_a_node_that_never_lent_is_never_written():
    assert not publication(None).is_due(node(), DEFAULTS, was_floored=frozenset(), refresh=True)


def test_the_patch_has_all_four_resources_and_the_formulas_own_figure():
    patch = publication(8000, held=9000).status_patch(node())

    assert patch["status"]["capacity"] == patch["status"]["allocatable"]
    assert patch["status"]["capacity"] == {BATCH_CPU: "9000", BATCH_MEMORY: str(G), MID_CPU: "0", MID_MEMORY: "0"}
    assert json.loads(patch["metadata"]["annotations"][ORIGIN]) == {"resources": batch("8k", "1G")}


@given(st.lists(st.tuples(st.none() | st.integers(0, 1200), st.integers(0, 1200)), min_size=1, max_size=8))
def test_a_node_never_advertises_less_than_its_pods_hold(history):
    current, floored = node(), frozenset()
    for millicores, held in history:
        wanted = publication(millicores, held)
        if wanted.is_due(current, DEFAULTS, was_floored=floored, refresh=False):
            current, floored = after(wanted), wanted.floored
        assert int(current.status.allocatable.get(BATCH_CPU, 0)) >= held


RECLAIMABLE = {"prodReclaimableMetric": {"resource": usage("5", "7G")}}


@pytest.mark.parametrize(
    ("settings", "report", "millicores", "gigabytes"),
    [
        pytest.param({}, {}, 0, 0, id="nothing without a prediction"),
        pytest.param({}, RECLAIMABLE, 5000, 7, id="what is reclaimable"),
        pytest.param(
            {"midUnallocatedPercent": 25, "midCPUThresholdPercent": 25}, RECLAIMABLE, 8000, 22, id="and a share, capped"
        ),
        pytest.param(
            {}, RECLAIMABLE | {"nodeMetric": {"nodeUsage": usage("31", "101G")}}, 1000, 0, id="at most what is unused"
        ),
        pytest.param(
            {}, RECLAIMABLE | {"nodeMetric": {"nodeUsage": {"resources": {"cpu": "1"}}}}, 0, 0, id="half a report"
        ),
        pytest.param(
            {"midUnallocatedPercent": 100},
            {"hostApplicationMetric": APPLICATIONS},
            15500,
            59,
            id="only prod applications",
        ),
        pytest.param(
            {"midReclaimMode": "static", "midStaticCPUReservedPercent": 10, "midStaticMemoryReservedPercent": 10},
            RECLAIMABLE,
            3200,
            10,
            id="static",
        ),
    ],
)
def test_mid(settings, report, millicores, gigabytes):
    decision = decide(settings, report=report)

    assert decision.mid == Amounts(millicores, gigabytes * G)
    assert Publication.of(decision, held_by([])).resources[MID_CPU] == millicores


def test_static_mid_is_withdrawn_too_and_its_pods_keep_what_they_hold():
    stale = decide({"midReclaimMode": "static", "midStaticCPUReservedPercent": 10}, age=901)
    holder = PodLoad.of(pod(container(requests={MID_CPU: "700"})))

    assert Publication.of(stale, held_by([holder])).resources == {MID_CPU: 700}


def test_f19_a_mid_pod_counts_at_its_request_under_the_request_policy():
    mid = pod(container(requests={MID_MEMORY: "2G"}), priority=7000)

    assert decide({"memoryCalculatePolicy": "request"}, pods=[mid]).for_pods.bytes == 25 * G


def test_f22_a_new_service_counts_at_its_request_once_and_that_part_is_named():
    new = service("big", "LS", "5", "0")
    measured = {"namespace": "default", "name": "big", "podUsage": usage("100m", "0"), "priority": "koord-prod"}

    before, after = decide(pods=[new]), decide(pods=[new], report={"podsMetric": [*REPORT["podsMetric"], measured]})

    assert (before.for_pods.millicores, after.for_pods.millicores) == (2700, 7600)
    assert "services 14500m (7000m of it requests of pods not yet measured)" in before.message
    assert before.figures()[BATCH_CPU]["unmeasured"] == 7000


def test_the_terms_lead_all_the_way_to_what_is_lent():
    annotations = {"cpu-normalization-ratio": "1.25", "thirdPartyAllocations": YARN}

    figures = decide({"batchCPUThresholdPercent": 20}, annotations=annotations).figures()[BATCH_CPU]

    assert [figures[name] for name in ("gone", "spare", "normalized", "thirdParties")] == [500, 6400, 8000, 3000]


def test_with_no_settings_to_go_by_only_the_floor_is_kept():
    current = after(publication(1000))

    assert floor_alone(current, {BATCH_CPU: 1000}) is None
    assert floor_alone(current, {BATCH_CPU: 4000}).resources == published(current) | {BATCH_CPU: 4000}


def test_a_fraction_of_a_byte_is_rounded():
    assert PodLoad.of(pod(container(requests=batch("500m", "0.1Gi")))).demand.batch == Amounts(1, 107374183)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"nodeMetric": {"systemUsage": usage("-1", "1")}}, "status.nodeMetric.systemUsage.resources"),
        ({"podsMetric": [{}, {"podUsage": usage("1", "1e99")}]}, "status.podsMetric[1].podUsage.resources"),
        ({"prodReclaimableMetric": {"resource": usage("x", "1")}}, "status.prodReclaimableMetric.resource.resources"),
        ({"updateTime": "2030-01-01T10:00:00"}, "status.updateTime"),
        ({"updateTime": "9999-12-31T23:59:59-01:00"}, "status.updateTime"),
    ],
)
def test_a_bad_report_keeps_the_last_good_one_and_names_the_field(changes, field):
    good = seen()

    bad = seen(changes, good)

    assert (bad.report, bad.fault.partition(" ")[0]) == (good.report, field)
    assert seen(None, bad) == good


@pytest.mark.parametrize(
    ("place", "key", "good", "bad"),
    [
        *(
            ("annotations", "reservation", '{"reservedCPUs": "0-3"}', bad)
            for bad in ('{"resources": {"cpu": "-8"}}', '{"resources": {"cpu": "1e999"}}', '{"resource": {"cpu": "8"}}')
        ),
        ("annotations", "colocation-strategy", '{"enable": false}', '{"a": 1e400, "b": ' + "[" * 2000),
        ("annotations", "thirdPartyAllocations", YARN, "{"),
        ("annotations", "cpu-normalization-ratio", "1.5", "fast"),
        ("labels", "cpu-reclaim-ratio", "0.1", ""),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_node_setting_keeps_its_last_good_value_until_it_is_removed(place, key, good, bad):
    def observe(value, before=None):
        return SeenNode.of(node(**{place: {} if value is None else {PREFIX + key: value}}), before)

    twice_bad = observe("worse", observe(bad, observe(good)))

    assert getattr(twice_bad.metadata, place) == {PREFIX + key: good}
    assert f"{PREFIX}{key} is refused, and its last good value holds" in twice_bad.faults[PREFIX + key]
    assert observe(None, twice_bad) == observe(None)
