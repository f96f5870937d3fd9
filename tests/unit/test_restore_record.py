import json

import pytest

from nodeagent.cgroups.knobs import Change, Knob, Wish
from nodeagent.cgroups.record import Entry, RestoreRecord


def change(old, new):
    return [Change(Wish("pod", Knob.CPU_LIMIT, 1), "cpu/pod/cpu.cfs_quota_us", old, new)]


def test_version_1_opens(tmp_path):
    (tmp_path / "restore.json").write_text(
        '{"version":1,"files":{"a/cpu.max":{"original":"max 100000","written":"1000 100000"}}}'
    )

    assert RestoreRecord(tmp_path).entries == {"a/cpu.max": Entry(original="max 100000", written="1000 100000")}


@pytest.mark.parametrize(("found", "original"), [("1000", "-1"), ("5000", "5000")], ids=["ours", "another's"])
def test_the_original_is_the_last_value_that_was_not_ours(tmp_path, found, original):
    RestoreRecord(tmp_path).note(change("-1", "1000"))

    RestoreRecord(tmp_path).note(change(found, "2000"))

    assert [(each.original, each.written) for each in RestoreRecord(tmp_path).entries.values()] == [(original, "2000")]


def test_a_write_that_failed_does_not_make_our_value_the_original(tmp_path):
    for old, new in (("-1", "1000"), ("1000", "500"), ("1000", "500")):
        RestoreRecord(tmp_path).note(change(old, new))

    assert [each.original for each in RestoreRecord(tmp_path).entries.values()] == ["-1"]


def test_an_empty_record_leaves_no_file(tmp_path):
    record = RestoreRecord(tmp_path)
    record.note(change("-1", "1000"))

    record.keep_only(lambda file: False)

    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("text", ["{", '{"version": 2, "files": []}'])
def test_a_record_that_cannot_be_read_is_set_aside(tmp_path, text):
    (tmp_path / "restore.json").write_text(text)

    RestoreRecord(tmp_path).note(change("-1", "1000"))

    assert (tmp_path / "restore.unreadable").read_text() == text
    assert json.loads((tmp_path / "restore.json").read_text())["version"] == 1
