import json
import signal
import subprocess
from dataclasses import dataclass, field

import pytest

from koord.kube.errors import ApiError, UnreachableError
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.control.evictor import Evictor, Manners
from nodeagent.facts.snapshot import Moment
from nodeagent.gates import Gate
from tests.builders import BATCH_MEMORY, GI, node
from tests.snapshots import batch_pod, node_facts, snapshot, thresholds, use, write_files

A, B = batch_pod("a"), batch_pod("b")
BUDGET = ApiError(429, "it would violate the pod's disruption budget")


@dataclass(frozen=True)
class Api:
    """Stands in for the client and the recorder."""

    timeout: float = 30
    dry_run: bool = False
    refusals: dict = field(default_factory=dict)
    asked: list = field(default_factory=list)
    evicted: dict = field(default_factory=dict)  # With its grace period.
    events: list = field(default_factory=list)

    def evict(self, pod, *, grace_seconds):
        self.asked.append(pod.name)
        if pod.name in self.refusals:
            raise self.refusals[pod.name]
        if not self.dry_run:
            self.evicted[pod.name] = grace_seconds

    def emit(self, about, notice):
        self.events.append((about.name, notice.reason))


@pytest.fixture
def api():
    return Api()


@pytest.fixture
def start(api, tmp_path):
    return lambda **manners: Evictor(api, api, Hierarchy(tmp_path, 2), Manners(**manners), started_at=0)


def short_of_memory(evictor, now, *pods, age=0):
    """At 80% against a threshold of 70%. Any one pod frees enough, and the first the most."""
    figures = use(0, 80 * GI, pods={each: (0, (20 - number) * GI) for number, each in enumerate(pods)})
    given = snapshot(*pods, slo=thresholds(), facts=node_facts(memory=100 * GI), use=figures, at=now - age)
    evictor.act(given, node(), now=now)


def starving(evictor, now, pod):
    slo = thresholds(cpuEvictBESatisfactionLowerPercent=35, cpuEvictBESatisfactionUpperPercent=60)
    evictor.act(snapshot(pod, slo=slo, use=use(), recent=(Moment(now, 0, 0, 100, 1000, 100),), at=now), node(), now=now)


@pytest.fixture
def process_of_a(tmp_path):
    with subprocess.Popen(["sleep", "60"]) as process:
        write_files(tmp_path, {f"{A.containers['app']}/cgroup.procs": process.pid})
        yield process
        process.kill()


def test_a_pod_that_its_budget_protects_survives_and_the_next_goes(api, start, process_of_a):
    api.refusals["a"], evictor = BUDGET, start()

    short_of_memory(evictor, 0, A, B)

    assert api.events == [("a", "evictPodFail"), ("b", "evictPodSuccess")]
    assert (list(api.evicted), process_of_a.poll()) == (["b"], None)
    assert (evictor.counts, evictor.recent) == ({"BEMemoryEvict": 1}, {("BEMemoryEvict", "default", "b"): 1})


def test_a_refusal_is_reported_once_and_tried_again_every_five_seconds(api, start, process_of_a):
    api.refusals["a"], evictor = BUDGET, start()

    for second in range(11):
        short_of_memory(evictor, second, A)

    assert (api.asked, process_of_a.poll()) == (["a"] * 3, None)
    assert api.events == [("a", "evictPodFail"), ("node1", "NothingToEvict")]


def test_only_when_asked_to_it_kills_what_it_may_not_evict(api, start, process_of_a):
    api.refusals["a"] = BUDGET

    short_of_memory(start(kills_when_refused=True), 0, A)

    assert process_of_a.wait(5) == -signal.SIGKILL
    assert api.events == [("a", "evictPodFail"), ("a", "PodKilled")]


def test_nothing_is_killed_while_another_pod_can_be_evicted_or_for_cpu(api, start, process_of_a):
    api.refusals["a"] = BUDGET

    short_of_memory(start(kills_when_refused=True), 0, A, B)
    starving(start(kills_when_refused=True), 20, A)

    assert ("a", "PodKilled") not in api.events
    assert process_of_a.poll() is None


def test_an_unreachable_server_is_asked_once_a_round(api, start):
    api.refusals["a"] = UnreachableError("no answer")

    short_of_memory(start(), 0, A, B)

    assert api.asked == ["a"]


