"""The extended-resource-spec annotation, which repeats a pod's batch amounts for runtime hooks."""

import msgspec

from koord.api import quantity
from koord.api.meta import Struct
from koord.api.names import BATCH
from koord.api.pod import Pod, Resources
from koord.api.quantity import ResourceList


class ExtendedResourceSpec(Struct, frozen=True, kw_only=True):
    containers: dict[str, Resources] = {}

    @classmethod
    def of(cls, pod: Pod) -> "ExtendedResourceSpec":
        """The format has no place for init containers or sidecars."""
        found = {container.name: batch_part(container.resources) for container in pod.spec.containers}
        return cls(containers={name: part for name, part in found.items() if part.requests or part.limits})

    def encode(self) -> str:
        return msgspec.json.encode(self, order="sorted").decode()


def batch_part(resources: Resources) -> Resources:
    def keep(amounts: ResourceList) -> ResourceList:
        return {name: quantity.canonical(amounts[name]) for name in BATCH if name in amounts}

    return Resources(requests=keep(resources.requests), limits=keep(resources.limits))
