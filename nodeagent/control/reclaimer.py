"""Background reclaim, for kernels that have no watermarks for a cgroup. It can block, so it has its own thread."""

import errno
import logging
import threading
import time
from collections.abc import Mapping

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.open_files import OpenFiles
from nodeagent.strategies.memory import Watermarks
from nodeagent.usage import counters

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0
_LEAST_BYTES, _MOST_BYTES = 2**18, 2**28  # For one container, each time.
_STEP_BYTES = 2**22  # Asked for much at once, the kernel takes far more.
_REST_FACTOR = 9  # The kernel charges the work to us, so we do it a tenth of the time at most.


class Reclaimer:
    """The control loop sets `watermarks`."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._files = OpenFiles.of(hierarchy)
        self.watermarks: Mapping[str, Watermarks] = {}
        self.reclaimed_bytes = 0

    def run(self, stop: threading.Event) -> None:
        spent = 0.0
        while not stop.wait(max(_PAUSE_SECONDS, _REST_FACTOR * spent)):
            started = time.thread_time()
            self.reclaim(now=time.monotonic())
            spent = time.thread_time() - started

    def reclaim(self, *, now: float) -> None:
        self._files.sweep(now=now)
        for directory, marks in self.watermarks.items():
            try:
                if (used := counters.memory_held(self._files, directory)) > marks.start:
                    self._shrink(directory, used, marks)
            except (OSError, ValueError) as error:
                log.debug("cannot reclaim", extra={"cgroup": directory, "error": error})

    def _shrink(self, directory: str, used: int, marks: Watermarks) -> None:
        """No more than its cold page cache: without swap, the rest would be its code, to be read again at once."""
        goal = max(marks.stop, used - min(counters.cold_cache(self._files, directory), _MOST_BYTES))
        for _ in range(_MOST_BYTES // _STEP_BYTES):
            if used - goal < _LEAST_BYTES:
                return
            try:
                self._files.write(self._files.file(directory, "memory.reclaim"), str(min(used - goal, _STEP_BYTES)))
            except OSError as error:
                if error.errno != errno.EAGAIN:  # Which says that less was freed.
                    raise
            before, used = used, counters.memory_held(self._files, directory)
            if used >= before:  # Nothing is left to take, or the container grows as fast, maybe with no cache at all.
                return
            self.reclaimed_bytes += before - used
