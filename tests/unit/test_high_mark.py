"""How the writer lowers memory.high, on a directory tree."""

import pytest

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.gates import Gate
from tests.builders import GI, MI
from tests.snapshots import write_files


@pytest.fixture
def writer(tmp_path):
    files = {"memory.max": GI, "memory.high": "max", "memory.current": GI, "memory.stat": "inactive_file 0"}
    write_files(tmp_path / "app", files)
    return Writer(Hierarchy(tmp_path, 2), RestoreRecord(tmp_path))


def grant(writer, *wishes, now):
    writer.apply(wishes, lambda _file, _entry: False, now=now)
    return [int(writer.hierarchy.read("app", name)) // MI for name in ("memory.max", "memory.high")]


def test_it_comes_down_in_steps_from_what_the_container_holds(writer):
    wish = Wish("app", Knob.MEMORY_HIGH, 400 * MI, "MemoryQoS")

    assert [grant(writer, wish, now=each)[1] for each in range(4)] == [768, 512, 400, 400]


def test_it_waits_for_a_limit_that_cannot_go_back_yet(writer, tmp_path):
    raised = Wish("app", Knob.MEMORY_LIMIT, 4 * GI, Gate.LIVE), Wish("app", Knob.MEMORY_HIGH, 3500 * MI, "MemoryQoS")
    usual = Wish("app", Knob.MEMORY_HIGH, 900 * MI, "MemoryQoS")
    grant(writer, *raised, now=0)

    write_files(tmp_path / "app", {"memory.current": 3 * GI})
    assert [grant(writer, usual, now=each) for each in (1, 2)] == [[4096, 3500]] * 2

    write_files(tmp_path / "app", {"memory.current": 500 * MI})
    assert grant(writer, usual, now=3) == [1024, 900]
