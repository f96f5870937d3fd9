"""python -m nodeagent.gpus.nvml SECONDS

Asks NVML at intervals, in a process of its own: a call into a sick driver can crash, or block beyond any signal.
"""

import ctypes
import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import pynvml

from nodeagent.gpus.reading import Card, Reading

T = TypeVar("T")

# A faulty program causes these on a sound card. NVIDIA's device plugin overlooks the same ones.
_PROGRAM_XIDS = frozenset({13, 31, 43, 45, 68, 109})
_LACKING = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND, pynvml.NVML_ERROR_INVALID_ARGUMENT)
_NO_LIBRARY = (
    "NVIDIA's library libnvidia-ml.so.1 is not in the agent's container. Install the driver and NVIDIA's container "
    "toolkit, and set the addon's agent.runtimeClassName to its RuntimeClass"
)


def _optional(absent: T, call: Callable[..., T], *arguments: Any) -> T:
    """For what only some cards and drivers have."""
    try:
        return call(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LACKING:
            return absent
        raise


def _bus_id(pci: Any) -> str:
    return f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}.0"


def _links(handle: Any) -> tuple[dict[str, int], int]:
    peers, switches = Counter[str](), 0
    for link in range(pynvml.NVML_NVLINK_MAX_LINKS):
        with suppress(pynvml.NVMLError):  # A card is sound without it.
            if pynvml.nvmlDeviceGetNvLinkState(handle, link):
                far_end = _optional(None, pynvml.nvmlDeviceGetNvLinkRemoteDeviceType, handle, link)
                if far_end == pynvml.NVML_NVLINK_DEVICE_TYPE_SWITCH:
                    switches += 1
                else:
                    peers[_bus_id(pynvml.nvmlDeviceGetNvLinkRemotePciInfo(handle, link))] += 1
    return dict(peers), switches


def _card(handle: Any) -> Card:
    has_mig = _optional([0, 0], pynvml.nvmlDeviceGetMigMode, handle)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    # Under MIG it takes more rights than we have. A card that shares the machine's memory reports none.
    memory = None if has_mig else _optional(None, pynvml.nvmlDeviceGetMemoryInfo, handle)
    peers, switches = _links(handle)
    return Card(
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        minor=pynvml.nvmlDeviceGetMinorNumber(handle),
        bus_id=_bus_id(pynvml.nvmlDeviceGetPciInfo(handle)),
        model=pynvml.nvmlDeviceGetName(handle),
        memory_bytes=memory.total if memory else 0,
        has_mig=has_mig,
        peer_links=peers,
        switch_links=switches,
    )


def _address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


class _Session:
    def __init__(self) -> None:
        pynvml.nvmlInit()
        self._events = _optional(None, pynvml.nvmlEventSetCreate)
        self._uuids: dict[int | None, str] = {}  # A card that has failed no longer tells its own.

    def cards(self) -> tuple[Card, ...]:
        found = []
        for index in range(pynvml.nvmlDeviceGetCount()):
            with suppress(pynvml.NVMLError):
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                found.append(card := _card(handle))
                if self._events and _address(handle) not in self._uuids:
                    self._uuids[_address(handle)] = card.uuid
                    pynvml.nvmlDeviceRegisterEvents(handle, pynvml.nvmlEventTypeXidCriticalError, self._events)
        return tuple(found)

    def wait_for_xid(self, seconds: float) -> dict[str, int]:
        deadline = time.monotonic() + seconds
        if not self._events:
            time.sleep(seconds)
        while (left := deadline - time.monotonic()) > 0:
            try:
                event = pynvml.nvmlEventSetWait(self._events, int(left * 1000) + 1)
            except pynvml.NVMLError:  # Most often the time is up. With a lost card it fails at once.
                time.sleep(max(0.0, min(1.0, deadline - time.monotonic())))
                continue
            if event.eventData not in _PROGRAM_XIDS and (uuid := self._uuids.get(_address(event.device))):
                return {uuid: event.eventData}
        return {}


def main() -> None:
    seconds, pipe = float(sys.argv[1]), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # The library prints complaints of its own.

    def tell(reading: Reading) -> None:
        pipe.write(msgspec.json.encode(reading) + b"\n")
        pipe.flush()

    try:
        session, xids = _Session(), dict[str, int]()
        while True:
            tell(Reading(cards=session.cards(), driver=pynvml.nvmlSystemGetDriverVersion(), xids=xids))
            xids = session.wait_for_xid(seconds)
    except pynvml.NVMLError as error:
        is_absent = error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        tell(Reading(fault=_NO_LIBRARY if is_absent else f"NVML says: {error}. Check the driver with nvidia-smi"))
    except BrokenPipeError:  # The agent has gone.
        os._exit(0)


if __name__ == "__main__":
    main()
