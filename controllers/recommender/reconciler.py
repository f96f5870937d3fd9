"""Keeps one subject's Recommendations and checkpoint."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from controllers.recommender.book import Book, Subject
from controllers.recommender.facts import Member, Owner, Published
from controllers.recommender.history import DAY, KEPT_DAYS
from controllers.recommender.samples import Samples
from controllers.recommender.status import Verdict
from controllers.recommender.store import LABELS, Store, put
from controllers.recommender.view import View, Wish
from koord.api import workloads
from koord.api.meta import to_json
from koord.api.recommendation import LABEL_PREFIX, AckRecommendation
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koord.kube.events import Notice, Recorder
from koord.kube.queue import Requeue

# A young history changes fast, and is looked at and saved each time that it has grown by a tenth.
_LOOK_SECONDS, _SAVE_SECONDS = (5.0, 600.0), (10.0, 1800.0)
_LOOKS_PER_SECOND = 5  # Unless there are many.
_UNMEASURED_SECONDS = 60.0  # A first sample does not wait for this.
_SILENT_SECONDS = 600.0
_PAST_THE_TURN_SECONDS = 0.5
_LONGEST_LABEL = 63


def _interval(bounds: tuple[float, float], subject: Subject, count: int) -> float:
    crowd = count / _LOOKS_PER_SECOND * bounds[0] / _LOOK_SECONDS[0]
    return min(max(bounds[0], subject.seen_seconds / 10, crowd), bounds[1])


def _until_turn(key: str, interval: float, now: float) -> float:
    """Each subject has its own moment in an interval, or all would come at once after a change of leader."""
    return interval - (now + zlib.crc32(key.encode()) / 1000) % interval


@dataclass(frozen=True)
class Recommendations:
    client: Client
    events: Recorder
    view: View
    book: Book
    store: Store
    samples: Samples
    source: str  # Of subjects' pasts, or nothing.
    fetch: Callable[[str], None]
    clock: Callable[[], float]

    def reconcile(self, key: str) -> Requeue | None:
        wish, now = self.view.wish(key), self.clock()
        owner = wish.owner if wish.by_profile or wish.asked else None
        self._drop_unwanted(key, wish, owner, now)
        if owner is None:
            _, kind, name = key.split("/", 2)
            for each in wish.asked:
                self._show(
                    each, Verdict(fault=each.fault, unmatched=("NoWorkload", f"there is no {kind} {name[:253]}")), now
                )
            return None
        subject, is_new = self.book.follow(key, _checkpoint_of(owner), wish.selector)
        members = self.view.members(key, wish.selector)
        for pod in members if is_new else ():
            self.book.add_kills(pod, now=now)
        if self.source not in ("", subject.imported) and not subject.import_problem:
            self.fetch(key)
        verdict, count = self._verdict(subject, owner, members, now), len(self.book.subjects)
        saved_at, interval = subject.saved_at, _interval(_SAVE_SECONDS, subject, count)
        is_due = saved_at is None or now - saved_at >= _until_turn(key, interval, saved_at)
        try:
            # First, so that a next leader has a history for whatever it finds advised.
            if subject.damage or (subject.unsaved and (is_due or subject.urgent)):
                self.store.save(subject, owner.reference())
        finally:
            for each in (*wish.asked, *([self._made_for(owner)] if wish.by_profile else [])):
                self._show(each, verdict, now)
        wait = _interval(_LOOK_SECONDS, subject, count)
        if now - verdict.last_at > _SILENT_SECONDS:
            wait = max(wait, _UNMEASURED_SECONDS)
        return Requeue(_until_turn(key, wait, now) + _PAST_THE_TURN_SECONDS)

    def _drop_unwanted(self, key: str, wish: Wish, owner: Owner | None, now: float) -> None:
        """Garbage collection would not do: a workload may be deleted so that it orphans what it owns."""
        kept = _checkpoint_of(owner) if owner else None
        if (followed := self.book.subjects.get(key)) and followed.checkpoint != kept:
            self.store.delete(followed)
            self.book.shelve(key, now=now)
        if owner is None and wish.owner and (shelved := self.book.shelf.get(_checkpoint_of(wish.owner))):
            self.store.delete(shelved)
        for each in self.view.made.indexed(key):
            if each.is_ours and not (wish.by_profile and each.key == kept):
                self.client.delete(each.reference())

    def _verdict(self, subject: Subject, owner: Owner, members: list[Member], now: float) -> Verdict:
        running = [each for each in members if each.is_running]
        present = dict.fromkeys((*owner.containers, *sorted({name for each in running for name in each.containers})))
        with self.book.lock:
            histories = subject.histories
            for name in [name for name, each in histories.items() if each.last_day < now // DAY - KEPT_DAYS]:
                if name not in present:
                    del histories[name]
            names = list(present or sorted(histories))
            advice = {name: self.book.advisor.advise(histories[name]) for name in names if name in histories}
            last_at = max((each.last_at for each in histories.values()), default=0.0)
        return Verdict(
            advice,
            tuple(name for name in names if name not in advice),
            last_at,
            unmatched=None if running else ("NoPods", "none of its pods is running"),
            source_problem=self.samples.problem if running and now - last_at > _SILENT_SECONDS else "",
            is_fetching=self.source not in ("", subject.imported),
            has_fetched=bool(self.source) and self.source == subject.imported,
            import_problem=subject.import_problem,
        )

    def _made_for(self, owner: Owner) -> Published:
        """ACK's kind, under the workload's UID. One of that name which ACK has left becomes ours."""
        key, workload = _checkpoint_of(owner), owner.reference()
        if (found := self.view.made.get(key)) and found.is_ours and found.subject == owner.key:
            return found
        named = {"apiVersion": workloads.API, "kind": workload.KIND.name, "name": workload.name}
        labels = {
            LABEL_PREFIX + field: value.replace("/", "-")[:_LONGEST_LABEL].rstrip("-.")
            for field, value in named.items()
        }
        metadata = {"labels": LABELS | labels, "ownerReferences": [to_json(workload.as_owner())]}
        body = {"metadata": metadata, "spec": {"workloadRef": named}}
        made = put(self.client, AckRecommendation, key, body, exists=found is not None)
        return Published(key, made.metadata.uid, owner.key, is_ack=True)

    def _show(self, shown: Published, verdict: Verdict, now: float) -> None:
        if verdict.is_news_to(shown, now=now):
            patch = [{"op": "add", "path": "/status", "value": to_json(verdict.status_for(shown, now=now))}]
            with suppress(NotFoundError):
                self.client.patch(shown.reference(), patch, subresource="status")
        bad = (each for each in verdict.conditions() if each.reason in ("InvalidTarget", "NoMetrics"))
        notices = [Notice(each.reason, each.message) for each in bad]
        if verdict.import_problem:  # The cause may read differently each time.
            notices.append(
                Notice("PrometheusFailed", "its history cannot be fetched; see the condition FetchingHistory")
            )
        self.events.report(shown.reference(), "advice", notices)


def _checkpoint_of(owner: Owner) -> str:
    return f"{owner.key.partition('/')[0]}/{owner.uid}"
