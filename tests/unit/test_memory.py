import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import names
from koord.config.live import NewLimits
from nodeagent.cgroups.knobs import Knob
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Support
from nodeagent.facts.overrides import Override
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import memory
from tests.builders import GI, batch, container
from tests.snapshots import BE_TIER, CAPS, batch_pod, guaranteed, resident, snapshot
from tests.unit.test_disk import PlainKernel, probe_all

MI = 2**20
KINDS = ("v1", "v2", "anolis")
SHARES = {"minLimitPercent": 25, "lowLimitPercent": 75, "throttlingPercent": 80}
EVERYTHING = SHARES | {"priorityEnable": 1, "priority": 7, "oomKillGroup": 1, "pageCacheLimitPercent": 50}
MIN, LOW, HIGH = Knob.MEMORY_MIN, Knob.MEMORY_LOW, Knob.MEMORY_HIGH
WATERMARKS = {Knob.WATERMARK_RATIO: 95, Knob.WATERMARK_SCALE: 20, Knob.WATERMARK_SHIFT: -25}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return probe_all(tmp_path_factory)


def asking(ask):
    return {} if ask is None else {names.MEMORY_QOS: json.dumps(ask)}


def web(request=2 * GI, limit=6 * GI, ask=None, name="web", **fields):
    app = container(requests={"memory": str(request)}, limits=limit and {"memory": str(limit)})
    return resident(name, app, **{"annotations": asking(ask)} | fields)


def decide(kernel, *pods, caps=CAPS, gates=ON_BY_DEFAULT, overrides=None, **classes):
    """A class goes by ls, lsr, be or system."""
    qos = {f"{name}Class": {"memoryQOS": {"enable": True} | its} for name, its in classes.items() if its is not None}
    slo = {"resourceQOSStrategy": qos}
    return memory.decide(snapshot(*pods, slo=slo, kernel=kernel, gates=gates, overrides=overrides or {}), caps)


def at(decision, directory):
    return {each.knob: each.amount for each in decision.wishes if each.directory == directory}


def app(pod):
    return pod.containers["app"]


def told(decision, pod):
    return [each.message for each in decision.notices.get(pod, ())]


def test_protection_is_written_through_the_hierarchy_and_throttling_on_the_container(tmp_path):
    node = PlainKernel(tmp_path, "v2", pod := web())

    decision = decide(node.kernel, pod, ls=SHARES)
    node.apply(decision.wishes)

    protection = {"memory.min": "536870912", "memory.low": "1610612736"}
    assert node.changed() == {
        **dict.fromkeys(("kubepods", "kubepods/burstable", pod.directory), protection),
        app(pod): protection | {"memory.high": "5583454208"},
    }
    assert (decision.feature.mechanism, decision.feature.problem) == ("backgroundReclaim+protection+throttling", "")
    assert decision.feature.message == "pods ask for 512Mi as their minimum, and 1536Mi as their low mark"


def test_a_vendors_kernel_gets_its_own_files_and_no_reclaim_by_the_agent(tmp_path):
    node = PlainKernel(tmp_path, "anolis", pod := web())

    decision = decide(node.kernel, pod, ls=EVERYTHING | {"pageCacheReclaimSync": True})
    node.apply(decision.wishes)

    protection = {"memory.min": "536870912", "memory.low": "1610612736"}
    tier = protection | {"memory.use_priority_oom": "1", "memory.priority": "7"}
    both = tier | {"memory.oom.group": "1", "memory.wmark_ratio": "95"}
    both |= {"memory.wmark_scale_factor": "20", "memory.wmark_min_adj": "-25"}
    cache = {"enable": "1", "size": str(3 * GI), "sync": "1"}
    assert node.changed() == {
        "kubepods": protection,
        "kubepods/burstable": tier,
        pod.directory: both | {f"memory.pagecache_limit.{name}": text for name, text in cache.items()},
        app(pod): both | {"memory.high": "5583454208"},
    }
    assert (decision.watermarks, decision.feature.problem) == ({}, "")


