"""The agent's CPU and memory by the number of pods, and over a simulated day of churn. It needs root:

    koordctl sandbox run --nodes 0 --no-addon -- python -m benchmarks.agent_cost

The pods are objects in a real API server, and their cgroups are real. Half are batch pods and half are services with
a limit, of which a dozen have threads. Every feature is on; resctrl and the kernel's settings are plain files. The part
`synthetic` has plain files for the cgroups too, as on v2, whatever this machine has. In `pinned` one pod has a CPU of
its own, and the kubelet reserves some CPU, so that on v1 every container's cpuset is written.

Targets: 2% of a core and 80 MiB at 110 pods; no faster than the pods to 1,100; level over a day.
"""

import argparse
import json
import logging
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks import rig
from benchmarks.synthetic import SyntheticTree, host_flags
from benchmarks.tree import Core, Tree
from koord.api import names
from koord.api.core import Node
from koord.api.meta import Json, Kind
from koord.api.nodemetric import NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.api.pod import Pod
from koord.kube.client import Client, path_of
from koord.kube.events import Recorder
from koord.kube.transport import Transport
from koordctl.addon.render import render_addon
from koordctl.sandbox import cgroups
from koordctl.sandbox.plan import KUBERNETES_VERSION, python_module
from nodeagent.control.telling import Teller
from nodeagent.facts.waits import MAX_SERVICES
from nodeagent.prediction.predictor import Predictor

THRESHOLDS = {"enable": True, "cpuEvictBESatisfactionLowerPercent": 1, "cpuEvictBESatisfactionUpperPercent": 2}
_DISK = min(each.name for each in Path("/sys/block").iterdir())  # Only our own cgroups are throttled.
_MEMORY = {"enable": True, "minLimitPercent": 25, "lowLimitPercent": 75, "throttlingPercent": 80}
_BLOCKS = {"enable": True, "blocks": [{"type": "device", "name": _DISK, "ioCfg": {"writeBPS": 2**24}}]}
_CLASS = {"memoryQOS": _MEMORY, "resctrlQOS": {"enable": True, "mbaPercent": 50}}
ALL_ON: dict[str, Json] = {
    "resourceUsedThresholdWithBE": THRESHOLDS,
    "cpuBurstStrategy": {"policy": "auto"},
    "resourceQOSStrategy": {"lsClass": _CLASS, "beClass": _CLASS | {"blkioQOS": _BLOCKS}},
    "systemStrategy": {"minFreeKbytesFactor": 100, "watermarkScaleFactor": 150},
}
_ANNOTATIONS = {
    names.DISK_QOS: json.dumps(_BLOCKS),
    names.LIVE_CHANGE: json.dumps({"containers": [{"name": "app", "cpu": "200m", "memory": "256Mi"}]}),
}
_MUST_BE_ON = ("BECPUSuppress", "CPUBurst", "DiskQoS", "CacheQoS", "SystemConfig", "LiveChanges")
_SETTLE_SECONDS = 10
# Enough threads that the adaptive policy reads as many files as it ever does.
_SERVICE = """import threading, time
for _ in range(32): threading.Thread(target=time.sleep, args=[600], daemon=True).start()
for _ in range(2400): time.sleep(0.25)"""
_TICK_SECONDS, _CHURN_SECONDS = 10, 60  # Of the simulated day.


def pod(number: int, node: str) -> tuple[Json, str]:
    """With its tier."""
    is_batch = number % 2 == 0
    limits = {names.BATCH.cpu: "100", names.BATCH.memory: "64Mi"} if is_batch else {"cpu": "100m", "memory": "128Mi"}
    metadata = {
        "name": f"{node}-{number}",
        "namespace": "default",
        "labels": {names.QOS_CLASS: "BE" if is_batch else "LS"},
        "annotations": _ANNOTATIONS if number % 10 == 1 else {},
    }
    spec = {"nodeName": node, "containers": [{"name": "app", "image": "none", "resources": {"limits": limits}}]}
    return {"metadata": metadata, "spec": spec}, "besteffort" if is_batch else "burstable"


@contextmanager
def new_tree(*, is_real: bool = True) -> Iterator[tuple[Tree, Path]]:
    with cgroups.temporary_group() as top, tempfile.TemporaryDirectory() as folder:
        yield Tree(top, Path(folder)) if is_real else SyntheticTree(Path(folder)), Path(folder)


def pinned_pod(node: str) -> tuple[Json, str]:
    raw, _ = pod(3, node)
    given = {names.RESOURCE_STATUS: json.dumps({"cpuset": str(max(os.sched_getaffinity(0)))})}
    raw["metadata"] |= {"name": f"{node}-pinned", "labels": {names.QOS_CLASS: "LSE"}, "annotations": given}
    raw["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "1000m"
    return raw, ""


def populate(client: Client, tree: Tree, node: str, count: int, spec: Json, *, pins: bool = False) -> None:
    size = {"cpu": str(os.cpu_count()), "memory": "64Gi", "pods": "2000"}
    parts: dict[Kind, Json] = {
        Node.KIND: {"status": {"capacity": size, "allocatable": size | ({"cpu": "1"} if pins else {})}},
        NodeMetric.KIND: {},
        NodeSLO.KIND: {"spec": spec},
    }
    for kind, rest in parts.items():
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": node}, **rest}
        client.send("POST", path_of(kind), body=body)

    def add(number: int) -> None:
        raw, tier = pinned_pod(node) if pins and number == 0 else pod(number, node)
        made = client.create(Pod, raw)
        raw["metadata"]["uid"] = made.metadata.uid
        client.patch(made, {"status": tree.pods[tree.add(raw, tier)[0]]["status"]}, subresource="status")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(count)))


