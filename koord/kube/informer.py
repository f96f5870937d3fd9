"""A local copy of all objects of one kind, kept current by a list and then a watch."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import Generic

from koord.kube import errors, metrics
from koord.kube.backoff import backoff_seconds
from koord.kube.client import Client, Obj

log = logging.getLogger(__name__)

_WATCH_SECONDS = (300, 600)
_HEALTHY_WATCH_SECONDS = 5


class Informer(Generic[Obj]):
    """Readers get immutable objects, from any thread. One that becomes unreadable keeps its last value."""

    def __init__(
        self,
        client: Client,
        kind: type[Obj],
        *,
        namespace: str = "",
        name: str = "",
        fields: str = "",
        index: Callable[[Obj], str] | None = None,
    ) -> None:
        self.kind = kind
        self.synced = threading.Event()
        self._client = client
        self._namespace = namespace
        # Selecting by name lets RBAC grant this one object.
        self._fields = f"metadata.name={name}" if name else fields
        self._index_of = index
        self._lock = threading.Lock()
        self._items: dict[str, Obj] = {}
        self._index: dict[str, dict[str, Obj]] = {}
        self._listeners: list[Callable[[Obj | None, Obj | None], None]] = []

    def get(self, key: str) -> Obj | None:
        return self._items.get(key)

    def all(self) -> list[Obj]:
        with self._lock:
            return list(self._items.values())

    def only(self) -> Obj | None:
        """The object of an informer that selects by name."""
        return next(iter(self.all()), None)

    def indexed(self, value: str) -> list[Obj]:
        with self._lock:
            return list(self._index.get(value, {}).values())

    def subscribe(self, listener: Callable[[Obj | None, Obj | None], None]) -> None:
        """Calls `listener(old, new)` after each change, on the informer's thread. It must not block."""
        self._listeners.append(listener)

    def run(self, stop: threading.Event) -> None:
        failures, version = 0, None
        while not stop.is_set():
            started = time.monotonic()
            try:
                version = version or self._list()
                seconds = random.randint(*_WATCH_SECONDS)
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
            failures = 0 if time.monotonic() - started > _HEALTHY_WATCH_SECONDS and version else failures + 1
            if failures:
                stop.wait(backoff_seconds(failures))

    def _list(self) -> str:
        listing = self._client.list_all(self.kind, self._namespace, fields=self._fields)
        present = {item.key: item for item in listing.items}
        for key in self._items.keys() - present.keys() - set(listing.unreadable_keys):
            self._store(key, None)
        for key, item in present.items():
            self._store(key, item)
        self.synced.set()
        return listing.resource_version

    def _store(self, key: str, new: Obj | None) -> None:
        with self._lock:
            old = self._items.get(key)
            if _same(old, new):
                return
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

    def _reindex(self, key: str, old: Obj | None, new: Obj | None) -> None:
        if self._index_of is None:
            return
        if old is not None:
            group = self._index[value := self._index_of(old)]
            del group[key]
            if not group:
                del self._index[value]
        if new is not None:
            self._index.setdefault(self._index_of(new), {})[key] = new


def _same(old: Obj | None, new: Obj | None) -> bool:
    if old is None or new is None:
        return old is new
    return (old.metadata.uid, old.metadata.resource_version) == (new.metadata.uid, new.metadata.resource_version)
