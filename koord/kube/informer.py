"""A local copy of all objects of one kind, kept current by a list and then a watch."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from koord.kube import errors, metrics
from koord.kube.backoff import backoff_seconds
from koord.kube.client import Client, Obj, report_unreadable

log = logging.getLogger(__name__)
Kept = TypeVar("Kept")

_HEALTHY_WATCH_SECONDS = 5


class Cache(Generic[Obj, Kept]):
    """Keeps a digest of each object, and tells listeners only when that changes.

    Readers get immutable values, from any thread. An object that becomes unreadable keeps its last value.
    """

    def __init__(
        self,
        client: Client,
        kind: type[Obj],
        digest: Callable[[Obj, Kept | None], Kept],
        *,
        namespace: str = "",
        name: str = "",
        fields: str = "",
        index: Callable[[Kept], str] | None = None,
    ) -> None:
        """`digest` also gets what it made of that name before. It raises ValueError for an unreadable object."""
        self.kind, self._digest = kind, digest
        self.synced = threading.Event()
        self._client = client
        self._namespace = namespace
        # Selecting by name lets RBAC grant this one object.
        self._fields = f"metadata.name={name}" if name else fields
        self._index_of = index
        self._lock = threading.Lock()
        self._items: dict[str, Kept] = {}
        self._index: dict[str, dict[str, Kept]] = {}
        self._listeners: list[Callable[[Kept | None, Kept | None], None]] = []

    def get(self, key: str) -> Kept | None:
        return self._items.get(key)

    def all(self) -> list[Kept]:
        with self._lock:
            return list(self._items.values())

    def only(self) -> Kept | None:
        """The object of an informer that selects by name."""
        return next(iter(self.all()), None)

    def indexed(self, value: str) -> list[Kept]:
        with self._lock:
            return list(self._index.get(value, {}).values())

    def subscribe(self, listener: Callable[[Kept | None, Kept | None], None]) -> None:
        """Calls `listener(old, new)` after each change, on the informer's thread. It must not block."""
        self._listeners.append(listener)

    def run(self, stop: threading.Event) -> None:
        failures, version = 0, None
        while not stop.is_set():
            started = time.monotonic()
            try:
                version = version or self._list()
                seconds = max(1, int(self._client.silence_seconds * random.uniform(0.5, 0.9)))
                for change in self._client.watch(
                    self.kind, self._namespace, since=version, seconds=seconds, fields=self._fields
                ):
                    if stop.is_set():
                        return
                    version = change.resource_version
                    if change.key is not None:
                        self._store(change.key, change.item)
            except errors.GoneError:
                version = None
            except (errors.KubeError, ValueError, RecursionError) as error:
                metrics.WATCH_FAILURES.labels(self.kind.KIND.name).inc()
                log.warning("cannot watch", extra={"kind": self.kind.KIND.name, "error": error})
                if not isinstance(error, errors.UnreachableError):
                    version = None  # After a restore of etcd, our version may be one that never comes.
            # A watch that ends at once counts as a failure too, or it would spin.
            lasted = time.monotonic() - started > min(_HEALTHY_WATCH_SECONDS, self._client.silence_seconds / 4)
            failures = 0 if lasted and version else failures + 1
            if failures:
                stop.wait(backoff_seconds(failures))

    def _list(self) -> str:
        """Holds one page at a time, which for pods is what bounds our memory."""
        gone = set(self._items)
        for page in self._client.pages(self.kind, self._namespace, fields=self._fields):
            gone.difference_update(page.unreadable_keys)
            for item in page.items:
                gone.discard(key := item.key)
                self._store(key, item)
        for key in gone:
            self._store(key, None)
        self.synced.set()
        return page.resource_version

    def _store(self, key: str, item: Obj | None) -> None:
        old = self._items.get(key)  # Only this thread writes.
        try:
            new = None if item is None else self._digest(item, old)
        except Exception as error:  # Whatever one object does, the others must be kept current.
            report_unreadable(self.kind.KIND, key, error)
            return
        if old == new:
            return
        with self._lock:
            if new is None:
                del self._items[key]
            else:
                self._items[key] = new
            self._reindex(key, old, new)
        for listener in self._listeners:
            try:
                listener(old, new)
            except Exception:
                log.exception("a listener failed", extra={"kind": self.kind.KIND.name, "key": key})

    def _reindex(self, key: str, old: Kept | None, new: Kept | None) -> None:
        if self._index_of is None:
            return
        if old is not None:
            group = self._index[value := self._index_of(old)]
            del group[key]
            if not group:
                del self._index[value]
        if new is not None:
            self._index.setdefault(self._index_of(new), {})[key] = new


class Informer(Cache[Obj, Obj]):
    """Keeps the objects themselves."""

    def __init__(self, client: Client, kind: type[Obj], **selection: Any) -> None:
        super().__init__(client, kind, lambda item, _before: item, **selection)
