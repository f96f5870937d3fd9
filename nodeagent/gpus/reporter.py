"""Keeps the node's Device current. On a node without cards it starts no process and no watch."""

import logging
import threading
import time
from datetime import UTC, datetime

from prometheus_client import Gauge

from koord.api.device import Device, DeviceInfo, DeviceTopology
from koord.api.meta import Object
from koord.api.nodemetric import Feature
from koord.kube.errors import ConflictError, KubeError
from koord.kube.events import Notice
from koord.kube.informer import Informer
from nodeagent.errands import Surroundings
from nodeagent.gates import Gate
from nodeagent.gpus import listing, pci
from nodeagent.gpus.driver import Driver

log = logging.getLogger(__name__)

HEALTHY = Gauge("koordlet_gpu_healthy", "1 for a card that may be given to pods.", ["node", "minor", "uuid"])
DRIVER_UP = Gauge("koordlet_gpu_driver_up", "On a node with cards, 1 while NVML answers.", ["node"])
_STEPS = 10  # In each interval, so that an Xid error is passed on soon.
_RESCAN, _REOPEN = 6, 30  # In intervals.


class DeviceReporter:
    def __init__(self, around: Surroundings, interval_seconds: float = 10.0) -> None:
        self.features: list[Feature] = []
        self._around, self._interval, self._name = around, interval_seconds, around.options.node_name
        self._client, self._driver = around.daemon.client, Driver(interval_seconds)
        self._stored: Informer[Device] | None = None
        self._places: dict[str, DeviceTopology] = {}
        self._scan_at = self._write_at = self._reopen_at = -float("inf")
        self._is_withdrawn = False
        self._refusal = ""
        self._series: set[tuple[str, str, str]] = set()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(self._interval / _STEPS):
            try:
                self._step(time.monotonic())
            except Exception:  # Nothing about cards is worth the agent's life.
                log.exception("cannot report the GPUs")
                stop.wait(self._interval * _RESCAN)
        self._driver.stop()

    def finish(self) -> None:
        self._driver.stop()

    def _step(self, now: float) -> None:
        around, node = self._around, self._around.node()
        if node is None or around.snapshot() is None:  # Before the first round it is not known if we are leaving.
            return
        if around.is_leaving():
            self._driver.stop()
            self.features = []
            return
        if now >= self._scan_at and Gate.GPUS in around.options.gates:
            self._places, self._scan_at = pci.find_cards(around.options.host.sys), now + _RESCAN * self._interval
        if self._stored is None and self._places:
            self._stored = Informer(self._client, Device, name=self._name)
            around.daemon.spawn("watch Device", self._stored.run, drain=False)
        if self._stored is not None:
            self._report(node, self._stored, now)
        elif not self._is_withdrawn and now >= self._write_at:
            self._withdraw(node, now)

    def _withdraw(self, node: Object, now: float) -> None:
        """The gate is off, or the cards have been taken out."""
        try:
            stored = self._client.get(Device, self._name)
            is_listed = stored and listing.has_our_label(stored) and listing.is_ours(stored)
            if stored and is_listed and (patch := listing.patch_for(stored, node, [], None)):
                self._client.patch(stored, patch)
            self._is_withdrawn = True
        except KubeError as error:
            log.warning("cannot check for a Device with cards that have gone", extra={"error": error})
            self._write_at = now + _REOPEN * self._interval

    def _report(self, node: Object, informer: Informer[Device], now: float) -> None:
        driver, stored = self._driver, informer.only()
        driver.poll(now)
        reading = None if driver.fault else driver.reading
        unseen = sorted(self._places.keys() - {card.bus_id for card in reading.cards}) if reading else []
        if not unseen:
            self._reopen_at = now + _REOPEN * self._interval
        elif now >= self._reopen_at:  # NVML counts the cards only as it starts.
            self._reopen_at = now + _REOPEN * self._interval
            driver.stop()
        problems = [driver.fault, f"NVML does not show the cards at {', '.join(unseen)}" if unseen else ""]
        cards = []
        if not informer.synced.is_set():
            problems.append("the node's Device cannot be read; see the agent's log" if reading else "")
        elif stored and not listing.is_ours(stored):
            problems.append("another exporter lists GPUs in the node's Device, so it is left as it is")
        else:
            # Our want of a driver says nothing of cards that someone else has listed.
            outage = driver.fault if driver.is_down(now) and (driver.reading or listing.has_our_label(stored)) else ""
            facts = listing.Facts(self._places, reading, outage, driver.xids, *_times())
            cards = listing.entries(stored, facts)
            if now >= self._write_at and (reading or outage):
                self._write(node, stored, cards, facts, now)
        self._tell(node, cards, "; ".join(filter(None, [*problems, self._refusal])), answers=reading is not None)

    def _write(
        self, node: Object, stored: Device | None, cards: list[DeviceInfo], facts: listing.Facts, now: float
    ) -> None:
        try:
            if (patch := listing.patch_for(stored, node, cards, facts.reading)) and not self._around.is_leaving():
                self._write_at = now + self._interval * (_RESCAN if self._client.dry_run else 0.5)
                if stored:
                    self._client.patch(stored, patch)
                else:
                    self._client.create(Device, patch)
            self._refusal = ""
            if not self._client.dry_run:
                self._driver.xids = {}
        except ConflictError:  # The watch will bring the newer one.
            return
        except KubeError as error:
            self._refusal, self._write_at = f"cannot write the node's Device: {error}", now + self._interval

    def _tell(self, node: Object, cards: list[DeviceInfo], problem: str, *, answers: bool) -> None:
        unwell = [(each, listing.condition_of(each)) for each in cards if not each.health]
        message = f"{len(cards) - len(unwell)} of {max(len(cards), len(self._places))} cards are offered"
        message += "".join(f"; card {each.minor}: {why.reason}" for each, why in unwell)
        self.features = [
            Feature(name=Gate.GPUS, mechanism="NVML" if answers else "off", message=message, problem=problem)
        ]
        notices = (Notice("GPUNotOffered", f"card {each.minor} ({each.id}): {why.message}") for each, why in unwell)
        self._around.daemon.events.report(node, "gpus", notices)
        DRIVER_UP.labels(self._name).set(answers)
        series = {(self._name, str(each.minor), each.id): each.health for each in cards}
        for labels in self._series - series.keys():
            HEALTHY.remove(*labels)
        for labels, health in series.items():
            HEALTHY.labels(*labels).set(health)
        self._series = set(series)


def _times() -> tuple[datetime, datetime]:
    """When the machine started, and now."""
    now = time.time()
    booted_at = now - time.clock_gettime(time.CLOCK_BOOTTIME)
    return datetime.fromtimestamp(int(booted_at), UTC), datetime.fromtimestamp(int(now), UTC)
