"""The nodes' container images, written as one archive. No registry and no image builder is involved."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from koord import __version__

SITE = "/opt/koordinator"
BUSYBOX = "sandbox/busybox:1"
SCHEDULER = "sandbox/kube-scheduler:1"
KOORDINATOR = f"localhost/koordinator:{__version__}"

_DAEMON_PACKAGES = ("certs", "controllers", "koord", "nodeagent", "scheduler", "webhook")
_PATH = "PATH=/usr/local/bin:/bin"


@dataclass(frozen=True)
class Image:
    tags: Sequence[str]
    layers: Sequence[Path]
    environment: Sequence[str] = (_PATH,)
    command: Sequence[str] = ()


def daemon_modules() -> dict[str, str]:
    """The module behind each daemon's command."""
    scripts = metadata.distribution("koordinator").entry_points
    return {script.name: script.module for script in scripts if script.module.split(".")[0] in _DAEMON_PACKAGES}


def add_file(archive: tarfile.TarFile, name: str, content: Path | bytes) -> None:
    """Owned by root and readable by all. The time is kept, since Python checks it against cached bytecode."""
    info = tarfile.TarInfo(name.lstrip("/"))
    if isinstance(content, bytes):
        info.size, info.mode = len(content), 0o755
        archive.addfile(info, io.BytesIO(content))
        return
    status = content.stat()
    info.size, info.mtime, info.mode = (
        status.st_size,
        int(status.st_mtime),
        0o755 if status.st_mode & 0o100 else 0o644,
    )
    with content.open("rb") as file:
        archive.addfile(info, file)


def layer_of(path: Path, files: Mapping[str, Path | bytes], links: Mapping[str, str] | None = None) -> Path:
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as layer:
        scratch = tarfile.TarInfo("tmp")
        scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
        layer.addfile(scratch)
        for name, content in files.items():
            add_file(layer, name, content)
        for name, target in (links or {}).items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            layer.addfile(link)
    return path


def busybox_image(folder: Path, busybox: Path) -> Image:
    """It is the pause image too. Its second tag lets the examples run here unchanged."""
    applets = subprocess.run([busybox, "--list"], capture_output=True, text=True, check=True).stdout.split()
    links = {f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"}
    layer = layer_of(folder / "busybox.tar", {"bin/busybox": busybox}, links)
    return Image([BUSYBOX, "busybox:1"], [layer], command=["sleep", "1000000"])


def scheduler_image(folder: Path, base: Image, program: Path) -> Image:
    """`base` has the dynamic loader, which conda-forge's build needs."""
    layer = layer_of(folder / "scheduler.tar", {"usr/local/bin/kube-scheduler": program})
    return Image([SCHEDULER], [*base.layers, layer])


def koordinator_image(folder: Path, base: Image, python: Path) -> Image:
    """`base` has the interpreter `python`, and our libraries in SITE."""
    source = Path(__file__).resolve().parents[2]
    files: dict[str, Path | bytes] = {
        f"{SITE}/{path.relative_to(source)}": path
        for package in _DAEMON_PACKAGES
        for path in sorted((source / package).rglob("*"))
        if path.is_file()
    }
    for command, module in daemon_modules().items():
        files[f"usr/local/bin/{command}"] = f"#!{python}\nfrom {module} import main\nmain()\n".encode()
    layers = [*base.layers, layer_of(folder / "koordinator.tar", files)]
    return Image([KOORDINATOR], layers, [*base.environment, f"PYTHONPATH={SITE}"])


def write_archive(path: Path, images: Sequence[Image]) -> None:
    """In the format of `docker save`, which containerd and buildah both read."""
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    digests: dict[Path, str] = {}
    manifest = []
    with tarfile.open(path, "w", copybufsize=2**20) as archive:  # type: ignore[call-overload]
        for layer in dict.fromkeys(layer for image in images for layer in image.layers):
            with layer.open("rb") as file:
                digests[layer] = hashlib.file_digest(file, "sha256").hexdigest()
            add_file(archive, f"{digests[layer]}.tar", layer)
        for image in images:
            config = {
                "architecture": architecture,
                "os": "linux",
                "config": {"Env": image.environment, "Cmd": image.command},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digests[layer]}" for layer in image.layers]},
            }
            text = json.dumps(config).encode()
            name = f"{hashlib.sha256(text).hexdigest()}.json"
            add_file(archive, name, text)
            layers = [f"{digests[layer]}.tar" for layer in image.layers]
            manifest.append({"Config": name, "RepoTags": image.tags, "Layers": layers})
        add_file(archive, "manifest.json", json.dumps(manifest).encode())
