"""Moves one container's memory, a process at a time."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.kernel_files import cause_of
from nodeagent.locality import numa, plan
from nodeagent.locality.calls import Migrate
from nodeagent.locality.outcome import Outcome, Result, Share

MAX_PROCESSES = 1024  # Each call interrupts every CPU of the machine, to drain its page lists.
_MAX_SHOWN = 5


class HaltedError(Exception):
    """The agent is stopping, or the pod no longer asks."""


@dataclass(frozen=True)
class Porter:
    hierarchy: Hierarchy
    proc: Path
    migrate: Migrate
    acts: bool
    is_halted: Callable[[], bool]

    def bring_home(self, directory: str, nodes: dict[int, frozenset[int]]) -> Outcome:
        """Raises HaltedError."""
        try:
            local = numa.local_nodes(self.hierarchy, directory, nodes)
            if local == nodes.keys():
                return Outcome(Result.SKIPPED, "its CPUs span all NUMA nodes")
            return self._bring(directory, local)
        except (OSError, ValueError) as error:
            if not (self.hierarchy.tree / directory).exists():
                return Outcome(Result.SKIPPED, "it has ended")
            return Outcome(Result.FAILED, f"cannot tell where its memory is: {error}", is_unfinished=True)

    def _bring(self, directory: str, local: frozenset[int]) -> Outcome:
        memory, allowed = numa.memory_of(self.hierarchy, directory), numa.allowed_nodes(self.hierarchy, directory)
        before, chosen = Share.of(memory.held, local), plan.decide(local, allowed, memory.mapped, numa.room(self.proc))
        if chosen.refusal:
            return Outcome(Result.SKIPPED, chosen.refusal, before, before, chosen.may_pass)
        if not chosen.moves:
            return Outcome(Result.COMPLETED, f"it maps no memory outside {plan.titled(local)}", before, before)
        sources, targets = (frozenset(each) for each in zip(*chosen.moves, strict=True))
        route = f"from {plan.titled(sources)} to {plan.titled(targets)}"
        processes = set(self.hierarchy.members(directory)) - {os.getpid()}
        if len(processes) > MAX_PROCESSES:
            message = f"it has over {MAX_PROCESSES} processes"
            return Outcome(Result.SKIPPED, message, before, before, is_unfinished=True)
        if not self.acts:
            message = f"the agent only observes, or it would move up to {plan.mebibytes(chosen.bytes)} {route}"
            return Outcome(Result.SKIPPED, message, before, before)
        problem = self._forbidden(targets) or self._move(directory, sorted(processes), chosen)
        after = Share.of(numa.memory_of(self.hierarchy, directory).held, local)
        message = f"moved {plan.mebibytes(max(0, before.remote - after.remote))} {route}"
        if problem:
            return Outcome(Result.FAILED, f"{message}, as {problem}", before, after, is_unfinished=True)
        if after.remote * 20 > after.local + after.remote:
            message += " (shared pages and unmapped page cache stay)"
        return Outcome(Result.COMPLETED, message, before, after)

    def _forbidden(self, targets: frozenset[int]) -> str:
        """The kernel's EINVAL for a node outside the agent's own cpuset would pass for a process that has ended."""
        for target in targets:
            try:
                self.migrate(0, target, target)
            except OSError as error:
                return f"the agent itself may not use node {target} ({error.strerror})"
        return ""

    def _move(self, directory: str, processes: list[int], chosen: plan.Plan) -> str:
        """Says what went wrong, if anything did."""
        failures: dict[int, str] = {}
        for source, target in chosen.moves:
            for position, process in enumerate(processes):
                if self.is_halted():
                    raise HaltedError
                if position and numa.room(self.proc)[target] < self._mapped(directory, source):
                    return f"node {target} filled up meanwhile"
                try:
                    if self._is_in(directory, process):
                        self.migrate(process, source, target)
                except OSError as error:
                    if error.errno not in (errno.ENOENT, errno.ESRCH, errno.EINVAL):  # It has ended, or is ending.
                        failures[process] = cause_of(error)
        if not failures:
            return ""
        shown = ", ".join(f"{process} ({why})" for process, why in list(failures.items())[:_MAX_SHOWN])
        return f"it failed for {len(failures)} of {len(processes)} processes: {shown}"

    def _mapped(self, directory: str, node: int) -> int:
        return numa.memory_of(self.hierarchy, directory).mapped.get(node, 0)

    def _is_in(self, directory: str, process: int) -> bool:
        """The call takes no pidfd, and since the listing the ID may have passed to a stranger.

        A cgroup namespace changes the path, but not its last step, which has the container's ID.
        """
        return f"/{directory.rpartition('/')[2]}".encode() in (self.proc / f"{process}/cgroup").read_bytes()