def cpu_seconds(pid: int) -> float:
    return sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def cost(
    client: Client, count: int, spec: Json, is_real: bool, seconds: float, *, pins: bool = False
) -> tuple[float, float]:
    """Percent of a core, and MiB."""
    node = f"n{uuid.uuid4().hex[:6]}"
    with new_tree(is_real=is_real) as (tree, folder):
        populate(client, tree, node, count, spec, pins=pins)
        flags = [
            f"--node-name={node}",
            f"--cgroup-root-dir={tree.hierarchy.root}",
            f"--state-dir={folder}",
            "--host-pid",
            "--live-changes",
            *host_flags(folder, ("LS", "BE")),
        ]
        flags += [f"--kubeconfig={os.environ['KUBECONFIG']}", "--http-address=127.0.0.1:0"]
        with ExitStack() as stack:
            services = [each for each in tree.pods if is_real and "burstable" in each]
            for number, directory in enumerate(services[:MAX_SERVICES]):
                leaf = tree.group(f"{directory}/{tree.hierarchy.children(directory)[0]}")
                stack.enter_context(
                    rig.running(leaf.wrap([sys.executable, "-S", "-c", _SERVICE]), folder / f"{number}.log")
                )
            pid = stack.enter_context(rig.running([*python_module("nodeagent.main"), *flags], folder / "agent.log"))
            rig.wait_for("a report", lambda: (found := client.get(NodeMetric, node)) and found.status.pods_metric)
            time.sleep(_SETTLE_SECONDS)
            before = cpu_seconds(pid)
            time.sleep(seconds)
            figures = 100 * (cpu_seconds(pid) - before) / seconds, rig.memory_mib(pid)
            features = found.status.features if (found := client.get(NodeMetric, node)) else ()
            wanted = {*_MUST_BE_ON, *["MemoryQoS"] * (tree.hierarchy.version == 2)}  # v1 may have none of it.
            wanted |= {"CPUSetAllocator"} if pins else set()
            if off := wanted - {each.name for each in features if each.mechanism != "off"}:
                raise RuntimeError(f"not in force: {', '.join(sorted(off))}")
            return figures


def day_of_churn(client: Client, count: int) -> list[float]:
    """This process's MiB after every third hour of the agent's core on a fast clock. A pod is replaced each minute."""
    sizes = []
    logging.getLogger(Recorder.__module__).setLevel(logging.ERROR)  # Every tenth pod hears that live changes are off.
    with new_tree() as (tree, folder):
        core, teller = Core(tree, folder), Teller("node1", Recorder(client, "benchmark"))
        predictor = Predictor(folder, 24 * 3600)
        core.configure(**ALL_ON)
        for now in range(0, 24 * 3600 + 1, _TICK_SECONDS):
            if now % _CHURN_SECONDS == 0 and tree.pods:
                tree.remove(next(iter(tree.pods)))
                core.writer.forget_vanished()
            while len(tree.pods) < count:
                raw, tier = pod(now // _CHURN_SECONDS + len(tree.pods), "node1")
                raw["metadata"]["uid"] = str(uuid.uuid4())
                tree.add(raw, tier)
            tick, done = core.tick(now)
            teller.tell(done, {}, now=now)
            if tick.latest:
                pods = [each.pod for each in tick.snapshot.residents]
                predictor.observe(tick.latest, pods, tick.snapshot.node.allocatable, now=now, keep=True)
            if now and now % (3 * 3600) == 0:
                sizes.append(rig.memory_mib(os.getpid()))
    return sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="of each measurement; a report falls due every 60")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=(parts := ["110", "synthetic", "pinned", "1100", "adaptive", "day"]),
        default=parts,
    )
    options = parser.parse_args()
    rig.require_sandbox(private_network=False)
    addon = render_addon({"kubernetesVersion": KUBERNETES_VERSION})
    rig.apply([each for each in addon if each["kind"] == "CustomResourceDefinition"])
    client = Client(Transport(agent="benchmark"))
    rig.wait_for("the CRDs", lambda: client.list_all(NodeMetric))
    adaptive = ALL_ON | {"resourceUsedThresholdWithBE": THRESHOLDS | {"cpuSuppressPolicy": "adaptive"}}
    cases = {
        "110": (110, ALL_ON, True),
        "synthetic": (110, ALL_ON, False),
        "pinned": (110, ALL_ON, True),
        "1100": (1100, ALL_ON, True),
        "adaptive": (110, adaptive, True),
    }
    costs, met = {}, []
    for name in (each for each in cases if each in options.parts):
        percent, mib = costs[name] = cost(client, *cases[name], options.seconds, pins=name == "pinned")
        print(f"{name}: {percent:.2f}% of a core, {mib:.0f} MiB", flush=True)
        if name in ("110", "synthetic", "pinned"):
            met += [percent <= 2, mib <= 80]
        elif base := costs.get("110"):
            met += [percent <= 10 * base[0], mib <= 10 * base[1]] if name == "1100" else [percent - base[0] <= 5]
    if "day" in options.parts:
        sizes = day_of_churn(client, 110)
        print("MiB after every third hour:", *(f"{each:.1f}" for each in sizes))
        met.append(sizes[-1] - sizes[0] < 2)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
