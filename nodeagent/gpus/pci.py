"""NVIDIA's cards as sysfs shows them, which needs no driver."""

import re
from contextlib import suppress
from pathlib import Path

from koord.api.cpuset import parse_cpuset
from koord.api.device import DeviceTopology
from nodeagent.kernel_files import text_of

_NVIDIA, _DISPLAY_CLASSES = "0x10de", ("0x0300", "0x0302")  # VGA and 3D controllers.
_PASSED_THROUGH = ("vfio-pci", "pci-stub")  # Such a card is a virtual machine's.
_ROOT = re.compile(r"pci[0-9a-f]{4,}:[0-9a-f]{2}")


def find_cards(sys: Path) -> dict[str, DeviceTopology]:
    """By bus ID."""
    found = {}
    for folder in sorted(sys.glob("bus/pci/devices/*")):
        is_card = text_of(folder / "vendor") == _NVIDIA and text_of(folder / "class").startswith(_DISPLAY_CLASSES)
        if is_card and (folder / "driver").resolve().name not in _PASSED_THROUGH:
            node = _numa_node(sys, folder)
            found[folder.name] = DeviceTopology(
                socket_id=_socket(sys, folder, node), node_id=node, pcie_id=_switch(folder), bus_id=folder.name
            )
    return found


def _numa_node(sys: Path, card: Path) -> int:
    """Firmware names none on a machine that has only one."""
    if (text := text_of(card / "numa_node")).isdecimal():
        return int(text)
    return 0 if len(list(sys.glob("devices/system/node/node[0-9]*"))) <= 1 else -1


def _socket(sys: Path, card: Path, node: int) -> int:
    with suppress(ValueError):
        cpus = parse_cpuset(text_of(sys / f"devices/system/node/node{node}/cpulist") or text_of(card / "local_cpulist"))
        sockets = {text_of(sys / f"devices/system/cpu/cpu{cpu}/topology/physical_package_id") for cpu in cpus} - {""}
        if len(sockets) == 1:
            return int(sockets.pop())
    return -1


def _switch(card: Path) -> str:
    """The upstream port of the topmost switch, or else the root complex.

    The path is the root complex, a root port, an upstream and a downstream port for each switch, and the card.
    """
    parts = card.resolve().parts
    roots = [position for position, part in enumerate(parts) if _ROOT.fullmatch(part)]
    if not roots:
        return card.name
    root, *bridges = parts[roots[-1] : -1]
    return bridges[1] if len(bridges) >= 3 else root
