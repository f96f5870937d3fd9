"""KEY=VALUE arguments, in the grammar of Helm's --set, which vela uses."""

import re
from collections.abc import Iterable
from typing import Any

from koord.api.meta import Json
from koordctl.errors import UserError

_MAX_INDEX = 1000
_MAX_STEPS = 30
_ASSIGNMENT = re.compile(r"((?:\\.|[^\\=,])+)=(\{(?:\\.|[^\\}])*\}|(?:\\.|[^\\,])*)(?:,|\Z)", re.DOTALL)
_KEY_PART = re.compile(r"((?:\\.|[^\\.\[\]])+)((?:\[[0-9]{1,9}\])*)(?:\.(?!\Z)|\Z)", re.DOTALL)
_LIST_ITEM = re.compile(r"((?:\\.|[^\\,])*)(?:,|\Z)", re.DOTALL)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_WORDS = {"true": True, "false": False, "null": None}


def parse(arguments: Iterable[str]) -> Json:
    """a.b=1, on=true, list={x,y}, list[0].key=x, several with commas between, and \\ to escape."""
    result: Json = {}
    for argument in arguments:
        for key, value in _scan(_ASSIGNMENT, argument, "is not KEY=VALUE; write a comma in a value as \\,"):
            steps: list[str | int] = []
            for name, indexes in _scan(_KEY_PART, key, "is not a key such as webhook.replicas"):
                steps += [_unescaped(name), *map(int, re.findall("[0-9]+", indexes))]
            if len(steps) > _MAX_STEPS or any(isinstance(step, int) and step > _MAX_INDEX for step in steps):
                raise UserError(f"{key[:64]!r} has over {_MAX_STEPS} parts, or an index over {_MAX_INDEX}")
            result = _with(result, steps, _value(value), key)
    return result


def _scan(pattern: re.Pattern[str], text: str, complaint: str) -> list[tuple[str, ...]]:
    position, found = 0, []
    while True:
        if (match := pattern.match(text, position)) is None:
            raise UserError(f"{text[position:][:64]!r} {complaint}")
        found.append(match.groups())
        if (position := match.end()) == len(text):
            return found


def _with(parent: Any, steps: list[str | int], value: Any, key: str) -> Any:
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str) and isinstance(parent, dict | None):
        return (parent or {}) | {step: _with((parent or {}).get(step), rest, value, key)}
    if isinstance(step, int) and isinstance(parent, list | None):
        items = [*(parent or []), *[None] * (step + 1 - len(parent or []))]
        items[step] = _with(items[step], rest, value, key)
        return items
    raise UserError(f"{key} clashes with an earlier argument")


def _value(text: str) -> Any:
    if text.startswith("{") and text.endswith("}"):
        return [_scalar(item) for (item,) in _scan(_LIST_ITEM, text[1:-1], "is not a list")] if text != "{}" else []
    return _scalar(text)


def _scalar(text: str) -> Any:
    text = _unescaped(text)
    return int(text) if _INTEGER.fullmatch(text) else _WORDS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
