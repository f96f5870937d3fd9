"""The messages of the kubelet's device plugin API, v1beta1, that we need, in Protocol Buffers' wire format."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

VERSION = "v1beta1"
_VARINT, _BYTES = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # By wire type.


class Offer(NamedTuple):
    name: str
    is_healthy: bool
    numa_node: int  # -1 if unknown.
    files: tuple[tuple[str, str], ...]  # Each one's path in the container, and on the node.


def register_request(socket_name: str, resource: str) -> bytes:
    return _field(1, VERSION) + _field(2, socket_name) + _field(3, resource)


def list_response(offers: Iterable[Offer]) -> bytes:
    def device(offer: Offer) -> bytes:
        topology = _field(3, _field(1, _field(1, offer.numa_node))) if offer.numa_node >= 0 else b""
        return _field(1, offer.name) + _field(2, "Healthy" if offer.is_healthy else "Unhealthy") + topology

    return b"".join(_field(1, device(each)) for each in offers)


def parse_allocate_request(data: bytes) -> list[list[str]]:
    """The devices of each container. Raises ValueError."""
    return [[name.decode() for name in _values(container, 1)] for container in _values(data, 1)]


def allocate_response(containers: Iterable[Iterable[Offer]]) -> bytes:
    def container(offers: Iterable[Offer]) -> bytes:
        files = (file for each in offers for file in each.files)
        return b"".join(_field(3, _field(1, inside) + _field(2, path) + _field(3, "rw")) for inside, path in files)

    return b"".join(_field(1, container(each)) for each in containers)


def _field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _BYTES) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _values(data: bytes, number: int) -> Iterator[bytes]:
    """Those of one repeated field. A later kubelet may send others."""
    at = 0
    while at < len(data):
        key, at = _read_varint(data, at)
        if (kind := key & 7) == _VARINT:
            at = _read_varint(data, at)[1]
            continue
        if kind != _BYTES and kind not in _FIXED_BYTES:
            raise ValueError(f"wire type {kind} is unknown")
        size, at = _read_varint(data, at) if kind == _BYTES else (_FIXED_BYTES[kind], at)
        if at + size > len(data):
            raise ValueError("a field is cut short")
        if key == number << 3 | _BYTES:
            yield data[at : at + size]
        at += size


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for position, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * position
        if byte < 0x80:
            return value, at + position + 1
    raise ValueError("a number is cut short or too long")
