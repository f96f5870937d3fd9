"""Device: a node's GPUs and other devices, one by one."""

from msgspec import field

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
    """Where it is attached. Pods get devices that are close to each other and to their CPUs."""

    socket_id: int = field(name="socketID")
    """Its CPU socket, or -1 if that is not known. No effect on placement."""
    node_id: int = field(name="nodeID")
    """Its NUMA node, or -1 if that is not known."""
    pcie_id: str = field(name="pcieID")
    """The topmost PCIe switch above it, or else its root complex."""
    bus_id: str = field(default="", name="busID")
    """Its own PCI address, such as 0000:3b:00.0."""


class VirtualFunction(Struct, frozen=True, kw_only=True):
    minor: int
    """Its number."""
    bus_id: str = field(default="", name="busID")
    """Its PCI address."""


class VirtualFunctions(Struct, frozen=True, kw_only=True):
    labels: dict[str, str] = {}
    """What the vfSelector in a pod's device-allocate-hint chooses the group by."""
    vfs: tuple[VirtualFunction, ...] = ()
    """The functions. Each goes to one pod."""


class DeviceCondition(Condition, frozen=True, kw_only=True):
    observed_generation: int = 0
    """No effect."""


class DeviceInfo(Struct, frozen=True, kw_only=True):
    type: str = ""
    """gpu, rdma or fpga. The scheduler ignores any other."""
    id: str = ""
    """Its identifier, unique within its type. For a GPU it is the UUID, which the container gets."""
    minor: int | None = None
    """Its number, unique within its type: the N of /dev/nvidiaN. The scheduler ignores a device with none."""
    module_id: int | None = field(default=None, name="moduleID")
    """No effect."""
    labels: dict[str, str] = {}
    """What the selector in a pod's device-allocate-hint chooses it by."""
    health: bool = False
    """Whether it may be given to pods, and counts in the node's totals. Default false."""
    resources: ResourceList = {}
    """What it offers, under koordinator.sh/: gpu-memory in bytes, and gpu-core, gpu-memory-ratio, rdma or fpga in
    percent."""
    topology: DeviceTopology | None = None
    vf_groups: tuple[VirtualFunctions, ...] = ()
    """Its virtual functions, in groups."""
    conditions: tuple[DeviceCondition, ...] = ()
    """The agent keeps Healthy, with the reason Xid and a number, Lost, MIGEnabled or DriverDown if it is not."""


class DeviceSpec(Struct, frozen=True, kw_only=True):
    """The agent writes the NVIDIA GPUs, and keeps entries of other types."""

    devices: tuple[DeviceInfo, ...] = ()
    """One entry for each device. The scheduler reads the first 256."""


class _Entry(Struct, frozen=True, kw_only=True):
    name: str = ""
    """The pod's name."""
    namespace: str = ""
    """The pod's namespace."""
    uuid: str = ""
    """The pod's UID."""
    minors: tuple[int, ...] = ()
    """The devices that it holds."""


class _Allocations(Struct, frozen=True, kw_only=True):
    type: str = ""
    """The type of device."""
    entries: tuple[_Entry, ...] = ()
    """One for each pod."""


class DeviceStatus(Struct, frozen=True, kw_only=True):
    """Never written."""

    allocations: tuple[_Allocations, ...] = ()
    """Never written: each pod's annotation device-allocated says what it holds."""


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
