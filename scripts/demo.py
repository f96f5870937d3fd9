"""The colocation loop, step by step. Run it in a sandbox. Every value shown is read back from the cluster."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from rich.text import Text

from koordctl import terminal

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
BATCH_CPU, BATCH_MEMORY = "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory"
SIMULATED = os.environ.get("KOORD_SANDBOX_NODES") != "real"
LIMIT_FILES = ("cpu/cpu.cfs_quota_us", "memory/memory.limit_in_bytes", "cpu.max", "memory.max")
T = TypeVar("T")

screen = terminal.console()


def run(*command: str | Path, feed: str = "") -> str:
    done = subprocess.run(command, input=feed, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}: {done.stderr.strip()}")
    return done.stdout


def get(*what: str) -> Any:
    return json.loads(run("kubectl", "get", *what, "--output=json"))


def heading(text: str) -> None:
    screen.print(Text(f"\n{text}", "bold"))


def show(name: str, value: object) -> None:
    screen.print(Text.assemble(f"   {name:<46} ", (str(value), "green")))


def apply(name: str) -> None:
    screen.print(Text(f"   $ kubectl apply -f examples/manifests/{name}", "dim"))
    run("kubectl", "apply", "--filename", EXAMPLES / "manifests" / name)


class Demo:
    def __init__(self, patience_seconds: float) -> None:
        self._patience_seconds = patience_seconds

    def wait(self, title: str, probe: Callable[[], T | None]) -> T:
        deadline, problem = time.monotonic() + self._patience_seconds, "it did not happen"
        with terminal.step(f"Waiting for {title}"):
            while time.monotonic() < deadline:
                try:
                    if found := probe():
                        return found
                except RuntimeError as error:
                    problem = str(error)
                time.sleep(self._patience_seconds / 300)
        raise RuntimeError(f"gave up waiting for {title}: {problem}")

    def lend(self) -> None:
        heading("1. Nodes lend what they measure to be idle")
        # The default of a report a minute would only make you wait.
        faster = 'node.koordinator.sh/colocation-strategy={"metricReportIntervalSeconds": 5}'
        run("kubectl", "annotate", "nodes", "--all", "--overwrite", faster)
        apply("ack-slo-config.yaml")

        def lending() -> list[Any] | None:
            nodes = get("nodes")["items"]
            return nodes if all(BATCH_CPU in node["status"]["allocatable"] for node in nodes) else None

        for node in self.wait("nodes to advertise batch resources", lending):
            name, status = node["metadata"]["name"], node["status"]
            used = get("nodemetric", name)["status"]["nodeMetric"]["nodeUsage"]["resources"]
            show(f"{name} has (cpu, memory)", f"{status['capacity']['cpu']}, {status['capacity']['memory']}")
            show(f"{name} uses{' (simulated)' if SIMULATED else ''}", f"{used['cpu']}, {used['memory']}")
            lent = status["allocatable"]
            show(f"{name} lends (batch-cpu, batch-memory)", f"{lent[BATCH_CPU]}, {lent[BATCH_MEMORY]}")

    def profile(self) -> None:
        heading("2. A profile turns a labelled pod into a batch pod")
        screen.print(Text("   $ koordctl addon render -f examples/colocation-profile.yaml | kubectl apply -f -", "dim"))
        rendered = run("koordctl", "addon", "render", "--filename", EXAMPLES / "colocation-profile.yaml")
        run("kubectl", "apply", "--filename=-", feed=rendered)
        time.sleep(self._patience_seconds / 300)  # For the webhook's watch to deliver it.
        apply("pods.yaml")
        for name in ("labelled", "unlabelled"):
            pod = self.running(f"pod {name} to run", "pods", "-n=colocation", f"--field-selector=metadata.name={name}")
            labels, annotations = (pod["metadata"].get(part, {}) for part in ("labels", "annotations"))
            for key in ("koordinator.sh/qosClass", "koordinator.sh/priority", "koordinator.sh/mutated"):
                show(f"{name}: label {key}", labels.get(key, "-"))
            show(f"{name}: koordinator.sh/intercepted", annotations.get("koordinator.sh/intercepted", "-"))
            for key in ("priorityClassName", "priority", "schedulerName", "terminationGracePeriodSeconds"):
                show(f"{name}: {key}", pod["spec"].get(key, "-"))
            requests = pod["spec"]["containers"][0]["resources"]["requests"]
            show(f"{name}: requests", " ".join(f"{key}={value}" for key, value in requests.items()))
            show(f"{name}: phase", f"{pod['status']['phase']} on {pod['spec']['nodeName']}")
        self.remove("pods", "--all", "-n=colocation")

    def limits(self) -> None:
        heading("3. The agent enforces batch limits, which the kubelet does not know")
        apply("batch-deployment.yaml")
        pod = self.running("a node with a whole core to lend", "pods", "--selector=app=one-core")
        show("one-core: phase", f"{pod['status']['phase']} on {pod['spec']['nodeName']}")
        self.show_limits("one-core", pod["metadata"]["name"], "work")
        self.remove("deployment,pods", "--all")

        heading("4. Sidecars and init containers get theirs too")
        apply("batch-sidecar.yaml")
        for container in ("sidecar", "init"):
            self.show_limits(container, "with-sidecar", container)

    def too_large(self) -> None:
        heading("5. A pod that asks for more than is lent has to wait")
        apply("batch-too-large.yaml")
        verdict = self.wait("the scheduler's verdict", lambda: get("pod", "too-large")["status"].get("conditions"))
        show("too-large: phase", get("pod", "too-large")["status"]["phase"])
        show("too-large: why", verdict[0]["message"].partition(". ")[0])

    def running(self, title: str, *what: str) -> Any:
        return self.wait(
            title, lambda: next((p for p in get(*what)["items"] if p["status"]["phase"] == "Running"), None)
        )

    def show_limits(self, title: str, pod: str, container: str) -> None:
        if SIMULATED:
            show(f"{title}: cgroups", "none, as the nodes are simulated; run as root to see them")
            return

        def limited() -> dict[str, str] | None:
            script = 'cd /sys/fs/cgroup; grep -s . "$@"; true'
            lines = run("kubectl", "exec", pod, "-c", container, "--", "sh", "-c", script, "sh", *LIMIT_FILES)
            values = dict(line.split(":") for line in lines.splitlines())
            unlimited = [v for v in values.values() if v.startswith(("max", "-1")) or int(v.split()[0]) > 2**62]
            return None if unlimited else values

        for file, value in self.wait(f"the limits of container {container}", limited).items():
            show(f"{title}: {Path(file).name}", value)

    def remove(self, *what: str) -> None:
        with terminal.step("Making room for the next pod"):
            run("kubectl", "delete", *what, "--now")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patience", type=float, default=120, help="seconds to wait for each step")
    demo = Demo(parser.parse_args().patience)
    if "KOORD_SANDBOX" not in os.environ:
        sys.exit("demo: this changes the cluster that it runs against, so run it with `make demo`")
    try:
        for step in (demo.lend, demo.profile, demo.limits, demo.too_large):
            step()
    except RuntimeError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    heading("That is the loop. For a shell in such a cluster: .venv/bin/koordctl sandbox run")


if __name__ == "__main__":
    main()
