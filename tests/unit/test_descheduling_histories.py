"""Random clusters, descheduled round after round by the real jobs."""

from collections import Counter
from fractions import Fraction
from random import Random

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from controllers.descheduler.config.policies import PREFERRED, REQUIRED
from koord.api import names
from koordctl.explain.descheduling_display import plan_json
from tests.descheduling import UNLIMITED, config
from tests.rehearsal import Rehearsal

LOAD, DUPLICATES = "LowNodeLoad", "RemoveDuplicates"
AFFINITY, SPREAD = "RemovePodsViolatingNodeAffinity", "RemovePodsViolatingTopologySpreadConstraint"
OTHERS = {
    DUPLICATES: {},
    AFFINITY: {"nodeAffinityType": [REQUIRED, PREFERRED]},
    SPREAD: {"constraints": ["DoNotSchedule", "ScheduleAnyway"]},
    "LowNodeUtilization": {"thresholds": {"cpu": 25}, "targetThresholds": {"cpu": 45}},
    "HighNodeUtilization": {"thresholds": {"cpu": 25}},
}
MIXES = [
    (LOAD,),
    *((each,) for each in OTHERS),
    *((LOAD, each) for each in (DUPLICATES, AFFINITY, SPREAD)),
    (LOAD, DUPLICATES, AFFINITY, SPREAD),
]
LIMITS = [
    UNLIMITED,
    UNLIMITED,
    {},
    {"maxMigratingGlobally": 3, "maxMigratingPerWorkload": 2, "objectLimiters": {"workload": {"burst": 2}}},
    {"maxMigratingPerNamespace": 4, "nodeFit": True, "objectLimiters": {"namespace": {"duration": "1m", "burst": 3}}},
]
MOST_ROUNDS = 60
chances = st.randoms(use_true_random=True)
quickly = settings(max_examples=20, phases=[Phase.explicit, Phase.generate])  # A seed cannot be shrunk.


def random_pool(chance):
    if chance.random() < 0.35:
        return {"useDeviationThresholds": True, "lowThresholds": {"cpu": 5}, "highThresholds": {"cpu": 10}} | {
            "prodHighThresholds": chance.choice([{}, {"cpu": 10}])
        }
    high = {"cpu": chance.choice([45, 65])} | chance.choice([{}, {"memory": 30}, {"pods": 8}])
    return {"useDeviationThresholds": False, "lowThresholds": {"cpu": 35}, "highThresholds": high} | {
        "prodHighThresholds": chance.choice([{}, {"cpu": 35}])
    }


def random_rules(chance, app):
    zones = {"matchExpressions": [{"key": "zone", "operator": "In", "values": chance.sample("abc", 2)}]}
    spread = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "zone", "maxSkew": 1}
    return chance.choice(
        [
            {},
            {"tolerations": [{"key": "special", "operator": "Exists"}]},
            {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [zones]}}}},
            {"affinity": {"nodeAffinity": {PREFERRED: [{"weight": 10, "preference": zones}]}}},
            {"topologySpreadConstraints": [spread | {"whenUnsatisfiable": "DoNotSchedule"}]},
            {"topologySpreadConstraints": [spread | {"whenUnsatisfiable": "ScheduleAnyway"}]},
        ]
    )


