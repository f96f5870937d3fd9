"""koord-manager: every replica keeps its caches warm, and the leader runs the controllers."""

import argparse
import gc
import logging
import sys
from functools import partial

from controllers.manager import Manager
from controllers.profiles import watch
from controllers.ratios.reconciler import AMPLIFICATION_GATE
from controllers.recommender import options as recommender
from koord.admission import mutation
from koord.api import lifecycle
from koord.runtime import flags, health
from koord.runtime.daemon import Daemon, run
from koord.runtime.leader import Candidate

log = logging.getLogger(__name__)

LEASE_NAME = "koordinator-manager"
FEATURE_GATES = mutation.FEATURE_GATES | {watch.CONTROLLER_GATE: False, AMPLIFICATION_GATE: False}


def parse_flags() -> argparse.Namespace:
    parser = flags.parser(
        "koord-manager", "Publishes each node's idle capacity for batch and mid pods.", http_port=8080
    )
    flags.add_config_map(parser)
    flags.add_feature_gates(parser, FEATURE_GATES)
    watch.add_flags(parser)
    recommender.add_flags(parser)
    flags.add_lease(parser)
    parser.add_argument("--dry-run", action="store_true", help="log each write, store none, and take no Lease")
    parser.add_argument(
        "--follow-lifecycle",
        action="store_true",
        help=f"act only while the ConfigMap {lifecycle.NAME} is there, and clean up when it is deleted",
    )
    parser.add_argument(
        "--live-changes",
        choices=("true", "false"),
        help="whether the agents act on Cgroups objects. With either, it writes those objects' status",
    )
    parser.add_argument(
        "--numa-config-maps",
        choices=("true", "false"),
        help="whether to keep a ConfigMap NODE-numa-info in kube-system for each node. With false, it deletes them",
    )
    parser.set_defaults(watch_silence_seconds=90)  # With two replicas that is cheap, as it is not for every agent.
    return parser.parse_args()


def serve(options: argparse.Namespace, daemon: Daemon) -> None:
    candidate = Candidate(daemon, options, LEASE_NAME)
    manager = Manager(daemon, options, candidate.writer)
    if options.recommender_metrics_address:
        try:
            health.serve(daemon.health, options.recommender_metrics_address)
        except OSError as error:
            log.error("cannot start", extra={"error": error})
            sys.exit(2)
    daemon.start()
    if not daemon.wait_until_synced():
        return
    manager.follow()
    gc.freeze()  # A full collection would otherwise walk every cache, and hold up all work for that long.
    candidate.run(manager.lead)


def main() -> None:
    options = parse_flags()
    run("koord-manager", options, partial(serve, options))


if __name__ == "__main__":
    main()
