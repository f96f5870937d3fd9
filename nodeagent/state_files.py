"""The files that the agent keeps on its node. Each is one JSON document that has its format's version."""

from pathlib import Path

import msgspec

from koord.api.meta import Struct, T


class Versioned(Struct, frozen=True, kw_only=True):
    version: int


def read(path: Path, target: type[T], version: int) -> T:
    """The version is checked first, as another may have other fields. Raises OSError or ValueError."""
    text = path.read_bytes()
    if (found := msgspec.json.decode(text, type=Versioned).version) != version:
        raise ValueError(f"its format is version {found}, and this agent reads {version}")
    return msgspec.json.decode(text, type=target)


def replace(path: Path, document: Versioned | None) -> None:
    """All at once. None removes it. There is no fsync: cgroups do not outlive a crash of the machine either."""
    scratch = path.with_suffix(".tmp")
    if document is None:
        scratch.unlink(missing_ok=True)
        path.unlink(missing_ok=True)
    else:
        scratch.write_bytes(msgspec.json.encode(document))
        scratch.replace(path)
