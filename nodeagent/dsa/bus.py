"""The idxd driver's part of sysfs. A device has work queues and engines, and binding one to a driver enables it."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nodeagent.facts.host import Host

DEVICE_DRIVER = "idxd"
QUEUE_DRIVER = "user"
_PATH = "bus/dsa"
_QUEUE_SETTINGS = ("group_id", "size", "mode", "priority", "type", "name")

Settings = dict[str, str]  # By file below the device, such as wq0.1/size.


@dataclass(frozen=True)
class Queue:
    name: str
    is_enabled: bool
    is_bound: bool
    clients: int
    number: str  # Of its character device, as major:minor. Empty if it has none.


@dataclass(frozen=True)
class Device:
    name: str
    state: str  # enabled, disabled or halted.
    is_bound: bool
    numa_node: int  # -1 if unknown.
    is_configurable: bool
    has_pasid: bool
    entries: int  # For all its queues together.
    queues: tuple[Queue, ...]
    engines: tuple[str, ...]
    settings: Settings


@dataclass(frozen=True)
class Bus:
    """Every method may raise OSError."""

    root: Path

    @classmethod
    def of(cls, host: Host) -> "Bus":
        """The writable /sys may have been mounted for another feature, and lack the buses."""
        return cls(host.below_sys(_PATH) if host.below_sys("bus").is_dir() else host.sys / _PATH)

    def names(self) -> list[str]:
        """Without the analytics accelerators, which are on the same bus."""
        try:
            return _numbered(self.root / "devices", r"dsa\d+")
        except FileNotFoundError:
            return []

    def device(self, name: str) -> Device:
        """Also raises ValueError."""
        folder = self.root / "devices" / name
        queues, engines = _numbered(folder, r"wq\d+\.\d+"), _numbered(folder, r"engine\d+\.\d+")
        files = [f"{each}/group_id" for each in engines]
        for queue in queues:
            files += [f"{queue}/{each}" for each in _QUEUE_SETTINGS]
            if (folder / queue / "driver_name").exists():  # From Linux 6.7.
                files.append(f"{queue}/driver_name")
        return Device(
            name,
            _read(folder / "state"),
            (folder / "driver").is_symlink(),
            int(_read(folder / "numa_node")),
            _read(folder / "configurable") == "1",
            (folder / "pasid_enabled").exists() and _read(folder / "pasid_enabled") == "1",
            int(_read(folder / "max_work_queues_size")),
            tuple(_queue(folder / each) for each in queues),
            tuple(engines),
            {each: _read(folder / each) for each in files},
        )

    @property
    def has_drivers(self) -> bool:
        return all((self.root / "drivers" / each).is_dir() for each in (DEVICE_DRIVER, QUEUE_DRIVER))

    @property
    def is_writable(self) -> bool:
        return os.access(self.root / "drivers" / DEVICE_DRIVER / "bind", os.W_OK)

    def set(self, device: str, file: str, value: str) -> None:
        try:
            self._write(self.root / "devices" / device / file, value or "\n")  # An empty write reaches no driver.
        except OSError as error:
            error.strerror = f"writing {value!r} to {file}: {error.strerror}"
            raise

    def bind(self, device: str, queue: str = "") -> None:
        self._command("bind", device, queue)

    def unbind(self, device: str, queue: str = "") -> None:
        """The driver clears most settings too."""
        self._command("unbind", device, queue)

    def _command(self, verb: str, device: str, queue: str) -> None:
        """The driver gives the cause of a refusal as a code in a file of its own."""
        try:
            self._write(self.root / "drivers" / (QUEUE_DRIVER if queue else DEVICE_DRIVER) / verb, queue or device)
        except OSError as error:
            error.strerror = f"{verb}ing {queue or device}: {error.strerror}"
            with suppress(OSError, ValueError):
                if status := int(_read(self.root / "devices" / device / "cmd_status"), 16):
                    error.strerror += f" (cmd_status {status:#x})"
            raise

    def _write(self, path: Path, text: str) -> None:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW)
        try:
            os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)


def _queue(folder: Path) -> Queue:
    try:
        number = f"{int(_read(folder.parent / 'cdev_major'))}:{int(_read(folder / 'cdev_minor'))}"
    except OSError:  # Only an enabled user queue has one.
        number = ""
    is_enabled, is_bound = _read(folder / "state") == "enabled", (folder / "driver").is_symlink()
    return Queue(folder.name, is_enabled, is_bound, int(_read(folder / "clients")), number)


def _numbered(folder: Path, pattern: str) -> list[str]:
    found = (each.name for each in folder.iterdir() if re.fullmatch(pattern, each.name))
    return sorted(found, key=lambda name: (len(name), name))


def _read(path: Path) -> str:
    return path.read_text(errors="replace").strip()
