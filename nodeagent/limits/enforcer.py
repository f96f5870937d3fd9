"""Each round compares batch pods' cgroups with their specs. It never trusts what it wrote before."""

import logging
from dataclasses import dataclass, field
from fractions import Fraction

from koord.api.pod import Pod
from koord.kube.events import Notice
from nodeagent.cgroups.discovery import Layout, container_directories
from nodeagent.cgroups.knobs import Change, Wish
from nodeagent.cgroups.writer import Writer
from nodeagent.limits.policy import Limits, batch_limits

log = logging.getLogger(__name__)

# A new cgroup's files appear one controller at a time, so a young failure is no news.
PATIENCE_SECONDS = 3.0


@dataclass(frozen=True)
class Round:
    changes: list[Change]
    notices: list[tuple[Pod, list[Notice]]]  # For every batch pod, all that stands against it.
    failing: int


@dataclass
class Enforcer:
    writer: Writer
    _decided: dict[str, tuple[Pod, Fraction, Limits | None]] = field(default_factory=dict)
    _failing_since: dict[Wish, float] = field(default_factory=dict)

    def enforce(self, pods: list[Pod], layout: Layout, cpu_ratio: Fraction, *, now: float) -> Round:
        self._decided = {pod.metadata.uid: self._decide(pod, cpu_ratio) for pod in pods if pod.is_live}
        plans = [
            (pod, limits, self._wishes(pod, limits, directory))
            for pod, _, limits in self._decided.values()
            if limits is not None and (directory := layout.directory_of(pod))
        ]
        result = self.writer.apply(wish for _, _, wishes in plans for wish in wishes)

        self._failing_since = {wish: self._failing_since.get(wish, now) for wish in result.failures}
        lasting = {wish for wish, since in self._failing_since.items() if now - since >= PATIENCE_SECONDS}
        notices = []
        for pod, limits, wishes in plans:
            failures = [
                Notice("BatchLimitFailed", f"cannot set the {wish.knob} of {target}: {result.failures[wish]}")
                for wish, target in wishes.items()
                if wish in lasting
            ]
            notices.append((pod, [*limits.notices, *failures]))
        return Round(result.changes, notices, len(lasting))

    def _decide(self, pod: Pod, cpu_ratio: Fraction) -> tuple[Pod, Fraction, Limits | None]:
        known = self._decided.get(pod.metadata.uid)
        if known and known[0] is pod and known[1] == cpu_ratio:
            return known
        try:
            return pod, cpu_ratio, batch_limits(pod, cpu_ratio)
        except ValueError as error:
            log.warning("cannot work out a pod's limits", extra={"pod": pod.key, "error": error})
            return pod, cpu_ratio, None

    def _wishes(self, pod: Pod, limits: Limits, directory: str) -> dict[Wish, str]:
        """Each wish, with the words for what it is about."""
        wishes = {Wish(directory, knob, amount): "the pod" for knob, amount in limits.pod.items()}
        for name, child in container_directories(self.writer.hierarchy, pod, directory).items():
            settings = limits.containers.get(name, {})
            wishes |= {Wish(child, knob, amount): f"container {name}" for knob, amount in settings.items()}
        return wishes
