"""What goes on a Node for its Device, and the patch that gets it there."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from controllers.caches.hardware import SeenDevice
from koord.api import device, names, quantity
from koord.api.core import Node
from koord.api.device import Published
from koord.api.meta import Json

ACK_TOPOLOGY = "topology"


@dataclass(frozen=True)
class Decision:
    wanted: Published
    floored: tuple[str, ...]  # The resources that stand higher only because pods hold them.
    is_contested: bool  # ACK's resource is asked for, and something else publishes it.


def still_ours(node: Node) -> Published:
    """What we have published, less what someone else has taken over since."""
    record, labels = Published.of(node), node.metadata.labels
    resources = dict(record.resources)
    if (cards := resources.get(names.ACK_GPU)) is not None:
        # A kubelet that registers again zeroes both. Anything else is the work of a device plugin.
        found = _advertised(node, names.ACK_GPU)
        if found != (cards, cards) and any(found):
            del resources[names.ACK_GPU]
    kept = {key: value for key, value in record.labels.items() if labels.get(key, value) == value}
    return Published(version=1, resources=resources, labels=kept)


def decide(node: Node, seen: SeenDevice | None, held: Mapping[str, int]) -> Decision:
    """Never less than live pods hold, or a kubelet that restarts would fail them."""
    ours, offered, labels, is_contested = still_ours(node), {}, {}, False
    if seen is not None:
        offered = dict(seen.totals)
        given = node.metadata.labels
        labels = {key: value for key, value in seen.labels.items() if key in ours.labels or key not in given}
        if seen.cards and given.get(names.ACK_GPU_SCHEDULE) == ACK_TOPOLOGY:
            is_contested = names.ACK_GPU in node.status.capacity and names.ACK_GPU not in ours.resources
            offered |= {} if is_contested else {names.ACK_GPU: seen.healthy_cards}
    floors = {
        name: min(held[name], quantity.INT64_MAX)
        for name in sorted(offered.keys() | ours.resources.keys())
        if held.get(name, 0) > offered.get(name, 0)
    }
    return Decision(Published(version=1, resources=offered | floors, labels=labels), tuple(floors), is_contested)


def status_patch(node: Node, wanted: Published) -> Json | None:
    """None if the node is as it should be. The record goes in the same write as what it is about."""
    ours, metadata = still_ours(node), node.metadata
    amounts = {
        name: None if amount is None else str(amount)
        for name, amount in (dict.fromkeys(ours.resources) | wanted.resources).items()
        if _advertised(node, name) != (amount, amount)
    }
    labels = {k: v for k, v in (dict.fromkeys(ours.labels) | wanted.labels).items() if metadata.labels.get(k) != v}
    record = msgspec.json.encode(wanted, order="sorted").decode() if wanted.resources or wanted.labels else None
    if not (amounts or labels) and metadata.annotations.get(device.PUBLISHED) == record:
        return None
    return {
        "metadata": {
            "resourceVersion": metadata.resource_version,
            "annotations": {device.PUBLISHED: record},
            "labels": labels,
        },
        "status": {"capacity": amounts, "allocatable": amounts},
    }


def _advertised(node: Node, name: str) -> tuple[int | None, ...]:
    both = (node.status.capacity, node.status.allocatable)
    return tuple(quantity.whole(each[name]) if name in each else None for each in both)
