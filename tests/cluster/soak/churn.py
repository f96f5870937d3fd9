"""Keeps pods, Reservations and PodMigrationJobs coming and going, with more demand than there is room for."""

import json
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from koord.api import names
from koord.api.migration import PodMigrationJob
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.errors import ApiError, KubeError
from tests.builders import BE, MID_CPU, MID_MEMORY, QOS, batch, container
from tests.cluster.migration.observer import app, is_leaving, is_serving, phase, uid
from tests.cluster.placement.world import World
from tests.cluster.soak.history import History
from tests.cluster.soak.machines import NODES
from tests.cluster.soak.setting import FLOORS, OPTED_IN, REAL, TRANSLATED, on, pod

_SURGE = "trap exit TERM; dd if=/dev/zero bs=2000M count=1 | sleep 40 & wait $!"
_SPIN = "trap exit TERM; timeout 60 sh -c 'while :; do :; done' & sleep 600 & wait"
_PROD = {"priorityClassName": "koord-prod"}
_RESERVATION_SECONDS, _JOB_SECONDS = 20, 25
_RIVALS = 3


class Stream(NamedTuple):
    shapes: list[dict]
    most: int  # At once, those that wait or end included.
    every_seconds: float
    life_seconds: float  # From when it has a node.


def pinned(namespace, app, cpus, **spec):
    return pod(namespace, app, {"cpu": str(cpus), "memory": "32Mi"}, labels={QOS: "LSE"}, **_PROD | spec)


def translated(namespace, app):
    return pod(namespace, app, {"cpu": "300m", "memory": "48Mi"}, labels=TRANSLATED, schedulerName=None)


def only_bound(node):
    """For the made-up node, where no kubelet ends a pod."""
    return {"nodeSelector": on(node), "terminationGracePeriodSeconds": 0}


def _streams(namespace, big):
    def direct(node):
        """It needs no scheduler, and so starts as soon after an outage as its kubelet can."""
        labels, busy = BE | {names.USE_SCHEDULER: "false"}, ["sh", "-c", _SPIN]
        spec = {"nodeName": node, "schedulerName": None, "priorityClassName": "koord-batch"}
        return pod(namespace, f"direct-{node}", batch("30", "24Mi"), labels=labels, command=busy, **spec)

    small, there = {"cpu": "10m", "memory": "32Mi"}, {"nodeSelector": on("node2")}
    mid = pod(namespace, "mid", {MID_CPU: "80", MID_MEMORY: "32Mi"}, labels={QOS: "LS"}, priorityClassName="koord-mid")
    # A service takes half of the node's memory, so it is still short when all batch work has gone.
    hungry = {"labels": {QOS: "LS"} | OPTED_IN, "command": ["sh", "-c", _SURGE], "nodeName": "node2"}
    cards = [pod(namespace, "cards", {names.GPU: each}, **only_bound(big)) for each in (30, 60, 100, 200)]
    streams = [
        Stream([translated(namespace, "batch")], 8, 2, 35),
        *(Stream([direct(node)], 3, 7, 8) for node in NODES),
        Stream([mid], 5, 5, 60),
        Stream([pinned(namespace, "pinned", 1, **there)], 1, 50, 20),
        Stream([pod(namespace, "card", {names.GPU: 60}, small, **there)], 3, 5, 45),
        Stream([pod(namespace, "surge", None, small, **_PROD, **hungry)], 1, 100, 20),
        Stream([pinned(namespace, "cpus", each, **only_bound(big)) for each in (1, 2, 4, 6)], 10, 1, 8),
        Stream(cards, 12, 1, 10),
    ]
    return {app(each.shapes[0]): each for each in streams}


@dataclass
class Churn:
    world: World
    big: str  # The made-up node.
    pods: History
    jobs: History
    chance: Random
    refusals: Counter = field(default_factory=Counter)

    def __post_init__(self):
        self._streams = _streams(self.world.namespace, self.big)
        self._due, self._placed_at, self._reservations = {"surge": 15}, {}, 0

    def mine(self):
        """The pods that come and go."""
        pods = (each for each in self.pods.now() if each["metadata"]["namespace"] == self.world.namespace)
        return [each for each in pods if app(each) not in FLOORS]

    def turn(self, now):
        pods = self.mine()
        for each in pods:
            stream = self._streams.get(app(each))
            if not is_leaving(each) and ("nodeName" in each["spec"] or not stream):
                life = stream.life_seconds if stream else 2 * _RESERVATION_SECONDS
                if now > self._placed_at.setdefault(uid(each), now) + life:
                    self.end(each)
        present = Counter(map(app, pods))
        for name, stream in self._streams.items():
            if present[name] < stream.most and self._is_due(name, now, stream.every_seconds):
                self.create(Pod, self.chance.choice(stream.shapes))
        if self._is_due("reservation", now, _RESERVATION_SECONDS):
            self._reserve()
        if self._is_due("jobs", now, _JOB_SECONDS):
            self._ask_for_moves()

    def _is_due(self, name, now, seconds):
        if is_due := now >= self._due.get(name, 0):
            self._due[name] = now + seconds * self.chance.uniform(0.8, 1.2)
        return is_due

    def _reserve(self):
        """Rivals, of whom only one may have it. Every third is on a real node, and behind a placeholder."""
        self._reservations += 1
        name, is_real = f"once-{self._reservations}", self._reservations % 3 == 0
        place, size = {"nodeSelector": REAL} if is_real else only_bound(self.big), {"cpu": "20m"}
        template = {"spec": {"containers": [container(requests={"cpu": "100m"})], **place}}
        spec = {"template": template, "owners": [{"labelSelector": {"matchLabels": {"app": name}}}], "ttl": "90s"}
        annotations = {names.RESERVATION_MODE: "Placeholder"} if is_real else {}
        rival = pod(self.world.namespace, name, None, size, **place)
        rival["metadata"]["annotations"] = {names.RESERVATION_AFFINITY: json.dumps({"name": name})}
        for _ in range(_RIVALS):
            self.create(Pod, rival)
        self.create(Reservation, {"metadata": {"name": name, "annotations": annotations}, "spec": spec})

    def _ask_for_moves(self):
        """More at once than the limits allow."""
        room = 3 - sum(phase(each) in (None, "Pending", "Running") for each in self.jobs.now())
        services = [each for each in self.pods.now() if app(each) in ("web", "api") and is_serving(each)]
        for each in self.chance.sample(services, max(0, min(room, len(services)))):
            reference = {key: each["metadata"][key] for key in ("namespace", "name", "uid")}
            spec = {"podRef": reference, "mode": self.chance.choice(("ReservationFirst", "EvictDirectly")), "ttl": "5m"}
            self.create(PodMigrationJob, {"metadata": {"generateName": "by-hand-"}, "spec": spec})

    def create(self, kind, body):
        with self.patiently():
            self.world.client.create(kind, body)

    def end(self, found):
        with self.patiently():
            self.world.delete(Pod, found["metadata"]["name"])

    def tend_big(self):
        """As its agent and its kubelet would. An API server that dies in a deletion leaves the rest to the kubelet."""
        for each in self.mine():
            if is_leaving(each) and each["spec"].get("nodeName") == self.big:
                self.end(each)
        with self.patiently():
            self.world.report(self.big, "0")
            self.world._heartbeat(self.big)

    @contextmanager
    def patiently(self):
        """An outage fails any request. An object that is invalid is our own mistake."""
        try:
            yield
        except KubeError as error:
            status = error.status if isinstance(error, ApiError) else "unreachable"
            if status in (400, 422):
                raise
            self.refusals[status] += 1
