"""Files in which a limit that the kubelet has resized cannot be told from ours. Restoring would undo the resize."""

from collections.abc import Iterator
from contextlib import suppress

from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.record import Entry, RestoreRecord
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate

_LIMITS = (Knob.CPU_LIMIT, Knob.MEMORY_LIMIT, Knob.SWAP_LIMIT)


def find(hierarchy: Hierarchy, record: RestoreRecord, snapshot: Snapshot) -> Iterator[tuple[str, Resident]]:
    owners = (Gate.BURST, Gate.LIVE)
    ours = {
        file: each for file, each in record.entries.items() if each.owner in owners and knobs.knob_of(file) in _LIMITS
    }
    residents = {each.directory: each for each in snapshot.residents} if ours else {}
    for file, entry in ours.items():
        directory = hierarchy.directory_of(file)
        if resident := residents.get(directory) or residents.get(directory.rpartition("/")[0]):
            with suppress(OSError, ValueError):
                if _is_the_specs(hierarchy, file, entry, resident):
                    yield file, resident


def _is_the_specs(hierarchy: Hierarchy, file: str, entry: Entry, resident: Resident) -> bool:
    directory = hierarchy.directory_of(file)
    native = resident.native_limit_at(directory)
    if knobs.knob_of(file) is not Knob.CPU_LIMIT:
        specs = knobs.spell(hierarchy, Wish(directory, Knob.MEMORY_LIMIT, native.bytes))
        return entry.is_ours(specs) and not resident.pod.defers_resize and hierarchy.read_file(file) == specs
    period = knobs.period_of(hierarchy, directory)
    if native.millicores not in (knobs.quota_millicores(each, period) for each in entry.values):
        return False
    # Once disowned, what the file holds counts as the kubelet's, so it must not be another value of ours.
    return resident.is_being_resized or knobs.quota_millicores(hierarchy.read_file(file), period) == native.millicores
