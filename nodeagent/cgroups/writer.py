"""The one writer of cgroup files. It records, orders the writes, touches only what differs, and puts things back."""

import errno
import logging
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from koord.api.cpuset import format_cpuset
from nodeagent.cgroups import knobs, rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Change, Knob, Wish
from nodeagent.cgroups.open_files import OpenFiles
from nodeagent.cgroups.record import Entry, RestoreRecord
from nodeagent.gates import Gate
from nodeagent.usage import counters

log = logging.getLogger(__name__)

# The kubelet and the runtime write their own values just after making a cgroup, so every round checks a new wish.
YOUNG_SECONDS = 3.0
RECHECK_SECONDS = 1.5
CALM_SECONDS = 9.5  # For the many files that neither of them writes again.
_CONTESTED = (
    *(Knob.CPU_REQUEST, Knob.CPU_LIMIT, Knob.CPU_BURST, Knob.CPUS, Knob.IDLE, Knob.IDENTITY),
    *(Knob.MEMORY_LIMIT, Knob.SWAP_LIMIT),
)
_HIGH_STEP_BYTES = 2**28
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
            result.withheld = sorted((each for each in planned if each.wish not in granted), key=knobs.write_order)
            planned = [each for each in planned if each.wish in granted]
        covered = {file for watched in self._watched.values() for file in watched.files} if self.acts else set()
        if self.dry_run:
            return result
        spare = self._spare(covered, keeps)
        restorations = [change for file in spare if (change := self._restoration(file, result))]
        if not (planned or spare):
            return result
        steps = [knobs.first_step(self.hierarchy, change) for change in planned]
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
        if wish.knob is Knob.IDLE and self.acts and not changes and top not in self.record.entries:
            # Another agent left it set. It is ours now, or no guard would clear it.
            self.record.add({top: Entry(original="0", written=new, owner=wish.owner)})
        if (changes or (thorough and wish.deep)) and self.acts:
            self._adopt_heirs(top)
        if wish.deep and (changes or thorough):
            watched.files = [top, *(file for _, file in self.hierarchy.below(top))]
            found = ((file, self._read(file)) for file in watched.files[1:])
            changes += (Change(wish, file, text, new) for file, text in found if text and text != new)
        return changes

    def _is_being_made(self, wish: Wish, change: Change) -> bool:
        """On v1 a new cpuset is empty until its maker has copied its parent's, which fails if that has shrunk."""
        if not (wish.deep and wish.owner == Gate.CPUSET):
            return False
        return not change.old or any(self._read(file) == "" for _, file in self.hierarchy.below(change.file))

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

    def _would_kill(self, change: Change) -> bool:
        """v2 grants a memory limit below use by killing. A live change does not, and nor does its undoing."""
        # Only a live change moves a limit that is already ours. A batch pod's first limit is set come what may.
        is_live = (change.wish and change.wish.owner == Gate.LIVE) or self.record.first_value(
            change.file, change.old
        ) != change.old
        if not is_live or knobs.knob_of(change.file) is not Knob.MEMORY_LIMIT:
            return False
        try:
            limit, directory = knobs.size_in(change.new), self.hierarchy.directory_of(change.file)
            return limit < knobs.size_in(change.old) and limit < counters.working_set(self.hierarchy, directory)
        except (OSError, ValueError):
            return False

    def _eased(self, change: Change) -> Change:
        """The kernel reclaims down to a new high mark before the write returns, so that comes down a step a round."""
        if change.wish is None or change.wish.knob is not Knob.MEMORY_HIGH:
            return change
        try:
            level = min(knobs.size_in(change.old), counters.memory_held(self.hierarchy, change.wish.directory))
        except (OSError, ValueError):
            return change
        step = knobs.spell(self.hierarchy, change.wish._replace(amount=int(level) - _HIGH_STEP_BYTES))
        return change._replace(new=max(change.new, step, key=knobs.size_in))

    def _write(self, changes: list[Change], result: Result) -> None:
        for change in (fatal := list(filter(self._would_kill, changes))):
            self._failed(change, OSError(errno.EBUSY, _IN_USE), result)
        # Where a limit has to wait, a throttle that follows from it would stall the container for good.
        spared = {
            knobs.file_of(self.hierarchy, self.hierarchy.directory_of(each.file), Knob.MEMORY_HIGH) for each in fatal
        }
        changes = [
            self._eased(each) for each in changes if each not in fatal and not (each.wish and each.file in spared)
        ]
        try:
            self.record.note(changes)
        except OSError as error:
            result.failures |= {each.wish: f"cannot keep the restore record: {error}" for each in changes if each.wish}
            changes = [each for each in changes if each.wish is None]
        for change in sorted(changes, key=knobs.write_order):
            if change.wish and change.wish.knob is Knob.CPU_LIMIT and change.wish in result.failures:
                continue  # A quota without its period would be another limit.
            if change.wish and knobs.lifts_quota(change.wish) and self._lacks_cpuset(change.wish, result):
                continue
            try:
                if change.wish is None:
                    restore(self.hierarchy, change.file, change.new)
                else:
                    self.hierarchy.write(change.file, change.new)
                    # Recent kernels, and recent builds of old ones, take a soft limit and drop it.
                    if change.wish.knob is Knob.SOFT_LIMIT and self._read(change.file) == change.old:
                        self.ignored |= {change.wish.knob}
                        raise OSError(errno.EOPNOTSUPP, "this kernel ignores it")
                result.changes.append(change)
            except OSError as error:
                self._failed(change, error, result)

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
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        if change.wish is None:
            if not self.hierarchy.has_gone(change.file):
                result.stuck[change.file] = cause
        elif change.file.startswith("/") or (self.hierarchy.tree / self.hierarchy.directory_of(change.file)).is_dir():
            result.failures[change.wish] = f"{knobs.name_of(change.file)}: {cause}"


def restore(hierarchy: Hierarchy, file: str, original: str) -> None:
    """Writes a first value, and mends what the kernel does on the way. Raises OSError."""
    directory, knob = hierarchy.directory_of(file), knobs.knob_of(file)
    if knob is Knob.BFQ_WEIGHT and original == "default":
        # Taking a disk's row away leaves its weight in force. Setting the default resets, and drops, every row.
        whole, disk = rows.split(file)
        for row in hierarchy.read_file(whole).splitlines():
            if row.partition(" ")[0] != disk:
                hierarchy.write(whole, row)
        return
    try:
        hierarchy.write(file, original)
    except OSError as error:
        if (knob, original, error.errno) != (Knob.CPUS, "", errno.ENOSPC):
            raise
        # A set cannot be emptied while its cgroup has processes. On v2 every CPU means the same, and
        # the parent's might be a narrow set of ours.
        above = "" if hierarchy.version == 2 else directory.rpartition("/")[0]
        hierarchy.write(file, format_cpuset(knobs.effective_cpus(hierarchy, above)))
    if knob is Knob.IDLE and original == "0":
        # That gave the tier the default weight, which is 100 or 512 times the kubelet's.
        least = knobs.spell(hierarchy, Wish(directory, Knob.CPU_REQUEST, 0))
        hierarchy.write(knobs.file_of(hierarchy, directory, Knob.CPU_REQUEST), least)
