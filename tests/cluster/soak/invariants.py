"""What must hold throughout. Each is a pure function of what was recorded, and says how much it had to check."""

import json
from collections import Counter, defaultdict
from statistics import median
from typing import NamedTuple

from koord.api import names, quantity
from koord.api.cpuset import parse_cpuset
from tests.builders import BATCH_CPU, BATCH_MEMORY, BE, MI
from tests.cluster.migration.observer import app, is_leaving, is_serving, phase, uid
from tests.cluster.placement.world import condition
from tests.cluster.soak.history import changes, latest
from tests.cluster.soak.machines import Limits

RETURN_SECONDS = 5
WARM_UP_SECONDS = 30
LEVEL_PERCENT = 10
_LAG_SECONDS = 10  # For which the scheduler may go by what a node lent before.
_AGENTS_REASONS = ("evictPodSuccess", "evictPodFail", "PodKilled")


class Verdict(NamedTuple):
    checks: int
    violations: list[str]


def name_of(found):
    return found["metadata"]["name"]


def noted(found, key):
    return json.loads(found["metadata"].get("annotations", {}).get(key, "{}"))


def amount(pod, resource):
    limits = (each.get("resources", {}).get("limits", {}) for each in pod["spec"]["containers"])
    return sum(quantity.whole(each.get(resource, 0)) for each in limits)


def is_batch(pod):
    return BE.items() <= pod["metadata"].get("labels", {}).items()


def is_evicted(pod):
    return condition(pod, "DisruptionTarget").get("reason") == "EvictionByEvictionAPI"


def evicted_without_a_job(pod_steps, job_steps):
    """By UID. Only the agent and the descheduler evict, and the latter only for a job that has started."""
    moved = {noted(each, names.MIGRATION).get("pod") for _, _, each in changes(job_steps) if _has_started(each)}
    return {uid(each): each for _, _, each in changes(pod_steps) if is_evicted(each) and uid(each) not in moved}


def _has_started(job):
    return bool(noted(job, names.MIGRATION).get("at"))


def no_service_is_evicted(pod_steps, job_steps, events):
    """An Event also shows an attempt that was refused, and the agent's taking a pod that a job wanted too."""
    pods = latest(pod_steps)
    told = {each["involvedObject"].get("uid") for each in events if each.get("reason") in _AGENTS_REASONS}
    victims = evicted_without_a_job(pod_steps, job_steps) | {key: pods[key] for key in told & pods.keys()}
    services = sorted(name_of(each) for each in victims.values() if not is_batch(each))
    return Verdict(len(victims), [f"the agent evicted, or tried to evict, the service {each}" for each in services])


def lapses(readings, pods):
    """The readings of pods on lent resources, each with whether the pod could use more than its limits."""
    pairs = ((BATCH_CPU, names.MID.cpu), (BATCH_MEMORY, names.MID.memory))
    due = {key: Limits(*(sum(amount(each, its) for its in pair) for pair in pairs)) for key, each in pods.items()}
    for each in readings:
        if any(limits := due.get(each.pod, ())):
            both = zip(each.limits, limits, strict=True)
            yield each, any(limit and (held is None or held > limit) for held, limit in both)


def batch_pods_have_limits(readings, pods):
    checks, late = 0, defaultdict(list)
    for each, is_lapse in lapses(readings, pods):
        if each.agent_seconds is not None and each.agent_seconds > RETURN_SECONDS:
            checks += 1
            late[each.pod] += [each] if is_lapse else []
    return Verdict(
        checks,
        [
            f"from {its[0].at:.1f} to {its[-1].at:.1f} s, {name_of(pods[key])} ran with {its[0].limits}, "
            f"though its agent had been up for {its[0].agent_seconds:.1f} s, "
            f"and had waited {its[0].starved_seconds:.1f} s for a CPU to start on"
            for key, its in late.items()
            if its
        ],
    )


def budgets_are_kept(pod_steps, floors):
    """Whoever ends a serving replica, and however, must leave its workload's floor."""
    checks, violations = 0, []
    for step, before, after in changes(pod_steps):
        if app(after) in floors and is_serving(before) and is_leaving(after):
            checks += 1
            left = sum(app(each) == app(after) and is_serving(each) for each in step.objects.values())
            if left < floors[app(after)]:
                violations.append(f"at {step.at:.1f} s, ending {name_of(after)} left {left} of {app(after)} serving")
    return Verdict(checks, violations)


def moves_are_limited(job_steps, pods, most, seconds_between):
    def scopes(job):
        moved = pods[job["spec"]["podRef"]["uid"]]
        return {("cluster", "all"), ("node", moved["spec"].get("nodeName")), ("workload", app(moved))}

    checks, violations, started_at = 0, [], {}
    for step, before, after in changes(job_steps):
        if phase(after) == "Running" and phase(before) != "Running":
            checks += 1
            running = Counter(its for each in step.objects.values() if phase(each) == "Running" for its in scopes(each))
            start = f"at {step.at:.1f} s, {name_of(after)} started"
            over = sorted(each for each in scopes(after) if running[each] > most[each[0]])
            violations += (f"{start} as move {running[each]} of the {' '.join(each)}" for each in over)
            workload, at = app(pods[after["spec"]["podRef"]["uid"]]), noted(after, names.MIGRATION)["at"]
            if (gap := abs(at - started_at.get(workload, 0))) < seconds_between - 0.1:
                violations.append(f"{start} only {gap:.1f} s after the last move of {workload}")
            started_at[workload] = at
    return Verdict(checks, violations)


