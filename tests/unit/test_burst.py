import json
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import names
from nodeagent.cgroups.knobs import Knob
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Support
from nodeagent.facts.snapshot import Bandwidth, Moment
from nodeagent.strategies import burst
from nodeagent.strategies.burst import Load, Scaled, Terms
from tests.builders import container
from tests.snapshots import CAPS, NOW, STOCK, batch_pod, guaranteed, resident, service, snapshot, use

WEB = service(limit="1500m")
SCALING = Terms(0, 300)


def asking(**ask):
    return service(limit="1500m", annotations={names.CPU_BURST: json.dumps(ask)})


def node_with(pod=WEB, *, policy="auto", pool=0, throttled=True, current=1500, strategy=None, **fields):
    """10 CPUs, so the pool is overloaded from 5000m."""
    bandwidths = {each: Bandwidth(1500, current, throttled) for each in pod.containers.values()}
    fields = {"bandwidths": bandwidths | {pod.directory: Bandwidth(1500, current)}, "use": use(pool)} | fields
    slo = {"cpuBurstStrategy": {"policy": policy, **(strategy or {})}}
    return snapshot(pod, slo=slo, cpus=10, recent=(Moment(NOW, pool, pool),), **fields)


def decide(given, previous=None, caps=CAPS):
    return burst.decide(given, previous, caps, Random(0))


def wished(decided, pod=WEB, name="app"):
    """The quota and the burst of a container, or with None of the pod."""
    directory = pod.containers[name] if name else pod.directory
    found = {each.knob: each.amount for each in decided.wishes.get(pod.uid, ()) if each.directory == directory}
    return found.get(Knob.CPU_LIMIT), found.get(Knob.CPU_BURST)


def test_a_throttled_container_climbs_to_its_ceiling_and_overload_takes_a_fifth_back():
    decided, quotas = None, []
    for _ in range(8):
        decided = decide(node_with(), decided)
        quotas.append(wished(decided)[0])

    assert quotas == [1800, 2160, 2592, 3110, 3732, 4478, 4500, 4500]
    decided = decide(node_with(pool=5000), decided)
    assert wished(decided) == wished(decided, name=None) == (3600, 3600)


@pytest.mark.parametrize(
    ("policy", "percent", "wishes", "mechanism"),
    [
        ("auto", 1000, (1800, 1800), "cfsBurst+quotaScaling"),
        ("cpuBurstOnly", 1000, (None, 1500), "cfsBurst"),
        ("cpuBurstOnly", 40, (None, 600), "cfsBurst"),
        ("cfsQuotaBurstOnly", 1000, (1800, None), "quotaScaling"),
    ],
)
def test_what_each_policy_wishes(policy, percent, wishes, mechanism):
    decided = decide(node_with(policy=policy, strategy={"cpuBurstPercent": percent}))

    assert (wished(decided), decided.feature.mechanism) == (wishes, mechanism)


@pytest.mark.parametrize("given", [node_with(policy="none", current=4000), node_with(gates=())])
def test_switched_off_it_leaves_even_a_quota_that_someone_raised(given):
    decided = decide(given, decide(node_with()))

    assert (decided.wishes, decided.feature.mechanism) == ({}, "off")


def test_a_container_that_the_kubelet_left_unlimited_stays_so():
    assert decide(node_with(bandwidths={})).wishes == {}


def test_after_a_restart_it_goes_on_from_what_the_file_holds():
    assert wished(decide(node_with(current=3000)))[0] == 3600


@pytest.mark.parametrize(("pod_quota", "wishes"), [(Bandwidth(3000, 3000), (3200, 3200)), (None, (None, None))])
def test_the_pods_quota_moves_with_its_containers_unless_it_has_none(pod_quota, wishes):
    pod = resident("two", container("a", limits={"cpu": "1"}), container("b", limits={"cpu": "2"}))
    bandwidths = {pod.containers["a"]: Bandwidth(1000, 1000, True), pod.containers["b"]: Bandwidth(2000, 2000)}

    decided = decide(node_with(pod, bandwidths=bandwidths | ({pod.directory: pod_quota} if pod_quota else {})))

    assert [wished(decided, pod, name) for name in ("a", "b", None)] == [(1200, 1200), (None, 2000), wishes]


