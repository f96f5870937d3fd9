"""Device objects of machines that we do not have."""

import json

from koord.api import names
from koord.api.device import Device
from koord.api.meta import convert

GIB = 2**30
PAIRS = [[0, 1], [2, 3], [4, 5], [6, 7]]
LINKED = {"1": [[each] for each in range(8)], "2": PAIRS, "4": [[0, 1, 2, 3], [4, 5, 6, 7]], "8": [list(range(8))]}


def entry(kind, minor, zone=None, switch="", memory=16 * GIB, **more):
    card = {names.GPU_CORE: 100, names.GPU_RATIO: 100, names.GPU_MEMORY: str(memory)}
    place = {} if zone is None else {"topology": {"socketID": zone, "nodeID": zone, "pcieID": switch}}
    resources = card if kind == "gpu" else {f"koordinator.sh/{kind}": 100}
    identity = f"{kind.upper()}-{minor}"
    return {"type": kind, "minor": minor, "id": identity, "health": True, "resources": resources, **place, **more}


def eight_cards():
    """Two NUMA nodes, each with two switches of two cards."""
    return [entry("gpu", minor, minor // 4, f"switch{minor // 2}") for minor in range(8)]


def table(partitions):
    return {size: [{"minors": each, "allocationScore": 1} for each in found] for size, found in partitions.items()}


def raw_device(entries, name="node1", partitions=None, policy=None):
    metadata = {
        "name": name,
        "annotations": {names.GPU_PARTITIONS: json.dumps(partitions)} if partitions else {},
        "labels": {names.GPU_PARTITION_POLICY: policy} if policy else {},
    }
    return {"apiVersion": Device.KIND.api_version, "kind": "Device", "metadata": metadata, "spec": {"devices": entries}}


def device(entries, **more):
    return convert(raw_device(entries, **more), Device)
