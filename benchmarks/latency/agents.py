"""Putting one agent in charge of the node, with given settings. The other is frozen meanwhile."""

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import rig
from benchmarks.latency.stage import NODE, configure
from benchmarks.rig import kubectl
from koord.api import names
from koord.api.meta import Json

TIER = "kubepods/besteffort"
_UPSTREAM_SETTLE_SECONDS = 4


def mechanisms() -> set[str]:
    status = json.loads(kubectl("get", "nodemetric", NODE, "-o=json"))["status"]
    return {each["mechanism"] for each in status["features"] if each["name"] in ("BECPUSuppress", "CPUQoS")} - {"off"}


def ours(wanted: set[str], **settings: Json) -> None:
    configure(**settings)
    rig.wait_for(f"the mechanisms {wanted}", lambda: mechanisms() == wanted)


@dataclass
class Upstream:
    pid: int

    @contextmanager
    def in_charge(self, **settings: Json) -> Iterator[None]:
        ours(set())
        own = _own_agent()
        os.kill(own, signal.SIGSTOP)
        os.kill(self.pid, signal.SIGCONT)
        try:
            configure(**settings)
            time.sleep(_UPSTREAM_SETTLE_SECONDS)
            yield
            configure()
            time.sleep(_UPSTREAM_SETTLE_SECONDS)
        finally:
            os.kill(self.pid, signal.SIGSTOP)
            os.kill(own, signal.SIGCONT)


@contextmanager
def upstream(program: Path, scratch: Path) -> Iterator[Upstream]:
    """As a process in the node's namespaces, and with none of the features that change the whole machine."""
    group, kind, plural = "topology.node.k8s.io", "NodeResourceTopology", "noderesourcetopologies"
    rig.apply([rig.any_fields_crd(group, "v1alpha1", kind, namespaced=False, plural=plural)])
    flags = [
        *(f"--kubeconfig={os.environ['KUBECONFIG']}", "--addr=127.0.0.1:9317", "--enable-node-metric-report=false"),
        *("--feature-gates=RdtResctrl=false,GroupIdentity=false,CPUBurst=false", "--enable-nri-runtime-hook=false"),
        *("--cgroup-root-dir=/sys/fs/cgroup/", "--sys-root-dir=/sys/", "--sys-fs-root-dir=/sys/fs/"),
        *("--proc-root-dir=/proc/", "--var-run-root-dir=/run/", "--run-root-dir=/run/"),
        *(f"--runtime-hooks-addr={scratch}/hooks.sock", f"--runtime-hooks-config-path={scratch}"),
        *(f"--tsdb-path={scratch}/tsdb", f"--prediction-checkpoint-filepath={scratch}/prediction"),
    ]
    log = scratch / "upstream.log"
    with rig.running(["on-node", NODE, str(program), *flags], log, {"NODE_NAME": NODE}) as pid:
        try:
            rig.wait_for("Koordinator's agent", lambda: "Start daemon successfully" in log.read_text())
            os.kill(pid, signal.SIGSTOP)
            yield Upstream(pid)
        finally:
            os.kill(pid, signal.SIGCONT)


def _own_agent() -> int:
    selection = (f"-n={names.DEFAULT_NAMESPACE}", "-l=app.kubernetes.io/name=koordlet")
    pod = json.loads(kubectl("get", "pods", *selection, "-o=json"))["items"][0]
    (status,) = (each for each in pod["status"]["containerStatuses"] if each["name"] == "koordlet")
    directory = f"kubepods/burstable/pod{pod['metadata']['uid']}/{status['containerID'].rpartition('/')[2]}"
    return next(rig.node_cgroups(NODE).members(directory))
