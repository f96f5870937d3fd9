"""Label selectors, and the syntax of labels."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated

from msgspec import Meta

from koord.api.meta import Struct

_NAME = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_PREFIX = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*")
_MAX_PREFIX = 253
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
    key: Annotated[str, Meta(description="The label to test.")]
    operator: Annotated[str, Meta(description="In, NotIn, Exists or DoesNotExist.")]
    values: Annotated[tuple[str, ...], Meta(description="Required for In and NotIn, otherwise empty.")] = ()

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
        return found == (self.operator in ("In", "Exists"))


class LabelSelector(Struct, frozen=True, kw_only=True):
    match_labels: Annotated[dict[str, str], Meta(description="Labels that must have these values.")] = {}
    match_expressions: Annotated[tuple[Requirement, ...], Meta(description="Tests that must all hold.")] = ()

    def problems(self) -> Iterator[str]:
        yield from label_problems(self.match_labels)
        for requirement in self.match_expressions:
            yield from requirement.problems()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """An empty selector matches everything, and a malformed one nothing."""
        return (
            all(labels.get(key) == value for key, value in self.match_labels.items())
            and all(requirement.matches(labels) for requirement in self.match_expressions)
            and not any(self.problems())
        )