@pytest.mark.parametrize(("own", "given"), [(30, 5), (2, 2)])
def test_a_pod_evicted_for_memory_gets_a_short_grace_period(api, start, own, given):
    short_of_memory(start(), 0, batch_pod(terminationGracePeriodSeconds=own))

    assert api.evicted == {"job": given}


@pytest.mark.parametrize(("later", "evicted"), [(3.9, ["a"]), (4, ["a", "b"])])
def test_memory_has_four_seconds_to_settle(api, start, later, evicted):
    evictor = start()

    short_of_memory(evictor, 0, A, B)
    short_of_memory(evictor, later, B)

    assert list(api.evicted) == evicted


def test_cpu_has_twenty_seconds_after_the_start_and_after_each_eviction(api, start):
    evictor = start()

    for now, name in ((19.9, "a"), (20, "b"), (39.9, "c"), (40, "d")):
        starving(evictor, now, batch_pod(name))

    assert api.evicted == {"b": None, "d": None}


def test_no_other_pod_goes_while_the_victim_is_still_ending(api, start):
    evictor = start()

    for second in range(30):
        short_of_memory(evictor, second, A, B)

    assert api.asked == ["a"]


@pytest.mark.parametrize(("age", "asked"), [(2.5, ["a"]), (2.6, [])])
def test_a_snapshot_that_waited_too_long_evicts_nothing(api, start, age, asked):
    short_of_memory(start(), 10, A, age=age)

    assert api.asked == asked


def test_observing_only_it_says_once_whom_it_would_evict(api, start):
    evictor = start(observe_only=True)

    for second in range(10):
        short_of_memory(evictor, second, A, B)

    assert (api.evicted, evictor.counts, api.events) == ({}, {}, [("a", "WouldEvict")])


def test_observing_only_it_never_kills(api, start, process_of_a):
    api.refusals["a"] = BUDGET

    short_of_memory(start(observe_only=True, kills_when_refused=True), 0, A)

    assert ("a", "PodKilled") not in api.events
    assert process_of_a.poll() is None


def test_the_names_of_evicted_pods_do_not_pile_up(start):
    evictor = start()

    for number in range(300):
        short_of_memory(evictor, 4 * number, batch_pod(f"job{number}"))

    assert (evictor.counts["BEMemoryEvict"], len(evictor.recent)) == (300, 256)


def overbooked(evictor, now):
    """The node advertises the 1Gi that the pod holds, and lends half of it."""
    pod = batch_pod("a", labels={"koordinator.sh/eviction-enabled": "true"})
    origin = {"node.koordinator.sh/originExtendedAllocatable": json.dumps({"resources": {BATCH_MEMORY: "512Mi"}})}
    facts = node_facts(allocatable={BATCH_MEMORY: "1Gi"}, annotations=origin)
    slo = thresholds(memoryAllocatableEvictThresholdPercent=110, allocatableEvictPriorityThreshold=5999)
    given = snapshot(
        pod, slo=slo, facts=facts, gates=[Gate.MEMORY_ALLOCATABLE_EVICT], use=use(pods={pod: (0, 1)}), at=now
    )
    evictor.act(given, node(), now=now)


def test_overbooking_goes_by_what_is_lent_waits_for_the_manager_and_cuts_no_grace_period(api, start):
    evictor = start()

    overbooked(evictor, 19)
    assert api.evicted == {}
    overbooked(evictor, 20)

    assert api.evicted == {"a": None}


def test_overbooking_never_kills(api, start, process_of_a):
    api.refusals["a"] = BUDGET

    overbooked(start(kills_when_refused=True), 20)

    assert api.events == [("a", "evictPodFail"), ("node1", "NothingToEvict")]


def test_a_pod_that_was_evicted_for_cpu_and_then_leaks_loses_its_long_grace_period(api, start):
    evictor = start()
    starving(evictor, 20, A)
    assert api.evicted == {"a": None}

    short_of_memory(evictor, 21, A, B)

    assert api.evicted == {"a": 5}


def test_a_pod_that_does_not_begin_to_end_is_evicted_again(api, start):
    evictor = start()

    for now in (0, 29, 30):
        short_of_memory(evictor, now, A)

    assert api.asked == ["a", "a"]


def test_a_node_that_hovers_at_the_threshold_says_once_that_it_has_nothing_to_evict(api, start):
    evictor = start()

    for now in range(10):
        short_of_memory(evictor, now, age=now % 2 * 60)

    assert api.events == [("node1", "NothingToEvict")]
