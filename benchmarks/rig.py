"""Processes and objects for a benchmark in a sandbox."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from koord.api.meta import Json
from koord.kube.errors import KubeError
from nodeagent.cgroups.hierarchy import Hierarchy


def require_sandbox(*, private_network: bool) -> None:
    if "KOORD_SANDBOX" not in os.environ:
        sys.exit("run it in a sandbox of its own: koordctl sandbox run --nodes 1 --no-addon -- ...")
    if private_network and os.environ["KOORD_SANDBOX_NODES"] != "real":
        sys.exit(
            "Koordinator's manager listens on every address, so it needs the private network of a sandbox run as root"
        )


def kubectl(*arguments: str, feed: str = "") -> str:
    return subprocess.run(["kubectl", *arguments], input=feed, capture_output=True, text=True, check=True).stdout


def node_cgroups(node: str) -> Hierarchy:
    """Those of one of the sandbox's real nodes."""
    return Hierarchy.at(Path(f"/proc/{process_of(node)}/root/sys/fs/cgroup"))


def process_of(service: str) -> int:
    """One of the sandbox's."""
    return int(Path(os.environ["KOORD_SANDBOX"], f"{service}.pid").read_text())


def apply(objects: Sequence[Json]) -> None:
    listing = msgspec.json.encode({"apiVersion": "v1", "kind": "List", "items": objects})
    command = ["kubectl", "apply", "--server-side", "--validate=false", "--filename=-"]
    subprocess.run(command, input=listing, check=True, stdout=subprocess.DEVNULL)


def any_fields_crd(group: str, version: str, kind: str, *, namespaced: bool, plural: str = "") -> Json:
    """For a kind that is not ours, such as one that a peer insists on watching."""
    plural = plural or f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@contextmanager
def running(command: Sequence[str], log: Path, environment: Mapping[str, str] | None = None) -> Iterator[int]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env={**os.environ, **(environment or {})})
    try:
        yield process.pid
    except BaseException:
        print(f"{log.name} ends:\n{log.read_text()[-2000:]}", file=sys.stderr)
        raise
    finally:
        process.terminate()
        process.wait()


def wait_for(what: str, probe: Callable[[], object], seconds: float = 90) -> None:
    deadline, cause = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if probe():
                return
        except (OSError, KubeError) as error:
            cause = f": {error}"
        time.sleep(0.2)
    raise TimeoutError(f"waited {seconds} s for {what}{cause}")


def memory_mib(pid: int) -> float:
    """Resident, for a process and its children. A page that they share counts once."""

    def kib(process: int, *keys: str) -> int:
        lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()
        return sum(int(line.split()[1]) for line in lines if line.startswith(keys))

    children = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    if not children:
        return kib(pid, "Rss:") / 1024
    return (sum(kib(child, "Rss:") for child in children) + kib(pid, "Private_Clean:", "Private_Dirty:")) / 1024


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cores(pid: int, seconds: float) -> float:
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds


def peak_mib(pid: int) -> float:
    peak = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(peak.split()[1]) / 1024
