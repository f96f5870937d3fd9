"""migrate_pages(2). ctypes lets go of the GIL for a call, so a long one holds up only its own thread."""

import ctypes
import errno
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Takes a process, the node to empty and the node to fill. Raises OSError.
Migrate = Callable[[int, int, int], None]

_NUMBERS = {"x86_64": 256, "aarch64": 238, "riscv64": 238, "loongarch64": 238, "ppc64le": 258, "s390x": 287}
_WORD_BITS = 8 * ctypes.sizeof(ctypes.c_ulong)
_CAPABILITY_VERSION, _CAP_SYS_NICE = 0x20080522, 23

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long


def migrate(process: int, source: int, target: int) -> None:
    """Process 0 is this one. From a node to itself, it only checks that the call is allowed."""
    if (number := _NUMBERS.get(platform.machine())) is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    words = max(source, target) // _WORD_BITS + 1
    old, new = (ctypes.c_ulong * words)(), (ctypes.c_ulong * words)()
    for mask, node in ((old, source), (new, target)):
        mask[node // _WORD_BITS] = 1 << node % _WORD_BITS
    bits = words * _WORD_BITS + 1  # The kernel reads one fewer.
    with _sparing_shared_pages():
        _checked(_libc.syscall(*map(ctypes.c_long, (number, process, bits)), old, new))


@contextmanager
def _sparing_shared_pages() -> Iterator[None]:
    """With CAP_SYS_NICE the kernel also moves pages that other processes map. Each thread has its own capabilities."""
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    _checked(_libc.capget(header, sets))
    if not (effective := sets[0]) & 1 << _CAP_SYS_NICE:
        yield
        return
    sets[0] = effective & ~(1 << _CAP_SYS_NICE)
    _checked(_libc.capset(header, sets))
    try:
        yield
    finally:
        sets[0] = effective
        _checked(_libc.capset(header, sets))


def _checked(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
