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
                if (used := int(self._files.read(directory, "memory.current"))) > marks.start:
                    self._shrink(directory, used, marks)
            except (OSError, ValueError) as error:
                log.debug("cannot reclaim", extra={"cgroup": directory, "error": error})

    def _shrink(self, directory: str, used: int, marks: Watermarks) -> None:
        """No more than its cold page cache: without swap, the rest would be its code, to be read again at once."""
        amount = min(used - marks.stop, counters.cold_cache(self._files, directory), _MOST_BYTES)
        if amount >= _LEAST_BYTES:
            try:
                self._files.write(self._files.file(directory, "memory.reclaim"), str(amount))
            except OSError as error:
                if error.errno != errno.EAGAIN:  # Which says that less was freed.
                    raise
            self.reclaimed_bytes += max(0, min(amount, used - int(self._files.read(directory, "memory.current"))))
