"""Tells at once when a cgroup appears. It only shortens a wait: the regular round misses nothing."""

import logging
import threading
from collections.abc import Callable, Iterable

from inotify_simple import INotify, flags

from nodeagent.cgroups.hierarchy import Hierarchy

log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        try:
            self._inotify = INotify()
        except OSError as error:
            self._inotify = None
            log.warning("no inotify, so new pods get their limits up to a second later", extra={"error": error})

    def watch(self, directories: Iterable[str]) -> None:
        """Safe to repeat, which also renews the watch on a directory that was made again."""
        for directory in directories if self._inotify else ():
            try:
                self._inotify.add_watch(self._hierarchy.tree / directory, flags.CREATE | flags.ONLYDIR)
            except OSError as error:
                log.debug("cannot watch", extra={"directory": directory, "error": error})

    def run(self, on_change: Callable[[], None], stop: threading.Event) -> None:
        while self._inotify and not stop.is_set():
            if self._inotify.read(timeout=1000):  # An overflow is an event too.
                on_change()
