"""koord-descheduler. Its watches start when it gains the Lease, so that they show all that the last leader did."""

import argparse
import gc
import logging
import threading
import time
from functools import partial

from controllers.descheduler.config.parts import seconds
from controllers.descheduler.jobs.controller import Controller
from controllers.descheduler.jobs.evictor import Evictor
from controllers.descheduler.jobs.manifests import COMPONENT
from controllers.descheduler.rounds import Rounds
from controllers.descheduler.state import State
from koord.api.core import Lease
from koord.api.meta import Kind, Object, ObjectMeta
from koord.kube.client import Client
from koord.kube.errors import KubeError
from koord.runtime import flags
from koord.runtime.daemon import Daemon, run
from koord.runtime.leader import Candidate

log = logging.getLogger(__name__)

_IDLE_SECONDS, _LEAST_REST_SECONDS = 0.5, 0.05


class _ClusterRole(Object, frozen=True, kw_only=True):
    KIND = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)


def parse_flags() -> argparse.Namespace:
    parser = flags.parser(COMPONENT, "Moves pods off hot nodes, and carries out PodMigrationJobs.", http_port=8080)
    flags.add_switch(parser, "--allow-delete", "honour the eviction policy Delete, which bypasses disruption budgets")
    flags.add_lease(parser)
    parser.add_argument("--dry-run", action="store_true", help="log the moves of each round, and take no Lease")
    parser.set_defaults(watch_silence_seconds=90)
    return parser.parse_args()


def lead(daemon: Daemon, client: Client, options: argparse.Namespace, stop: threading.Event) -> None:
    namespace = options.namespace
    lease = client.get(Lease, COMPONENT, namespace) or Lease(metadata=ObjectMeta(name=COMPONENT, namespace=namespace))
    role = client.get(_ClusterRole, f"koordinator:{COMPONENT}")
    state = State(daemon, client, namespace, lease, is_dry=options.dry_run)
    state.recall()
    daemon.start()
    if not daemon.wait_until_synced():
        return
    gc.freeze()
    evictor = Evictor(client, daemon.events, stop, may_delete=options.allow_delete)
    jobs = Controller(state, client, daemon.events, evictor)
    rounds = Rounds(state, client, daemon.events, evictor, role.as_owner() if role else None)
    log.info("working")
    arbitrated_at = 0.0
    while not stop.is_set():
        started = time.monotonic()
        state.changed.clear()
        state.reload()
        config = state.found.config
        try:
            if not options.dry_run:
                jobs.follow()
            has_planned = rounds.run_if_due()
            interval = seconds(config.profile("").migration.arbitration_args.interval) if config else 0
            if not options.dry_run and (has_planned or started >= arbitrated_at + interval):
                arbitrated_at = started
                jobs.arbitrate()
            state.remember()
        except Exception as error:  # A restart would only meet the same object again.
            log.warning("cannot go on; will retry", extra={"error": error}, exc_info=not isinstance(error, KubeError))
            stop.wait(1)
        # The watches need the lock too.
        stop.wait(min(_IDLE_SECONDS, max(_LEAST_REST_SECONDS, time.monotonic() - started)))
        state.changed.wait(_IDLE_SECONDS)


def serve(options: argparse.Namespace, daemon: Daemon) -> None:
    candidate = Candidate(daemon, options, COMPONENT)
    daemon.start()
    candidate.run(partial(daemon.spawn, "lead", partial(lead, daemon, candidate.writer, options)))


def main() -> None:
    options = parse_flags()
    run(COMPONENT, options, partial(serve, options))


if __name__ == "__main__":
    main()
