"""Moving a pod's CPU and memory to the resources that nodes lend."""

from koord.admission.editing import peek, put
from koord.api import quantity
from koord.api.meta import Json
from koord.api.names import NATIVE, ResourceNames


def translate(pod: Json, lent: ResourceNames, *, overwrite: bool) -> None:
    """Edits the pod in place. Overhead stays native, as Kubernetes compares it with the RuntimeClass.

    Without `overwrite`, an amount that is already under the lent name wins over the native one.
    """
    spec = peek(pod, "spec")
    for container in (*(spec.get("initContainers") or ()), *(spec.get("containers") or ())):
        for section in ("requests", "limits"):
            amounts = peek(container, "resources", section)
            for native_name, lent_name in zip(NATIVE, lent, strict=True):
                value = amounts.pop(native_name, None)
                if value is not None and (overwrite or lent_name not in amounts):
                    is_cpu = native_name == NATIVE.cpu
                    amounts[lent_name] = quantity.format_decimal(quantity.milli(value)) if is_cpu else value
        requests, limits = peek(container, "resources", "requests"), peek(container, "resources", "limits")
        missing = {name: limits[name] for name in lent if name in limits and name not in requests}
        put(container, "resources", "requests", values=missing)
