"""Label selectors, and the syntax of labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from koord.api.meta import Struct

_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_PREFIX = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*")
_MAX_PREFIX = 253
_SET_TEST = re.compile(r"(\S+)\s+(in|notin)\s*\((.*)\)")
_VALUE_TEST = re.compile(r"([^!=]+)(==|!=|=)(.*)")
_MAX_TEXT = 4096
_UNLISTED = "?"  # A value that no well-formed selector names.
_NAME_RULE = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"


def key_problems(key: str) -> Iterator[str]:
    prefix, slash, name = key.rpartition("/")
    if (slash and not (len(prefix) <= _MAX_PREFIX and _PREFIX.fullmatch(prefix))) or not _NAME.fullmatch(name):
        yield f"key {key!r} must be an optional DNS prefix and '/', then {_NAME_RULE}"


def label_problems(labels: Mapping[str, str]) -> Iterator[str]:
    for key, value in labels.items():
        yield from key_problems(key)
        if value and not _NAME.fullmatch(value):
            yield f"value {value!r} of {key} must be {_NAME_RULE}"


class Requirement(Struct, frozen=True, kw_only=True):
    key: str
    """The label to test."""
    operator: str
    """In, NotIn, Exists or DoesNotExist."""
    values: tuple[str, ...] = ()
    """Required for In and NotIn, otherwise empty."""

    def problems(self) -> Iterator[str]:
        yield from key_problems(self.key)
        if self.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            yield f"operator {self.operator!r} must be In, NotIn, Exists or DoesNotExist"
        elif bool(self.values) != (self.operator in ("In", "NotIn")):
            yield f"operator {self.operator} on {self.key} {'takes no' if self.values else 'needs'} values"
        for value in self.values:
            yield from label_problems({self.key: value})

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (not self.values or labels[self.key] in self.values)
        return found == self.needs_label

    @property
    def needs_label(self) -> bool:
        return self.operator in ("In", "Exists")

    def describe(self) -> str:
        """As `kubectl --selector` would take it."""
        if not self.values:
            return self.key if self.needs_label else f"!{self.key}"
        if len(self.values) == 1:
            return f"{self.key}{'=' if self.needs_label else '!='}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"


def _requirement(text: str) -> Requirement:
    if found := _SET_TEST.fullmatch(text) or _VALUE_TEST.fullmatch(text):
        operator = "NotIn" if found[2] in ("notin", "!=") else "In"
        return Requirement(key=found[1].strip(), operator=operator, values=tuple(map(str.strip, found[3].split(","))))
    return Requirement(key=text.removeprefix("!").strip(), operator="DoesNotExist" if text[:1] == "!" else "Exists")


def meets(labels: Mapping[str, str], tests: Iterable[Requirement]) -> bool:
    """For a selector that is known to be well formed."""
    return all(each.matches(labels) for each in tests)


class LabelSelector(Struct, frozen=True, kw_only=True):
    match_labels: dict[str, str] = {}
    """Labels that must have these values."""
    match_expressions: tuple[Requirement, ...] = ()
    """Tests that must all hold."""

    @classmethod
    def parse(cls, text: str) -> "LabelSelector":
        """As `kubectl --selector` takes it. Raises ValueError."""
        if len(text) > _MAX_TEXT:
            raise ValueError(f"a selector has at most {_MAX_TEXT} characters")
        parts = re.split(r",(?![^(]*\))", text) if text.strip() else []
        selector = cls(match_expressions=tuple(_requirement(each.strip()) for each in parts))
        for problem in selector.problems():
            raise ValueError(problem)
        return selector

    def problems(self) -> Iterator[str]:
        yield from label_problems(self.match_labels)
        for requirement in self.match_expressions:
            yield from requirement.problems()

    def requirements(self) -> tuple[Requirement, ...]:
        equal = (Requirement(key=key, operator="In", values=(value,)) for key, value in self.match_labels.items())
        return (*equal, *self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """An empty selector matches everything, and a malformed one nothing."""
        return not self.objection(labels) and not any(self.problems())

    def objection(self, labels: Mapping[str, str]) -> str:
        """The first requirement that the labels fail, in words, or nothing."""
        for each in self.requirements():
            if not each.matches(labels):
                found = f"it is {labels[each.key]!r}" if each.key in labels else "it is not set"
                return f"it wants {each.describe()}, but {found}"
        return ""

    def can_overlap(self, other: "LabelSelector") -> bool:
        """Whether some set of labels satisfies both. They must be well formed."""
        by_key = defaultdict(list)
        for each in (*self.requirements(), *other.requirements()):
            by_key[each.key].append(each)
        for key, tests in by_key.items():
            values = {_UNLISTED, *(value for test in tests for value in test.values)}
            candidates = ({}, *({key: value} for value in values))
            if not any(all(test.matches(labels) for test in tests) for labels in candidates):
                return False
        return True
