import errno
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koord.api import names
from nodeagent.facts.cache import probe
from nodeagent.facts.host import SHARED_KERNEL
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import cache
from tests.resctrl_tree import AMD, HASWELL, INTEL, Chip, ResctrlTree, asking, classes
from tests.snapshots import batch_pod, guaranteed, service, snapshot, write_files

GATES = ON_BY_DEFAULT | {Gate.POD_CACHE}


@pytest.fixture
def decide(tmp_path):
    def decide(*pods, chip=INTEL, slo=None, gates=GATES):
        return decided(ResctrlTree(tmp_path, chip), *pods, slo=slo, gates=gates)

    return decide


def decided(tree, *pods, slo=None, gates=GATES):
    return cache.decide(snapshot(*pods, slo=slo, gates=gates, cache=probe(tree.host, tree)))


def own(pod):
    return f"koordlet-{pod.uid}"


def told(decision, pod):
    return [each.message for each in (*pod.asks.notices, *decision.notices.get(pod, ()))]


@pytest.mark.parametrize(
    ("chip", "share", "mask", "bandwidth"),
    [
        pytest.param(INTEL, (), 0xF, 100, id="batch work has 30% of the cache by default"),
        pytest.param(INTEL, (25, 100, 45), 0xFF8, 50, id="Intel rounds up to its step"),
        pytest.param(INTEL, (0, 100, 1), 0xFFF, 10, id="Intel has a least bandwidth"),
        pytest.param(INTEL, (0, 100, 0), 0xFFF, 100, id="no bandwidth means no limit"),
        pytest.param(AMD, (0, 30, 45), 0x1F, 72, id="AMD takes a rate"),
        pytest.param(AMD, (0, 30, 100), 0x1F, 2048, id="AMD has a value for no limit"),
        pytest.param(AMD.but(max_bandwidth=4096), (), 0x1F, 4096, id="a later AMD has a higher one"),
        pytest.param(INTEL, (26, 30), 0x10, 100, id="D17 a range within one way gets a way"),
        pytest.param(AMD, (1, 2), 0x2, 2048, id="D17 and so on AMD, which would accept none"),
        pytest.param(INTEL.but(min_cbm_bits=2), (0, 1), 0x3, 100, id="D17 a mask grows to the least"),
        pytest.param(INTEL.but(min_cbm_bits=2), (99, 100), 0xC00, 100, id="D17 downwards at the top"),
        pytest.param(INTEL.but(caches=(0, 2, 5)), (), 0xF, 100, id="D17 cache IDs may have gaps"),
    ],
)
def test_a_class_gets_its_share_of_every_cache(decide, chip, share, mask, bandwidth):
    decision = decide(chip=chip, slo=classes(be=share))

    assert list(decision.groups) == ["BE"]
    assert decision.groups["BE"].schemata == {
        "L3": dict.fromkeys(chip.caches, mask),
        "MB": dict.fromkeys(chip.caches, bandwidth),
    }
    assert (decision.feature.mechanism, decision.feature.problem) == ("bandwidth+l3", "")


def test_d17_the_scale_of_amds_bandwidth_is_the_administrators(tmp_path):
    tree = ResctrlTree(tmp_path, AMD)
    tree.host = replace(tree.host, amd_full_bandwidth=400)

    assert decided(tree, slo=classes(be=(0, 30, 45))).groups["BE"].schemata["MB"][0] == 180


def test_d17_there_is_no_group_until_a_class_is_enabled(decide):
    decision = decide(service(), batch_pod())

    assert (decision.groups, decision.feature.mechanism, decision.feature.problem) == ({}, "off", "")


def test_code_and_data_get_the_same_ways_where_they_are_divided_apart(decide):
    schemata = decide(chip=INTEL.but(cdp=True), slo=classes(be=())).groups["BE"].schemata

    assert schemata == {"L3CODE": {0: 0xF, 1: 0xF}, "L3DATA": {0: 0xF, 1: 0xF}, "MB": {0: 100, 1: 100}}


