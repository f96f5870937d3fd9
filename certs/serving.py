"""The certificate that this replica presents."""

import ssl
import tempfile
from pathlib import Path

from certs.issue import KeyPair


class ServingCertificate:
    """Each new connection takes `context`, so a swap drops no connection."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self.pair: KeyPair | None = None
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    def install(self, pair: KeyPair) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        # The ssl module reads keys only from files. This one is private, and gone a moment later.
        with tempfile.NamedTemporaryFile(dir=self._scratch, suffix=".pem") as file:
            file.write(pair.key_pem + pair.certificate_pem)
            file.flush()
            context.load_cert_chain(file.name)
        self.context, self.pair = context, pair
