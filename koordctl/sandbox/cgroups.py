"""The sandbox's cgroups. They sit under the caller's own, with default weights, so the caller's limits hold."""

import fcntl
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from koordctl.errors import UserError

UNIFIED = ""
PREFIX = "koord-sandbox-"
_CALLERS = "koord-callers"
_NEEDED = ("cpu", "cpuset", "memory", "pids")
_USEFUL = (*_NEEDED, "io", "hugetlb")
_REMOVE_SECONDS = 60


@dataclass(frozen=True)
class Group:
    """One cgroup in every hierarchy, by each hierarchy's controllers, such as "cpu,cpuacct", or UNIFIED."""

    folders: dict[str, Path]

    @property
    def is_v2(self) -> bool:
        return UNIFIED in self.folders

    def child(self, name: str) -> "Group":
        child = Group({controllers: folder / name for controllers, folder in self.folders.items()})
        for controllers, folder in child.folders.items():
            folder.mkdir(exist_ok=True)
            if "cpuset" in controllers.split(","):  # On v1 a new cpuset is empty, and refuses tasks.
                for file in ("cpuset.cpus", "cpuset.mems"):
                    (folder / file).write_text((folder.parent / file).read_text())
        return child

    def add(self, pid: int) -> None:
        for folder in self.folders.values():
            (folder / "cgroup.procs").write_text(str(pid))

    def wrap(self, command: list[str]) -> list[str]:
        """A command that joins this cgroup first."""
        script = 'while [ "$1" != -- ]; do echo $$ >"$1" || exit; shift; done; shift; exec "$@"'
        return ["sh", "-c", script, "sh", *(str(f / "cgroup.procs") for f in self.folders.values()), "--", *command]

    def delegate(self) -> None:
        """Gives children their controllers. On v2 the group itself must then hold no process."""
        if self.is_v2:
            offered = _words(self.folders[UNIFIED] / "cgroup.controllers")
            _switch(self.folders[UNIFIED], "+", [name for name in _USEFUL if name in offered])

    def limit_memory(self, size_bytes: int) -> None:
        for controllers, folder in self.folders.items():
            if self.is_v2 or "memory" in controllers.split(","):
                (folder / ("memory.max" if self.is_v2 else "memory.limit_in_bytes")).write_text(str(size_bytes))


def own_group(cgroups: str, mounts: str) -> Group:
    """From the text of /proc/self/cgroup and /proc/self/mountinfo. A hybrid machine counts as v1."""
    folders = {}
    for controllers, path in (line.split(":", 2)[1:] for line in cgroups.splitlines()):
        for before, _, after in (line.partition(" - ") for line in mounts.splitlines()):
            (root, point), (kind, *_, options) = before.split()[3:5], after.split()
            wanted = set(controllers.split(",")) <= set(options.split(",")) if controllers else kind == "cgroup2"
            if wanted and kind.startswith("cgroup") and Path(path).is_relative_to(root):
                folders[controllers] = Path(point) / Path(path).relative_to(root)
                break
    if any("memory" in controllers.split(",") for controllers in folders):
        folders.pop(UNIFIED, None)
    elif UNIFIED in folders:
        folders = {UNIFIED: folders[UNIFIED]}
    else:
        raise UserError("real nodes need cgroups, and none are mounted; pass --simulate-nodes")
    return Group(folders)


def current() -> Group:
    return own_group(Path("/proc/self/cgroup").read_text(), Path("/proc/self/mountinfo").read_text())


@contextmanager
def temporary_group() -> Iterator[Group]:
    """A new cgroup under ours, removed afterwards. It also removes those of sandboxes that were killed whole."""
    own = current()
    if own.is_v2 and own.folders[UNIFIED].name == _CALLERS:
        own = Group({UNIFIED: own.folders[UNIFIED].parent})
    first = next(iter(own.folders.values()))
    name = f"{PREFIX}{os.getpid()}-{os.urandom(3).hex()}"
    with _delegating(own):
        try:
            with _locked(first):  # So that no other sandbox takes ours for abandoned before we hold it.
                _sweep(own, first)
                group = own.child(name)
                holder = os.open(first / name, os.O_RDONLY)
                fcntl.flock(holder, fcntl.LOCK_EX)
            group.delegate()
            yield group
        finally:
            _remove(own, name, _REMOVE_SECONDS)


@contextmanager
def _delegating(own: Group) -> Iterator[None]:
    """On v2, hands controllers down from our own cgroup, and takes them back when its last sandbox ends."""
    if not own.is_v2:
        yield
        return
    folder = own.folders[UNIFIED]
    offered, handed = _words(folder / "cgroup.controllers"), _words(folder / "cgroup.subtree_control")
    if missing := [name for name in _NEEDED if name not in offered]:
        raise UserError(f"cgroup {folder} lacks {', '.join(missing)}; delegate them to it, or pass --simulate-nodes")
    added = [name for name in (*_NEEDED, "io") if name in offered and name not in handed]
    try:
        if added and (folder / "cgroup.type").exists():
            # Only the machine's root may both hold processes and delegate, so ours wait in a leaf.
            _move_all(folder, own.child(_CALLERS).folders[UNIFIED])
        _switch(folder, "+", added)
        yield
    finally:
        with _locked(folder), suppress(OSError):
            if not any(folder.glob(f"{PREFIX}*")):
                moved = (folder / _CALLERS).exists()
                _switch(folder, "-", _words(folder / "cgroup.subtree_control") if moved else added)
                if moved:
                    _move_all(folder / _CALLERS, folder)
                    (folder / _CALLERS).rmdir()


def _sweep(own: Group, first: Path) -> None:
    for folder in first.glob(f"{PREFIX}*"):
        with suppress(OSError), _locked(folder, fcntl.LOCK_NB):
            if re.fullmatch(rf"{PREFIX}\d+-[0-9a-f]+", folder.name):
                _remove(own, folder.name, 0)


def _remove(parent: Group, name: str, patience_seconds: float) -> None:
    """Removing fails while a process is still dying inside."""
    deadline = time.monotonic() + patience_seconds
    for top in reversed([folder / name for folder in parent.folders.values()]):
        while top.exists():
            for folder, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()
            if not top.exists():
                break
            if time.monotonic() >= deadline:
                return
            time.sleep(0.05)


@contextmanager
def _locked(folder: Path, flags: int = 0) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
        yield
    finally:
        os.close(descriptor)


def _move_all(source: Path, target: Path) -> None:
    for _ in range(10):  # Processes may fork while we move them.
        for pid in _words(source / "cgroup.procs"):
            with suppress(OSError):
                (target / "cgroup.procs").write_text(pid)


def _switch(folder: Path, sign: str, controllers: list[str]) -> None:
    if controllers:
        (folder / "cgroup.subtree_control").write_text(" ".join(sign + name for name in controllers))


def _words(file: Path) -> list[str]:
    return file.read_text().split()
