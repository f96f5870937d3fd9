"""Throttles in the kernel's files, on cgroups that hold no process. tests/guest/inside measures them."""

import json

import pytest

from koord.api import names
from nodeagent.cgroups.knobs import Knob, file_of
from tests.builders import MI
from tests.cgroups.node import any_disk, block, disk_number, disk_qos, feature

ALL_FOUR = {"readBPS": 8 * MI, "writeBPS": 4 * MI, "readIOPS": 200, "writeIOPS": 100}


@pytest.fixture
def disk():
    return any_disk()


def limit_tier(node, *blocks):
    node.agent.configure(resourceQOSStrategy={"beClass": disk_qos(*blocks)})


def test_the_tier_and_a_pod_each_get_their_own_throttles(either_driver, disk):
    node, number = either_driver, disk_number(disk)
    pod, *_ = node.service(annotations={names.DISK_QOS: json.dumps({"blocks": [block(disk, writeBPS=MI)]})})
    other, *_ = node.service()
    limit_tier(node, block(f"/dev/{disk}", **ALL_FOUR))

    done = node.tick()

    assert (done.result.failures, feature(done, "DiskQoS").mechanism) == ({}, "throttle")
    assert node.throttles(node.batch_tier) == {number: {"rbps": 8 * MI, "wbps": 4 * MI, "riops": 200, "wiops": 100}}
    assert [node.throttles(each) for each in (pod, other, node.tier("burstable"))] == [{number: {"wbps": MI}}, {}, {}]


@pytest.mark.parametrize("rate", [1, 1000, 2**32 - 1, 2**53])
def test_any_rate_is_written_once_and_switching_off_restores_every_file(node, disk, rate):
    node.batch_pod()
    node.tick()
    first = node.files()
    limit_tier(node, block(disk, **dict.fromkeys(ALL_FOUR, rate)))

    assert node.tick().result.failures == {}
    assert len(node.throttles(node.batch_tier)[disk_number(disk)]) == 4
    assert [node.tick().result.changes for _ in range(8)] == [[]] * 8

    node.agent.configure()
    node.tick()
    assert node.files() == first


def test_another_hands_throttles_on_the_same_disk_stay_or_come_back(node, disk):
    for knob in (Knob.READ_BPS, Knob.WRITE_BPS):
        node.hierarchy.write(file_of(node.hierarchy, node.batch_tier, knob, number := disk_number(disk)), str(9 * MI))
    limit_tier(node, block(disk, writeBPS=MI, writeIOPS=50))

    node.tick()
    assert node.throttles(node.batch_tier) == {number: {"rbps": 9 * MI, "wbps": MI, "wiops": 50}}

    node.agent.configure()
    node.tick()
    assert node.throttles(node.batch_tier) == {number: {"rbps": 9 * MI, "wbps": 9 * MI}}


def test_on_v1_each_container_has_the_throttle_itself_as_none_reaches_it_from_above(node, disk):
    limit_tier(node, block(disk, writeBPS=MI))
    node.tick()
    _, app, _ = node.batch_pod()

    node.tick(2)

    assert node.throttles(app) == ({} if node.is_v2 else {disk_number(disk): {"wbps": MI}})


def test_an_unknown_device_is_reported_and_stops_no_other(node, disk):
    limit_tier(node, block("/dev/absent", readBPS=MI), block(disk, writeBPS=MI))

    assert feature(node.tick(), "DiskQoS").problem == "this node has no block device '/dev/absent'"
    assert node.throttles(node.batch_tier) == {disk_number(disk): {"wbps": MI}}
