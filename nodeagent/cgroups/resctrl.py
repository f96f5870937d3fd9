"""The resctrl filesystem, in which a group of threads gets a share of the L3 cache and of memory bandwidth."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

Schemata = dict[str, dict[int, int]]  # By resource, such as L3, and then by the cache's ID.
ROOT_GROUP = ""
_NOT_GROUPS = ("info", "mon_data", "mon_groups")


def parse_schemata(text: str) -> Schemata:
    """Of the L3 cache and of bandwidth only. The kernel pads names and numbers. Raises ValueError."""
    found: Schemata = {}
    for name, _, values in (line.strip().partition(":") for line in text.splitlines()):
        if name == "MB" or name.startswith("L3"):
            pairs = (each.partition("=") for each in values.split(";"))
            found[name] = {int(cache): int(value, 10 if name == "MB" else 16) for cache, _, value in pairs}
    return found


def format_schemata(schemata: Schemata) -> str:
    def line(name: str, values: dict[int, int]) -> str:
        return ";".join(f"{cache}={value:{'d' if name == 'MB' else 'x'}}" for cache, value in values.items())

    return "".join(f"{name}:{line(name, values)}\n" for name, values in schemata.items())


@dataclass(frozen=True)
class Resctrl:
    """Every method may raise OSError."""

    root: Path

    def read(self, file: str) -> str:
        return (self.root / file).read_text().strip()

    def groups(self) -> list[str]:
        return sorted(each.name for each in self.root.iterdir() if each.is_dir() and each.name not in _NOT_GROUPS)

    def schemata(self, group: str) -> Schemata:
        return parse_schemata((self.root / group / "schemata").read_text())

    def threads(self, group: str) -> set[int]:
        return set(map(int, (self.root / group / "tasks").read_bytes().split()))

    def make(self, group: str) -> None:
        with self._explained():
            self._mkdir(self.root / group)

    def remove(self, group: str) -> None:
        """The kernel moves its threads to the root group."""
        with suppress(FileNotFoundError):
            self._rmdir(self.root / group)

    def share(self, group: str, schemata: Schemata) -> None:
        with self._explained():
            self._write(self.root / group / "schemata", format_schemata(schemata), os.O_TRUNC)

    def move(self, thread: int, group: str) -> None:
        """One a write, as kernels before 6.7 demand. A thread that has ended is no error."""
        with self._explained(), suppress(ProcessLookupError):
            self._write(self.root / group / "tasks", f"{thread}\n", os.O_APPEND)

    def counters(self, group: str) -> Iterator[tuple[int, str, int]]:
        """The cache's ID, the counter's name and its value. One that the hardware cannot give is left out."""
        for file in sorted((self.root / group / "mon_data").glob("mon_L3_*/*")):
            with suppress(OSError, ValueError):
                yield int(file.parent.name.removeprefix("mon_L3_")), file.name, int(file.read_text())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """The kernel gives the cause of a refusal in a file of its own."""
        try:
            yield
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOSPC, errno.EPERM):
                with suppress(OSError):
                    if (cause := self.read("info/last_cmd_status")) != "ok":
                        error.strerror = cause
            raise

    def _mkdir(self, path: Path) -> None:
        path.mkdir()

    def _rmdir(self, path: Path) -> None:
        path.rmdir()

    def _write(self, path: Path, text: str, mode: int) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | mode)
        try:
            os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)
