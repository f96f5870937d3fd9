"""What a live change asks for, as far as that can be checked without its node."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import structs

from koord.api import quantity
from koord.api.cgroups import Cgroups, ContainerChange, NamedChange, PodChange
from koord.api.cpuset import MAX_CPUS, mask_of
from koord.api.meta import Struct
from koord.api.quantity import INT64_MAX, Quantity
from koord.config import lenient

ANNOTATION = "annotation"  # The source's name, where it is no object.
POD, DEPLOYMENT = "pod", "deployment"
_MILLICORES = (10, MAX_CPUS * 1000)  # The kernel has no quota under a hundredth of the period.
_MAX_CPUS_LENGTH = 2048
_BYTES = (2**20, INT64_MAX)


class DiskLimit(Struct, frozen=True):
    field: str  # Such as device_write_bps.
    device: str
    value: int


class NewLimits(Struct, frozen=True, kw_only=True):
    """Of one container. Zero or empty leaves a limit as it is."""

    millicores: int = 0
    bytes: int = 0
    cpus: str = ""  # As a list. It is expanded only once it is known to fit the node.
    disks: tuple[DiskLimit, ...] = ()


Containers = dict[str, NewLimits]


class Target(NamedTuple):
    kind: str
    namespace: str
    name: str


class Request(Struct, frozen=True, kw_only=True):
    """A Cgroups object, read."""

    key: str
    uid: str
    generation: int
    is_trusted: bool  # It is in the addon's namespace.
    created_at: float
    targets: dict[Target, Containers] = {}
    problem: str = ""  # Why all of it is refused.

    @classmethod
    def of(cls, given: Cgroups, own_namespace: str) -> "Request":
        metadata = given.metadata
        request = cls(
            key=given.key,
            uid=metadata.uid,
            generation=metadata.generation,
            is_trusted=metadata.namespace == own_namespace,
            created_at=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
        )
        try:
            return structs.replace(request, targets=_targets(given, own_namespace))
        except ValueError as error:
            return structs.replace(request, problem=str(error))


def parse_change(text: str) -> Containers:
    """From a pod's annotation. Raises ValueError, also for a misspelt field, which would leave half of it undone."""
    unknown: list[str] = []
    change = lenient.parse(text, PodChange, unknown)
    lenient.refuse_unknown(unknown)
    return _containers(change, "")


def _targets(given: Cgroups, own_namespace: str) -> dict[Target, Containers]:
    home, targets = given.metadata.namespace, {}
    for where, kind, change in _named(given):
        target = Target(kind, change.namespace or home, change.name)
        if home not in (target.namespace, own_namespace):
            raise ValueError(
                f"{where}.namespace is {target.namespace[:64]!r}, but only an object in {own_namespace} may reach "
                "beyond its own"
            )
        if not target.name or target in targets:
            raise ValueError(f"{where}.name is {'given twice' if target.name else 'empty'}")
        targets[target] = _containers(change, f"{where}.")
    if not targets:
        raise ValueError("spec has neither pod nor deployment")
    return targets


def _named(given: Cgroups) -> Iterator[tuple[str, str, NamedChange]]:
    if given.spec.pod:
        yield "spec.pod", POD, given.spec.pod
    yield from ((f"spec.pods[{position}]", POD, each) for position, each in enumerate(given.spec.pods))
    if given.spec.deployment:
        yield "spec.deployment", DEPLOYMENT, given.spec.deployment


def _containers(change: PodChange, prefix: str) -> Containers:
    found: Containers = {}
    for position, container in enumerate(change.containers):
        try:
            if container.name in found:
                raise ValueError("an earlier one has its name")
            found[container.name] = _limits(container)
        except ValueError as error:
            raise ValueError(f"{prefix}containers[{position}]: {error}") from None
    if not found:
        raise ValueError(f"{prefix}containers is empty")
    return found


def _limits(given: ContainerChange) -> NewLimits:
    limits = NewLimits(
        millicores=_amount("cpu", given.cpu, quantity.milli, _MILLICORES, f"10m to {MAX_CPUS}"),
        bytes=_amount("memory", given.memory, quantity.whole, _BYTES, "1Mi to 8Ei"),
        cpus=_cpus("" if given.cpus is None else str(given.cpus)),
        disks=tuple(
            DiskLimit(field, each.device[:256], _amount(field, each.value, _rate, (0, INT64_MAX), "0 to 8Ei"))
            for field, devices in structs.asdict(given.blkio).items()
            for each in devices
        ),
    )
    if limits == NewLimits():
        raise ValueError("it has none of cpu, memory, cpuset-cpus and blkio")
    return limits


def _cpus(text: str) -> str:
    if len(text) > _MAX_CPUS_LENGTH:
        raise ValueError(f"cpuset-cpus is over {_MAX_CPUS_LENGTH} characters long")
    return "".join(text.split()) if mask_of(text) else ""


def _rate(given: Quantity) -> int:
    """10m is a hundredth, and not ten million."""
    if (value := quantity.parse(given)).denominator != 1:
        raise ValueError(f"{given!r} is not a whole number")
    return int(value)


def _amount(
    name: str, given: Quantity | None, unit: Callable[[Quantity], int], ends: tuple[int, int], span: str
) -> int:
    if given is None:
        return 0
    try:
        amount = unit(given)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if not ends[0] <= amount <= ends[1]:
        raise ValueError(f"{name} is {given}, but must be from {span}")
    return amount