def _binds(pod_steps):
    """Each pod as it is first seen on a node, with those that then hold anything there, itself among them."""
    for step, before, after in changes(pod_steps):
        if (node := after["spec"].get("nodeName")) and "nodeName" not in before["spec"] and _is_live(after):
            there = (each for each in step.objects.values() if each["spec"].get("nodeName") == node)
            yield f"at {step.at:.1f} s, with {name_of(after)} on {node},", step.at, after, list(filter(_is_live, there))


def _is_live(pod):
    return phase(pod) not in ("Succeeded", "Failed")


def cpus_of(pod):
    return dict.fromkeys(parse_cpuset(noted(pod, names.RESOURCE_STATUS).get("cpuset", "")), 100)


def cards_of(pod):
    cards = noted(pod, names.DEVICE_ALLOCATED).get("gpu", ())
    return {each["minor"]: int(each["resources"][names.GPU_RATIO]) for each in cards}


def nothing_is_given_twice(pod_steps, shares_of):
    """`shares_of` gives a pod's percentage of each CPU, or of each card."""
    checks, violations = 0, []
    for when, _, new, there in _binds(pod_steps):
        if own := shares_of(new):
            checks += 1
            given = sum((Counter(shares_of(each)) for each in there), Counter())
            violations += (f"{when} {given[each]}% of number {each} is given out" for each in own if given[each] > 100)
    return Verdict(checks, violations)


def reservations_are_used_once(pod_steps):
    """All of the run's Reservations are for a single use."""
    owners = defaultdict(set)
    for each in latest(pod_steps).values():
        if (drawn := noted(each, names.RESERVATION_ALLOCATED)) and "nodeName" in each["spec"]:
            owners[drawn["name"], drawn["uid"]].add(name_of(each))
    shared = (
        f"Reservation {name} went to {', '.join(sorted(its))}" for (name, _), its in owners.items() if len(its) > 1
    )
    return Verdict(len(owners), list(shared))


def lent_by(node, resource):
    return quantity.whole(noted(node, names.ORIGIN_ALLOCATABLE).get("resources", {}).get(resource, 0))


def no_more_is_borrowed_than_lent(pod_steps, node_steps):
    """By the formula's figure, as a node advertises whatever its pods hold. A pod that names its node is not asked."""

    def lent(node, resource, at):
        states = [(step.at, each) for step, _, each in changes(node_steps) if name_of(each) == node]
        earlier = [each for when, each in states if when < at - _LAG_SECONDS][-1:]
        return max(
            lent_by(each, resource)
            for each in earlier + [its for when, its in states if abs(when - at) <= _LAG_SECONDS]
        )

    checks, violations = 0, []
    for when, at, new, there in _binds(pod_steps):
        placed = [each for each in there if each["spec"].get("schedulerName") == names.SCHEDULER]
        for resource in (each for each in (*names.BATCH, *names.MID) if new in placed and amount(new, each)):
            checks += 1
            held, most = sum(amount(each, resource) for each in placed), lent(new["spec"]["nodeName"], resource, at)
            violations += [f"{when} pods hold {held} of {resource}, and it lends {most}"] if held > most else []
    return Verdict(checks, violations)


def lives(weighings, least_seconds):
    """Each process that lived so long once warm, with those seconds, and its bytes in their first and last third."""
    by_process, began = defaultdict(list), {}
    for each in weighings:
        key = each.program, each.pid, each.leads  # A standby holds nothing, so one that takes over warms up again.
        if each.age_seconds >= began.setdefault(key, each.age_seconds) + WARM_UP_SECONDS:
            by_process[key].append(each)
    for (program, *_), its in sorted(by_process.items()):
        if (seconds := its[-1].age_seconds - its[0].age_seconds) >= least_seconds and (third := len(its) // 3):
            yield program, seconds, *(median(each.bytes for each in part) for part in (its[:third], its[-third:]))


def memory_is_level(weighings, programs, least_seconds):
    """A restart would hide a leak, so each process is compared only with itself."""
    found = list(lives(weighings, least_seconds))
    brief = sorted(set(programs) - {program for program, *_ in found})
    grown = (
        f"{program} grew from {early / MI:.1f} to {late / MI:.1f} MiB in {seconds:.0f} s"
        for program, seconds, early, late in found
        if 100 * late > (100 + LEVEL_PERCENT) * early
    )
    return Verdict(len(found), [*grown, *(f"no {each} lived long enough to tell" for each in brief)])
