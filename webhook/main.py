"""koord-webhook: gunicorn with one threaded worker. Scale it with replicas."""

import argparse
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
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger

from certs.serving import ServingCertificate
from certs.sync import CertificateSync
from koord.admission.mutation import FEATURE_GATES, Settings
from koord.api.core import MutatingWebhookConfiguration, Secret, ValidatingWebhookConfiguration
from koord.kube.errors import KubeError
from koord.kube.informer import Informer
from koord.kube.queue import WorkQueue
from koord.runtime import flags, health, logs
from koord.runtime.daemon import Daemon
from webhook.app import create_app
from webhook.cluster import LiveCluster
from webhook.handlers import Handlers
from webhook.marks import Marks

log = logging.getLogger(__name__)

_START_SECONDS = 20


def parse_flags() -> argparse.Namespace:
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
    flags.add_feature_gates(parser, FEATURE_GATES)
    options = parser.parse_args()
    options.cert_dir = Path(options.cert_dir or tempfile.gettempdir())
    if not os.access(options.cert_dir, os.W_OK):
        parser.error(f"--cert-dir {options.cert_dir} is not a writable folder")
    return options


def start(options: argparse.Namespace, serving: ServingCertificate) -> tuple[Daemon, flask.Flask]:
    """Starts the caches and the certificate sync. Raises TimeoutError if they get nowhere."""
    daemon = Daemon("koord-webhook", options)
    handlers = Handlers(
        LiveCluster(daemon), Settings(options.namespace, options.feature_gates), Marks(serving.secrets, time.time)
    )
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
    daemon.start()
    daemon.spawn("certificates", keep_certificates)
    if not sync.done_once.wait(_START_SECONDS):
        raise TimeoutError(f"not ready after {_START_SECONDS} s: {daemon.health.readyz()[0].strip()}")
    return daemon, create_app(handlers, daemon.health)


class _JsonLogger(Logger):  # type: ignore[misc]
    def setup(self, _config: object) -> None:
        self.loglevel = logging.getLogger().level
        self.error_log.propagate = True


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._serving = ServingCertificate(options.cert_dir)
        self._daemon: Daemon | None = None
        super().__init__()

    def load_config(self) -> None:
        host = self._options.bind_address or health.any_address()
        settings: dict[str, Any] = {
            "bind": f"[{host}]:{self._options.port}" if ":" in host else f"{host}:{self._options.port}",
            "workers": 1,
            "worker_class": "gthread",
            "threads": 32,
            "keepalive": 120,  # Longer than the API server's 90 s, so that we never close first.
            "timeout": 3 * _START_SECONDS,
            "graceful_timeout": 10,
            "worker_tmp_dir": str(self._options.cert_dir),
            "control_socket_disable": True,
            "logger_class": _JsonLogger,
            "certfile": os.devnull,  # This only switches TLS on; the hook below has the certificate.
            "ssl_context": lambda _config, _default: self._serving.context,
            "worker_exit": lambda _arbiter, _worker: self._daemon and self._daemon.drain(),
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> flask.Flask:
        """Runs in the worker, after the fork, which no thread would survive."""
        try:
            daemon, app = start(self._options, self._serving)
        except (KubeError, OSError) as error:
            log.error("cannot start", extra={"error": error})
            sys.exit(Arbiter.WORKER_BOOT_ERROR)

        def end_worker_on_failure(stop: threading.Event) -> None:
            stop.wait()
            if daemon.failure:
                os.kill(os.getpid(), signal.SIGTERM)

        daemon.spawn("watchdog", end_worker_on_failure, drain=False)
        self._daemon = daemon
        return app


def main() -> None:
    options = parse_flags()
    logs.configure(options.log_level)
    Server(options).run()


if __name__ == "__main__":
    main()
