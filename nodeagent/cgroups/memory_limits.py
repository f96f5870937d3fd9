"""Lowering a cgroup's memory limit and high mark without killing its processes, or blocking the writer."""

from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Change, Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.gates import Gate
from nodeagent.usage import counters

_HIGH_STEP_BYTES = 2**28


def would_kill(hierarchy: Hierarchy, record: RestoreRecord, change: Change) -> bool:
    """v2 grants a memory limit below use by killing. A live change does not, and nor does its undoing."""
    # Only a live change moves a limit that is already ours. A batch pod's first limit is set come what may.
    is_ours = record.first_value(change.file, change.old) != change.old
    is_live = is_ours or (change.wish and change.wish.owner == Gate.LIVE)
    if not is_live or knobs.knob_of(change.file) is not Knob.MEMORY_LIMIT:
        return False
    try:
        limit, directory = knobs.size_in(change.new), hierarchy.directory_of(change.file)
        return limit < knobs.size_in(change.old) and limit < counters.working_set(hierarchy, directory)
    except (OSError, ValueError):
        return False


def eased(hierarchy: Hierarchy, change: Change) -> Change:
    """The kernel reclaims down to a new high mark before the write returns, so that comes down a step a round."""
    if change.wish is None or change.wish.knob is not Knob.MEMORY_HIGH:
        return change
    try:
        level = min(knobs.size_in(change.old), counters.memory_held(hierarchy, change.wish.directory))
    except (OSError, ValueError):
        return change
    step = knobs.spell(hierarchy, change.wish._replace(amount=int(level) - _HIGH_STEP_BYTES))
    return change._replace(new=max(change.new, step, key=knobs.size_in))
