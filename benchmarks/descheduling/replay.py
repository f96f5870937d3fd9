"""Each job of a trace is one pod on 12 nodes of 16 cores and 64 GiB, from a random placement.

The planner sees only the past: a report has the five minutes that ended last. A move takes a minute.
"""

from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from benchmarks.descheduling.world import HIGH, INTERVAL_SECONDS, World, config
from controllers.descheduler.config.document import Config
from controllers.descheduler.facts.memory import EMPTY
from controllers.descheduler.planning.plan import Move
from controllers.descheduler.planning.round import plan_round
from koord.api.amounts import ZERO, Amounts
from koordctl.recommend import trace as traces

Trace = dict[str, list[Amounts]]

NODES = [f"node-{number:02}" for number in range(12)]
SIZE = Amounts(16_000, 64 * 2**30)
SAMPLE_SECONDS, TICK_SECONDS = 300, 60
_START = 1_000_000_000
_REQUESTS = Amounts(100, 2**27)  # The trace has none.


class Outcome(NamedTuple):
    hot_node_hours: float
    moves: int


def read(path: Path) -> Trace:
    given = traces.read(str(path))
    samples = {
        name: {int(at) // SAMPLE_SECONDS: Amounts(round(cpu), memory) for at, cpu, memory in given.samples(name)}
        for name in given.workloads()
    }
    length = 1 + max(max(each) for each in samples.values())
    return {name: [its.get(step, ZERO) for step in range(length)] for name, its in samples.items()}


def replay(trace: Trace, seed: int, settings: Config | None) -> Outcome:
    chance, world, memory = Random(seed), World(), EMPTY
    for node in NODES:
        world.node(node, SIZE)
    for job in trace:
        world.workload(job, "trace", 1)
    pods = {job: world.pod(f"trace/{job}", job, chance.choice(NODES), _REQUESTS, born=0) for job in trace}
    hot_ticks, moves, under_way = 0, 0, list[Move]()
    for seconds in range(0, len(next(iter(trace.values()))) * SAMPLE_SECONDS, TICK_SECONDS):
        now, step = _START + seconds, seconds // SAMPLE_SECONDS
        for move in under_way:
            world.cluster.see_pod(move.pod, None)
            moves += 1
            job = move.workload
            pods[job] = world.pod(f"trace/{job}-{moves}", job, move.target, _REQUESTS, born=now)
        under_way, loads = [], dict.fromkeys(NODES, ZERO)
        for job, pod in pods.items():
            loads[pod.node] += trace[job][step]
        hot_ticks += sum(
            100 * each.millicores > HIGH * SIZE.millicores or 100 * each.bytes > HIGH * SIZE.bytes
            for each in loads.values()
        )
        if settings and step and seconds % INTERVAL_SECONDS == 0:
            for node in NODES:
                world.report(
                    node, {pod.key: trace[job][step - 1] for job, pod in pods.items() if pod.node == node}, now=now
                )
            plan = plan_round(world.cluster, settings, memory, now=now)
            memory = memory.after_round(plan.streaks, now=now)
            memory = memory.after_moves(((each.workload, now, each.turns) for each in plan.moves), now=now)
            under_way = plan.moves
    return Outcome(hot_ticks * TICK_SECONDS / 3600, moves)


def run(path: Path, seeds: range) -> bool:
    """Every job has one replica, which by default would never move."""
    trace, settings = read(path), config({"skipCheckExpectedReplicas": True}, {})
    print(f"{len(trace)} jobs. Hot node-hours without the descheduler, and with it:")
    cuts = []
    for seed in seeds:
        without, within = replay(trace, seed, None), replay(trace, seed, settings)
        cuts.append(1 - within.hot_node_hours / without.hot_node_hours if without.hot_node_hours else 1.0)
        figures = f"{without.hot_node_hours:.1f} and {within.hot_node_hours:.1f}"
        print(f"seed {seed}: {figures}, {cuts[-1]:.1%} fewer, in {within.moves} moves", flush=True)
    print(f"median {median(cuts):.1%} fewer, and at worst {min(cuts):.1%}")
    return min(cuts) >= 0.8
