"""Which devices a pod gets: examples that can be checked by hand, then random machines and histories."""

import json
import random
from collections import Counter

import pytest

from koord.api import names
from koord.api.meta import convert
from koord.api.names import GPU, GPU_CORE, GPU_MEMORY, GPU_RATIO, GPU_SHARED, RDMA
from koord.api.quantity import whole
from koord.config.device_asks import DeviceArgs, ask_of
from scheduler.devices import choice, shares
from scheduler.devices.choice import Choice, choose
from scheduler.devices.inventory import Inventory
from scheduler.devices.stock import Stock
from tests.cards import GIB, LINKED, device, eight_cards, entry, table

SHORT = "Insufficient gpu devices"
PACKING = convert({"scoringStrategy": {"type": "MostAllocated"}}, DeviceArgs)
ACK_NODE = {names.ACK_GPU_SCHEDULE: "topology"}


class Machine:
    def __init__(self, entries=None, advertised=None, labels=None, args=None, **more):
        self.inventory = Inventory.of(device(eight_cards() if entries is None else entries, **more))
        self.node, self.args = {"advertised": advertised or {}, "labels": labels or {}}, args or DeviceArgs()
        self.taken = []

    def stock(self):
        return Stock.of(self.inventory, self.taken, **self.node)

    def hold(self, *minors):
        cards = [{"minor": each, "resources": {GPU_CORE: 100, GPU_RATIO: 100}} for each in minors]
        self.taken.append(shares.read({names.DEVICE_ALLOCATED: json.dumps({"gpu": cards})}))
        return self

    def place(self, requests, zones=None, hints=None, joint=None, partition=None):
        given = {names.DEVICE_HINTS: hints, names.DEVICE_JOINT: joint, names.GPU_PARTITION_SPEC: partition}
        ask = ask_of({key: json.dumps(each) for key, each in given.items() if each is not None}, requests)
        found = choose(ask, self.stock(), self.args, zones)
        if isinstance(found, Choice):
            self.taken.append(found.shares)
        return found

    def minors(self, requests, kind="gpu", **more):
        found = self.place(requests, **more)
        return [each.minor for each in found.shares if each.type == kind] if isinstance(found, Choice) else found.reason


@pytest.mark.parametrize(
    ("held", "count", "expected"),
    [
        pytest.param([], 2, [0, 1], id="lowest minors"),
        pytest.param([5], 1, [4], id="fills the switch in use"),
        pytest.param([5], 2, [6, 7], id="a whole switch of the NUMA node in use"),
        pytest.param([0, 2, 4], 2, [6, 7], id="one switch before one NUMA node"),
        pytest.param([0, 1, 4], 3, [5, 6, 7], id="one NUMA node before two"),
        pytest.param([0, 7], 6, [1, 2, 3, 4, 5, 6], id="the whole node"),
        pytest.param([0], 8, SHORT, id="too few"),
    ],
)
def test_the_tree(held, count, expected):
    assert Machine().hold(*held).minors({GPU: count * 100}) == expected


@pytest.mark.parametrize(("scope", "expected"), [("PCIe", choice.TOO_WIDE), ("NUMANode", [1, 3])])
def test_a_required_scope(scope, expected):
    hints = {"gpu": {"requiredTopologyScope": scope}}
    assert Machine().hold(0, 2, 4, 6).minors({GPU: 200}, hints=hints) == expected


def test_fractions_spread_or_pack_by_the_strategy():
    spreading, packing = Machine(), Machine(args=PACKING)

    assert [spreading.minors({GPU: 40}) for _ in range(5)] == [[0], [1], [0], [1], [2]]
    assert [packing.minors({GPU: 40}) for _ in range(3)] == [[0], [0], [1]]
    assert spreading.minors({GPU_RATIO: 20, GPU_SHARED: 2}) == [3, 4]


def test_the_node_is_scored_as_it_will_be():
    assert Machine().place({GPU: 200})[1:] == (75, {0})
    assert Machine(args=PACKING).hold(0).place({GPU: 500})[1:] == (75, {0, 1})


def test_bytes_that_round_to_no_percent_still_fill_a_card():
    machine = Machine([entry("gpu", 0, memory=1000)])

    assert Counter(isinstance(machine.place({GPU_MEMORY: 9}), Choice) for _ in range(112)) == {True: 111, False: 1}


