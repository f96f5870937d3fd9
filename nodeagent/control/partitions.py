"""Makes the resctrl groups, keeps their threads in them, and takes it all back."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from koord.api.meta import Struct
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import replace_file
from nodeagent.cgroups.resctrl import ROOT_GROUP, Resctrl, format_schemata, parse_schemata
from nodeagent.facts.residents import Resident
from nodeagent.strategies.cache import Group

log = logging.getLogger(__name__)

FILE_NAME = "resctrl.json"
FORMAT_VERSION = 1
RECHECK_SECONDS = 10.0  # A child inherits its group, but `kubectl exec` starts a process in the root's.
_PASSES = 3  # A thread may start another while we move it.

_Place = tuple[str, Resident | None]


class _Record(Struct, frozen=True, kw_only=True):
    version: int
    groups: dict[str, str] = {}  # The schemata that each had before. Empty for one that we made.
    members: frozenset[str] = frozenset()  # The cgroups whose threads we may have moved.


class Partitions:
    def __init__(self, hierarchy: Hierarchy, files: Resctrl, state_dir: Path) -> None:
        self._hierarchy, self.files, self._path = hierarchy, files, state_dir / FILE_NAME
        self.record = _Record(version=FORMAT_VERSION)
        self.failures: dict[str, str] = {}  # By group.
        self._wanted: Mapping[str, Group] = {}
        self._placed: dict[str, _Place] = {}  # By directory.
        self._due_at = float("-inf")
        try:
            self.record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("cannot read which resctrl groups are ours", extra={"path": self._path, "error": error})

    def apply(self, groups: Mapping[str, Group], *, now: float) -> None:
        is_due = now >= self._due_at
        if (groups == self._wanted and not is_due) or not (groups or self.record.groups or self.failures):
            return
        self._wanted, self.failures = groups, {}
        if is_due:
            self._due_at, self._placed = now + RECHECK_SECONDS, {}
        try:
            self._apply(groups)
        except (OSError, ValueError) as error:
            self.failures = dict.fromkeys((*groups, *self.record.groups), _cause(error))

    def _apply(self, groups: Mapping[str, Group]) -> None:
        self.files.read("schemata")  # Where it is out of reach, no group may be taken for gone.
        existing = self.files.groups()
        new = {name: self._first_schemata(name, existing) for name in groups if name not in self.record.groups}
        wanted = {directory for group in groups.values() for directory in group.members}
        self._save(self.record.groups | new, self.record.members | wanted)
        for name in self.record.groups.keys() - groups.keys():  # First, as it frees a group for another.
            self._attempt(name, None, existing)
        for name, group in groups.items():
            self._attempt(name, group, existing)
        ready = {name: group for name, group in groups.items() if name not in self.failures}
        places: dict[str, _Place] = dict.fromkeys(self.record.members, (ROOT_GROUP, None))
        places |= {directory: (name, its) for name, group in ready.items() for directory, its in group.members.items()}
        self._place(
            {directory: place[0] for directory, place in places.items() if self._placed.get(directory) != place}
        )
        self._placed = places
        kept = {name: first for name, first in self.record.groups.items() if name in groups or name in self.failures}
        self._save(kept, self.record.members if ROOT_GROUP in self.failures else frozenset(wanted))

    def _first_schemata(self, name: str, existing: list[str]) -> str:
        return format_schemata(self.files.schemata(name)) if name in existing else ""

    def _attempt(self, name: str, group: Group | None, existing: list[str]) -> None:
        """None puts it back. A group that was there before us, such as one of Koordinator's, stays."""
        try:
            if group is None and not (first := self.record.groups[name]):
                self.files.remove(name)
                log.info("removed a resctrl group", extra={"group": name})
                return
            if group is None and name not in existing:
                return
            if name not in existing:
                self.files.make(name)
                self._placed = {}
            schemata = group.schemata if group else parse_schemata(first)
            if (old := self.files.schemata(name)) != old | schemata:
                self.files.share(name, schemata)
                log.info("wrote", extra={"group": name, "new": format_schemata(schemata).split()})
        except (OSError, ValueError) as error:
            self.failures[name] = _cause(error)

    def _place(self, targets: dict[str, str]) -> None:
        """A thread in someone else's group, such as the runtime's, is left there."""
        if not targets:
            return
        homes = {thread: name for name in self.files.groups() for thread in self._threads(name)}
        for directory, name in targets.items():
            for _ in range(_PASSES):
                found = (
                    (each, homes.get(each, ROOT_GROUP)) for each in self._hierarchy.members(directory, threads=True)
                )
                strays = [each for each, home in found if home != name and (not home or home in self.record.groups)]
                try:
                    for thread in strays:
                        self.files.move(thread, name)
                        homes[thread] = name
                except OSError as error:
                    self.failures[name], strays = _cause(error), []
                if not strays:
                    break

    def _threads(self, name: str) -> Iterable[int]:
        try:
            return self.files.threads(name)
        except FileNotFoundError:
            return ()

    def _save(self, groups: dict[str, str], members: frozenset[str]) -> None:
        record = _Record(version=FORMAT_VERSION, groups=groups, members=members if groups else frozenset())
        if record != self.record:
            replace_file(self._path, record if groups else None)
            self.record = record


def _cause(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
