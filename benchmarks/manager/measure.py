"""Runs a manager while the nodes report, and watches what it makes of that."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import rig
from benchmarks.manager import cluster
from controllers.overcommit.publication import published
from koord.api.core import Node
from koord.api.names import BATCH
from koord.api.nodemetric import NodeMetric
from koord.kube.client import Client, path_of
from koord.kube.informer import Informer

REPORT_SECONDS = 60
SCRAPE_SECONDS = 30
_JUMPS_A_SECOND = 8  # Reports that move a node's figure by more than the threshold, at most.
_LEVELS = (2000, 8000)


@dataclass
class Result:
    ready_seconds: float
    peak_mib: float
    cores: float
    delays: list[float]
    quiet_writes: int | None


@dataclass
class Fleet:
    """Plays every node's agent."""

    client: Client
    count: int
    delays: list[float] = field(default_factory=list)
    _states: dict[int, tuple[int, int]] = field(default_factory=dict)  # Each node's level and drift.
    _awaited: dict[str, tuple[int, float]] = field(default_factory=dict)
    _turn: int = 0

    def __post_init__(self) -> None:
        self.nodes, self.stop = Informer(self.client, Node), threading.Event()
        self.nodes.subscribe(self._node_changed)
        threading.Thread(target=self.nodes.run, args=(self.stop,), daemon=True).start()
        self.nodes.synced.wait()

    def all_lend(self) -> bool:
        return all(BATCH.cpu in node.status.allocatable for node in self.nodes.all())

    def report(self, seconds: float, *, changing: bool) -> None:
        """Each node once a minute, in turn. Without `changing`, as it last did."""
        rate, started = self.count / REPORT_SECONDS, time.monotonic()
        with ThreadPoolExecutor(4) as pool:
            sent = []
            for step in range(int(seconds * rate)):
                time.sleep(max(0.0, started + step / rate - time.monotonic()))
                self._turn += 1
                jumps = changing and self._turn % max(1, round(rate / _JUMPS_A_SECOND)) == 0
                sent.append(
                    pool.submit(self.send, self._turn % self.count, jumps, self._turn % 97 if changing else None)
                )
        for each in sent:
            each.result()

    def send(self, number: int, jumps: bool = False, drift: int | None = 0) -> None:
        name, (level, last_drift) = cluster.node_name(number), self._states.get(number, (_LEVELS[0], 0))
        level, drift = sum(_LEVELS) - level if jumps else level, last_drift if drift is None else drift
        self._states[number] = (level, drift)
        body = {"status": cluster.report(number, level, drift)}
        if jumps:
            self._awaited[name] = (cluster.lent_millicores(level), time.monotonic())
        path = path_of(NodeMetric.KIND, name=name, subresource="status")
        self.client.send("PATCH", path, body=body, headers={"Content-Type": "application/merge-patch+json"})

    def settle(self) -> None:
        """A report that never reaches its node counts as having taken for ever."""
        with suppress(TimeoutError):
            rig.wait_for("the last reports", lambda: not self._awaited, 15)
        self.delays += [float("inf")] * len(self._awaited)
        self._awaited.clear()

    def _node_changed(self, _old: Node | None, new: Node | None) -> None:
        if new and (awaited := self._awaited.get(new.name)) and published(new).get(BATCH.cpu) == awaited[0]:
            self.delays.append(time.monotonic() - self._awaited.pop(new.name)[1])


def measure(fleet: Fleet, command: Sequence[str], port: int, log: Path, seconds: float, *, is_ours: bool) -> Result:
    """Ready means that every node lends. CPU is over the time in which reports change, with scrapes of /metrics."""
    started = time.monotonic()
    with rig.running(command, log) as pid:
        rig.wait_for("every node to lend", fleet.all_lend, 600)
        ready = time.monotonic() - started
        rig.wait_for("its first writes to end", lambda: rig.cores(pid, 2) < 0.25, 600)
        quiet_writes = None
        if is_ours:
            before = _writes(port)
            fleet.report(min(seconds, REPORT_SECONDS), changing=False)
            quiet_writes = _writes(port) - before
        cpu_before, started = rig.cpu_seconds(pid), time.monotonic()
        scraping = threading.Event()
        threading.Thread(target=_keep_scraping, args=(port, scraping), daemon=True).start()
        fleet.report(seconds, changing=True)
        cores = (rig.cpu_seconds(pid) - cpu_before) / (time.monotonic() - started)
        scraping.set()
        fleet.settle()
        return Result(ready, rig.peak_mib(pid), cores, fleet.delays, quiet_writes)


def _scrape(port: int) -> str:
    with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60) as answer:
        return str(answer.read().decode())


def _keep_scraping(port: int, stop: threading.Event) -> None:
    while not stop.wait(SCRAPE_SECONDS / 2):
        _scrape(port)
        stop.wait(SCRAPE_SECONDS / 2)


def _writes(port: int) -> int:
    lines = "".join(line for line in _scrape(port).splitlines(keepends=True) if "koord_api_requests" in line)
    samples = (sample for family in text_string_to_metric_families(lines) for sample in family.samples)
    return int(sum(sample.value for sample in samples if sample.labels["method"] != "GET"))
