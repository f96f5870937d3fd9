"""koordlet's flags."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from koord.api.times import parse_duration
from koord.runtime import flags
from nodeagent.control.evictor import Manners
from nodeagent.facts.asks import Caps
from nodeagent.facts.host import Host
from nodeagent.gates import FEATURE_GATES, Gate

PORT = 9316
_MOST = 2**31 - 1


@dataclass(frozen=True)
class Options:
    node_name: str
    namespace: str
    host_ip: str
    state_dir: Path
    guard_dir: Path
    host: Host
    gates: frozenset[Gate]
    caps: Caps
    manners: Manners
    cold_start_seconds: float
    wait_percent: int
    batch_period_microseconds: int
    moves_memory: bool = False
    reports_containers: bool = False
    dsa_queues: int = 0
    device_plugin_dir: Path = Path("/var/lib/kubelet/device-plugins")

    @classmethod
    def of(cls, given: argparse.Namespace, *, is_container: bool) -> "Options":
        gates = given.feature_gates | {Gate.LIVE: given.live_changes}
        return cls(
            node_name=given.node_name,
            reports_containers=given.report_containers,
            namespace=given.namespace,
            host_ip=given.host_ip,
            state_dir=given.state_dir,
            guard_dir=given.guard_dir,
            host=Host(
                given.proc_root_dir,
                given.sys_root_dir,
                given.sysctl_dir or given.proc_root_dir / "sys",
                given.host_pid,
                given.owns_kernel or not is_container,
                given.writable_sys_dir,
                given.amd_full_bandwidth,
                given.kubelet_root_dir,
            ),
            gates=frozenset(Gate(name) for name, is_on in gates.items() if is_on),
            caps=Caps(
                given.max_cpu_burst_percent,
                given.max_cfs_quota_burst_percent,
                given.max_cfs_quota_burst_period_seconds,
                given.max_group_identity,
                given.allow_eviction_policy,
                given.max_memory_protection_percent,
                given.min_disk_bytes_per_second,
                given.disable_unset_cpu_quota,
            ),
            manners=Manners(given.memory_evict_grace_seconds, not given.only_evict_by_api, given.observe_only),
            cold_start_seconds=given.prediction_cold_start_duration,
            wait_percent=given.adaptive_wait_percent,
            batch_period_microseconds=given.batch_period_milliseconds * 1000,
            moves_memory=given.memory_locality,
            dsa_queues=given.dsa_queues,
            device_plugin_dir=given.device_plugin_dir,
        )


def below_root(text: str) -> str:
    if ".." in PurePosixPath(text).parts or not text.strip("/"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory below the cgroup root")
    return str(PurePosixPath(text.strip("/")))


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def between(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.removeprefix("-").isdigit() and least <= int(text[:20]) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = flags.parser(
        "koordlet", "Measures this node, and keeps batch pods out of its services' way.", http_port=PORT
    )
    add = parser.add_argument
    add("--node-name", default=os.environ.get("NODE_NAME"), help="this node ($NODE_NAME)")
    add("--host-ip", default=os.environ.get("HOST_IP", ""), help="where its kubelet listens ($HOST_IP)")
    add("--cgroup-root-dir", type=Path, default="/sys/fs/cgroup", help="the node's cgroups")
    add("--proc-root-dir", type=Path, default="/proc", help="has stat and meminfo")
    add("--sys-root-dir", type=Path, default="/sys", help="describes the CPUs and the disks")
    add("--writable-sys-dir", type=Path, help="has a /sys/kernel or a /sys/fs that can be written")
    add("--sysctl-dir", type=Path, help="a /proc/sys that can be written")
    add("--kubepods-dir", type=below_root, help="the kubelet's cgroup, if a search misses it")
    add("--kubelet-root-dir", type=Path, help="has the kubelet's cpu_manager_state")
    add("--device-plugin-dir", type=Path, default=Options.device_plugin_dir, help="has the kubelet's socket")
    add("--state-dir", type=Path, default="/run/koordinator", help="has the restore record and the checkpoint")
    add("--guard-dir", type=Path, default="/run/koordlet", help="a folder shared with koordlet-guard")
    text = "how long to watch a service before what it never uses counts as reclaimable"
    add("--prediction-cold-start-duration", type=duration, default="24h", help=text)
    add("--dry-run", action="store_true", help="log each write, to a cgroup or to the API server, and change nothing")
    flags.add_switch(parser, "--observe-only", "measure and report, but change no cgroup and evict no pod")
    flags.add_switch(parser, "--host-pid", "it shares the node's PID namespace")
    flags.add_switch(parser, "--owns-kernel", "change settings of the whole kernel even if the node is a container")
    flags.add_switch(
        parser, "--report-containers", "report each container's use too, for the recommender", default=True
    )
    flags.add_switch(parser, "--live-changes", "let Cgroups objects and annotations change running pods' limits")
    flags.add_switch(parser, "--disable-unset-cpu-quota", "leave the CFS quota on pods that have CPUs of their own")
    flags.add_switch(parser, "--memory-locality", "move pinned containers' memory to their own NUMA nodes")
    flags.add_switch(parser, "--only-evict-by-api", "never kill a pod whose eviction is refused", default=True)
    flags.add_switch(parser, "--allow-eviction-policy", "let a pod choose which evictors may take it", default=True)
    caps, manners = Caps(), Manners()
    for name, least, most, default, text in (
        ("adaptive-wait-percent", 1, 60, 10, "the wait for CPU at which the adaptive policy takes CPUs back"),
        ("batch-period-milliseconds", 100, 1000, 1000, "the CFS period of batch pods under adaptive or cpu.idle"),
        ("memory-evict-grace-seconds", 1, _MOST, manners.memory_grace_seconds, "the most for a pod evicted for memory"),
        ("max-cpu-burst-percent", 0, 10_000, caps.cpu_burst_percent, "the most that a pod may ask for"),
        ("max-cfs-quota-burst-percent", 100, _MOST, caps.cfs_quota_burst_percent, "likewise"),
        ("max-cfs-quota-burst-period-seconds", -1, _MOST, caps.cfs_quota_burst_period_seconds, "likewise; -1 is any"),
        ("max-group-identity", -1, 2, caps.group_identity, "likewise"),
        ("max-memory-protection-percent", 0, 100, caps.memory_protection_percent, "likewise"),
        ("min-disk-bytes-per-second", 0, _MOST, caps.least_disk_bps, "the least that a pod may hold itself to"),
        ("dsa-queues", 0, 16, 0, "the user work queues to set up on each idle DSA device; 0 only reports them"),
        ("amd-full-bandwidth", 1, 2048, Host.amd_full_bandwidth, "what mbaPercent is a share of, in eighths of a GB/s"),
    ):
        add(f"--{name}", type=between(least, most), default=default, metavar="N", help=text)
    flags.add_feature_gates(parser, FEATURE_GATES)
    options = parser.parse_args(arguments)
    if not options.node_name:
        parser.error("give --node-name, or set NODE_NAME")
    if not options.dry_run and not os.access(options.state_dir, os.W_OK):
        parser.error(f"--state-dir {options.state_dir} is not a writable folder")
    if not (options.only_evict_by_api or options.host_pid):
        parser.error("--only-evict-by-api=false needs --host-pid")
    return options
