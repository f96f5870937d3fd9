"""From a device, a volume group or a pod's volume to its whole disks. It takes only /sys and /proc, and no /dev."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.host import Host
from nodeagent.facts.residents import Resident
from nodeagent.kernel_files import text_of

_MAX_DEPTH = 16
_MAX_MOUNTS, _MAX_PROCESSES = 4, 4
_MAX_MOUNTINFO_BYTES = 2**20
# Device mapper joins a volume's names with a hyphen, and doubles those within them.
_LOGICAL_VOLUME = re.compile(r"((?:[^-]|--)+)-((?:[^-]|--)+)(-.*)?")
_ESCAPE = re.compile(r"\\([0-3][0-7]{2})")


class Disk(NamedTuple):
    number: str  # MAJOR:MINOR.
    name: str
    uses_bfq: bool = False


Found = tuple[Disk, ...]


@dataclass(frozen=True)
class Disks:
    devices: dict[str, Found] = field(default_factory=dict)  # By each of their paths, and by number.
    groups: dict[str, Found] = field(default_factory=dict)
    volumes: dict[tuple[str, str], Found | str] = field(default_factory=dict)  # By UID and name. Text is why not.
    with_cost: frozenset[str] = frozenset()  # The disks on which someone else has switched iocost on.

    def find(self, path: str) -> Found:
        return self.devices.get(path.strip()) or self.devices.get(f"/dev/{path.strip()}", ())

    def of_device(self, name: str) -> Found:
        """Raises ValueError, as do the next two."""
        if found := self.find(name):
            return found
        hint = "; links under /dev/disk are not followed" if name.startswith("/dev/disk/") else ""
        raise ValueError(f"this node has no block device {name[:64]!r}{hint}")

    def of_group(self, name: str) -> Found:
        if name not in self.groups:
            raise ValueError(f"this node has no active volume in a volume group {name[:64]!r}")
        return self.groups[name]

    def of_volume(self, uid: str, name: str) -> Found:
        if isinstance(found := self.volumes.get((uid, name), ()), str):
            raise ValueError(found)
        return found


def read(sys: Path) -> Disks:
    devices: dict[str, Found] = {}
    groups: dict[str, Found] = {}
    for folder in (sys / "class/block").glob("*"):
        if not (found := tuple(sorted(set(_disks_under(sys, folder, _MAX_DEPTH))))):
            continue
        devices |= dict.fromkeys((text_of(folder / "dev"), f"/dev/{folder.name.replace('!', '/')}"), found)
        if mapped := text_of(folder / "dm/name"):
            devices[f"/dev/mapper/{mapped}"] = found
        if text_of(folder / "dm/uuid").startswith("LVM-") and (names := _LOGICAL_VOLUME.fullmatch(mapped)):
            group, volume = (names[each].replace("--", "-") for each in (1, 2))
            groups[group] = tuple(sorted({*groups.get(group, ()), *found}))
            if not names[3]:  # Which would be one of the volume's inner layers.
                devices[f"/dev/{group}/{volume}"] = found
    return Disks(devices, groups)


def _disks_under(sys: Path, folder: Path, depth: int) -> Iterator[Disk]:
    if (folder / "partition").exists():
        folder = folder.resolve().parent
    # A multipath device hands whole requests to its paths, past their throttles.
    lower = [] if text_of(folder / "dm/uuid").startswith("mpath-") else sorted((folder / "slaves").glob("*"))
    for each in lower if depth else ():
        yield from _disks_under(sys, sys / "class/block" / each.name, depth - 1)
    if not lower and (number := text_of(folder / "dev")):
        yield Disk(number, folder.name, "[bfq]" in text_of(folder / "queue/scheduler"))


def find_volume(disks: Disks, hierarchy: Hierarchy, host: Host, resident: Resident, name: str) -> Found | str:
    """By what a container has mounted, so it works for any kind of volume. It is empty until such a container runs."""
    mounts = [
        (container.name, mount.mount_path)
        for container in (*resident.pod.spec.init_containers, *resident.pod.spec.containers)
        for mount in container.volume_mounts
        if mount.name == name
    ]
    if not mounts:
        return f"no container mounts a volume {name[:64]!r}"
    if not host.shares_pids:
        return "finding a volume's disk needs agent.hostPID"
    found: Found | str = ()
    for container, path in mounts[:_MAX_MOUNTS]:
        processes = hierarchy.members(resident.containers[container]) if container in resident.containers else ()
        for process in islice(processes, _MAX_PROCESSES):  # One may have other mounts, as the runtime's own has.
            with suppress(OSError), (host.proc / str(process) / "mountinfo").open(errors="replace") as file:
                if not isinstance(found := _mounted_at(path, file.read(_MAX_MOUNTINFO_BYTES), disks, name), str):
                    return found
    return found


def _mounted_at(path: str, mountinfo: str, disks: Disks, name: str) -> Found | str:
    wanted = posixpath.normpath(f"/{path.lstrip('/')}")  # As the runtime does.
    places = {wanted, re.sub("^/var/run(?=/|$)", "/run", wanted)}  # A link in most images.
    for line in reversed(mountinfo.split("\n")):
        if "\\" not in line and not any(f" {each} " in line for each in places):
            continue
        before, after = (each.split(" ") for each in line.partition(" - ")[::2])
        if len(before) > 4 and len(after) > 1 and _ESCAPE.sub(lambda found: chr(int(found[1], 8)), before[4]) in places:
            # Btrfs makes up a number of its own, but names its device.
            found = disks.devices.get(before[2]) or disks.devices.get(after[1])
            return found or f"volume {name[:64]!r} is on no disk, but on {after[0][:32]}"
    return f"volume {name[:64]!r} is not mounted at {path[:64]!r}, which may be a link"
