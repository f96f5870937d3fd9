"""All that a strategy may know."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from koord.api.nodeslo import HostApplication
from koord.config.live import Request
from nodeagent.cgroups.discovery import Layout
from nodeagent.facts.cache import CacheHardware
from nodeagent.facts.disks import Disks
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.kubelet import UNKNOWN, Kubelet
from nodeagent.facts.node import NodeFacts
from nodeagent.facts.overrides import Override
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.topology import Cpu
from nodeagent.usage.meter import Use

FRESH_SECONDS = 2.5
_UNPROBED = CacheHardware(problem="it has not been probed yet")


class Moment(NamedTuple):
    """The CPU figures of one tick, in millicores, for the strategies that go by a mean."""

    at: float
    node: float
    shared_pool: float = 0  # What pods labelled LSE, LSR or BE do not use.
    batch: float = 0  # The BestEffort tier's use.
    batch_request: float = 0
    batch_limit: float = 0  # What the tier's CPUs and quota really allow.


class Bandwidth(NamedTuple):
    """One cgroup's CFS quota, in millicores."""

    first: int  # Before we wrote it. Zero if it was unlimited.
    current: int
    is_throttled: bool = False
    used: float | None = None


@dataclass(frozen=True)
class Snapshot:
    at: float  # Monotonic time.
    kernel: Kernel
    node: NodeFacts
    settings: Settings
    layout: Layout
    residents: tuple[Resident, ...]
    use: Use | None = None  # None without fresh measurements.
    recent: tuple[Moment, ...] = ()  # The oldest first.
    cpus: tuple[Cpu, ...] = ()  # Those that the BestEffort tier would have without us.
    bandwidths: dict[str, Bandwidth] = field(default_factory=dict)  # By directory, for limited cgroups that may burst.
    all_cpus: frozenset[int] = frozenset()  # Those that pods may use.
    topology: tuple[Cpu, ...] = ()  # Of those.
    kubelet: Kubelet = UNKNOWN
    applications: dict[str, HostApplication] = field(default_factory=dict)  # By directory.
    lost_applications: tuple[str, ...] = ()  # Why each of the others cannot be measured.
    requests: tuple[Request, ...] = ()  # The Cgroups objects.
    # The writing thread adds these.
    cache: CacheHardware = _UNPROBED
    disks: Disks = field(default_factory=Disks)
    overrides: dict[str, Override] = field(default_factory=dict)  # By UID.

    @property
    def kubelet_pins(self) -> bool:
        """Then it has the runtime rewrite every other container's settings whenever the pinned CPUs change."""
        return any(each.pinned_by_kubelet for each in self.residents)

    @property
    def kubelet_may_pin(self) -> bool:
        return self.kubelet.policy != "none" if self.kubelet.policy else self.node.kubelet_may_pin

    def as_of(self, now: float) -> "Snapshot":
        """Without its measurements, once they are too old to act on."""
        return replace(self, use=None) if now - self.at > FRESH_SECONDS else self

    def window(self, seconds: float) -> list[Moment]:
        return [each for each in self.recent if each.at > self.at - seconds + 0.5]  # A tick is about a second.
