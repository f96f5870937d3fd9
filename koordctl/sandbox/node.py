"""A real node: kubelet, containerd and kube-proxy, in namespaces and a cgroup of their own."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from koordctl.sandbox import images
from koordctl.sandbox.cgroups import Group
from koordctl.sandbox.control_plane import SERVICE_RANGE, ControlPlane
from koordctl.sandbox.processes import Processes

BRIDGE = "br0"
CONTROL_PLANE_IP = "10.77.0.1"
MEMORY_BYTES = 4 * 2**30
NAMESPACES = ("--net", "--mount", "--uts", "--ipc", "--cgroup")

# The kubelet writes these host-wide settings unless they already hold its values, so it sees files that do.
_KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def node_ip(number: int) -> str:
    return f"10.77.0.{10 + number}"


def pod_range(number: int) -> str:
    return f"10.244.{number}.0/24"


@dataclass
class Node:
    number: int
    count: int
    processes: Processes
    parent: Group
    debian_root: Path

    def __post_init__(self) -> None:
        self.name = f"node{self.number}"
        self._folder = self.processes.state / self.name
        self._folder.mkdir()
        group = self.parent.child(self.name)
        group.limit_memory(MEMORY_BYTES)
        # The cgroup namespace is rooted where this process stands, which then makes way for the pods.
        ready = self._folder / "unshared"
        hold = ["sh", "-c", ': >"$0"; exec sleep 2147483647', str(ready)]
        self._pid = self.processes.start(self.name, group.wrap(["unshare", *NAMESPACES, *hold]))
        self.processes.wait_for(self.name, lambda: not ready.exists())
        self._system = group.child("system")
        self._system.add(self._pid)
        group.delegate()
        self._connect()
        self.processes.run(*self._inside("sh", "-e"), feed=self._set_up_script(group))

    def start_runtime(self, archive: Path) -> None:
        bridge = {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {
                "type": "host-local",
                "ranges": [[{"subnet": pod_range(self.number)}]],
                "routes": [{"dst": "0.0.0.0/0"}],
            },
        }
        network = self._write(
            "cni/bridge.conflist", json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]})
        )
        config = f"""
            version = 2
            [plugins."io.containerd.internal.v1.opt"]
            path = "/var/lib/containerd/opt"
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{images.BUSYBOX}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            disable_hugetlb_controller = true
            cni = {{ bin_dir = "{self.debian_root}/usr/lib/cni", conf_dir = "{network.parent}" }}
        """
        self._start("containerd", f"--config={self._write('containerd.toml', config)}")
        self.processes.wait_for("containerd", lambda: not self.processes.run(*self._inside("ctr", "version")))
        self.processes.run(*self._inside("ctr", "--namespace=k8s.io", "images", "import", str(archive)))

    def start_kubelet(self, control_plane: ControlPlane) -> None:
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "cgroupDriver": "cgroupfs",
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": 1024,
            "resolvConf": "",
            "volumePluginDir": "/var/lib/kubelet/volume-plugins",
            "evictionHard": {"memory.available": "100Mi"},
            "imageGCHighThresholdPercent": 100,
            "authentication": {
                "anonymous": {"enabled": False},
                "webhook": {"enabled": True},
                "x509": {"clientCAFile": str(control_plane.authority_file)},
            },
            "authorization": {"mode": "Webhook"},
        }
        self._start(
            "kubelet",
            f"--config={self._write('kubelet.json', json.dumps(config))}",
            f"--kubeconfig={control_plane.kubeconfig(self.name)}",
            "--container-runtime-endpoint=unix:///run/containerd/containerd.sock",
            f"--node-ip={node_ip(self.number)}",
        )

    def start_proxy(self, control_plane: ControlPlane) -> None:
        self._start(
            "kube-proxy",
            f"--kubeconfig={control_plane.kubeconfig('kube-proxy')}",
            *("--cluster-cidr=10.244.0.0/16", "--oom-score-adj=0"),
            # The zeros keep it from writing host-wide conntrack settings.
            *("--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0"),
            "--conntrack-tcp-timeout-close-wait=0",
        )

    def _connect(self) -> None:
        commands = f"""
            link add {self.name} type veth peer name eth0 netns {self._pid}
            link set {self.name} master {BRIDGE} up
            route add {pod_range(self.number)} via {node_ip(self.number)}
        """
        self.processes.run("ip", "-batch", "-", feed=commands.strip() + "\n")

    def _set_up_script(self, group: Group) -> str:
        lines = [f"echo {self.name} >/proc/sys/kernel/hostname"]
        # Without -n, mount makes the folder /run/mount on the host.
        # A fresh /sys shows this network namespace's devices, and this cgroup namespace's root.
        lines += ["umount -n -l /sys", "mount -n -t sysfs sysfs /sys"]
        if group.is_v2:
            lines.append("mount -n -t cgroup2 cgroup2 /sys/fs/cgroup")
        else:
            lines.append("mount -n -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup")
            for controllers in group.folders:
                name = controllers.removeprefix("name=")
                options = controllers if name == controllers else f"none,{controllers}"
                folder = f"/sys/fs/cgroup/{name}"
                lines += [f"mkdir {folder}", f"mount -n -t cgroup -o {options} cgroup {folder}"]
                lines += [f"ln -s {name} /sys/fs/cgroup/{each}" for each in name.split(",") if each != name]
        lines += [f"mount -n -t tmpfs -o mode=755 tmpfs {folder}" for folder in ("/run", "/var/log", "/var/lib")]
        masks = {f"/proc/sys/{name}": f"{value}\n" for name, value in _KUBELET_SYSCTLS.items()}
        masks["/proc/meminfo"] = _meminfo(Path("/proc/meminfo").read_text())
        for target, text in masks.items():
            lines.append(f"mount -n --bind {shlex.quote(str(self._write(target.replace('/', '_'), text)))} {target}")
        lines += [
            "mount -n --make-rshared /",
            "ip link set lo up",
            f"ip address add {node_ip(self.number)}/24 dev eth0",
            "ip link set eth0 up",
            f"ip route add {SERVICE_RANGE} dev eth0",
            *(f"ip route add {pod_range(n)} via {node_ip(n)}" for n in range(1, self.count + 1) if n != self.number),
            "echo 1 >/proc/sys/net/ipv4/ip_forward",
        ]
        return "\n".join(lines) + "\n"

    def _inside(self, *command: str) -> list[str]:
        return self._system.wrap(["nsenter", f"--target={self._pid}", *NAMESPACES, *command])

    def _start(self, program: str, *flags: str) -> None:
        self.processes.start(f"{self.name}-{program}", self._inside(program, *flags))

    def _write(self, name: str, text: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path


def _meminfo(host: str) -> str:
    """The kubelet takes the node's capacity from MemTotal."""
    return re.sub(r"^(Mem(?:Total|Free|Available):\s+)\d+", rf"\g<1>{MEMORY_BYTES // 1024}", host, flags=re.MULTILINE)
