"""What a pod or a Reservation was given of devices, and the annotations that record it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
from msgspec import field

from koord.api import names
from koord.api.device import GPU
from koord.api.meta import Struct, decode
from koord.api.quantity import ResourceList
from koord.api.shape import show
from koord.config.device_asks import PERCENT_OF
from scheduler.devices.inventory import NOTHING, Amount, Function


class Share(NamedTuple):
    type: str
    minor: int
    id: str
    amount: Amount
    functions: tuple[Function, ...] = ()

    def is_on(self, kind: str, minor: int, identity: str) -> bool:
        """Minors may change at a reboot, so they count only where an id is missing."""
        return self.type == kind and (self.id == identity if self.id and identity else self.minor == minor)


Shares = tuple[Share, ...]  # In order.


class _Function(Struct, frozen=True, kw_only=True):
    minor: int = 0
    bus_id: str = field(default="", name="busID")


class _Extension(Struct, frozen=True, kw_only=True):
    vfs: tuple[_Function, ...] = ()


class _Entry(Struct, frozen=True, kw_only=True):
    minor: int
    id: str = ""
    resources: ResourceList = {}
    extension: _Extension | None = None


def read(annotations: Mapping[str, str]) -> Shares:
    """Raises ValueError. Types that we do not allocate are left out."""
    if not (text := annotations.get(names.DEVICE_ALLOCATED)):
        return ()
    try:
        given = decode(text, dict[str, tuple[_Entry, ...]])
        return tuple(sorted(_share(kind, each) for kind in PERCENT_OF for each in given.get(kind, ())))
    except ValueError as error:
        raise ValueError(f"annotation {names.DEVICE_ALLOCATED} is malformed: {error}") from None


def _share(kind: str, entry: _Entry) -> Share:
    functions = tuple((each.bus_id, each.minor) for each in (entry.extension.vfs if entry.extension else ()))
    return Share(kind, entry.minor, entry.id, Amount.read(kind, entry.resources), functions)


def annotations_of(shares: Shares) -> dict[str, str]:
    entries: dict[str, list[_Entry]] = {}
    for share in shares:
        entries.setdefault(share.type, []).append(_entry(share))
    written = {names.DEVICE_ALLOCATED: msgspec.json.encode(entries).decode()} if shares else {}
    if GPU in entries:
        written[names.GPU_MINORS] = ",".join(str(each.minor) for each in entries[GPU])
        written[names.GPU_IDS] = ",".join(each.id or str(each.minor) for each in entries[GPU])
    return written


def _entry(share: Share) -> _Entry:
    amounts = share.amount.named(share.type).items()
    functions = tuple(_Function(minor=minor, bus_id=bus) for bus, minor in share.functions)
    return _Entry(
        minor=share.minor,
        id=share.id,
        resources={name: show(name, amount) for name, amount in amounts if amount},
        extension=_Extension(vfs=functions) if functions else None,
    )


def minus(held: Shares, used: Iterable[Shares]) -> Shares:
    """What is left of a Reservation's devices."""
    left = list(held)
    for share in (each for shares in used for each in shares):
        for position, own in enumerate(left):
            if share.is_on(own.type, own.minor, own.id):
                functions = tuple(each for each in own.functions if each not in share.functions)
                left[position] = own._replace(amount=own.amount.less(share.amount), functions=functions)
                break
    return tuple(each for each in left if each.amount != NOTHING)
