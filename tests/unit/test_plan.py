import errno
from dataclasses import replace

import pytest

from koord.api import names
from koord.api.classes import QoS
from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.facts.bandwidth import BandwidthMeter
from nodeagent.facts.kernel import Support
from nodeagent.facts.snapshot import Bandwidth, Moment
from nodeagent.gates import Gate
from nodeagent.strategies import burst, eviction
from tests.builders import GI
from tests.snapshots import (
    BE_TIER,
    CAPS,
    NOW,
    batch_pod,
    guaranteed,
    plan_of,
    resident,
    service,
    snapshot,
    thresholds,
    use,
    write_files,
)

WEB = service(limit="1")
CGROUPS = (WEB.directory, WEB.containers["app"])
AUTO = {"cpuBurstStrategy": {"policy": "auto", "cfsQuotaBurstPercent": 200}}


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota"])
def test_with_everything_on_and_every_class_in_every_tier_no_file_has_two_wishes(policy):
    pods = [
        build(f"{build.__name__}-{label}", qos=label, labels={names.EVICTION_ENABLED: "true"})
        for build in (guaranteed, service, resident, batch_pod)
        for label in (*QoS, None)
    ]
    classes = {f"{name}Class": {"cpuQOS": {"enable": True, "schedIdle": 1}} for name in ("lsr", "ls", "be", "system")}
    slo = thresholds(cpuSuppressPolicy=policy, evictEnabledPriorityThreshold=0) | {"resourceQOSStrategy": classes}
    given = snapshot(
        *pods,
        slo=slo | AUTO,
        gates=Gate,
        supports=Support,
        use=use(8000, 60 * GI, pods=dict.fromkeys(pods, (100, GI))),
        recent=(Moment(NOW, 8000),),
        bandwidths={each.containers["app"]: Bandwidth(1000, 1000, True) for each in pods},
    )

    wishes = plan_of(given).wishes

    assert len({wish[:2] for wish in wishes}) == len(wishes)
    assert {wish.owner for wish in wishes} == {"BatchResource", "BECPUSuppress", "CPUBurst", "CPUQoS"}
    assert [len(each.candidates) for _, demands in eviction.decide(given) for each in demands] == [4, 24]


@pytest.mark.parametrize(("version", "quota"), [(1, 2000), (2, 8000)])
def test_only_on_v1_is_a_batch_pods_quota_cut_to_the_tiers(version, quota):
    job = batch_pod(cpu=8000)

    plan = plan_of(snapshot(job, slo=thresholds(cpuSuppressPolicy="cfsQuota"), version=version, use=use(18_800)))

    quotas = {wish.directory: wish.amount for wish in plan.wishes if wish.knob is Knob.CPU_LIMIT}
    assert quotas == {BE_TIER: 2000, job.directory: quota, job.containers["app"]: quota}


class Mainline(Hierarchy):
    """It refuses a burst above the quota, and on v1 a quota above the parent's."""

    def amount(self, directory, knob):
        return int(self.read_file(knobs.file_of(self, directory, knob)).split()[0])

    def write(self, file, text):
        old = self.read_file(file)
        super().write(file, text)
        pod, app = (self.amount(each, Knob.CPU_LIMIT) for each in CGROUPS)
        over = [self.amount(each, Knob.CPU_BURST) > self.amount(each, Knob.CPU_LIMIT) for each in CGROUPS]
        if any(over) or (self.version == 1 and app > pod):
            super().write(file, old)
            raise OSError(errno.EINVAL, "Invalid argument")


class Node:
    """A service with a limit of one CPU, which is throttled in every period."""

    def __init__(self, root, version):
        self.root, self.kernel, self.record = root, Mainline(root, version), RestoreRecord(root)
        self.writer, self.meter = Writer(self.kernel, self.record), BandwidthMeter(self.kernel, self.record)
        self.now, self.bursting = 0, None
        self.put({"cpu.cfs_period_us": 100_000, "cpu.cfs_burst_us": 0, "cpu.max.burst": 0})
        self.set_quota(100_000)

    def put(self, files):
        write_files(self.root, {self.kernel.file(each, name): files[name] for each in CGROUPS for name in files})

    def set_quota(self, quota):
        self.put({"cpu.cfs_quota_us": quota, "cpu.max": f"{quota} 100000"})

    def run(self, seconds, slo, pool=0):
        """Gives the container's quota and burst."""
        for _ in range(seconds):
            self.now += 1
            self.put({"cpu.stat": f"nr_periods {self.now}\nnr_throttled {self.now}"})
            given = snapshot(WEB, slo=slo, at=self.now, use=use(pool), recent=(Moment(self.now, pool, pool),))
            terms = burst.terms_of(WEB, given.settings, CAPS)
            bandwidths = self.meter.sample([(WEB, terms)] if terms.is_on else [], now=self.now)
            plan = plan_of(replace(given, bandwidths=bandwidths), self.bursting)
            result, self.bursting = self.writer.apply(plan.wishes, lambda *_: False, now=self.now), plan.bursting
            assert (result.failures, result.stuck) == ({}, {})
        return tuple(self.kernel.amount(CGROUPS[1], knob) for knob in (Knob.CPU_LIMIT, Knob.CPU_BURST))


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def node(request, tmp_path):
    return Node(tmp_path, request.param)


def test_quota_and_burst_rise_and_fall_in_an_order_that_the_kernel_accepts(node):
    assert node.run(1, AUTO) == (100_000, 100_000)
    assert node.run(4, AUTO) == (200_000, 200_000)
    assert node.run(1, AUTO, pool=32_000) == (160_000, 160_000)
    assert node.run(3, AUTO, pool=32_000) == (100_000, 100_000)
    assert node.run(4, AUTO) == (200_000, 200_000)
    assert node.run(1, {}) == (100_000, 0)
    assert node.record.entries == {}


def test_with_nothing_switched_on_a_quota_raised_by_hand_stays(node):
    node.set_quota(400_000)

    assert node.run(10, {}) == (400_000, 0)


def test_a_quota_raised_by_hand_becomes_the_base_of_the_burst(node):
    node.run(5, AUTO)
    node.set_quota(400_000)

    assert node.run(5, AUTO) == (800_000, 800_000)
    assert node.run(1, {}) == (400_000, 0)
