"""Memory QoS in the kernel's files. tests/guest/inside shows what the kernel then does."""

import json

import pytest

from koord.api import names
from nodeagent.cgroups.knobs import Knob, size_in
from tests.builders import MI, batch, container
from tests.cgroups.node import feature, memory_qos

UNLIMITED = 2**62
IGNORED = "memory.soft_limit_in_bytes: this kernel ignores it"
EVERYTHING = {
    "lsClass": memory_qos(minLimitPercent=25, lowLimitPercent=50, throttlingPercent=75, oomKillGroup=1),
    "beClass": memory_qos(lowLimitPercent=10, throttlingPercent=50),
}


def mebibytes(node, knob, *directories):
    return [size / MI if (size := size_in(node.read(each, knob))) < UNLIMITED else None for each in directories]


def only_on(node, version):
    if node.hierarchy.version != version:
        pytest.skip(f"is about cgroup v{version}")


def test_protection_adds_up_from_the_containers_to_the_top(either_driver):
    only_on(node := either_driver, 2)
    (pod, app, pause), (other, *_) = node.memory_service("400Mi", "800Mi"), node.memory_service("200Mi")
    job, worker, _ = node.batch_pod(container(requests=batch("100", "100Mi"), limits=batch("100", "300Mi")))
    node.agent.configure(resourceQOSStrategy=EVERYTHING)

    assert node.tick().result.failures == {}

    tier, top = node.tier("burstable"), node.batch_tier.partition("/")[0]
    assert mebibytes(node, Knob.MEMORY_MIN, app, pause, pod, other, tier, top) == [100, 0, 100, 50, 150, 150]
    assert mebibytes(node, Knob.MEMORY_LOW, app, tier, job, node.batch_tier, top) == [200, 300, 10, 10, 310]
    assert mebibytes(node, Knob.MEMORY_HIGH, app, pod, worker) == [700, None, 200]
    assert [node.read(each, Knob.OOM_GROUP) for each in (app, pod, tier, top)] == ["1", "1", "0", "0"]
    node.remove(other)
    node.tick(6)
    assert mebibytes(node, Knob.MEMORY_MIN, tier, top) == [100, 100]


def test_a_stricter_value_of_the_kubelets_stays(node):
    only_on(node, 2)
    _, app, _ = node.memory_service("400Mi", "800Mi")
    node.write(app, Knob.MEMORY_MIN, str(400 * MI))
    node.write(app, Knob.MEMORY_HIGH, str(600 * MI))
    node.agent.configure(resourceQOSStrategy=EVERYTHING)

    node.tick()

    found = [mebibytes(node, knob, app)[0] for knob in (Knob.MEMORY_MIN, Knob.MEMORY_LOW, Knob.MEMORY_HIGH)]
    assert found == [400, 200, 600]


def test_v1_gives_batch_work_a_soft_limit_and_reports_all_that_the_kernel_cannot_do(either_driver):
    only_on(node := either_driver, 1)
    pod, *_ = node.memory_service("400Mi", "800Mi")
    node.batch_pod(container(limits=batch("100", "100Mi")))
    node.agent.configure(resourceQOSStrategy=EVERYTHING)
    size, failures = (10, []) if node.keeps_soft_limits() else (None, [IGNORED])

    done = node.tick()

    assert mebibytes(node, Knob.SOFT_LIMIT, node.batch_tier, node.tier("burstable"), pod) == [size, None, None]
    assert list(done.result.failures.values()) == failures
    assert feature(done, "MemoryQoS").problem.split("; ") == [
        "minLimitPercent takes cgroup v2, so it only has batch work reclaimed first",
        "lowLimitPercent takes cgroup v2, so it only has batch work reclaimed first",
        "throttlingPercent takes cgroup v2",
        "oomKillGroup takes cgroup v2",
    ]
    if not node.keeps_soft_limits():
        later = node.tick()
        assert (later.result.failures, feature(later, "MemoryQoS").mechanism) == ({}, "off")
        assert "reclaimed first" not in feature(later, "MemoryQoS").problem


def test_an_annotation_protects_its_pod_for_as_long_as_the_pod_is_there(node):
    only_on(node, 2)
    pod, *_ = node.memory_service("400Mi", annotations={names.MEMORY_QOS: json.dumps({"lowLimitPercent": 50})})

    node.tick()
    assert mebibytes(node, Knob.MEMORY_LOW, "kubepods", pod) == [200, 200]

    node.remove(pod)
    node.tick(6)
    assert mebibytes(node, Knob.MEMORY_LOW, "kubepods") == [0]


def test_sizes_of_no_whole_page_are_written_once_and_switching_off_restores_every_file(node):
    node.memory_service("123456789", "987654321")
    node.batch_pod(container(limits=batch("100", "111111111")))
    node.tick()
    first = node.files()
    node.agent.configure(resourceQOSStrategy=EVERYTHING)

    node.tick()
    assert (node.files() != first) == (node.is_v2 or node.keeps_soft_limits())
    assert [node.tick().result.changes for _ in range(8)] == [[]] * 8

    node.agent.configure()
    node.tick()
    assert node.files() == first
    assert {each.owner for each in node.agent.writer.record.entries.values()} == {"BatchResource"}