@given(
    base=st.integers(10, 64_000),
    percent=st.integers(1, 10_000),
    ceiling=st.integers(100, 1000),
    rounds=st.lists(st.tuples(st.booleans(), st.sampled_from([0, 4600, 9000])), min_size=1, max_size=8),
)
def test_a_burst_never_exceeds_its_quota_nor_a_quota_its_ceiling(base, percent, ceiling, rounds):
    strategy, decided = {"cpuBurstPercent": percent, "cfsQuotaBurstPercent": ceiling}, None
    for throttled, pool in rounds:
        bandwidths = dict.fromkeys((WEB.directory, WEB.containers["app"]), Bandwidth(base, base, throttled))
        decided = decide(node_with(pool=pool, strategy=strategy, bandwidths=bandwidths), decided)

        for quota, banked in (wished(decided), wished(decided, name=None)):
            assert (banked or 0) <= (quota or base)
            assert base <= (quota or base) <= base * ceiling // 100


@pytest.mark.parametrize(
    ("pool", "load"), [(4499, Load.IDLE), (4500, Load.COOLING), (4999, Load.COOLING), (5000, Load.OVERLOADED)]
)
def test_the_load_of_the_shared_cpus(pool, load):
    assert burst.pool_load(node_with(pool=pool))[0] is load


@pytest.mark.parametrize(("held", "load"), [("5", Load.IDLE), ("6", Load.OVERLOADED), ("10", Load.OVERLOADED)])
def test_the_cpus_of_lsr_pods_are_not_shared(held, load):
    assert burst.pool_load(node_with(guaranteed(cpu=held, qos="LSR"), pool=2000))[0] is load


def test_the_load_is_a_mean_of_five_seconds_and_unknown_without_figures():
    recent = tuple(Moment(NOW - age, 0, pool) for age, pool in enumerate([10_000, 0, 0, 0, 0, 10_000]))[::-1]

    assert "20% used" in burst.pool_load(replace(node_with(), recent=recent))[1]
    assert burst.pool_load(node_with(use=None))[0] is Load.UNKNOWN


@pytest.mark.parametrize(
    ("load", "throttled", "current", "quota"),
    [
        (Load.IDLE, True, 2000, 2400),
        (Load.IDLE, False, 2000, 2000),
        (Load.COOLING, True, 2000, 2000),
        (Load.UNKNOWN, True, 2000, 2000),
        (Load.OVERLOADED, True, 2000, 1600),
        (Load.OVERLOADED, False, 2000, 1600),
        (Load.OVERLOADED, True, 1100, 1000),
    ],
)
def test_one_step_of_the_quota(load, throttled, current, quota):
    assert burst.scale(Bandwidth(1000, current, throttled), None, SCALING, load, 1, Random(0)).millicores == quota


@pytest.mark.parametrize(
    ("level", "used", "tokens", "quota"),
    [
        pytest.param(500, 2000, 400, 2400, id="use over the limit spends"),
        pytest.param(500, 1000, 500, 2400, id="use at the limit is free"),
        pytest.param(500, 600, 500, 2400, id="60% earns nothing"),
        pytest.param(500, 590, 541, 2400, id="less earns"),
        pytest.param(500, None, 500, 2400, id="no figure changes nothing"),
        pytest.param(1990, 0, 2000, 2400, id="it fills no further than its capacity"),
        pytest.param(100, 2000, 0, 1600, id="empty takes the quota down"),
        pytest.param(-1990, 2000, -2000, 1600, id="the debt is bounded"),
    ],
)
def test_a_second_of_a_token_bucket_that_holds_2000(level, used, tokens, quota):
    before = Scaled(2000, 1000, level, "")

    after = burst.scale(Bandwidth(1000, 2000, True, used), before, Terms(0, 300, 10), Load.IDLE, 1, Random(0))

    assert (after.tokens, after.millicores) == (tokens, quota)


def test_buckets_start_at_different_levels_under_half():
    chance = Random(0)

    levels = {burst.scale(Bandwidth(1000, 1000), None, Terms(0, 300, 10), Load.IDLE, 1, chance).tokens for _ in "abc"}

    assert len(levels) == 3
    assert all(0 < each < 1000 for each in levels)


