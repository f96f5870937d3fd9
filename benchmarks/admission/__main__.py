"""koordctl sandbox run --nodes 1 --no-addon -- python -m benchmarks.admission [--upstream KOORD_MANAGER]"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.admission import load, peers, workload
from koord.api.names import BATCH
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.transport import Transport
from koordctl.sandbox.control_plane import free_port
from koordctl.sandbox.plan import python_module

TARGET_RATIOS = {100: 0.8, 1000: 0.5}
TARGET_MIB = 100
ROUND_SECONDS = 0.5
_PATCHED = b'"patch"'


def throughput(port: int, empty_port: int, rounds: int) -> tuple[float, float, float]:
    """Our rate, the empty view's, and the median of each round's ratio. They take turns."""
    bodies = [workload.review(number, "ours") for number in range(1000)]
    load.requests_per_second(port, bodies, 1, expect=_PATCHED)
    pairs = [
        (
            load.requests_per_second(port, bodies, ROUND_SECONDS, expect=_PATCHED),
            load.requests_per_second(empty_port, bodies, ROUND_SECONDS, expect=b""),
        )
        for _ in range(rounds)
    ]
    ours, empty = zip(*pairs, strict=True)
    return statistics.median(ours), statistics.median(empty), statistics.median(a / b for a, b in pairs)


def create(client: Client, number: int, namespace: str) -> float:
    """The milliseconds that it took. Raises OSError if the pod is not as it should be there."""
    body = workload.pod(number, namespace)
    started = time.perf_counter()
    pod = client.create(Pod, body)
    elapsed = time.perf_counter() - started
    client.delete(pod)
    if bool(pod.spec.request(BATCH.cpu)) == (namespace == "none"):
        raise OSError(f"a pod in namespace {namespace} came out wrong")
    return elapsed * 1000


def latencies(client: Client, namespaces: list[str], pods: int) -> dict[str, list[float]]:
    """One pod at a time, with the namespaces in a shuffled turn."""
    found: dict[str, list[float]] = {name: [] for name in namespaces}
    shuffle = random.Random(0)
    for number in range(-100, pods):
        for name in shuffle.sample(namespaces, len(namespaces)):
            elapsed = create(client, abs(number), name)
            found[name] += [elapsed] if number >= 0 else []
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, help="Koordinator's koord-manager")
    parser.add_argument("--rounds", type=int, default=30, help="of each throughput comparison")
    parser.add_argument("--pods", type=int, default=2000, help="to create for each webhook")
    options = parser.parse_args()
    rig.require_sandbox(private_network=options.upstream is not None)
    client, missed = Client(Transport(agent="benchmark")), False
    namespaces = ["none", "ours", *(["upstream"] if options.upstream else [])]
    peers.install_apis(namespaces)

    with ExitStack() as stack:
        scratch, empty_port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        stack.enter_context(
            rig.running([*python_module("benchmarks.admission.empty_view"), str(empty_port)], scratch / "empty.log")
        )
        pid, port = stack.enter_context(peers.ours("ours", scratch))
        if options.upstream:
            stack.enter_context(peers.upstream(options.upstream, "upstream", scratch))
        for count, target in TARGET_RATIOS.items():
            rig.apply([workload.profile(team) for team in range(count)])
            for name in namespaces:
                rig.wait_for(f"webhook {name}", partial(create, client, workload.TEAMS - 1, name))
            ours, empty, ratio = throughput(port, empty_port, options.rounds)
            memory = rig.memory_mib(pid)
            missed |= ratio < target or memory > TARGET_MIB
            print(
                f"{count} profiles: {ours:.0f} reviews/s, empty view {empty:.0f}/s, ratio {ratio:.2f} "
                f"(target {target}); {memory:.0f} MiB (target {TARGET_MIB})",
                flush=True,
            )
            found = latencies(client, namespaces, options.pods)
            p99 = {name: rig.percentile(times, 0.99) for name, times in found.items()}
            missed |= p99["ours"] > p99.get("upstream", float("inf"))
            for name, times in found.items():
                print(f"  a pod, with webhook {name}: median {statistics.median(times):.2f} ms, p99 {p99[name]:.2f} ms")
    sys.exit(missed)


if __name__ == "__main__":
    main()