def test_stock_v1_has_batch_work_reclaimed_first_and_reports_the_rest(tmp_path):
    node = PlainKernel(tmp_path, "v1", pod := web())

    decision = decide(node.kernel, pod, ls={"lowLimitPercent": 75, "throttlingPercent": 80, "wmarkRatio": 90})
    node.apply(decision.wishes)

    assert node.changed() == {BE_TIER: {"memory.soft_limit_in_bytes": "0"}}
    assert (decision.feature.mechanism, decision.watermarks) == ("softLimit", {})
    assert decision.feature.problem.split("; ") == [
        "lowLimitPercent takes cgroup v2, so it only has batch work reclaimed first",
        "throttlingPercent takes cgroup v2",
        "wmarkRatio takes cgroup v2 on Linux 5.19",
    ]


@pytest.mark.parametrize(("service", "wished"), [({"minLimitPercent": 25}, {Knob.SOFT_LIMIT: GI}), ({}, {})])
def test_the_soft_limit_is_what_batch_pods_keep_and_is_there_only_for_a_service(kernels, service, wished):
    decision = decide(kernels["v1"], web(), batch_pod(), ls=service, be={"lowLimitPercent": 100})

    assert at(decision, BE_TIER) == wished


@pytest.mark.parametrize("kind", KINDS)
def test_files_are_written_once_and_put_back_when_it_is_switched_off(tmp_path, kind):
    pods = (web(), guaranteed(), batch_pod())
    node = PlainKernel(tmp_path, kind, *pods)
    wishes = decide(node.kernel, *pods, ls=EVERYTHING, lsr=EVERYTHING, be=EVERYTHING).wishes

    assert node.apply(wishes)
    assert node.apply(wishes) == node.apply(wishes) == []
    node.apply(decide(node.kernel, *pods).wishes)
    assert (node.changed(), node.record.entries) == ({}, {})


@pytest.mark.parametrize("fields", [{}, {"oomKillGroup": 0, "throttlingPercent": 0}, SHARES])
def test_what_the_kubelet_set_is_never_undone(tmp_path, fields):
    node = PlainKernel(tmp_path, "v2", pod := web())
    for name, value in {"oom.group": 1, "min": 2 * GI, "low": 2 * GI, "high": 3 * GI}.items():
        node.preset(app(pod), f"memory.{name}", str(value))

    node.apply(decide(node.kernel, pod, ls=fields).wishes)
    assert app(pod) not in node.changed()
    node.apply([])
    assert node.changed() == {}


@pytest.mark.parametrize(
    ("kind", "mechanism", "problem"),
    [
        ("v1", "off", "on cgroup v1 it does nothing unless a service's class has lowLimitPercent"),
        ("v2", "backgroundReclaim", ""),
        ("anolis", "vendorFiles", ""),
    ],
)
def test_what_enable_alone_does(kernels, kind, mechanism, problem):
    feature = decide(kernels[kind], web(), ls={}).feature

    assert (feature.mechanism, feature.problem) == (mechanism, problem)
    assert feature.message.startswith("no memory is protected") == (mechanism != "off")


def test_v2_reports_what_it_lacks(kernels):
    old = replace(kernels["v2"], supports=kernels["v2"].supports - {Support.RECLAIM})

    decision = decide(old, web(), ls={"wmarkRatio": 90, "wmarkMinAdj": 10})

    assert decision.feature.problem == "wmarkRatio takes cgroup v2 on Linux 5.19; wmarkMinAdj takes Alibaba's kernel"
    assert (decision.wishes, decision.watermarks) == ([], {})


