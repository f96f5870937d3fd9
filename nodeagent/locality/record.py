"""When each pod's memory was last moved, so that a restart of the agent repeats neither a move nor an Event."""

import logging
from pathlib import Path

from koord.api.meta import Struct
from nodeagent import state_files

log = logging.getLogger(__name__)

FILE_NAME = "locality.json"
FORMAT_VERSION = 1


class Visit(Struct, frozen=True, kw_only=True):
    at: float  # Monotonic time, which like the record lasts until a reboot.
    seconds: float = 0
    placement: str = ""  # Empty until the run has ended, and once the pod no longer asks.
    is_unfinished: bool = False
    told_results: str = ""  # These two are what its last Event said.
    told_percent: float | None = None


class _Document(state_files.Versioned, frozen=True, kw_only=True):
    pods: dict[str, Visit] = {}  # By UID.


def load(folder: Path, *, now: float) -> dict[str, Visit]:
    """Without it, each pod is merely visited once more."""
    try:
        document = state_files.read(folder / FILE_NAME, _Document, FORMAT_VERSION)
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        log.warning("cannot read whose memory was moved", extra={"path": folder / FILE_NAME, "error": error})
        return {}
    return {uid: each for uid, each in document.pods.items() if each.at <= now}


def save(folder: Path, visits: dict[str, Visit]) -> None:
    """Raises OSError."""
    state_files.replace(folder / FILE_NAME, _Document(version=FORMAT_VERSION, pods=visits) if visits else None)
