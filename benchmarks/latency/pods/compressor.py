"""Batch work: processes that compress text until a given time. The answer is the mebibytes they got through."""

import json
import os
import random
import socket
import time
import zlib

PORT = 9000
_BLOCK_BYTES = 2**17


def text(size: int) -> bytes:
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucm", k=chance.randint(2, 9))) for _ in range(2000)]
    return " ".join(chance.choices(words, k=size // 4)).encode()[:size]


def run(block: bytes, workers: int, count_from: float, until: float) -> float:
    reading, writing = os.pipe()
    for _ in range(workers):
        if os.fork() == 0:
            blocks = 0
            while (now := time.monotonic()) < until:
                zlib.compress(block)
                blocks += now >= count_from
            os.write(writing, b"%d " % blocks)
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as counts:
        total = sum(map(int, counts.read().split()))
    for _ in range(workers):
        os.wait()
    return total * len(block) / 2**20


if __name__ == "__main__":
    sample = text(_BLOCK_BYTES)
    with socket.create_server(("", PORT)) as server:
        while True:
            with server.accept()[0] as caller, caller.makefile("rw") as stream:
                print(json.dumps(run(sample, **json.loads(stream.readline()))), file=stream)
