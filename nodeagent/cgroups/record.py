"""The restore record: what each cgroup file held before we wrote it. It lives on the host."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

from koord.api.meta import Struct
from nodeagent import state_files
from nodeagent.cgroups.knobs import Change
from nodeagent.gates import Gate

log = logging.getLogger(__name__)

FILE_NAME = "restore.json"
FORMAT_VERSION = 1


class Entry(Struct, frozen=True, kw_only=True):
    original: str
    written: str
    earlier: str = ""  # What we wrote before. It is still there if the last write failed.
    owner: str = Gate.BATCH_RESOURCE.value

    @property
    def values(self) -> tuple[str, ...]:
        return (self.written, self.earlier) if self.earlier else (self.written,)

    def is_ours(self, value: str | None) -> bool:
        return value in self.values


class _Document(state_files.Versioned, frozen=True, kw_only=True):
    files: dict[str, Entry] = {}  # By path below the cgroup root.


class RestoreRecord:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self.entries: dict[str, Entry] = {}
        self._unreadable = False
        try:
            self.entries = state_files.read(self.path, _Document, FORMAT_VERSION).files
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            log.warning("cannot read the restore record", extra={"path": self.path, "error": error})
            self._unreadable = True

    def note(self, changes: Iterable[Change]) -> None:
        """Call it before writing. Raises OSError, and then nothing may be written."""
        noted = {}
        for wish, file, old, new in changes:
            if wish is not None:
                first = self.first_value(file, old)
                earlier = old if first != old else ""
                noted[file] = Entry(original=first, written=new, earlier=earlier, owner=str(wish.owner))
        self.add(noted)

    def first_value(self, file: str, current: str) -> str:
        """A value that is not ours came from the kubelet, the runtime or a person, and is the one to restore."""
        known = self.entries.get(file)
        return known.original if known and known.is_ours(current) else current

    def add(self, entries: dict[str, Entry]) -> None:
        if entries:
            self._save(self.entries | entries)

    def keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        self._save({file: entry for file, entry in self.entries.items() if is_wanted(file)})

    def _save(self, entries: dict[str, Entry]) -> None:
        if entries == self.entries:
            return
        if self._unreadable:  # Set it aside for a person, or a later version, to read.
            self.path.replace(self.path.with_suffix(".unreadable"))
            self._unreadable = False
        state_files.replace(self.path, _Document(version=FORMAT_VERSION, files=entries) if entries else None)
        self.entries = entries
