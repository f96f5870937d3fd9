"""Brings the cluster up, says so, and keeps it running until the lifeline closes."""

import os
import shlex
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from koord.kube.errors import KubeError
from koordctl.errors import UserError
from koordctl.sandbox import debian, images, node, python_layer, readiness, vela
from koordctl.sandbox.cgroups import Group
from koordctl.sandbox.control_plane import ControlPlane, free_port
from koordctl.sandbox.local_addon import LocalAddon
from koordctl.sandbox.plan import Failed, Plan, Progress, Ready, python_module, receive_plan, send
from koordctl.sandbox.processes import Processes
from koordctl.sandbox.simulated import SimulatedNodes


class Cluster:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._state = Path(plan.state)
        self._names = [f"node{number}" for number in range(1, plan.nodes + 1)]
        # Nodes hide /run and /var/lib, where the cache might be, so they reach it through the state folder.
        self._cache = self._state / "cache" if plan.real_nodes else Path(plan.cache)
        self._shared = {
            "KOORD_SANDBOX": plan.state,
            "KOORD_SANDBOX_NODES": "real" if plan.real_nodes else "simulated",
            "KUBECONFIG": str(self._state / "admin.kubeconfig"),
            "VELA_HOME": str(self._state / "vela"),
            "KUBECACHEDIR": str(self._state / "kubectl-cache"),
        }
        environment = self._shared | {
            "HOME": plan.state,
            "TMPDIR": plan.state,
            "PATH": os.environ.get("PATH", os.defpath),
        }
        environment |= {key: value for key, value in os.environ.items() if key.startswith("PYTHON")}
        if plan.real_nodes:
            self._mount_state()
            environment |= debian.environment(self._cache / plan.debian_root)
        environment["PATH"] = f"{self._cache / plan.kubernetes_bin}:{environment['PATH']}"
        self.processes = Processes(self._state, Path(plan.logs or plan.state), environment, plan.timeout_seconds)

    def start(self) -> Ready:
        send(Progress(title="Starting the control plane"))
        cluster = self._start_real() if self._plan.real_nodes else self._start_simulated()
        self.processes.wait_for("the nodes", lambda: readiness.nodes(cluster, self._names))
        self.processes.wait_for("the controller manager", lambda: readiness.default_account(cluster))
        if self._plan.vela:
            source = "its chart" if self._plan.vela.chart else f"stand-ins for its chart; see {vela.CHART_VARIABLE}"
            send(Progress(title=f"Starting vela-core from PATH, with {source}"))
            vela.start(self._plan.vela, self.processes, cluster)
        if self._plan.objects:
            how = "with vela" if self._plan.vela else "from our own rendering, without vela"
            send(Progress(title=f"Enabling the addon {how}"))
            self._enable_addon(cluster)
        return Ready(environment=self._shared, bin=str(self._write_tools()))

    def _mount_state(self) -> None:
        # Without -n, mount makes the folder /run/mount on the host.
        script = 'mount -n -t tmpfs tmpfs "${0%/*}"; mkdir -m 700 "$0" "$0/cache"; mount -n --bind "$1" "$0/cache"'
        setup = Processes(Path("/"), Path("/"), {"PATH": "/usr/bin:/bin"}, 0)
        setup.run("sh", "-ec", script, self._state, self._plan.cache)

    def _start_real(self) -> ControlPlane:
        network = f"""link set lo up
            link add {node.BRIDGE} type bridge
            address add {node.CONTROL_PLANE_IP}/24 dev {node.BRIDGE}
            link set {node.BRIDGE} address 02:00:0a:4d:00:01 up
        """
        self.processes.run("ip", "-batch", "-", feed=network.strip() + "\n")
        cluster = ControlPlane(self.processes, node.CONTROL_PLANE_IP, 6443, self._names)
        cluster.start_server(self._plan)
        archive = self._write_images()
        parent = Group({controllers: Path(folder) for controllers, folder in self._plan.cgroup.items()})
        root, count = self._cache / self._plan.debian_root, self._plan.nodes
        nodes = [node.Node(number, count, self.processes, parent, root) for number in range(1, count + 1)]
        with ThreadPoolExecutor() as pool:
            runtimes = [pool.submit(each.start_runtime, archive) for each in nodes]
            cluster.start_controllers()
            send(Progress(title=f"Starting {', '.join(self._names)} (kubelet, containerd, kube-proxy)"))
            for each, runtime in zip(nodes, runtimes, strict=True):
                runtime.result()
                each.start_kubelet(cluster)
                each.start_proxy(cluster)
        for scratch in archive.parent.iterdir():
            scratch.unlink()
        return cluster

    def _start_simulated(self) -> ControlPlane:
        cluster = ControlPlane(self.processes, "127.0.0.1", free_port(), [])
        cluster.start_server(self._plan)
        cluster.start_controllers()
        nodes = SimulatedNodes(cluster.client, self._names)
        nodes.register()
        threading.Thread(target=nodes.run, daemon=True).start()
        return cluster

    def _write_images(self) -> Path:
        plan, folder = self._plan, self._state / "images"
        folder.mkdir()
        busybox = images.busybox_image(folder, debian.program(self._cache / plan.debian_root, "busybox"))
        base = python_layer.image(self._cache / plan.python_layer, busybox)
        scheduler = images.scheduler_image(folder, base, self._cache / plan.kubernetes_bin / "kube-scheduler")
        ours = images.koordinator_image(folder, base, python_layer.interpreter())
        images.write_archive(folder / "all.tar", [busybox, scheduler, ours])
        return folder / "all.tar"

    def _enable_addon(self, cluster: ControlPlane) -> None:
        objects, wait_for = self._plan.objects, self.processes.wait_for
        if self._plan.vela:
            vela.enable(self._plan.vela, self._plan.arguments, self.processes, cluster)
        elif self._plan.real_nodes:
            cluster.create(objects, verb="apply")
            wait_for("the addon", lambda: readiness.workloads(cluster, objects))
        else:
            local = LocalAddon(self.processes, cluster, objects)
            cluster.create(local.api_objects(), verb="apply")
            local.start()
        running = {
            each["metadata"]["name"]
            for each in objects
            if each["kind"] in ("Deployment", "DaemonSet") and each["spec"].get("replicas", 1)
        }
        if "koord-webhook" in running:
            wait_for("the webhook", lambda: readiness.webhook(cluster))
        if {"koord-manager", "koordlet"} <= running:
            wait_for("the agents", lambda: readiness.reports(cluster, self._names))

    def _write_tools(self) -> Path:
        folder = self._state / "bin"
        folder.mkdir()
        (folder / "kubectl").symlink_to(self._cache / self._plan.kubernetes_bin / "kubectl")
        koordctl = f'exec {shlex.join(python_module("koordctl"))} "$@"'
        on_node = 'echo "on-node: these nodes are simulated, and run nothing" >&2; exit 2'
        if self._plan.real_nodes:
            environment = debian.environment(self._cache / self._plan.debian_root)
            on_node = f"""pid=$(cat {self._state}/node"${{1#node}}".pid 2>/dev/null) && [ $# -gt 1 ] ||
                {{ echo "usage: on-node N COMMAND..., with N from 1 to {self._plan.nodes}" >&2; exit 2; }}
                shift
                export PATH="$PATH:{environment.pop("PATH")}" {" ".join(map("=".join, environment.items()))}
                exec nsenter --target="$pid" {" ".join(node.NAMESPACES)} -- "$@" """
        for name, script in (("koordctl", koordctl), ("kubectl-koord", koordctl), ("on-node", on_node)):
            (folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (folder / name).chmod(0o755)
        return folder


def _end(plan: Plan) -> None:
    if not plan.real_nodes:  # The keeper gave us a process group of our own, with all that we started in it.
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def main() -> None:
    plan = receive_plan()

    def watch_lifeline() -> None:
        os.read(sys.stdin.fileno(), 1)
        _end(plan)

    threading.Thread(target=watch_lifeline, daemon=True).start()
    try:
        cluster = Cluster(plan)
        send(cluster.start())
        cluster.processes.keep_alive()
    except (UserError, KubeError, OSError) as error:
        send(Failed(cause=str(error)))
        _end(plan)


if __name__ == "__main__":
    main()
