"""The recommender's threads. Until something asks for advice, it watches no pod, workload or report."""

import argparse
import gc
import logging
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from controllers.cleanup.plan import Plan
from controllers.recommender import metrics, options, prometheus, store
from controllers.recommender.book import Book
from controllers.recommender.facts import Member, Owner, Published
from controllers.recommender.reconciler import Recommendations
from controllers.recommender.samples import ContainerReport, Samples
from controllers.recommender.view import View
from koord.kube.backoff import backoff_seconds
from koord.kube.client import Client
from koord.kube.errors import KubeError
from koord.kube.informer import Cache
from koord.kube.queue import Reconcile, Requeue, WorkQueue
from koord.runtime.daemon import Daemon

log = logging.getLogger(__name__)

_WORKERS = 2
_SHELF_SECONDS = 3600.0  # A profile that is deleted and made again within this loses nothing.
_LAST_SAVES_SECONDS = 5.0
_GATHER_SECONDS = 0.5  # A subject's containers come one by one.
_RETRY_SECONDS, _RETRIES_PER_SECOND = 30.0, 1.0


class Recommender:
    def __init__(
        self, daemon: Daemon, given: argparse.Namespace, writer: Client, is_active: Callable[[], bool]
    ) -> None:
        """While it is not active it measures on, but writes nothing."""
        self._daemon, self._writer, self._is_active = daemon, writer, is_active
        self._poll_seconds, self._prometheus = given.recommender_poll_seconds, options.prometheus(given)
        self._queue, self._imports = WorkQueue("recommendations"), WorkQueue("history-imports")
        self._view = view = View.of(daemon.client)
        self._book = book = Book(options.advisor(given), partial(self._queue.add, after_seconds=_GATHER_SECONDS))
        self._store = store.Store(writer, daemon.events, book, time.time)
        self._samples = Samples(daemon.client, book, view.pods, time.time)
        self._is_wanted = threading.Event()
        view.profiles.subscribe(lambda _old, _new: self.offer_all())
        for cache in (view.asked, view.made):
            cache.subscribe(self._recommendation_changed)
        for owners in view.owners.values():
            owners.subscribe(self._owner_changed)
        view.pods.subscribe(self._pod_changed)
        metrics.SUBJECTS.set_function(lambda: len(book.subjects))
        daemon.health.metric_streams[metrics.PATH] = partial(metrics.targets, self._published)

    def offer_all(self) -> None:
        for key in self._view.subjects():
            self._queue.add(key)
        if self._view.profiles.all():
            self._is_wanted.set()

    def resume(self) -> None:
        """A cleanup may have deleted any checkpoint."""
        with self._book.lock:
            for each in self._book.subjects.values():
                each.unsaved = each.urgent = bool(each.histories)
        self.offer_all()

    def run(self, stop: threading.Event) -> None:
        if not (self._watch(self._view.wishes, stop) and _persist(self._store.load, stop)):
            return
        while not (self._book.shelf or self._is_wanted.wait(0.5)):
            if stop.is_set():
                return
        if not self._watch([self._view.pods, *self._view.owners.values()], stop):
            return
        gc.freeze()  # Or each full collection would walk every history.
        self._start_workers()
        while not stop.wait(1.0):
            self._samples.poll()
            self._sweep_shelf()
            stop.wait(self._poll_seconds - 1)
        self._save_last()

    def _start_workers(self) -> None:
        daemon, source = self._daemon, self._prometheus.fingerprint if self._prometheus else ""
        reconciler = Recommendations(
            self._writer,
            daemon.events,
            self._view,
            self._book,
            self._store,
            self._samples,
            source,
            self._imports.add,
            time.time,
        )
        for _ in range(_WORKERS):
            daemon.spawn("recommendations", partial(self._queue.work, self._while_active(reconciler.reconcile)))
        daemon.spawn("history-imports", partial(self._imports.work, self._import), drain=False)
        daemon.spawn("samples", Cache(daemon.client, ContainerReport, self._samples.take_report).run, drain=False)

    def _while_active(self, reconcile: Reconcile) -> Reconcile:
        return lambda key: reconcile(key) if self._is_active() else None

    def _watch(self, caches: list[Cache[Any, Any]], stop: threading.Event) -> bool:
        """They are no part of the manager's readiness: nodes must go on lending whatever becomes of these."""
        for cache in caches:
            self._daemon.spawn(f"watch {cache.kind.KIND.name}", cache.run, drain=False)
        while not all(each.synced.is_set() for each in caches):
            if stop.wait(0.1):
                return False
        return True

    def _import(self, key: str) -> Requeue | None:
        subject = self._book.subjects.get(key)
        if subject is None or self._prometheus is None or subject.imported == self._prometheus.fingerprint:
            return None
        namespace, kind, name = key.split("/", 2)
        selector, members = subject.selector, self._view.members(key, self._view.wish(key).selector)
        if not (pattern := prometheus.pod_pattern(kind, name, (each.key.partition("/")[2] for each in members))):
            subject.import_problem = ""  # Its next turn then asks again.
            return None
        series = sum(len(each.containers) for each in members)
        try:
            found = self._prometheus.histories(namespace, pattern, series, self._book.advisor, now=time.time())
        except prometheus.PrometheusError as error:
            metrics.IMPORTS.labels("failed").inc()
            was_known, subject.import_problem = subject.import_problem, str(error)
            if not was_known:
                self._queue.add(key)
            return Requeue(max(_RETRY_SECONDS, len(self._book.subjects) / _RETRIES_PER_SECOND))
        metrics.IMPORTS.labels("done" if found else "empty").inc()
        if subject.selector == selector:
            self._book.adopt(subject, found, self._prometheus.fingerprint)
        self._queue.add(key)
        return None

    def _sweep_shelf(self) -> None:
        """What was loaded and has not been claimed by now has lost its owner."""
        deadline = time.time() - _SHELF_SECONDS
        for each in [each for each in list(self._book.shelf.values()) if each.shelved_at < deadline]:
            if not self._is_active() or self._queue.depth():
                return
            try:
                self._store.delete(each)
            except KubeError as error:
                log.warning("cannot delete a checkpoint", extra={"key": each.checkpoint, "error": error})
                return
            self._book.shelf.pop(each.checkpoint, None)

    def _save_last(self) -> None:
        """Those that would lose most go first."""
        deadline = time.monotonic() + _LAST_SAVES_SECONDS
        unsaved = [(key, each) for key, each in list(self._book.subjects.items()) if each.unsaved]
        for key, subject in sorted(unsaved, key=lambda pair: pair[1].saved_at or 0.0):
            if time.monotonic() > deadline or not self._is_active():
                return
            if (owner := self._view.wish(key).owner) and subject.checkpoint.endswith(owner.uid):
                try:
                    self._store.save(subject, owner.reference())
                except KubeError as error:
                    log.warning("cannot write a last checkpoint", extra={"key": key, "error": error})

    def _published(self) -> Iterable[Published]:
        made = (each for each in self._view.made.all() if each.is_ours and each.subject)
        return (*made, *self._view.asked.all())

    def _recommendation_changed(self, old: Published | None, new: Published | None) -> None:
        if old and new and _asks(old) == _asks(new):  # Most often it is our own write.
            return
        for each in (old, new):
            if each and each.subject and each.is_ours:
                self._is_wanted.set()
            if each and each.subject and (old or not each.is_ack or each.subject not in self._book.subjects):
                self._queue.add(each.subject)

    def _owner_changed(self, old: Owner | None, new: Owner | None) -> None:
        if owner := new or old:
            self._queue.add(owner.key)

    def _pod_changed(self, old: Member | None, new: Member | None) -> None:
        if new is None and old is not None:
            self._book.forget(old)
        elif new is not None and new.kills != (old.kills if old else ()):
            self._book.add_kills(new, now=time.time())


def _asks(found: Published) -> object:
    return found.uid, found.subject, found.is_ours, found.selector, found.fault


def _persist(attempt: Callable[[], None], stop: threading.Event) -> bool:
    """False if it was stopped first."""
    failures = 0
    while not stop.wait(backoff_seconds(failures) if failures else 0):
        try:
            attempt()
        except (KubeError, ValueError) as error:
            failures += 1
            log.warning("the recommender cannot start; will retry", extra={"error": error})
        else:
            return True
    return False


def delete_all(client: Client, stop: threading.Event) -> None:
    """For a manager in which the recommender has been switched off."""
    _persist(lambda: Plan([], store.generated(client), []).delete_generated(client), stop)
