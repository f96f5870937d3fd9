"""gunicorn with one threaded worker, and a certificate that can change under it."""

import logging
import os
import sys
from collections.abc import Callable
from typing import Any

import flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from certs.serving import ServingCertificate


class _JsonLogger(Logger):  # type: ignore[misc]
    def setup(self, _config: object) -> None:
        self.loglevel = logging.getLogger().level
        self.error_log.propagate = True

    def exception(self, message: str, *arguments: object, **options: Any) -> None:
        """A peer that falls silent or hangs up is no fault of ours, and needs no traceback."""
        if isinstance(error := sys.exception(), OSError):
            self.error_log.warning("dropped a connection", extra={"error": error})
        else:
            super().exception(message, *arguments, **options)


class Server(BaseApplication):  # type: ignore[misc]
    def __init__(
        self,
        address: tuple[str, int],
        serving: ServingCertificate,
        load: Callable[[], flask.Flask],
        on_exit: Callable[[], object],
    ) -> None:
        """`load` runs in the worker, after the fork, which no thread would survive."""
        host, port = address
        self._load = load
        self._settings: dict[str, Any] = {
            "bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            "workers": 1,
            "worker_class": "gthread",
            "threads": 32,
            "keepalive": 120,  # Longer than the API server's 90 s, so that we never close first.
            "timeout": 60,  # It covers `load` too.
            "graceful_timeout": 10,
            "worker_tmp_dir": str(serving.scratch),
            "control_socket_disable": True,
            "logger_class": _JsonLogger,
            "certfile": os.devnull,  # This only switches TLS on; the hook below has the certificate.
            "ssl_context": lambda _config, _default: serving.context,
            "worker_exit": lambda _arbiter, _worker: on_exit(),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> flask.Flask:
        return self._load()
