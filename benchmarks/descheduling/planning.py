"""One round on a large cluster, with nothing left over from an earlier one.

Each node has 30 pods of Deployments with 10 replicas, and uses from 10% to 90% of its CPU. Every workload has its own
requests and a disruption budget, a fifth have anti-affinity, and a fifth a spread over three zones.
"""

import gc
import time
from random import Random
from statistics import median

from benchmarks.descheduling.world import World, config
from controllers.descheduler.facts.memory import EMPTY
from controllers.descheduler.planning.round import plan_round
from koord.api.amounts import Amounts
from koord.api.meta import Json

_NOW = 1_000_000_000
_SIZE = Amounts(64_000, 256 * 2**30)
_PODS_A_NODE, _REPLICAS, _WORKLOADS_A_NAMESPACE = 30, 10, 50
_ZONE = "topology.kubernetes.io/zone"


def _rules(number: int, selector: Json) -> Json:
    apart = [{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]
    spread = {"labelSelector": selector, "topologyKey": _ZONE, "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule"}
    kinds: dict[int, Json] = {
        0: {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}},
        1: {"topologySpreadConstraints": [spread]},
    }
    return kinds.get(number % 5, {})


def build(nodes: int, *, requested_share: float) -> World:
    chance, world = Random(nodes), World()
    slots = [f"node-{number}" for number in range(nodes) for _ in range(_PODS_A_NODE)]
    chance.shuffle(slots)
    for number in range(nodes):
        world.node(f"node-{number}", _SIZE, {_ZONE: str(number % 3)})
    usual = _SIZE.millicores / _PODS_A_NODE
    for number in range(len(slots) // _REPLICAS):
        name, namespace = f"app-{number}", f"team-{number // _WORKLOADS_A_NAMESPACE}"
        selector = {"matchLabels": {"app": name}}
        requests = Amounts(int(usual * requested_share * chance.uniform(0.5, 1.5)), chance.randrange(1, 8) * 2**30)
        world.workload(name, namespace, _REPLICAS)
        budget = {"spec": {"selector": selector}, "status": {"disruptionsAllowed": 1}}
        world.add("PodDisruptionBudget", budget | {"metadata": {"name": name, "namespace": namespace}})
        for replica in range(_REPLICAS):
            world.pod(
                f"{namespace}/{name}-{replica}", name, slots.pop(), requests, born=0, spec=_rules(number, selector)
            )
    for node, pods in world.cluster.on_node.items():
        share = chance.uniform(0.1, 0.9)
        uses = {key: Amounts(int(usual * share * chance.uniform(0.2, 1.8)), chance.randrange(2**32)) for key in pods}
        world.report(node, uses, now=_NOW)
    return world


def run(nodes: int, rounds: int) -> bool:
    settings, is_met = config({}, {"anomalyCondition": {"consecutiveAbnormalities": 1}}), True
    for title, requested_share in (("with room", 0.7), ("requested in full", 1.0)):
        worlds = {size: build(size, requested_share=requested_share) for size in (nodes // 10, nodes)}
        gc.collect()
        gc.freeze()  # As the daemon does.
        times: dict[int, list[float]] = {size: [] for size in worlds}
        moves = {}
        for _ in range(rounds):
            for size, world in worlds.items():
                world.cluster.sums.clear()
                started = time.perf_counter()
                plan = plan_round(world.cluster, settings, EMPTY, now=_NOW)
                times[size].append(time.perf_counter() - started)
                moves[size] = len(plan.moves)
                del plan
        small, large = map(median, times.values())
        cells = (f"{size} nodes {median(its):.2f} s ({moves[size]} moves)" for size, its in times.items())
        print(f"{title}: {', '.join(cells)}, {large / small:.1f} times", flush=True)
        is_met &= large < 5 and large <= 12 * small
        del worlds, world
        gc.unfreeze()
    return is_met
