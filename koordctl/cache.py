"""The user's cache folder. An entry is built once, and is either whole or absent."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from koordctl.errors import UserError


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "koordinator"


def entry(name: str, version: object, build: Callable[[Path], None]) -> Path:
    """The folder that `build` filled for this `version`, which is anything with a stable repr."""
    target = folder() / f"{name}-{hashlib.sha256(repr(version).encode()).hexdigest()[:12]}"
    if target.is_dir():
        return target
    partial = target.with_suffix(".partial")
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with (folder() / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not target.is_dir():
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir()
                try:
                    build(partial)
                    partial.rename(target)
                finally:
                    shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise UserError(f"cannot fill {target}: {error}; set XDG_CACHE_HOME to a writable folder with room") from None
    return target
