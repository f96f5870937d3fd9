"""Random pods and Reservations on a random machine, with extenders that restart.

What is taken is worked out from the stored annotations, never from the ledger.
"""

import json
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from koord.api import names
from koord.api.cpuset import format_cpuset, parse_cpuset
from koord.api.meta import to_json
from koord.api.quantity import whole
from scheduler.commit import PROBE_PLACED
from scheduler.ledger.ledger import Ledger
from scheduler.reservations import status
from tests.cards import entry, raw_device
from tests.placing import OWNER, Site, bound_with, cpus_of, pinned, probe, raw_node, raw_reservation, raw_topology

STEPS, ZONE_GIB = 40, 16
BINDS = [
    {key: policy}
    for key in ("preferredCPUBindPolicy", "requiredCPUBindPolicy")
    for policy in ("FullPCPUs", "SpreadByPCPUs")
]
WEIGHTS = {"bind": 10, "bind_in_one_zone": 4, "delete": 4, "reserve": 1.5, "end_reservation": 0.5, "restart": 2}


def cpus_in(annotations):
    return parse_cpuset(json.loads(annotations.get(names.RESOURCE_STATUS, "{}")).get("cpuset", ""))


def zones_in(annotations):
    listed = json.loads(annotations.get(names.RESOURCE_STATUS, "{}")).get("numaNodeResources", ())
    return {each["node"]: each.get("resources", {}) for each in listed}


def memory_in(annotations):
    return Counter({zone: whole(its.get("memory", 0)) for zone, its in zones_in(annotations).items()})


def cards_in(annotations):
    listed = json.loads(annotations.get(names.DEVICE_ALLOCATED, "{}")).get("gpu", ())
    return Counter({each["minor"]: int(each["resources"][names.GPU_RATIO]) for each in listed})


