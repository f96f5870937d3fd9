"""The restore record: what each cgroup file held before we wrote it. It lives on the host."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from koord.api.meta import Struct
from nodeagent.cgroups.knobs import Change

log = logging.getLogger(__name__)

FILE_NAME = "restore.json"
FORMAT_VERSION = 1


class Entry(Struct, frozen=True, kw_only=True):
    original: str
    written: str
    earlier: str = ""  # What we wrote before. It is still there if the last write failed.

    def is_ours(self, value: str) -> bool:
        return value in (self.written, self.earlier)


class _Header(Struct, frozen=True, kw_only=True):
    version: int


class _Document(_Header, frozen=True, kw_only=True):
    files: dict[str, Entry] = {}  # By path below the cgroup root.


class RestoreRecord:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.entries: dict[str, Entry] = {}
        self._unreadable = False
        try:
            text = self.path.read_bytes()
            if (version := msgspec.json.decode(text, type=_Header).version) != FORMAT_VERSION:
                raise ValueError(f"its format is version {version}, and this agent reads {FORMAT_VERSION}")
            self.entries = msgspec.json.decode(text, type=_Document).files
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("cannot read the restore record", extra={"path": self.path, "error": error})
            self._unreadable = True

    def note(self, changes: Iterable[Change]) -> None:
        """Call it before writing. Raises OSError, and then nothing may be written."""
        entries = dict(self.entries)
        for change in changes:
            known = entries.get(change.file)
            if known and known.is_ours(change.old):
                entries[change.file] = Entry(original=known.original, written=change.new, earlier=change.old)
            else:  # It came from the kubelet or the runtime, and is now the value to restore.
                entries[change.file] = Entry(original=change.old, written=change.new)
        self._save(entries)

    def keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        self._save({file: entry for file, entry in self.entries.items() if is_wanted(file)})

    def _save(self, entries: dict[str, Entry]) -> None:
        if entries == self.entries:
            return
        if self._unreadable:  # Set it aside for a person, or a later version, to read.
            self.path.replace(self.path.with_suffix(".unreadable"))
            self._unreadable = False
        if entries:
            # No fsync: cgroups do not outlive a crash of the machine either.
            scratch = self.path.with_suffix(".tmp")
            scratch.write_bytes(msgspec.json.encode(_Document(version=FORMAT_VERSION, files=entries)))
            scratch.replace(self.path)
        else:
            self.path.unlink(missing_ok=True)
        self.entries = entries
