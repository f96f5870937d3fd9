"""Tells at once when a cgroup appears. It only shortens a wait: the regular round misses nothing."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from inotify_simple import INotify, flags

from nodeagent.cgroups.hierarchy import Hierarchy

log = logging.getLogger(__name__)

_RENEW_SECONDS = 10.0  # A cgroup may have been made again under the same name.


class Watcher:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._watches: set[int] = set()
        self._directories: tuple[str, ...] = ()
        self._renew_at = 0.0
        try:
            self._inotify = INotify()
        except OSError as error:
            self._inotify = None
            log.warning("no inotify, so new pods get their limits up to a second later", extra={"error": error})

    def watch(self, directories: Iterable[str]) -> None:
        """Just these. The kernel keeps a watch on a cgroup that has gone, and all of root's watches share one limit."""
        directories, now = tuple(directories), time.monotonic()
        if directories == self._directories and now < self._renew_at:
            return
        self._directories, self._renew_at = directories, now + _RENEW_SECONDS
        before, self._watches = self._watches, set()
        for directory in directories if self._inotify else ():
            try:
                self._watches.add(
                    self._inotify.add_watch(f"{self._hierarchy.tree}/{directory}", flags.CREATE | flags.ONLYDIR)
                )
            except OSError as error:
                self._renew_at = now
                log.debug("cannot watch", extra={"directory": directory, "error": error})
        for watch in before - self._watches:
            with suppress(OSError):
                self._inotify.rm_watch(watch)

    def run(self, on_change: Callable[[], None], stop: threading.Event) -> None:
        while self._inotify and not stop.is_set():
            if self._inotify.read(timeout=1000):  # An overflow is an event too.
                on_change()
