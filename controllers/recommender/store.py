"""Reading and writing checkpoints, and finding all that the recommender has made."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from controllers.caches.hardware import OURS
from controllers.recommender import checkpoint, metrics
from controllers.recommender.book import Book, Subject
from koord.api import names
from koord.api.meta import Json, Object, ObjectMeta, to_json
from koord.api.recommendation import AckRecommendation, RecommendationCheckpoint
from koord.kube.client import Client, path_of
from koord.kube.errors import ConflictError, NotFoundError
from koord.kube.events import Notice, Recorder

LABELS = {names.MANAGED_BY: names.MANAGER}
_MAX_SET_ASIDE = 512 * 1024  # Characters. With the new data, the object must still fit.


def generated(client: Client) -> list[Object]:
    found: list[Object] = []
    for kind in (AckRecommendation, RecommendationCheckpoint):
        with suppress(NotFoundError):
            for page in client.pages(kind, labels=OURS, metadata_only=True):
                found += (_named(kind, each.key, each.metadata.uid) for each in page.items)
    return found


def _named(kind: type[Object], key: str, uid: str = "") -> Object:
    namespace, _, name = key.partition("/")
    return kind(metadata=ObjectMeta(name=name, namespace=namespace, uid=uid))


def put(client: Client, kind: type[Object], key: str, body: Json, *, exists: bool) -> Object:
    """Creates the object, or lays `body` over it. `exists` is only the better guess."""
    target = _named(kind, key)
    if exists:
        with suppress(NotFoundError):
            return client.patch(target, body)
    metadata = body["metadata"] | {"name": target.name, "namespace": target.metadata.namespace}
    try:
        return client.create(kind, body | {"metadata": metadata})
    except ConflictError:
        return client.patch(target, body)


@dataclass(frozen=True)
class Store:
    client: Client
    events: Recorder
    book: Book
    clock: Callable[[], float]

    def load(self) -> None:
        """Onto the shelf, a page at a time."""
        now = self.clock()
        for page in self.client.pages(RecommendationCheckpoint):
            for each in page.items:
                self.book.shelf[each.key] = subject = Subject(each.key, saved_at=now, shelved_at=now)
                try:
                    subject.histories, subject.selector, subject.imported = checkpoint.decode(
                        each.data, self.book.advisor.scale, now=now
                    )
                except ValueError as error:
                    subject.damage = (each.data, str(error))
                metrics.CHECKPOINTS.labels("unreadable" if subject.damage else "read").inc()

    def save(self, subject: Subject, owner: Object) -> None:
        with self.book.lock:
            data = checkpoint.encode(subject.histories, selector=subject.selector, imported=subject.imported)
            was_urgent, subject.unsaved, subject.urgent = subject.urgent, False, False
        body: Json = {"metadata": {"labels": LABELS, "ownerReferences": [to_json(owner.as_owner())]}, "data": data}
        if subject.damage:
            body["setAside"] = subject.damage[0][:_MAX_SET_ASIDE]
        try:
            put(self.client, RecommendationCheckpoint, subject.checkpoint, body, exists=subject.saved_at is not None)
        except Exception:
            subject.unsaved, subject.urgent = True, subject.urgent or was_urgent
            raise
        subject.saved_at = self.clock()
        metrics.CHECKPOINTS.labels("written").inc()
        if subject.damage:
            message = (
                f"its history of use cannot be read, and starts again: {subject.damage[1][:300]}. "
                f"The old data is in setAside of RecommendationCheckpoint {owner.metadata.uid}"
            )
            self.events.emit(owner, Notice("CheckpointSetAside", message))
            subject.damage = None

    def delete(self, subject: Subject) -> None:
        if subject.saved_at is not None:
            with suppress(NotFoundError):  # Its name is its owner's UID, so no later object has it.
                path = path_of(RecommendationCheckpoint.KIND, *subject.checkpoint.split("/"))
                self.client.send("DELETE", path)
            subject.saved_at, subject.unsaved = None, True