def test_pods_and_host_applications_join_their_class_if_it_is_enabled(decide):
    job, web, db = batch_pod(), service(), guaranteed(qos="LSE")
    apart = guaranteed("apart", qos="LSR", annotations={names.OPT_OUT: "true"})
    applications = [{"name": "yarn", "qos": "BE"}, {"name": "proxy", "qos": "LS"}, {"name": "plain"}]

    groups = decide(job, web, db, apart, slo=classes(be=(), lsr=()) | {"hostApplications": applications}).groups

    assert {name: set(each.members) for name, each in groups.items()} == {
        "BE": {job.directory, "host-best-effort/yarn"},
        "LSR": {db.directory},
    }


def test_a_pod_leaves_its_class_for_a_group_with_a_share_of_each_cache(decide):
    llc = {"schemata": {"range": [0, 50]}, "schemataPerCache": [{"cacheID": 1, "range": [50, 100]}]}
    web = service(annotations=asking(llc=llc, mb={"schemataPerCache": [{"cacheID": 0, "percent": 20}]}))

    decision = decide(web, slo=classes(ls=()))

    assert decision.groups[own(web)] == ({"L3": {0: 0x3F, 1: 0xFC0}, "MB": {0: 20, 1: 100}}, {web.directory: web}, "LS")
    assert (decision.groups["LS"].members, told(decision, web)) == ({}, [])


@pytest.mark.parametrize(
    ("ask", "mask", "bandwidth", "is_capped"),
    [
        pytest.param(asking([0, 10], 20), 0x3, 20, False, id="less is granted"),
        pytest.param(asking([0, 30], 50), 0xF, 50, False, id="so is the same"),
        pytest.param(asking(percent=20), 0xF, 20, False, id="what it leaves out is its class's"),
        pytest.param(asking([10, 100]), 0xC, 50, True, id="a wider range is cut"),
        pytest.param(asking([50, 100]), 0xF, 50, True, id="a range elsewhere becomes its class's"),
        pytest.param(asking(percent=100), 0xF, 50, True, id="more bandwidth is cut"),
    ],
)
def test_a_pods_share_stays_within_its_classs(decide, ask, mask, bandwidth, is_capped):
    job = batch_pod(annotations=ask)

    decision = decide(job, slo=classes(be=(0, 30, 50)))

    assert decision.groups[own(job)].schemata == {"L3": {0: mask, 1: mask}, "MB": {0: bandwidth, 1: bandwidth}}
    assert [each.reason for each in decision.notices[job]] == ["AnnotationCapped"] * is_capped


@pytest.mark.parametrize(
    ("chip", "gates", "ask", "why"),
    [
        (INTEL, ON_BY_DEFAULT, asking([0, 10]), "the gate Resctrl is off"),
        (INTEL, GATES, asking(mb={"schemataPerCache": [{"cacheID": 7, "percent": 20}]}), "this node has no cache 7"),
        (HASWELL, GATES, asking(percent=20), "this CPU cannot limit memory bandwidth"),
        (INTEL.but(ways=0), GATES, asking([0, 10]), "this CPU cannot divide its L3 cache"),
        (INTEL.but(num_closids=2), GATES, asking([0, 10]), "all 1 groups of this CPU are taken"),
        (INTEL, GATES, asking([30, 30]), "llc takes a range from one percentage to a higher one"),
        (INTEL, GATES, asking(mb={"schemata": {"range": [0, 10]}}), "mb takes a percent, and no range"),
        (INTEL, GATES, asking([0, 101]), "is ignored"),
    ],
)
def test_a_pod_that_cannot_have_a_group_stays_in_its_class_and_hears_why(decide, chip, gates, ask, why):
    job = batch_pod(annotations=ask)

    decision = decide(job, chip=chip, gates=gates, slo=classes(be=()))

    assert {name: list(each.members) for name, each in decision.groups.items()} == {"BE": [job.directory]}
    assert [why in each for each in told(decision, job)] == [True]


def test_when_groups_run_out_the_classes_come_first_and_then_the_oldest_pods(decide):
    young, old = (
        service(name, annotations=asking([0, 50]), metadata={"creationTimestamp": f"{year}-01-01T00:00:00Z"})
        for name, year in (("young", 2025), ("old", 2024))
    )

    assert list(decide(young, old, chip=HASWELL, slo=classes(be=(), ls=())).groups) == ["BE", "LS", own(old)]


