"""A directory tree that behaves as the kernel's resctrl filesystem is documented to, and the machine around it."""

import errno
import json
import os
import re
import shutil
from dataclasses import dataclass, replace

from koord.api import names
from nodeagent.cgroups.resctrl import Resctrl
from nodeagent.facts.host import Host
from tests.snapshots import write_files

_COUNTERS = ("llc_occupancy", "mbm_local_bytes", "mbm_total_bytes")


@dataclass(frozen=True)
class Chip:
    vendor: str = "GenuineIntel"
    caches: tuple[int, ...] = (0, 1)
    ways: int = 12  # 0 if it cannot divide its cache.
    min_cbm_bits: int = 1
    sparse_masks: bool = False
    num_closids: int = 16
    max_bandwidth: int = 100  # 0 if it cannot limit bandwidth.
    min_bandwidth: int = 10
    bandwidth_gran: int = 10
    bandwidth_closids: int = 8
    l2_closids: int = 0  # 0 if it cannot divide its L2 cache.
    cdp: bool = False  # These two are mount options.
    mba_mbps: bool = False

    def but(self, **fields):
        return replace(self, **fields)


INTEL = Chip()
HASWELL = Chip(ways=20, min_cbm_bits=2, num_closids=4, max_bandwidth=0)
AMD = Chip("AuthenticAMD", (0, 1, 8, 9), 16, 0, True, 16, 2048, 0, 1, 16)


class Killed(BaseException):
    """The agent died just before a step."""


