import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.manager.replay import merged
from controllers.caches.hardware import SeenDevice, SlimDevice
from controllers.caches.pods import PodLoad, devices_held_by
from controllers.cleanup.plan import plan
from controllers.devices.publication import decide, status_patch
from controllers.numainfo.store import name_for
from koord.api import device, names
from koord.api.core import Node
from koord.api.meta import convert, to_json
from koordctl.addon.render import render_addon
from tests.builders import GI, container, node, pod

CARD = {
    "type": "gpu",
    "health": True,
    "resources": {names.GPU_CORE: 100, names.GPU_RATIO: "100", names.GPU_MEMORY: "8Gi"},
}
BROKEN = CARD | {"health": False}
ACK = {names.ACK_GPU_SCHEDULE: "topology"}


def seen(*entries, labels=None):
    return SeenDevice.of(convert({"metadata": {"labels": labels or {}}, "spec": {"devices": entries}}, SlimDevice))


def patched(before, patch):
    return convert(merged(merged(to_json(before), patch or {}), patch or {}), Node)


def settled(before, listed, held=None):
    return patched(before, status_patch(before, decide(before, listed, held or {}).wanted))


def test_each_type_offers_only_its_own_resources():
    nic = {"type": "rdma", "health": True, "resources": {names.RDMA: 100, "cpu": 5, names.GPU_CORE: 9}}
    greedy = CARD | {"resources": CARD["resources"] | {"nvidia.com/gpu": 1}}
    fpga = {"type": "fpga", "resources": {names.FPGA: 100}}

    assert seen(CARD, greedy, BROKEN, nic, nic, fpga).totals == {
        **dict.fromkeys((names.GPU, names.GPU_SHARED, names.GPU_CORE, names.GPU_RATIO, names.RDMA), 200),
        names.GPU_MEMORY: 16 * GI,
        names.FPGA: 0,
    }


def test_old_names_count_and_a_card_that_is_listed_twice_counts_once():
    old = CARD | {"minor": 0, "id": "a", "resources": {"kubernetes.io/gpu-core": 100}}

    assert seen(old, old | {"minor": 1}, old | {"id": "b"}).totals == dict.fromkeys(
        (names.GPU, names.GPU_SHARED, names.GPU_CORE), 100
    )


@pytest.mark.parametrize("amount", ["-1", "lots", "1e30"])
def test_a_bad_entry_is_named_and_spoils_no_other(amount):
    found = seen(CARD, CARD | {"resources": {names.GPU_MEMORY: amount}})

    assert (found.totals, found.healthy_cards) == (seen(CARD).totals, 1)
    assert found.fault.startswith("spec.devices[1].resources")


def test_what_we_did_not_put_there_stays():
    by_hand = node({"cpu": "1", names.RDMA: "100", names.ACK_GPU: "0"}, labels=ACK | {device.MODEL: "mine"})

    after = settled(by_hand, seen(CARD, labels={device.MODEL: "T4", device.VENDOR: "nvidia"}))

    assert after.metadata.labels == ACK | {device.MODEL: "mine", device.VENDOR: "nvidia"}
    assert after.status.capacity.items() >= by_hand.status.capacity.items()
    assert settled(after, None) == by_hand


def test_what_pods_hold_stays_when_the_device_goes_but_not_after_a_cleanup():
    holder = PodLoad.of(pod(container(limits={names.GPU_RATIO: "30"}), container("b", limits={names.GPU_RATIO: "20"})))

    after = settled(settled(node(), seen(CARD)), None, devices_held_by([holder]))

    assert after.status.allocatable == node().status.allocatable | {names.GPU_RATIO: "50"}
    (change,) = plan([after], [holder], [], keep_held=True).nodes
    assert (change.resources, change.annotations) == ({names.GPU_RATIO: None}, (device.PUBLISHED,))


@pytest.mark.parametrize("text", ["{", '{"version": 1, "resources": {"cpu": 10}, "labels": {"a": "b"}}'])
def test_a_spoilt_record_takes_nothing_away(text):
    assert settled(node(labels={"a": "b"}, annotations={device.PUBLISHED: text}), None) == node(labels={"a": "b"})


def test_a_cleanup_takes_the_name_of_dsa_queues_once_none_is_left():
    nodes = [node({names.DSA_QUEUE: count}) for count in ("0", "2")]

    assert [each.resources for each in plan(nodes, [], [], keep_held=True).nodes] == [{names.DSA_QUEUE: None}]


STEPS = st.tuples(st.none() | st.lists(st.sampled_from([CARD, BROKEN]), max_size=3), st.integers(0, 3), st.booleans())


@given(st.lists(STEPS, max_size=5))
def test_one_write_settles_a_node_and_nothing_is_left_in_the_end(steps):
    first = now = node({"cpu": "1", "nvidia.com/gpu": "2"}, labels=ACK)
    for entries, cards_held, registers in steps:
        listed, held = None if entries is None else seen(*entries), {names.ACK_GPU: cards_held}
        if registers:
            zeroed = {name: "0" for name in now.status.capacity if name in device.RESOURCES}
            now = patched(now, {"status": {"capacity": zeroed, "allocatable": zeroed}})

        now = settled(now, listed, held)

        assert status_patch(now, decide(now, listed, held).wanted) is None
        if entries:
            assert now.status.allocatable[names.ACK_GPU] == str(max(cards_held, entries.count(CARD)))
    assert settled(now, None) == first


def test_long_node_names_get_valid_names_of_their_own():
    nodes = ["n" * 243, "n" * 244, "n" * 253, "n" * 231 + "." + "n" * 21]

    found = [name_for(each) for each in nodes]

    assert (found[0], len(set(found))) == ("n" * 243 + "-numa-info", 4)
    assert all(len(each) <= 253 and each.endswith("-numa-info") and ".-" not in each for each in found)


@pytest.mark.parametrize(
    ("parameters", "verbs", "flag"),
    [
        ({}, ["create", "deletecollection"], ["--numa-config-maps=true"]),
        ({"featureGates": "AllBeta=false"}, ["deletecollection"], ["--numa-config-maps=false"]),
        ({"kubernetesVersion": "1.29.1"}, [], []),
    ],
)
def test_config_maps_in_kube_system_are_written_only_behind_the_policy(parameters, verbs, flag):
    objects = render_addon(parameters)
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    rules = by_name["Role", "koordinator:koord-manager-ack"]["rules"]
    (manager,) = by_name["Deployment", "koord-manager"]["spec"]["template"]["spec"]["containers"]

    assert [verb for rule in rules if "resourceNames" not in rule for verb in rule["verbs"]] == verbs
    assert [each for each in manager["args"] if "numa" in each] == flag
    assert (("ValidatingAdmissionPolicyBinding", "koordinator-numa-info-only") in by_name) == bool(verbs)