@pytest.mark.parametrize(
    ("chip", "groups"),
    [
        pytest.param(INTEL, 7, id="bandwidth has the fewest"),
        pytest.param(AMD.but(cdp=True), 7, id="code and data take one each"),
        pytest.param(INTEL.but(l2_closids=4), 3, id="L2 counts, though we leave it alone"),
    ],
)
def test_the_probe_counts_as_many_groups_as_the_kernel_gives(tmp_path, chip, groups):
    tree = ResctrlTree(tmp_path, chip)
    for each in range(groups):
        tree.make(str(each))

    assert probe(tree.host, tree).most_groups == groups
    with pytest.raises(OSError, match="Out of CLOSIDs"):
        tree.make("more")


@pytest.mark.parametrize(
    ("chip", "slo", "groups", "problem"),
    [
        (HASWELL, classes(be=(0, 30, 50)), ["BE"], "mbaPercent has no effect: this CPU cannot limit memory bandwidth"),
        (INTEL.but(ways=0), classes(be=()), ["BE"], "this CPU cannot divide its L3 cache"),
        (INTEL, classes(be=(30,), ls=()), ["LS"], "the cache range of BE starts at 30%, and ends at 30%"),
        (
            HASWELL,
            classes(be=(), ls=(), lsr=(), system=()),
            ["BE", "LS", "LSR"],
            "this CPU has no group left for SYSTEM",
        ),
    ],
)
def test_what_a_class_cannot_have_is_reported_and_the_rest_holds(decide, chip, slo, groups, problem):
    decision = decide(chip=chip, slo=slo)

    assert (list(decision.groups), decision.feature.problem) == (groups, problem)


def test_a_gate_that_is_off_is_reported(decide):
    decision = decide(slo=classes(be=()), gates=())

    assert (decision.groups, decision.feature.problem) == ({}, "the gate RdtResctrl is off")


@pytest.mark.parametrize("root_limit", ["", "MB:0=5000;1=5000\n"], ids=["as mounted", "with the root group limited"])
def test_a_percentage_is_never_written_where_it_would_mean_megabytes(tmp_path, root_limit):
    tree = ResctrlTree(tmp_path, INTEL.but(mba_mbps=True))
    if root_limit:
        tree._write(tree.root / "schemata", root_limit, 0)

    decision = decided(tree, slo=classes(be=(0, 30, 50)))

    assert decision.groups["BE"].schemata == {"L3": {0: 0xF, 1: 0xF}}
    assert "mounted with mba_MBps" in decision.feature.problem


@pytest.mark.parametrize(
    ("state", "files", "host", "why"),
    [
        ("absent", {"filesystems": "ext4", "cpuinfo": "flags : fpu"}, {}, "as in most virtual machines"),
        ("absent", {"filesystems": "ext4"}, {}, "this kernel was built without it"),
        ("absent", {}, {}, "set agent.resctrl=true"),
        ("unmounted", {}, {"writable_sys": None}, "set agent.resctrl=true"),
        ("unmounted", {}, {}, "mount -t resctrl resctrl /sys/fs/resctrl"),
        ("unmounted", {}, {"owns_kernel": False}, SHARED_KERNEL),
        ("mounted", {}, {"owns_kernel": False}, SHARED_KERNEL),
        ("mounted", {}, {"shares_pids": False}, "needs agent.hostPID"),
        ("mounted", {"../sys/fs/resctrl/schemata": "L2:0=ff"}, {}, "neither its L3 cache nor memory bandwidth"),
        ("mounted", {"../sys/fs/resctrl/info/L3/cbm_mask": "?"}, {}, "cannot read"),
    ],
)
def test_where_resctrl_is_unavailable_the_node_and_the_pod_hear_why(tmp_path, state, files, host, why):
    tree, job = ResctrlTree(tmp_path), batch_pod(annotations=asking([0, 10]))
    {"absent": lambda: shutil.rmtree(tree.root), "unmounted": tree.unmount, "mounted": lambda: None}[state]()
    write_files(tree.host.proc, files)
    tree.host = replace(tree.host, **host)

    decision = decided(tree, job, slo=classes(be=()))
    info = snapshot().kernel.info(probe(tree.host, tree))

    assert why in info.unavailable["resctrl"]
    assert "resctrl" not in info.supports
    assert decision.feature.problem == f"resctrl is unavailable: {info.unavailable['resctrl']}"
    assert told(decision, job) == [f"{names.CACHE_QOS} has no effect: {decision.feature.problem}"]
    assert (decision.groups, tree.steps) == ({}, [])


