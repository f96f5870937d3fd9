"""The loop that writes cgroups: a round for each tick, and at once for any news."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from koord.api.core import ConfigMap
from koord.api.nodemetric import CgroupState
from koord.kube.events import Notice
from nodeagent.cgroups.watcher import Watcher
from nodeagent.control.controller import Controller, Round
from nodeagent.control.removal import Removal
from nodeagent.control.telling import Teller
from nodeagent.facts.sampler import Sampler
from nodeagent.facts.snapshot import Snapshot
from nodeagent.strategies import suppress

_FIRST_RECHECK_SECONDS = 0.04
_LAST_RECHECK_SECONDS = 0.5
_UNPROMPTED_SECONDS = 2.0  # Should the ticks stop.
_PRUNE_SECONDS = 10.0


class Bell:
    """Wakes the loop. Any thread may ring it."""

    def __init__(self) -> None:
        self._rung = threading.Event()
        self._news = False

    def ring(self) -> None:
        self._rung.set()

    def ring_with_news(self, *_change: object) -> None:
        """A pod or a cgroup has changed."""
        self._news = True
        self._rung.set()

    def wait(self, seconds: float) -> bool:
        """Whether there is news."""
        self._rung.wait(seconds)
        self._rung.clear()
        if news := self._news:
            self._news = False
        return news


@dataclass
class WriteLoop:
    sampler: Sampler
    controller: Controller
    teller: Teller
    removal: Removal
    marker: Callable[[], ConfigMap | None]
    bell: Bell
    after_round: Callable[[Round, list[Notice]], None]
    snapshot: Snapshot | None = None  # The latest tick's.
    beat: float = 0.0  # When the last round began.
    _cleaned_for: str = ""
    _prune_at: float = 0.0

    def __post_init__(self) -> None:
        self.watcher = Watcher(self.controller.writer.hierarchy)

    def state(self) -> CgroupState:
        hands = self.controller.hands
        changed = sum(
            map(len, (self.controller.writer.record.entries, hands.cookies.touched, hands.partitions.record.groups))
        )
        return CgroupState(changed_files=changed, cleaned_for=self._cleaned_for)

    def run(self, stop: threading.Event) -> None:
        news_at = time.monotonic()
        while not stop.is_set():
            self.beat = time.monotonic()
            self.removal.read(self.marker())
            self.round(rescan=self.snapshot is not None and self.snapshot.at < max(news_at, self.beat - 1))
            stop.wait(time.monotonic() - self.beat)  # Under a storm of news, work half of the time at most.
            # The kubelet and the runtime write their own values just after making a cgroup, so after
            # any news look again soon, and then less and less often.
            pause = max(_FIRST_RECHECK_SECONDS, 2 * (time.monotonic() - news_at))
            if self.bell.wait(pause if pause < _LAST_RECHECK_SECONDS else _UNPROMPTED_SECONDS):
                news_at = time.monotonic()
                self.controller.hear_news()

    def last_round(self) -> None:
        """Call it once the loop has stopped."""
        self._prune_at = 0.0
        self.round(rescan=True)

    def round(self, *, rescan: bool) -> None:
        if (snapshot := self.snapshot) is None:
            return
        now, removal = time.monotonic(), self.removal
        if rescan:
            snapshot = self.sampler.refreshed(snapshot, now=now)
        done = self.controller.act(snapshot, now=now, leaving=removal.is_leaving, forced=removal.is_forced)
        by_container = done.plan.suppression.cpus and suppress.narrows_leaves(snapshot)
        pods = (each.directory for each in snapshot.residents if by_container and each.is_suppressed)
        self.watcher.watch((*snapshot.layout.parents, *pods, *done.plan.pins.watched))
        if now >= self._prune_at or removal.is_leaving:
            self.controller.writer.forget_vanished()
            self._prune_at = now + _PRUNE_SECONDS
        self._cleaned_for = removal.request_id
        self.after_round(done, self.teller.tell(done, self.controller.hands.cookies.failures, now=now))
