"""A daemon of which one replica acts at a time."""

import argparse
import logging
import os
import socket
import uuid
from collections.abc import Callable
from dataclasses import replace

from koord.kube.lease import Elector, LeadershipLostError
from koord.runtime.daemon import Daemon

log = logging.getLogger(__name__)


class Candidate:
    """A dry run takes no Lease, and leads at once."""

    def __init__(self, daemon: Daemon, options: argparse.Namespace, lease_name: str) -> None:
        identity = f"{socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._daemon, self._is_dry = daemon, options.dry_run
        self._elector = Elector(daemon.client, options.namespace, lease_name, identity, options.lease_seconds)
        # It refuses to write unless this replica leads.
        self.writer = daemon.client if self._is_dry else replace(daemon.client, may_write=self._elector.is_leading)

    def run(self, on_elected: Callable[[], None]) -> None:
        """Returns once the daemon is stopped. If the Lease is lost, the process ends."""
        daemon = self._daemon
        if self._is_dry:
            on_elected()
            daemon.stop.wait()
            return
        try:
            self._elector.run(daemon.stop, on_elected)
        except LeadershipLostError as error:
            log.error("lost the Lease", extra={"error": error})
            os._exit(1)  # No draining: a write still under way could land after the next leader's.
        if daemon.drain():
            self._elector.release()
