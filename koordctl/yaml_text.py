"""YAML as Kubernetes reads it, which differs from PyYAML's idea of what an unquoted word means."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

MAX_DEPTH = 200
MAX_EXPANDED_SIZE = 64 * 2**20

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")  # JSON spells an emoji so, and YAML does not.
_TAG = "tag:yaml.org,2002:"
_TRUE = ("y", "yes", "true", "on")
_WORDS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"[yYnN]|yes|Yes|YES|no|No|NO|true|True|TRUE|false|False|FALSE|on|On|ON|off|Off|OFF",
    "int": r"[-+]?(?:0b[01][01_]*|0o?[0-7][0-7_]*|0x[0-9a-fA-F][0-9a-fA-F_]*|0|[1-9][0-9_]{0,40})",
    "float": r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?",
    "merge": r"<<",
}


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # So dates, 12:30 and = stay strings.

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        # JSON's keys are strings.
        return {_key_text(key): value for key, value in super().construct_mapping(node, deep).items()}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _key_text(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _text(loader: _Loader, node: yaml.ScalarNode) -> str:
    return str(loader.construct_scalar(node))


def _float(loader: _Loader, node: yaml.ScalarNode) -> int | float:
    value = float(node.value)
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


for _name, _pattern in _WORDS.items():
    # The dumper learns them too, so that it quotes a string such as "y" or "1e3".
    for _class in (_Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _name, re.compile(f"^(?:{_pattern})$"), None)
_Loader.add_constructor(_TAG + "bool", lambda _loader, node: node.value.lower() in _TRUE)
_Loader.add_constructor(_TAG + "float", _float)
for _name in ("set", "omap", "pairs"):
    _Loader.add_constructor(_TAG + _name, _Loader.construct_undefined)  # type: ignore[type-var]
for _name in ("timestamp", "binary"):
    _Loader.add_constructor(_TAG + _name, _text)


def load_documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each document with its first line. Raises ValueError, whose message starts with a line number."""
    loader = _Loader(text)
    try:
        _check_size(text)
        while loader.check_node():
            node = loader.get_node()
            assert node is not None and node.start_mark is not None
            yield node.start_mark.line + 1, _construct(loader, node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"line {line}: {' '.join(filter(None, (error.problem, error.context)))}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise ValueError(f"line {line}: {error.reason}") from None
    finally:
        loader.dispose()


def compose_documents(text: str) -> list[yaml.Node]:
    """As trees that know their lines. The text must have loaded before, which bounds its size."""
    try:
        return list(yaml.compose_all(_SURROGATE.sub("?", text), _Loader))
    except yaml.YAMLError:  # Not quite all JSON is YAML.
        return []


def _construct(loader: _Loader, node: yaml.Node) -> Any:
    # Elsewhere the last of two equal keys wins, as for kubectl. Here it would swallow a whole object.
    kinds = [key for key, _ in node.value if key.value == "kind"] if isinstance(node, yaml.MappingNode) else []
    if len(kinds) > 1:
        raise ValueError(f"line {kinds[1].start_mark.line + 1}: a second kind in one document; is a --- missing?")
    try:
        return loader.construct_document(node)
    except (ValueError, TypeError, LookupError, AttributeError):
        line = node.start_mark.line + 1 if node.start_mark else 1
        raise ValueError(f"line {line}: this document has a value that does not fit its !! tag") from None


def _check_size(text: str) -> None:
    """Measures what aliases would expand to without expanding them."""
    anchors: dict[str, tuple[int, int]] = {}  # The size and the height of each.
    nesting: list[tuple[str | None, int, int]] = []  # Anchor, and the total and deepest level before it.
    total = deepest = 0
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor or "", None)
            nesting.append((event.anchor, total, deepest))
            total, deepest = total + 8, len(nesting)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, total_before, deepest_before = nesting.pop()
            anchors[anchor or ""] = (total - total_before, deepest - len(nesting))
            deepest = max(deepest, deepest_before)
        elif isinstance(event, yaml.ScalarEvent):
            total += len(event.value) + 8
            anchors[event.anchor or ""] = (len(event.value) + 8, 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ValueError(f"line {line}: alias *{event.anchor} refers to nothing before it, or to itself")
            size, height = anchors[event.anchor]
            total, deepest = total + size, max(deepest, len(nesting) + height)
        if deepest > MAX_DEPTH:
            raise ValueError(f"line {line}: nested over {MAX_DEPTH} deep")
        if total > MAX_EXPANDED_SIZE:
            raise ValueError(f"line {line}: its aliases expand to over {MAX_EXPANDED_SIZE >> 20} MiB")


def dump_documents(documents: Iterable[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
