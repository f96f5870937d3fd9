"""A configuration file's text, in YAML or JSON."""

import io
import json
import math
from collections import Counter
from typing import Any

import yaml

from koord.api.meta import Json
from koord.config import lenient

MAX_BYTES = 2**20


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of two, and so drop a setting in silence."""
        node, seen = super().compose_mapping_node(anchor), Counter[str]()
        for key in (each for each, _ in node.value if isinstance(each, yaml.ScalarNode) and each.value != "<<"):
            seen[key.value] += 1
            if seen[key.value] > 1:
                raise ValueError(f"line {key.start_mark.line + 1}: {key.value[:64]} is given twice")
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        """PyYAML trusts a tag such as !!bool to suit its value. JSON, which comes next, has no .inf or .nan."""
        try:
            value = super().construct_object(node, deep)
        except (ArithmeticError, AttributeError, LookupError, ValueError):
            raise _unreadable(node) from None
        if isinstance(value, float) and not math.isfinite(value):
            raise _unreadable(node)
        return value


def _unreadable(node: yaml.Node) -> ValueError:
    kind = node.tag.rpartition(":")[2]
    return ValueError(f"line {node.start_mark.line + 1}: {str(node.value)[:64]!r} is not a usable {kind}")


def text_of(data: bytes) -> str:
    """UTF-8, -16 or -32, with or without a byte order mark. Raises ValueError."""
    if len(data) > MAX_BYTES:
        raise ValueError("it is over 1 MiB")
    return data.decode(json.detect_encoding(data))


def mapping(text: str, expected: str) -> Json:
    """JSON comes first, as PyYAML refuses its tabs. Raises ValueError."""
    try:
        raw = lenient.load_object(text)
    except ValueError:
        return _mapping_of_yaml(text, expected)
    json.loads(text.removeprefix("\ufeff"), object_pairs_hook=_refuse_twins)
    return raw


def _refuse_twins(pairs: list[tuple[str, Any]]) -> None:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{key[:64]} is given twice")


def _mapping_of_yaml(text: str, expected: str) -> Json:
    try:
        return _from_yaml(text, expected)
    except RecursionError:
        raise ValueError("it is nested too deep") from None
    except (TypeError, yaml.YAMLError) as error:
        raise ValueError(" ".join(str(error).replace('in "<unicode string>",', "at").split())) from None


def settings(text: str, key: str, expected: str) -> Json:
    """The mapping itself, or the one in a ConfigMap's `key`. Raises ValueError."""
    raw = mapping(text, expected)
    if raw.get("kind") != "ConfigMap":
        return raw
    data = raw.get("data")
    if not isinstance(data, dict) or (len(data) != 1 and key not in data):
        raise ValueError(f"a ConfigMap needs {key}, or just one key in data")
    name = key if key in data else next(iter(data))
    if not isinstance(data[name], str):
        raise ValueError(f"data.{name[:64]} must be text; in YAML, put | after its colon")
    return mapping(data[name], expected)


def _from_yaml(text: str, expected: str) -> Json:
    """By way of JSON, which has only strings for keys."""
    documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise ValueError(f"expected one {expected}" + ", but it is empty" * (not documents))
    written = io.StringIO()
    for part in json.JSONEncoder(default=str).iterencode(documents[0]):
        written.write(part)
        if written.tell() > MAX_BYTES:
            raise ValueError("with its aliases written out, it is over 1 MiB")
    return lenient.load_object(written.getvalue())
