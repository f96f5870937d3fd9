"""Every feature, pods that churn, and faults in a seeded order: `make soak [SEED=N] [SECONDS=N]`."""

import os
import secrets
from collections import Counter
from dataclasses import replace
from statistics import fmean

import pytest

from koord.api import names
from koord.api.core import Event
from tests.builders import MI
from tests.cluster.actions import make_namespace
from tests.cluster.migration.observer import phase
from tests.cluster.placement.world import condition
from tests.cluster.soak import invariants, schedule, setting
from tests.cluster.soak.history import changes, latest
from tests.cluster.soak.machines import DAEMONS
from tests.cluster.soak.run import Run
from tests.support import get

pytestmark = pytest.mark.real_nodes

CONVERGENCE_SECONDS = 60


def verdicts_on(run, events, least_life_seconds):
    steps, jobs, pods = list(run.pods.steps), list(run.jobs.steps), latest(run.pods.steps)
    moves = invariants.moves_are_limited(jobs, pods, setting.MOST_MOVES, setting.SECONDS_BETWEEN_MOVES)
    return {
        "the agent evicts no service": invariants.no_service_is_evicted(steps, jobs, events),
        "batch pods have their limits": invariants.batch_pods_have_limits(run.readings, pods),
        "disruption budgets are kept": invariants.budgets_are_kept(steps, setting.FLOORS),
        "migration limits are kept": moves,
        "no CPU is given twice": invariants.nothing_is_given_twice(steps, invariants.cpus_of),
        "no card is given twice": invariants.nothing_is_given_twice(steps, invariants.cards_of),
        "no Reservation is used twice": invariants.reservations_are_used_once(steps),
        "no more is borrowed than lent": invariants.no_more_is_borrowed_than_lent(steps, list(run.nodes.steps)),
        "memory is level": invariants.memory_is_level(run.weighings, DAEMONS, least_life_seconds),
    }


def proofs_of(run, events):
    """That each promise was put to the test. None may be 0."""
    pods, jobs = latest(run.pods.steps), latest(run.jobs.steps).values()
    victims = invariants.evicted_without_a_job(run.pods.steps, run.jobs.steps).values()
    reasons = Counter(each.get("reason") for each in events)
    waits = {
        invariants.name_of(each): each["status"]["reason"] for _, _, each in changes(run.jobs.steps) if _waits(each)
    }
    moved = [each for each in jobs if phase(each) == "Succeeded"]
    unready = (each for _, _, each in changes(run.nodes.steps) if condition(each, "Ready").get("status") == "Unknown")
    advice = get("recommendations.autoscaling.alibabacloud.com", "--all-namespaces")["items"]
    return {
        "faults": len(run.struck),
        "real nodes that went NotReady": len({invariants.name_of(each) for each in unready} & {"node2"}),
        "pods": sum(each["metadata"]["namespace"] == run.world.namespace for each in pods.values()),
        "batch and mid pods whose cgroups were read": len(
            {each.pod for each, _ in invariants.lapses(run.readings, pods)}
        ),
        "of those, found unlimited while their agent was down": len(
            {
                each.pod
                for each, is_lapse in invariants.lapses(run.readings, pods)
                if is_lapse and not each.agent_seconds
            }
        ),
        "batch pods that the agent evicted": sum(map(invariants.is_batch, victims)),
        "evictions that a budget refused it": reasons["evictPodFail"],
        "times that only services were left to it": reasons["NothingToEvict"],
        "migrations": len(moved),
        "of those, planned by a round": sum(names.EVICT_TRIGGER in each["metadata"]["annotations"] for each in moved),
        "jobs that a limit held back": len(waits),
        "workloads with advice": sum("recommendResources" in each.get("status", {}) for each in advice),
    }


def _waits(job):
    return job.get("status", {}).get("reason") == "WaitForLimit"


def show(run, proofs, verdicts, least_life_seconds):
    rows = [f"{count:7}  {title}" for title, count in proofs.items()]
    for title, (checks, violations) in verdicts.items():
        rows += [
            f"{checks:7}  checks that {title}: {len(violations)} failed",
            *(f"{'':9}! {each}" for each in violations),
        ]
    rows += (
        f"{'':9}{program}: {early / MI:.1f} MiB, then {late / MI:.1f} MiB, over {seconds:.0f} s"
        for program, seconds, early, late in invariants.lives(run.weighings, least_life_seconds)
    )
    lapses = invariants.lapses(run.readings, latest(run.pods.steps))
    slowest = max((each.agent_seconds or 0 for each, is_lapse in lapses if is_lapse), default=0)
    rows.append(f"The last that a pod was seen without limits was {slowest:.1f} s after its agent's process began.")
    rows.append(f"The watch of pods had to list again {run.pods.lists - 1} times.")
    rows.append(
        f"The host's load was {fmean(run.loads):.1f} on {os.cpu_count()} CPUs, and at most {max(run.loads):.1f}."
    )
    print("", *rows, sep="\n")


def test_through_every_fault_each_promise_holds_and_afterwards_all_comes_to_rest(client):
    seed = int(os.environ.get("SOAK_SEED") or secrets.randbelow(10**6))
    seconds = int(os.environ.get("SOAK_SECONDS") or 600)
    plan, least_life_seconds = schedule.plan(seed, seconds), seconds / 10
    print(f"\nTo have these faults again: make soak SEED={seed} SECONDS={seconds}")

    run = Run(replace(client, timeout=15), make_namespace(), seed)  # It all goes with the sandbox.
    rest_seconds, amiss = run.go(plan)
    events = list(client.each_whole(Event.KIND))
    proofs, verdicts = proofs_of(run, events), verdicts_on(run, events, least_life_seconds)
    show(run, proofs, verdicts, least_life_seconds)
    print(f"{'It had not come' if amiss else 'It came'} to rest {rest_seconds:.1f} s after the last fault.")

    assert {title: each.violations for title, each in verdicts.items() if each.violations} == {}
    assert amiss == []
    assert rest_seconds <= CONVERGENCE_SECONDS
    counts = proofs | {title: each.checks for title, each in verdicts.items()}
    assert [title for title, count in counts.items() if not count] == [], "the run proved nothing about these"
