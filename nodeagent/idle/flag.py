"""Clearing cpu.idle without waiting for the writer, which may be stuck or dead."""

import logging
from collections.abc import Mapping

from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import Entry
from nodeagent.cgroups.restoring import restore

log = logging.getLogger(__name__)

# The agent sends the kubelet's host and port, and the guard answers with one of these.
SOCKET_NAME = "guard.sock"
KUBELET_ANSWERS, KUBELET_SILENT = b"1", b"0"
BEAT_SECONDS = 0.25
PATIENCE_SECONDS = 1.5


def clear(hierarchy: Hierarchy, recorded: Mapping[str, Entry], why: str) -> None:
    """Only a flag that the agent set. Its entry stays in the record, for the writer to drop."""
    for file, entry in recorded.items():
        if knobs.knob_of(file) is Knob.IDLE:
            try:
                if entry.is_ours(hierarchy.read_file(file)):
                    restore(hierarchy, file, entry.original)
                    log.warning("cleared cpu.idle", extra={"file": file, "cause": why})
            except OSError as error:
                log.error("cannot clear cpu.idle", extra={"file": file, "error": error})
