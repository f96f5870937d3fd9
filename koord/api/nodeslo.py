"""NodeSLO: the cluster's settings as they hold for one node. The manager writes it, and the node's agent reads it."""

from typing import Any

from msgspec import field

from koord.api import slo
from koord.api.classes import Priority, QoS
from koord.api.meta import Kind, Object, Struct

BASES = ("CgroupRoot", "Kubepods", "KubepodsBurstable", "KubepodsBesteffort")


class CgroupPath(Struct, frozen=True, kw_only=True):
    """Its cgroup, base/parentDir/relativePath. Default host-best-effort/NAME for BE, and else
    host-latency-sensitive/NAME."""

    base: str = "CgroupRoot"
    """CgroupRoot, Kubepods, KubepodsBurstable or KubepodsBesteffort. Default CgroupRoot."""
    parent_dir: str = ""
    """A directory below the base, such as system.slice."""
    relative_path: str = ""
    """A directory below parentDir, such as yarn.service."""


class HostApplication(Struct, frozen=True, kw_only=True):
    """A process that runs outside Kubernetes, in a cgroup of its own."""

    name: str = ""
    """Its name in reports. It must be given, and be unique."""
    priority: str = ""
    """koord-prod, koord-mid, koord-batch or koord-free. The use of the last two can be lent. Default koord-batch for
    BE, and else koord-prod."""
    qos: str = ""
    """LSE, LSR, LS, BE or SYSTEM. It gets that class's group identity and cache share."""
    cgroup_path: CgroupPath | None = None
    strategy: dict[str, Any] | None = None
    """No effect."""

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
    """The manager writes it from the ConfigMap, and puts back any edit but to extensions."""

    thresholds: slo.ThresholdStrategy | None = field(default=None, name="resourceUsedThresholdWithBE")
    """When batch work is held back or evicted. From resource-threshold-config."""
    qos: slo.QoSStrategy | None = field(default=None, name="resourceQOSStrategy")
    """How each QoS class shares CPU, memory, disks and cache. From resource-qos-config."""
    cpu_burst_strategy: slo.BurstStrategy | None = None
    """How far a service may exceed its CPU limit for a moment. From cpu-burst-config."""
    system_strategy: slo.SystemStrategy | None = None
    """Settings of the whole kernel. From system-config. It needs agent.hostSysctls, and what is unset is not
    written."""
    host_applications: tuple[HostApplication, ...] = ()
    """Processes to measure apart from the rest of the system. From host-application-config."""
    extensions: dict[str, Any] | None = None
    """No effect. It is for other programs, and the manager keeps it."""


class NodeSLOStatus(Struct, frozen=True, kw_only=True):
    """Always empty."""


class NodeSLO(Object, frozen=True, kw_only=True):
    """The settings for the node of the same name. Edit the ConfigMap, not this."""

    KIND = Kind("slo.koordinator.sh/v1alpha1", "NodeSLO", "nodeslos", namespaced=False)

    spec: NodeSLOSpec = NodeSLOSpec()
    status: NodeSLOStatus = NodeSLOStatus()
