"""Which live changes a node grants, what they come to, and what is told of them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import names
from koord.api.cgroups import Cgroups
from koord.api.meta import convert
from koord.config.live import DiskLimit, NewLimits, Request
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.writer import Result
from nodeagent.control import outcomes
from nodeagent.control.grants import FILE_NAME, MAX_REPORTED, Grants
from nodeagent.facts.asks import Caps
from nodeagent.facts.disks import Disk, Disks
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.snapshot import Bandwidth
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import live
from tests.builders import GI, MI, container
from tests.snapshots import STOCK, batch_pod, plan_of, resident, snapshot, write_files

OURS = names.DEFAULT_NAMESPACE
KERNEL = Kernel(1, STOCK, knobs=frozenset({Knob.READ_BPS, Knob.SWAP_LIMIT}))
DISKS = Disks(dict.fromkeys(("/dev/vda", "/dev/vda1"), (Disk("254:0", "vda"),)))
LIMITS = {"cpu": "500m", "memory": "1Gi"}


def replica(*containers, owner="web-abc", annotation=None, **fields):
    text = (
        annotation
        if isinstance(annotation, str)
        else json.dumps({"containers": [{"name": "app", **(annotation or {})}]})
    )
    metadata = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": owner}]}
    return resident(
        "web",
        *containers or [container("app", {"cpu": "100m"}, LIMITS)],
        labels={"pod-template-hash": "abc"},
        annotations={names.LIVE_CHANGE: text} if annotation else None,
        metadata=metadata,
        **fields,
    )


WEB = replica()


def change(name="more", *, kind="pod", home="default", minute=0, generation=1, target=None, **fields):
    metadata = {"namespace": home, "name": name, "uid": f"{home}-{name}", "generation": generation}
    metadata["creationTimestamp"] = f"2026-01-01T00:{minute:02}:00Z"
    fields = {{"cpus": "cpuset-cpus", "of": "name"}.get(key, key): value for key, value in fields.items()}
    named = {"name": "web", "namespace": "default", "containers": [{"name": "app", **fields}]} | (target or {})
    return Request.of(convert({"metadata": metadata, "spec": {kind: named}}, Cgroups), OURS)


def rate(device, value):
    return {"device_read_bps": [{"device": device, "value": value}]}


def seen(pod, *requests, **fields):
    fields = {"gates": ON_BY_DEFAULT | {Gate.LIVE}, "kernel": KERNEL, "disks": DISKS} | fields
    return snapshot(pod, requests=requests, **fields)


class Agent:
    def __init__(self, folder, *, dry_run=False, least_disk_bps=0):
        self.folder = folder
        self.grants = Grants(Hierarchy(folder, 2), folder, Caps(least_disk_bps=least_disk_bps), dry_run=dry_run)

    def uses(self, directory, size):
        files = {"memory.current": size + GI, "memory.stat": f"inactive_file {GI}"}
        write_files(self.folder / directory, files)

    def settle(self, *requests, pod=WEB, **fields):
        return self.grants.settle(seen(pod, *requests, **fields)).get(pod.uid)

    def told(self, *requests, pod=WEB, written=None, acts=True):
        """Each source's phase and message, and then each Event."""
        override = self.settle(*requests, pod=pod)
        results = outcomes.results(seen(pod, overrides={pod.uid: override}), written or Result(), acts=acts)[pod]
        notices = outcomes.notices(override, results)
        return [(each.phase, each.message) for each in results], [(each.reason, each.message) for each in notices]


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path)


@pytest.mark.parametrize(
    ("pod", "asked"),
    [
        pytest.param(WEB, change(cpu=2, target={"name": "db"}), id="another pod"),
        pytest.param(WEB, change(cpu=2, home="shop", target={"namespace": ""}), id="a namesake elsewhere"),
        pytest.param(WEB, change(cpu=2, home="shop"), id="from another namespace"),
        pytest.param(replica(owner="web-api-abc"), change(cpu=2, kind="deployment"), id="a longer Deployment name"),
        pytest.param(resident("web"), change(cpu=2, kind="deployment"), id="a bare pod with the Deployment's name"),
    ],
)
def test_a_change_reaches_only_what_it_names(agent, pod, asked):
    assert agent.settle(asked, pod=pod) is None


def test_the_administrators_wins_then_one_for_the_pod_then_the_newer_and_last_the_annotation(agent):
    ranked = [
        change("a", kind="deployment", minute=9, cpu=2),
        change("z", minute=1, cpu=3),
        change("b", minute=2, cpu=4),
        change("c", kind="deployment", home=OURS, cpu=5),
    ]
    pod = replica(annotation={"cpu": 1, "memory": "2Gi"})

    assert [agent.settle(*ranked[:count], pod=pod).containers for count in range(5)] == [
        {"app": NewLimits(millicores=cores * 1000, bytes=2 * GI)} for cores in range(1, 6)
    ]


