"""A standing connection to the kubelet. It ends the moment that the kubelet does."""

import http.client
import socket
import ssl
import time

_ASK_SECONDS = 1.0
_ANSWER_SECONDS = 2.0


class KubeletLine:
    """It sends no credentials and believes nothing that it is told, so any answer will do, a refusal too."""

    def __init__(self) -> None:
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._context.check_hostname, self._context.verify_mode = False, ssl.CERT_NONE
        self._connection: http.client.HTTPSConnection | None = None
        self._asked_at = float("-inf")
        self.since: float | None = None  # When this same kubelet first answered.

    @property
    def sockets(self) -> list[socket.socket]:
        """To wait on. It becomes readable when the kubelet hangs up."""
        return [self._connection.sock] if self._connection and self._connection.sock else []

    def check(self, address: tuple[str, int], *, hung_up: bool) -> bool:
        """Whether the kubelet answers. A loss is always reported, even if another kubelet has taken its place."""
        if hung_up:
            self.close()
        elif time.monotonic() - self._asked_at >= _ASK_SECONDS:
            self._asked_at = time.monotonic()
            try:
                self._ask(address)
            except (OSError, http.client.HTTPException):
                self.close()
        return self.since is not None

    def _ask(self, address: tuple[str, int]) -> None:
        if self._connection is None:
            self._connection = http.client.HTTPSConnection(*address, timeout=_ANSWER_SECONDS, context=self._context)
        self._connection.request("GET", "/healthz")
        self._connection.getresponse().read()
        if not self.sockets:
            raise ConnectionError("it would not keep the connection")
        self.since = self.since or time.monotonic()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self.since = None
