"""What the sandbox's extender knows and has done. With no nodes it is a local process."""

import json
import os
import re
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from tests.builders import container, raw_pod
from tests.cluster.actions import process_of

_OWNER = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "any", "uid": "any"}


def scores(*nodes):
    """Of a pod that no threshold keeps out. A node has 0 until the extender has seen both it and a report."""
    pod = raw_pod(container(), metadata={"uid": "any", "ownerReferences": [_OWNER]})
    request = json.dumps({"Pod": pod, "NodeNames": nodes}).encode()
    with urlopen(f"http://127.0.0.1:{_verbs_port()}/prioritize", request, timeout=10) as answer:
        return {each["Host"]: each["Score"] for each in json.load(answer)}


def filter_calls():
    with urlopen(f"http://127.0.0.1:{_metrics_port()}/metrics", timeout=10) as answer:
        samples = [each for family in text_string_to_metric_families(answer.read().decode()) for each in family.samples]
    wanted = ("koord_extender_request_seconds_count", {"verb": "filter"})
    return next(each.value for each in samples if (each.name, each.labels) == wanted)


def _verbs_port():
    command = Path(f"/proc/{process_of('koord-extender')}/cmdline").read_text()
    return int(re.findall(r"--extender-address=[\d.]+:(\d+)", command)[0])


def _metrics_port():
    """The sandbox has the extender pick a free one. It is the one that the scheduler does not call."""
    folder = Path(f"/proc/{process_of('koord-extender')}")
    sockets = {os.path.realpath(each).rpartition("/")[2] for each in (folder / "fd").iterdir()}
    rows = [line.split() for line in (folder / "net/tcp").read_text().splitlines()[1:]]
    listening = {int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
    (port,) = listening - {_verbs_port()}
    return port
