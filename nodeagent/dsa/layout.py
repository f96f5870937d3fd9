"""How a device is divided into queues, and how to tell whose configuration it has."""

from nodeagent.dsa.bus import QUEUE_DRIVER, Device, Queue, Settings

QUEUE_NAME = "koordinator"
# The driver_name of a queue outlives its configuration, and so says nothing.
_BLANK = {"group_id": "-1", "size": "0", "mode": "shared", "priority": "0", "type": "none", "name": ""}


def chosen(device: Device, count: int) -> tuple[Queue, ...]:
    return device.queues[: min(count, device.entries)]


def wanted(device: Device, count: int) -> Settings:
    """Equal queues in one group, so that a busy one gets the engines that the others leave idle. In writing order."""
    queues = chosen(device, count)
    settings = {f"{each}/group_id": "0" for each in device.engines}
    for queue in queues:
        its = {"group_id": "0", "size": str(device.entries // len(queues)), "mode": "dedicated", "priority": "10"}
        its |= {"type": "user", "name": QUEUE_NAME, "driver_name": QUEUE_DRIVER}  # A new type clears the name.
        settings |= {f"{queue.name}/{file}": value for file, value in its.items()}
    return {file: value for file, value in settings.items() if file in device.settings}


def is_blank(device: Device) -> bool:
    is_running = device.state == "enabled" or device.is_bound
    values = ((file.partition("/")[2], value) for file, value in device.settings.items())
    return not is_running and all(_BLANK.get(name, value) == value for name, value in values)


def strange_files(device: Device, first: Settings, ours: Settings) -> list[str]:
    """Those that hold neither what we found nor what we write."""
    return [file for file, value in device.settings.items() if value not in (first.get(file), ours.get(file))]


def bears_our_name(device: Device, queue: Queue) -> bool:
    return device.settings[f"{queue.name}/name"] == QUEUE_NAME


def is_usable(device: Device, queue: Queue) -> bool:
    return device.state == "enabled" and queue.is_enabled and bool(queue.number) and bears_our_name(device, queue)


def obstacle(device: Device) -> str:
    """Why it can have no user queue."""
    if device.state == "halted":
        return "it has halted after an error"
    if not device.is_configurable:
        return "its configuration is fixed, as in a virtual machine"
    if not device.has_pasid:
        return "user queues need shared virtual addressing; boot with intel_iommu=on,sm_on"
    return "" if device.queues and device.engines and device.entries else "it has no work queues or no engines"
