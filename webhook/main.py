"""koord-webhook: its flags, and what runs beside the server. Scale it with replicas."""

import argparse
import gc
import logging
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import flask
from gunicorn.arbiter import Arbiter

from certs.serving import ServingCertificate
from certs.sync import CertificateSync
from koord.api.core import MutatingWebhookConfiguration, Secret, ValidatingWebhookConfiguration
from koord.kube.errors import KubeError
from koord.kube.informer import Informer
from koord.kube.queue import WorkQueue
from koord.runtime import flags, health, logs
from koord.runtime.daemon import Daemon
from webhook.app import create_app
from webhook.cluster import LiveCluster
from webhook.marks import Marks
from webhook.routes import FEATURE_GATES, routes
from webhook.server import Server

log = logging.getLogger(__name__)

_START_SECONDS = 20


def parse_flags(arguments: list[str] | None = None) -> argparse.Namespace:
    parser = flags.parser("koord-webhook", "Applies ClusterColocationProfiles to new pods.", http_port=8080)
    for flag, variable, default, text in (
        ("--port", "WEBHOOK_PORT", "9876", "the TLS port"),
        ("--cert-dir", "WEBHOOK_CERT_DIR", "", "a writable folder, best in memory; else the temporary one"),
        ("--host", "WEBHOOK_HOST", "", "one more name for the certificate, for a webhook called by URL"),
        ("--service-name", "SERVICE_NAME", "koordinator-webhook-service", "the Service in front of us"),
        ("--secret-name", "SECRET_NAME", "koordinator-webhook-certs", "the Secret with the certificates"),
        ("--mutating-name", "MUTATING_WEBHOOK_NAME", "koordinator-mutating-webhook-configuration", "gets the CA"),
        ("--validating-name", "VALIDATING_WEBHOOK_NAME", "koordinator-validating-webhook-configuration", "gets the CA"),
    ):
        kind = int if flag == "--port" else str
        parser.add_argument(flag, type=kind, default=os.environ.get(variable, default), help=f"{text} (${variable})")
    parser.add_argument("--bind-address", default="", help="the address of the TLS port; else all")
    flags.add_config_map(parser)
    flags.add_switch(parser, "--node-strategy-name-need-check", "demand a name of its own for each entry for nodes")
    parser.add_argument(
        "--application-namespaces",
        type=lambda text: tuple(filter(None, text.split(","))),
        help="the namespaces whose Applications may create our cluster-wide objects, with commas; else all may",
    )
    flags.add_switch(parser, "--route-pods", "send pods that need one of its features to koord-scheduler")
    flags.add_feature_gates(parser, FEATURE_GATES)
    options = parser.parse_args(arguments)
    options.cert_dir = Path(options.cert_dir or tempfile.gettempdir())
    if not os.access(options.cert_dir, os.W_OK):
        parser.error(f"--cert-dir {options.cert_dir} is not a writable folder")
    return options


def start(options: argparse.Namespace, serving: ServingCertificate) -> tuple[Daemon, flask.Flask]:
    """Starts the caches and the certificate sync. Raises TimeoutError if they get nowhere."""
    daemon = Daemon("koord-webhook", options)
    handlers = routes(LiveCluster(daemon, routes=options.route_pods), Marks(serving.secrets, time.time), options)
    configurations: list[Informer[Any]] = [
        daemon.informer(MutatingWebhookConfiguration, name=options.mutating_name),
        daemon.informer(ValidatingWebhookConfiguration, name=options.validating_name),
    ]
    secret = daemon.informer(Secret, namespace=options.namespace, name=options.secret_name)
    hosts = [f"{options.service_name}.{options.namespace}.svc", "localhost", *filter(None, [options.host])]
    sync = CertificateSync(
        daemon.client, daemon.events, options.namespace, options.secret_name, hosts, configurations, serving
    )
    queue = WorkQueue("certificates")
    for informer in (secret, *configurations):
        informer.subscribe(lambda _old, _new: queue.add(options.secret_name))
    queue.add(options.secret_name)

    def keep_certificates(stop: threading.Event) -> None:
        if daemon.wait_until_synced():
            queue.work(sync.reconcile, stop)

    daemon.health.ready.append(lambda: None if sync.done_once.is_set() else "waiting for certificates")
    daemon.health.ready.append(lambda: serving.problem(time.time()))
    daemon.start()
    daemon.spawn("certificates", keep_certificates)
    if not sync.done_once.wait(_START_SECONDS):
        raise TimeoutError(f"not ready after {_START_SECONDS} s: {daemon.health.readyz()[0].strip()}")
    return daemon, create_app(handlers, daemon.health)


def serve(options: argparse.Namespace) -> None:
    serving = ServingCertificate(options.cert_dir)
    started: list[Daemon] = []

    def load() -> flask.Flask:
        try:
            daemon, app = start(options, serving)
        except (KubeError, OSError) as error:
            log.error("cannot start", extra={"error": error})
            sys.exit(Arbiter.WORKER_BOOT_ERROR)

        def end_worker_on_failure(stop: threading.Event) -> None:
            stop.wait()
            if daemon.failure:
                os.kill(os.getpid(), signal.SIGTERM)

        daemon.spawn("watchdog", end_worker_on_failure, drain=False)
        started.append(daemon)
        gc.freeze()  # A full collection would otherwise walk every module, and stall a review for that long.
        return app

    address = (options.bind_address or health.any_address(), options.port)
    Server(address, serving, load, lambda: [daemon.drain() for daemon in started]).run()


def main() -> None:
    options = parse_flags()
    logs.configure(options.log_level)
    serve(options)


if __name__ == "__main__":
    main()
