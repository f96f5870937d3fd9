"""The certificate that this replica presents."""

import hashlib
import socket
import ssl
import tempfile
from collections import deque
from pathlib import Path

from certs.issue import KeyPair

PEER_SECONDS = 3.0


class _ImpatientSocket(ssl.SSLSocket):
    """gunicorn waits for ever for a peer that falls silent, and a few of those would hold every thread."""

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
        self._scratch = scratch
        self.pair: KeyPair | None = None
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._recent: deque[bytes] = deque(maxlen=3)
        self._secrets: tuple[bytes, ...] = ()

    def secrets(self) -> tuple[bytes, ...]:
        """Values that only the replicas know: one from our key, then one from each that another may be using."""
        return self._secrets

    def expect(self, pair: KeyPair) -> None:
        """Notes a pair that other replicas may switch to before we do."""
        if (secret := _secret_of(pair)) not in self._recent:
            self._recent.append(secret)
        self._secrets = (_secret_of(self.pair or pair), *self._recent)

    def install(self, pair: KeyPair) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.sslsocket_class = _ImpatientSocket
        # The ssl module reads keys only from files. This one is private, and gone a moment later.
        with tempfile.NamedTemporaryFile(dir=self._scratch, suffix=".pem") as file:
            file.write(pair.key_pem + pair.certificate_pem)
            file.flush()
            context.load_cert_chain(file.name)
        self.context, self.pair = context, pair
        self.expect(pair)


def _secret_of(pair: KeyPair) -> bytes:
    return hashlib.sha256(b"koordinator replica secret" + pair.key_pem).digest()
