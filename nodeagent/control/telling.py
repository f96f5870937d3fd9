"""Turns a round into log lines, counts and Events. A standing problem is told once."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from koord.kube.events import Notice, Recorder
from nodeagent import metrics
from nodeagent.cgroups import knobs
from nodeagent.cgroups.knobs import Change, Knob, Wish
from nodeagent.cgroups.writer import CALM_SECONDS
from nodeagent.control import outcomes
from nodeagent.control.controller import Round
from nodeagent.facts.residents import Resident
from nodeagent.gates import Gate
from nodeagent.strategies.cache import POD_GROUP_PREFIX

log = logging.getLogger(__name__)

# A new cgroup's files appear one controller at a time, so a young failure is no news.
PATIENCE_SECONDS = 3.0


@dataclass
class Teller:
    node_name: str
    events: Recorder
    _failing_since: dict[tuple[str, Knob, str], float] = field(default_factory=dict)
    _withheld: dict[tuple[str, str], float] = field(default_factory=dict)  # When each was last seen.
    _stuck: set[str] = field(default_factory=set)
    _told: set[str] = field(default_factory=set)

    def tell(self, done: Round, cookie_failures: dict[str, str], *, now: float) -> list[Notice]:
        """Returns the failures that are no one pod's."""
        self._log(done, now)
        failures = {wish.place: (wish, cause) for wish, cause in done.result.failures.items()}
        self._failing_since = {key: self._failing_since.get(key, now) for key in failures}
        lasting = [failures[key] for key, since in self._failing_since.items() if now - since >= PATIENCE_SECONDS]
        metrics.FAILING.labels(self.node_name).set(len(lasting))

        stuck = {file: cause for file, cause in done.result.stuck.items() if knobs.knob_of(file) is Knob.MEMORY_LIMIT}
        by_directory = {each.directory: each for each in done.plan.snapshot.residents} if lasting or stuck else {}
        notices: dict[Resident | None, list[Notice]] = defaultdict(list)
        for wish, cause in lasting:
            owner = by_directory.get(wish.directory) or by_directory.get(wish.directory.rpartition("/")[0])
            notices[owner].append(_failure(wish, owner, cause))
        for file, cause in stuck.items():
            # On v1 the file's path begins with its controller.
            directory = next((each for each in by_directory if f"/{each}/" in f"/{file}"), "")
            message = f"the memory limit goes back to the spec's as soon as that is safe: {cause}"
            notices[by_directory.get(directory)].append(Notice("RestoreDeferred", message))
        for resident, results in done.live.items():
            notices[resident] += outcomes.notices(done.plan.snapshot.overrides[resident.uid], results)
        for name, cause in done.group_failures.items():
            if (group := done.plan.isolation.cache.groups.get(name)) and name.startswith(POD_GROUP_PREFIX):
                for owner in group.members.values():
                    notices[owner].append(Notice("CgroupWriteFailed", f"cannot set up its resctrl group: {cause}"))
        for resident, news in done.plan.pins.news.items() if done.acts else ():
            if not any(f"{directory}/".startswith(f"{resident.directory}/") for directory, _, _ in failures):
                notices[resident] += news
        told, self._told = self._told, set()
        for resident in done.plan.snapshot.residents:
            its = [*done.plan.notices(resident), *notices.get(resident, ())]
            if cause := cookie_failures.get(resident.directory, ""):
                its.append(Notice("CgroupWriteFailed", f"cannot set the core scheduling cookie of the pod: {cause}"))
            if its or resident.uid in told:
                self.events.report(resident.pod, "agent", its)
            if its:
                self._told.add(resident.uid)
        return notices[None]

    def _log(self, done: Round, now: float) -> None:
        result = done.result
        for change in result.changes:
            log.info("wrote" if change.wish else "restored", extra=_fields(change))
            metrics.WRITES.labels(self.node_name, knobs.name_of(change.file)).inc()
        for change in (each for each in result.withheld if (each.file, each.new) not in self._withheld):
            log.info("would write", extra=_fields(change))
        for file in result.stuck.keys() - self._stuck:
            log.warning("cannot restore", extra={"file": file, "error": result.stuck[file]})
        # The writer does not compare every file in every round.
        self._withheld = {key: at for key, at in self._withheld.items() if now < at + 2 * CALM_SECONDS}
        self._withheld |= {(each.file, each.new): now for each in result.withheld}
        self._stuck = set(result.stuck)


def _fields(change: Change) -> dict[str, str]:
    return {"file": change.file, "old": change.old, "new": change.new} | (
        {"strategy": change.wish.owner} if change.wish else {}
    )


def _failure(wish: Wish, owner: Resident | None, cause: str) -> Notice:
    target = wish.directory or "the root cgroup" if owner is None else owner.part_at(wish.directory)
    reason = "BatchLimitFailed" if wish.owner == Gate.BATCH_RESOURCE else "CgroupWriteFailed"
    return Notice(reason, f"cannot set the {wish.knob} of {target}: {cause}")
