"""Putting one file back, for the writer and for the guards of cpu.idle."""

import errno

from koord.api.cpuset import format_cpuset
from nodeagent.cgroups import knobs, rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish


def restore(hierarchy: Hierarchy, file: str, original: str) -> None:
    """Writes a first value, and mends what the kernel does on the way. Raises OSError."""
    directory, knob = hierarchy.directory_of(file), knobs.knob_of(file)
    if knob is Knob.BFQ_WEIGHT and original == "default":
        # Taking a disk's row away leaves its weight in force. Setting the default resets, and drops, every row.
        whole, disk = rows.split(file)
        for row in hierarchy.read_file(whole).splitlines():
            if row.partition(" ")[0] != disk:
                hierarchy.write(whole, row)
        return
    try:
        hierarchy.write(file, original)
    except OSError as error:
        if (knob, original, error.errno) != (Knob.CPUS, "", errno.ENOSPC):
            raise
        # A set cannot be emptied while its cgroup has processes. On v2 every CPU means the same, and
        # the parent's might be a narrow set of ours.
        above = "" if hierarchy.version == 2 else directory.rpartition("/")[0]
        hierarchy.write(file, format_cpuset(knobs.effective_cpus(hierarchy, above)))
    if knob is Knob.IDLE and original == "0":
        # That gave the tier the default weight, which is 100 or 512 times the kubelet's.
        least = knobs.spell(hierarchy, Wish(directory, Knob.CPU_REQUEST, 0))
        hierarchy.write(knobs.file_of(hierarchy, directory, Knob.CPU_REQUEST), least)
