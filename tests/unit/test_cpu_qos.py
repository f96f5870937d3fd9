import json

import pytest

from koord.api import names
from koord.api.classes import QoS
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Support
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import cpu_qos
from tests.snapshots import (
    BE_TIER,
    CAPS,
    STOCK,
    TIERS,
    batch_pod,
    guaranteed,
    resident,
    service,
    snapshot,
    write_files,
)

VENDOR, SIBLINGS = STOCK | {Support.IDENTITY}, STOCK | {Support.CORE_SCHED}
GATES = ON_BY_DEFAULT | {Gate.CORE_SCHED}
WEB, JOB = service(), batch_pod()


def qos(policy="groupIdentity", classes=("ls", "be"), **own):
    blocks = {f"{name}Class": {"cpuQOS": {"enable": True, **own.get(name, {})}} for name in classes}
    return {"resourceQOSStrategy": {"policies": {"cpuPolicy": policy}, **blocks}}


IDLE = qos(be={"schedIdle": 1})


def decide(*pods, caps=CAPS, unguarded=None, gates=GATES, **fields):
    return cpu_qos.decide(snapshot(*pods, gates=gates, **fields), caps, unguarded=unguarded)


def identity(ranking, pod):
    return next((each.amount for each in ranking.wishes if each.directory == pod.directory), None)


@pytest.mark.parametrize(
    ("slo", "supports", "gates", "mechanism", "problem"),
    [
        ({}, VENDOR | SIBLINGS, GATES, "off", ""),
        (qos(), VENDOR | SIBLINGS, GATES, "groupIdentity", ""),
        (qos(), SIBLINGS, GATES, "coreSched", ""),
        (qos("coreSched"), VENDOR | SIBLINGS, GATES, "coreSched", ""),
        (qos(), STOCK, GATES, "weight", "this kernel has no group identity"),
        (qos(), VENDOR, (), "weight", "the gate GroupIdentity is off"),
        (qos("coreSched"), VENDOR, GATES, "weight", "has no core scheduling"),
        (qos("coreSched"), SIBLINGS, ON_BY_DEFAULT, "weight", "needs the gate CoreSched"),
        (qos("coreSched"), SIBLINGS - {Support.PROCESSES}, GATES, "weight", "needs agent.hostPID"),
        (qos("other"), VENDOR, GATES, "weight", "there is no cpuPolicy"),
        (IDLE, STOCK, ON_BY_DEFAULT, "cpuIdle", ""),
        (IDLE, STOCK - {Support.IDLE}, GATES, "weight", "Linux 5.15"),
        (IDLE, STOCK, (), "weight", "CoreSched are off"),
        (qos(ls={"schedIdle": 1}), SIBLINGS, GATES, "coreSched", "only for beClass"),
    ],
)
def test_the_best_mechanism_that_the_node_has_is_chosen(slo, supports, gates, mechanism, problem):
    ranking = decide(WEB, JOB, slo=slo, supports=supports, gates=gates)

    assert (ranking.feature.mechanism, bool(ranking.feature.problem)) == (mechanism, bool(problem))
    assert problem in ranking.feature.problem
    assert bool(ranking.wishes or ranking.groups) == (mechanism not in ("off", "weight"))


def test_core_scheduling_parts_services_from_batch_work_and_the_tier_is_idle():
    ranking = decide(WEB, JOB, slo=qos("coreSched", be={"schedIdle": 1}), supports=SIBLINGS)

    assert {each: str(group) for each, group in ranking.groups.items()} == {WEB: "-expeller", JOB: ""}
    assert [each[:3] for each in ranking.wishes] == [(BE_TIER, Knob.IDLE, 1)]
    assert ranking.feature.mechanism == "coreSched+cpuIdle"


def test_the_tier_is_never_idle_without_its_guard():
    ranking = decide(slo=IDLE, unguarded="the guard is not running")

    assert (ranking.wishes, ranking.feature.problem) == ([], "cpu.idle is not set, as the guard is not running")


@pytest.mark.parametrize(
    ("pod", "rank", "group"),
    [
        pytest.param(guaranteed(qos=QoS.LSE), 1, "-expeller", id="LSE"),
        pytest.param(guaranteed(qos=QoS.LSR), 1, "-expeller", id="LSR"),
        pytest.param(service(qos=QoS.LS), 2, "-expeller", id="LS"),
        pytest.param(batch_pod(), -1, "", id="BE"),
        pytest.param(service(qos=QoS.SYSTEM), 0, None, id="SYSTEM"),
        pytest.param(guaranteed(), 1, "-expeller", id="Guaranteed"),
        pytest.param(service(qos="junk"), 2, "-expeller", id="Burstable with an unknown label"),
        pytest.param(resident("plain"), -1, "", id="BestEffort"),
        pytest.param(batch_pod(qos=QoS.LS), -1, "", id="a batch pod labelled as a service"),
        pytest.param(service(annotations={names.OPT_OUT: "true"}), None, None, id="opted out"),
        pytest.param(service(labels={names.CORE_SCHED_GROUP: "shop"}), 2, "shop-expeller", id="in a group"),
        pytest.param(service(labels={names.CORE_SCHED_POLICY: "none"}), 2, None, id="in none"),
        pytest.param(service(labels={names.CORE_SCHED_POLICY: "exclusive"}), 2, f"{WEB.uid}-expeller", id="alone"),
    ],
)
def test_every_class_has_its_place_under_both_mechanisms(pod, rank, group):
    slo = qos(classes=("lsr", "ls", "be", "system"), lsr={"groupIdentity": 1})

    groups = decide(pod, slo=slo, supports=SIBLINGS).groups

    assert identity(decide(pod, slo=slo, supports=VENDOR), pod) == rank
    assert [str(each) for each in groups.values()] == ([] if group is None else [group])


