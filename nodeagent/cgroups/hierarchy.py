"""Where a cgroup's files are."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from nodeagent.cgroups import rows

READ_BYTES = 65536


@dataclass(frozen=True)
class Hierarchy:
    """A cgroup is named by its directory below the root, which is the same for every controller."""

    root: Path
    version: int

    @classmethod
    def at(cls, root: Path) -> "Hierarchy":
        """A hybrid layout counts as v1, which is where its controllers are."""
        return cls(root, 2 if (root / "cgroup.controllers").exists() else 1)

    @cached_property
    def tree(self) -> Path:
        """The tree in which to look for cgroups."""
        return self.root if self.version == 2 else self.root / "cpu"

    def file(self, directory: str, name: str) -> str:
        """The file's path below the root. On v1 its name says which controller has it."""
        path = f"{directory}/{name}" if directory else name
        if self.version == 2 or directory.startswith("/"):
            return path
        return f"{_controller_of(name)}/{path}"

    def directory_of(self, file: str) -> str:
        return (file if self.version == 2 else file.partition("/")[2]).rpartition("/")[0]

    def read(self, directory: str, name: str) -> str:
        """Raises OSError, most often because the cgroup has just gone."""
        return self.read_file(self.file(directory, name))

    def read_file(self, file: str) -> str:
        if rows.MARK not in file:
            return self._read_whole(file)
        file, key = rows.split(file)
        return rows.value_in(file, key, self._read_whole(file)) if key else self._read_whole(file)

    def _read_whole(self, file: str) -> str:
        descriptor = os.open(self._path(file), os.O_RDONLY)
        try:
            return os.read(descriptor, READ_BYTES).decode().strip()
        finally:
            os.close(descriptor)

    def write(self, file: str, text: str) -> None:
        file, key = rows.split(file)
        text = rows.line_for(file, key, text) if key else text
        descriptor = os.open(self._path(file), os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW)
        try:
            os.write(descriptor, f"{text}\n".encode())  # The kernel never sees a write of no bytes.
        finally:
            os.close(descriptor)

    def has(self, file: str) -> bool:
        return os.access(self._path(rows.split(file)[0]), os.F_OK)

    def has_gone(self, file: str) -> bool:
        """A setting of the whole kernel never goes. It can only be out of reach, as when its mount is taken away."""
        return not (file.startswith("/") or self.has(file))

    def children(self, directory: str) -> list[str]:
        return sorted(_folders(f"{self.tree}/{directory}"))

    def count_children(self, directory: str) -> int:
        """Far cheaper than listing them."""
        try:
            return os.stat(f"{self.tree}/{directory}").st_nlink - 2  # noqa: PTH116
        except OSError:
            return 0

    def below(self, file: str) -> Iterator[tuple[str, str]]:
        """The same file in every descendant, each after its parent's and with it."""
        folder, _, name = file.rpartition("/")
        for child in _folders(self._path(folder)):
            yield file, f"{folder}/{child}/{name}"
            yield from self.below(f"{folder}/{child}/{name}")

    def members(self, directory: str, *, threads: bool = False) -> Iterator[int]:
        """The processes or threads of a cgroup and its descendants, as far as our PID namespace shows them."""
        name = "cgroup.procs" if not threads else "cgroup.threads" if self.version == 2 else "tasks"
        top = self.file(directory, name)
        for file in (top, *(file for _, file in self.below(top))):
            try:
                with open(self._path(file), "rb", buffering=0) as listing:  # noqa: PTH123
                    found = listing.readall().split()
            except OSError:
                continue
            yield from filter(None, map(int, found))

    @cached_property
    def is_container(self) -> bool:
        """Whether the root is a cgroup of some larger machine, as a kind node's is."""
        if self.version == 2:
            return (self.root / "cgroup.type").exists()  # Every cgroup has it but the machine's root.
        return not (self.root / "memory" / "release_agent").exists()  # Only the machine's root has it.

    def _path(self, file: str) -> str:
        """A kernel setting that belongs to no cgroup goes by its absolute path."""
        return file if file.startswith("/") else f"{self.root}/{file}"


@cache
def _controller_of(name: str) -> str:
    prefix, dot, _ = name.partition(".")
    return "cpuacct" if name.endswith(".pressure") else prefix if dot and prefix != "cgroup" else "cpu"


def _folders(path: str) -> list[str]:
    try:
        with os.scandir(path) as entries:
            return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
