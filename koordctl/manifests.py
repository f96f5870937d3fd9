"""The one reader of users' files: YAML or JSON, from files, folders or standard input."""

import json
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from koord.api.classes import QoS
from koord.api.meta import Json, convert, is_shallow
from koordctl import yaml_text
from koordctl.errors import UserError

MAX_FILE_BYTES = 32 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")
T = TypeVar("T")


@dataclass(frozen=True)
class Manifest:
    where: str  # File and line.
    body: Json

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion", "")).rpartition("/")[0]

    def error(self, problem: object) -> UserError:
        return UserError(f"{self.where}: {self.kind}: {problem}")

    def typed(self, target: type[T]) -> T:
        try:
            return convert(self.body, target)
        except ValueError as problem:
            hint = f"; use one of {', '.join(QoS)}" if "$.spec.qosClass" in str(problem) else ""
            raise self.error(f"{problem}{hint}") from None


def read(paths: Iterable[str]) -> list[Manifest]:
    found: list[Manifest] = []
    for name, data in (each for path in paths for each in _contents(path)):
        try:
            for line, document in _documents(data):
                found += _objects(f"{name}, line {line}", document)
        except ValueError as error:
            raise UserError(f"{name}, {error}") from None
    return found


def _contents(path: str) -> Iterator[tuple[str, bytes]]:
    try:
        if path != "-" and Path(path).is_dir():
            for child in sorted(Path(path).iterdir()):
                if child.suffix.lower() in _SUFFIXES and child.is_file() and not child.name.startswith("."):
                    yield from _contents(str(child))
            return
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    name = "standard input" if path == "-" else path
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB")
    yield name, data


def _documents(data: bytes) -> Iterable[tuple[int, Any]]:
    try:
        text = data.decode(json.detect_encoding(data))  # UTF-8, -16 or -32, with or without a BOM.
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ValueError(f"line {line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None
    if text.lstrip().startswith(("{", "[")):
        try:
            document = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            pass  # It may still be YAML, whose errors have line numbers.
        else:
            if is_shallow(document, yaml_text.MAX_DEPTH):
                return [(1, document)]
    return yaml_text.load_documents(text)


def _objects(where: str, document: Any, implied_kind: str = "") -> Iterator[Manifest]:
    if document is None:
        return
    if isinstance(document, dict) and implied_kind:
        document = {"kind": implied_kind} | document
    kind = document.get("kind") if isinstance(document, dict) else "List" if isinstance(document, list) else None
    if not isinstance(kind, str) or not kind:
        raise UserError(f"{where}: not a Kubernetes object, as it has no kind")
    items = document if isinstance(document, list) else document.get("items")
    if not (kind.endswith("List") and isinstance(items, list)):
        yield Manifest(where, document)
        return
    for position, item in enumerate(items, 1):
        yield from _objects(f"{where}, item {position}", item, kind.removesuffix("List"))
