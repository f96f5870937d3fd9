"""The extender's parts, and when each starts."""

import argparse
import gc
import logging
import time
from dataclasses import replace
from functools import partial

from prometheus_client import REGISTRY

from koord.api.core import Lease
from koord.kube.events import Notice, Recorder
from koord.kube.lease import Elector
from koord.runtime.daemon import Daemon
from scheduler import metrics
from scheduler.reservations.controller import Controller
from scheduler.reservations.stand_ins import Workshop
from scheduler.serving.binder import BIND_SECONDS, Binder
from scheduler.serving.server import Server
from scheduler.serving.verbs import Verbs
from scheduler.serving.waking import Waker
from scheduler.state import State

log = logging.getLogger(__name__)

LEASE_NAME = "koord-extender"


class Extender:
    def __init__(self, daemon: Daemon, server: Server, options: argparse.Namespace) -> None:
        self._daemon, self._server, self._options = daemon, server, options
        self.elector = Elector(daemon.client, options.namespace, LEASE_NAME, options.identity, options.lease_seconds)
        self._writer = daemon.client if options.dry_run else replace(daemon.client, may_write=self.elector.is_leading)
        daemon.events = Recorder(self._writer, "koord-extender")
        self._state = State(options.config, options.namespace)
        self._own_lease = daemon.informer(Lease, namespace=options.namespace, name=LEASE_NAME)
        self._own_lease.subscribe(self.elector.observe)
        self._binder = Binder(self._state, self._writer)

    def wait_for_scheduler(self) -> bool:
        """Until that leads. When it leads no more, it exits, and the daemon stops too. False if it stops first."""
        daemon, options = self._daemon, self._options
        followed = options.scheduler_lease and daemon.informer(
            Lease, namespace=options.namespace, name=options.scheduler_lease
        )

        def is_ours(found: Lease | None) -> bool:
            return found is not None and found.spec.holder_identity.rpartition("_")[0] == options.identity

        if followed:
            followed.subscribe(lambda old, new: daemon.stop.set() if is_ours(old) and not is_ours(new) else None)
        daemon.start()
        if not daemon.wait_until_synced():
            return False
        if any(each.spec.holder_identity == options.identity for each in self._own_lease.all()):
            # Our last run crashed, perhaps in mid-bind. Its Bindings get as long as they would after a lost Lease.
            self._binder.doubt_until = time.monotonic() + BIND_SECONDS + 1
        while followed and not is_ours(followed.only()):
            if daemon.stop.wait(0.1):
                return False
        return True

    def lead(self) -> None:
        """The watches start only now, so that their first lists have all that the last leader bound."""
        daemon, options, state, client = self._daemon, self._options, self._state, self._writer
        if daemon.stop.wait(self._seconds_of_doubt()):
            return
        binder, waker = self._binder, Waker(state, client, daemon.events)
        secrets = tuple(filter(None, options.image_pull_secrets.split(",")))
        workshop = Workshop(client, options.namespace, LEASE_NAME, options.placeholder_image, secrets)
        controller = Controller(daemon, client, state, workshop, options.config.reservations)
        state.watch(daemon)
        daemon.start()
        if not daemon.wait_until_synced():
            return
        gc.freeze()  # A full collection would otherwise walk the whole ledger, and hold up the scheduler.
        REGISTRY.register(metrics.Figures(state, waker))
        daemon.spawn("wake", waker.run)
        daemon.spawn("settle", binder.run)
        daemon.spawn("reservations", partial(controller.queue.work, controller.reconcile))
        self._server.open(Verbs(state, binder, waker, daemon.events).routes)
        log.info("serving")
        for lease in self._own_lease.all():
            daemon.events.report(lease, "config", [Notice("SettingIgnored", each) for each in options.config.warnings])

    def finish(self) -> bool:
        """Whether no Binding of ours can take effect any more. The ledger cannot tell, as its watches have stopped."""
        if not self._server.close(2 * BIND_SECONDS):
            return False
        time.sleep(self._seconds_of_doubt())
        return True

    def _seconds_of_doubt(self) -> float:
        return max(0.0, self._binder.doubt_until - time.monotonic())
