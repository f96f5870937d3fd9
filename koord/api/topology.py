"""NodeResourceTopology, and the annotations in which it describes a node's CPUs."""

from typing import Annotated

from msgspec import Meta, field

from koord.api.meta import Kind, Object, Struct
from koord.api.quantity import Quantity

ZONE_TYPE, ZONE_PREFIX = "Node", "node-"
STATIC_POLICY, FULL_CORES_OPTION = "static", "full-pcpus-only"


class ZoneResource(Struct, frozen=True, kw_only=True):
    name: str
    capacity: Quantity
    allocatable: Quantity
    available: Quantity


class _Cost(Struct, frozen=True, kw_only=True):
    name: str
    value: int


class Attribute(Struct, frozen=True, kw_only=True):
    name: str
    value: str


class Zone(Struct, frozen=True, kw_only=True):
    name: Annotated[str, Meta(description="node- and the number of the NUMA node.")]
    type: str
    parent: str = ""
    costs: tuple[_Cost, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    resources: tuple[ZoneResource, ...] = ()


class NodeResourceTopology(Object, frozen=True, kw_only=True):
    """A node's NUMA zones. Its annotations list the CPUs, and the pools that pods share."""

    KIND = Kind(
        "topology.node.k8s.io/v1alpha1",
        "NodeResourceTopology",
        "noderesourcetopologies",
        namespaced=False,
        short_names=("node-res-topo",),
    )

    topology_policies: Annotated[tuple[str, ...], Meta(description="The kubelet's topology policy.")] = ()
    zones: tuple[Zone, ...] = ()


class NodeResourceTopologyV1alpha2(NodeResourceTopology, frozen=True, kw_only=True):
    """A node's NUMA zones, in the version that is stored. Other projects read and write this one."""

    KIND = NodeResourceTopology.KIND._replace(api_version="topology.node.k8s.io/v1alpha2")

    attributes: tuple[Attribute, ...] = ()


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
