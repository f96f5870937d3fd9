"""What the daemon knows: the cluster from its watches, its configuration, and its memory."""

import dataclasses
import threading
import time
from functools import partial
from typing import Any

from msgspec import structs

from controllers.descheduler import metrics
from controllers.descheduler.config import document
from controllers.descheduler.config.document import Found
from controllers.descheduler.facts import memory
from controllers.descheduler.facts.cluster import Cluster, Feed
from controllers.descheduler.facts.jobs import Job
from controllers.descheduler.facts.memory import Memory
from controllers.descheduler.jobs.arbitration import DRY_RUN, Halt
from controllers.descheduler.planning.draft import Draft
from koord.api.core import ConfigMap
from koord.api.meta import Object, ObjectMeta
from koord.api.migration import PodMigrationJob
from koord.config import sources
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koord.kube.events import Notice
from koord.runtime.daemon import Daemon


class State:
    """One thread decides and acts. It holds the lock while it reads the cluster, and never while it calls out."""

    def __init__(self, daemon: Daemon, client: Client, namespace: str, lease: Object, *, is_dry: bool) -> None:
        self.cluster, self.lock, self.changed = Cluster(), threading.Lock(), threading.Event()
        self.found, self.memory, self.is_busy = Found(None), memory.EMPTY, False
        self._client, self._events, self._namespace, self._lease = client, daemon.events, namespace, lease
        self._is_dry, self._saved = is_dry, memory.EMPTY
        self._store = ConfigMap(metadata=ObjectMeta(name=memory.NAME, namespace=namespace))
        self._read: tuple[ConfigMap | None, ...] = ()
        self._sources = [
            daemon.informer(ConfigMap, namespace=each, name=document.NAME)
            for each in (namespace, sources.ACK_NAMESPACE)
        ]
        for source in self._sources:
            source.subscribe(lambda _old, _new: self.changed.set())
        for feed in self.cluster.feeds():
            daemon.cache(feed.kind, feed.digest).subscribe(partial(self._see, feed))

    def reload(self) -> None:
        if (current := tuple(each.only() for each in self._sources)) == self._read:
            return
        self._read = current
        self.found = found = Found.among(current[0], current[1], self._namespace)
        if self._is_dry and found.config:
            top = structs.replace(found.config.top, dry_run=True)
            self.found = found = found._replace(config=dataclasses.replace(found.config, top=top))
        metrics.CONFIGURED.set(found.config is not None)
        if found.config is None:
            reason = "InvalidConfiguration" if any(current) else "MissingConfiguration"
            notices = [Notice(reason, f"nothing is evicted: {found.error}")]
        else:
            notices = [Notice("SettingIgnored", each) for each in found.config.warnings]
        self._events.report(found.source or self._lease, "config", notices)
        if found.source:
            self._events.report(self._lease, "config", [])

    def draft(self, *, now: float) -> Draft | Halt:
        if (config := self.found.config) is None:
            return Halt("NotConfigured", f"the descheduler evicts nothing: {self.found.error}")
        if config.top.dry_run:
            return DRY_RUN
        return Draft(self.cluster, config, self.memory.with_jobs(self.cluster.jobs.values(), now=now), now=now)

    def enter(self, job: PodMigrationJob) -> Job:
        """One that we have just written or read."""
        with self.lock:
            self.cluster.see_job(None, digest := Job.of(job))
        return digest

    def refresh(self, job: Job) -> bool:
        """Reads it anew, and says whether it is unchanged. Raises KubeError."""
        found = self._client.get(PodMigrationJob, job.name)
        with self.lock:
            self.cluster.see_job(job, None)
            self.cluster.see_job(None, Job.of(found) if found else None)
        return found is not None and found.metadata.resource_version == job.source.metadata.resource_version

    def recall(self) -> None:
        """Raises KubeError."""
        self._store = self._client.get(ConfigMap, memory.NAME, self._namespace) or self._store
        try:
            self.memory = self._saved = Memory.of(self._store)
        except ValueError as error:
            self._events.emit(
                self._store, Notice("StateDiscarded", f"it cannot be read, and is started afresh: {error}")
            )

    def remember(self) -> None:
        """Raises KubeError. Where the ConfigMap has been deleted, only a restart loses anything."""
        with self.lock:
            self.memory = self.memory.with_jobs(self.cluster.jobs.values(), now=time.time())
        if self.memory == self._saved or self._is_dry:
            return
        try:
            self._client.patch(self._store, {"data": {memory.KEY: self.memory.encode()}})
        except NotFoundError:
            why = f"there is no ConfigMap {self._store.key}, so previews know nothing of earlier rounds"
            self._events.report(self._lease, "state", [Notice("StateNotKept", why)])
        self._saved = self.memory

    def _see(self, feed: Feed, old: Any, new: Any) -> None:
        with self.lock:
            feed.see(old, new)
        if self.is_busy or feed.kind is PodMigrationJob:
            self.changed.set()
