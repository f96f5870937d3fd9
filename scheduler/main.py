"""koord-extender. It leads while the scheduler beside it does, and until then holds nothing."""

import argparse
import io
import json
import logging
import os
import socket
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml

from koord.api.meta import Json
from koord.config import lenient
from koord.config.scheduling import KEY, SchedulingConfig
from koord.kube.lease import LeadershipLostError
from koord.runtime import flags
from koord.runtime.daemon import Daemon, run
from scheduler.extender import Extender
from scheduler.serving.server import Server

log = logging.getLogger(__name__)

PORT = 9327
_MAX_CONFIG_BYTES = 2**20


def config_file(path: str) -> SchedulingConfig:
    try:
        with Path(path).open("rb") as file:
            if len(text := file.read(_MAX_CONFIG_BYTES + 1)) > _MAX_CONFIG_BYTES:
                raise ValueError("it is over 1 MiB")
        raw = _mapping(text.decode(json.detect_encoding(text)))
        return SchedulingConfig.of(_mapping(_entry(raw)) if raw.get("kind") == "ConfigMap" else raw)
    except RecursionError:
        raise argparse.ArgumentTypeError(f"{path}: it is nested too deep") from None
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise argparse.ArgumentTypeError(f"{path}: {' '.join(str(error).split())}") from None


def _mapping(text: str) -> Json:
    """JSON comes first, as PyYAML refuses its tabs. YAML goes by way of JSON, which has only strings for keys."""
    with suppress(ValueError):
        return lenient.load_object(text)
    documents = [each for each in yaml.safe_load_all(text) if each is not None]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise ValueError("expected one mapping with pluginConfig")
    written = io.StringIO()
    for part in json.JSONEncoder(default=str).iterencode(documents[0]):
        written.write(part)
        if written.tell() > _MAX_CONFIG_BYTES:
            raise ValueError("with its aliases written out, it is over 1 MiB")
    return lenient.load_object(written.getvalue())


def _entry(config_map: Json) -> str:
    data = config_map.get("data")
    if not isinstance(data, dict) or (len(data) != 1 and KEY not in data):
        raise ValueError(f"a ConfigMap needs {KEY}, or just one key in data")
    return str(data[KEY] if KEY in data else next(iter(data.values())))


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
    add("--placeholder-image", default="", help="has `sleep`. Without it, there is no placeholder mode")
    add("--image-pull-secrets", default="", help="for that image, with commas")
    add("--dry-run", action="store_true", help="log each write, store none, and take no Lease")
    parser.set_defaults(watch_silence_seconds=90)
    options = parser.parse_args(arguments)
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