@pytest.mark.parametrize(
    ("pod", "least", "shift"),
    [
        pytest.param(guaranteed(qos="LSE"), GI, -25, id="LSE"),
        pytest.param(guaranteed(qos="LSR"), GI, -25, id="LSR"),
        pytest.param(guaranteed(), GI, -25, id="Guaranteed is LSR"),
        pytest.param(guaranteed(qos="LS"), GI // 2, -25, id="LS"),
        pytest.param(web(GI), GI // 2, -25, id="Burstable is LS"),
        pytest.param(web(GI, qos="SYSTEM"), GI // 10, None, id="SYSTEM"),
        pytest.param(batch_pod(), GI // 4, 50, id="BE, by its batch memory"),
        pytest.param(batch_pod(qos="LS"), GI // 4, 50, id="no label makes a service of a batch pod"),
        pytest.param(resident("plain"), None, 50, id="no request"),
    ],
)
def test_every_class_has_its_settings(kernels, pod, least, shift):
    classes = {name: {"minLimitPercent": n} for name, n in {"lsr": 100, "ls": 50, "be": 25, "system": 10}.items()}

    wished = at(decide(kernels["anolis"], pod, **classes), app(pod))

    assert (wished.get(MIN), wished.get(Knob.WATERMARK_SHIFT)) == (least, shift)


@pytest.mark.parametrize(
    ("limit", "fields", "wished"),
    [
        pytest.param(None, {"throttlingPercent": 50}, {HIGH: 33 * GI}, id="allocatable stands in for a limit"),
        pytest.param(2 * GI, {"throttlingPercent": 50}, {}, id="no room to throttle in"),
        pytest.param(None, {"minLimitPercent": 50, "lowLimitPercent": 10}, {MIN: GI, LOW: GI}, id="low is raised"),
        pytest.param(None, {"minLimitPercent": 50}, {MIN: GI}, id="but not from zero"),
    ],
)
def test_the_edges_of_the_formulas(kernels, limit, fields, wished):
    assert at(decide(kernels["v2"], pod := web(limit=limit), ls=fields), app(pod)) == wished


@pytest.mark.parametrize(
    ("limit", "live", "fields", "high", "marks"),
    [
        pytest.param(1000, 0, {}, None, (950, 930), id="of the limit"),
        pytest.param(1800, 0, {"throttlingPercent": 50}, 1000, (950, 930), id="of the high mark"),
        pytest.param(1000, 2000, {}, None, (1900, 1860), id="of a live limit"),
        pytest.param(1000, 3800, {"throttlingPercent": 50}, 2000, (1900, 1860), id="of the high mark under it"),
        pytest.param(0, 1000, {}, None, (950, 930), id="of a live limit where there was none"),
        pytest.param(1000, 0, {"wmarkRatio": 10, "lowLimitPercent": 100}, None, (200, 200), id="above protection"),
        pytest.param(1000, 0, {"wmarkScalePermill": 1000}, None, (950, 0), id="never negative"),
        pytest.param(1000, 0, {"wmarkRatio": 0}, None, None, id="off"),
        pytest.param(0, 0, {}, None, None, id="no limit"),
    ],
)
def test_watermarks_in_mebibytes(kernels, limit, live, fields, high, marks):
    pod = web(200 * MI, limit * MI or None)
    overrides = {pod.uid: Override({"app": NewLimits(bytes=live * MI)})}

    decision = decide(kernels["v2"], pod, overrides=overrides, ls=fields)

    assert at(decision, app(pod)).get(HIGH) == (high and high * MI)
    assert decision.watermarks == ({app(pod): (marks[0] * MI, marks[1] * MI)} if marks else {})


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        pytest.param({"pageCacheLimitSize": GI}, GI, id="a size beats a percentage"),
        pytest.param({"pageCacheLimitSize": 9 * GI}, 6 * GI, id="up to the limit"),
        pytest.param({"pageCacheLimitSize": -1}, 3 * GI, id="unless it is negative"),
        pytest.param({"pageCacheEnable": False}, None, id="switched off"),
    ],
)
def test_the_page_cache_limit(kernels, fields, size):
    decision = decide(kernels["anolis"], pod := web(), ls={"pageCacheLimitPercent": 50} | fields)

    assert at(decision, pod.directory).get(Knob.PAGE_CACHE_SIZE) == size


@pytest.mark.parametrize("key", [names.MEMORY_QOS, names.OLD_MEMORY_QOS])
@pytest.mark.parametrize(
    ("ask", "node", "wished"),
    [
        ({"lowLimitPercent": 100}, {"minLimitPercent": 50}, WATERMARKS | {MIN: GI, LOW: 2 * GI}),
        ({"policy": "default", "minLimitPercent": 0}, {"minLimitPercent": 50}, WATERMARKS),
        ({"policy": "default", "minLimitPercent": 50}, None, {MIN: GI}),
        ({"policy": "auto"}, None, WATERMARKS),
        ({"policy": "auto", "lowLimitPercent": 50}, {"minLimitPercent": 50}, WATERMARKS | {LOW: GI}),
        ({"policy": "none", "lowLimitPercent": 50}, {"minLimitPercent": 50}, {}),
        pytest.param({"policy": "off"}, {"minLimitPercent": 50}, WATERMARKS | {MIN: GI}, id="malformed"),
    ],
)
def test_the_policy_says_what_the_annotation_is_laid_over(kernels, key, ask, node, wished):
    decision = decide(kernels["anolis"], pod := web(annotations={key: json.dumps(ask)}), ls=node)

    assert (at(decision, app(pod)), told(decision, pod)) == (wished, [])


@pytest.mark.parametrize(("own", "acts_as"), [(0, 25), (50, 50)])
def test_a_services_protection_is_capped_but_never_below_its_classs(kernels, own, acts_as):
    pod = web(ask={"minLimitPercent": 100})

    decision = decide(kernels["v2"], pod, caps=Caps(memory_protection_percent=25), ls={"minLimitPercent": own})

    assert at(decision, "kubepods") == {MIN: 2 * GI * acts_as // 100}
    assert told(decision, pod) == [f"the administrator caps {names.MEMORY_QOS}: minLimitPercent 100 acts as {acts_as}"]


def job(ask=None):
    amounts = container(requests=batch("1000", str(GI)), limits=batch("1000", str(4 * GI)))
    return resident("job", amounts, qos="BE", annotations=asking(ask))


@pytest.mark.parametrize("cache", [{"pageCacheLimitPercent": 50}, {"pageCacheLimitSize": 2 * GI}])
@pytest.mark.parametrize(
    "ask",
    [
        *({"minLimitPercent": 100}, {"lowLimitPercent": 1}, {"priority": 12}, {"wmarkMinAdj": -25}),
        *({"throttlingPercent": 0}, {"throttlingPercent": 51}, {"wmarkRatio": 0}, {"wmarkRatio": 100}),
        *({"pageCacheEnable": False}, {"pageCacheLimitSize": 3 * GI}),
        {"pageCacheLimitSize": -1, "pageCacheLimitPercent": 0},
        *({"policy": "auto"}, {"policy": "none"}),
    ],
    ids=str,
)
def test_a_batch_pod_cannot_go_easier_on_itself(kernels, cache, ask):
    own, pod = {"throttlingPercent": 50} | cache, job(ask)

    decision = decide(kernels["anolis"], pod, be=own)

    assert set(decision.wishes) == set(decide(kernels["anolis"], job(), be=own).wishes)
    assert [each.reason for each in decision.notices[pod]] == ["AnnotationCapped"]


def test_a_batch_pod_can_be_harder_on_itself(kernels):
    pod = job({"throttlingPercent": 25, "wmarkRatio": 50, "pageCacheLimitPercent": 25})

    decision = decide(kernels["anolis"], pod, be={"throttlingPercent": 50, "pageCacheLimitPercent": 50})

    wished = at(decision, pod.directory) | at(decision, app(pod))
    assert (wished[HIGH], wished[Knob.WATERMARK_RATIO], wished[Knob.PAGE_CACHE_SIZE]) == (7 * GI // 4, 50, GI)
    assert told(decision, pod) == []


@pytest.mark.parametrize(
    ("kind", "ask", "lacking"),
    [
        ("v1", {"policy": "auto"}, "wmarkRatio takes cgroup v2 on Linux 5.19"),
        ("v1", {"throttlingPercent": 80}, "throttlingPercent takes cgroup v2"),
        ("v1", {"policy": "none"}, None),
        ("v2", {"policy": "auto"}, None),
        ("v2", {"priority": 3}, "priority takes Alibaba's kernel"),
        ("anolis", EVERYTHING, None),
    ],
)
def test_a_pod_hears_what_its_node_cannot_honour(kernels, kind, ask, lacking):
    decision = decide(kernels[kind], pod := web(ask=ask))

    assert told(decision, pod) == [f"this node cannot honour all of {names.MEMORY_QOS}: {lacking}"] * bool(lacking)


def test_with_the_gate_off_nothing_is_written_and_both_node_and_pod_say_so(kernels):
    decision = decide(kernels["v2"], pod := web(ask=SHARES), gates=ON_BY_DEFAULT - {Gate.MEMORY}, ls=SHARES)

    assert (decision.wishes, decision.feature.problem) == ([], "the gate CgroupReconcile is off")
    assert told(decision, pod) == [f"{names.MEMORY_QOS} has no effect: the gate CgroupReconcile is off"]


def test_a_pod_that_opts_out_is_left_alone(kernels):
    decision = decide(kernels["v2"], web(annotations={names.OPT_OUT: "true"}), ls=SHARES)

    assert (decision.wishes, decision.watermarks) == ([], {})


FIELDS = st.dictionaries(st.sampled_from([*SHARES, "wmarkRatio", "pageCacheLimitPercent"]), st.integers(0, 100))
SIZES = st.lists(st.tuples(st.integers(0, 8 * GI), st.none() | st.integers(0, 8 * GI)), min_size=1, max_size=3)
ASKS = st.none() | st.builds(dict, FIELDS, policy=st.sampled_from(["", "auto", "none"]))
PODS = st.lists(st.tuples(st.sampled_from([None, "LSE", "LSR", "LS", "BE", "SYSTEM"]), SIZES, ASKS), max_size=4)


def drawn(name, qos, sizes, ask):
    unit = names.BATCH.memory if qos == "BE" else "memory"
    parts = (
        container(f"c{n}", {unit: str(request)}, None if room is None else {unit: str(request + room)})
        for n, (request, room) in enumerate(sizes)
    )
    return resident(name, *parts, qos=qos, annotations=asking(ask))


@given(st.sampled_from(KINDS), PODS, st.dictionaries(st.sampled_from(["lsr", "ls", "be", "system"]), FIELDS))
def test_any_pods_and_settings_give_a_hierarchy_that_holds_together(kernels, kind, specs, classes):
    pods = [drawn(f"pod{n}", *each) for n, each in enumerate(specs)]

    decision = decide(kernels[kind], *pods, **classes)

    assert len({each.place for each in decision.wishes}) == len(decision.wishes)
    assert all(each.amount or each.knob is Knob.SOFT_LIMIT for each in decision.wishes)
    below = Counter()
    for each in (each for each in decision.wishes if each.knob in (MIN, LOW) and "/" in each.directory):
        below[each.directory.rpartition("/")[0], each.knob] += each.amount
    assert all(at(decision, parent)[knob] >= amount for (parent, knob), amount in below.items())
    for directory in (directory for pod in pods for directory in (pod.directory, *pod.containers.values())):
        marks = [at(decision, directory)[knob] for knob in (MIN, LOW, HIGH) if knob in at(decision, directory)]
        assert marks == sorted(marks)
    assert all(0 <= each.stop <= each.start for each in decision.watermarks.values())
