"""Plain files in the shape of what a machine may lack: cgroup v2, resctrl, and kernel settings that are ours."""

from collections.abc import Iterable, Mapping
from itertools import count, islice
from pathlib import Path

from benchmarks.tree import Tree
from koordctl.sandbox.cgroups import UNIFIED, Group
from nodeagent.cgroups.knobs import Knob

_THREADS = 16  # In each container.
_LISTS = ("inactive_anon", "active_anon", "inactive_file", "active_file", "unevictable")
_CGROUP = {
    **dict.fromkeys(("cpu.idle", "cpu.max.burst", "memory.min", "memory.low", "memory.oom.group"), "0"),
    **dict.fromkeys(("memory.max", "memory.high"), "max"),
    **dict.fromkeys(("cpuset.cpus", "io.max", "memory.reclaim", "cgroup.threads"), ""),
    "cpu.weight": "100",
    "cpu.max": "max 100000",
    "cpu.stat": "usage_usec 0\nuser_usec 0\nsystem_usec 0\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0",
    "cpuset.cpus.effective": "0-1",
    "memory.current": str(2**20),
    "memory.stat": "\n".join([*(f"counter_{each} 0" for each in range(45)), *(f"{each} 4096" for each in _LISTS)]),
}
_GROUP = {"schemata": "L3:0=fff;1=fff\nMB:0=100;1=100", "tasks": ""}
_RESCTRL = _GROUP | {
    **{f"info/L3/{name}": text for name, text in (("cbm_mask", "fff"), ("min_cbm_bits", "1"), ("num_closids", "16"))},
    **{
        f"info/MB/{name}": text
        for name, text in (("min_bandwidth", "10"), ("bandwidth_gran", "10"), ("num_closids", "8"))
    },
}


class SyntheticTree(Tree):
    def __init__(self, folder: Path) -> None:
        self._thread_ids = count(1000)
        _write(folder / "root", _CGROUP | {"cgroup.controllers": "cpuset cpu io memory"})
        super().__init__(Group({UNIFIED: folder / "root"}), folder)

    def make(self, directory: str, *, leaf: bool = False) -> None:
        if (parent := directory.rpartition("/")[0]) and not (self.hierarchy.root / parent).exists():
            self.make(parent)
        threads = "\n".join(map(str, islice(self._thread_ids, _THREADS * leaf)))
        _write(self.hierarchy.root / directory, _CGROUP | {"cgroup.threads": threads})

    def write(self, directory: str, knob: Knob, text: str) -> None:
        super().write(directory, knob, f"{text} 100000" if knob is Knob.CPU_LIMIT else text)


def host_flags(folder: Path, groups: Iterable[str]) -> list[str]:
    """The agent's, for a machine whose settings are files in the folder. Only the kernel fills a new group."""
    _write(folder / "sysctls/vm", {"min_free_kbytes": "67584", "watermark_scale_factor": "10"})
    _write(folder / "sys/fs/resctrl", _RESCTRL)
    for name in groups:
        _write(folder / "sys/fs/resctrl" / name, _GROUP)
    return ["--owns-kernel", f"--sysctl-dir={folder / 'sysctls'}", f"--writable-sys-dir={folder / 'sys'}"]


def _write(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
