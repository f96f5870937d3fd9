"""Pods a second with CPU pinning, against load-aware scheduling alone, on simulated nodes of 128 CPUs:

    koordctl sandbox run --nodes 0 --no-addon -- python -m benchmarks.scheduling.pinning

Each node has two sockets, four NUMA nodes and sibling threads. The backlogs differ only in labels and annotations.

Target at 1,000 nodes: at least half the rate without pinning.
"""

import argparse
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.manager import cluster
from benchmarks.scheduling import stage
from benchmarks.scheduling.contenders import Contenders
from koord.api import names
from koord.api.meta import Json
from koord.api.topology import NodeResourceTopology
from koord.kube.client import Client

_CPUS, _ZONES = 128, 4
_DETAIL = [
    {"id": each, "core": each % 32, "socket": each % 64 // 32, "node": each % 64 // 16, "l3": each % 64 // 8 * 8}
    for each in range(_CPUS)
]
_BINDS = [
    {key: policy}
    for key in ("preferredCPUBindPolicy", "requiredCPUBindPolicy")
    for policy in ("FullPCPUs", "SpreadByPCPUs")
]
_POLICIES = ("SingleNUMANode", "Restricted", "BestEffort")


def add_node(client: Client, number: int) -> None:
    stage.add_node(client, number, {"cpu": str(_CPUS)})
    sizes = {"cpu": str(_CPUS // _ZONES), "memory": "64Gi"}.items()
    resources = [{"name": name, "capacity": each, "allocatable": each, "available": each} for name, each in sizes]
    metadata = {"name": cluster.node_name(number), "annotations": {names.CPU_TOPOLOGY: json.dumps({"detail": _DETAIL})}}
    zones = [{"name": f"node-{each}", "type": "Node", "resources": resources} for each in range(_ZONES)]
    client.create(NodeResourceTopology, {"metadata": metadata, "topologyPolicies": ["None"], "zones": zones})


def pod(number: int, shapes: int, *, is_pinned: bool = False, is_aligned: bool = False) -> Json:
    shape = number % shapes
    found = stage.pod(number, shapes, {"cpu": str(2 + shape % 4 * 2), "memory": f"{1024 + shape}Mi"})
    asks = {names.RESOURCE_SPEC: _BINDS[shape % len(_BINDS)]}
    asks |= {names.NUMA_SPEC: {"numaTopologyPolicy": _POLICIES[shape % len(_POLICIES)]}} if is_aligned else {}
    if is_pinned:
        found["metadata"]["labels"][names.QOS_CLASS] = "LSE"
        found["metadata"]["annotations"] = {key: json.dumps(each) for key, each in asks.items()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1000)
    stage.add_flags(parser)
    options = parser.parse_args()
    client = stage.prepare()
    with tempfile.TemporaryDirectory() as folder, stage.paused():
        ours = Contenders(Path(folder), options.sampling, None).ours
        stage.in_parallel(partial(add_node, client), range(options.nodes))
        plain = partial(pod, shapes=options.shapes)
        entrants = {
            "load-aware": (ours, plain),
            "pinned": (ours, partial(plain, is_pinned=True)),
            "pinned and aligned": (ours, partial(plain, is_pinned=True, is_aligned=True)),
        }
        rates, told = stage.race(client, entrants, options.pods, options.rounds)
    share = min(rates["pinned"], rates["pinned and aligned"]) / rates["load-aware"]
    print(f"{options.nodes} nodes, pods a second: {told} - the slower is {share:.2f} of load-aware")
    sys.exit(share < 0.5)


if __name__ == "__main__":
    main()
