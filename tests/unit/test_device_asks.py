"""What each spelling of a request for devices means, and which are refused."""

import json

import pytest

from koord.api import names
from koord.api.names import GPU, GPU_CORE, GPU_MEMORY, GPU_RATIO, GPU_SHARED, RDMA
from koord.config.device_asks import Linked, Want, ask_of


@pytest.mark.parametrize(
    ("requests", "want"),
    [
        ({"nvidia.com/gpu": 2}, Want("gpu", 2, 100, 100, vendor="nvidia.com/gpu")),
        ({"aliyun.com/gpu": 4}, Want("gpu", 4, 100, 100, vendor="aliyun.com/gpu")),
        ({GPU: 50}, Want("gpu", 1, 50, 50)),
        ({"kubernetes.io/gpu": 300}, Want("gpu", 3, 100, 100)),
        ({GPU_RATIO: 200}, Want("gpu", 2, 100)),
        ({GPU_RATIO: 60, "kubernetes.io/gpu-core": 30}, Want("gpu", 1, 60, 30)),
        ({GPU_MEMORY: 1024}, Want("gpu", 1, bytes=1024)),
        ({GPU_MEMORY: 1024, GPU_CORE: 200}, Want("gpu", 2, 0, 100, 512)),
        ({GPU_RATIO: 150, GPU_CORE: 30, GPU_SHARED: 3}, Want("gpu", 3, 50, 10)),
        ({RDMA: 1}, Want("rdma", 1, 1)),
        ({"kubernetes.io/fpga": 200}, Want("fpga", 2, 100)),
    ],
)
def test_forms(requests, want):
    assert ask_of({}, requests | {"cpu": 1000}).wants == (want,)


def test_a_pod_without_devices_is_not_looked_at():
    assert ask_of({names.DEVICE_HINTS: "{"}, {"cpu": 1000, GPU: 0}) is None


@pytest.mark.parametrize(
    ("requests", "reason"),
    [
        ({GPU: 150}, "must be a multiple of 100"),
        ({RDMA: 101}, "must be a multiple of 100"),
        ({GPU_CORE: 50}, "gpu-core needs"),
        ({GPU_SHARED: 1}, "gpu.shared needs"),
        ({GPU_RATIO: 50, GPU_MEMORY: 1}, "both set a card's memory"),
        ({GPU: 50, GPU_CORE: 50}, "sets both cores and memory"),
        ({"nvidia.com/gpu": 1, GPU: 100}, "counts whole cards"),
        ({"nvidia.com/gpu": 1, "amd.com/gpu": 1}, "counts whole cards"),
        ({GPU_RATIO: 50, GPU_CORE: 200}, "more than 100 for each of 1 card"),
        ({GPU_RATIO: 75, GPU_SHARED: 2}, "does not divide evenly among 2 cards"),
        ({GPU: 50, "kubernetes.io/gpu": 50}, "is an old name"),
    ],
)
def test_impossible_mixes(requests, reason):
    with pytest.raises(ValueError, match=reason):
        ask_of({}, requests)


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        (names.DEVICE_HINTS, [], "expected a JSON object"),
        (names.DEVICE_HINTS, {"gpus": {}}, "did you mean gpu"),
        (names.DEVICE_HINTS, {"gpu": {"requiredTopologyScope": "Rack"}}, "requiredTopologyScope"),
        (names.DEVICE_HINTS, {"gpu": {"requiredTopologyScope": "Device"}}, "but 2 gpu are requested"),
        (names.DEVICE_HINTS, {"gpu": {"allocateStrategy": "ApplyForAll"}}, "only rdma and fpga"),
        (names.DEVICE_HINTS, {"gpu": {"selector": {"matchLabels": {"a b": "c"}}}}, "key 'a b'"),
        (names.DEVICE_HINTS, "x" * 9000, "over 8192 characters"),
        (names.DEVICE_JOINT, {"deviceTypes": ["gpu", "npu"]}, "deviceTypes"),
        (names.GPU_PARTITION_SPEC, {"ringBusBandwidth": "fast"}, "ringBusBandwidth 'fast' is not a quantity"),
    ],
    ids=lambda each: str(each)[-30:],
)
def test_bad_annotations(key, value, reason):
    with pytest.raises(ValueError, match=f"{key}.*{reason}"):
        ask_of({key: json.dumps(value)}, {GPU: 200})


def test_equal_asks_are_one_key():
    annotations = {
        names.DEVICE_HINTS: '{"rdma": {"vfSelector": {"matchLabels": {"type": "general"}}}}',
        names.DEVICE_JOINT: '{"deviceTypes": ["gpu", "fpga", "rdma"]}',
        names.GPU_PARTITION_SPEC: '{"allocatePolicy": "Restricted", "ringBusBandwidth": "1k"}',
    }

    (ask,) = {ask_of(annotations, {GPU: 100, RDMA: 1}), ask_of(annotations, {GPU_RATIO: 100, GPU_CORE: 100, RDMA: 1})}

    assert (ask.joint.device_types, ask.linked) == (("gpu", "rdma"), Linked(only_best=True, bandwidth=1000))
