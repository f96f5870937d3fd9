"""A machine with cards: a sysfs tree, and a stand-in for NVIDIA's library."""

import shutil
from pathlib import Path

from tests.support import require, run


def add_device(sys, path, numa_node=0, vendor="0x10de", kind="0x030200", driver="nvidia"):
    folder, links = sys / "devices" / path, sys / "bus/pci/devices"
    for each in (folder, links):
        each.mkdir(parents=True, exist_ok=True)
    for name, value in (("vendor", vendor), ("class", kind), ("numa_node", numa_node)):
        (folder / name).write_text(f"{value}\n")
    (folder / "driver").symlink_to(sys / "bus/pci/drivers" / driver)
    (links / folder.name).symlink_to(folder)


def add_sockets(sys, count):
    """Each is a NUMA node with one CPU."""
    for n in range(count):
        for name in (f"node/node{n}/cpulist", f"cpu/cpu{n}/topology/physical_package_id"):
            (file := sys / "devices/system" / name).parent.mkdir(parents=True)
            file.write_text(f"{n}\n")


class Machine:
    """Four cards, two to a switch and a socket, and each pair bridged. Their minors are not their indexes."""

    MINORS = (2, 3, 0, 1)

    def __init__(self, folder, monkeypatch):
        require(shutil.which("cc"), "a C compiler")
        self.sys, self._state = folder / "sys", folder / "nvml"
        self._state.mkdir()
        self.library = self._state / "libnvidia-ml.so.1"
        run("cc", "-shared", "-fPIC", "-o", self.library, Path(__file__).with_name("nvml.c"))
        monkeypatch.setenv("LD_LIBRARY_PATH", str(self._state))
        monkeypatch.setenv("FAKE_NVML", str(self._state))
        add_sockets(self.sys, 2)
        self.set("count", 4)
        for index, minor in enumerate(self.MINORS):
            root, bus = index // 2 + 1, (index // 2 + 1) * 16 + 10 + index % 2
            ports = f"0000:{root}0:01.0/0000:{root}1:00.0/0000:{root}2:0{index}.0"
            add_device(self.sys, f"pci0000:{root}0/{ports}/0000:{bus:x}:00.0", root - 1)
            for name, value in (("minor", minor), ("bus", bus), ("links", f"{bus ^ 1} " * 12)):
                self.set(f"{name}-{index}", value)

    def set(self, name, value=1):
        (self._state / "new").write_text(str(value))
        (self._state / "new").rename(self._state / name)

    def has(self, name):
        return (self._state / name).exists()
