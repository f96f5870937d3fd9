"""Decoding answers that hold an object nested too deeply for Python, which the API server happily stores."""

import re
from typing import TypeVar

import msgspec

T = TypeVar("T")

MAX_DEPTH = 100
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]', re.DOTALL)
# Well-formed, and so skipped in a field that we ignore, but refused in one that we read.
_UNREADABLE = b"1e99999"


def decode(text: bytes, target: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=target)
    except RecursionError:
        return msgspec.json.decode(_cut(text), type=target)


def _cut(text: bytes) -> bytes:
    parts, depth, kept_from = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in b"[{":
            if (depth := depth + 1) == MAX_DEPTH:
                parts += [text[kept_from : token.start()], _UNREADABLE]
        elif token[0] in b"]}":
            if depth == MAX_DEPTH:
                kept_from = token.end()
            depth -= 1
    return b"".join([*parts, text[kept_from:]])
