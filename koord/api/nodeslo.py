"""NodeSLO: the cluster's settings as they hold for one node. The manager writes it, and the node's agent reads it."""

from typing import Annotated, Any

from msgspec import Meta, field

from koord.api import slo
from koord.api.classes import Priority, QoS
from koord.api.meta import Kind, Object, Struct

BASES = ("CgroupRoot", "Kubepods", "KubepodsBurstable", "KubepodsBesteffort")


class CgroupPath(Struct, frozen=True, kw_only=True):
    base: Annotated[str, Meta(description=f"One of {', '.join(BASES)}.")] = "CgroupRoot"
    parent_dir: str = ""
    relative_path: str = ""


class HostApplication(Struct, frozen=True, kw_only=True):
    """A process that runs outside Kubernetes, in a cgroup of its own."""

    name: str = ""
    priority: str = ""
    qos: str = ""
    cgroup_path: CgroupPath | None = None
    strategy: dict[str, Any] | None = None

    @property
    def effective_priority(self) -> str:
        """As for a pod. So what does not say that it can be disturbed is protected."""
        return self.priority or (Priority.BATCH if self.qos == QoS.BE else Priority.PROD).value

    def location(self) -> tuple[str, str]:
        """The base, and the directory below it. Raises ValueError if anything about the application is wrong."""
        parent = "host-best-effort" if self.qos == QoS.BE else "host-latency-sensitive"
        path = self.cgroup_path or CgroupPath(parent_dir=parent, relative_path=self.name)
        for name, value, known in (
            ("priority", self.priority, tuple(Priority)),
            ("qos", self.qos, tuple(QoS)),
            ("cgroupPath.base", path.base, BASES),
        ):
            if value and value not in known:
                raise ValueError(f"{name} {value[:64]!r} is not one of {', '.join(known)}")
        steps = [step for step in f"{path.parent_dir}/{path.relative_path}".split("/") if step not in ("", ".")]
        directory = "/".join(steps)
        if not self.name:
            raise ValueError("it has no name")
        if not steps or ".." in steps or not directory.isprintable():
            raise ValueError(f"cgroupPath {directory[:64]!r} is not a directory below its base")
        return path.base or BASES[0], directory


class NodeSLOSpec(Struct, frozen=True, kw_only=True):
    thresholds: slo.ThresholdStrategy | None = field(default=None, name="resourceUsedThresholdWithBE")
    qos: slo.QoSStrategy | None = field(default=None, name="resourceQOSStrategy")
    cpu_burst_strategy: slo.BurstStrategy | None = None
    system_strategy: slo.SystemStrategy | None = None
    host_applications: tuple[HostApplication, ...] = ()
    extensions: Annotated[dict[str, Any] | None, Meta(description="For other programs; the manager keeps it.")] = None


class NodeSLOStatus(Struct, frozen=True, kw_only=True):
    """Always empty."""


class NodeSLO(Object, frozen=True, kw_only=True):
    """The settings for the node of the same name. Edit the ConfigMap, not this."""

    KIND = Kind("slo.koordinator.sh/v1alpha1", "NodeSLO", "nodeslos", namespaced=False)

    spec: NodeSLOSpec = NodeSLOSpec()
    status: NodeSLOStatus = NodeSLOStatus()
