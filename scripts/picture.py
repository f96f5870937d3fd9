"""Draws docs/status.svg from what `koordctl status` prints beside real services and batch jobs. As root:

koordctl sandbox run --nodes 3 --no-vela --set descheduler.enabled=true -- .venv/bin/python -m scripts.picture
"""

import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from benchmarks import rig
from koord.api import names
from koord.api.meta import Json
from koord.api.migration import PodMigrationJob

ROOT = Path(__file__).resolve().parents[1]
COLUMNS, LINES = 104, 40
_WINDOW_SECONDS = 10
_BUSY = "timeout 600 sh -c 'while :; do :; done'"
_HOLDING = "head -c {0}m /dev/zero | tail -c {0}m | sleep 600 &"
_PALETTE = [(40, 44, 52), (240, 113, 120), (126, 211, 135), (240, 198, 98), (97, 175, 239), (198, 140, 240)]
_THEME = TerminalTheme((24, 27, 33), (220, 223, 228), [*_PALETTE, (86, 200, 210), (220, 223, 228)])
# Rich's own template loads a font from the internet.
_SVG = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px }}
.{unique_id}-title {{ font-family: "DejaVu Sans", sans-serif; font-size: 18px }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""


def output_of(*command: str, **environment: str) -> str:
    return subprocess.check_output(command, env=os.environ | environment, encoding="utf-8")


def status() -> Json:
    return dict(json.loads(output_of("koordctl", "status", "--output=json")))


def lend_and_protect() -> None:
    on_node3 = {"name": "node3", "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "node3"}}}
    quota = {"cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 50}
    timing = {"metricReportIntervalSeconds": 5, "metricAggregateDurationSeconds": _WINDOW_SECONDS}
    data = {
        "colocation-config": {"enable": True, "cpuReclaimThresholdPercent": 70, "resourceDiffThreshold": 0.02} | timing,
        "resource-threshold-config": {"nodeStrategies": [on_node3 | {"enable": True} | quota]},
    }
    metadata = {"name": "slo-controller-config", "namespace": names.DEFAULT_NAMESPACE}
    texts = {key: json.dumps(value) for key, value in data.items()}
    rig.apply([{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": texts}])
    output_of("kubectl", "apply", f"--filename={ROOT}/examples/manifests/descheduler-config.yaml")


def workload(name: str, replicas: int, script: str, resources: Json, *, qos: str = "LS", **spec: object) -> Json:
    labels = {"app": name, names.QOS_CLASS: qos}
    container = {"name": name, "image": "sandbox/busybox:1", "command": ["sh", "-c", script], "resources": resources}
    pod = {"containers": [container], "terminationGracePeriodSeconds": 1, **spec}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def on(node: str) -> Json:
    return {"nodeSelector": {"kubernetes.io/hostname": node}}


def start(*workloads: Json) -> None:
    rig.apply(workloads)
    for each in workloads:
        ready = f"--for=jsonpath={{.status.readyReplicas}}={each['spec']['replicas']}"
        output_of("kubectl", "wait", f"replicaset/{each['metadata']['name']}", ready, "--timeout=120s")


def run_services_and_jobs() -> None:
    """The services ask for much more than they use."""
    serving = _HOLDING.format(300) + "while :; do timeout 0.1 sh -c 'while :; do :; done'; sleep 0.5; done"
    start(
        workload(
            "web", 2, "sleep 600", {"requests": {"cpu": "100m", "memory": "128Mi"}}, schedulerName=names.SCHEDULER
        ),
        workload("shop", 1, serving, {"requests": {"cpu": "1500m", "memory": "3Gi"}}, **on("node2")),
        workload("search", 1, serving, {"requests": {"cpu": "1300m", "memory": "2560Mi"}}, **on("node3")),
    )
    for name, replicas, node in (("etl", 2, "node2"), ("render", 1, "node3")):
        limits = {names.BATCH.cpu: "400", names.BATCH.memory: "768Mi"}
        start(workload(name, replicas, _HOLDING.format(400) + _BUSY, {"limits": limits}, qos="BE", **on(node)))


def move_a_pod() -> None:
    pod = output_of("kubectl", "get", "pods", "--selector=app=web", "--output=jsonpath={.items[0].metadata.name}")
    job = {"metadata": {"name": "move-web"}, "spec": {"podRef": {"namespace": "default", "name": pod}}}
    rig.apply([{"apiVersion": PodMigrationJob.KIND.api_version, "kind": PodMigrationJob.KIND.name} | job])
    rig.wait_for("the move", lambda: [each["phase"] for each in status()["migrations"]] == ["Succeeded"])


def drawn(text: str) -> str:
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(text.rstrip("\n")))
    return console.export_svg(title="koordctl status", theme=_THEME, code_format=_SVG, unique_id="status")


def main() -> None:
    if os.environ.get("KOORD_SANDBOX_NODES") != "real":
        sys.exit(f"picture: it changes the cluster that it runs against. {__doc__}")
    lend_and_protect()
    run_services_and_jobs()
    move_a_pod()
    time.sleep(2 * _WINDOW_SECONDS)  # For the means to hold nothing of the start.
    terminal = {"FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    text = output_of("koordctl", "status", COLUMNS=str(COLUMNS), LINES=str(LINES), **terminal)
    print(text, end="")
    (ROOT / "docs/status.svg").write_text(drawn(text), encoding="utf-8")


if __name__ == "__main__":
    main()
