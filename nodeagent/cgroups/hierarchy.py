"""Where a cgroup's files are."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Hierarchy:
    """A cgroup is named by its directory below the root, which is the same for every controller."""

    root: Path
    version: int

    @classmethod
    def at(cls, root: Path) -> "Hierarchy":
        """A hybrid layout counts as v1, which is where its controllers are."""
        return cls(root, 2 if (root / "cgroup.controllers").exists() else 1)

    @property
    def tree(self) -> Path:
        """The tree in which to look for cgroups."""
        return self.root if self.version == 2 else self.root / "cpu"

    def file(self, directory: str, name: str) -> str:
        """The file's path below the root. On v1 its name says which controller has it."""
        controller = "" if self.version == 2 else name.partition(".")[0]
        return "/".join(filter(None, (controller, directory, name)))

    def read(self, directory: str, name: str) -> str:
        """Raises OSError, most often because the cgroup has just gone."""
        descriptor = os.open(f"{self.root}/{self.file(directory, name)}", os.O_RDONLY)
        try:
            return os.read(descriptor, 65536).decode().strip()
        finally:
            os.close(descriptor)

    def write(self, file: str, text: str) -> None:
        descriptor = os.open(f"{self.root}/{file}", os.O_WRONLY | os.O_TRUNC | os.O_NOFOLLOW)
        try:
            os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)

    def children(self, directory: str) -> list[str]:
        try:
            with os.scandir(self.tree / directory) as entries:
                return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        except OSError:
            return []

    @property
    def is_container(self) -> bool:
        """Whether the root is a cgroup of some larger machine, as a kind node's is."""
        if self.version == 2:
            return (self.root / "cgroup.type").exists()  # Every cgroup has it but the machine's root.
        return not (self.root / "memory" / "release_agent").exists()  # Only the machine's root has it.
