"""Finding the line of the field that a message is about. Only an error needs it, so the text is parsed again."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import yaml

from koordctl import yaml_text

# From msgspec, `$.spec.x`. From our own checks, a path that starts at the top of an object.
_PATH = re.compile(r"`\$(\.[^`]+)`|(?<![\w.])((?:metadata|spec|template|status|data)\.\S+)")
_INDEX = re.compile(r"\[([0-9]+)\]")

_documents = lru_cache(maxsize=1)(yaml_text.compose_documents)


@dataclass(frozen=True)
class Source:
    text: str
    document: int
    items: tuple[int, ...] = ()  # The way down through lists of objects.

    def item(self, position: int) -> "Source":
        return replace(self, items=(*self.items, position))

    def line_of(self, message: str) -> int | None:
        """Of as much of the path as exists; with no path, of the object."""
        documents = _documents(self.text)
        if self.document >= len(documents):
            return None
        node = documents[self.document]
        for position in self.items:
            node = _descend(node, f"[{position}]" if isinstance(node, yaml.SequenceNode) else f".items[{position}]")[0]
        found = _PATH.search(message)
        return _descend(node, (found[1] or f".{found[2]}") if found else "")[1]


def _descend(node: yaml.Node, path: str) -> tuple[yaml.Node, int]:
    """The node that `path` leads to, and the line of its key."""
    named_by = node
    while path:
        if isinstance(node, yaml.SequenceNode) and (index := _INDEX.match(path)) and int(index[1]) < len(node.value):
            named_by = node = node.value[int(index[1])]
            path = path[index.end() :]
        elif isinstance(node, yaml.MappingNode) and (
            fitting := [pair for pair in node.value if _begins(path, pair[0])]
        ):
            # A key may have dots in it, so the longest wins; of equal ones, the last.
            named_by, node = max(reversed(fitting), key=lambda pair: len(pair[0].value))
            path = path[len(named_by.value) + 1 :]
        else:
            break
    return node, named_by.start_mark.line + 1 if named_by.start_mark else 1


def _begins(path: str, key: yaml.Node) -> bool:
    rest = path.removeprefix(f".{key.value}")
    return isinstance(key, yaml.ScalarNode) and rest != path and rest[:1] in ("", ".", "[", ":", ",")
