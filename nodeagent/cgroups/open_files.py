"""A hierarchy for a thread that reads the same files in every tick. Opening one costs far more than reading it."""

import os
import resource
import weakref
from dataclasses import dataclass, field

from nodeagent.cgroups.hierarchy import READ_BYTES, Hierarchy

_SWEEP_SECONDS = 10.0
_MOST = 8192


@dataclass(frozen=True)
class OpenFiles(Hierarchy):
    """Only one thread may read through it. Past its share of the process's descriptors, it keeps no more open."""

    _used: dict[str, int] = field(default_factory=dict, compare=False, repr=False)
    _unused: dict[str, int] = field(default_factory=dict, compare=False, repr=False)  # Since the last sweep.
    _swept_at: list[float] = field(default_factory=lambda: [float("-inf")], compare=False, repr=False)

    @classmethod
    def of(cls, hierarchy: Hierarchy) -> "OpenFiles":
        files = cls(hierarchy.root, hierarchy.version)
        for descriptors in (files._used, files._unused):
            weakref.finalize(files, _close_all, descriptors)
        return files

    def _read_whole(self, file: str) -> str:
        if (descriptor := self._used.get(file)) is None and (descriptor := self._unused.pop(file, None)) is not None:
            self._used[file] = descriptor
        if descriptor is not None:
            try:
                return os.pread(descriptor, READ_BYTES, 0).decode().strip()
            except OSError:  # Its cgroup has gone, and another may have its name.
                os.close(self._used.pop(file))
        if len(self._used) + len(self._unused) >= min(_MOST, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4):
            return super()._read_whole(file)
        descriptor = self._used[file] = os.open(self._path(file), os.O_RDONLY)
        return os.pread(descriptor, READ_BYTES, 0).decode().strip()

    def sweep(self, *, now: float) -> None:
        """Call it in each tick. Now and then it closes the files that are no longer read."""
        if now >= self._swept_at[0] + _SWEEP_SECONDS:
            _close_all(self._unused)
            self._unused.update(self._used)
            self._used.clear()
            self._swept_at[0] = now


def _close_all(descriptors: dict[str, int]) -> None:
    while descriptors:
        os.close(descriptors.popitem()[1])
