"""The soak's schedule, and each of its checks with a violation planted."""

import json
from collections import Counter
from itertools import pairwise

import pytest

from koord.api import names
from tests.builders import BATCH_CPU, BE, MI, MID_CPU, batch, container, raw_pod
from tests.cluster.soak import invariants, schedule
from tests.cluster.soak.history import Step
from tests.cluster.soak.machines import Limits, Reading, Weighing

EVICTED = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
MOST = {"cluster": 2, "node": 1, "workload": 1}


def pod(
    name, node="node1", *, limits=None, labels=None, notes=None, ready=True, evicted=False, phase="Running", **spec
):
    """Its workload is its name less the last letter."""
    conditions = [{"type": "Ready", "status": str(ready)}, *([EVICTED] if evicted else [])]
    return raw_pod(
        container(limits=limits),
        name=name,
        labels={"app": name[:-1]} | (labels or {}),
        annotations={key: json.dumps(each) for key, each in (notes or {}).items()},
        metadata={"uid": name} | ({"deletionTimestamp": "now"} if evicted else {}),
        status={"phase": phase, "conditions": conditions},
        **{"schedulerName": names.SCHEDULER} | ({"nodeName": node} if node else {}) | spec,
    )


def job(target, phase="Running", at=1000):
    record = json.dumps({"pod": target, "at": at})
    metadata = {"name": f"move-{target}", "uid": f"move-{target}", "annotations": {names.MIGRATION: record}}
    return {"metadata": metadata, "spec": {"podRef": {"uid": target}}, "status": {"phase": phase}}


def steps(*changes, every=1):
    """A name in place of an object deletes that."""
    found, objects = [], {}
    for number, each in enumerate(changes):
        if isinstance(each, str):
            changed, objects = {each: objects[each]}, {key: its for key, its in objects.items() if key != each}
        else:
            changed = {each["metadata"]["uid"]: each}
            objects = objects | changed
        found.append(Step(number * every, changed, objects))
    return found


def test_a_seed_fixes_the_faults_and_their_times():
    assert schedule.plan(7, 600) == schedule.plan(7, 600) != schedule.plan(8, 600)


@pytest.mark.parametrize(("seconds", "count"), [(110, 13), (600, 20), (3600, 120)])
def test_every_fault_strikes_none_during_another_and_the_last_ends_with_the_run(seconds, count):
    for seed in range(20):
        plan = schedule.plan(seed, seconds)

        assert (len(plan), {each.fault for each in plan}) == (count, set(schedule.FAULTS))
        assert all(one.at + schedule.FAULTS[one.fault] < other.at for one, other in pairwise(plan))
        assert plan[-1].at + schedule.FAULTS[plan[-1].fault] == pytest.approx(seconds, abs=0.1)


def test_a_run_too_short_for_the_faults_is_refused():
    with pytest.raises(ValueError, match="at least 106 s"):
        schedule.plan(1, 100)


@pytest.mark.parametrize(
    ("victim", "jobs", "reason", "expected"),
    [
        pytest.param(pod("job1", labels=BE, evicted=True), [], None, (1, 0), id="a batch pod may be evicted"),
        pytest.param(pod("web1", evicted=True), [], None, (1, 1), id="a service may not"),
        pytest.param(pod("web1", evicted=True), [job("web1")], None, (0, 0), id="but for its migration"),
        pytest.param(pod("web1", evicted=True), [job("web2")], None, (1, 1), id="not another's"),
        pytest.param(pod("web1", evicted=True), [job("web1", "Pending", 0)], None, (1, 1), id="nor one that waits"),
        pytest.param(pod("web1", evicted=True), [job("web1")], "evictPodSuccess", (1, 1), id="a job is no cover"),
        pytest.param(pod("web1"), [], "evictPodFail", (1, 1), id="an attempt counts"),
        pytest.param(pod("web1"), [], "Started", (0, 0), id="another Event does not"),
    ],
)
def test_evictions(victim, jobs, reason, expected):
    events = [{"reason": reason, "involvedObject": {"uid": "web1"}}]

    verdict = invariants.no_service_is_evicted(steps(victim), steps(*jobs), events)

    assert (verdict.checks, len(verdict.violations)) == expected


