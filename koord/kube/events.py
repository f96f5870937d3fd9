"""Kubernetes Events, written in the background so that no caller waits for one."""

import logging
import queue
import socket
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from koord.api.core import Event
from koord.api.meta import Json, Object, to_json
from koord.api.times import format_time
from koord.kube import errors, metrics
from koord.kube.backoff import backoff_seconds
from koord.kube.client import Client

log = logging.getLogger(__name__)

_MAX_WAITING = 1000
_MAX_REMEMBERED = 20_000
_MAX_MESSAGE = 1024
_MAX_NAME_PREFIX = 200
_ATTEMPTS = 5


class Notice(NamedTuple):
    """A stable code for machines, and a sentence for people."""

    reason: str
    message: str
    warning: bool = True


class Recorder:
    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._waiting: queue.Queue[Json] = queue.Queue(_MAX_WAITING)
        self._standing: OrderedDict[tuple[str, str, str], frozenset[Notice]] = OrderedDict()
        self._lock = threading.Lock()

    def emit(self, about: Object, notice: Notice) -> None:
        try:
            self._waiting.put_nowait(self._announce(about, notice))
        except queue.Full:
            metrics.EVENTS_DROPPED.inc()

    def emit_now(self, about: Object, notice: Notice) -> None:
        """For a caller that is about to lose its rights. It tries once."""
        try:
            self._client.create(Event, self._announce(about, notice))
        except errors.KubeError as error:
            self._dropped(notice.reason, error)

    def _announce(self, about: Object, notice: Notice) -> Json:
        """Logs the notice, and gives its Event."""
        log.log(
            logging.WARNING if notice.warning else logging.INFO,
            notice.message,
            extra={"reason": notice.reason, "kind": about.KIND.name, "key": about.key},
        )
        now = format_time(time.time())
        namespace = about.metadata.namespace
        prefix = about.name[:_MAX_NAME_PREFIX].rstrip(".-")
        return {
            "metadata": {"name": f"{prefix}.{time.time_ns():x}", "namespace": namespace or "default"},
            "involvedObject": to_json(about.as_owner()) | {"namespace": namespace},
            "type": "Warning" if notice.warning else "Normal",
            "reason": notice.reason,
            "message": notice.message[:_MAX_MESSAGE],
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "reportingInstance": socket.gethostname(),
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }

    def report(self, about: Object, topic: str, notices: Iterable[Notice]) -> None:
        """States all that now stands against an object on one topic. Only what is new becomes an Event."""
        current = dict.fromkeys(notices)
        key = (about.metadata.uid, about.key, topic)
        with self._lock:
            before = self._standing.pop(key, frozenset())
            if current:
                self._standing[key] = frozenset(current)
            if len(self._standing) > _MAX_REMEMBERED:
                self._standing.popitem(last=False)
        for notice in current:
            if notice not in before:
                self.emit(about, notice)

    def run(self, stop: threading.Event) -> None:
        while not (stop.is_set() and self._waiting.empty()):
            try:
                event = self._waiting.get(timeout=0.5)
            except queue.Empty:
                continue
            self._write(event, stop)

    def _write(self, event: Json, stop: threading.Event) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                self._client.create(Event, event)
            except errors.ConflictError:  # An attempt that seemed to fail got through.
                return
            except errors.KubeError as error:
                if attempt == _ATTEMPTS or stop.wait(backoff_seconds(attempt)):
                    self._dropped(event["reason"], error)
                    return
            else:
                return

    def _dropped(self, reason: str, error: Exception) -> None:
        metrics.EVENTS_DROPPED.inc()
        log.warning("cannot write an Event", extra={"reason": reason, "error": error})
