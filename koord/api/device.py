"""Device: a node's GPUs and other devices, one by one."""

from typing import Annotated

from msgspec import Meta, field

from koord.api import names
from koord.api.meta import Kind, Object, Struct, decode
from koord.api.quantity import ResourceList
from koord.api.references import Condition

GPU, RDMA, FPGA = "gpu", "rdma", "fpga"
# Labels of a Device, which the manager copies to its node.
VENDOR, MODEL, DRIVER = (f"{names.NODE_PREFIX}gpu-{each}" for each in ("vendor", "model", "driver-version"))
LABELS = (VENDOR, MODEL, DRIVER)
RESOURCES: tuple[str, ...] = (names.GPU, names.GPU_SHARED, names.GPU_CORE, names.GPU_RATIO, names.GPU_MEMORY)
RESOURCES += (names.RDMA, names.FPGA, names.ACK_GPU)
PUBLISHED = names.NODE_PREFIX + "device-resources"


class DeviceTopology(Struct, frozen=True, kw_only=True):
    socket_id: int = field(name="socketID")
    node_id: Annotated[int, Meta(description="Its NUMA node, or -1.")] = field(name="nodeID")
    pcie_id: Annotated[str, Meta(description="The PCIe switch that it is under.")] = field(name="pcieID")
    bus_id: str = field(default="", name="busID")


class VirtualFunction(Struct, frozen=True, kw_only=True):
    minor: int
    bus_id: str = field(default="", name="busID")


class VirtualFunctions(Struct, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    vfs: tuple[VirtualFunction, ...] = ()


class DeviceCondition(Condition, frozen=True, kw_only=True):
    observed_generation: int = 0


class DeviceInfo(Struct, frozen=True, kw_only=True):
    type: Annotated[str, Meta(description="gpu, rdma or fpga.")] = ""
    id: str = ""
    minor: int | None = None
    module_id: int | None = field(default=None, name="moduleID")
    labels: dict[str, str] = {}
    health: Annotated[bool, Meta(description="Whether it may be given to pods.")] = False
    resources: ResourceList = {}
    topology: DeviceTopology | None = None
    vf_groups: tuple[VirtualFunctions, ...] = ()
    conditions: tuple[DeviceCondition, ...] = ()


class DeviceSpec(Struct, frozen=True, kw_only=True):
    devices: tuple[DeviceInfo, ...] = ()


class _Entry(Struct, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uuid: str = ""
    minors: tuple[int, ...] = ()


class _Allocations(Struct, frozen=True, kw_only=True):
    type: str = ""
    entries: tuple[_Entry, ...] = ()


class DeviceStatus(Struct, frozen=True, kw_only=True):
    allocations: Annotated[tuple[_Allocations, ...], Meta(description="Unused: each pod has its own.")] = ()


class Device(Object, frozen=True, kw_only=True):
    """The devices of the node of the same name."""

    KIND = Kind("scheduling.koordinator.sh/v1alpha1", "Device", "devices", namespaced=False)

    spec: DeviceSpec = DeviceSpec()
    status: DeviceStatus = DeviceStatus()


class Partition(Struct, frozen=True, kw_only=True):
    """Cards that are linked. The annotation maps a number of cards to a list of these."""

    minors: tuple[int, ...] = ()
    gpu_link_type: str = ""
    ring_bus_bandwidth: str | int | None = None
    allocation_score: int = 0


class Published(Struct, frozen=True, kw_only=True):
    """A node's annotation with what the manager has put there from its Device. It takes back nothing else."""

    version: int
    resources: dict[str, int] = {}
    labels: dict[str, str] = {}

    @classmethod
    def of(cls, node: Object) -> "Published":
        try:
            text = node.metadata.annotations.get(PUBLISHED)
            found = decode(text, cls) if text else cls(version=1)
        except ValueError:
            return cls(version=1)
        return cls(
            version=1,
            resources={name: amount for name, amount in found.resources.items() if name in RESOURCES},
            labels={key: value for key, value in found.labels.items() if key in LABELS},
        )