def test_only_the_given_zones_count_unless_alignment_is_off():
    zones = frozenset({1})

    assert Machine().minors({GPU: 200}, zones=zones) == [4, 5]
    assert Machine().minors({GPU: 500}, zones=zones) == SHORT
    assert Machine([entry("gpu", 0, zone=-1)]).place({GPU: 100}, zones=zones).zones == frozenset()
    assert Machine(args=DeviceArgs(disable_alignment=True)).minors({GPU: 200}, zones=zones) == [0, 1]


def test_a_partition_leaves_the_large_ones_whole():
    flat = [entry("gpu", each) for each in range(8)]

    assert Machine(flat, partitions=table(LINKED)).hold(6).minors({GPU: 200}) == [4, 5]
    assert Machine(flat, partitions=table(LINKED)).hold(6).minors({GPU: 100}) == [7]


@pytest.mark.parametrize(
    ("node", "partition", "expected"),
    [
        ({}, None, [1, 3]),
        ({"policy": "Prefer", "labels": {names.GPU_PARTITION_POLICY: "Honor"}}, None, [1, 3]),
        ({"policy": "Honor"}, None, choice.NO_PARTITION),
        ({"labels": {names.GPU_PARTITION_POLICY: "Honor"}}, None, choice.NO_PARTITION),
        ({}, {}, choice.NO_PARTITION),
    ],
)
def test_when_no_partition_is_free(node, partition, expected):
    machine = Machine(partitions=table(LINKED), **node).hold(0, 2, 4, 6)

    assert machine.minors({GPU: 200}, partition=partition) == expected


@pytest.mark.parametrize(
    ("held", "partition", "expected"),
    [
        ([], {}, [4, 7]),
        ([4], {}, [0, 3]),
        ([4], {"allocatePolicy": "Restricted"}, choice.NO_PARTITION),
        ([4], {"ringBusBandwidth": "200Gi"}, choice.NO_PARTITION),
    ],
)
def test_tiers_of_partitions(held, partition, expected):
    slow = {"minors": [0, 3], "allocationScore": 1, "ringBusBandwidth": "100Gi"}
    fast = {"minors": [4, 7], "allocationScore": 5, "ringBusBandwidth": "400Gi"}

    assert Machine(partitions={"2": [slow, fast]}).hold(*held).minors({GPU: 200}, partition=partition) == expected


@pytest.mark.parametrize(
    ("requests", "advertised", "labels", "expected"),
    [
        ({"nvidia.com/gpu": 1}, "nvidia.com/gpu", {}, []),
        ({GPU: 100}, "nvidia.com/gpu", {}, choice.PLUGIN),
        ({names.ACK_GPU: 2}, names.ACK_GPU, ACK_NODE, [0, 1]),
        ({GPU: 100}, names.ACK_GPU, ACK_NODE, [0]),
        ({names.ACK_GPU: 2}, names.ACK_GPU, {}, []),
        ({names.ACK_GPU: 2}, "nvidia.com/gpu", ACK_NODE, choice.PLUGIN),
    ],
)
def test_beside_a_device_plugin(requests, advertised, labels, expected):
    assert Machine(advertised={advertised: 8}, labels=labels).minors(requests) == expected


def test_a_node_with_no_device():
    stock = Stock.of(None, [], advertised={}, labels={})

    assert choose(ask_of({}, {"amd.com/gpu": 1}), stock, DeviceArgs()) == Choice()
    assert choose(ask_of({}, {GPU: 1}), stock, DeviceArgs()).reason == choice.NO_REPORT


def test_acks_name_waits_for_the_device_where_it_is_ours():
    stock = Stock.of(None, [], advertised={names.ACK_GPU: 8}, labels=ACK_NODE)

    assert choose(ask_of({}, {names.ACK_GPU: 1}), stock, DeviceArgs()).reason == choice.NO_REPORT


