"""Open-loop load: requests fall due at random times, and each is timed from then, not from when it was sent."""

import gc
import json
import random
import select
import socket
import time
from collections import deque

PORT = 9000
_CONNECTIONS = 64
_DRAIN_SECONDS = 5
_LAST_CHUNK = b"0\r\n\r\n"


def schedule(phases: list[tuple[float, float]], seed: int, start: float) -> deque[float]:
    """Poisson arrivals. A phase is a rate a second, and its length."""
    chance, times = random.Random(seed), deque[float]()
    for rate, seconds in phases:
        at, start = start, start + seconds
        while (at := at + chance.expovariate(rate)) < start:
            times.append(at)
    return times


def run(address: str, path: str, phases: list[tuple[float, float]], seed: int, start: float) -> list[float]:
    """Latencies in seconds. `start` is monotonic time, which all of a machine's processes share."""
    request = f"GET {path} HTTP/1.1\r\nHost: bench\r\nAccept-Encoding: gzip\r\n\r\n".encode()
    idle = [socket.create_connection((address, 80)) for _ in range(_CONNECTIONS)]
    due, latencies = schedule(phases, seed, start), []
    busy: dict[socket.socket, float] = {}
    deadline = due[-1] + _DRAIN_SECONDS
    while (due or busy) and (now := time.monotonic()) < deadline:
        while due and idle and due[0] <= now:
            busy[connection := idle.pop()] = due.popleft()
            connection.send(request)
        wait = max(0.0, due[0] - time.monotonic()) if due and idle else 0.1
        for connection in select.select(list(busy), [], [], wait)[0]:  # Unlike epoll, it waits for under 1 ms.
            if not (data := connection.recv(1 << 20)):
                raise ConnectionError("the server hung up")
            if data.endswith(_LAST_CHUNK):
                latencies.append(time.monotonic() - busy.pop(connection))
                idle.append(connection)
    latencies += (deadline - at for at in (*due, *busy.values()))
    for connection in (*idle, *busy):
        connection.close()
    return latencies


if __name__ == "__main__":
    gc.disable()
    with socket.create_server(("", PORT)) as server:
        while True:
            with server.accept()[0] as caller, caller.makefile("rw") as stream:
                print(json.dumps(run(**json.loads(stream.readline()))), file=stream)
