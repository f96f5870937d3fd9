"""What metrics-server serves."""

from koord.api.amounts import ZERO, Amounts
from koord.api.meta import Kind, Object
from koord.api.nodemetric import ContainerUsage
from koord.api.quantity import ResourceList
from koord.api.references import Time

API = "metrics.k8s.io/v1beta1"


class NodeMetrics(Object, frozen=True, kw_only=True):
    KIND = Kind(API, "NodeMetrics", "nodes", namespaced=False)

    usage: ResourceList = {}


class PodMetrics(Object, frozen=True, kw_only=True):
    KIND = Kind(API, "PodMetrics", "pods", namespaced=True)

    timestamp: Time | None = None
    containers: tuple[ContainerUsage, ...] = ()

    @property
    def amounts(self) -> Amounts:
        return sum((Amounts.of(each.usage) for each in self.containers), ZERO)


def why_not_served(status: int) -> str | None:
    return {
        404: "the cluster does not serve it; install metrics-server",
        503: "it is registered, but does not answer; see whether metrics-server runs",
    }.get(status)