def nic(minor, switch, **more):
    groups = [
        {"labels": {"type": kind}, "vfs": [{"minor": number, "busID": f"{minor}.{number}"}]}
        for number, kind in enumerate(("storage", "general"))
    ]
    return entry("rdma", minor, switch // 2, f"switch{switch}", vfGroups=groups, **more)


def test_hints():
    machine = Machine([nic(0, 0), nic(1, 0, labels={"net": "a"}), nic(2, 1, labels={"net": "a"}), nic(3, 2)])

    def minors(amount, **hint):
        return machine.minors({RDMA: amount}, "rdma", hints={"rdma": hint})

    assert minors(1, allocateStrategy="ApplyForAll", selector={"matchLabels": {"net": "a"}}) == [1, 2]
    assert minors(1, exclusivePolicy="PCIeLevel") == [3]
    assert minors(2, allocateStrategy="RequestsAsCount") == [0, 1]
    assert minors(1, allocateStrategy="RequestsAsCount", exclusivePolicy="DeviceLevel") == "Insufficient rdma devices"


def test_a_virtual_function_is_given_once():
    machine, hints = Machine([nic(0, 0)]), {"rdma": {"vfSelector": {"matchLabels": {"type": "general"}}}}

    assert machine.place({RDMA: 1}, hints=hints).shares[0].functions == (("0.1", 1),)
    assert machine.place({RDMA: 1}, hints=hints).reason == "Insufficient rdma devices"
    assert machine.place({RDMA: 1}, hints={"rdma": {"vfSelector": {}}}).shares[0].functions == (("0.0", 0),)


@pytest.mark.parametrize(
    ("switches", "requests", "scope", "expected"),
    [
        pytest.param([3, 2, 1, 0], (200, 1), "", ([0, 1], [3]), id="the same switch"),
        pytest.param([0, 1, 2, 3], (400, 1), "", ([0, 1, 2, 3], [0, 1]), id="one on each switch"),
        pytest.param([3, 1], (200, 100), "", ([0, 1], [1]), id="else the same NUMA node"),
        pytest.param([3], (200, 100), "SamePCIe", ([6, 7], [0]), id="the cards go where the other is"),
        pytest.param([0, 2, 2], (100, 200), "SamePCIe", ([4], [1, 2]), id="and where there are enough"),
        pytest.param([3], (400, 100), "SamePCIe", choice.NOT_JOINT, id="a switch has none"),
    ],
)
def test_joint_allocation(switches, requests, scope, expected):
    machine = Machine([*eight_cards(), *(nic(*each) for each in enumerate(switches))])

    joint = {"deviceTypes": ["gpu", "rdma"], "requiredScope": scope}
    found = machine.place(dict(zip((GPU, RDMA), requests, strict=True)), joint=joint)

    if isinstance(found, Choice):
        assert tuple([each.minor for each in found.shares if each.type == kind] for kind in ("gpu", "rdma")) == expected
    else:
        assert found.reason == expected


def test_a_share_follows_its_card_to_another_minor():
    machine = Machine([entry("gpu", 0), entry("gpu", 1)])
    machine.place({GPU: 100})

    machine.inventory = Inventory.of(device([entry("gpu", 0, id="GPU-1"), entry("gpu", 1, id="GPU-0")]))

    assert [(each.minor, each.id) for each in machine.place({GPU: 100}).shares] == [(0, "GPU-1")]


def test_owners_draw_on_what_is_left_of_a_reservation():
    machine = Machine().hold(0, 1)
    held, used = machine.place({GPU: 200}).shares, []
    machine.taken.remove(held)
    alone = {names.DEVICE_HINTS: '{"gpu": {"exclusivePolicy": "PCIeLevel"}}'}

    for annotations, percent in ((alone, 100), ({}, 60), ({}, 40)):
        stock = machine.stock().within(shares.minus(held, used))
        used.append(choose(ask_of(annotations, {GPU: percent}), stock, DeviceArgs()).shares)
        machine.taken.append(used[-1])

    assert [each.minor for (each,) in used] == [2, 3, 3]
    stock = machine.stock().within(shares.minus(held, used))
    assert choose(ask_of({}, {GPU: 1}), stock, DeviceArgs()).reason == SHORT


def test_a_bad_entry_costs_only_itself():
    bad = [entry("npu", 1), entry("gpu", 0), entry("gpu", None), entry("gpu", 2, memory="lots")]
    partitions = {"1": [{"minors": [4]}, {"minors": "0"}], "2": [{"minors": [0, 0]}]}
    machine = Machine([entry("gpu", 0), *bad, entry("gpu", 3, health=False), entry("gpu", 4)], partitions=partitions)

    assert [machine.minors({GPU: 100}) for _ in range(3)] == [[4], [0], SHORT]
    assert [each.partition(" is ignored")[0] for each in machine.inventory.remarks] == [
        *(f"spec.devices[{each}]" for each in (1, 2, 3, 4)),
        "a partition of 1 cards",
        "a partition of 2 cards",
    ]
    assert "expected a JSON object" in Machine(partitions=[1]).inventory.remarks[0]


def test_the_annotations_are_upstreams():
    written = shares.annotations_of(Machine().hold(0, 1).place({GPU: 50}).shares)

    resources = {GPU_CORE: "50", GPU_RATIO: "50", GPU_MEMORY: "8Gi"}
    assert json.loads(written[names.DEVICE_ALLOCATED]) == {"gpu": [{"minor": 2, "id": "GPU-2", "resources": resources}]}
    assert (written[names.GPU_MINORS], written[names.GPU_IDS]) == ("2", "GPU-2")
    assert shares.annotations_of(()) == {}


@pytest.mark.parametrize(
    "text", ["[]", '{"gpu": [{}]}', f'{{"gpu": [{{"minor": 0, "resources": {{"{GPU_CORE}": -1}}}}]}}']
)
def test_a_malformed_record(text):
    with pytest.raises(ValueError, match="device-allocated is malformed"):
        shares.read({names.DEVICE_ALLOCATED: text})


def random_machine(chance):
    zones, entries = chance.randint(1, 4), []
    for minor in chance.sample(range(20), chance.randint(1, 16)):
        place = chance.randrange(zones), chance.choice(["", "switch0", "switch1"])
        memory = chance.choice([16 * GIB, 23_028 * 2**20, 80 * GIB + 1])
        entries.append(entry("gpu", minor, *place, memory=memory, health=chance.random() > 0.1))
    minors = [each["minor"] for each in entries]
    links = {str(size): [chance.sample(minors, size) for _ in range(3)] for size in (2, 4) if size <= len(minors)}
    nics = [nic(minor, chance.randrange(2 * zones)) for minor in range(chance.randint(0, 4))]
    partitions = chance.choice([None, table(links)])
    return entries, Machine(entries + nics, partitions=partitions, args=chance.choice([None, PACKING]))


@pytest.mark.parametrize("seed", range(40))
def test_random_histories(seed):
    """What is in use is summed from the annotations' JSON, and they are all that the stock is made from."""
    chance, records = random.Random(seed), []
    entries, machine = random_machine(chance)
    for _ in range(40):
        if records and chance.random() < 0.3:
            records.pop(chance.randrange(len(records)))
        machine.taken = [shares.read(each) for each in records]
        count, zone = chance.choice([1, 1, 2, 3, 4]), chance.choice([None, 0, 1])
        form = chance.choice(
            [{GPU_RATIO: 100}, {GPU_RATIO: chance.randint(1, 99)}, {GPU_MEMORY: chance.randrange(1, 20 * GIB)}]
        )
        each = form | chance.choice([{}, {GPU_CORE: chance.randint(1, 100)}])
        requests = {name: amount * count for name, amount in each.items()} | {GPU_SHARED: count}
        more = {}
        if has_nic := chance.random() < 0.2:
            requests[RDMA] = chance.choice([1, 100])
            joint = {"deviceTypes": ["gpu", "rdma"], "requiredScope": chance.choice(["", "SamePCIe"])}
            more = {"hints": {"rdma": {"vfSelector": {}}}, "joint": joint}
        roomy = {card["id"] for card in entries if has_room(card, each, zone, in_use(records))}

        found = machine.place(requests, None if zone is None else frozenset({zone}), **more)

        assert has_nic or isinstance(found, Choice) == (len(roomy) >= count)
        if isinstance(found, Choice):
            records.append(shares.annotations_of(found.shares))
            cards = json.loads(records[-1][names.DEVICE_ALLOCATED])["gpu"]
            assert len({card["id"] for card in cards} & roomy) == len(cards) == count
            assert all(whole(card["resources"][name]) == amount for card in cards for name, amount in each.items())
            assert shares.read(records[-1]) == found.shares
            assert 0 <= found.score <= 100
            assert zone is None or found.zones == {zone}
        sizes = {card["id"]: int(card["resources"][GPU_MEMORY]) for card in entries}
        for (identity, name), amount in in_use(records).items():
            assert amount <= {GPU_MEMORY: sizes.get(identity), "function": 1}.get(name, 100)


def in_use(records):
    used = Counter()
    for record in records:
        for each in (each for found in json.loads(record[names.DEVICE_ALLOCATED]).values() for each in found):
            used.update({(each["id"], name): whole(amount) for name, amount in each["resources"].items()})
            used.update((function["busID"], "function") for function in each.get("extension", {}).get("vfs", []))
    return used


def has_room(card, wanted, zone, used):
    size = int(card["resources"][GPU_MEMORY])
    memory = wanted.get(GPU_MEMORY) or wanted[GPU_RATIO] * size // 100
    needs = {GPU_MEMORY: memory, GPU_RATIO: 100 * memory // size} | wanted
    fits = all(used[card["id"], name] + each <= whole(card["resources"][name]) for name, each in needs.items())
    return fits and card["health"] and zone in (None, card["topology"]["nodeID"])
