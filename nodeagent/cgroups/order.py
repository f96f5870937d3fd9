"""The order in which the kernel accepts writes, and in which no limit is looser for a moment."""

from koord.api.cpuset import format_cpuset, parse_cpuset
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import PERIOD, Change, Knob, knob_of, lifts_quota, size_in


def first_step(hierarchy: Hierarchy, change: Change) -> Change:
    """v1 keeps a child's CPUs within its parent's, so a set that moves must pass through the union."""
    if hierarchy.version == 1 and knob_of(change.file) is Knob.CPUS:
        old, new = parse_cpuset(change.old), parse_cpuset(change.new)
        if not new <= old:
            return change._replace(new=format_cpuset(old | new))
    return change


def write_order(change: Change) -> tuple[int, int]:
    """v1 refuses a child above its parent, so loosen from the top down, then tighten from the bottom up.

    A burst may never exceed its quota, so it falls before all that, and rises after. A period grows before its quota
    and shrinks after it, so that no limit is looser for a moment, and so does v1's limit on memory and swap.
    """
    depth, knob = change.file.count("/"), knob_of(change.file)
    try:
        if knob is Knob.CPUS:
            grows = not parse_cpuset(change.new) <= parse_cpuset(change.old)
        else:
            grows = size_in(change.new) > size_in(change.old)
    except ValueError:
        grows = False
    if knob is Knob.IDENTITY_SWITCH:
        return (0 if grows else 5), 0
    if knob in (Knob.COST_QOS, Knob.COST_MODEL):  # A disk takes no weight until it has these.
        return (0 if change.wish else 5), 0
    if change.wish and lifts_quota(change.wish):  # Only once the pod's cpuset limits it instead.
        return 4, depth
    if knob is Knob.CPU_BURST:
        return (4 if grows else 1), 0
    if change.file.endswith(PERIOD) or knob is Knob.SWAP_LIMIT:
        return (1, -depth) if grows else (4, depth)
    return (2, depth) if grows else (3, -depth)
