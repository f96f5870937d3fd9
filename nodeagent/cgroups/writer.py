"""The one writer of cgroup files. It records, orders the writes, and touches only what differs."""

import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Change, Wish, change_for, write_order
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
        planned.sort(key=lambda change: write_order(change.file, change.old, change.new))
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

    def restore(self, *, except_below: Collection[str]) -> None:
        """Puts recorded files back, but for those in these cgroups. A value that is no longer ours stays."""
        entries = {file: entry for file, entry in self.record.entries.items() if not self._is_below(file, except_below)}
        done = set()
        for file in sorted(entries, key=lambda each: write_order(each, entries[each].written, entries[each].original)):
            try:
                if not self.dry_run and entries[file].is_ours((self.hierarchy.root / file).read_text().strip()):
                    self.hierarchy.write(file, entries[file].original)
                    log.info("restored", extra={"file": file, "value": entries[file].original})
                done.add(file)
            except FileNotFoundError:
                done.add(file)
            except OSError as error:
                log.warning("cannot restore", extra={"file": file, "error": error})
        self._keep_only(lambda file: file not in done)

    def _is_below(self, file: str, directories: Collection[str]) -> bool:
        path = PurePosixPath(file if self.hierarchy.version == 2 else file.partition("/")[2])
        return any(str(parent) in directories for parent in path.parents)

    def forget_vanished(self) -> None:
        self._keep_only(lambda file: (self.hierarchy.root / file).exists())

    def _keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        if self.dry_run:
            return
        try:
            self.record.keep_only(is_wanted)
        except OSError as error:
            log.warning("cannot prune the restore record", extra={"error": error})

    def _failed(self, wish: Wish, error: Exception, result: Result) -> None:
        if (self.hierarchy.tree / wish.directory).is_dir():  # A cgroup that has gone needs no limit.
            result.failures[wish] = str(error)