class History:
    def __init__(self, seed, ledger_type=Ledger):
        self.random = chance = random.Random(seed)
        self.ledger_type, self.serial, self.happened = ledger_type, 0, Counter()
        shape = chance.randint(1, 4), chance.choice((1, 1, 2, 3)), chance.randint(1, 6), chance.choice((1, 2, 2, 4))
        every, online = cpus_of(*shape, adjacent=chance.random() < 0.5), chance.choice((1, 1, 0.8))
        self.cpus = {each["id"]: each for each in every if each is every[0] or chance.random() < online}
        self.zones = sorted({each["node"] for each in self.cpus.values()})
        self.aside = frozenset(chance.sample(list(self.cpus), min(len(self.cpus) - 1, chance.randint(0, 2))))
        self.cards = {minor: chance.choice(self.zones) for minor in range(chance.choice((0, 2, 8)))}
        self.strategy = chance.choice(("MostAllocated", "LeastAllocated"))
        self.pods, self.reservations = {}, {}
        self.site = self.started()

    def started(self):
        """The node claims more than it has, so that only the allocator stands in a pod's way."""
        aside = {names.NODE_RESERVATION: {"reservedCPUs": format_cpuset(self.aside)}}
        node = raw_node(cpu=9999, memory="9Ti", labels={names.NUMA_STRATEGY: self.strategy}, annotations=aside)
        site = Site(node, ledger=self.ledger_type())
        site.topologies(raw_topology(cpus=list(self.cpus.values()), memory=f"{ZONE_GIB}Gi"))
        site.devices(
            raw_device([entry("gpu", minor, zone, f"{zone}-{minor % 2}") for minor, zone in self.cards.items()])
        )
        return site.pods(*self.pods.values()).reservations(*self.reservations.values())

    def run(self):
        for step in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            getattr(self, step)()
            self.check_nothing_is_given_twice()
        return self.happened

    def request(self):
        chance, self.serial = self.random, self.serial + 1
        count = chance.randint(1, max(1, len(self.cpus) // chance.choice((1, 3, 8, 8))))
        percent = chance.choice((0, 0, 30, 50, 100, 200)) if self.cards else 0
        amounts = {"cpu": str(count), "memory": f"{chance.randint(1, 6)}Gi"}
        return f"thing{self.serial}", amounts | ({names.GPU_RATIO: str(percent)} if percent else {})

    def asks(self):
        apart = {"preferredCPUExclusivePolicy": self.random.choice(("None", "PCPULevel", "NUMANodeLevel"))}
        numa = {
            "numaTopologyPolicy": self.random.choice(("", "", "BestEffort", "Restricted", "SingleNUMANode")),
            "singleNUMANodeExclusive": self.random.choice(("Required", "Preferred")),
        }
        return {names.RESOURCE_SPEC: self.random.choice(BINDS) | apart, names.NUMA_SPEC: numa}

    def bind(self):
        (name, amounts), asks = self.request(), self.asks()
        self.commit(
            pinned(name, amounts, labels=OWNER if self.random.random() < 0.4 else {}, annotations=asks), amounts, asks
        )

    def bind_in_one_zone(self):
        name, amounts = self.request()
        numa = {"numaTopologyPolicy": "SingleNUMANode", "singleNUMANodeExclusive": "Preferred"}
        asks = {names.RESOURCE_SPEC: self.random.choice(BINDS[:2]), names.NUMA_SPEC: numa}
        has_room = any(self.has_room(zone, amounts) for zone in self.zones)

        is_bound = self.commit(pinned(name, amounts, annotations=asks), amounts, asks)

        assert is_bound == has_room, "a zone had room" if has_room else "given twice"
        self.happened["in one zone" if is_bound else "in no zone"] += 1

    def has_room(self, zone, amounts):
        cpus, memory, cards = self.taken()
        free = [each for each, its in self.cpus.items() if its["node"] == zone and not cpus[each]]
        percent = int(amounts.get(names.GPU_RATIO, 0))
        fitting = [
            minor for minor, its in self.cards.items() if its == zone and cards[minor] + min(100, percent) <= 100
        ]
        has_memory = memory[zone] + whole(amounts["memory"]) <= ZONE_GIB * 2**30
        return len(free) >= int(amounts["cpu"]) and has_memory and len(fitting) >= -(-percent // 100)

    def commit(self, pod, amounts, asks):
        """A Binding may be refused, and our watch may be slow to show one that was not."""
        after_restart = self.started().commit(pod) if self.random.random() < 0.3 else None
        objection, annotations = result = self.site.commit(pod)
        assert after_restart in (None, result), "a restart changes the answer"
        if objection:
            return False
        self.check_shape(annotations, amounts, asks)
        if self.random.random() < 0.1:
            self.site.ledger.roll_back(pod["metadata"]["uid"])
            return True
        self.pods[pod["metadata"]["uid"]] = bound = bound_with(pod, annotations)
        if self.random.random() < 0.5:
            self.site.pods(bound)
        self.happened.update(
            {"owner": names.RESERVATION_ALLOCATED in annotations, "cards": bool(cards_in(annotations))}
        )
        self.happened["several zones"] += len(zones_in(annotations)) > 1
        return True

    def reserve(self):
        (name, amounts), asks = self.request(), self.asks()
        policy = self.random.choice(("Aligned", "Restricted"))
        fields = {
            "labels": {names.QOS_CLASS: "LSR"},
            "annotations": asks,
            "allocatePolicy": policy,
            "allocateOnce": False,
        }
        raw = raw_reservation(name, amounts, node=None, **fields)
        if self.site.reservations(raw).commit(probe(name, amounts)).objection is PROBE_PLACED:
            self.reservations[name] = raw | {"status": to_json(status.available(self.site.ledger.holds[name], [], []))}
            self.site.reservations(self.reservations[name])
            self.check_shape(self.reservations[name]["status"]["assigned"], amounts, asks)
            self.happened["reserved"] += 1

    def delete(self):
        if self.pods:
            self.site.ledger.forget_pod(uid := self.random.choice(list(self.pods)))
            del self.pods[uid]

    def end_reservation(self):
        if self.reservations:
            self.site.ledger.forget_reservation(uid := self.random.choice(list(self.reservations)))
            del self.reservations[uid]

    def restart(self):
        self.site = self.started()

    def taken(self):
        """A Reservation counts for what its owners leave of it."""
        totals = Counter(self.aside), Counter(), Counter()
        readers = (lambda annotations: Counter(cpus_in(annotations)), memory_in, cards_in)
        pods = [each["metadata"]["annotations"] for each in self.pods.values()]
        for total, read in zip(totals, readers, strict=True):
            total.update(sum(map(read, pods), Counter()))
            for name, raw in self.reservations.items():
                owners = (each for each in pods if f'"{name}"' in each.get(names.RESERVATION_ALLOCATED, ""))
                total.update(read(raw["status"]["assigned"]) - sum(map(read, owners), Counter()))
        return totals

    def check_nothing_is_given_twice(self):
        cpus, memory, cards = (max(each.values(), default=0) for each in self.taken())
        assert cpus <= 1 and memory <= ZONE_GIB * 2**30 and cards <= 100, "given twice"

    def check_shape(self, annotations, amounts, asks):
        cpus, zones, cards = (
            [self.cpus[each] for each in cpus_in(annotations)],
            zones_in(annotations),
            cards_in(annotations),
        )
        assert (len(cpus), cards.total()) == (int(amounts["cpu"]), int(amounts.get(names.GPU_RATIO, 0)))
        threads = Counter((each["socket"], each["core"]) for each in cpus)
        width = max(Counter((each["socket"], each["core"]) for each in self.cpus.values()).values())
        required = asks[names.RESOURCE_SPEC].get("requiredCPUBindPolicy")
        assert not required or set(threads.values()) == {width if required == "FullPCPUs" else 1}
        policy = asks[names.NUMA_SPEC]["numaTopologyPolicy"]
        assert {"": len(zones) == 0, "Restricted": len(zones) > 0, "SingleNUMANode": len(zones) == 1}.get(policy, True)
        if zones:
            assert Counter(each["node"] for each in cpus) == Counter(
                {zone: int(its.get("cpu", 0)) for zone, its in zones.items()}
            )
            assert memory_in(annotations).total() == whole(amounts["memory"])
            assert {self.cards[minor] for minor in cards} <= zones.keys()


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_nothing_is_given_twice_sizes_are_exact_and_a_zone_with_room_is_found(seed):
    History(seed).run()


def test_histories_reach_the_cases_that_matter():
    happened = sum((History(seed).run() for seed in range(20)), Counter())

    wanted = ("owner", "cards", "several zones", "reserved", "in one zone", "in no zone")
    assert {each: happened[each] for each in wanted if happened[each] < 5} == {}


class ForgetsBindsUnderWay(Ledger):
    def assume(self, pod):
        super().assume(structs.replace(pod, allotment=None))


class ForgetsBoundPods(Ledger):
    def see_pod(self, pod):
        super().see_pod(structs.replace(pod, allotment=None))


class ForgetsWhatIsHeld(Ledger):
    def see_reservation(self, hold):
        super().see_reservation(hold.at(hold.node_name, hold.allocatable, {}))


class NeverRollsBack(Ledger):
    def roll_back(self, uid):
        self.in_flight.pop(uid, None)


@pytest.mark.parametrize("broken", [ForgetsBindsUnderWay, ForgetsBoundPods, ForgetsWhatIsHeld, NeverRollsBack])
def test_the_histories_expose_a_broken_ledger(broken):
    with pytest.raises(AssertionError, match=r"^(given twice|a zone had room|a restart changes)"):
        for seed in range(100):
            History(seed, broken).run()
