import json
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from benchmarks.manager.replay import merged
from koord.api import device, names
from koord.api.device import Device, DeviceTopology
from koord.api.meta import convert, to_json
from koordctl.addon.render import render_addon
from nodeagent.gpus import listing, partitions, pci
from nodeagent.gpus.driver import Driver
from nodeagent.gpus.reading import Card, Reading
from tests.builders import GI, node
from tests.gpus.machine import Machine, add_device, add_sockets

BOOT = datetime(2030, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def card(n, **fields):
    return Card(**{"uuid": f"GPU-{n}", "minor": n, "bus_id": f"bus{n}", "memory_bytes": 16 * GI} | fields)


def facts(*cards, **fields):
    places = {each.bus_id: DeviceTopology(socket_id=0, node_id=0, pcie_id="p", bus_id=each.bus_id) for each in cards}
    return replace(listing.Facts(places, Reading(cards=cards, driver="550.1"), "", {}, BOOT, BOOT + HOUR), **fields)


def written(stored, known):
    """The Device after one write, which must be the only one needed."""
    patch = listing.patch_for(stored, node(), listing.entries(stored, known), known.reading)
    after = convert(merged(merged(to_json(stored or Device()), patch or {}), patch or {}), Device)
    later = replace(known, now=known.now + HOUR)
    assert listing.patch_for(after, node(), listing.entries(after, later), known.reading) is None
    return after


def health(stored):
    return {each.id: listing.condition_of(each).reason for each in listing.cards_in(stored)}


def test_sysfs_gives_each_cards_place_and_nothing_else(tmp_path):
    add_sockets(tmp_path, 2)
    add_device(tmp_path, "pci0000:00/0000:00:01.0/0000:01:00.0", -1, kind="0x030000")
    add_device(tmp_path, "pci0000:80/0000:80:01.0/0000:81:00.0/0000:82:00.0/0000:83:00.0/0000:84:00.0/0000:85:00.0", 1)
    add_device(tmp_path, "pci0000:00/0000:00:01.0/0000:01:00.1", kind="0x040300")
    add_device(tmp_path, "pci0000:00/0000:00:02.0", vendor="0x8086")
    add_device(tmp_path, "pci0000:00/0000:00:03.0", driver="vfio-pci")

    assert [structs.astuple(each) for each in pci.find_cards(tmp_path).values()] == [
        (-1, -1, "pci0000:00", "0000:01:00.0"),
        (1, 1, "0000:81:00.0", "0000:85:00.0"),
    ]


def test_a_machine_without_numa_data_is_one_zone(tmp_path):
    add_device(tmp_path, "pci0000:00/0000:00:04.0", -1)

    assert (pci.find_cards(tmp_path)["0000:00:04.0"].node_id, pci.find_cards(tmp_path / "none")) == (0, {})


def test_a_node_without_cards_gets_no_device():
    assert listing.patch_for(None, node(), [], Reading()) is None


@pytest.mark.parametrize(
    ("models", "label"),
    [
        (["NVIDIA A100-SXM4-80GB"], "A100-SXM4-80GB"),
        (["Tesla T4", "Tesla T4"], "Tesla-T4"),
        (["RTX A2000 (Laptop)"], "RTX-A2000-Laptop"),
        (["Tesla T4", "Tesla P40"], None),
    ],
)
def test_the_model_label(models, label):
    stored = written(None, facts(*(card(n, model=each) for n, each in enumerate(models))))

    assert stored.metadata.labels.get(device.MODEL) == label


def test_an_xid_error_outlasts_the_agent_but_not_the_machine():
    both = facts(card(0), card(1))
    failed = written(written(None, both), replace(both, xids={"GPU-1": 79}))

    assert health(written(failed, both)) == {"GPU-0": "Healthy", "GPU-1": "Xid79"}
    assert health(written(failed, facts(card(0)))) == {"GPU-0": "Healthy", "GPU-1": "Xid79"}
    assert health(written(failed, replace(both, booted_at=BOOT + 2 * HOUR, now=BOOT + 3 * HOUR)))["GPU-1"] == "Healthy"


@pytest.mark.parametrize(
    ("known", "wanted"),
    [
        pytest.param(facts(card(0)), {"GPU-1": "Lost"}, id="a card that fell off the bus is lost"),
        pytest.param(facts(card(0), booted_at=BOOT + 2 * HOUR, now=BOOT + 3 * HOUR), {}, id="one taken out has gone"),
        pytest.param(facts(card(0), card(1, uuid="GPU-new")), {"GPU-new": "Healthy"}, id="one is replaced"),
        pytest.param(facts(card(0), card(1, has_mig=True)), {"GPU-1": "MIGEnabled"}, id="MIG is not offered"),
        pytest.param(facts(reading=None), {"GPU-1": "Healthy"}, id="a short silence changes nothing"),
        pytest.param(facts(reading=None, outage="x"), dict.fromkeys(("GPU-0", "GPU-1"), "DriverDown"), id="a long one"),
    ],
)
def test_what_becomes_of_a_listed_card(known, wanted):
    after = written(written(None, facts(card(0), card(1))), known)

    assert health(after) == {"GPU-0": "Healthy"} | wanted
    assert [each.health for each in after.spec.devices] == [each == "Healthy" for each in health(after).values()]


def test_what_others_wrote_is_kept_and_their_object_does_not_become_ours():
    nic = {"type": "rdma", "minor": 0, "health": True, "vfGroups": [{"vfs": [{"minor": 1, "busID": "b"}]}]}
    metadata = {"annotations": {names.GPU_PARTITIONS: "{}"}}
    theirs = convert({"metadata": metadata, "spec": {"devices": [nic]}}, Device)

    after = written(theirs, facts(card(0, switch_links=1), card(1, switch_links=1)))

    assert (after.spec.devices[2:], after.metadata.annotations) == (theirs.spec.devices, metadata["annotations"])
    assert names.MANAGED_BY not in after.metadata.labels
    assert not listing.is_ours(convert({"spec": {"devices": [{"type": "gpu", "id": "amd-0"}]}}, Device))


def test_our_partitions_follow_the_links_but_not_a_lost_card():
    linked = written(None, facts(card(0, switch_links=1), card(1, switch_links=1)))

    assert json.loads(linked.metadata.annotations[names.GPU_PARTITIONS])["2"] == [
        {"minors": [0, 1], "gpuLinkType": "NVLink", "allocationScore": 1}
    ]
    assert written(linked, facts(card(0, switch_links=1))).metadata.annotations == linked.metadata.annotations
    assert written(linked, facts(card(0), card(1))).metadata.annotations == {}


def test_cards_on_a_switch_are_divided_into_blocks():
    table = partitions.derive([card(n, switch_links=18) for n in range(8)])

    assert {size: len(groups) for size, groups in table.items()} == {1: 8, 2: 4, 4: 2, 8: 1}
    assert [each.minors for each in table[4]] == [(0, 1, 2, 3), (4, 5, 6, 7)]


@given(st.dictionaries(st.sampled_from(list(combinations(range(6), 2))), st.integers(1, 3), min_size=1))
def test_a_partition_is_any_set_in_which_all_are_linked_and_scores_its_weakest_link(links):
    def peers(n):
        return {f"bus{sum(pair) - n}": count for pair, count in links.items() if n in pair}

    table = partitions.derive([card(n, peer_links=peers(n)) for n in range(6)])

    assert {each.minors: each.allocation_score for each in table[2]} == links
    fours = {group: [links.get(pair, 0) for pair in combinations(group, 2)] for group in combinations(range(6), 4)}
    wanted = {group: min(counts) for group, counts in fours.items() if all(counts)}
    assert {each.minors: each.allocation_score for each in table.get(4, ())} == wanted


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


@pytest.fixture
def driver():
    yield (driver := Driver(0.02))
    driver.stop()
    driver._start_at = float("inf")
    poll(driver, lambda: driver._process is None)


def poll(driver, is_done, now=0.0):
    """Its clock stands still, so a slow machine is never taken for a hung driver."""
    deadline = time.monotonic() + 60
    while not is_done():
        assert time.monotonic() < deadline, driver
        driver.poll(now)
        time.sleep(0.01)


def test_nvidias_package_reads_the_cards_and_only_critical_errors(machine, driver):
    machine.set("mig-2")
    machine.set("links-3", "0 0")

    poll(driver, lambda: driver.reading)

    first, _, divided, switched = driver.reading.cards
    fields = {"model": "NVIDIA A100 80GB PCIe", "memory_bytes": 80 * GI, "peer_links": {"0000:1b:00.0": 12}}
    assert first == card(0, minor=2, bus_id="0000:1a:00.0", **fields)
    assert (divided.has_mig, switched.switch_links, driver.reading.driver) == (True, 2, "550.54.15")
    assert [each.bus_id for each in driver.reading.cards] == list(pci.find_cards(machine.sys))

    machine.set("xid-0", 31)
    poll(driver, lambda: not machine.has("xid-0"))
    machine.set("lost-1")
    machine.set("xid-1", 79)
    poll(driver, lambda: driver.xids)
    assert (driver.xids, len(driver.reading.cards)) == ({"GPU-1": 79}, 3)


@pytest.mark.parametrize(("trouble", "now", "cause"), [("hang", 1, "does not answer"), ("crash", 0, "status 139")])
def test_a_sick_driver_is_reported_and_asked_again(machine, driver, trouble, now, cause):
    poll(driver, lambda: driver.reading)

    machine.set(trouble)
    while not driver.fault:  # A line that was on its way starts the silence afresh.
        time.sleep(0.05)
        driver.poll(now := now * 2)

    assert cause in driver.fault
    assert (len(driver.reading.cards), driver.is_down(now), driver.is_down(now + 1)) == (4, False, True)
    machine.set(trouble, 0)
    poll(driver, lambda: not driver.fault, now + 1)
    assert not driver.is_down(now + 100)


def test_a_missing_library_is_reported_with_its_fix(machine, driver):
    machine.library.write_bytes(b"")

    poll(driver, lambda: driver.fault)

    assert "agent.runtimeClassName" in driver.fault


def test_the_runtime_class_reaches_the_pod_and_only_the_agent_sees_the_cards():
    (agent,) = (each for each in render_addon({"agent": {"runtimeClassName": "nvidia"}}) if each["kind"] == "DaemonSet")
    pod = agent["spec"]["template"]["spec"]

    assert pod["runtimeClassName"] == "nvidia"
    assert ["NVIDIA_VISIBLE_DEVICES" in str(each) for each in pod["containers"]] == [True, False]