@pytest.mark.parametrize(
    ("limits", "held", "agent_seconds", "expected"),
    [
        pytest.param(batch("300", "48Mi"), (300, 48 * MI), 60, (1, 0), id="limited"),
        pytest.param(batch("300", "48Mi"), (None, 48 * MI), 60, (1, 1), id="no quota"),
        pytest.param(batch("300", "48Mi"), (300, None), 60, (1, 1), id="no memory limit"),
        pytest.param(batch("300", "48Mi"), (3000, 48 * MI), 60, (1, 1), id="a quota for another period"),
        pytest.param(batch("300", "48Mi"), (None, None), None, (0, 0), id="the agent is down"),
        pytest.param(batch("300", "48Mi"), (None, None), 5, (0, 0), id="it has just returned"),
        pytest.param(batch("300", "48Mi"), (None, None), 5.1, (1, 1), id="it has had its time"),
        pytest.param({MID_CPU: "80"}, (None, None), 60, (1, 1), id="a mid pod"),
        pytest.param({MID_CPU: "80"}, (80, None), 60, (1, 0), id="a limit that it does not have"),
        pytest.param(None, (None, None), 60, (0, 0), id="an ordinary BestEffort pod"),
    ],
)
def test_limits(limits, held, agent_seconds, expected):
    readings = [Reading(1, "job1", Limits(*held), agent_seconds)]

    verdict = invariants.batch_pods_have_limits(readings, {"job1": pod("job1", limits=limits)})

    assert (verdict.checks, len(verdict.violations)) == expected


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        pytest.param([pod("web1", evicted=True)], (1, 0), id="one of three"),
        pytest.param([pod("web1", evicted=True), pod("web2", evicted=True)], (2, 1), id="two at once"),
        pytest.param([pod("web1", evicted=True), pod("web4"), pod("web2", evicted=True)], (2, 0), id="two in turn"),
        pytest.param([pod("web1", ready=False), pod("web2", evicted=True)], (1, 1), id="while another is not ready"),
        pytest.param([pod("web1", ready=False), pod("web2", ready=False)], (0, 0), id="a failure is no eviction"),
    ],
)
def test_budgets(then, expected):
    verdict = invariants.budgets_are_kept(steps(pod("web1"), pod("web2"), pod("web3"), pod("api1"), *then), {"web": 2})

    assert (verdict.checks, len(verdict.violations)) == expected


@pytest.mark.parametrize(
    ("then", "complaint"),
    [
        pytest.param([job("api2")], None, id="another workload on another node"),
        pytest.param([job("api1", "Pending")], None, id="one that waits"),
        pytest.param([job("api1")], "move 2 of the node node1", id="the same node"),
        pytest.param([job("web2", at=1010)], "move 2 of the workload web", id="the same workload"),
        pytest.param([job("api2"), job("db3")], "move 3 of the cluster", id="too many in all"),
        pytest.param([job("web1", "Succeeded"), job("web2", at=1008)], None, id="in turn"),
        pytest.param([job("web1", "Succeeded"), job("web2", at=1007)], "only 7.0 s after", id="too soon"),
    ],
)
def test_migration_limits(then, complaint):
    pods = {name: pod(name, f"node{name[-1]}") for name in ("web1", "web2", "api1", "api2", "db3")}

    violations = invariants.moves_are_limited(steps(job("web1"), *then), pods, MOST, 8).violations

    assert [complaint in each for each in violations] == ([True] if complaint else [])


def with_cpus(name, cpus, node="node1", **fields):
    return pod(name, node, notes={names.RESOURCE_STATUS: {"cpuset": cpus}}, **fields)


def with_card(name, minor, percent):
    card = {"minor": minor, "resources": {names.GPU_RATIO: str(percent)}}
    return pod(name, notes={names.DEVICE_ALLOCATED: {"gpu": [card]}})


