"""One client for every kind: the type says where its objects live."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw

from koord.api.meta import Json, Kind, Object, Struct
from koord.api.pod import Pod
from koord.kube import deep_json, errors, metrics
from koord.kube.errors import expecting_kubernetes
from koord.kube.transport import Transport

log = logging.getLogger(__name__)
Obj = TypeVar("Obj", bound=Object)

PAGE_SIZE = 500
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
# A watch asks the API server to end it before this, so one that is silent for as long is stuck.
SILENCE_SECONDS = 630


@dataclass(frozen=True)
class Listing(Generic[Obj]):
    items: list[Obj]
    unreadable_keys: list[str]
    resource_version: str


@dataclass(frozen=True)
class Change(Generic[Obj]):
    """One line of a watch. `item` is None for a deletion, and `key` is too if there is only a new version."""

    resource_version: str
    key: str | None = None
    item: Obj | None = None


class _Meta(Struct, frozen=True, kw_only=True, rename={"token": "continue", "version": "resourceVersion"}):
    name: str = ""
    namespace: str = ""
    version: str = ""
    token: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class _Envelope(Struct, frozen=True, kw_only=True):
    """The little that can be read from any object, list or failure."""

    metadata: _Meta = _Meta()
    items: list[Raw] | None = None
    code: int = 500
    message: str = ""


class _WatchLine(Struct, frozen=True, kw_only=True):
    type: str
    object: Raw


def path_of(kind: Kind, namespace: str = "", name: str = "", subresource: str = "") -> str:
    root = f"/apis/{kind.api_version}" if "/" in kind.api_version else f"/api/{kind.api_version}"
    parts = [*(["namespaces", namespace] if kind.namespaced and namespace else []), kind.plural, name, subresource]
    return "/".join([root, *(quote(part, safe="") for part in parts if part)])


def if_unchanged(resource_version: str) -> Json:
    """A step for a JSON patch, which then raises ConflictError if the object has another version."""
    return {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version}


def _read(raw: Raw, kind: type[Obj]) -> Obj | None:
    try:
        return msgspec.json.decode(raw, type=kind)
    except (ValueError, RecursionError) as error:
        report_unreadable(kind.KIND, _key_of(raw), error)
        return None


def _key_of(raw: Raw) -> str:
    return deep_json.decode(bytes(raw), _Envelope).metadata.key


def report_unreadable(kind: Kind, key: str, error: Exception) -> None:
    metrics.UNREADABLE_OBJECTS.labels(kind.name).inc()
    log.warning("skipping an unreadable object", extra={"kind": kind.name, "key": key, "error": error})


@dataclass(frozen=True)
class Client:
    """With `dry_run`, the API server checks each write and stores nothing."""

    transport: Transport
    timeout: float = 30.0
    dry_run: bool = False
    silence_seconds: float = SILENCE_SECONDS
    may_write: Callable[[], bool] = lambda: True  # Asked at the last moment before each write.

    def get(self, kind: type[Obj], name: str, namespace: str = "") -> Obj | None:
        try:
            return msgspec.json.decode(self.send("GET", path_of(kind.KIND, namespace, name)), type=kind)
        except errors.NotFoundError:
            return None

    def get_whole(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        """With every field, as plain JSON."""
        try:
            return deep_json.whole(self.send("GET", path_of(kind, namespace, name)))
        except errors.NotFoundError:
            return None

    def list_all(self, kind: type[Obj], namespace: str = "", **selection: Any) -> Listing[Obj]:
        """Takes what `pages` does."""
        pages = list(self.pages(kind, namespace, **selection))
        items = [item for page in pages for item in page.items]
        return Listing(items, [key for page in pages for key in page.unreadable_keys], pages[-1].resource_version)

    def list_if_served(self, kind: type[Obj]) -> list[Obj]:
        """For a custom kind, whose CRD may not be there."""
        try:
            return self.list_all(kind).items
        except errors.NotFoundError:
            return []

    def pages(
        self, kind: type[Obj], namespace: str = "", *, fields: str = "", labels: str = "", metadata_only: bool = False
    ) -> Iterator[Listing[Obj]]:
        """At least one. It reads item by item, so that one bad object spoils no list."""
        query = {"fieldSelector": fields, "labelSelector": labels}
        for page in self._pages(kind.KIND, namespace, query, _METADATA_ONLY if metadata_only else None):
            read = [(raw, _read(raw, kind)) for raw in page.items or []]
            unreadable = [_key_of(raw) for raw, item in read if item is None]
            yield Listing([item for _, item in read if item is not None], unreadable, page.metadata.version)

    def each_whole(self, kind: Kind, namespace: str = "", *, fields: str = "") -> Iterator[Json]:
        """Like `get_whole`, for all of a kind. It holds one page at a time."""
        for page in self._pages(kind, namespace, {"fieldSelector": fields}):
            yield from (deep_json.whole(bytes(raw)) for raw in page.items or [])

    def _pages(
        self, kind: Kind, namespace: str, query: dict[str, str], headers: dict[str, str] | None = None
    ) -> Iterator[_Envelope]:
        query = query | {"limit": str(PAGE_SIZE)}
        while True:
            page = deep_json.decode(self.send("GET", path_of(kind, namespace), query, headers=headers), _Envelope)
            yield page
            if not page.metadata.token:
                return
            query["continue"] = page.metadata.token

    def watch(
        self, kind: type[Obj], namespace: str = "", *, since: str, seconds: int, fields: str = ""
    ) -> Iterator[Change[Obj]]:
        """One watch request. It ends after `seconds`, or raises GoneError if `since` is too old."""
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": since,
            "timeoutSeconds": str(seconds),
            "fieldSelector": fields,
        }
        path = path_of(kind.KIND, namespace)
        for text in self.transport.lines(path, query, timeout=self.silence_seconds):
            line = deep_json.decode(text, _WatchLine)
            envelope = deep_json.decode(bytes(line.object), _Envelope)
            meta = envelope.metadata
            if line.type == "ERROR":  # It arrives inside a 200.
                raise errors.for_status(envelope.code, envelope.message)
            if line.type == "DELETED":
                yield Change(meta.version, meta.key)
            elif line.type != "BOOKMARK" and (item := _read(line.object, kind)) is not None:
                yield Change(meta.version, meta.key, item)
            else:
                yield Change(meta.version)

    def create(self, kind: type[Obj], body: Json) -> Obj:
        body = {"apiVersion": kind.KIND.api_version, "kind": kind.KIND.name} | body
        path = path_of(kind.KIND, body["metadata"].get("namespace", ""))
        return msgspec.json.decode(self.send("POST", path, body=body), type=kind)

    def patch(self, target: Obj, patch: Json | list[Json], *, subresource: str = "") -> Obj:
        """A dict is a JSON merge patch, and a list a JSON patch.

        With metadata.resourceVersion in it, it raises ConflictError if the object has changed since.
        """
        style = "json-patch" if isinstance(patch, list) else "merge-patch"
        path = path_of(target.KIND, target.metadata.namespace, target.name, subresource)
        answer = self.send("PATCH", path, body=patch, headers={"Content-Type": f"application/{style}+json"})
        return msgspec.json.decode(answer, type=type(target))

    def delete(self, target: Object, options: Json | None = None) -> None:
        """Deletes this very object, and not a later one of the same name. `options` are DeleteOptions."""
        path = path_of(target.KIND, target.metadata.namespace, target.name)
        body = (
            (options or {})
            | {"preconditions": {"uid": target.metadata.uid}}
            | ({"dryRun": ["All"]} if self.dry_run else {})
        )
        try:
            self.send("DELETE", path, body=body)
        except errors.NotFoundError:
            return

    def evict(self, pod: Pod, *, grace_seconds: int | None = None, options: Json | None = None) -> bool:
        """Whether it was there to evict. Raises ApiError with status 429 while a disruption budget forbids it."""
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.metadata.namespace},
            "deleteOptions": {"gracePeriodSeconds": grace_seconds}
            | (options or {})
            | {"preconditions": {"uid": pod.metadata.uid}},
        }
        with suppress(errors.NotFoundError, errors.ConflictError):  # It has gone, or another has its name.
            self.send("POST", path_of(pod.KIND, pod.metadata.namespace, pod.name, "eviction"), body=body)
            return True
        return False

    def server_version(self) -> str:
        with expecting_kubernetes():
            return str(msgspec.json.decode(self.send("GET", "/version"))["gitVersion"])

    def send(
        self,
        method: str,
        path: str,
        query: dict[str, str] | None = None,
        *,
        body: object = None,
        headers: dict[str, str] | None = None,
    ) -> bytes:
        if method != "GET" and not self.may_write():
            raise errors.KubeError(f"no longer allowed to {method} {path}")
        if self.dry_run and method != "GET":
            query = (query or {}) | {"dryRun": "All"}
            log.info("would write", extra={"method": method, "path": path, "body": body})
        outcome = "ok"
        try:
            return self.transport.request(method, path, query=query, body=body, headers=headers, timeout=self.timeout)
        except errors.KubeError as error:
            outcome = str(error.status) if isinstance(error, errors.ApiError) else "unreachable"
            raise
        finally:
            metrics.API_REQUESTS.labels(method, outcome).inc()
