"""The one writer of cgroup files. It records, orders the writes, touches only what differs, and puts things back."""

import errno
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from nodeagent.cgroups import knobs, memory_limits, order
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Change, Knob, Wish
from nodeagent.cgroups.open_files import OpenFiles
from nodeagent.cgroups.record import Entry, RestoreRecord
from nodeagent.cgroups.restoring import restore
from nodeagent.gates import Gate
from nodeagent.kernel_files import cause_of

log = logging.getLogger(__name__)

# The kubelet and the runtime write their own values just after making a cgroup, so every round checks a new wish.
YOUNG_SECONDS = 3.0
RECHECK_SECONDS = 1.5
CALM_SECONDS = 9.5  # For the many files that neither of them writes again.
_CONTESTED = (
    *(Knob.CPU_REQUEST, Knob.CPU_LIMIT, Knob.CPU_BURST, Knob.CPUS, Knob.IDLE, Knob.IDENTITY),
    *(Knob.MEMORY_LIMIT, Knob.SWAP_LIMIT),
)
_IN_USE = "it uses more memory than that"


@dataclass
class Result:
    changes: list[Change] = field(default_factory=list)  # Made.
    withheld: list[Change] = field(default_factory=list)  # What would have been made, but for the mode.
    failures: dict[Wish, str] = field(default_factory=dict)
    stuck: dict[str, str] = field(default_factory=dict)  # The files that cannot be put back, and why.


@dataclass(slots=True)
class _Watched:
    since: float
    files: list[str]  # Its own, and then its descendants'.
    due_at: float = 0.0
    settled: list[tuple[str, str]] = field(default_factory=list)  # Its own files, with what they rightly read.


