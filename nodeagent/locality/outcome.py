"""What came of one run for a pod, and ACK's Events for it."""

import mmap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from koord.kube.events import Notice
from nodeagent.locality.record import Visit

NEWS_PERCENT = 10
_MAX_DETAILS = 800  # So that the totals fit in an Event.


class Result(StrEnum):
    """A pod's is the first that any of its containers has."""

    COMPLETED = "Completed"
    FAILED = "Failed"
    SKIPPED = "Skipped"

    def notice(self, message: str) -> Notice:
        return Notice(f"MemoryLocality{self}", message, warning=self is Result.FAILED)


class Share(NamedTuple):
    """In bytes."""

    local: int = 0
    remote: int = 0

    @classmethod
    def of(cls, held: Mapping[int, int], nodes: frozenset[int]) -> "Share":
        local = sum(amount for node, amount in held.items() if node in nodes)
        return cls(local, sum(held.values()) - local)

    @classmethod
    def total(cls, shares: Iterable["Share"]) -> "Share":
        return cls(*map(sum, zip(*shares, strict=True)))

    @property
    def percent(self) -> float | None:
        """Rounded down, so that 100 means all."""
        return 1000 * self.local // (self.local + self.remote) / 10 if self.local or self.remote else None


class Outcome(NamedTuple):
    """For one container."""

    result: Result
    message: str
    before: Share = Share()
    after: Share = Share()
    is_unfinished: bool = False  # Another try may do better.


@dataclass(frozen=True)
class Run:
    containers: dict[str, Outcome]

    @property
    def result(self) -> Result:
        found = {each.result for each in self.containers.values()}
        return next((each for each in Result if each in found), Result.SKIPPED)

    @property
    def before(self) -> Share:
        return Share.total(each.before for each in self.containers.values())

    @property
    def after(self) -> Share:
        return Share.total(each.after for each in self.containers.values())

    @property
    def counts(self) -> str:
        found = [each.result for each in self.containers.values()]
        return ", ".join(f"{found.count(each)} {each.lower()}" for each in Result)

    @property
    def summary(self) -> str:
        if (before := self.before.percent) is None or (after := self.after.percent) is None:
            return self.counts
        pages = self.after.remote // mmap.PAGESIZE
        return f"{self.counts}; local memory was {before}% and is {after}%, with {pages} remote pages left"

    @property
    def notice(self) -> Notice:
        details = "; ".join(f"container {name}: {each.message}" for name, each in self.containers.items())
        shown = details if len(details) <= _MAX_DETAILS else f"{details[:_MAX_DETAILS]}.."
        return self.result.notice(f"{shown}. In all: {self.summary}")

    def is_news(self, last: Visit) -> bool:
        moved = abs((self.after.percent or 0) - (last.told_percent or 0))
        return self.counts != last.told_results or moved > NEWS_PERCENT
