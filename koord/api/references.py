"""Small types that several custom kinds share."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from koord.api.meta import Struct

Time = Annotated[datetime, Meta(tz=True)]


def stored_default(value: object) -> Any:
    """Field metadata for a default that the API server fills in, and not only our decoder."""
    return Meta(extra_json_schema={"x-default": value})


class ObjectReference(Struct, frozen=True, kw_only=True):
    api_version: str = ""
    """Its group and version, such as v1."""
    kind: str = ""
    """Its kind, such as Pod."""
    namespace: str = ""
    """Its namespace."""
    name: str = ""
    """Its name."""
    uid: str = ""
    """Its UID, which tells it from a later object of that name."""
    resource_version: str = ""
    """No effect."""
    field_path: str = ""
    """No effect."""


class Condition(Struct, frozen=True, kw_only=True):
    type: str = ""
    """What it is about."""
    status: str = ""
    """True or False."""
    reason: str = ""
    """A code for the cause."""
    message: str = ""
    """The cause, in words."""
    last_probe_time: Time | None = None
    """When it last changed in any way. Not set in a Device."""
    last_transition_time: Time | None = None
    """Since when it has had this status."""
