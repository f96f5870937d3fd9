"""Pods a second on simulated nodes, through a real API server:

    koordctl sandbox run --nodes 0 --no-addon -- python -m benchmarks.scheduling [--upstream KOORD_SCHEDULER]

A backlog of pods waits for each scheduler in turn. The rate is taken from a tenth of them being bound to the last.

Targets at 1,000 nodes: at least 0.7 times the stock scheduler's rate, and at least Koordinator's.
"""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import rig
from benchmarks.manager import cluster
from benchmarks.scheduling.contenders import ADDON, UPSTREAM_KINDS, Contenders, Start, process_of
from koord.api import names
from koord.api.amounts import Amounts
from koord.api.core import Node
from koord.api.meta import Json, to_json
from koord.api.nodemetric import NodeMetric, NodeUsage, Usage
from koord.api.pod import Pod
from koord.api.times import format_time
from koord.kube.client import Client, path_of
from koord.kube.transport import Transport

_PODS = path_of(Pod.KIND, "default")


def in_parallel(work: Callable[[int], object], numbers: Iterable[int]) -> None:
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, numbers))


def add_node(client: Client, number: int) -> None:
    """Each uses from 5% to 70% of its CPU, so some are over the threshold."""
    node = cluster.node(number)
    client.create(Node, node | {"status": node["status"] | {"images": []}})
    metric = client.create(
        NodeMetric, {"metadata": {"name": cluster.node_name(number)}, "spec": {"metricCollectPolicy": {}}}
    )
    chance = Random(number)
    use = NodeUsage(node_usage=Usage.of(Amounts(chance.randrange(3000, 44_000), chance.randrange(16, 128) * 2**30)))
    status = {"updateTime": format_time(time.time()), "nodeMetric": to_json(use)}
    client.patch(metric, {"status": status}, subresource="status")


def pod(number: int, shapes: int) -> Json:
    """It tolerates the taint of a node that no kubelet answers for."""
    amounts = {"cpu": f"{100 + number % shapes}m", "memory": "256Mi"}
    container = {"name": "app", "image": "none", "resources": {"requests": amounts, "limits": amounts}}
    spec = {"schedulerName": names.SCHEDULER, "containers": [container], "tolerations": [{"operator": "Exists"}]}
    return {
        "metadata": {"name": f"pod-{number}", "namespace": "default", "labels": {"app": f"w{number % shapes}"}},
        "spec": spec,
    }


def rate(client: Client, contender: AbstractContextManager[Start], count: int, shapes: int) -> float:
    with contender as start:
        in_parallel(lambda number: client.create(Pod, pod(number, shapes)), range(count))
        query = {"watch": "true", "fieldSelector": "spec.nodeName!="}
        times: list[float] = []
        with start():
            for line in client.transport.lines(_PODS, query, timeout=120):
                times += [time.monotonic()] * line.startswith(b'{"type":"ADDED"')
                if len(times) == count:
                    break
    client.send("DELETE", _PODS, {"gracePeriodSeconds": "0"})
    return (count - 1 - count // 10) / (times[-1] - times[count // 10])


@contextmanager
def paused(*services: str) -> Iterator[None]:
    """The sandbox's own, which would spend the cores on nodes that never answer."""
    processes = list(map(process_of, services))
    try:
        for each in processes:
            os.kill(each, signal.SIGSTOP)
        yield
    finally:
        for each in processes:
            os.kill(each, signal.SIGCONT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--upstream", type=Path, help="Koordinator's koord-scheduler")
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1000, 5000])
    parser.add_argument("--pods", type=int, default=1000, help="in each backlog")
    parser.add_argument("--shapes", type=int, default=10, help="how many workloads take turns in it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sampling", type=int, default=100, help="percentageOfNodesToScore; the addon's is 100")
    options = parser.parse_args()
    rig.require_sandbox(private_network=False)
    rig.apply([each for each in ADDON if each["kind"] in ("CustomResourceDefinition", "Namespace")])
    rig.apply(
        [
            rig.any_fields_crd(group, "v1alpha1", kind, namespaced=scoped, plural=plural)
            for group, kind, scoped, plural in UPSTREAM_KINDS
        ]
    )
    client, present, is_met = Client(Transport(agent="benchmark"), timeout=120), 0, True
    rig.wait_for("the CRDs", lambda: client.list_all(NodeMetric))
    with tempfile.TemporaryDirectory() as folder, paused("kube-controller-manager", "kube-scheduler"):
        field = Contenders(Path(folder), options.sampling, options.upstream)
        entrants = {"stock": field.stock, "ours": field.ours} | (
            {"upstream": field.upstream} if options.upstream else {}
        )
        for size in sorted(options.nodes):
            in_parallel(lambda number: add_node(client, number), range(present, present := size))
            rates: dict[str, list[float]] = {name: [] for name in entrants}
            for turn in range(options.rounds):
                order = list(entrants)
                for name in order[turn % len(order) :] + order[: turn % len(order)]:
                    rates[name].append(rate(client, entrants[name](), options.pods, options.shapes))
            middle = {name: median(its) for name, its in rates.items()}
            cells = (f"{name} {middle[name]:.0f} ({min(its):.0f}-{max(its):.0f})" for name, its in rates.items())
            print(
                f"{size} nodes, pods a second:",
                ", ".join(cells),
                f"- {middle['ours'] / middle['stock']:.2f} of stock",
                flush=True,
            )
            is_met &= size != 1000 or middle["ours"] >= max(0.7 * middle["stock"], middle.get("upstream", 0))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
