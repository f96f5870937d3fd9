"""Small types that several custom kinds share."""

from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from koord.api.meta import Struct

Time = Annotated[datetime, Meta(tz=True)]


def stored_default(value: object, description: str) -> Any:
    """Field metadata for a default that the API server fills in, and not only our decoder."""
    return Meta(description=description, extra_json_schema={"x-default": value})


class ObjectReference(Struct, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    field_path: str = ""


class Condition(Struct, frozen=True, kw_only=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_probe_time: Time | None = None
    last_transition_time: Time | None = None
