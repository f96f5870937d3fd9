"""Time from the start of the agent's container to its first report. Target: 10 s. Run it in a sandbox, as root."""

import json
import os
import statistics
import sys
import time
from datetime import datetime
from typing import Any

from benchmarks.rig import kubectl
from koord.api.nodemetric import NodeMetric
from koord.kube.client import Client
from koord.kube.transport import Transport

TARGET_SECONDS = 10
NODE = "node2"
AGENT = [
    "pods",
    "-n=koordinator-system",
    "-l=app.kubernetes.io/name=koordlet",
    f"--field-selector=spec.nodeName={NODE}",
]


def restart_and_time(client: Client) -> float:
    before = client.get(NodeMetric, NODE)
    kubectl("delete", *AGENT)
    deadline = time.monotonic() + 60
    while client.get(NodeMetric, NODE) == before and time.monotonic() < deadline:
        time.sleep(0.05)
    reported = time.time()
    kubectl("wait", "--for=condition=Ready", *AGENT)
    status: Any = json.loads(kubectl("get", *AGENT, "-o=json"))["items"][0]["status"]["containerStatuses"][0]
    # The start is rounded down to the second, so this errs on the long side.
    return reported - datetime.fromisoformat(status["state"]["running"]["startedAt"]).timestamp()


def main() -> None:
    if os.environ.get("KOORD_SANDBOX_NODES") != "real":
        sys.exit("run it as root, with: koordctl sandbox run -- python benchmarks/agent_start.py")
    client = Client(Transport(agent="benchmark"))
    seconds = [restart_and_time(client) for _ in range(5)]
    median, slowest = statistics.median(seconds), max(seconds)
    print(f"first report: median {median:.1f} s, slowest {slowest:.1f} s (target {TARGET_SECONDS})")
    sys.exit(max(seconds) >= TARGET_SECONDS)


if __name__ == "__main__":
    main()
