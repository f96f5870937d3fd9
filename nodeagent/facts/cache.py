"""What the CPU's L3 cache and memory controller let us divide, or why they let us divide nothing."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from nodeagent.cgroups.resctrl import ROOT_GROUP, Resctrl
from nodeagent.facts.host import SHARED_KERNEL, Host

PATH = "fs/resctrl"
_AMD = {"AuthenticAMD", "HygonGenuine"}
_AMD_UNLIMITED = 2048  # Later models have more, which their root group shows.


class Ways(NamedTuple):
    """L3, or L3CODE or L3DATA where the two are divided apart."""

    name: str
    caches: tuple[int, ...]
    total: int
    least: int


class Throttle(NamedTuple):
    caches: tuple[int, ...]
    unlimited: int
    full: int  # What a percentage is taken of.
    least: int
    step: int


@dataclass(frozen=True)
class CacheHardware:
    ways: tuple[Ways, ...] = ()
    throttle: Throttle | None = None
    most_groups: int = 0  # Beside the root.
    no_throttle: str = ""  # Why there is none.
    problem: str = ""  # Why there is nothing at all.


def probe(host: Host, files: Resctrl) -> CacheHardware:
    if not os.access(files.root / "schemata", os.W_OK):
        return CacheHardware(problem=_why_not(host, files))
    if not host.owns_kernel:
        return CacheHardware(problem=SHARED_KERNEL)
    if not host.shares_pids:
        return CacheHardware(problem="moving pods' threads needs agent.hostPID")
    try:
        return _read(host, files)
    except (OSError, ValueError) as error:
        return CacheHardware(problem=f"cannot read {files.root}: {error}")


def _read(host: Host, files: Resctrl) -> CacheHardware:
    root = files.schemata(ROOT_GROUP)
    if not root:
        return CacheHardware(problem="this CPU can divide neither its L3 cache nor memory bandwidth")

    def info(resource: str, name: str, base: int = 10) -> int:
        return int(files.read(f"info/{resource}/{name}"), base)

    ways = tuple(
        Ways(name, tuple(caches), info(name, "cbm_mask", 16).bit_count(), max(1, info(name, "min_cbm_bits")))
        for name, caches in root.items()
        if name != "MB"
    )
    # The scarcest resource counts, even one that we leave alone, such as L2.
    resources = {*root, *(each.parent.name for each in files.root.glob("info/*/num_closids"))}
    groups = min(info(name, "num_closids") for name in resources) - 1
    if "MB" not in root:
        return CacheHardware(ways, None, groups, "this CPU cannot limit memory bandwidth")
    most, is_amd = max(root["MB"].values()), not _AMD.isdisjoint(_words(host))
    if most > 100 and not is_amd:  # Only Intel has that option, under which our 100 would be 100 MB/s.
        return CacheHardware(ways, None, groups, "resctrl is mounted with mba_MBps, which takes no percentages")
    unlimited, full = (max(most, _AMD_UNLIMITED), host.amd_full_bandwidth) if is_amd else (100, 100)
    least, step = (max(1, info("MB", name)) for name in ("min_bandwidth", "bandwidth_gran"))
    return CacheHardware(ways, Throttle(tuple(root["MB"]), unlimited, full, least, step), groups)


def _why_not(host: Host, files: Resctrl) -> str:
    if "resctrl" not in _words(host, "filesystems"):
        if _words(host).isdisjoint(("cat_l3", "mba")):
            return "this CPU offers neither cache allocation nor bandwidth limits, as in most virtual machines"
        return "the CPU supports it, but this kernel was built without it, or has it switched off"
    if not host.owns_kernel:
        return SHARED_KERNEL
    if host.writable_sys is None or not files.root.is_dir() or (files.root / "schemata").exists():
        return "the agent may not write /sys/fs/resctrl; set agent.resctrl=true"
    return "it is not mounted; on the node, run mount -t resctrl resctrl /sys/fs/resctrl"


def _words(host: Host, name: str = "cpuinfo") -> set[str]:
    """Those of the first processor are enough."""
    try:
        with (host.proc / name).open(errors="replace") as file:
            return set(file.read(8192).split())
    except OSError:
        return set()
