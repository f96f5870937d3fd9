"""The certificate that this replica presents."""

import hashlib
import socket
import ssl
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

from certs.issue import KeyPair

PEER_SECONDS = 3.0


class PeerSocket(ssl.SSLSocket):
    """gunicorn waits for ever for a peer that falls silent, and a few of those would hold every thread."""

    _joining = False
    _held = b""

    def join_next_two_writes(self) -> None:
        """gunicorn writes an answer's head and body apart, which wakes the peer twice."""
        self._joining = True

    def sendall(self, data: Any, flags: int = 0) -> None:
        if self._joining:
            self._joining, self._held = False, data
            return
        held, self._held = self._held, b""
        super().sendall(held + data, flags)

    def setblocking(self, flag: bool) -> None:
        self.settimeout(PEER_SECONDS if flag else 0.0)

    def do_handshake(self, block: bool = False) -> None:
        self.setblocking(True)
        super().do_handshake(block)

    def shutdown(self, _how: int) -> None:
        # gunicorn's main loop would go on reading for 2 s. This way it gets what has arrived, and then the end.
        super().shutdown(socket.SHUT_RDWR)


class ServingCertificate:
    """Each new connection takes `context`, so a swap drops no connection."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.pair: KeyPair | None = None
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._recent: deque[bytes] = deque(maxlen=3)
        self._secrets: tuple[bytes, ...] = ()
        self._expires_at = 0.0

    def secrets(self) -> tuple[bytes, ...]:
        """Values that only the replicas know: one from our key, then one from each that another may be using."""
        return self._secrets

    def problem(self, now: float) -> str | None:
        """Why no peer would accept what we present."""
        if self.pair is None or now < self._expires_at:
            return None
        return "the serving certificate has expired"

    def expect(self, pair: KeyPair) -> None:
        """Notes a pair that other replicas may switch to before we do."""
        if (secret := _secret_of(pair)) not in self._recent:
            self._recent.append(secret)
        self._secrets = (_secret_of(self.pair or pair), *self._recent)

    def install(self, pair: KeyPair) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.sslsocket_class = PeerSocket
        # The ssl module reads keys only from files. This one is private, and gone a moment later.
        with tempfile.NamedTemporaryFile(dir=self.scratch, suffix=".pem") as file:
            file.write(pair.key_pem + pair.certificate_pem)
            file.flush()
            context.load_cert_chain(file.name)
        self._expires_at = pair.certificate.not_valid_after_utc.timestamp()
        self.context, self.pair = context, pair
        self.expect(pair)


def _secret_of(pair: KeyPair) -> bytes:
    return hashlib.sha256(b"koordinator replica secret" + pair.key_pem).digest()