def test_a_guaranteed_pod_ranks_as_ls_while_lsr_is_not_enabled():
    plain, labelled = guaranteed("plain"), guaranteed("labelled", qos="LSR")

    ranking = decide(plain, labelled, slo=qos(), supports=VENDOR)

    assert (identity(ranking, plain), identity(ranking, labelled)) == (2, 0)


def test_no_label_gets_a_pod_into_an_exclusive_group():
    alone = service(labels={names.CORE_SCHED_POLICY: "exclusive"})
    other = service("other", labels={names.CORE_SCHED_GROUP: alone.uid})

    assert len(set(decide(alone, other, slo=qos(), supports=SIBLINGS).groups.values())) == 2


@pytest.mark.parametrize(
    ("ask", "given", "cap", "rank", "reasons"),
    [
        ({"enable": True, "groupIdentity": 1}, 2, 2, 1, []),
        ({"enable": True}, 2, -1, 2, []),
        ({"groupIdentity": 2}, 2, 2, 0, []),
        ({"enable": True, "groupIdentity": 2}, 0, 1, 1, ["AnnotationCapped"]),
        ({"enable": True, "groupIdentity": 0}, -1, -1, -1, ["AnnotationCapped"]),
        ({"enable": True, "groupIdentity": 3}, 1, 2, 1, ["AnnotationIgnored"]),
    ],
)
def test_an_ls_pod_may_ask_for_an_identity_up_to_the_cap(ask, given, cap, rank, reasons):
    pod = service(qos="LS", annotations={names.CPU_QOS: json.dumps(ask)})

    ranking = decide(pod, slo=qos(ls={"groupIdentity": given}), supports=VENDOR, caps=Caps(group_identity=cap))

    assert identity(ranking, pod) == rank
    assert [each.reason for each in (*pod.asks.notices, *ranking.notices.get(pod, ()))] == reasons


def test_asking_for_an_identity_on_a_stock_kernel_is_answered():
    pod = service(qos="LS", annotations={names.CPU_QOS: '{"enable": true}'})

    assert [each.reason for each in decide(pod, slo=qos()).notices[pod]] == ["AnnotationIgnored"]


class VendorTree:
    """A new cgroup copies its parent's identity."""

    def __init__(self, root, version):
        self.root, self.hierarchy = root, Hierarchy(root, version)
        self.switch, self.directories = root / "sys/kernel/sched_group_identity_enabled", []
        write_files(root, {self.switch: 0, self.hierarchy.file("", "cpu.bvt_warp_ns"): 0})
        self.make(*TIERS.values())

    def make(self, *directories):
        for each in directories:
            write_files(self.root, {self.hierarchy.file(each, "cpu.bvt_warp_ns"): self[each.rpartition("/")[0]]})
            self.directories.append(each)

    def start(self, *pods):
        for pod in pods:
            self.make(pod.directory, *pod.containers.values())

    def __getitem__(self, directory):
        return int(self.hierarchy.read(directory, "cpu.bvt_warp_ns"))

    def apply(self, slo, *pods):
        """Each time as an agent that has just started. Gives the names of the files written."""
        ranking = decide(*pods, slo=slo, supports=VENDOR, identity_switch=str(self.switch.parent))
        result = Writer(self.hierarchy, RestoreRecord(self.root)).apply(ranking.wishes, lambda *_: False, now=0)
        assert (result.failures, result.stuck) == ({}, {})
        return [each.file.rpartition("/")[2] for each in result.changes]


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def tree(request, tmp_path):
    tree = VendorTree(tmp_path, request.param)
    tree.start(WEB, JOB)
    return tree


def test_identities_are_written_once_and_after_the_sysctl(tree):
    written = tree.apply(qos(), WEB, JOB)

    assert (written[0], tree.switch.read_text()) == (tree.switch.name, "1\n")
    assert [tree[each] for each in TIERS.values()] == [0, 2, -1]
    assert [tree[each] for pod in (WEB, JOB) for each in (pod.directory, pod.containers["app"])] == [2, 2, -1, -1]
    assert tree.apply(qos(), WEB, JOB) == []


def test_a_host_application_gets_the_identity_of_its_class(tree):
    tree.make("host-best-effort", "host-best-effort/yarn")

    tree.apply(qos() | {"hostApplications": [{"name": "yarn", "qos": "BE"}]})

    assert tree["host-best-effort/yarn"] == -1


@pytest.mark.parametrize("is_seen", [True, False], ids=["seen by the agent", "started while it was down"])
def test_switching_off_puts_back_even_what_later_cgroups_inherited(tree, is_seen):
    late = [batch_pod("late"), service("system", qos="SYSTEM"), service("out", annotations={names.OPT_OUT: "true"})]
    tree.apply(qos(), WEB, JOB)
    tree.start(*late)
    tree.make(f"{WEB.directory}/restarted")
    if is_seen:
        tree.apply(qos(), WEB, JOB, *late)
        assert [tree[each.containers["app"]] for each in late[:2]] == [-1, 0]

    written = tree.apply({}, WEB, JOB, *late)

    assert {each: tree[each] for each in tree.directories} == dict.fromkeys(tree.directories, 0)
    assert (written[-1], tree.switch.read_text()) == (tree.switch.name, "0\n")
    assert RestoreRecord(tree.root).entries == {}