@pytest.mark.parametrize(
    ("then", "count"),
    [
        pytest.param([with_cpus("b", "2-3")], 0, id="other CPUs"),
        pytest.param([with_cpus("b", "1-2")], 1, id="one in common"),
        pytest.param([with_cpus("b", "0-1", "node2")], 0, id="on another node"),
        pytest.param(["a", with_cpus("b", "0-1")], 0, id="once it has gone"),
        pytest.param([with_cpus("a", "0-1", phase="Failed"), with_cpus("b", "0-1")], 0, id="or ended"),
        pytest.param([with_cpus("a", "0-1", evicted=True), with_cpus("b", "0-1")], 2, id="but not while it ends"),
    ],
)
def test_pinned_cpus(then, count):
    verdict = invariants.nothing_is_given_twice(steps(with_cpus("a", "0-1"), *then), invariants.cpus_of)

    assert (verdict.checks, len(verdict.violations)) == (2, count)


@pytest.mark.parametrize(("minor", "percent", "count"), [(0, 40, 0), (0, 41, 1), (1, 100, 0)])
def test_cards(minor, percent, count):
    history = steps(with_card("a", 0, 60), pod("b", None), with_card("b", minor, percent))

    verdict = invariants.nothing_is_given_twice(history, invariants.cards_of)

    assert (verdict.checks, len(verdict.violations)) == (2, count)


def test_a_reservation_may_not_have_a_second_owner_even_after_the_first():
    def owner(name, reservation):
        return pod(name, notes={names.RESERVATION_ALLOCATED: {"name": reservation, "uid": reservation}})

    history = steps(owner("a", "one"), owner("a", "one"), owner("b", "two"), "b", owner("c", "two"))

    assert invariants.reservations_are_used_once(history) == (2, ["Reservation two went to b, c"])


@pytest.mark.parametrize(
    ("lent", "fields", "count"),
    [
        pytest.param([1000], {}, 0, id="all that is lent"),
        pytest.param([999], {}, 1, id="more"),
        pytest.param([999], {"schedulerName": "default-scheduler"}, 0, id="not by our scheduler"),
        pytest.param([1000, 1000, 600], {}, 0, id="by a figure that has only just fallen"),
        pytest.param([1000, 600, 600], {}, 1, id="by one that fell long ago"),
        pytest.param([600, 600, 600, 1000], {}, 1, id="by one that is yet to come"),
    ],
)
def test_lent_capacity(lent, fields, count):
    """The second pod is bound at 40 s, and the node has a figure for each 20 s."""

    def node(millicores):
        origin = json.dumps({"resources": {BATCH_CPU: str(millicores)}})
        return {"metadata": {"name": "node1", "uid": "node1", "annotations": {names.ORIGIN_ALLOCATABLE: origin}}}

    pods = steps(pod("a", limits=batch("600")), pod("b", limits=batch("400"), **fields), every=40)

    assert len(invariants.no_more_is_borrowed_than_lent(pods, steps(*map(node, lent), every=20)).violations) == count


def life(pid, size_at, seconds=300, leads_from=0):
    return [Weighing("koordlet", pid, age, size_at(age) * MI, age >= leads_from) for age in range(0, seconds, 3)]


@pytest.mark.parametrize(
    ("weighings", "words"),
    [
        pytest.param(life(1, lambda age: 50), {}, id="level"),
        pytest.param(life(1, lambda age: min(50, 2 * age)), {}, id="warming up"),
        pytest.param(life(1, lambda age: 90 if age == 270 else 50), {}, id="one peak"),
        pytest.param(life(1, lambda age: 60 if age > 160 else 50, leads_from=150), {}, id="a standby takes over"),
        pytest.param(life(1, lambda age: 50 + age / 25), {"grew": 1}, id="a leak"),
        pytest.param(life(1, lambda age: 50 + age / 25) + life(2, lambda age: 50), {"grew": 1}, id="and a restart"),
        pytest.param(life(1, lambda age: 50, seconds=80), {"koordlet": 1}, id="too brief to tell"),
    ],
)
def test_memory(weighings, words):
    violations = invariants.memory_is_level(weighings, ["koordlet"], 60).violations

    assert Counter(each.split()[1] for each in violations) == words
