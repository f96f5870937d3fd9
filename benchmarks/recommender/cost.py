"""What the recommender adds to the manager: two managers follow one replayed cluster, one with it and one without.

python -m benchmarks.recommender.cost [--containers 10000 100000]
"""

import argparse
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from urllib.request import Request, urlopen

from benchmarks import rig
from benchmarks.manager.measure import SCRAPE_SECONDS
from benchmarks.manager.replay import write_kubeconfig
from koordctl.sandbox.control_plane import free_port
from koordctl.sandbox.plan import python_module

MIB_TARGET, CORES_TARGET, TARGET_SIZE = 100, 0.05, 10_000


class Cost(NamedTuple):
    mib: float
    cores: float


def _page(port: int, path: str) -> bytes:
    with urlopen(f"http://127.0.0.1:{port}{path}", timeout=120) as answer:
        return bytes(answer.read())


def _total(port: int, series: str) -> float:
    found = re.findall(rf"^{re.escape(series)}\S* (\S+)$", _page(port, "/metrics").decode(), re.MULTILINE)
    return sum(map(float, found))


def measure(containers: int, seconds: int, scratch: Path) -> Cost:
    server, ports = free_port(), (free_port(), free_port())
    kubeconfig = write_kubeconfig(scratch / "kubeconfig", server)
    with ExitStack() as stack:
        command = [*python_module("benchmarks.recommender.replay"), str(server), str(containers)]
        stack.enter_context(rig.running(command, scratch / "replay.log"))
        rig.wait_for("the replay", lambda: _page(server, "/api/v1/namespaces?limit=1"), 300)
        pids = []
        for port, more in zip(ports, ([], ["--recommender=true"]), strict=True):
            # The first does not look at its Lease again for hours, so both lead.
            flags = [f"--kubeconfig={kubeconfig}", f"--http-address=127.0.0.1:{port}", *more]
            command = [*python_module("controllers.main"), *flags, "--lease-seconds=36000"]
            pids.append(stack.enter_context(rig.running(command, scratch / f"{port}.log")))
            rig.wait_for("it to lead", lambda: _total(port, "koord_leader"), 600)  # noqa: B023
            _free_lease(server)
        started = time.monotonic()
        rig.wait_for("every history", lambda: _total(ports[1], "koord_recommender_workloads") == containers, 900)
        ready = time.monotonic() - started
        rig.wait_for("the first work to end", lambda: not any(_total(each, "koord_queue_depth") for each in ports), 900)
        counted = ('koord_recommender_samples_total{outcome="used"', 'koord_api_requests_total{method="PATCH"')
        before = [*map(rig.cpu_seconds, pids), *(_total(ports[1], each) for each in counted)]
        started = time.monotonic()
        for turn in range(1, seconds // SCRAPE_SECONDS + 1):
            _page(ports[0], "/metrics")
            size = len(_page(ports[1], "/all-metrics"))
            time.sleep(max(0.0, started + turn * SCRAPE_SECONDS - time.monotonic()))
        after = [*map(rig.cpu_seconds, pids), *(_total(ports[1], each) for each in counted)]
        lasted = time.monotonic() - started
        without, cores, samples, writes = ((new - old) / lasted for old, new in zip(before, after, strict=True))
        least, most = map(rig.peak_mib, pids)
    print(
        f"{containers} containers: {most - least:.0f} MiB ({most:.0f} with it, {least:.0f} without) and "
        f"{cores - without:.1%} of a core ({cores:.1%}, {without:.1%}); ready in {ready:.0f} s; "
        f"{samples:.0f} samples and {writes:.1f} writes a second; {size / 2**20:.0f} MiB a scrape",
        flush=True,
    )
    return Cost(most - least, cores - without)


def _free_lease(server: int) -> None:
    address = f"http://127.0.0.1:{server}/apis/coordination.k8s.io/v1/leases/koordinator-manager"
    urlopen(Request(address, b'{"spec": {"holderIdentity": ""}}', method="PATCH"), timeout=60).close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--containers", type=int, nargs="+", default=[TARGET_SIZE, 10 * TARGET_SIZE])
    parser.add_argument("--seconds", type=int, default=120, help="to measure CPU for")
    options, is_met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        for containers in options.containers:
            cost, share = measure(containers, options.seconds, Path(folder)), containers / TARGET_SIZE
            is_met &= cost.mib <= MIB_TARGET * share and cost.cores <= CORES_TARGET * share
    print(f"target: {MIB_TARGET} MiB and {CORES_TARGET:.0%} of a core for each {TARGET_SIZE} containers")
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