class World(Rehearsal):
    def __init__(self, chance, plugins):
        super().__init__(chance)
        self.now += chance.random()
        self.pools = {"big": random_pool(chance), "": random_pool(chance)}
        named = self.pools["big"] | {"name": "big", "nodeSelector": {"matchLabels": {"pool": "big"}}}
        anomaly = {"consecutiveAbnormalities": chance.choice([1, 1, 2])}
        known = OTHERS | {LOAD: self.pools[""] | {"nodePools": [named], "anomalyCondition": anomaly}}
        order = chance.sample(plugins, len(plugins))
        self.settings = config(chance.choice(LIMITS), **{each: known[each] for each in order})
        # Other plugins move pods between pools, which shifts thresholds that follow a pool's mean.
        would_shift = len(plugins) > 1 and any(each["useDeviationThresholds"] for each in self.pools.values())
        pools = [""] if would_shift else chance.choice([[""], ["", "big"]])
        for name in (f"n{each}" for each in range(chance.randint(4, 8))):
            odd = [{"unschedulable": True}, {"taints": [{"key": "special", "effect": "NoSchedule"}]}, *[{}] * 8]
            labels = {"zone": chance.choice("abc"), "pool": chance.choice(pools)}
            self.node(name, cpu=chance.choice([4, 8, 16]), labels=labels, **chance.choice(odd))
            self.systems[name] = {"cpu": f"{chance.randrange(400)}m"}
        crowding = [chance.choice([1, 1, 6]) for _ in self.cluster.hosts]
        for app in (f"app{each}" for each in range(chance.randint(3, 7))):
            self._deploy(app, crowding)
        self.measure()

    def _deploy(self, app, crowding):
        chance = self.chance
        replicas, rules, request = chance.randint(2, 7), random_rules(chance, app), chance.choice([100, 500, 900])
        labels = {"app": app, names.PRIORITY_CLASS: chance.choice(["koord-prod", "koord-mid"])}
        self.workload(app, replicas)
        for number, node in enumerate(chance.choices(list(self.cluster.hosts), crowding, k=replicas)):
            use = {"cpu": f"{chance.randrange(50, 1800)}m", "memory": f"{chance.randint(1, 8)}Gi"}
            self.pod(f"{app}-{number}", node, of=app, use=use, requests={"cpu": f"{request}m"}, labels=labels, **rules)
        if chance.random() < 0.3:
            self.budget(app, chance.choice([0, 1, 2]))

    def share(self, nodes, part):
        """In percent, worked out from what the pods really use."""
        is_prod, resource = part.startswith("prod"), part.removeprefix("prod").lower()
        pods = [each for node in nodes for each in self.cluster.pods_on(node)]
        uses = [
            self.uses[each.key] for each in pods if not is_prod or each.labels[names.PRIORITY_CLASS] == "koord-prod"
        ]
        if resource != "cpu":
            return Fraction(
                sum(int(each["memory"][:-2]) for each in uses) if part == "memory" else len(uses), len(nodes)
            )
        uses += [self.systems[each] for each in nodes if not is_prod]
        size = sum(self.cluster.hosts[each].allocatable["cpu"] for each in nodes)
        return Fraction(100 * sum(int(each["cpu"][:-1]) for each in uses), size)

    def thresholds(self):
        found, hosts = {}, self.cluster.hosts
        for node, host in hosts.items():
            pool = self.pools[host.labels["pool"]]
            peers = [each for each in hosts if hosts[each].labels["pool"] == host.labels["pool"]]
            highs = pool["highThresholds"] | {
                f"prod{key.title()}": its for key, its in pool["prodHighThresholds"].items()
            }
            for part, high in highs.items():
                found[node, part] = high + (self.share(peers, part) if pool["useDeviationThresholds"] else 0)
        return found

    def overfilled(self, thresholds):
        targets = {node for _, _, node in self.arrivals}
        return [key for key, high in thresholds.items() if key[0] in targets and self.share([key[0]], key[1]) > high]


@pytest.mark.parametrize("plugins", MIXES, ids="+".join)
@quickly
@given(chance=chances)
def test_each_round_does_what_its_preview_said_overfills_no_target_and_they_come_to_rest(plugins, chance):
    world, quiet = World(chance, plugins), 0

    for _ in range(MOST_ROUNDS):
        preview, thresholds = plan_json(world.plan(world.settings)), world.thresholds()
        world.arrivals.clear()
        world.start_round()
        world.finish()

        moved = sorted((f"shop/{old}", node) for old, _, node in world.arrivals)
        assert moved == sorted((each["pod"], each["to"]) for each in preview["moves"])
        for node in preview["nodes"]:
            for part in ("cpu", "memory", "pods", "prodCpu"):
                assert node["after"][part] == pytest.approx(float(world.share([node["name"]], part)), abs=0.006)
        assert LOAD not in plugins or world.overfilled(thresholds) == []
        if (quiet := 0 if moved else quiet + 1) == 3:
            return
        world.wait(280)  # Three such waits outlast every pause, so quiet means rest.
    pytest.fail(f"it still moves {preview['moves']}")


@settings(quickly, max_examples=60)
@given(chance=chances)
@example(chance=Random(9166))  # One replica of a spread is between nodes as the next is checked.
def test_rounds_planned_while_jobs_are_half_done_overfill_no_node_and_move_no_pod_twice(chance):
    world = World(chance, (LOAD,))
    thresholds, args = world.thresholds(), world.settings.profiles[0].migration

    for _ in range(12):
        world.start_round()
        per_node = Counter(each.record.node for each in world.active())
        assert max(per_node.values(), default=0) <= (args.max_migrating_per_node or 100)
        assert per_node.total() <= (args.max_migrating_globally or args.max_migrating_per_namespace or 100)
        for _ in range(chance.randrange(15)):
            if world.active():
                world.step()
        world.now += 5
        world.measure(chance.choice(list(world.cluster.hosts)))
    world.finish()

    assert world.overfilled(thresholds) == []
    for _ in range(3):
        world.wait(280)
        world.start_round()
        world.finish()
    assert {old for old, _, _ in world.arrivals}.isdisjoint(new for _, new, _ in world.arrivals)
