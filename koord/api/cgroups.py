"""Cgroups: new limits for running containers. The spec is ACK's, and the status is ours."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from koord.api.meta import Kind, Object, ObjectMeta, Struct
from koord.api.quantity import Quantity

MAX_ITEMS = 64
_SHORT = Meta(max_length=MAX_ITEMS)


class DeviceLimit(Struct, frozen=True, kw_only=True):
    device: str
    """Such as /dev/sda. A partition or a logical volume means its disks."""
    value: Quantity
    """The most in a second, such as 20Mi. 0 is no limit, and a rate below the agent's floor is refused."""


class DiskLimits(Struct, frozen=True, kw_only=True, rename=None):
    """Limits on its disk I/O. On cgroup v1 they miss buffered writes."""

    device_read_bps: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    """Bytes read a second, by disk."""
    device_write_bps: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    """Bytes written a second, by disk."""
    device_read_iops: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    """Reads a second, by disk."""
    device_write_iops: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    """Writes a second, by disk."""


class ContainerChange(Struct, frozen=True, kw_only=True):
    name: str
    """The container's name in the pod."""
    cpu: Quantity | None = None
    """Its CPU limit, such as 2 or 500m, and at least 10m. Its request stays."""
    memory: Quantity | None = None
    """Its memory limit, such as 4Gi. One below 1Mi or below its working set is refused."""
    cpus: str | int | None = field(default=None, name="cpuset-cpus")
    """The CPUs that it runs on, such as 2-3. They are not kept free of other pods."""
    blkio: DiskLimits = DiskLimits()


class PodChange(Struct, frozen=True, kw_only=True):
    containers: Annotated[tuple[ContainerChange, ...], _SHORT] = ()
    """The containers to change. Each needs cpu, memory, cpuset-cpus or blkio."""


class NamedChange(PodChange, frozen=True, kw_only=True):
    name: str
    """The name of the pod or the Deployment."""
    namespace: str = ""
    """Default: this object's own. Only an object in the addon's namespace may name another."""


class CgroupsSpec(Struct, frozen=True, kw_only=True):
    """What to change. It needs the addon's parameter liveChanges, and one of these fields."""

    pod: NamedChange | None = None
    """One pod."""
    pods: Annotated[tuple[NamedChange, ...], _SHORT] = ()
    """Several pods."""
    deployment: NamedChange | None = None
    """Each pod of a Deployment, new replicas too."""


class Phase(StrEnum):
    """The worst comes first."""

    DISABLED = "Disabled"
    REFUSED = "Refused"
    FAILED = "Failed"
    PENDING = "Pending"
    SUPERSEDED = "Superseded"
    APPLIED = "Applied"


class PodResult(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    """The pod's namespace."""
    name: str = ""
    """The pod's name."""
    phase: str = ""
    """Disabled, Refused, Failed, Pending, Superseded or Applied."""
    message: str = ""
    """Why it is in that phase."""


class NodeResult(PodResult, frozen=True, kw_only=True):
    """What became of one change to one of the node's pods."""

    source: str = ""
    """The Cgroups object as NAMESPACE/NAME, or `annotation` for the pod's own."""
    source_uid: str = field(default="", name="sourceUID")
    """The UID of the Cgroups object."""
    generation: int = 0
    """The generation of the Cgroups object that this answers."""


class CgroupsStatus(Struct, frozen=True, kw_only=True, omit_defaults=False):
    """What became of it. The manager writes this from the agents' reports."""

    observed_generation: int = 0
    """The generation of the spec that this answers."""
    phase: str = ""
    """The first of Disabled, Refused, Failed, Pending, Superseded and Applied that holds for any pod."""
    message: str = ""
    """Why it is in that phase."""
    matched_pods: int = 0
    """How many pods it is for."""
    applied_pods: int = 0
    """In how many pods it is in force."""
    pods: tuple[PodResult, ...] = ()
    """Up to 20 of its pods, the worst first."""


class _Meta(ObjectMeta, frozen=True, kw_only=True):
    generation: int = 0


class Cgroups(Object, frozen=True, kw_only=True):
    """Changes the limits of a pod's or a Deployment's containers while they run, until it is deleted."""

    KIND = Kind("resources.alibabacloud.com/v1alpha1", "Cgroups", "cgroups", namespaced=True)

    metadata: _Meta = _Meta()
    spec: CgroupsSpec = CgroupsSpec()
    status: CgroupsStatus = CgroupsStatus()
