"""koord-extender. It leads while the scheduler beside it does, and until then holds nothing."""

import argparse
import logging
import os
import socket
import sys
from functools import partial
from pathlib import Path

from koord.config import documents
from koord.config.scheduling import KEY, SchedulingConfig
from koord.kube.lease import LeadershipLostError
from koord.runtime import flags
from koord.runtime.daemon import Daemon, run
from scheduler.extender import Extender
from scheduler.serving.server import Server

log = logging.getLogger(__name__)

PORT = 9327
_LEAST_LEASE_SECONDS = 15


def config_file(path: str) -> SchedulingConfig:
    try:
        with Path(path).open("rb") as file:
            text = documents.text_of(file.read(documents.MAX_BYTES + 1))
        return SchedulingConfig.of(documents.settings(text, KEY, "mapping with pluginConfig"))
    except (OSError, ValueError) as error:
        raise argparse.ArgumentTypeError(f"{path}: {error}") from None


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = flags.parser("koord-extender", "Has kube-scheduler go by real load and by Reservations.", http_port=8080)
    add = parser.add_argument
    add("--config", type=config_file, help="YAML or JSON with pluginConfig, as for Koordinator's scheduler")
    text = "where the scheduler calls it. Whoever reaches it can bind pods"
    add("--extender-address", type=flags.address, default=f"127.0.0.1:{PORT}", help=text)
    add(
        "--scheduler-lease",
        default="koord-scheduler",
        help="the Lease to follow; empty for a scheduler that takes none",
    )
    add("--identity", default=socket.gethostname(), help="the scheduler's host name, which its Lease begins with")
    flags.add_lease(parser)
    add("--placeholder-image", default="", help="has `sleep`. Without it, there is no placeholder mode")
    add("--image-pull-secrets", default="", help="for that image, with commas")
    add("--dry-run", action="store_true", help="log each write, store none, and take no Lease")
    parser.set_defaults(watch_silence_seconds=90)
    options = parser.parse_args(arguments)
    if options.lease_seconds < _LEAST_LEASE_SECONDS:
        parser.error(f"--lease-seconds must be at least {_LEAST_LEASE_SECONDS}, so that no Binding outlasts the Lease")
    options.config = options.config or SchedulingConfig.of({})
    return options


def serve(options: argparse.Namespace, daemon: Daemon) -> None:
    """Its own Lease keeps the next leader waiting until no Binding of ours can still arrive."""
    try:
        server = Server(options.extender_address)
    except OSError as error:
        log.error("cannot start", extra={"error": error})
        sys.exit(2)
    for warning in options.config.warnings:
        log.warning("a setting has no effect", extra={"cause": warning})
    extender = Extender(daemon, server, options)
    if not extender.wait_for_scheduler():
        return
    if options.dry_run:
        extender.lead()
        daemon.stop.wait()
        return
    try:
        extender.elector.run(daemon.stop, lambda: daemon.spawn("lead", lambda _stop: extender.lead()))
    except LeadershipLostError as error:
        log.error("lost the Lease", extra={"error": error})
        os._exit(1)
    if extender.finish() and daemon.drain():
        extender.elector.release()


def main() -> None:
    options = parse_flags()
    run("koord-extender", options, partial(serve, options))


if __name__ == "__main__":
    main()
