"""What the sandbox's processes tell each other."""

import sys
from typing import Any

import msgspec

from koord.api.meta import Json, Struct

KUBERNETES_VERSION = "1.34.3"
# By minor version: the usual one, and the oldest that is supported.
KUBERNETES_VERSIONS = {"1.34": KUBERNETES_VERSION, "1.25": "1.25.3"}
MAX_NODES = 16


class Vela(Struct, frozen=True, kw_only=True):
    command: str
    core: str
    chart: str  # Empty if it was not found.


class Plan(Struct, frozen=True, kw_only=True):
    """The first line on the lifeline."""

    nodes: int
    real_nodes: bool
    timeout_seconds: int
    objects: list[Json]  # The rendered addon, or nothing.
    arguments: list[str]  # What it was rendered with.
    vela: Vela | None
    cache: str
    # These are below the cache.
    kubernetes_bin: str
    debian_root: str = ""
    python_layer: str = ""
    # Where to keep logs, or nothing.
    logs: str = ""
    audit_log: str = ""  # Likewise.
    kubernetes_version: str = KUBERNETES_VERSION
    # The keeper adds these.
    state: str = ""
    cgroup: dict[str, str] = {}  # See cgroups.Group.


class Progress(Struct, frozen=True, kw_only=True, tag=True):
    title: str


class Namespaces(Struct, frozen=True, kw_only=True, tag=True):
    pid: int  # A process whose namespaces the command must join.


class Ready(Struct, frozen=True, kw_only=True, tag=True):
    environment: dict[str, str]
    bin: str


class Failed(Struct, frozen=True, kw_only=True, tag=True):
    cause: str


Message = Progress | Namespaces | Ready | Failed


def send(message: Message) -> None:
    try:
        sys.stdout.buffer.write(line(message))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        pass  # The session has gone, and the lifeline says so too.


def line(value: Any) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def receive_plan() -> Plan:
    text = sys.stdin.buffer.readline()
    if not text.endswith(b"\n"):
        sys.exit(0)
    return msgspec.json.decode(text, type=Plan)


def python_module(name: str) -> list[str]:
    """-P keeps a folder such as ./webhook in the user's working directory from shadowing ours."""
    return [sys.executable, "-P", "-m", name]
