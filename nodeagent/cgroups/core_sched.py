"""The kernel's core scheduling calls. Tasks with different cookies never run on one physical core at once."""

import ctypes
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_PR_SCHED_CORE = 62
GET, CREATE, SHARE_TO, SHARE_FROM = range(4)
THREAD, THREAD_GROUP = range(2)

# Takes a command, a task (0 is the calling thread) and a scope. Gives the cookie for GET. Raises OSError.
Call = Callable[[int, int, int], int]

_libc = ctypes.CDLL(None, use_errno=True)


def prctl(command: int, task: int, scope: int) -> int:
    cookie = ctypes.c_uint64()
    arguments = map(ctypes.c_ulong, (command, task, scope, ctypes.addressof(cookie) if command == GET else 0))
    if _libc.prctl(_PR_SCHED_CORE, *arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return cookie.value


def is_supported() -> bool:
    """It takes CONFIG_SCHED_CORE, and CPUs with sibling threads."""
    try:
        prctl(GET, 0, THREAD)
    except OSError:
        return False
    return True


def give(call: Call, processes: Iterable[int], *, like: int | None, new: bool) -> tuple[int, dict[int, OSError]]:
    """Gives them the cookie of the process `like`, or a new one, or else none. Returns it, and the failures.

    A cookie can be passed on only by a task that has it, so a thread takes it, and ends afterwards.
    """

    def work() -> tuple[int, dict[int, OSError]]:
        if like is not None:
            call(SHARE_FROM, like, THREAD)
        elif new:
            call(CREATE, 0, THREAD)
        failures = {}
        for process in processes:
            try:
                call(SHARE_TO, process, THREAD_GROUP)
            except ProcessLookupError:
                continue
            except OSError as error:
                failures[process] = error
        return call(GET, 0, THREAD), failures

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
