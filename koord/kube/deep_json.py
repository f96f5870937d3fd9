"""Decoding answers that hold an object nested too deeply for Python, which the API server happily stores."""

import re
from itertools import accumulate
from typing import TypeVar

import msgspec

from koord.api.meta import Json

T = TypeVar("T")

MAX_DEPTH = 100
_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]', re.DOTALL)
# Well-formed, and so skipped in a field that we ignore, but refused in one that we read.
_UNREADABLE = b"1e99999"
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # Up and down by one, as signed bytes.
_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'[{]}"')


def decode(text: bytes, target: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=target)
    except RecursionError:
        return msgspec.json.decode(_cut(text, _UNREADABLE), type=target)


def whole(text: bytes) -> Json:
    """An object with all its fields, but for null in place of what lies too deep."""
    return msgspec.json.decode(_cut(text, b"null") if is_deeper(text, MAX_DEPTH) else text, type=Json)


def is_deeper(text: bytes, levels: int) -> bool:
    """Whether JSON is nested over `levels` deep, without decoding it."""
    if text.count(b"{") + text.count(b"[") <= levels:
        return False
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(memoryview(outside_strings).cast("b")), default=0) > levels


def _cut(text: bytes, filler: bytes) -> bytes:
    parts, depth, kept_from = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in b"[{":
            if (depth := depth + 1) == MAX_DEPTH:
                parts += [text[kept_from : token.start()], filler]
        elif token[0] in b"]}":
            if depth == MAX_DEPTH:
                kept_from = token.end()
            depth -= 1
    return b"".join([*parts, text[kept_from:]])
