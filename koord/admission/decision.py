"""What the admission of a pod is given, and what it comes to."""

from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from koord.admission.catalog import Catalog, Selection
from koord.admission.cautions import Caution
from koord.admission.fields import Path
from koord.admission.profiles import FindPriorityClass, Rule
from koord.api.meta import Json
from koord.api.reservation import Reservation


class Visit(StrEnum):
    """The API server calls again if anything changed the pod after us. A repeat applies no profile."""

    FIRST = "first"
    AUDITED = "audited"  # No profile in force matched, so this is as good as a first call, but is not counted again.
    REPEAT = "repeat"
    REPEAT_TRANSLATING = "repeat-translating"


class Effect(StrEnum):
    APPLIED = "Applied"
    NOT_MATCHED = "NotMatched"
    NOT_DRAWN = "NotDrawn"
    BROKEN = "Broken"
    # These are for a profile under audit.
    WOULD_CHANGE = "WouldChange"
    WOULD_NOT_CHANGE = "WouldNotChange"
    WOULD_DENY = "WouldDeny"


class Outcome(Struct, frozen=True):
    rule: Rule
    effect: Effect
    message: str
    writes: Mapping[Path, Any] = {}


class Settings(Struct, frozen=True):
    own_namespace: str
    gates: Mapping[str, bool]
    routes: bool | None = None  # Pods that need our scheduler are sent to it. None if there is no webhook to ask.


class Facts(Struct, frozen=True):
    namespace: str
    namespace_labels: Mapping[str, str] | None  # None if they could not be read.
    catalog: Catalog
    priority_class: FindPriorityClass
    roll: Callable[[str], int]  # For the profile of that name. Uniform over 0..99.
    reservations: Sequence[Reservation] = ()  # Those that have not ended.

    def with_draws(self, won: Mapping[str, bool]) -> "Facts":
        """These profiles win or lose as given, unless their probability leaves nothing to chance."""
        return replace(self, roll=lambda name: self.roll(name) if name not in won else 0 if won[name] else 99)


class Admission(Struct, frozen=True):
    pod: Json
    received: Json = {}  # What the profiles were matched against and applied to.
    exempt: bool = False
    selection: Selection = Selection()
    outcomes: tuple[Outcome, ...] = ()  # Of the profiles that matched.
    notes: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    denial: str = ""
    translating: bool = False  # The pod's priority and the settings call for translation.
    translated: bool = False  # And there was something to translate.
    next_visit: Visit = Visit.FIRST

    @property
    def warnings(self) -> list[str]:
        return [caution.message for caution in self.cautions]
