"""What one round must know of those before it. It is kept in a ConfigMap, for the next leader and for previews."""

import math
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from controllers.descheduler.facts.jobs import Job, Moment
from koord.api.core import ConfigMap
from koord.api.meta import Struct, decode

NAME, KEY = "koord-descheduler-state", "state.json"
REST_SECONDS = 300  # For a pod that has just arrived.
MAX_ENTRIES = 3000  # Of turns and of workloads. A ConfigMap holds 1 MiB.
_STREAK_BYTES = 500_000


class Streak(msgspec.Struct, frozen=True, array_like=True):
    hot_rounds: int = 0
    calm_rounds: int = 0
    source_since: int = 0  # Zero while pods are not yet taken from it.


Streaks = dict[str, dict[str, Streak]]  # By profile, and then by node.


class Memory(Struct, frozen=True, kw_only=True):
    version: Literal[1]
    round_at: Moment = 0.0  # Unless the round came to nothing.
    streaks: Streaks = {}
    turns: dict[str, Moment] = {}  # For each rate limit, when its bucket is full again.
    moved: dict[str, tuple[int, int]] = {}  # For each workload, the first and the last of its recent moves.

    @classmethod
    def of(cls, stored: ConfigMap | None) -> "Memory":
        """Raises ValueError."""
        return decode(stored.data[KEY], cls) if stored and stored.data.get(KEY) else EMPTY

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    def after_round(self, streaks: Streaks, *, now: float, has_moves: bool = False) -> "Memory":
        """If not all streaks fit, those that are furthest on are kept, and the others get their turn later."""
        entries = [(profile, node, each) for profile, its in streaks.items() for node, each in its.items()]
        entries.sort(key=lambda each: (not each[2].source_since, -each[2].hot_rounds))
        kept: Streaks = {}
        room = _STREAK_BYTES
        for profile, node, streak in entries:
            room -= len(msgspec.json.encode((node, streak) if profile in kept else (profile, node, streak, "")))
            if room < 0:
                break
            kept.setdefault(profile, {})[node] = streak
        return msgspec.structs.replace(self, streaks=kept, round_at=now if kept or has_moves else 0.0)

    def after_moves(self, moves: Iterable[tuple[str, float, Mapping[str, float]]], *, now: float) -> "Memory":
        """Each is a workload, a time and the turns that it took. Entering one twice changes nothing."""
        turns, moved = dict(self.turns), dict(self.moved)
        for workload, at, taken in moves:
            turns |= {key: max(until, turns.get(key, 0.0)) for key, until in taken.items()}
            if workload:
                first, last = moved.get(workload, (math.floor(at), 0))
                moved[workload] = min(first, math.floor(at)), max(last, math.floor(at))
        return msgspec.structs.replace(
            self,
            turns={key: until for key, until in turns.items() if until > now},
            moved={key: its for key, its in moved.items() if now < its[1] + 2 * REST_SECONDS},
        )

    def with_jobs(self, jobs: Iterable[Job], *, now: float) -> "Memory":
        """A job may have been let through just before a crash, and never entered."""
        records = (each.record for each in jobs if each.was_admitted)
        recent = (
            each for each in records if now < each.at + 2 * REST_SECONDS or now < max(each.turns.values(), default=0)
        )
        return self.after_moves(((each.workload, each.at, each.turns) for each in recent), now=now)


EMPTY = Memory(version=1)
