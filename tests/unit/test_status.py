import pytest

from koord.api import names
from koord.api.core import ConfigMap
from koord.api.lifecycle import Phase
from koord.api.selector import LabelSelector
from koordctl.status.overview import Scope
from koordctl.status.reports import Suppression
from nodeagent.strategies import suppress
from nodeagent.strategies.adaptive import Allowance
from tests import snapshots
from tests.builders import GI, MID_CPU, MID_MEMORY, batch
from tests.overviews import (
    agent,
    borrower,
    deployment,
    event,
    held_to,
    job,
    lease,
    load,
    node,
    report,
    seen,
    settings,
)


def test_each_figure_has_its_own_source():
    lends = batch("3500", "40Gi") | {MID_CPU: "700", MID_MEMORY: "7Gi"}
    pods = [load({"cpu": "1", "memory": "5Gi"}), borrower(500), load({MID_CPU: "200"}, name="mid", priority=7500)]

    (shown,) = seen(nodes=[node(lends=lends)], pods=pods).as_json()["nodes"]

    # Offered: 60% of 10 cores, less 2 for the system, and the requests of the pods that are not measured yet.
    assert shown["cpu"] == {
        "capacity": 10_000,
        "requested": 1000,
        "used": 2000,
        "lent": 3500,
        "borrowed": 500,
        "offered": 2800,
        "midLent": 700,
        "midBorrowed": 200,
    }
    assert [shown["memory"][each] // GI for each in ("requested", "used", "lent", "borrowed")] == [5, 20, 40, 1]
    assert (shown["reason"], shown["flags"]) == ("Lending", [])


def test_the_total_leaves_out_only_what_is_unknown():
    total = seen(nodes=[node("a"), node("b"), node("c")], reports=[report("a"), report("b", cpu="3")]).as_json()[
        "total"
    ]

    assert (total["nodes"], total["cpu"]["capacity"], total["cpu"]["used"]) == (3, 30_000, 5000)
    assert {flag: count for flag, count in total["flags"].items() if count} == {"unmeasured": 1}


@pytest.mark.parametrize(
    ("facts", "flags"),
    [
        pytest.param({"reports": [report(age=180)]}, [], id="three intervals may pass"),
        pytest.param({"reports": [report(age=181)]}, ["silent"], id="but no more"),
        pytest.param({"reports": [report(age=30, interval=5)]}, [], id="half a minute may always pass"),
        pytest.param({"reports": [report(age=-181)]}, ["silent"], id="a report from the future"),
        pytest.param({"reports": []}, ["unmeasured"], id="no report yet"),
        pytest.param({"reports": None}, [], id="reports that may not be read"),
        pytest.param({"reports": [], "addon": {"phase": Phase.ABSENT}}, [], id="no addon"),
        pytest.param({"reports": [], "addon": {"marker": ConfigMap(data={"agent": "false"})}}, [], id="no agents"),
        pytest.param({"reports": [report(cpu="much")]}, ["unmeasured", "misconfigured"], id="a bad report"),
        pytest.param({"reports": [report(memory="89Gi")]}, [], id="warm"),
        pytest.param({"reports": [report(memory="90Gi")]}, ["hot"], id="hot"),
        pytest.param({"nodes": [node(lends={})]}, ["unpublished"], id="the manager has not acted"),
        pytest.param({"nodes": [node(lends={})], "addon": {"settings": settings("{}")}}, [], id="lending is off"),
        pytest.param({"pods": [borrower(4000)]}, [], id="all that is offered is borrowed"),
        pytest.param({"pods": [borrower(4001)]}, ["overdrawn"], id="more than that is"),
        pytest.param({"reports": [report(features=held_to(10_000))]}, [], id="held to the whole node"),
        pytest.param({"reports": [report(features=held_to(500))], "pods": [borrower(500)]}, ["suppressed"], id="held"),
        pytest.param(
            {"reports": [report(features=held_to(499))], "pods": [borrower(500)]},
            ["starved", "suppressed"],
            id="held to less than is borrowed",
        ),
        pytest.param(
            {
                "nodes": [node(annotations={names.CPU_NORMALIZATION_RATIO: "2"})],
                "reports": [report(features=held_to(250))],
                "pods": [borrower(500)],
            },
            ["suppressed"],
            id="fast cores count for more",
        ),
        pytest.param({"events": [event(age=600)], "pods": [agent()]}, ["evicting"], id="an eviction"),
        pytest.param({"events": [event(age=601)], "pods": [agent()]}, [], id="an old one"),
        pytest.param({"events": [event("WouldEvict")], "pods": [agent()]}, [], id="one that was only observed"),
        pytest.param({"reports": [report(features=[{"problem": "no cpuset"}])]}, ["misconfigured"], id="the kernel"),
        pytest.param({"nodes": [node(annotations={names.COLOCATION_STRATEGY: "{"})]}, ["misconfigured"], id="its own"),
    ],
)
def test_flags(facts, flags):
    assert list(seen(**facts).nodes[0].flags) == flags


@pytest.mark.parametrize(
    ("policy", "allowance", "millicores"),
    [
        ("cpuset", None, 3000),
        ("cfsQuota", None, 2500),
        ("adaptive", Allowance(4, why="web kept waiting"), 4000),
        ("adaptive", Allowance(3, is_capped=True, why="web kept waiting"), 2500),
        ("adaptive", Allowance(8, why="services have stopped waiting for CPU"), None),
        pytest.param("adaptive", Allowance(6), None, id="all that are not reserved"),
        pytest.param("adaptive", None, None, id="no decision yet"),
    ],
)
def test_suppression_is_read_from_the_agents_own_words(policy, allowance, millicores):
    slo = snapshots.thresholds(cpuSuppressThresholdPercent=50, cpuSuppressPolicy=policy)
    given = snapshots.snapshot(snapshots.service(), slo=slo, cpus=8, use=snapshots.use(1500))

    found = Suppression.of(suppress.decide(given, suppress.OFF, allowance).feature)

    assert (found and found.millicores) == millicores


def test_an_agent_that_only_observes_suppresses_nothing():
    assert report(features=[held_to(100)[0] | {"mechanism": "cfsQuota (observing)"}]).suppression is None


def test_nodes_that_need_attention_come_first():
    reports = [report("a"), report("b", features=held_to(100)), report("c", cpu="9"), report("d", age=500), report("e")]

    assert [each.name for each in seen(nodes=list(map(node, "edcba")), reports=reports).nodes] == list("dcbae")


@pytest.mark.parametrize(
    "facts",
    [
        {"pods": None},
        {"reports": None},
        {"nodes": None},
        {"addon": {"settings": None}},
        {"addon": {"settings": settings("{")}},
        {"addon": {"phase": Phase.PAUSED}},
    ],
)
def test_without_all_that_the_formula_reads_it_is_not_guessed_at(facts):
    (shown,) = seen(**facts).nodes

    assert (shown.reason, shown.figures.offered) == (None, None)


@pytest.mark.parametrize(
    ("workload", "its_lease", "leader", "problem"),
    [
        (deployment(), lease(age=25), "koord-manager-5d9c7b-x2x8k", None),
        (deployment(), lease(age=26), None, "no replica has led since 2030-03-17T17:46:14Z"),
        (deployment(), lease(holder=""), None, "no replica leads"),
        (deployment(ready=1), lease(), "koord-manager-5d9c7b-x2x8k", "1 of 2 pods are ready"),
        (deployment(ready=0, wanted=0), lease(holder="a"), "a", "it has no pods"),
    ],
)
def test_components(workload, its_lease, leader, problem):
    (manager,) = seen(addon={"workloads": [workload], "leases": [its_lease]}).components

    assert (manager.leader, list(manager.problems)) == (leader, [problem] if problem else [])


def test_evictions_are_the_latest_first_and_none_repeats_a_job():
    moved = "Eviction from b by LowNodeLoad: it is hot"
    events = [event(name="old", age=3601), event(name="first", age=3600, on="gone"), event("evictPodFail", "last")]
    events += [event("Descheduled", "web", message=moved), event("Descheduled", "db", age=5, message=moved)]

    found = seen(events=events, pods=[agent()], jobs=[job("web")]).evictions

    assert [(each.pod, each.node, each.outcome) for each in found] == [
        ("default/last", "a", "Refused"),
        ("default/db", "b", "Descheduled"),
        ("default/first", None, "Evicted"),
    ]


def test_a_migration_under_way_comes_first_however_old():
    found = seen(jobs=[job("done"), job("old", age=3601), job("slow", "Running", age=9000)]).migrations

    assert [(each.pod, each.node, each.target) for each in found] == [
        ("default/slow", "a", "b"),
        ("default/done", "a", "b"),
    ]


@pytest.mark.parametrize(
    ("scope", "nodes", "evicted", "moves"),
    [
        (Scope(selector=LabelSelector.parse("zone=x")), "a", ["default/job"], 1),
        (Scope(selector=LabelSelector.parse("!zone")), "bc", ["shop/job"], 1),
        (Scope(names=frozenset("c")), "c", ["shop/job"], 0),
        (Scope(namespace="shop"), "abc", ["shop/job"], 0),
    ],
)
def test_a_scope_narrows_the_activity_too(scope, nodes, evicted, moves):
    found = seen(
        scope,
        nodes=[node("a", labels={"zone": "x"}), node("b"), node("c")],
        pods=[agent("a"), agent("c")],
        events=[event(on="a"), event(on="c", namespace="shop")],
        jobs=[job()],
    )

    assert [each.name for each in sorted(found.nodes, key=lambda each: each.name)] == list(nodes)
    assert ([each.pod for each in found.evictions], len(found.migrations)) == (evicted, moves)


def test_the_totals_use_is_a_share_of_the_nodes_that_are_measured():
    total = seen(nodes=[node("a"), node("b"), node("c")], reports=[report("a", cpu="9")]).total

    assert total.share("used", "millicores") == 0.9


def test_a_request_beyond_any_float_is_still_shown():
    assert seen(pods=[load({"cpu": "1e400"})]).total.share("requested", "millicores") > 1


@pytest.mark.parametrize(("sees_workloads", "lacking"), [(True, ["webhook"]), (False, [])])
def test_a_component_that_is_on_and_has_no_workload_is_a_problem(sees_workloads, lacking):
    marker = ConfigMap(data={"manager": "true", "webhook": "true", "agent": "false"})

    found = seen(addon={"workloads": [deployment()], "marker": marker, "sees_workloads": sees_workloads}).components

    assert [each.name for each in found if each.problems] == lacking
