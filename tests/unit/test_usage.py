"""The arithmetic of measuring, on counters with round numbers. Real counters are read in the cluster tests."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api.amounts import Amounts
from koord.api.meta import convert
from koord.api.nodemetric import CollectPolicy
from koord.api.nodeslo import HostApplication
from nodeagent.cgroups.discovery import Layout
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.usage import cpu_info, host_applications
from nodeagent.usage.history import History, Sample
from nodeagent.usage.meter import Meter
from nodeagent.usage.schedule import Schedule
from tests.builders import pod

TIMESTAMP = datetime(2030, 1, 1, tzinfo=UTC)


def schedule(**policy):
    return Schedule.of(convert(policy, CollectPolicy))


def metered(root, seconds, pods=None, applications=None):
    """A machine that uses 2 cores and 3000 KiB, 5000 with cache; its one pod has 0.5 cores and 600 bytes, 1000 with."""
    (root / "pod").mkdir()
    (root / "meminfo").write_text("MemTotal: 8000 kB\nMemFree: 3000 kB\nMemAvailable: 5000 kB\n")
    (root / "pod/memory.stat").write_text(
        "inactive_anon 100\nactive_anon 200\nunevictable 300\nactive_file 150\ninactive_file 250\n"
    )
    meter = Meter(Hierarchy(root, 2), root)
    pods = [pod(), pod(name="no-cgroup", uid="other")] if pods is None else pods
    for t in range(seconds + 1):
        (root / "stat").write_text(f"cpu {100 * t} {20 * t} {50 * t} {999 * t} {999 * t} {10 * t} {20 * t} {999 * t}\n")
        (root / "pod/cpu.stat").write_text(f"usage_usec {500_000 * t}\n")
        meter.sample(pods, Layout(pods={"uid": "pod"}), schedule(), now=t, applications=applications)
    return meter


@pytest.mark.parametrize(
    ("policy", "node_bytes", "pod_bytes"),
    [
        ("usageWithoutPageCache", 3000 * 1024, 600),
        ("usageWithHotPageCache", 3000 * 1024, 600),
        ("usageWithPageCache", 5000 * 1024, 1000),
    ],
)
def test_the_system_is_the_node_less_its_pods(tmp_path, policy, node_bytes, pod_bytes):
    status = metered(tmp_path, 3).status(schedule(nodeMemoryCollectPolicy=policy), now=3, timestamp=TIMESTAMP)

    assert status.node_metric.node_usage.amounts == Amounts(2000, node_bytes)
    assert status.node_metric.system_usage.amounts == Amounts(1500, node_bytes - pod_bytes)
    assert [(each.name, each.pod_usage.amounts, each.qos, each.priority) for each in status.pods_metric] == [
        ("web", Amounts(500, pod_bytes), "BE", "koord-batch")
    ]


@pytest.mark.parametrize(("seconds", "now"), [(0, 0), (1, 1), (3, 14)], ids=["no sample", "one", "old ones"])
def test_nothing_is_reported_without_fresh_samples(tmp_path, seconds, now):
    assert metered(tmp_path, seconds).status(schedule(), now=now, timestamp=TIMESTAMP) is None


def test_percentiles_wait_for_half_their_window():
    history = History(1000)
    for t in range(1, 101):
        history.add(Sample(t, 0, 0), now=t, span_seconds=300)

    values = {name: sample.millicores for name, sample in history.statistics(198, now=100).items()}

    assert values == {"avg": 50.5, "p50": 50, "p90": 90, "p95": 95, "p99": 99}
    assert history.statistics(200, now=100) == {}
    assert history.mean(10, now=100).millicores == 95.5


@given(st.integers(5, 100_000), st.integers(1, 1500))
def test_history_is_bounded_and_keeps_a_steady_value(span, samples):
    history = History(60)
    for t in range(samples):
        history.add(Sample(250, 1, 2), now=t, span_seconds=span)

    assert len(history) <= 62
    assert history.mean(span, now=samples - 1) == (250, 1, 2)


def test_intervals_are_honoured_down_to_five_seconds():
    result = schedule(reportIntervalSeconds=5, aggregateDurationSeconds=1)

    assert (result.report_seconds, result.mean_seconds) == (5, 5)
    assert result.warnings == ("aggregateDurationSeconds of 1 s acts as 5 s",)


def test_a_host_application_is_reported_apart_from_the_system(tmp_path):
    applications = {"pod": HostApplication(name="db", qos="LS"), "absent": HostApplication(name="gone")}

    status = metered(tmp_path, 3, [], applications).status(schedule(), now=3, timestamp=TIMESTAMP)

    (db,) = status.host_application_metric
    assert (db.name, db.usage.amounts, db.priority) == ("db", Amounts(500, 600), "koord-prod")
    assert status.node_metric.system_usage.amounts.millicores == 1500


@pytest.mark.parametrize(
    ("fields", "where"),
    [
        ({"qos": "BE"}, "host-best-effort/a"),
        ({"qos": "LS"}, "host-latency-sensitive/a"),
        ({"cgroupPath": {"parentDir": "/system.slice/", "relativePath": "a.service"}}, "system.slice/a.service"),
        ({"cgroupPath": {"base": "Kubepods", "relativePath": "a"}}, "kubepods.slice/a"),
        (
            {"cgroupPath": {"base": "KubepodsBesteffort", "relativePath": "a"}},
            "kubepods.slice/kubepods-besteffort.slice/a",
        ),
        ({"cgroupPath": {"base": "KubepodsBurstable", "relativePath": "a"}}, "no cgroup for KubepodsBurstable"),
        ({"cgroupPath": {"relativePath": "a/../../etc"}}, "is not a directory below its base"),
        ({"cgroupPath": {}}, "is not a directory below its base"),
        ({"cgroupPath": {"relativePath": "kubepods.slice"}}, "overlaps a pod's"),
    ],
)
def test_where_a_host_application_is(fields, where):
    layout = Layout(("kubepods.slice", "kubepods.slice/kubepods-besteffort.slice"), {"uid": "kubepods.slice/pod"})

    found, problems = host_applications.locate([convert({"name": "a", **fields}, HostApplication)], layout)

    assert list(found) == [where] or (not found and where in problems[0])


def test_the_kind_of_cpu(tmp_path):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nmodel name\t: Xeon(R) 8269CY @ 2.50GHz\n")
    (tmp_path / "devices/system/cpu/smt").mkdir(parents=True)
    (tmp_path / "devices/system/cpu/smt/active").write_text("1\n")

    found = cpu_info.read(tmp_path, tmp_path)

    assert (found.cpu_model, found.hyper_thread_enabled, found.turbo_enabled) == (
        "Xeon(R) 8269CY @ 2.50GHz",
        True,
        False,
    )
