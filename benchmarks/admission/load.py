"""A load generator that is light enough to leave the server a core to itself."""

import re
import selectors
import socket
import ssl
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import cycle

CONNECTIONS = 8
_LENGTH = re.compile(rb"Content-Length: ([0-9]+)\r\n(?:.+\r\n)*\r\n")


def requests_per_second(port: int, bodies: Sequence[bytes], seconds: float, *, expect: bytes) -> float:
    """Keeps one request in flight on each connection. Every answer must be a 200 with `expect` in it."""
    head = b"POST /mutate-pod?timeout=5s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    requests = cycle([head + b"Content-Length: %d\r\n\r\n" % len(body) + body for body in bodies])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with ExitStack() as stack, selectors.DefaultSelector() as waiting:
        peers = [
            stack.enter_context(context.wrap_socket(socket.create_connection(("127.0.0.1", port), timeout=10)))
            for _ in range(CONNECTIONS)
        ]
        started, answered = time.perf_counter(), 0
        for peer in peers:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            waiting.register(peer, selectors.EVENT_READ, peer)
            peer.sendall(next(requests))
        while waiting.get_map():
            for key, _ in waiting.select():
                answer = _read(key.data)
                if not answer.startswith(b"HTTP/1.1 200") or expect not in answer:
                    raise OSError(f"unexpected answer: {answer[:400]!r}")
                answered += 1
                if time.perf_counter() - started < seconds:
                    key.data.sendall(next(requests))
                else:
                    waiting.unregister(key.data)
        return answered / (time.perf_counter() - started)


def _read(peer: ssl.SSLSocket) -> bytes:
    answer = b""
    while not (found := _LENGTH.search(answer)) or len(answer) < found.end() + int(found[1]):
        if not (more := peer.recv(65536)):
            raise ConnectionError("the server hung up")
        answer += more
    return answer
