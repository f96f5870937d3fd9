"""The stored form of a subject's histories."""

from array import array
from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta

from controllers.recommender.history import DAY, KEPT_DAYS, History, Rhythm
from koord.api.histogram import Histogram, Scale
from koord.api.meta import Struct

FORMAT_VERSION = 1
MAX_CONTAINERS = 100
_LEAST_SHARE = 1e-6  # Of a histogram's weight.

_Amount = Annotated[float, Meta(ge=0, le=1e18)]
_ByDay = Annotated[dict[Annotated[int, Meta(ge=0)], Annotated[int, Meta(ge=0, le=2**62)]], Meta(max_length=KEPT_DAYS)]


class _Container(Struct, frozen=True, kw_only=True):
    seen_seconds: _Amount
    last_at: _Amount
    # Minutes in each bucket, faded as they are at `lastAt`.
    cpu: dict[Annotated[int, Meta(ge=0, le=255)], Annotated[float, Meta(gt=0, le=1e18)]]
    peaks: _ByDay
    kills: _ByDay = {}
    killed_at: _Amount = 0.0
    usual: Annotated[list[Annotated[float, Meta(ge=-1, le=1e18)]], Meta(min_length=24, max_length=24)]
    # The hour under way, and its total, weight and covered seconds; then the sums of late and of usual use.
    hour: tuple[Annotated[int, Meta(ge=0)], _Amount, _Amount, _Amount, _Amount, _Amount]


class _Header(Struct, frozen=True, kw_only=True):
    version: int


class _Document(_Header, frozen=True, kw_only=True):
    selector: str = ""
    imported: str = ""  # From where.
    containers: Annotated[dict[str, _Container], Meta(max_length=MAX_CONTAINERS)] = {}


def _short(value: float) -> float:
    return float(f"{value:.5g}")


def _stored(history: History) -> _Container:
    cpu, rhythm = history.cpu, history.rhythm
    fading = 2 ** min(0.0, (cpu.reference - history.last_at) / cpu.scale.half_life_seconds)
    weights = cpu.weights
    least = _LEAST_SHARE * sum(weights.values())
    return _Container(
        seen_seconds=history.seen_seconds,
        last_at=history.last_at,
        cpu={bucket: _short(weight * fading) for bucket, weight in weights.items() if weight > least},
        peaks=history.peaks,
        kills=history.kills,
        killed_at=history.killed_at,
        usual=[round(each, 1) for each in rhythm.usual],
        hour=(rhythm.hour, rhythm.total, rhythm.weight, rhythm.covered_seconds, rhythm.lately, rhythm.usually),
    )


def encode(histories: Mapping[str, History], *, selector: str, imported: str) -> str:
    containers = {name: _stored(history) for name, history in histories.items()}
    document = _Document(version=FORMAT_VERSION, selector=selector, imported=imported, containers=containers)
    return msgspec.json.encode(document).decode()


def decode(text: str, scale: Scale, *, now: float) -> tuple[dict[str, History], str, str]:
    """What `encode` was given. Raises ValueError."""
    try:
        if (version := msgspec.json.decode(text, type=_Header).version) != FORMAT_VERSION:
            raise ValueError(f"its format is version {version}, and this manager reads {FORMAT_VERSION}")
        document = msgspec.json.decode(text, type=_Document)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    histories = {name: _restored(each, scale, now) for name, each in document.containers.items()}
    return histories, document.selector, document.imported


def _restored(each: _Container, scale: Scale, now: float) -> History:
    rhythm = Rhythm(array("d", each.usual), *each.hour)
    # Beside a sample from the future, no real one would ever count.
    if max(each.last_at, each.killed_at, rhythm.hour * 3600, DAY * max((0, *each.peaks, *each.kills))) > now + DAY:
        raise ValueError("it has samples from the future")
    if rhythm.covered_seconds > rhythm.weight + 1:
        raise ValueError("its last hour is longer than the samples in it")
    return History(
        Histogram(scale, each.last_at, each.cpu),
        rhythm,
        each.seen_seconds,
        each.last_at,
        each.peaks,
        dict(each.kills),
        each.killed_at,
    )
