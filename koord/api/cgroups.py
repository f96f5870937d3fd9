"""Cgroups: new limits for running containers. The spec is ACK's, and the status is ours."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from koord.api.meta import Kind, Object, ObjectMeta, Struct
from koord.api.quantity import Quantity

MAX_ITEMS = 64
_SHORT = Meta(max_length=MAX_ITEMS)


class DeviceLimit(Struct, frozen=True, kw_only=True):
    device: Annotated[str, Meta(description="Such as /dev/sda. A partition or a logical volume means its disks.")]
    value: Quantity


class DiskLimits(Struct, frozen=True, kw_only=True, rename=None):
    """Bytes or operations a second. Zero is no limit."""

    device_read_bps: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    device_write_bps: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    device_read_iops: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()
    device_write_iops: Annotated[tuple[DeviceLimit, ...], _SHORT] = ()


class ContainerChange(Struct, frozen=True, kw_only=True):
    name: str
    cpu: Annotated[Quantity | None, Meta(description="Its CPU limit.")] = None
    memory: Annotated[Quantity | None, Meta(description="Its memory limit.")] = None
    cpus: Annotated[str | int | None, Meta(description="Its CPUs, such as 2-3.")] = field(
        default=None, name="cpuset-cpus"
    )
    blkio: DiskLimits = DiskLimits()


class PodChange(Struct, frozen=True, kw_only=True):
    containers: Annotated[tuple[ContainerChange, ...], _SHORT] = ()


class NamedChange(PodChange, frozen=True, kw_only=True):
    name: str
    namespace: Annotated[str, Meta(description="This object's own, unless it is in the addon's namespace.")] = ""


class CgroupsSpec(Struct, frozen=True, kw_only=True):
    pod: NamedChange | None = None
    pods: Annotated[tuple[NamedChange, ...], _SHORT] = ()
    deployment: Annotated[NamedChange | None, Meta(description="Means each of its pods.")] = None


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
    name: str = ""
    phase: str = ""
    message: str = ""


class NodeResult(PodResult, frozen=True, kw_only=True):
    """What became of one change to one of the node's pods."""

    source: Annotated[str, Meta(description="The Cgroups object as NAMESPACE/NAME, or `annotation`.")] = ""
    source_uid: str = field(default="", name="sourceUID")
    generation: int = 0


class CgroupsStatus(Struct, frozen=True, kw_only=True, omit_defaults=False):
    observed_generation: int = 0
    phase: Annotated[str, Meta(description=f"The first of {', '.join(Phase)} that holds for any pod.")] = ""
    message: str = ""
    matched_pods: int = 0
    applied_pods: int = 0
    pods: Annotated[tuple[PodResult, ...], Meta(description="Some of them, the worst first.")] = ()


class _Meta(ObjectMeta, frozen=True, kw_only=True):
    generation: int = 0


class Cgroups(Object, frozen=True, kw_only=True):
    """Changes the limits of a pod's or a Deployment's containers while they run, until it is deleted."""

    KIND = Kind("resources.alibabacloud.com/v1alpha1", "Cgroups", "cgroups", namespaced=True)

    metadata: _Meta = _Meta()
    spec: CgroupsSpec = CgroupsSpec()
    status: CgroupsStatus = CgroupsStatus()
