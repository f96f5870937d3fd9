from collections import Counter
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from koord.api.cgroups import NodeResult, Phase
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.control.figures import Decisions
from nodeagent.facts.cache import probe
from nodeagent.facts.kernel import Support
from nodeagent.facts.snapshot import Bandwidth
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import cpu_qos
from tests.resctrl_tree import ResctrlTree, classes
from tests.snapshots import STOCK, plan_of, service, snapshot, thresholds, use, write_files

WEB = service(limit="1")
APP = WEB.containers["app"]
SOME, FULL = "some avg10=1.50 avg60=2.00 avg300=3.00 total=9", "full avg10=0.25 avg60=0.00 avg300=0.00 total=4"


@pytest.fixture
def scrape(tmp_path):
    def scrape(given, resctrl=None, live=()):
        plan = given and plan_of(given)
        evictor = SimpleNamespace(counts=Counter(BECPUEvict=2), recent={("BECPUEvict", "default", "job"): 2})
        cookies = SimpleNamespace(in_force={cpu_qos.Group("", expels=True): 77})
        partitions, reclaimer = SimpleNamespace(files=resctrl), SimpleNamespace(reclaimed_bytes=4096)
        hands = SimpleNamespace(cookies=cookies, partitions=partitions, reclaimer=reclaimer)
        hierarchy, registry = Hierarchy(tmp_path, given.kernel.version if given else 2), CollectorRegistry()
        features = plan.features if plan else []
        registry.register(Decisions("node1", hierarchy, lambda: plan, lambda: features, evictor, hands, lambda: live))
        return generate_latest(registry).decode()

    return scrape


def values(text, name, **labels):
    rows = (line for line in text.splitlines() if line.startswith(f"koordlet_{name}{{"))
    return [float(row.split()[-1]) for row in rows if all(f'{key}="{its}"' in row for key, its in labels.items())]


def test_evictions_are_counted_under_koordinators_names_even_before_the_first_plan(scrape):
    text = scrape(None)

    assert values(text, "pod_eviction", node="node1", reason="BECPUEvict") == [2]
    assert values(text, "pod_eviction_detail", pod_namespace="default", pod_name="job") == [2]
    assert "_total" not in text


@pytest.mark.parametrize(("policy", "cores"), [("cpuset", 11), ("cfsQuota", 10.3)])
def test_suppression_is_shown_in_cores(scrape, policy, cores):
    text = scrape(snapshot(WEB, slo=thresholds(cpuSuppressPolicy=policy), use=use(10_500)))

    assert values(text, "be_suppress_cpu_cores") == values(text, "be_suppress_cpu_cores", type=policy) == [cores]
    assert values(text, "be_suppress_ls_used_cpu_cores") == [10.5]
    assert values(text, "feature_honoured", feature="BECPUSuppress", mechanism=policy) == [1]


def test_what_the_kernel_lacks_is_shown(scrape):
    text = scrape(snapshot(slo=thresholds(), supports={Support.QUOTA}))

    assert [values(text, "kernel_supports", mechanism=each) for each in ("cfsQuota", "cpuset")] == [[1], [0]]
    assert values(text, "feature_honoured", feature="BECPUSuppress") == [0]


@pytest.mark.parametrize(
    ("version", "files"),
    [
        (1, {f"cpu/{APP}/cpu.cfs_quota_us": 120_000, f"cpu/{APP}/cpu.cfs_burst_us": 100_000}),
        (2, {f"{APP}/cpu.max": "120000 100000", f"{APP}/cpu.max.burst": 100_000}),
    ],
)
def test_bursts_are_shown_as_the_files_hold_them(scrape, tmp_path, version, files):
    write_files(tmp_path, files)
    slo = {"cpuBurstStrategy": {"policy": "auto"}}

    text = scrape(snapshot(WEB, slo=slo, version=version, bandwidths={APP: Bandwidth(1000, 1000)}))

    assert values(text, "container_scaled_cfs_quota_us", pod_name="web", container_name="app") == [120_000]
    assert values(text, "container_scaled_cfs_burst_us") == [100_000]


def test_a_containers_cookie_is_shown_with_its_group(scrape):
    slo = {"resourceQOSStrategy": {"lsClass": {"cpuQOS": {"enable": True}}}}

    text = scrape(snapshot(WEB, slo=slo, gates=Gate, supports=STOCK | {Support.CORE_SCHED}))

    assert values(text, "container_core_sched_cookie", core_sched_group="-expeller", core_sched_cookie=77) == [1]


def test_pressure_is_read_from_the_files_that_are_there_and_only_with_its_gate(scrape, tmp_path):
    write_files(tmp_path / WEB.directory, {"cpu.pressure": f"{SOME}\n{FULL}", "memory.pressure": f"{SOME}\n{FULL}"})
    write_files(tmp_path / APP, {"cpu.pressure": SOME})
    pods = (WEB, service("vanished"))

    text = scrape(snapshot(*pods, gates=ON_BY_DEFAULT | {Gate.PRESSURE}))

    assert len(values(text, "pod_psi")) == len(values(text, "pod_psi", pod_name="web", cpu_full_supported="true")) == 12
    assert values(text, "pod_psi", psi_resource_type="mem", psi_degree="full", psi_precision="avg10") == [0.25]
    assert values(text, "container_psi", container_name="app", cpu_full_supported="false") == [1.5, 2, 3]
    assert "_psi" not in scrape(snapshot(*pods))


def test_live_changes_are_counted_by_phase_and_reclaim_in_bytes(scrape):
    live = [NodeResult(phase=each.value) for each in (Phase.APPLIED, Phase.REFUSED, Phase.APPLIED)]

    text = scrape(snapshot(), live=live)

    assert [values(text, "live_changes", phase=each) for each in ("Applied", "Refused", "Failed")] == [[2], [1], [0]]
    assert values(text, "memory_reclaimed_bytes_total", node="node1") == [4096]
    assert values(text, "resctrl_groups") == [0]


def test_a_classs_use_of_the_cache_is_shown_only_with_its_gate_and_as_far_as_it_is_known(scrape, tmp_path):
    tree = ResctrlTree(tmp_path)
    tree.add_group("BE")  # That of LS is yet to be made.
    write_files(tree.root / "BE/mon_data/mon_L3_00", {"llc_occupancy": "Unavailable"})
    write_files(tree.root / "BE/mon_data/mon_L3_01", {"llc_occupancy": 65536, "mbm_total_bytes": 900})
    fields = {"slo": classes(be=(), ls=()), "cache": probe(tree.host, tree)}

    text = scrape(snapshot(gates=ON_BY_DEFAULT | {Gate.CACHE_FIGURES}, **fields), tree)

    assert (values(text, "resctrl_groups"), values(text, "kernel_supports", mechanism="resctrl")) == ([2], [1])
    assert values(text, "resctrl_llc_occupancy") == values(text, "resctrl_llc_occupancy", cache_id=1) == [65536]
    assert values(text, "resctrl_memory_bandwidth", qos="BE", mb_type="mbm_total_bytes") == [0, 900]
    assert "resctrl_llc" not in scrape(snapshot(**fields), tree)