def test_a_read_only_mount_asks_for_the_addons_parameter(tmp_path, monkeypatch):
    tree = ResctrlTree(tmp_path)
    monkeypatch.setattr("os.access", lambda path, mode: False)

    assert probe(tree.host, tree).problem == "the agent may not write /sys/fs/resctrl; set agent.resctrl=true"


@pytest.mark.parametrize(
    ("chip", "schemata", "cause"),
    [
        (INTEL, {"L3": {0: 0x1000}}, "Mask out of range"),
        (INTEL, {"L3": {0: 0}}, "Mask out of range"),
        (INTEL, {"L3": {0: 0xF, 1: 0x5}}, "The mask 5 has non-consecutive 1-bits"),
        (HASWELL, {"L3": {0: 0x1}}, "Need at least 2 bits in the mask"),
        (INTEL, {"MB": {0: 5}}, "MB value 5 out of range [10,100]"),
        (AMD, {"MB": {0: 2049}}, "MB value 2049 out of range [0,2048]"),
        (INTEL.but(cdp=True), {"L3": {0: 1}}, "Unknown or unsupported resource name 'L3'"),
        (AMD, {"L3": {2: 1}}, "Invalid argument"),
    ],
)
def test_a_write_that_breaks_a_rule_changes_nothing_and_gives_the_kernels_cause(tmp_path, chip, schemata, cause):
    tree = ResctrlTree(tmp_path, chip)
    before = tree.contents()

    with pytest.raises(OSError) as refusal:
        tree.share("", schemata)

    assert (refusal.value.errno, refusal.value.strerror, tree.contents()) == (errno.EINVAL, cause, before)


def test_amd_takes_sparse_and_empty_masks_and_its_padded_text_is_read(tmp_path):
    tree = ResctrlTree(tmp_path, AMD.but(caches=(0, 8), cdp=True))

    tree.share("", {"L3CODE": {0: 0x5, 8: 0}, "MB": {8: 72}})

    assert tree.read("schemata") == "L3CODE:0=0005;8=0000\nL3DATA:0=ffff;8=ffff\n    MB:0=2048;8=  72"
    assert tree.schemata("") == {"L3CODE": {0: 5, 8: 0}, "L3DATA": {0: 0xFFFF, 8: 0xFFFF}, "MB": {0: 2048, 8: 72}}


SHAPES = {"ways": st.integers(2, 20), "cdp": st.booleans()}
STEPS = st.sampled_from([5, 10, 20])
CHIPS = st.builds(
    Chip, min_cbm_bits=st.integers(1, 2), min_bandwidth=STEPS, bandwidth_gran=STEPS, **SHAPES
) | st.builds(AMD.but, caches=st.just((0, 8)), **SHAPES)
SPANS = st.lists(st.integers(0, 100), min_size=2, max_size=2, unique=True).map(sorted)


@settings(max_examples=150)
@given(CHIPS, SPANS, st.integers(0, 100), SPANS, st.integers(0, 100))
def test_every_share_is_accepted_reads_back_equal_and_keeps_a_pod_within_its_class(chip, span, percent, asked, wanted):
    job = batch_pod(annotations=asking(asked, wanted))
    with tempfile.TemporaryDirectory() as folder:
        tree = ResctrlTree(Path(folder), chip)
        groups = decided(tree, job, slo=classes(be=(*span, percent))).groups
        for name, group in groups.items():
            tree.make(name)
            tree.share(name, group.schemata)
            assert tree.schemata(name) == group.schemata

    for resource, values in groups[own(job)].schemata.items():
        most = groups["BE"].schemata[resource][0]
        assert all(0 < each <= most and (resource == "MB" or each & most == each) for each in values.values())
