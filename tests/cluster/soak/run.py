"""One run: the churn, the faults and the measuring side by side, and then the wait for rest."""

import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from random import Random

from koord.api import names
from koord.api.core import Lease, Node
from koord.api.migration import PodMigrationJob
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.errors import KubeError
from tests.cards import eight_cards, raw_device
from tests.cluster.actions import apply
from tests.cluster.migration.observer import app, is_leaving
from tests.cluster.placement.world import UNLIMITED, World
from tests.cluster.soak import convergence, setting
from tests.cluster.soak.churn import Churn
from tests.cluster.soak.faults import Saboteur, leads
from tests.cluster.soak.history import History
from tests.cluster.soak.invariants import is_batch, name_of
from tests.cluster.soak.machines import DAEMONS, NODES, Machine, weigh

_PATIENCE_SECONDS = 150  # Well past the target, to tell slow from stuck.
# The nodes share the host's cores, and a pinned pod is half of one.
_LOAD = {names.USAGE_THRESHOLDS: json.dumps({"usageThresholds": {"cpu": 100, "memory": 80}})}


class Run:
    def __init__(self, client, namespace, seed):
        self._client, self._began = client, time.monotonic()
        self.world, self.machines = World(client, namespace), [Machine(each) for each in NODES]
        self.pods, self.jobs, self.nodes = (History(client, each, self.clock) for each in (Pod, PodMigrationJob, Node))
        self._leases = History(client, Lease, self.clock)
        self._churn = Churn(self.world, self._make_up_a_node(), self.pods, self.jobs, Random(seed))
        self.readings, self.weighings, self.loads, self.struck = [], [], [], []

    def clock(self):
        return time.monotonic() - self._began

    def say(self, text):
        print(f"{self.clock():6.1f} s  {text}", flush=True)

    def _make_up_a_node(self):
        big = self.world.node("big", cpu=24, annotations=UNLIMITED)
        self.world.topology(big)
        apply(raw_device(eight_cards(), big))
        return big

    def go(self, plan):
        """Returns the seconds from the end of the last fault to rest, and what was still amiss if it never came."""
        namespace, saboteur = self.world.namespace, Saboteur(self._client, self.machines, self.pods, self._leases)
        with self._repeating((self._churn.tend_big, 5), (self._read, 0.2), (self._weigh, 3)):
            for node in NODES:
                self.world.patch(Node, node, {"metadata": {"annotations": _LOAD}})
            apply(setting.slo_config(), setting.descheduler_config(namespace, restless=True))
            apply(*setting.standing(namespace))
            amiss = self._await(self._unhealthy)
            assert not amiss, "the cluster was not healthy before any fault"
            start = self.clock()
            self.say("the churn begins")
            with self._repeating((lambda: self._churn.turn(self.clock() - start), 0.5)):
                for at, fault in plan:
                    time.sleep(max(0, start + at - self.clock()))
                    self.say(f"{fault}  (the host's load is {os.getloadavg()[0]:.0f})")
                    saboteur.inflict(fault)
                    self.struck.append(fault)
                calm_at = self.clock()
            self.say(f"the faults and the churn end; requests that failed meanwhile: {dict(self._churn.refusals)}")
            apply(setting.descheduler_config(namespace, restless=False))
            amiss = self._await(self._unsettled)
            return self.clock() - calm_at, amiss

    def _read(self):
        for machine in self.machines:
            self.readings += machine.readings(self.pods.now(), self.clock)

    def _weigh(self):
        daemons = (its for each in self.machines for its in each.daemons(self.pods.now()) if its.program in DAEMONS)
        self.weighings += (its for each in daemons for its in weigh(each, leads(each, self._leases.now())))
        self.loads.append(os.getloadavg()[0])

    def _unhealthy(self):
        return list(convergence.unhealthy(self._client, self.machines, self.nodes.now(), self.pods.now()))

    def _unsettled(self):
        """It clears the churn away, and sends the canaries. One that a webhook in recovery missed is sent again."""
        wanted = {app(each): each for each in convergence.canaries(self.world.namespace, self._churn.big)}
        pods = [each for each in self.world.pods() if app(each) not in setting.FLOORS]
        for each in pods:
            is_missed = app(each) == "last-batch" and not is_batch(each)
            if (app(each) not in wanted or is_missed) and not is_leaving(each):
                self._churn.end(each)
        for each in self._client.each_whole(Reservation.KIND):
            if name_of(each).startswith("once-"):
                self.world.delete(Reservation, name_of(each))
        for name in wanted.keys() - set(map(app, pods)):
            self._churn.create(Pod, wanted[name])
        return [
            *self._unhealthy(),
            *convergence.unsettled(self._client, self.machines, self.pods.now(), self.jobs.now()),
        ]

    def _await(self, problems):
        deadline, told_at = self.clock() + _PATIENCE_SECONDS, self.clock()
        while True:
            try:
                amiss = problems()
            except (KubeError, OSError) as error:
                amiss = [str(error)]
            if not amiss or self.clock() > deadline:
                return amiss
            if self.clock() > told_at + 15:
                told_at = self.clock()
                self.say(f"waiting, as {'; '.join(amiss[:8])}")
            time.sleep(1)

    @contextmanager
    def _repeating(self, *tasks):
        """Each is a function, and the seconds between its calls. What one raises is raised on leaving."""
        stop = threading.Event()

        def repeat(task, seconds):
            while not stop.wait(seconds):
                task()

        with ThreadPoolExecutor(len(tasks)) as pool:
            running = [pool.submit(repeat, *each) for each in tasks]
            try:
                yield
            finally:
                stop.set()
            for each in running:
                each.result()