class ResctrlTree(Resctrl):
    """Reads are those of the real class. Only the three calls that change something are replaced."""

    def __init__(self, folder, chip=INTEL, *, is_alive=lambda thread: True):
        super().__init__(folder / "sys/fs/resctrl")
        self.chip, self.is_alive = chip, is_alive
        self.host = Host(folder / "proc", folder / "sys", folder / "proc/sys", True, True, folder / "sys")
        self.steps, self.steps_left = [], None  # What was asked of the kernel, and how much more may be.
        self.homes = {}  # Each thread's group, but for those in the root's.
        cpuinfo = f"processor\t: 0\nvendor_id\t: {chip.vendor}\nflags\t\t: fpu cat_l3 mba"
        write_files(self.host.proc, {"cpuinfo": cpuinfo, "filesystems": "nodev\tsysfs\nnodev\tresctrl"})
        self.mount()

    def mount(self):
        chip, closids, full = self.chip, {}, {}
        for name in (("L3CODE", "L3DATA") if chip.cdp else ("L3",)) * bool(chip.ways):
            closids[name], full[name] = chip.num_closids // (1 + chip.cdp), 2**chip.ways - 1
        if chip.l2_closids:
            closids["L2"], full["L2"] = chip.l2_closids, 0xFF
        for name, mask in full.items():
            write_files(self.root / "info" / name, {"cbm_mask": f"{mask:x}", "min_cbm_bits": chip.min_cbm_bits})
        if chip.max_bandwidth:
            closids["MB"], full["MB"] = chip.bandwidth_closids, 2**32 - 1 if chip.mba_mbps else chip.max_bandwidth
            figures = {"min_bandwidth": chip.min_bandwidth, "bandwidth_gran": chip.bandwidth_gran}
            write_files(self.root / "info/MB", figures)
        write_files(self.root / "info", {f"{name}/num_closids": count for name, count in closids.items()})
        write_files(self.root / "info", {"L3_MON/num_rmids": 128, "last_cmd_status": "ok"})
        self._full, self._most_groups = full, min(closids.values(), default=1)
        self.shares, self.exclusive, self.homes = {}, set(), {}
        self._create("")

    def unmount(self):
        shutil.rmtree(self.root)
        self.root.mkdir()

    def add_group(self, name, text="", threads=(), *, exclusive=False):
        """As someone other than the agent would."""
        self._mkdir(self.root / name)
        if text:
            self._write(self.root / name / "schemata", text, 0)
        for thread in threads:
            self._write(self.root / name / "tasks", f"{thread}\n", 0)
        if exclusive:  # The kernel demands that the root group give those ways up first.
            for resource in self._full.keys() - {"MB"}:
                for cache, mask in self.shares[name][resource].items():
                    self.shares[""][resource][cache] &= ~mask
            self.exclusive.add(name)
            self._show("")
        self.steps.clear()

    def take_offline(self, cache):
        self.chip = self.chip.but(caches=tuple(each for each in self.chip.caches if each != cache))
        for name, share in self.shares.items():
            for values in share.values():
                del values[cache]
            self._show(name)

    def lines(self, group):
        """A group's schemata, without the padding."""
        return re.sub(r"(?<==)[ 0]+(?=\w)", "", self.read(f"{group}/schemata".lstrip("/"))).split()

    def contents(self):
        found = (each for each in self.root.rglob("*") if each.name != "last_cmd_status")
        return {str(each.relative_to(self.root)): each.is_file() and each.read_text() for each in found}

    def _mkdir(self, path):
        self._begin("mkdir", path)
        if path.exists():
            raise _error(errno.EEXIST)
        if path.parent != self.root:
            raise _error(errno.EPERM)
        if len(self.shares) >= self._most_groups:
            self._refuse("Out of CLOSIDs", errno.ENOSPC)
        self._create(path.name)

    def _rmdir(self, path):
        self._begin("rmdir", path)
        if not path.exists():
            raise _error(errno.ENOENT)
        if path.parent != self.root or path.name not in self.shares:
            raise _error(errno.EPERM)
        shutil.rmtree(path)
        del self.shares[path.name]
        self.exclusive.discard(path.name)
        self.homes = {thread: home for thread, home in self.homes.items() if home != path.name}

    def _write(self, path, text, mode):
        self._begin("write", path)
        if not path.exists():
            raise _error(errno.ENOENT)
        group = "" if path.parent == self.root else path.parent.name
        {"schemata": self._write_schemata, "tasks": self._write_tasks}[path.name](group, text)
        self._show(group)

    def _write_tasks(self, group, text):
        if not text.strip().isdecimal():
            raise _error(errno.EINVAL)
        if not self.is_alive(thread := int(text)):
            self._refuse(f"No task {thread}", errno.ESRCH)
        old = self.homes.pop(thread, "")
        if group:
            self.homes[thread] = group
        self._show(old)

    def _write_schemata(self, group, text):
        """All of it, or nothing. What it does not name stays."""
        if not text.endswith("\n"):
            raise _error(errno.EINVAL)
        staged = {}
        for line in text[:-1].split("\n"):
            name, colon, values = (each.strip() for each in line.partition(":"))
            if not (colon and values):
                self._refuse(f"Missing '{name}' value" if colon else "Missing ':'")
            if name not in self._full:
                self._refuse(f"Unknown or unsupported resource name '{name}'")
            for cache, equals, value in (each.partition("=") for each in values.removesuffix(";").split(";")):
                if not (equals and cache.isdecimal()):
                    self._refuse("Missing '=' or non-numeric domain")
                if int(cache) not in self.chip.caches:
                    raise _error(errno.EINVAL)
                if (key := (name, int(cache))) in staged:
                    self._refuse(f"Duplicate domain {cache}")
                staged[key] = self._bandwidth(value.strip()) if name == "MB" else self._mask(group, *key, value.strip())
        for (name, cache), value in staged.items():
            self.shares[group][name][cache] = value

    def _bandwidth(self, text):
        chip = self.chip
        if not text.isdecimal():
            self._refuse(f"Invalid MB value {text}")
        if chip.mba_mbps:
            return int(text)
        if not chip.min_bandwidth <= int(text) <= chip.max_bandwidth:
            self._refuse(f"MB value {text} out of range [{chip.min_bandwidth},{chip.max_bandwidth}]")
        return int(text) + -int(text) % chip.bandwidth_gran

    def _mask(self, group, name, cache, text):
        if not re.fullmatch("(0x)?[0-9a-fA-F]+", text):
            self._refuse(f"Non-hex character in the mask {text}")
        mask, least = int(text, 16), self.chip.min_cbm_bits
        if mask > self._full[name] or (least and not mask):
            self._refuse("Mask out of range")
        runs = re.findall("1+", f"{mask:b}") or [""]
        if len(runs) > 1 and not self.chip.sparse_masks:
            self._refuse(f"The mask {mask:x} has non-consecutive 1-bits")
        if len(runs[-1]) < least:
            self._refuse(f"Need at least {least} bits in the mask")
        if mask & self._held(self.exclusive - {group}, name, cache):
            self._refuse("Overlaps with exclusive group")
        if group in self.exclusive and mask & self._held(self.shares.keys() - {group}, name, cache):
            self._refuse("Overlaps with other group")
        return mask

    def _held(self, groups, name, cache):
        held = 0
        for group in groups if name != "MB" else ():
            held |= self.shares[group][name][cache]
        return held

    def _create(self, group):
        """It starts with all that no group holds for itself."""
        self.shares[group] = {
            name: {cache: full & ~self._held(self.exclusive, name, cache) for cache in self.chip.caches}
            for name, full in self._full.items()
        }
        counters = {f"mon_data/mon_L3_{cache:02}/{name}": 0 for cache in self.chip.caches for name in _COUNTERS}
        write_files(self.root / group, counters)
        (self.root / group / "mon_groups").mkdir()
        self._show(group)

    def _show(self, group):
        """Names and values are padded to the widest. The root's list of threads stays empty."""
        width = max(map(len, self._full), default=0)
        digits = max(len(f"{2**self.chip.ways - 1:x}"), len(str(self.chip.max_bandwidth)))
        lines = []
        for name, values in self.shares[group].items():
            style = f"{digits}d" if name == "MB" else f"0{digits}x"
            lines.append(f"{name:>{width}}:" + ";".join(f"{cache}={each:{style}}" for cache, each in values.items()))
        (self.root / group / "schemata").write_text("".join(f"{line}\n" for line in lines))
        threads = sorted(thread for thread, home in self.homes.items() if home == group)
        (self.root / group / "tasks").write_text("".join(f"{thread}\n" for thread in threads))

    def _begin(self, call, path):
        if self.steps_left is not None:
            if self.steps_left == 0:
                raise Killed
            self.steps_left -= 1
        self.steps.append(f"{call} {path.relative_to(self.root)}")
        (self.root / "info/last_cmd_status").write_text("ok\n")

    def _refuse(self, cause, number=errno.EINVAL):
        (self.root / "info/last_cmd_status").write_text(f"{cause}\n")
        raise _error(number)


def _error(number):
    return OSError(number, os.strerror(number))


def classes(**blocks):
    """A NodeSLO's spec, from such as be=(0, 30, 45): the range of the cache, and the bandwidth."""
    fields = ("catRangeStartPercent", "catRangeEndPercent", "mbaPercent")
    return {
        "resourceQOSStrategy": {
            f"{name}Class": {"resctrlQOS": {"enable": True, **dict(zip(fields, given, strict=False))}}
            for name, given in blocks.items()
        }
    }


def asking(span=None, percent=None, **parts):
    """A pod's annotations."""
    parts |= {"llc": {"schemata": {"range": span}}} if span else {}
    parts |= {"mb": {"schemata": {"percent": percent}}} if percent else {}
    return {names.CACHE_QOS: json.dumps(parts)}
