"""Moving a pod's CPU and memory to the resources that nodes lend."""

from collections.abc import Callable
from functools import lru_cache

from koord.admission.editing import peek, updated, with_resources
from koord.api import quantity
from koord.api.meta import Json
from koord.api.names import NATIVE, ResourceNames
from koord.api.quantity import Quantity

_SECTIONS = ("requests", "limits")


def translate(pod: Json, lent: ResourceNames, *, overwrite: bool) -> Json:
    """Overhead stays native, as Kubernetes compares it with the RuntimeClass.

    Without `overwrite`, an amount that is already under the lent name wins over the native one.
    """

    def edit(resources: Json) -> Json:
        resources = renamed(resources, NATIVE, lent, _to_millicores, overwrite=overwrite)
        limits = resources.get("limits") or {}
        for name in lent:
            if name in limits and name not in (requests := resources.get("requests") or {}):
                resources = {**resources, "requests": {**requests, name: limits[name]}}
        return resources

    return with_resources(pod, edit)


def untranslate(pod: Json, lent: ResourceNames) -> Json:
    """A pod that translates to this one. A native amount that stands beside a lent one wins."""

    def edit(resources: Json) -> Json:
        native = renamed(resources, lent, NATIVE, _to_cores, overwrite=False)
        for section in _SECTIONS:
            given = None if NATIVE.cpu in peek(resources, section) else peek(resources, section).get(lent.cpu)
            if given is not None and given != _to_millicores(_to_cores(given)):  # No translation spells it so.
                native = updated(native, section, values={NATIVE.cpu: None, lent.cpu: given})
        return native

    return with_resources(pod, edit)


def renamed(
    resources: Json, old: ResourceNames, new: ResourceNames, cpu: Callable[[Quantity], Quantity], *, overwrite: bool
) -> Json:
    (old_cpu, old_memory), (new_cpu, new_memory) = old, new
    for section in _SECTIONS:
        amounts = resources.get(section)
        if amounts and (old_cpu in amounts or old_memory in amounts):
            amounts = amounts.copy()
            if (value := amounts.pop(old_cpu, None)) is not None and (overwrite or new_cpu not in amounts):
                amounts[new_cpu] = cpu(value)
            if (value := amounts.pop(old_memory, None)) is not None and (overwrite or new_memory not in amounts):
                amounts[new_memory] = value
            resources = {**resources, section: amounts}
    return resources


@lru_cache(maxsize=1024, typed=True)
def _to_millicores(cores: Quantity) -> str:
    return quantity.format_decimal(quantity.milli(cores))


def _to_cores(millicores: Quantity) -> str:
    return quantity.format_millicores(quantity.whole(millicores))
