"""The one writer of cgroup files. It records, orders the writes, and touches only what differs."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Change, Wish, change_for
from nodeagent.cgroups.record import RestoreRecord

log = logging.getLogger(__name__)


@dataclass
class Result:
    changes: list[Change] = field(default_factory=list)
    failures: dict[Wish, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Writer:
    hierarchy: Hierarchy
    record: RestoreRecord
    dry_run: bool = False

    def apply(self, wishes: Iterable[Wish]) -> Result:
        """One wish that fails stops no other. With `dry_run`, `changes` is what would be written."""
        result, planned = Result(), []
        for wish in wishes:
            try:
                if change := change_for(self.hierarchy, wish):
                    planned.append(change)
            except (OSError, ValueError, IndexError) as error:
                self._failed(wish, error, result)
        planned.sort(key=_turn)
        if self.dry_run or not planned:
            return Result(planned, result.failures)
        try:
            self.record.note(planned)
        except OSError as error:
            result.failures |= {change.wish: f"cannot keep the restore record: {error}" for change in planned}
            return result
        for change in planned:
            try:
                self.hierarchy.write(change.file, change.new)
                result.changes.append(change)
            except OSError as error:
                self._failed(change.wish, error, result)
        return result

    def forget_vanished(self) -> None:
        if self.dry_run:
            return
        try:
            self.record.keep_only(lambda file: (self.hierarchy.root / file).exists())
        except OSError as error:
            log.warning("cannot prune the restore record", extra={"error": error})

    def _failed(self, wish: Wish, error: Exception, result: Result) -> None:
        if (self.hierarchy.tree / wish.directory).is_dir():  # A cgroup that has gone needs no limit.
            result.failures[wish] = str(error)


def _turn(change: Change) -> tuple[int, int]:
    """v1 refuses a child above its parent, so loosen from the top down, then tighten from the bottom up."""
    depth = change.wish.directory.count("/")
    return (0, depth) if change.loosens else (1, -depth)
