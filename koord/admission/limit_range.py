"""The amounts that a LimitRange filled in. It runs before us, and says what it did in an annotation."""

import re
from collections.abc import Collection

from koord.admission import fields
from koord.admission.editing import peek
from koord.admission.fields import Item, Path
from koord.api.meta import Json
from koord.api.names import NATIVE, ResourceNames

ANNOTATION = "kubernetes.io/limit-ranger"
# As in: LimitRanger plugin set: cpu, memory request for container app; cpu limit for init container setup
_DEFAULTED = re.compile(r"[:;] ([^:;]+) (request|limit) for (init )?container ([^;]+)")


def without_defaults(pod: Json, lent: ResourceNames, keep: Collection[Path] = ()) -> Json:
    """Less each default that stands beside a lent amount, which the LimitRange could not know of."""
    for resources, section, init, name in _DEFAULTED.findall(
        peek(pod, "metadata", "annotations").get(ANNOTATION) or ""
    ):
        field = "initContainers" if init else "containers"
        container: Json = next((each for each in peek(pod, "spec").get(field) or () if each["name"] == name), {})
        amounts = peek(container, "resources", f"{section}s")
        for native_name, lent_name in zip(NATIVE, lent, strict=True):
            path = ("spec", field, Item(name), "resources", f"{section}s", native_name)
            is_default = native_name in resources.split(", ") and not any(fields.related(path, each) for each in keep)
            if is_default and native_name in amounts and lent_name in amounts:
                pod = fields.without(pod, path, amounts[native_name])
    return pod
