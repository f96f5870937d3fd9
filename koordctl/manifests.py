"""The one reader of users' files: YAML or JSON, from files, folders or standard input."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from koord.admission.editing import peek, updated
from koord.api.classes import QoS
from koord.api.meta import Json, convert, is_shallow
from koordctl import yaml_text
from koordctl.errors import UserError
from koordctl.source import Source

MAX_FILE_BYTES = 32 * 2**20
_SUFFIXES = (".yaml", ".yml", ".json")
T = TypeVar("T")


@dataclass(frozen=True)
class Manifest:
    where: str  # File and line.
    body: Json
    source: Source | None = None

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion", "")).rpartition("/")[0]

    def error(self, problem: object) -> UserError:
        return UserError(self.describe(problem))

    def describe(self, problem: object) -> str:
        """With the line of the field, if the problem names one."""
        line = self.source.line_of(str(problem)) if self.source else None
        where = re.sub(r"(.*, line )[0-9]+", rf"\g<1>{line}", self.where, flags=re.DOTALL) if line else self.where
        return f"{where}: {self.kind}: {problem}"

    def typed(self, target: type[T]) -> T:
        try:
            return convert(self.body, target)
        except ValueError as problem:
            hint = f"; use one of {', '.join(QoS)}" if "$.spec.qosClass" in str(problem) else ""
            raise self.error(f"{self._with_key(str(problem), target)}{hint}") from None

    def _with_key(self, problem: str, target: type[T]) -> str:
        """msgspec writes [...] for a map's key. The faulty one is that which gives the same error alone."""
        if not (found := re.search(r"`\$\.([A-Za-z.]+)\[\.\.\.\]", problem)):
            return problem
        *path, last = found[1].split(".")
        for key, value in peek(self.body, *path, last).items():
            try:
                convert(updated(self.body, *path, values={last: {key: value}}), target)
            except ValueError as error:
                if str(error) == problem:
                    return problem.replace("[...]", f".{key}", 1)
        return problem


def read(paths: Iterable[str], *, recursive: bool = False) -> list[Manifest]:
    found: list[Manifest] = []
    for name, data in (each for path in paths for each in _contents(path, recursive)):
        try:
            text = text_of(data)
            for position, (line, document) in enumerate(_documents(text)):
                found += _objects(f"{name}, line {line}", document, Source(text, position))
        except ValueError as error:
            raise UserError(f"{name}, {error}") from None
    return found


def read_one(path: str) -> tuple[str, bytes]:
    """A file that is not a manifest, with what to call it."""
    if path != "-" and os.path.isdir(path):  # noqa: PTH112 - it raises nothing
        raise UserError(f"{path} is a folder; name one file")
    return next(_contents(path, recursive=False))


def _contents(path: str, recursive: bool) -> Iterator[tuple[str, bytes]]:
    try:
        if path != "-" and Path(path).is_dir():
            for child in sorted(Path(path).iterdir()):
                descend = recursive and child.is_dir() and not child.is_symlink()
                if (descend or (child.suffix.lower() in _SUFFIXES and child.is_file())) and child.name[0] != ".":
                    yield from _contents(str(child), recursive)
            return
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    name = "standard input" if path == "-" else path
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB")
    yield name, data


def text_of(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, -16 or -32, with or without a BOM.
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ValueError(f"line {line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None


def _documents(text: str) -> Iterable[tuple[int, Any]]:
    if text.lstrip().startswith(("{", "[")):
        try:
            document = msgspec.json.decode(text)
        except (ValueError, RecursionError):
            pass  # It may still be YAML, whose errors have line numbers.
        else:
            if is_shallow(document, yaml_text.MAX_DEPTH):
                return [(1, document)]
    return yaml_text.load_documents(text)


def _objects(where: str, document: Any, source: Source, implied_kind: str = "") -> Iterator[Manifest]:
    if document is None:
        return
    if isinstance(document, dict) and implied_kind:
        document = {"kind": implied_kind} | document
    kind = document.get("kind") if isinstance(document, dict) else "List" if isinstance(document, list) else None
    if not isinstance(kind, str) or not kind:
        raise UserError(f"{where}: not a Kubernetes object, as it has no kind")
    items = document if isinstance(document, list) else document.get("items")
    if not (kind.endswith("List") and isinstance(items, list)):
        yield Manifest(where, document, source)
        return
    for position, item in enumerate(items, 1):
        yield from _objects(f"{where}, item {position}", item, source.item(position - 1), kind.removesuffix("List"))
