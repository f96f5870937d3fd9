"""The ledger under its one lock, and the watches that fill it."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from koord.api.core import Node
from koord.api.device import Device
from koord.api.meta import ObjectMeta
from koord.api.report import Report, SeenMetric
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology
from koord.config.scheduling import SchedulingConfig
from koord.kube.events import Notice
from koord.runtime.daemon import Daemon
from scheduler import judge
from scheduler.devices.inventory import Inventory
from scheduler.judge import Judge
from scheduler.ledger.holds import Hold
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.machines import Machine
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Reader, SeenPod, Tenant

LIVE = "status.phase!=Succeeded,status.phase!=Failed"
Named = TypeVar("Named", Room, Report, Machine, Inventory)


class State:
    """No I/O happens under the lock."""

    def __init__(self, config: SchedulingConfig, own_namespace: str) -> None:
        self.lock, self.ledger = threading.Lock(), Ledger()
        self.judge = Judge(self.ledger, judge.modules(config))
        self.reader = Reader(config.load, own_namespace)
        self.on_pending: list[Callable[[Tenant | None, Tenant | None], None]] = []  # Called under the lock.

    def watch(self, daemon: Daemon) -> None:
        nodes = daemon.cache(Node, Room.of)
        nodes.subscribe(self._named(self.ledger.see_node))
        nodes.subscribe(lambda _old, new: _tell(daemon, new) if new else None)
        daemon.cache(SeenMetric, Report.of).subscribe(self._named(self.ledger.see_report))
        daemon.cache(NodeResourceTopology, Machine.of).subscribe(self._named(self.ledger.see_machine))
        devices = daemon.cache(Device, Inventory.of)
        devices.subscribe(self._named(self.ledger.see_inventory))
        devices.subscribe(lambda _old, new: _tell_of_devices(daemon, new) if new else None)
        daemon.cache(Reservation, Hold.of).subscribe(self._reservation_changed)
        pods = daemon.cache(SeenPod, lambda pod, before: self.reader.tenant(pod, before, now=time.time()), fields=LIVE)
        pods.subscribe(self._pod_changed)

    def _named(self, see: Callable[[str, Named | None], None]) -> Callable[[Named | None, Named | None], None]:
        def changed(old: Named | None, new: Named | None) -> None:
            with self.lock:
                see(next(each.name for each in (new, old) if each), new)

        return changed

    def _pod_changed(self, old: Tenant | None, new: Tenant | None) -> None:
        with self.lock:
            if old and (new is None or new.uid != old.uid):
                self.ledger.forget_pod(old.uid)
            if new:
                self.ledger.see_pod(new)
            if any(each and each.is_ours and not each.node_name for each in (old, new)):
                for listener in self.on_pending:
                    listener(old, new)

    def _reservation_changed(self, old: Hold | None, new: Hold | None) -> None:
        with self.lock:
            if old and (new is None or new.uid != old.uid):
                self.ledger.forget_reservation(old.uid)
            if new:
                self.ledger.see_reservation(new)


def _tell(daemon: Daemon, room: Room) -> None:
    node = Node(metadata=ObjectMeta(name=room.name, uid=room.uid))
    daemon.events.report(node, "thresholds", [Notice("SettingIgnored", each) for each in room.remarks])


def _tell_of_devices(daemon: Daemon, inventory: Inventory) -> None:
    device = Device(metadata=ObjectMeta(name=inventory.name))
    daemon.events.report(device, "devices", [Notice("SettingIgnored", each) for each in inventory.remarks])
