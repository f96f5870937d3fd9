"""python -m benchmarks.manager replay
koordctl sandbox run --nodes 0 --no-addon -- python -m benchmarks.manager real [--upstream KOORD_MANAGER]
"""

import argparse
import logging
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.manager import cluster
from benchmarks.manager.measure import Fleet, Result, measure
from benchmarks.manager.replay import write_kubeconfig
from controllers.cleanup.plan import plan
from koord.api.core import ConfigMap, Lease, Node
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.nodemetric import NodeMetric
from koord.api.pod import Pod
from koord.kube.client import Client, path_of
from koord.kube.transport import Transport
from koordctl.addon.render import render_addon
from koordctl.sandbox.control_plane import free_port
from koordctl.sandbox.plan import python_module

TARGETS = "targets at 5,000 nodes: ready 60 s, 600 MiB, 0.5 cores, p99 1 s, no write while quiet"
_PAST_THE_REFRESH = 260  # After a quiet minute, this takes in the moment when every node is due for a write.
_SETTINGS = {
    "metadata": {"name": "slo-controller-config", "namespace": DEFAULT_NAMESPACE},
    "data": {"colocation-config": '{"enable": true}'},
}


def run_ours(fleet: Fleet, kubeconfig: str, scratch: Path, seconds: float) -> Result:
    """Its Lease is long, so that no renewal is among the writes."""
    port = free_port()
    flags = [f"--kubeconfig={kubeconfig}", f"--http-address=127.0.0.1:{port}", "--lease-seconds=36000"]
    return measure(
        fleet, [*python_module("controllers.main"), *flags], port, scratch / "ours.log", seconds, is_ours=True
    )


def run_upstream(fleet: Fleet, program: Path, scratch: Path, seconds: float) -> Result:
    """With the same three controllers, and no webhook."""
    port = free_port()
    flags = [
        *(f"--kubeconfig={os.environ['KUBECONFIG']}", "--controllers=nodemetric,noderesource,nodeslo"),
        *("--feature-gates=WebhookFramework=false", "--enable-leader-election=false", "--enable-pprof=false"),
        *(f"--metrics-addr=127.0.0.1:{port}", f"--health-probe-addr=127.0.0.1:{free_port()}"),
    ]
    return measure(fleet, [str(program), *flags], port, scratch / "upstream.log", seconds, is_ours=False)


def show(title: str, nodes: int, result: Result) -> None:
    quiet = "" if result.quiet_writes is None else f", {result.quiet_writes} writes while quiet"
    print(
        f"{title}, {nodes} nodes and {nodes * cluster.PODS_FOR_EACH_NODE} pods: ready in {result.ready_seconds:.1f} s, "
        f"{result.peak_mib:.0f} MiB at most, {result.cores:.3f} cores, a report on its node in "
        f"{rig.percentile(result.delays, 0.5):.3f} s, p99 {rig.percentile(result.delays, 0.99):.3f} s "
        f"(of {len(result.delays)}){quiet}",
        flush=True,
    )


def replay(nodes: int, scratch: Path, seconds: float) -> Result:
    port = free_port()
    kubeconfig = write_kubeconfig(scratch / "kubeconfig", port)
    client = Client(Transport(agent="benchmark", kubeconfig=kubeconfig))
    with rig.running([*python_module("benchmarks.manager.replay"), str(port), str(nodes)], scratch / "replay.log"):
        rig.wait_for("the replay", partial(client.create, ConfigMap, _SETTINGS))
        fleet = Fleet(client, nodes)
        result = run_ours(fleet, kubeconfig, scratch, seconds)
        fleet.stop.set()
        return result


def grow(client: Client, numbers: range) -> None:
    def add(number: int) -> None:
        client.create(Node, cluster.node(number))
        client.create(NodeMetric, {"metadata": {"name": cluster.node_name(number)}})
        for position in range(cluster.PODS_FOR_EACH_NODE):
            client.send("POST", path_of(Pod.KIND, cluster.NAMESPACE), body=cluster.pod(number, position))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, numbers))


def reset(client: Client, nodes: int) -> Fleet:
    """Every node has just reported, and lends nothing."""

    def are_clean() -> bool:
        left = plan(client.list_all(Node).items, [], [], keep_held=False)
        left.change_nodes(client)
        return not left.nodes

    rig.wait_for("clean nodes", are_clean)
    if lease := client.get(Lease, "koordinator-manager", DEFAULT_NAMESPACE):
        client.delete(lease)
    fleet = Fleet(client, nodes)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fleet.send, range(nodes)))
    return fleet


def real(sizes: list[int], upstream: Path | None, scratch: Path, seconds: float) -> bool:
    """Whether, at the largest size, it took at most half of Koordinator's memory."""
    rig.require_sandbox(private_network=False)
    client, is_met = Client(Transport(agent="benchmark"), timeout=120), True
    theirs = rig.any_fields_crd("scheduling.sigs.k8s.io", "v1alpha1", "ElasticQuota", namespaced=True)
    rig.apply(
        [*(each for each in render_addon({}) if each["kind"] in ("CustomResourceDefinition", "Namespace")), theirs]
    )
    client.create(ConfigMap, _SETTINGS)
    for had, nodes in zip([0, *sizes], sizes, strict=False):
        grow(client, range(had, nodes))
        ours = run_ours(fleet := reset(client, nodes), os.environ["KUBECONFIG"], scratch, seconds)
        fleet.stop.set()
        show("ours", nodes, ours)
        if upstream:
            other = run_upstream(fleet := reset(client, nodes), upstream, scratch, seconds)
            fleet.stop.set()
            show("Koordinator's", nodes, other)
            print(f"ours takes {ours.peak_mib / other.peak_mib:.2f} of its memory (target 0.5)", flush=True)
            is_met = ours.peak_mib <= other.peak_mib / 2
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", choices=["real", "replay"])
    parser.add_argument("--nodes", type=int, nargs="+", help="100 and 1000 for real, and 1000 and 5000 for replay")
    parser.add_argument(
        "--seconds", type=float, help=f"of changing reports: 40 for real, {_PAST_THE_REFRESH} for replay"
    )
    parser.add_argument("--upstream", type=Path, help="Koordinator's koord-manager, for real")
    options = parser.parse_args()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        if options.server == "real":
            sys.exit(
                not real(sorted(options.nodes or [100, 1000]), options.upstream, Path(folder), options.seconds or 40)
            )
        results = {}
        for nodes in sorted(options.nodes or [1000, 5000]):
            results[nodes] = replay(nodes, Path(folder), options.seconds or _PAST_THE_REFRESH)
            show("replayed", nodes, results[nodes])
    first, last = results[min(results)], results[max(results)]
    growth = max(last.peak_mib / first.peak_mib, last.cores / first.cores, last.ready_seconds / first.ready_seconds)
    print(f"for {max(results) / min(results):g} times the pods, no cost grew more than {growth:.1f} times\n{TARGETS}")
    within = last.ready_seconds <= 60 and last.peak_mib <= 600 and last.cores <= 0.5 and not last.quiet_writes
    sys.exit(not (within and rig.percentile(last.delays, 0.99) <= 1 and growth <= max(results) / min(results)))


if __name__ == "__main__":
    main()
