"""Work beside the control loop: each errand has its own thread, so that none can hold up a round."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from koord.api.nodemetric import Feature
from koord.api.nodeslo import NodeSLO
from koord.runtime.daemon import Daemon
from nodeagent.cgroups.writer import Writer
from nodeagent.facts.node import LocalNode
from nodeagent.facts.snapshot import Snapshot
from nodeagent.options import Options


@dataclass(frozen=True)
class Surroundings:
    daemon: Daemon
    options: Options
    writer: Writer  # For its hierarchy, and for whether the agent acts. Only the control loop writes through it.
    snapshot: Callable[[], Snapshot | None]  # That of the last round.
    node: Callable[[], LocalNode | None]
    slo: Callable[[], NodeSLO | None]
    is_leaving: Callable[[], bool]  # The node is being cleaned up, or the addon removed.


class Errand(Protocol):
    """It is made before the caches are synced."""

    @property
    def features(self) -> list[Feature]: ...

    def run(self, stop: threading.Event) -> None: ...

    def finish(self) -> None:
        """Called once the agent has stopped, when it knows whether that is a removal. `run` may not have returned."""
