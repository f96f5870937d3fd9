"""The base of every API type.

Types are slim: they hold the fields that we read, and drop the rest. Never write one back whole; patch.
In a custom kind, the string under a field is what `kubectl explain` and the reference say of it (`make generate`).
"""

from datetime import datetime
from typing import Any, ClassVar, NamedTuple, TypeVar

import msgspec

Json = dict[str, Any]
T = TypeVar("T")


class Struct(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """An immutable value whose JSON keys are its field names in camel case."""


class Kind(NamedTuple):
    api_version: str
    name: str
    plural: str
    namespaced: bool
    short_names: tuple[str, ...] = ()


class OwnerReference(Struct, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class ObjectMeta(Struct, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None


class FieldManager(Struct, frozen=True, kw_only=True):
    manager: str = ""
    subresource: str = ""
    time: datetime | None = None


class DatedMeta(ObjectMeta, frozen=True, kw_only=True):
    """With who wrote the object, and when. That is too much to keep for the kinds that are many."""

    managed_fields: tuple[FieldManager, ...] = ()

    def edited_at(self) -> datetime | None:
        """The last change to anything but the status, its creation included."""
        edits = (each.time for each in self.managed_fields if not each.subresource)
        return max(filter(None, (self.creation_timestamp, *edits)), default=None)


class Object(Struct, frozen=True, kw_only=True):
    KIND: ClassVar[Kind]

    metadata: ObjectMeta = ObjectMeta()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def key(self) -> str:
        """namespace/name, or the name alone for a cluster-scoped object."""
        return f"{self.metadata.namespace}/{self.name}" if self.KIND.namespaced else self.name

    def as_owner(self) -> OwnerReference:
        return OwnerReference(
            api_version=self.KIND.api_version, kind=self.KIND.name, name=self.name, uid=self.metadata.uid
        )


def without_nulls(value: Any) -> Any:
    """A copy in which null means absent, as it does to Kubernetes."""
    if isinstance(value, dict):
        return {key: _field_without_nulls(key, item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def _field_without_nulls(key: str, value: Any) -> Any:
    if key == "patch":  # There null deletes.
        return value
    if key == "matchLabels" and isinstance(value, dict):  # To drop a label would widen the selector.
        return {label: "" if wanted is None else wanted for label, wanted in value.items()}
    return without_nulls(value)


def is_shallow(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    items = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(item, levels - 1) for item in items)


def convert(raw: Any, target: type[T]) -> T:
    """Typed view of decoded JSON. Raises msgspec.ValidationError, a ValueError that names the field."""
    try:
        return msgspec.convert(raw, target)
    except msgspec.ValidationError:
        return msgspec.convert(without_nulls(raw), target)


def decode(text: str | bytes, target: type[T]) -> T:
    """Like `convert`, from JSON text that a person may have written. Raises ValueError."""
    try:
        return convert(msgspec.json.decode(text), target)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def to_json(value: msgspec.Struct) -> Json:
    result: Json = msgspec.json.decode(msgspec.json.encode(value))
    return result
