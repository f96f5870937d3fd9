"""What the node reports of its DSA devices: a feature, and series that are built at each scrape."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.registry import Collector

from koord.api import names
from koord.api.nodemetric import Feature
from nodeagent.dsa import layout
from nodeagent.dsa.bus import Device
from nodeagent.dsa.messages import Offer
from nodeagent.dsa.queues import Outcome

NAME = "DSA"


def feature(outcome: Outcome, offers: tuple[Offer, ...], problems: list[str], *, withheld: int = 0) -> Feature:
    """`withheld` is how many queues a device would get, but for the mode."""
    by_cause = defaultdict(list)
    for name, cause in outcome.problems.items():
        by_cause[cause].append(name)
    problems = [*problems, *(f"{', '.join(devices)}: {cause}" for cause, devices in by_cause.items())]
    parts = [_describe(each, outcome, withheld) for each in outcome.devices]
    if offers:
        parts.insert(0, f"offers {sum(each.is_healthy for each in offers)} as {names.DSA_QUEUE}")
    mechanism = "work queues" if offers else "work queues (observing)" if withheld and parts else "reporting"
    return Feature(
        name=NAME, mechanism=mechanism if parts else "off", message="; ".join(parts), problem="; ".join(problems)
    )


def _describe(device: Device, outcome: Outcome, withheld: int) -> str:
    place = f"{device.name} on NUMA node {device.numa_node}" if device.numa_node >= 0 else device.name
    enabled = f"{sum(each.is_enabled for each in device.queues)} of {len(device.queues)} queues enabled"
    if (owner := _owner(device, outcome)) != "nobody":
        return f"{place} has {enabled} by {'the agent' if owner == 'agent' else 'someone else'}"
    would = withheld and not layout.obstacle(device) and len(layout.chosen(device, withheld))
    return f"{place} is not configured" + (f", and would get {would} queues" if would else "")


def _owner(device: Device, outcome: Outcome) -> str:
    return "agent" if device.name in outcome.ours else "nobody" if layout.is_blank(device) else "other"


@dataclass(eq=False)
class Figures(Collector):
    node_name: str
    latest: Callable[[], tuple[Outcome, tuple[Offer, ...]]]

    def collect(self) -> Iterator[Metric]:
        outcome, offers = self.latest()
        if not outcome.devices:
            return
        devices = Metric("koordlet_dsa_device_info", "Always 1.", "gauge")
        clients = Metric("koordlet_dsa_work_queue_clients", "The users of each enabled work queue.", "gauge")
        offered = Metric("koordlet_dsa_work_queues_offered", "The healthy queues that the kubelet may give.", "gauge")
        for device in outcome.devices:
            labels = {"node": self.node_name, "device": device.name, "owner": _owner(device, outcome)}
            devices.add_sample(devices.name, labels | {"numa_node": str(device.numa_node), "state": device.state}, 1)
            for queue in (each for each in device.queues if each.is_enabled):
                its = {each: device.settings[f"{queue.name}/{each}"] for each in ("type", "mode")}
                clients.add_sample(clients.name, labels | its | {"queue": queue.name}, queue.clients)
        offered.add_sample(offered.name, {"node": self.node_name}, sum(each.is_healthy for each in offers))
        yield from (devices, clients, offered)
