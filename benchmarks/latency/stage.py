"""The pods of the benchmark, on a sandbox's only node, and one timed run of them."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from benchmarks import rig
from benchmarks.latency.pods import client, compressor
from benchmarks.rig import kubectl
from koord.api import names
from koord.api.meta import Json
from koordctl.sandbox import debian, images, python_layer

NODE = "node1"
BATCH_LIMIT_MILLICORES = 1500
BATCH_WORKERS = 3
PAGES = {"/small": 6 * 2**10, "/large": 64 * 2**10}
_POD_SECONDS = 7200
_NGINX_CONFIG = """
    daemon off; worker_processes 2; user root root; pid /tmp/pid; error_log stderr;
    events {}
    http {
        access_log off; keepalive_requests 1000000; gzip on; gzip_comp_level 6; gzip_types *;
        client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp;
        scgi_temp_path /tmp;
        server { listen 80 reuseport; root /bench/site; }
    }
"""


def fetch_nginx() -> Path:
    """Call it before the sandbox starts, which has no network."""
    return debian.unpack("nginx", ["nginx"])


def configure(**keys: Json) -> None:
    """Replaces the addon's settings. The argument resource_qos is the key resource-qos-config."""
    lending = {"enable": True, "cpuReclaimThresholdPercent": 100, "memoryReclaimThresholdPercent": 100}
    data = {
        f"{key.replace('_', '-')}-config": json.dumps(value) for key, value in {"colocation": lending, **keys}.items()
    }
    metadata = {"name": "slo-controller-config", "namespace": names.DEFAULT_NAMESPACE}
    rig.apply([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}])


@dataclass(frozen=True)
class Run:
    p50_ms: float
    p99_ms: float
    cpu_percent: float  # Of the whole machine.
    batch_mib_per_second: float


class Stage:
    def __init__(self) -> None:
        self._folder = Path(os.environ["KOORD_SANDBOX"], "bench")
        self._nginx = self._copy_files()
        configure()
        rig.wait_for("batch resources", lambda: "batch-cpu" in kubectl("get", "node", NODE, "-o=json"))
        python, limit = str(python_layer.interpreter()), BATCH_LIMIT_MILLICORES
        compress = [python, "/bench/compressor.py"]
        self.addresses: dict[str, str] = {}
        self.start("nginx", self._nginx, {"requests": {"cpu": "500m"}})
        self.start("client", [python, "/bench/client.py"], {"requests": {"cpu": "300m"}})
        self.start("ordinary", compress, {"requests": {"cpu": "500m"}, "limits": {"cpu": f"{limit}m"}})
        for name, millicores in (("batch", limit), ("roomy", 1000 * len(os.sched_getaffinity(0)))):
            lent = {"requests": {names.BATCH.cpu: "400"}, "limits": {names.BATCH.cpu: str(millicores)}}
            self.start(name, compress, lent, qos="BE")

    def start_limited_nginx(self, name: str, millicores: int, annotations: dict[str, str]) -> None:
        resources = {"requests": {"cpu": "50m"}, "limits": {"cpu": f"{millicores}m"}}
        self.start(name, self._nginx, resources, annotations=annotations)

    def start(
        self, name: str, command: list[str], resources: Json, qos: str = "LS", annotations: Json | None = None
    ) -> None:
        mounts = [{"name": "bench", "mountPath": "/bench"}]
        mounts += ({"name": "bench", "mountPath": f"/etc/{each}", "subPath": each} for each in ("passwd", "group"))
        container = {"name": name, "image": images.KOORDINATOR, "command": command, "resources": resources}
        spec = {
            "containers": [container | {"volumeMounts": mounts}],
            "volumes": [{"name": "bench", "hostPath": {"path": str(self._folder)}}],
            "activeDeadlineSeconds": _POD_SECONDS,
            "terminationGracePeriodSeconds": 0,
        }
        metadata = {"name": name, "labels": {names.QOS_CLASS: qos}, "annotations": annotations or {}}
        rig.apply([{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}])
        kubectl("wait", "--for=condition=Ready", f"pod/{name}", "--timeout=120s")
        self.addresses[name] = kubectl("get", "pod", name, "-o=jsonpath={.status.podIP}")
        time.sleep(1)

    @contextmanager
    def order(self, pod: str, **fields: object) -> Iterator[IO[str]]:
        with socket.create_connection((self.addresses[pod], client.PORT)) as link, link.makefile("rw") as stream:
            print(json.dumps(fields), file=stream, flush=True)
            yield stream

    def load(self, phases: Sequence[tuple[float, float]], start: float, seed: int, server: str, path: str) -> Any:
        return self.order("client", address=self.addresses[server], path=path, phases=phases, seed=seed, start=start)

    def run(
        self,
        batch: str | None,
        rate: float,
        *,
        warm_up: float,
        seconds: float,
        seed: int,
        server: str = "nginx",
        path: str = "/small",
    ) -> Run:
        """`batch` is the pod that works meanwhile. Only what follows the warm-up counts."""
        start = time.monotonic() + 0.3
        phases = [(rate, warm_up), (rate, seconds)]
        begin, end = start + warm_up, start + warm_up + seconds
        with ExitStack() as stack:
            load = stack.enter_context(self.load(phases, start, seed, server, path))
            work = batch and stack.enter_context(self.order(batch, workers=BATCH_WORKERS, count_from=begin, until=end))
            before, after = _ticks_at(begin), _ticks_at(end)
            skipped = len(client.schedule(phases[:1], seed, start))
            latencies = json.loads(load.readline())[skipped:]
            done = json.loads(work.readline()) if work else 0.0
        idle, total = (late - early for early, late in zip(before, after, strict=True))
        p50, p99 = (rig.percentile(latencies, share) * 1000 for share in (0.5, 0.99))
        return Run(p50, p99, 100 - 100 * idle / total, done / seconds)

    def _copy_files(self) -> list[str]:
        """Gives the command that runs nginx from there."""
        root = fetch_nginx()
        program = debian.program(root, "nginx")
        (self._folder / "site").mkdir(parents=True, exist_ok=True)
        listing = subprocess.run(
            ["ldd", program], env=debian.environment(root), capture_output=True, text=True, check=True
        )
        libraries = [line.split()[2] for line in listing.stdout.splitlines() if "=> /" in line]
        for source in (str(program), *libraries, client.__file__, compressor.__file__):
            shutil.copy(source, self._folder)
        for path, size in PAGES.items():
            (self._folder / f"site{path}").write_bytes(compressor.text(size))
        files = {"nginx.conf": _NGINX_CONFIG, "passwd": "root:x:0:0::/:/bin/sh\n", "group": "root:x:0:\n"}
        for name, text in files.items():
            (self._folder / name).write_text(text)
        return ["env", "LD_LIBRARY_PATH=/bench", "/bench/nginx", "-e", "stderr", "-c", "/bench/nginx.conf"]


def _ticks_at(moment: float) -> tuple[int, int]:
    """The machine's idle time, and all of its time but what the hypervisor took."""
    time.sleep(max(0.0, moment - time.monotonic()))
    with Path("/proc/stat").open() as stat:
        ticks = list(map(int, stat.readline().split()[1:8]))
    return ticks[3] + ticks[4], sum(ticks)