@pytest.mark.parametrize(
    ("cores", "winners"), [((1, 1, 2), ["default/c", "default/c", ""]), ((1, 2, 1), ["", "default/c", ""])]
)
def test_a_source_is_superseded_just_when_its_value_does_not_hold(agent, cores, winners):
    override = agent.settle(*(change(name, cpu=each) for name, each in zip("abc", cores, strict=True)))

    assert [each.superseded_by for each in override.verdicts] == winners


def test_two_names_for_one_disk_are_one_limit(agent):
    override = agent.settle(change("a", blkio=rate("/dev/vda", 100)), change("b", blkio=rate("/dev/vda1", 200)))

    assert override.containers == {"app": NewLimits(disks=(DiskLimit("device_read_bps", "254:0", 200),))}


def test_no_number_of_refused_objects_crowds_out_a_granted_one(agent):
    override = agent.settle(change(cpu=2), *(change(f"bad{each}", minute=1, cpus=99) for each in range(20)))

    assert (override.containers, len(override.verdicts)) == ({"app": NewLimits(millicores=2000)}, MAX_REPORTED)


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"of": "side"}, "the pod has no container 'side'"),
        ({"cpus": "31-32"}, "container app: this node has no CPU 32 for pods, only 0-31"),
        ({"blkio": rate("/dev/../../etc", 1)}, "container app: this node has no block device '/dev/../../etc'"),
        ({"memory": "99Mi"}, "container app uses 100Mi of memory, which is above the new limit of 99Mi"),
        ({"memory": "100Mi"}, "the pod uses 200Mi of memory, which is above the new limit of 100Mi"),
    ],
)
def test_bad_input_is_refused_whole_with_an_event(agent, fields, why):
    agent.uses(WEB.containers["app"], 100 * MI)
    agent.uses(WEB.directory, 200 * MI)

    assert agent.told(change(cpu=2, **fields)) == (
        [("Refused", why)],
        [("LiveChangeRefused", f"Cgroups default/more is refused, and it changes nothing: {why}")],
    )
    assert not (agent.folder / FILE_NAME).exists()


def test_a_memory_limit_that_was_too_low_is_tried_again_only_after_an_edit(agent):
    def granted(size):
        return agent.settle(pod=replica(annotation={"memory": size})).containers["app"].bytes // MI

    agent.uses(WEB.containers["app"], 100 * MI)
    assert (granted("200Mi"), granted("50Mi")) == (200, 200)
    agent.uses(WEB.containers["app"], 10 * MI)
    assert [granted(each) for each in ("50Mi", "200Mi", "50Mi")] == [200, 200, 50]


@pytest.mark.parametrize("bad", [{"cpu": "lots"}, {"cpu": 4, "cpus": 99}, {"cpu": 4, "target": {"namespace": "bank"}}])
def test_a_bad_edit_keeps_the_earlier_form_also_after_a_restart(agent, bad):
    good = agent.settle(change(cpu=2, memory="2Gi", cpus="1-2", blkio=rate("/dev/vda", 100))).containers

    for each in (agent, Agent(agent.folder)):
        assert each.settle(change(generation=2, **bad)).containers == good
        assert "its earlier form stays in force" in each.told(change(generation=2, **bad))[1][0][1]
    assert (agent.settle(), list(agent.folder.iterdir())) == (None, [])


def test_an_annotation_that_is_no_longer_json_keeps_its_earlier_form(agent):
    agent.settle(pod=replica(annotation={"cpu": 2}))

    assert Agent(agent.folder).settle(pod=replica(annotation="{")).containers == {"app": NewLimits(millicores=2000)}


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda text: text[:20], id="cut short"),
        pytest.param(lambda text: text.replace(b'"version":1', b'"version":2'), id="a later version"),
        pytest.param(lambda text: text.replace(b"2000", b'"x"'), id="a wrong type"),
        pytest.param(lambda text: text.replace(b"app", b"\xff"), id="not text"),
    ],
)
def test_an_unreadable_record_loses_only_the_earlier_forms(agent, spoil, caplog):
    agent.settle(change(cpu=2))
    (path := agent.folder / FILE_NAME).write_bytes(spoil(path.read_bytes()))

    agent = Agent(agent.folder)

    assert "cannot read which live changes were granted" in caplog.text
    assert (agent.settle(change(cpu="lots")), path.exists()) == (None, False)
    assert agent.settle(change(cpu=3)).containers == {"app": NewLimits(millicores=3000)}


