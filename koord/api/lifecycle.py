"""Where the addon is in its life, as its ConfigMap koordinator-lifecycle tells the components."""

from dataclasses import dataclass
from enum import StrEnum

import msgspec

from koord.api.core import ConfigMap
from koord.api.meta import Struct, decode

NAME = "koordinator-lifecycle"
PURGE_GUARD = "koordinator-purge-guard"
FINALIZER = "koordinator.sh/cleanup"
REQUEST_ANNOTATION = "koordinator.sh/cleanup"


class Phase(StrEnum):
    ABSENT = "Absent"  # Not enabled yet, or disabled already.
    ACTIVE = "Active"
    PAUSED = "Paused"  # By `koordctl cleanup`, which does the work itself.
    REMOVING = "Removing"  # The addon, or its manager, is on its way out.


class CleanupRequest(Struct, frozen=True, kw_only=True):
    version: int
    id: str
    force: bool = False  # Lift even the limits of batch pods that still run.

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


@dataclass(frozen=True)
class Lifecycle:
    phase: Phase
    request: CleanupRequest | None = None

    @classmethod
    def of(cls, marker: ConfigMap | None) -> "Lifecycle":
        if marker is None:
            return cls(Phase.ABSENT)
        request = None
        if (text := marker.metadata.annotations.get(REQUEST_ANNOTATION)) is not None:
            try:
                request = decode(text, CleanupRequest)
            except ValueError:  # Someone asked for something, so pause, but lift nothing.
                request = CleanupRequest(version=1, id="unreadable")
        if marker.metadata.deletion_timestamp or marker.data.get("manager") == "false":
            return cls(Phase.REMOVING, request)
        return cls(Phase.PAUSED if request else Phase.ACTIVE, request)
