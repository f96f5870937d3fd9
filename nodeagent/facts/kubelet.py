"""What the kubelet's folder says of its CPU and topology policies."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml
from msgspec import field as renamed

from koord.api.cpuset import parse_cpuset
from koord.api.meta import Struct, convert, decode
from koord.api.topology import FULL_CORES_OPTION, STATIC_POLICY

STATE_FILE, CONFIG_FILE = "cpu_manager_state", "config.yaml"
_MAX_BYTES = 2**22
_TOPOLOGY_POLICIES = {"single-numa-node": "SingleNUMANode", "restricted": "Restricted", "best-effort": "BestEffort"}


class _State(Struct, frozen=True, kw_only=True):
    policy_name: str
    entries: dict[str, dict[str, str]] = {}


class _Config(Struct, frozen=True, kw_only=True):
    cpu_manager_policy_options: dict[str, str | bool] = {}
    reserved: str | int = renamed(default="", name="reservedSystemCPUs")
    topology_manager_policy: str = ""
    topology_manager_scope: str = ""


@dataclass(frozen=True)
class Kubelet:
    policy: str = ""  # Empty if it is not known.
    pinned: dict[str, frozenset[int]] = field(default_factory=dict)  # By the UID that it uses.
    options: dict[str, str] = field(default_factory=dict)
    reserved_cpus: frozenset[int] = frozenset()
    topology_policy: str = "None"  # As a NodeResourceTopology spells it.
    problem: str = ""

    def has_option(self, name: str) -> bool:
        return self.policy == STATIC_POLICY and self.options.get(name) == "true"

    @property
    def wants_full_cores(self) -> bool:
        return self.has_option(FULL_CORES_OPTION)


UNKNOWN = Kubelet()


class KubeletFiles:
    """Reads them again only when they change. Any thread may call it."""

    def __init__(self, folder: Path | None) -> None:
        self._files = [folder / STATE_FILE, folder / CONFIG_FILE] if folder else []
        self._last: tuple[object, Kubelet] = ([], UNKNOWN)

    def read(self) -> Kubelet:
        last = self._last
        if (stamps := [_stamp(each) for each in self._files]) != last[0]:
            last = self._last = stamps, _read(*self._files)
        return last[1]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    try:
        found = file.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def _read(state_file: Path, config_file: Path) -> Kubelet:
    try:
        state = decode(_bytes(state_file), _State)
        pinned = {uid: parse_cpuset(",".join(filter(None, its.values()))) for uid, its in state.entries.items()}
    except (OSError, ValueError) as error:
        return Kubelet(problem=f"the kubelet's policy is inferred, as {STATE_FILE} cannot be read: {_cause(error)}")
    try:
        config = convert(yaml.safe_load(_bytes(config_file)) or {}, _Config)
        reserved = parse_cpuset(str(config.reserved))
    except FileNotFoundError:  # That is where kubeadm keeps it. Others may not.
        return Kubelet(state.policy_name, pinned)
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        return Kubelet(state.policy_name, pinned, problem=f"the kubelet's {CONFIG_FILE} is ignored: {_cause(error)}")
    topology = _TOPOLOGY_POLICIES.get(config.topology_manager_policy)
    level = "PodLevel" if config.topology_manager_scope == "pod" else "ContainerLevel"
    options = {name: str(value).lower() for name, value in config.cpu_manager_policy_options.items()}
    return Kubelet(state.policy_name, pinned, options, reserved, topology + level if topology else "None")


def _bytes(file: Path) -> bytes:
    with file.open("rb") as opened:
        if len(found := opened.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise ValueError(f"it is over {_MAX_BYTES} bytes long")
    return found


def _cause(error: Exception) -> str:
    """A YAML error quotes the file, which is not for everyone who can read Events."""
    if isinstance(error, yaml.YAMLError):
        return "it is not YAML"
    return (error.strerror if isinstance(error, OSError) else None) or str(error)[:200]
