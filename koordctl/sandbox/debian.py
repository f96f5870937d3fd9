"""Debian packages, unpacked into the cache folder. Nothing is installed, and apt's own state is left alone."""

import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from koordctl import cache, terminal
from koordctl.errors import UserError

NODE_PACKAGES = (
    "busybox-static",
    "conntrack",
    "containerd",
    "containernetworking-plugins",
    "iproute2",
    "iptables",
    "runc",
)
_BIN_FOLDERS = ("links", "usr/sbin", "usr/bin", "sbin", "bin")
# Installing the package would make these, through the alternatives system.
_IPTABLES = [f"{family}tables{action}" for family in ("ip", "ip6") for action in ("", "-save", "-restore")]


def unpack(name: str, packages: Sequence[str]) -> Path:
    """A root folder with these packages, and with whatever they need that this machine lacks."""

    def build(target: Path) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
            raise UserError("real nodes need apt-get, to fetch containerd; use Debian or Ubuntu, or --simulate-nodes")
        with terminal.step(f"Fetching {name} with apt-get (once)"):
            apt = target / "apt"
            for folder in ("lists/partial", "archives/partial"):
                (apt / folder).mkdir(parents=True)
            _apt(apt, "update")
            _apt(apt, "install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", *packages)
            for archive in sorted((apt / "archives").glob("*.deb")):
                _run("dpkg-deb", "--extract", str(archive), str(target))
            shutil.rmtree(apt)
        (target / "links").mkdir()
        if (target / "usr/sbin/xtables-nft-multi").exists():
            for program in _IPTABLES:
                (target / "links" / program).symlink_to("../usr/sbin/xtables-nft-multi")

    release = platform.freedesktop_os_release() if Path("/etc/os-release").exists() else {}
    return cache.entry(name, (sorted(packages), release.get("ID"), release.get("VERSION_ID")), build)


def environment(root: Path) -> dict[str, str]:
    """What lets the programs below `root` run from there."""
    libraries = [path for lib in ("usr/lib", "lib") for path in root.glob(f"{lib}/*-linux-gnu*")]
    return {
        "PATH": ":".join([*(str(root / folder) for folder in _BIN_FOLDERS), "/usr/sbin:/usr/bin:/sbin:/bin"]),
        "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
        "XTABLES_LIBDIR": ":".join(str(path / "xtables") for path in libraries),
    }


def program(root: Path, name: str) -> Path:
    if found := next((path for folder in _BIN_FOLDERS if (path := root / folder / name).exists()), None):
        return found
    raise UserError(f"{name} is missing from {root}; delete that folder to have it fetched again")


def _apt(state: Path, *arguments: str) -> None:
    # The machine's hooks may clean or write its own folders, so they are switched off.
    hooks = ("APT::Update::Pre-Invoke", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success")
    settings = state / "apt.conf"
    settings.write_text("".join(f"#clear {hook};\n" for hook in hooks))
    options = {
        "Dir::State::Lists": state / "lists",
        "Dir::State::extended_states": state / "extended_states",
        "Dir::Cache": state,
        "Dir::Cache::Archives": state / "archives",
        "Dir::Log": state,
        "Debug::NoLocking": "true",
        "Acquire::Languages": "none",
        "Acquire::Retries": "3",
    }
    flags = [part for key, value in options.items() for part in ("-o", f"{key}={value}")]
    _run("apt-get", "-qq", "-c", str(settings), *flags, *arguments)


def _run(*command: str) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        cause = (done.stderr.strip().splitlines() or ["no message"])[-1]
        raise UserError(f"{command[0]} failed; check the network and apt's sources: {cause}")
