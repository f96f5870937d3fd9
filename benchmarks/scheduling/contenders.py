"""The three schedulers, as local processes with the same client rate limit and node sampling."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import rig
from koord.api import names
from koord.api.meta import Json
from koordctl.addon.render import render_addon
from koordctl.sandbox.control_plane import free_port
from koordctl.sandbox.plan import KUBERNETES_VERSION, python_module

QPS = 5000  # None of them comes near it. The extender has no limit of its own.
LOAD_ARGS = {"nodeMetricExpirationSeconds": 86_400}  # Each node reports once.
ADDON = render_addon({"kubernetesVersion": KUBERNETES_VERSION})
UPSTREAM_KINDS = (
    ("scheduling.koordinator.sh", "ClusterNetworkTopology", False, "clusternetworktopologies"),
    ("scheduling.sigs.k8s.io", "ElasticQuota", True, ""),
    ("scheduling.sigs.k8s.io", "PodGroup", True, ""),
)
# Starts the scheduler itself, once the pods are there.
Start = Callable[[], AbstractContextManager[int]]


def _stock_program() -> str:
    return str(Path(f"/proc/{rig.process_of('kube-scheduler')}/exe").resolve())


@dataclass(frozen=True)
class Contenders:
    scratch: Path
    sampling_percent: int
    upstream_program: Path | None

    @contextmanager
    def stock(self) -> Iterator[Start]:
        yield self._start(_stock_program(), {"profiles": [{"schedulerName": names.SCHEDULER}]})

    @contextmanager
    def ours(self) -> Iterator[Start]:
        """As the addon configures it."""
        port, log = free_port(), self.scratch / "extender.log"
        config = json.loads(
            next(each["data"]["config.json"] for each in ADDON if "config.json" in each.get("data", ()))
        )
        config["extenders"] = [each | {"urlPrefix": f"http://127.0.0.1:{port}"} for each in config["extenders"]]
        own = self.scratch / "extender.json"
        own.write_text(json.dumps({"pluginConfig": [{"name": "LoadAwareScheduling", "args": LOAD_ARGS}]}))
        flags = [
            f"--config={own}",
            f"--extender-address=127.0.0.1:{port}",
            "--http-address=127.0.0.1:0",
            "--scheduler-lease=",
        ]
        with rig.running([*python_module("scheduler.main"), *flags], log):
            rig.wait_for("the extender", lambda: '"serving"' in log.read_text())
            yield self._start(_stock_program(), config)

    @contextmanager
    def upstream(self) -> Iterator[Start]:
        """With only the two plugins that ours has too, which is less work than its chart gives it."""
        load, reservation = {"name": "LoadAwareScheduling"}, {"name": "Reservation"}
        plugins: Json = {point: {"enabled": [reservation]} for point in ("preFilter", "preScore", "preBind")}
        plugins |= {point: {"enabled": [load, reservation]} for point in ("filter", "reserve")}
        plugins["score"] = {"enabled": [load | {"weight": 1}, reservation | {"weight": 5000}]}
        plugins["preBind"]["enabled"].append({"name": "DefaultPreBind"})
        arguments = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "LoadAwareSchedulingArgs"} | LOAD_ARGS
        profile = {"schedulerName": names.SCHEDULER, "plugins": plugins, "pluginConfig": [load | {"args": arguments}]}
        yield self._start(str(self.upstream_program), {"profiles": [profile]})

    def _start(self, program: str, config: Json) -> Start:
        shared = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": os.environ["KUBECONFIG"], "qps": QPS, "burst": QPS},
            "percentageOfNodesToScore": self.sampling_percent,
        }
        (path := self.scratch / "scheduler.json").write_text(json.dumps(config | shared))
        return lambda: rig.running([program, f"--config={path}", "--secure-port=0"], self.scratch / "scheduler.log")