@pytest.mark.parametrize(
    ("policy", "ask", "caps", "terms", "capped"),
    [
        pytest.param("none", {"policy": "auto"}, CAPS, (1000, 300, -1), 0, id="works where the node has it off"),
        pytest.param("auto", {"policy": "none"}, CAPS, (0, 100, -1), 0, id="can switch it off"),
        pytest.param("auto", {"cpuBurstPercent": 0}, CAPS, (0, 300, -1), 0, id="goes over the node's values"),
        pytest.param("auto", {"cfsQuotaBurstPercent": 1000}, CAPS, (1000, 1000, -1), 0, id="at the cap"),
        pytest.param("auto", {"cfsQuotaBurstPercent": 1001}, CAPS, (1000, 1000, -1), 1, id="over the cap"),
        pytest.param("none", {"policy": "auto"}, Caps(50, 200, 60), (50, 200, 60), 3, id="every cap"),
        pytest.param("none", {"policy": "auto"}, Caps(0, 100), (0, 100, -1), 2, id="caps that allow nothing"),
        pytest.param("auto", {"policy": "auto"}, Caps(0, 100, 0), (1000, 300, -1), 0, id="keeps what the node gives"),
    ],
)
def test_an_annotation_under_the_administrators_caps(policy, ask, caps, terms, capped):
    pod = asking(**ask)
    given = node_with(pod, policy=policy)

    found = burst.terms_of(pod, given.settings, caps)

    assert (found[:3], len(found.capped)) == (terms, capped)
    assert [each.reason for each in decide(given, caps=caps).notices[pod.uid]] == ["AnnotationCapped"] * bool(capped)


def resized(**status):
    statuses = [{"name": "app", "resources": {"limits": {"cpu": "1"}}}]
    return service(limit="1500m", status={"containerStatuses": statuses, **status})


@pytest.mark.parametrize(
    ("pod", "bursts"),
    [
        pytest.param(service(limit="1", qos="LS"), True, id="LS"),
        pytest.param(guaranteed(), True, id="Guaranteed with no label"),
        pytest.param(guaranteed(qos="LSR"), False, id="LSR"),
        pytest.param(guaranteed(qos="LSE"), False, id="LSE"),
        pytest.param(batch_pod(), False, id="BE"),
        pytest.param(batch_pod(qos=None), False, id="batch resources with no label"),
        pytest.param(service(limit="1", annotations={names.OPT_OUT: "true"}), False, id="opted out"),
        pytest.param(resized(), False, id="while the kubelet resizes it"),
        pytest.param(resized(resize="Deferred"), True, id="while a resize is deferred"),
        pytest.param(resized(conditions=[{"type": "PodResizePending", "status": "True"}]), True, id="or pending"),
    ],
)
def test_who_bursts(pod, bursts):
    assert bool(decide(node_with(pod)).wishes) == bursts


def test_a_new_limit_is_a_new_base():
    raised = decide(node_with(current=3000))

    decided = decide(node_with(bandwidths={WEB.containers["app"]: Bandwidth(2000, 2000)}), raised)

    assert wished(decided) == (None, 2000)


def test_a_kernel_without_burst_still_scales_and_says_what_it_lacks():
    pod = asking(policy="auto")

    decided = decide(node_with(pod, supports=STOCK - {Support.BURST}))

    assert (wished(decided, pod), decided.feature.mechanism) == ((1800, None), "quotaScaling")
    assert "Linux 5.14" in decided.feature.problem
    assert "Linux 5.14" in decided.notices[pod.uid][0].message


@pytest.mark.parametrize(("build", "why"), [(service, "no container has a CPU limit"), (batch_pod, "do not burst")])
def test_an_annotation_that_can_do_nothing_says_why(build, why):
    pod = build(annotations={names.CPU_BURST: '{"policy": "auto"}'})

    (notice,) = decide(node_with(pod)).notices[pod.uid]

    assert why in notice.message


@pytest.mark.parametrize(
    "text",
    [
        "auto",
        "[]",
        '{"policy": "fast"}',
        '{"polcy": "none"}',
        '{"cpuBurstPercent": -1}',
        '{"cfsQuotaBurstPercent": 99}',
    ],
)
def test_a_malformed_annotation_gives_one_notice_and_the_nodes_values(text):
    pod = service(limit="1500m", annotations={names.CPU_BURST: text})

    decided = decide(node_with(pod))

    assert [each.reason for each in (*pod.asks.notices, *decided.notices.get(pod.uid, ()))] == ["AnnotationIgnored"]
    assert wished(decided, pod) == (1800, 1800)