def test_a_dry_run_keeps_no_record(tmp_path):
    assert Agent(tmp_path, dry_run=True).settle(change(cpu=2)).containers
    assert list(tmp_path.iterdir()) == []


def test_a_cpu_or_a_disk_that_has_gone_is_dropped_and_the_rest_stays(agent):
    agent.settle(asked := change(cpu=2, cpus=31, blkio=rate("/dev/vda", 100)))

    assert agent.settle(asked, cpus=16, disks=Disks()).containers == {"app": NewLimits(millicores=2000)}


def test_no_success_is_told_before_it_is_true(agent):
    asked, failed = change(cpu=2), Result(failures={Wish(WEB.directory, Knob.CPU_LIMIT, 2000): "busy"})

    assert agent.told(asked, acts=False) == ([("Pending", "the agent only observes")], [])
    assert agent.told(asked, written=failed) == ([("Failed", "cannot set the cpu limit: busy")], [])
    assert agent.told(asked) == (
        [("Applied", "")],
        [("SuccessfulChange", "Cgroups default/more gives container app a CPU limit of 2")],
    )


@pytest.mark.parametrize(
    ("side", "totals"),
    [
        pytest.param(LIMITS, {Knob.CPU_LIMIT: 2500, Knob.MEMORY_LIMIT: 3 * GI, Knob.SWAP_LIMIT: 3 * GI}, id="the sum"),
        pytest.param(None, {}, id="an unlimited pod stays so"),
    ],
)
def test_the_pod_makes_room_for_its_changed_container(agent, side, totals):
    pod = replica(container("app", limits=LIMITS), container("side", limits=side))

    wishes = live.wishes(pod, agent.settle(change(cpu=2, memory="2Gi"), pod=pod), KERNEL)

    assert {each.knob: each.amount for each in wishes if each.directory == pod.directory} == totals


_FIELDS = {
    "cpu": st.sampled_from(["100m", "2", "lots"]),
    "memory": st.sampled_from(["64Mi", "2Gi"]),
    "cpus": st.sampled_from([0, "1-2", 99]),
    "blkio": st.builds(rate, st.sampled_from(["/dev/vda", "/dev/vda1"]), st.integers(0, 2)),
    "kind": st.sampled_from(["pod", "deployment"]),
    "home": st.sampled_from(["default", OURS]),
    "minute": st.integers(0, 1),
}


@given(
    pod=st.sampled_from([WEB, replica(annotation={"cpu": 1}), batch_pod("web")]),
    objects=st.lists(st.fixed_dictionaries({}, optional=_FIELDS), max_size=5),
    chance=st.randoms(),
)
def test_any_objects_in_any_order_come_to_the_same_wishes_and_one_for_each_place(pod, objects, chance):
    requests = [change(str(position), **each) for position, each in enumerate(objects)]
    first, second = (
        Agent(Path("/nonexistent"), dry_run=True).grants.settle(seen(pod, *each))
        for each in (requests, chance.sample(requests, len(requests)))
    )
    bandwidths = dict.fromkeys((pod.directory, *pod.containers.values()), Bandwidth(500, 500, is_throttled=True))

    plan = plan_of(seen(pod, overrides=first, bandwidths=bandwidths, slo={"cpuBurstStrategy": {"policy": "auto"}}))

    assert first == second
    assert len({each.place for each in plan.wishes}) == len(plan.wishes)


@pytest.mark.parametrize(
    ("field", "value", "phase"),
    [
        ("device_write_bps", 65_535, "Refused"),
        ("device_write_bps", 65_536, "Applied"),
        ("device_write_iops", 7, "Refused"),
        ("device_write_iops", 8, "Applied"),
        pytest.param("device_write_iops", 0, "Applied", id="no limit"),
    ],
)
def test_a_trickle_is_refused(tmp_path, field, value, phase):
    asked = change(blkio={field: [{"device": "/dev/vda", "value": value}]})

    assert [each for each, _ in Agent(tmp_path, least_disk_bps=65_536).told(asked)[0]] == [phase]


@pytest.mark.parametrize(("version", "asked", "given"), [(1, 0, 500), (1, 900, 500), (1, 100, 100), (2, 900, 900)])
def test_no_change_lifts_the_throttle_of_the_batch_tier(agent, version, asked, given):
    blocks = [{"type": "device", "name": "/dev/vda", "ioCfg": {"readBPS": 500}}]
    slo = {"resourceQOSStrategy": {"beClass": {"blkioQOS": {"enable": True, "blocks": blocks}}}}
    pod, kernel = replica(container()), replace(KERNEL, version=version)

    override = agent.settle(change(blkio=rate("/dev/vda", asked)), pod=pod, slo=slo, kernel=kernel)

    assert [each.value for each in override.containers["app"].disks] == [given]
