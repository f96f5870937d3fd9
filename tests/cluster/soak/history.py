"""Every state that some kinds pass through, from watches that outlast the API server."""

import json
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from koord.kube.client import path_of
from koord.kube.errors import GoneError, KubeError
from tests.cluster.migration.observer import uid

_WATCH_SECONDS = 300


class Step(NamedTuple):
    """One change, or all that a new list has shown. Both are by UID."""

    at: float
    changed: dict
    objects: dict


class History:
    """Of one kind. Times are seconds on `clock`."""

    def __init__(self, client, kind, clock):
        self._client, self._path, self._clock = client, path_of(kind.KIND), clock
        self.steps, self.lists = [], 0
        threading.Thread(target=self._follow, args=(self._list(),), daemon=True).start()

    def now(self):
        return list(self.steps[-1].objects.values())

    def _follow(self, version):
        while True:
            with suppress(KubeError):
                try:
                    version = version or self._list()
                    query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": str(_WATCH_SECONDS)}
                    for line in self._client.transport.lines(self._path, query, timeout=_WATCH_SECONDS + 10):
                        if not (version := self._enter(json.loads(line))):
                            break
                except GoneError:
                    version = None
            time.sleep(0.5)

    def _list(self):
        listing = json.loads(self._client.send("GET", self._path))
        objects = {uid(each): _slim(each) for each in listing["items"]}
        self.steps.append(Step(self._clock(), objects, objects))
        self.lists += 1
        return listing["metadata"]["resourceVersion"]

    def _enter(self, change):
        """Returns the version to go on from, if there is one."""
        if change["type"] == "ERROR":
            return None
        found = _slim(change["object"])
        objects = self.steps[-1].objects | {uid(found): found}
        if change["type"] == "DELETED":
            del objects[uid(found)]
        self.steps.append(Step(self._clock(), {uid(found): found}, objects))
        return found["metadata"]["resourceVersion"]


def _slim(found):
    found["metadata"].pop("managedFields", None)
    return found


def latest(steps):
    """Each object that ever was, as it was last seen."""
    return {key: each for step in steps for key, each in step.changed.items()}


def changes(steps):
    """Each step with each object that it changed, before and after. A new one was empty before."""
    before = {}
    for step in steps:
        for key, each in step.changed.items():
            yield step, before.get(key, {"metadata": {}, "spec": {}}), each
        before = step.objects
