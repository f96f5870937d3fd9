"""Time from the API server's answer to a container's new limits, and to their undoing. Target: 2 s.

Run it as root, in a sandbox with liveChanges=true.
"""

import json
import os
import random
import statistics
import sys
import time
from pathlib import Path

from benchmarks.rig import kubectl, node_cgroups
from koord.api.cgroups import Cgroups
from koord.kube.client import Client
from koord.kube.transport import Transport
from nodeagent.cgroups.knobs import Knob, file_of

TARGET_SECONDS = 2
ROUNDS = 20
NODE, NAME, MI = "node1", "live-change", 2**20
USAGE = "run it as root, with: koordctl sandbox run --set liveChanges=true -- python benchmarks/live_change.py"
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": NAME},
    "spec": {
        "nodeName": NODE,
        "containers": [
            {"name": "app", "image": "busybox:1", "resources": {"limits": {"cpu": "100m", "memory": "64Mi"}}}
        ],
    },
}
CHANGE = {
    "metadata": {"name": NAME, "namespace": "default"},
    "spec": {"pod": {"name": NAME, "containers": [{"name": "app", "cpu": "500m", "memory": "128Mi"}]}},
}
BEFORE, AFTER = [10_000, 64 * MI], [50_000, 128 * MI]


def start_pod() -> list[Path]:
    """Its container's CPU quota and memory limit. They are read in place, as starting a program would be timed too."""
    kubectl("create", "-f", "-", feed=json.dumps(POD))
    kubectl("wait", "--for=condition=Ready", "--timeout=120s", f"pod/{NAME}")
    pod = json.loads(kubectl("get", f"pod/{NAME}", "-o=json"))
    container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
    directory = f"kubepods/pod{pod['metadata']['uid']}/{container}"
    hierarchy = node_cgroups(NODE)
    return [hierarchy.root / file_of(hierarchy, directory, each) for each in (Knob.CPU_LIMIT, Knob.MEMORY_LIMIT)]


def seconds_until(files: list[Path], wanted: list[int]) -> float:
    start = time.monotonic()
    while [int(each.read_text().split()[0]) for each in files] != wanted:
        if time.monotonic() - start > 30:
            sys.exit(f"nothing changed in 30 s; {USAGE}")
        time.sleep(0.002)
    return time.monotonic() - start


def main() -> None:
    if os.environ.get("KOORD_SANDBOX_NODES") != "real":
        sys.exit(USAGE)
    client, chance = Client(Transport(agent="benchmark")), random.Random(1)
    timings: dict[str, list[float]] = {"create": [], "delete": []}
    try:
        files = start_pod()
        for _ in range(ROUNDS):
            time.sleep(chance.random())  # So that the rounds fall anywhere in the agent's tick.
            made = client.create(Cgroups, CHANGE)
            timings["create"].append(seconds_until(files, AFTER))
            time.sleep(chance.random())
            client.delete(made)
            timings["delete"].append(seconds_until(files, BEFORE))
    finally:
        kubectl("delete", "--ignore-not-found", "--now", f"cgroups/{NAME}", f"pod/{NAME}")
    for name, seconds in timings.items():
        median, slowest = statistics.median(seconds), max(seconds)
        print(f"{name}: median {median:.3f} s, slowest {slowest:.3f} s (target {TARGET_SECONDS})")
    sys.exit(max(map(max, timings.values())) >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
