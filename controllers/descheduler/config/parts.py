"""Values that the arguments of several plugins share."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

from koord.api.meta import Struct
from koord.api.selector import LabelSelector
from koord.api.times import parse_duration

Duration = str | int  # Of numbers, `seconds` takes only 0, and says what to write for the others.
Percents = dict[str, Annotated[float, Meta(ge=0, le=100)]]

_MAX_SECONDS = 10 * 365 * 86_400


@lru_cache(maxsize=256)
def seconds(duration: Duration, field: str = "") -> float:
    """Zero for none. Raises ValueError."""
    try:
        return min(_MAX_SECONDS, parse_duration(str(duration or 0)))
    except ValueError as error:
        raise ValueError(f"{field}: {error}") from None


def check_selector(selector: LabelSelector | None, field: str) -> None:
    for problem in selector.problems() if selector else ():
        raise ValueError(f"{field}: {problem}")


def check_order(lower: Mapping[str, float], upper: Mapping[str, float], fields: tuple[str, str]) -> None:
    for name, value in lower.items():
        if value > upper.get(name, 100):
            raise ValueError(f"{fields[0]}.{name[:64]} is {value:g}, above the {upper[name]:g} of {fields[1]}")


class Choice(Struct, frozen=True, kw_only=True):
    """Of namespaces, or of kinds."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.include and self.exclude:
            raise ValueError("give include or exclude, not both")

    def admits(self, *names: str) -> bool:
        if self.include:
            return any(each in self.include for each in names)
        return not (self.exclude and any(each in self.exclude for each in names))


class Args(Struct, frozen=True, kw_only=True):
    """A block under pluginConfig."""

    api_version: str = ""
    kind: str = ""