@dataclass
class Writer:
    """With `observe_only` it only puts back what an earlier run changed. With `dry_run` it does not even that."""

    hierarchy: Hierarchy
    record: RestoreRecord
    dry_run: bool = False
    observe_only: bool = False
    ignored: frozenset[Knob] = frozenset()  # The kernel has their files, but turns out to drop what is written.
    _watched: dict[Wish, _Watched] = field(default_factory=dict)
    _wishes: list[Wish] = field(default_factory=list)
    _put_off: list[Wish] = field(default_factory=list)  # In this round.

    def __post_init__(self) -> None:
        self._files = OpenFiles.of(self.hierarchy)

    @property
    def acts(self) -> bool:
        return not (self.dry_run or self.observe_only)

    def apply(
        self, wishes: Iterable[Wish], keeps: Callable[[str, Entry], bool], *, now: float, upkeep: Collection[Wish] = ()
    ) -> Result:
        """Grants the wishes, and restores each recorded file that none of them covers, unless `keeps` says so.

        A value that is no longer ours is not restored. One write that fails stops no other. The wishes in
        `upkeep` are granted even with `observe_only`.
        """
        known, result = self._watched, Result()
        if (every := [*wishes, *upkeep]) != self._wishes:
            self._wishes = every
            self._watched = {
                wish: known.get(wish) or _Watched(now, [knobs.file_of(self.hierarchy, *wish.place)]) for wish in every
            }
        self._files.sweep(now=now)
        planned = self._differences(result, now)
        if not self.acts:
            granted = set() if self.dry_run else set(upkeep)
            result.withheld = sorted((each for each in planned if each.wish not in granted), key=order.write_order)
            planned = [each for each in planned if each.wish in granted]
        covered = {file for watched in self._watched.values() for file in watched.files} if self.acts else set()
        if self.dry_run:
            return result
        spare = self._spare(covered, keeps)
        restorations = [change for file in spare if (change := self._restoration(file, result))]
        if not (planned or spare):
            return result
        steps = [order.first_step(self.hierarchy, change) for change in planned]
        self._write([*(step for step in steps if step.new != step.old), *restorations], result)
        rest = zip(planned, steps, strict=True)
        self._write([whole._replace(old=step.new) for whole, step in rest if step != whole], result)
        done = set(spare) - result.stuck.keys()
        self._keep_only(lambda file: file not in done)
        return result

    def disown(self, files: Collection[str]) -> None:
        """Their values stay, as someone else's."""
        if files:
            self._keep_only(lambda file: file not in files)

    def forget_vanished(self) -> None:
        self._keep_only(lambda file: not self.hierarchy.has_gone(file))
        for wish, watched in self._watched.items():
            if wish.deep:
                watched.files[1:] = filter(self.hierarchy.has, watched.files[1:])

    def _differences(self, result: Result, now: float) -> list[Change]:
        changes: list[Change] = []
        self._put_off.clear()
        for wish, watched in self._watched.items():
            if now < watched.due_at:
                continue
            is_young = now - watched.since < YOUNG_SECONDS
            try:
                found = self._compare(wish, watched, thorough=watched.due_at == 0)
                if found and is_young and self._is_being_made(wish, found[0]):
                    self._put_off.append(wish)
                    watched.due_at = 0.0
                    continue
            except (OSError, ValueError) as error:
                self._failed(Change(wish, watched.files[0], "", ""), error, result)
            else:
                changes += found
                pause = 0 if is_young else RECHECK_SECONDS if wish.knob in _CONTESTED else CALM_SECONDS
                watched.due_at = 0.0 if found and self.acts else now + pause
        return changes

    def _compare(self, wish: Wish, watched: _Watched, *, thorough: bool) -> list[Change]:
        """Descendants are looked at only after a change, as new ones copy their parent."""
        if watched.settled and all(self._files.read_file(file) == text for file, text in watched.settled):
            return []
        own = knobs.compare(self._files, wish, self.record.first_value)
        top, new, changes = own[0].file, own[0].new, [each for each in own if each.old != each.new]
        if len(watched.files) < len(own):
            watched.files = [each.file for each in own]
        watched.settled = [] if changes or thorough else [(each.file, each.new) for each in own]
        if self.acts and wish.knob is Knob.IDLE and not changes:
            self._adopt_idle_flag(wish, top, new)
        if self.acts and (changes or (thorough and wish.deep)):
            self._adopt_heirs(top)
        if wish.deep and (changes or thorough):
            changes += self._compare_below(wish, watched, top, new)
        return changes

    def _compare_below(self, wish: Wish, watched: _Watched, top: str, new: str) -> list[Change]:
        watched.files = [top, *(file for _, file in self.hierarchy.below(top))]
        found = ((file, self._read(file)) for file in watched.files[1:])
        return [Change(wish, file, text, new) for file, text in found if text and text != new]

    def _is_being_made(self, wish: Wish, change: Change) -> bool:
        """On v1 a new cpuset is empty until its maker has copied its parent's, which fails if that has shrunk."""
        if not (wish.deep and wish.owner == Gate.CPUSET):
            return False
        return not change.old or any(self._read(file) == "" for _, file in self.hierarchy.below(change.file))

    def _adopt_idle_flag(self, wish: Wish, file: str, value: str) -> None:
        """One that another agent left set is ours now, or no guard would clear it."""
        if file not in self.record.entries:
            self.record.add({file: Entry(original="0", written=value, owner=wish.owner)})

    def _adopt_heirs(self, top: str) -> None:
        """A cgroup that copied our value from its parent must go back to the parent's first value."""
        if knobs.is_inherited(self.hierarchy, top):
            heirs: dict[str, Entry] = {}
            folder, _, name = top.rpartition("/")
            for parent, file in ((f"{folder.rpartition('/')[0]}/{name}", top), *self.hierarchy.below(top)):
                entry = heirs.get(parent) or self.record.entries.get(parent)
                if entry and file not in self.record.entries and entry.is_ours(self._read(file)):
                    heirs[file] = entry
            self.record.add(heirs)

    def _spare(self, covered: set[str], keeps: Callable[[str, Entry], bool]) -> list[str]:
        def find() -> list[str]:
            entries = self.record.entries
            return [file for file in entries.keys() - covered if not keeps(file, entries[file])]

        spare = find()
        if inherited := {file for file in spare if knobs.is_inherited(self.hierarchy, file)}:
            try:
                for file in inherited:
                    self._adopt_heirs(file)
            except OSError as error:
                log.warning("cannot add to the restore record", extra={"error": error})
            return find()
        return spare

    def _restoration(self, file: str, result: Result) -> Change | None:
        entry = self.record.entries[file]
        try:
            old = self.hierarchy.read_file(file)
        except OSError as error:
            self._failed(Change(None, file, "", ""), error, result)
            return None
        # Whoever cleared the idle flag may have died before it put the weight back.
        is_due = old != entry.original if knobs.knob_of(file) is not Knob.IDLE else True
        return Change(None, file, old, entry.original) if is_due and old in (*entry.values, entry.original) else None

    def _harmless(self, changes: list[Change], result: Result) -> list[Change]:
        """Without those that would kill or stall a container."""
        hierarchy = self.hierarchy
        fatal = [each for each in changes if memory_limits.would_kill(hierarchy, self.record, each)]
        for change in fatal:
            self._failed(change, OSError(errno.EBUSY, _IN_USE), result)
        # Where a limit has to wait, a throttle that follows from it would stall the container for good.
        spared = {knobs.file_of(hierarchy, hierarchy.directory_of(each.file), Knob.MEMORY_HIGH) for each in fatal}
        kept = (each for each in changes if each not in fatal and not (each.wish and each.file in spared))
        return [memory_limits.eased(hierarchy, each) for each in kept]

    def _write(self, changes: list[Change], result: Result) -> None:
        changes = self._harmless(changes, result)
        try:
            self.record.note(changes)
        except OSError as error:
            result.failures |= {each.wish: f"cannot keep the restore record: {error}" for each in changes if each.wish}
            changes = [each for each in changes if each.wish is None]
        for change in sorted(changes, key=order.write_order):
            if change.wish and change.wish.knob is Knob.CPU_LIMIT and change.wish in result.failures:
                continue  # A quota without its period would be another limit.
            if change.wish and knobs.lifts_quota(change.wish) and self._lacks_cpuset(change.wish, result):
                continue
            try:
                self._make(change)
                result.changes.append(change)
            except OSError as error:
                self._failed(change, error, result)

    def _make(self, change: Change) -> None:
        if change.wish is None:
            restore(self.hierarchy, change.file, change.new)
            return
        self.hierarchy.write(change.file, change.new)
        # Recent kernels, and recent builds of old ones, take a soft limit and drop it.
        if change.wish.knob is Knob.SOFT_LIMIT and self._read(change.file) == change.old:
            self.ignored |= {change.wish.knob}
            raise OSError(errno.EOPNOTSUPP, "this kernel ignores it")

    def _lacks_cpuset(self, lift: Wish, result: Result) -> bool:
        """Whether a cpuset of that cgroup's pod is not in force yet, so that only the quota would hold it."""
        own = f"{lift.directory}/"
        pending = (*result.failures, *self._put_off)
        others = (f"{each.directory}/" for each in pending if each.knob is Knob.CPUS)
        return any(own.startswith(each) or each.startswith(own) for each in others)

    def _read(self, file: str) -> str | None:
        try:
            return self.hierarchy.read_file(file)
        except OSError:
            return None

    def _keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        if self.dry_run:
            return
        try:
            self.record.keep_only(is_wanted)
        except OSError as error:
            log.warning("cannot prune the restore record", extra={"error": error})

    def _failed(self, change: Change, error: Exception, result: Result) -> None:
        """A cgroup that has gone needs no value."""
        cause = cause_of(error)
        if change.wish is None:
            if not self.hierarchy.has_gone(change.file):
                result.stuck[change.file] = cause
        elif change.file.startswith("/") or (self.hierarchy.tree / self.hierarchy.directory_of(change.file)).is_dir():
            result.failures[change.wish] = f"{knobs.name_of(change.file)}: {cause}"
