"""Simulated nodes, backlogs of pods, and schedulers that take turns at them."""

import argparse
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from random import Random
from statistics import median

from benchmarks import rig
from benchmarks.manager import cluster
from benchmarks.scheduling.contenders import ADDON, UPSTREAM_KINDS, Start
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
_ASKED, _GIVEN = names.RESOURCE_SPEC.encode(), names.RESOURCE_STATUS.encode()
# A scheduler, and what makes the pods for it.
Entrant = tuple[Callable[[], AbstractContextManager[Start]], Callable[[int], Json]]


def in_parallel(work: Callable[[int], object], numbers: Iterable[int]) -> None:
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, numbers))


def add_node(client: Client, number: int, size: Json | None = None) -> None:
    """Each uses from 3 to 44 cores, so of 64 some are over the threshold."""
    node = cluster.node(number)
    sized = {part: node["status"][part] | (size or {}) for part in ("capacity", "allocatable")}
    client.create(Node, node | {"status": sized})
    metric = client.create(
        NodeMetric, {"metadata": {"name": cluster.node_name(number)}, "spec": {"metricCollectPolicy": {}}}
    )
    chance = Random(number)
    use = NodeUsage(node_usage=Usage.of(Amounts(chance.randrange(3000, 44_000), chance.randrange(16, 128) * 2**30)))
    status = {"updateTime": format_time(time.time()), "nodeMetric": to_json(use)}
    client.patch(metric, {"status": status}, subresource="status")


def pod(number: int, shapes: int, amounts: Json | None = None) -> Json:
    """It tolerates the taint of a node that no kubelet answers for."""
    amounts = amounts or {"cpu": f"{100 + number % shapes}m", "memory": "256Mi"}
    container = {"name": "app", "image": "none", "resources": {"requests": amounts, "limits": amounts}}
    spec = {"schedulerName": names.SCHEDULER, "containers": [container], "tolerations": [{"operator": "Exists"}]}
    return {
        "metadata": {"name": f"pod-{number}", "namespace": "default", "labels": {"app": f"w{number % shapes}"}},
        "spec": spec,
    }


def rate(
    client: Client, contender: AbstractContextManager[Start], count: int, make_pod: Callable[[int], Json]
) -> float:
    with contender as start:
        in_parallel(lambda number: client.create(Pod, make_pod(number)), range(count))
        query = {"watch": "true", "fieldSelector": "spec.nodeName!="}
        times: list[float] = []
        with start():
            for line in client.transport.lines(_PODS, query, timeout=120):
                times += [time.monotonic()] * line.startswith(b'{"type":"ADDED"')
                if _ASKED in line and _GIVEN not in line:
                    raise SystemExit("a pod that asked for CPUs of its own was bound without any")
                if len(times) == count:
                    break
    client.send("DELETE", _PODS, {"gracePeriodSeconds": "0"})
    return (count - 1 - count // 10) / (times[-1] - times[count // 10])


@contextmanager
def paused() -> Iterator[None]:
    """The sandbox's controllers and scheduler, which would spend the cores on nodes that never answer."""
    processes = list(map(rig.process_of, ("kube-controller-manager", "kube-scheduler")))
    try:
        for each in processes:
            os.kill(each, signal.SIGSTOP)
        yield
    finally:
        for each in processes:
            os.kill(each, signal.SIGCONT)


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pods", type=int, default=1000, help="in each backlog")
    parser.add_argument("--shapes", type=int, default=10, help="how many workloads take turns in it")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sampling", type=int, default=100, help="percentageOfNodesToScore; the addon's is 100")


def prepare() -> Client:
    rig.require_sandbox(private_network=False)
    rig.apply([each for each in ADDON if each["kind"] in ("CustomResourceDefinition", "Namespace")])
    rig.apply(
        [
            rig.any_fields_crd(group, "v1alpha1", kind, namespaced=scoped, plural=plural)
            for group, kind, scoped, plural in UPSTREAM_KINDS
        ]
    )
    client = Client(Transport(agent="benchmark"), timeout=120)
    rig.wait_for("the CRDs", lambda: client.list_all(NodeMetric))
    return client


def race(client: Client, entrants: Mapping[str, Entrant], count: int, rounds: int) -> tuple[dict[str, float], str]:
    """The median rate of each, and all of them as text."""
    order, rates = list(entrants), {name: list[float]() for name in entrants}
    for turn in range(rounds):
        for name in order[turn % len(order) :] + order[: turn % len(order)]:
            contender, make_pod = entrants[name]
            rates[name].append(rate(client, contender(), count, make_pod))
    middle = {name: median(its) for name, its in rates.items()}
    return middle, ", ".join(
        f"{name} {middle[name]:.0f} ({min(its):.0f}-{max(its):.0f})" for name, its in rates.items()
    )
