"""Makes the resctrl groups, keeps their threads in them, and takes it all back."""

import errno
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from koord.api.classes import QoS
from nodeagent import state_files
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.resctrl import ROOT_GROUP, Resctrl, Schemata, format_schemata, parse_schemata
from nodeagent.facts.residents import Resident
from nodeagent.kernel_files import cause_of
from nodeagent.strategies.cache import Group

log = logging.getLogger(__name__)

FILE_NAME = "resctrl.json"
FORMAT_VERSION = 1
RECHECK_SECONDS = 30.0  # A child inherits its group, but `kubectl exec` starts a process in the root's.
_PASSES = 3  # A thread may start another while we move it.

_Place = tuple[str, Resident | None]


class _Record(state_files.Versioned, frozen=True, kw_only=True):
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
            self.record = state_files.read(self._path, _Record, FORMAT_VERSION)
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
            self.failures = dict.fromkeys((*groups, *self.record.groups), cause_of(error))

    def _apply(self, groups: Mapping[str, Group]) -> None:
        self.files.read("schemata")  # Where it is out of reach, no group may be taken for gone.
        existing = set(self.files.groups())
        # One that has gone, as at a reboot, is ours when we make it again.
        new = {name: "" for name in groups if name not in existing} | {
            name: format_schemata(self.files.schemata(name))
            for name in (groups.keys() & existing) - self.record.groups.keys()
        }
        wanted = {directory for group in groups.values() for directory in group.members}
        self._save(self.record.groups | new, self.record.members | wanted)
        for name in self.record.groups.keys() - groups.keys():  # First, as it frees a group for another.
            with self._attempt(name):
                self._put_back(name, existing)
        order = list(groups)
        for position, name in enumerate(order):
            with self._attempt(name):
                if name not in existing:
                    self._make(name, order[position + 1 :], existing)
                self._share(name, groups[name].schemata)
        places: dict[str, _Place] = dict.fromkeys(self.record.members, (ROOT_GROUP, None))
        for name, group in groups.items():
            # A refusal must not let a pod out of its class, nor a class out of the share that it has.
            home = (group.fallback or name) if name in self.failures else name
            if home in existing:
                places |= {directory: (home, its) for directory, its in group.members.items()}
        self._place(
            {directory: place[0] for directory, place in places.items() if self._placed.get(directory) != place}
        )
        self._placed = places
        if ROOT_GROUP not in self.failures:
            kept = groups.keys() | self.failures.keys()
            self._save({name: first for name, first in self.record.groups.items() if name in kept}, frozenset(wanted))

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            self.failures[name] = cause_of(error)

    def _make(self, name: str, juniors: list[str], existing: set[str]) -> None:
        """Other people's groups count against the hardware's number too. The last of ours then gives way."""
        try:
            self.files.make(name)
        except OSError as error:
            ours = [each for each in juniors if each in existing and not self.record.groups[each]]
            if error.errno != errno.ENOSPC or not ours:
                raise
            self._put_back(ours[-1], existing)
            self.files.make(name)
        existing.add(name)
        self._placed = {}

    def _share(self, name: str, schemata: Schemata) -> None:
        """The kernel refuses the whole write for one cache whose CPUs have gone offline, so that is left out."""
        old = self.files.schemata(name)
        new = {
            resource: {cache: schemata.get(resource, {}).get(cache, value) for cache, value in values.items()}
            for resource, values in old.items()
        }
        if new != old:
            self.files.share(name, {resource: values for resource, values in new.items() if resource in schemata})
            log.info("wrote", extra={"group": name, "new": format_schemata(new).split()})

    def _put_back(self, name: str, existing: set[str]) -> None:
        """A group that was there before us, such as one of Koordinator's, stays."""
        if name not in existing:
            return
        if first := self.record.groups[name]:
            self._share(name, parse_schemata(first))
        else:
            self.files.remove(name)
            existing.remove(name)
            log.info("removed a resctrl group", extra={"group": name})

    def _place(self, targets: dict[str, str]) -> None:
        """A thread in someone else's group, such as the runtime's, is left there."""
        if not targets:
            return
        homes = {thread: name for name in self.files.groups() for thread in self._threads(name)}
        for directory, name in targets.items():
            # Koordinator leaves its threads in the group of every class, also of those that we have no use for.
            sources = {ROOT_GROUP, *self.record.groups, *(QoS if name else ())} - {name}
            for _ in range(_PASSES):
                found = (
                    (each, homes.get(each, ROOT_GROUP)) for each in self._hierarchy.members(directory, threads=True)
                )
                strays = [each for each, home in found if home in sources]
                try:
                    for thread in strays:
                        self.files.move(thread, name)
                        homes[thread] = name
                except OSError as error:
                    self.failures[name], strays = cause_of(error), []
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
            state_files.replace(self._path, record if groups else None)
            self.record = record
