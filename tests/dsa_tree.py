"""A directory tree that keeps the rules of the kernel's idxd driver."""

import errno
import os
from dataclasses import dataclass

from nodeagent.dsa.bus import Bus
from nodeagent.facts.host import Host
from tests.resctrl_tree import Killed
from tests.snapshots import write_files

MAJOR = 240
_CLEARED_WITH_QUEUE = {"state": "disabled", "type": "none", "name": "", "mode": "shared", "priority": 0, "clients": 0}
_CLEARED_WITH_DEVICE = {"size": 0, "group_id": -1}


@dataclass(frozen=True)
class Chip:
    name: str = "dsa0"
    numa_node: int = 0
    queues: int = 8
    engines: int = 4
    groups: int = 4
    entries: int = 128
    configurable: bool = True
    pasid: bool = True


class DsaTree(Bus):
    """Reads are those of the real class. Only the one call that changes something is replaced."""

    def __init__(self, folder, *chips, linux=(6, 8)):
        self.sys = folder / "sys"
        super().__init__(self.sys / "bus/dsa")
        self.host = Host(folder / "proc", self.sys, folder / "proc/sys", False, True, self.sys)
        self.chips, self.linux = {each.name: each for each in chips or [Chip()]}, linux
        self.steps, self.steps_left = [], None  # What was asked of the kernel, and how much more may be.
        self.failing = set()  # What the hardware will not enable.
        self._minors = {}
        (self.root / "devices").mkdir(parents=True)
        for driver in ("idxd", "user", "dmaengine") if linux >= (5, 15) else ("dsa",):
            write_files(self.root / "drivers" / driver, {"bind": "", "unbind": ""})
        for chip in self.chips.values():
            self._create(chip)

    def get(self, name, file):
        return (self.root / "devices" / name / file).read_text().strip()

    def put(self, name, /, **files):
        """As the kernel would."""
        write_files(self.root / "devices" / name, files)

    def configure(self, queue, kind="user", *, enable=True):
        """As an administrator's accel-config would."""
        number, driver = queue.removeprefix("wq").partition(".")[0], "user" if kind == "user" else "dmaengine"
        self._write(self.root / f"devices/engine{number}.0/group_id", "1")
        settings = {"group_id": "1", "size": "16", "mode": "dedicated", "priority": "5", "type": kind, "name": "app"}
        for file, value in (settings | {"driver_name": driver}).items():
            self._write(self.root / "devices" / queue / file, value)
        if enable:
            self._write(self.root / "drivers/idxd/bind", f"dsa{number}")
            self._write(self.root / "drivers" / driver / "bind", queue)
        self.steps.clear()

    def reset(self, device, state="disabled"):
        """As after an error: the configuration is gone, but the drivers stay bound."""
        for queue in self._parts(device, "wq"):
            self.put(queue, **_CLEARED_WITH_QUEUE | _CLEARED_WITH_DEVICE)
        for engine in self._parts(device, "engine"):
            self.put(engine, group_id=-1)
        self.put(device, state=state)

    def enabled(self):
        return [each for name in self.chips for each in self._parts(name, "wq") if self.get(each, "state") == "enabled"]

    def contents(self):
        found = (each for each in (self.sys / "devices").rglob("*") if each.name != "cmd_status")
        return {str(each.relative_to(self.sys)): each.is_file() and each.read_text() for each in found}

    def _create(self, chip):
        number, folder = chip.name[3:], self.sys / f"devices/pci0000:{chip.name[3:]}" / chip.name
        files = {"state": "disabled", "numa_node": chip.numa_node, "max_work_queues_size": chip.entries}
        files |= {"configurable": int(chip.configurable), "pasid_enabled": int(chip.pasid)}
        write_files(folder, files | {"cdev_major": MAJOR, "cmd_status": "0x0"})
        blank = _CLEARED_WITH_QUEUE | _CLEARED_WITH_DEVICE | ({"driver_name": ""} if self.linux >= (6, 7) else {})
        parts = {f"wq{number}.{each}": blank for each in range(chip.queues)}
        parts |= {f"engine{number}.{each}": {"group_id": -1} for each in range(chip.engines)}
        for name, its in parts.items():
            write_files(folder / name, its)
        for each in (folder, *(folder / name for name in parts)):
            (self.root / "devices" / each.name).symlink_to(os.path.relpath(each, self.root / "devices"))

    def _parts(self, device, kind):
        return sorted(each.name for each in (self.root / "devices" / device).glob(f"{kind}*"))

    def _device_of(self, name):
        return name if name in self.chips else (self.root / "devices" / name).resolve().parent.name

    def _write(self, path, text):
        if self.steps_left is not None:
            if self.steps_left == 0:
                raise Killed
            self.steps_left -= 1
        self.steps.append(f"{path.parent.name}/{path.name} {text.strip()}")
        _require(path.exists(), errno.ENOENT)
        if path.name in ("bind", "unbind"):
            _require((self.root / "devices" / text.strip()).exists(), errno.ENODEV)
            {"bind": self._bind, "unbind": self._unbind}[path.name](text.strip(), path.parent.name)
        elif text:
            self._store(path.parent.name, path.name, text.strip())

    def _store(self, part, file, value):
        device = self._device_of(part)
        chip, is_queue = self.chips[device], part.startswith("wq")
        _require(chip.configurable or file in ("type", "name", "driver_name"), errno.EPERM)
        _require(self.get(part if is_queue and file != "size" else device, "state") != "enabled", errno.EPERM)
        others = sum(int(self.get(each, "size")) for each in self._parts(device, "wq") if each != part)
        allowed = {
            "group_id": map(str, range(-1, chip.groups)),
            "size": map(str, range(chip.entries - others + 1)),
            "priority": map(str, range(16)),
            "mode": ("dedicated", "shared"),
            "type": ("none", "kernel", "user"),
            "name": [value] * (len(value) <= 1024),
            "driver_name": [value] * (len(value) <= 128),
        }
        _require(file in allowed, errno.EACCES)
        _require(value in allowed[file], errno.EINVAL)
        if file == "type" and value != self.get(part, "type"):
            self.put(part, name="")
        self.put(part, **{file: value})

    def _bind(self, name, driver):
        device, link = self._device_of(name), self.root / "devices" / name / "driver"
        _require((driver == "idxd") == (name == device), errno.ENODEV)
        _require(not link.is_symlink(), errno.EBUSY)
        _require(self.get(name, "state") == "disabled", errno.ENXIO)
        if name == device:
            for kind in ("wq", "engine"):
                _require(any(self.get(each, "group_id") != "-1" for each in self._parts(device, kind)), errno.ENXIO)
        else:
            _require(self.get(device, "state") == "enabled", errno.ENXIO)
            _require(driver != "user" or self.chips[device].pasid, errno.EOPNOTSUPP)
            _require(self.linux < (6, 7) or self.get(name, "driver_name") == driver, errno.ENODEV)
            _require(self.get(name, "group_id") != "-1" and self.get(name, "name"), errno.ENXIO)
            _require(self.get(name, "mode") == "dedicated", errno.ENXIO)  # A shared one needs a threshold.
            _require("0" not in (self.get(name, "size"), self.get(name, "priority")), errno.ENXIO)
        self.put(device, cmd_status="0x21" if name in self.failing else "0x0")
        _require(name not in self.failing, errno.ENXIO)
        self.put(name, state="enabled")
        link.symlink_to(self.root / "drivers" / driver)
        if driver == "user":
            self._minors[name] = min(set(range(len(self._minors) + 1)) - set(self._minors.values()))
            self.put(name, type="user", cdev_minor=self._minors[name])

    def _unbind(self, name, driver):
        """The kernel does not mind that a queue has clients."""
        link = self.root / "devices" / name / "driver"
        _require(link.is_symlink() and link.readlink().name == driver, errno.ENODEV)
        link.unlink()
        if name in self.chips:
            for queue in self._parts(name, "wq"):
                if (its := self.root / "devices" / queue / "driver").is_symlink():
                    self._unbind(queue, its.readlink().name)
            self.reset(name)
        else:
            self.put(name, **_CLEARED_WITH_QUEUE)
            self._minors.pop(name, None)
            link.with_name("cdev_minor").unlink(missing_ok=True)


def _require(condition, number):
    if not condition:
        raise OSError(number, os.strerror(number))
