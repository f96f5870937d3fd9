"""Gives each core scheduling group one cookie, and takes it back. The kernel holds the cookies, so none is stored."""

import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from nodeagent import state_files
from nodeagent.cgroups import core_sched
from nodeagent.cgroups.core_sched import Call
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.residents import Resident
from nodeagent.kernel_files import cause_of
from nodeagent.strategies.cpu_qos import Group

log = logging.getLogger(__name__)

FILE_NAME = "cookies.json"
FORMAT_VERSION = 1
_RECHECK_SECONDS = 5.0  # A child inherits its cookie, but `kubectl exec` starts a process without one.


class _Record(state_files.Versioned, frozen=True, kw_only=True):
    pods: frozenset[str] = frozenset()  # The cgroups in which we may have set a cookie.


class Cookies:
    def __init__(self, hierarchy: Hierarchy, state_dir: Path, call: Call = core_sched.prctl) -> None:
        self._hierarchy, self._path, self._call = hierarchy, state_dir / FILE_NAME, call
        self.touched: frozenset[str] = frozenset()
        self.in_force: dict[Group, int] = {}
        self.failures: dict[str, str] = {}  # By the pod's directory.
        self._done: tuple[Mapping[Resident, Group], float] = ({}, float("-inf"))
        try:
            self.touched = state_files.read(self._path, _Record, FORMAT_VERSION).pods
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("cannot read which pods have cookies", extra={"path": self._path, "error": error})

    def apply(self, groups: Mapping[Resident, Group], *, now: float) -> None:
        if groups == self._done[0] and (not (groups or self.touched) or now < self._done[1] + _RECHECK_SECONDS):
            return
        self._done, wanted = (groups, now), frozenset(each.directory for each in groups)
        try:
            self._save(self.touched | wanted)
        except OSError as error:
            self.failures = dict.fromkeys(wanted, f"cannot keep the record: {error}")
            return
        members: dict[Group | None, list[str]] = defaultdict(list, {None: sorted(self.touched - wanted)})
        for resident, group in groups.items():
            members[group].append(resident.directory)
        failures: dict[str, str] = {}
        in_force: dict[Group, int] = {}
        for name, directories in members.items():
            cookie = self._unite(directories, None if name is None else set(in_force.values()), failures)
            if name is not None and cookie:
                in_force[name] = cookie
        self.in_force, self.failures = in_force, failures
        with suppress(OSError):
            self._save(wanted.union(failures))

    def _unite(self, directories: list[str], taken: set[int] | None, failures: dict[str, str]) -> int:
        """Gives their processes one cookie that is not `taken`. With None, it gives them none."""
        owners = {process: each for each in directories for process in self._hierarchy.members(each)}
        owners.pop(os.getpid(), None)  # Only a thread that has no cookie can take one away, and threads inherit ours.
        cookies = {}
        for process, directory in owners.items():
            try:
                cookies[process] = self._call(core_sched.GET, process, core_sched.THREAD)
            except ProcessLookupError:
                continue
            except OSError as error:
                failures[directory] = cause_of(error)
        like = (
            None if taken is None else next((each for each, its in cookies.items() if its and its not in taken), None)
        )
        is_new = taken is not None and like is None
        cookie = 0 if like is None else cookies[like]
        if strays := [each for each, its in cookies.items() if is_new or its != cookie]:
            try:
                cookie, refused = core_sched.give(self._call, strays, like=like, new=is_new)
            except OSError as error:  # The process to copy from may have just ended.
                refused = {} if isinstance(error, ProcessLookupError) else dict.fromkeys(strays, error)
            failures |= {owners[each]: cause_of(error) for each, error in refused.items()}
        return cookie

    def _save(self, pods: frozenset[str]) -> None:
        if pods != self.touched:
            state_files.replace(self._path, _Record(version=FORMAT_VERSION, pods=pods) if pods else None)
            self.touched = pods
