"""An image layer with the running Python and our libraries, so that nodes run exactly what is installed here."""

import os
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from koordctl import cache, terminal
from koordctl.sandbox.images import SITE, Image, add_file

_LAYER_NAME = "layer.tar"
_LIBRARY_PATH_NAME = "library-path"
_FORMAT = 1
_COMMAND_LINE_ONLY = ("packaging", "py-rattler", "rich", "typer")
_UNUSED = re.compile(r"site-packages|dist-packages|tests?|idlelib|_?tkinter.*|turtledemo|config-3.*|.*\.opt-\d\.pyc")


def interpreter() -> Path:
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def cached() -> Path:
    """The folder to pass to `image`."""
    libraries = _libraries()
    versions = sorted((name, each.version) for name, each in libraries.items())

    def build(target: Path) -> None:
        with terminal.step("Packing this Python for the nodes (once)"):
            _write(target, libraries.values())

    return cache.entry("python", (_FORMAT, str(interpreter()), sys.version, versions), build)


def image(folder: Path, base: Image) -> Image:
    library_path = (folder / _LIBRARY_PATH_NAME).read_text()
    return Image([], [*base.layers, folder / _LAYER_NAME], [*base.environment, f"LD_LIBRARY_PATH={library_path}"])


def _libraries() -> dict[str, metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    waiting = [metadata.distribution("koordinator")]
    while waiting:
        for needed in map(Requirement, waiting.pop().requires or ()):
            if needed.name not in _COMMAND_LINE_ONLY and (not needed.marker or needed.marker.evaluate({"extra": ""})):
                distribution = metadata.distribution(needed.name)
                if found.setdefault(distribution.name, distribution) is distribution:
                    waiting.append(distribution)
    return found


def _write(target: Path, libraries: Iterable[metadata.Distribution]) -> None:
    standard = Path(sysconfig.get_path("stdlib")).resolve()
    files = {str(path): path for path in (interpreter(), *_walk(standard))}
    for distribution in libraries:
        for name in distribution.files or ():
            if ".." not in name.parts and (path := Path(str(name.locate()))).is_file():
                files[f"{SITE}/{name}"] = path
    programs = [path for path in files.values() if path == interpreter() or ".so" in path.suffixes]
    packed = {str(path.resolve()) for path in programs}
    shared = sorted(path for path in _shared_libraries(programs) if os.path.realpath(path) not in packed)
    files |= {path: Path(path) for path in shared}
    with tarfile.open(target / _LAYER_NAME, "w", format=tarfile.GNU_FORMAT) as layer:
        for inside, path in files.items():
            add_file(layer, inside, path)
    (target / _LIBRARY_PATH_NAME).write_text(":".join(sorted({str(Path(path).parent) for path in shared})))


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not _UNUSED.fullmatch(path.name):
            yield from _walk(path) if path.is_dir() else [path] if path.is_file() else []


def _shared_libraries(programs: list[Path]) -> set[str]:
    listing = subprocess.run(["ldd", *map(str, programs)], capture_output=True, text=True, check=False).stdout
    return {os.path.normpath(path) for path in re.findall(r"^\s+(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE)}
