"""Which live changes are granted. The host keeps that, so a bad edit changes nothing even after a restart."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from koord.api.meta import Struct
from koord.api.pod import Pod
from koord.config import live
from koord.config.live import Containers, Request, Target
from nodeagent import state_files
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.asks import Caps
from nodeagent.facts.overrides import Override, Verdict
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import live_checks
from nodeagent.usage import counters

log = logging.getLogger(__name__)

FILE_NAME = "live.json"
FORMAT_VERSION = 1
MAX_REPORTED = 8  # Sources for one pod, as each takes room in the node's report. The others still count.
_MAX_NAME = 253


class _Grant(Struct, frozen=True, kw_only=True):
    containers: Containers
    by_name: bool = False  # It names the pod, and not its Deployment.


class _Record(state_files.Versioned, frozen=True, kw_only=True):
    pods: dict[str, dict[str, _Grant]] = {}  # By the pod's UID, and then by the object's or `annotation`.


class _Ask(NamedTuple):
    rank: tuple[int, bool, float, str]  # The highest wins.
    verdict: Verdict
    containers: Containers


class Grants:
    def __init__(
        self, hierarchy: Hierarchy, state_dir: Path, caps: Caps, *, dry_run: bool, observe_only: bool = False
    ) -> None:
        """An agent that only observes has undone every change, so it leaves no record."""
        self._caps, self._observe_only = caps, observe_only
        self._hierarchy, self._path, self._dry_run = hierarchy, state_dir / FILE_NAME, dry_run
        self._pods: dict[str, dict[str, _Grant]] = {}
        self._saved: dict[str, dict[str, _Grant]] | None = {}
        self._too_low: dict[tuple[str, str], tuple[object, str]] = {}
        try:
            self._saved = self._pods = state_files.read(self._path, _Record, FORMAT_VERSION).pods
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:  # Each change that is still valid will be granted again.
            log.warning("cannot read which live changes were granted", extra={"path": self._path, "error": error})
            self._saved = None

    @property
    def has_disks(self) -> bool:
        grants = (grant for its in self._pods.values() for grant in its.values())
        return any(each.disks for grant in grants for each in grant.containers.values())

    def settle(self, snapshot: Snapshot) -> dict[str, Override]:
        """By the pod's UID."""
        overrides: dict[str, Override] = {}
        known, self._pods, standing = self._pods, {}, set[tuple[str, str]]()
        requests = {each.uid: each for each in snapshot.requests}
        index: dict[tuple[str, str], list[tuple[Target, Request]]] = defaultdict(list)
        for request in requests.values():
            for target in request.targets:
                index[target.kind, target.namespace].append((target, request))
        for resident in snapshot.residents if Gate.LIVE in snapshot.settings.gates else ():
            granted = known.get(resident.uid, {})
            asks = [*_asks_for(resident, index), *_spoilt(granted, requests)]
            if asks := sorted(asks, key=lambda each: each.rank):
                overrides[resident.uid] = self._settle_pod(snapshot, resident, asks, granted)
                standing.update((resident.uid, each.verdict.source_uid) for each in asks)
        self._too_low = {key: value for key, value in self._too_low.items() if key in standing}
        self._save()
        return overrides

    def _settle_pod(
        self, snapshot: Snapshot, resident: Resident, asks: list[_Ask], before: dict[str, _Grant]
    ) -> Override:
        verdicts, grants = [], {}
        for rank, verdict, containers in asks:
            grant = before.get(verdict.source_uid)
            refusal = verdict.refusal or next(live_checks.refusals(snapshot, resident, containers, self._caps), "")
            if not refusal and (grant is None or _memory_of(grant.containers) != _memory_of(containers)):
                refusal = self._memory_refusal(resident, verdict, containers)
            elif not refusal:
                self._too_low.pop((resident.uid, verdict.source_uid), None)
            grant = grant if refusal else _Grant(containers=containers, by_name=rank[1])
            if grant and not resident.asks.opts_out:
                grants[verdict] = grant
            verdicts.append((verdict, refusal))
        if grants:
            self._pods[resident.uid] = {verdict.source_uid: grant for verdict, grant in grants.items()}
        merged, losers = live_checks.merge(
            snapshot, resident, [(each.source, its.containers) for each, its in grants.items()]
        )
        judged = (each._replace(refusal=why, superseded_by=losers.get(each.source, "")) for each, why in verdicts)
        return Override(merged, tuple(judged)[-MAX_REPORTED:], tuple(each.source for each in grants)[-MAX_REPORTED:])

    def _memory_refusal(self, resident: Resident, verdict: Verdict, asked: Containers) -> str:
        """It stands until an edit or a restart. To try at each dip in use would set a limit that then kills."""
        key, case = (resident.uid, verdict.source_uid), (verdict.generation, asked, resident.containers)
        if (known := self._too_low.get(key)) is None or known[0] != case:
            in_use = {}
            for directory in (resident.directory, *resident.containers.values()):
                with suppress(OSError, ValueError):
                    in_use[directory] = counters.working_set(self._hierarchy, directory)
            if not (refusal := next(live_checks.memory_refusals(resident, asked, in_use), "")):
                self._too_low.pop(key, None)
                return ""
            known = self._too_low[key] = case, refusal
        return known[1]

    def _save(self) -> None:
        pods = {} if self._observe_only else self._pods
        if pods != self._saved and not self._dry_run:
            try:
                state_files.replace(self._path, _Record(version=FORMAT_VERSION, pods=pods) if pods else None)
                self._saved = pods
            except OSError as error:
                log.warning("cannot keep which live changes were granted", extra={"error": error})


def _memory_of(containers: Containers) -> dict[str, int]:
    return {name: each.bytes for name, each in containers.items() if each.bytes}


def _ask(request: Request, containers: Containers, *, by_name: bool) -> _Ask:
    verdict = Verdict(request.key, request.uid, request.generation, tuple(containers), request.problem)
    return _Ask((1 + request.is_trusted, by_name, request.created_at, request.key), verdict, containers)


def _asks_for(resident: Resident, index: dict[tuple[str, str], list[tuple[Target, Request]]]) -> Iterator[_Ask]:
    pod, found = resident.pod, {}
    if own := resident.asks.live:
        containers, problem = ({}, own) if isinstance(own, str) else (own, "")
        yield _Ask(
            (0, True, 0.0, ""), Verdict(live.ANNOTATION, live.ANNOTATION, 0, tuple(containers), problem), containers
        )
    for kind in (live.DEPLOYMENT, live.POD):  # Of an object that names both, the part for the pod counts.
        for target, request in index.get((kind, pod.metadata.namespace), ()):
            if target.name == pod.name if kind == live.POD else _belongs_to(pod, target.name):
                found[request.uid] = _ask(request, request.targets[target], by_name=kind == live.POD)
    yield from found.values()


def _spoilt(granted: dict[str, _Grant], requests: dict[str, Request]) -> Iterable[_Ask]:
    """Objects that were granted, and have since been edited so that it cannot be told whom they mean."""
    edited = ((requests[uid], grant) for uid, grant in granted.items() if uid in requests and requests[uid].problem)
    return (_ask(request, {}, by_name=grant.by_name) for request, grant in edited)


def _belongs_to(pod: Pod, deployment: str) -> bool:
    """A Deployment names each ReplicaSet after itself and its template's hash, so neither has to be watched."""
    if not (mark := pod.metadata.labels.get("pod-template-hash")):
        return False
    name = f"{deployment[: _MAX_NAME - len(mark) - 1]}-{mark}"
    return any((each.kind, each.name) == ("ReplicaSet", name) for each in pod.metadata.owner_references)
