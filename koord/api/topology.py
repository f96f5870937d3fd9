"""NodeResourceTopology, and the annotations in which it describes a node's CPUs."""

from msgspec import field

from koord.api.meta import Kind, Object, Struct
from koord.api.quantity import Quantity

ZONE_TYPE, ZONE_PREFIX = "Node", "node-"
STATIC_POLICY, FULL_CORES_OPTION = "static", "full-pcpus-only"


class ZoneResource(Struct, frozen=True, kw_only=True):
    name: str
    """cpu, memory, or hugepages- and a size."""
    capacity: Quantity
    """All of it, in CPUs or bytes."""
    allocatable: Quantity
    """The capacity, and for memory that less huge pages. What the node reserves is not taken off."""
    available: Quantity
    """The agent writes allocatable here, whatever pods hold. No effect."""


class _Cost(Struct, frozen=True, kw_only=True):
    name: str
    """The other zone."""
    value: int
    """The distance to it."""


class Attribute(Struct, frozen=True, kw_only=True):
    name: str
    """The attribute's name."""
    value: str
    """Its value."""


class Zone(Struct, frozen=True, kw_only=True):
    name: str
    """node- and the number of the NUMA node."""
    type: str
    """Node, for a NUMA node. The scheduler ignores any other."""
    parent: str = ""
    """No effect. Other exporters name the zone above it here."""
    costs: tuple[_Cost, ...] = ()
    """No effect. Other exporters list its distances to other zones here."""
    attributes: tuple[Attribute, ...] = ()
    """No effect. It is for other exporters."""
    resources: tuple[ZoneResource, ...] = ()
    """What it has. The scheduler reads allocatable, and counts CPUs from the annotation cpu-topology."""


class NodeResourceTopology(Object, frozen=True, kw_only=True):
    """A node's NUMA zones. Its annotations list the CPUs, and the pools that pods share."""

    KIND = Kind(
        "topology.node.k8s.io/v1alpha1",
        "NodeResourceTopology",
        "noderesourcetopologies",
        namespaced=False,
        short_names=("node-res-topo",),
    )

    topology_policies: tuple[str, ...] = ()
    """The kubelet's topology policy, or None. The scheduler follows it on a node with no policy in its labels."""
    zones: tuple[Zone, ...] = ()
    """One for each NUMA node with CPUs that pods may use."""


class NodeResourceTopologyV1alpha2(NodeResourceTopology, frozen=True, kw_only=True):
    """A node's NUMA zones, in the version that is stored. Other projects read and write this one."""

    KIND = NodeResourceTopology.KIND._replace(api_version="topology.node.k8s.io/v1alpha2")

    attributes: tuple[Attribute, ...] = ()
    """No effect. It is for other exporters."""


class CpuDetail(Struct, frozen=True, kw_only=True):
    id: int
    core: int  # It is unique only within its socket.
    socket: int
    node: int
    l3: int | None = None  # The first CPU that shares its last cache. Koordinator's agent reports none.


class CpuTopology(Struct, frozen=True, kw_only=True):
    detail: tuple[CpuDetail, ...] = ()


class PodCpus(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    cpuset: str = ""
    managed_by_kubelet: bool = False


class KubeletPolicy(Struct, frozen=True, kw_only=True):
    policy: str = ""
    options: dict[str, str] = {}
    reserved_cpus: str = field(default="", name="reservedCPUs")


class Pool(Struct, frozen=True, kw_only=True):
    socket: int
    node: int
    cpuset: str
