"""A PodMigrationJob, with what we have written down on it."""

from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple

import msgspec

from koord.api import names
from koord.api.amounts import Amounts
from koord.api.meta import Struct, decode
from koord.api.migration import MigrationSpec, PodMigrationJob
from koord.api.references import Condition, ObjectReference
from koord.api.slo import Count
from koord.api.times import parse_duration

KEPT_SECONDS = 300  # After its time is up.
_WITHOUT_TTL_SECONDS = 25 * 60
LATEST = 10**11  # That is within the years that can be printed.
Moment = Annotated[float, msgspec.Meta(ge=0, le=LATEST)]


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ABORTED = "Aborted"


class Record(Struct, frozen=True, kw_only=True):
    """An annotation. It is all that a new leader needs to go on with the job."""

    version: Literal[1]
    pod: str  # The UID.
    # From the round that planned it, if one did.
    profile: str = ""
    plugin: str = ""
    target: str = ""
    # From when it was let through.
    job: str = ""  # Its own UID, which a copy of it does not have.
    key: str = ""
    node: str = ""
    workload: str = ""
    millicores: Count = 0
    bytes: Count = 0
    is_prod: bool = False
    at: Moment = 0.0
    turns: dict[str, Moment] = {}
    reservation: str = ""
    makes_reservation: bool = False

    @property
    def use(self) -> Amounts:
        return Amounts(self.millicores, self.bytes)

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


class Job(NamedTuple):
    source: PodMigrationJob
    spec: MigrationSpec
    record: Record
    created_at: float
    deadline: float
    problem: str = ""

    @classmethod
    def of(cls, given: PodMigrationJob, _before: "Job | None" = None) -> "Job":
        spec, record = given.spec or MigrationSpec(pod_ref=ObjectReference()), Record(version=1, pod="")
        with suppress(KeyError, ValueError):
            record = decode(given.metadata.annotations[names.MIGRATION], Record)
        created = moment.timestamp() if (moment := given.metadata.creation_timestamp) else 0.0
        try:
            return cls(
                given, spec, record, created, created + (parse_duration(spec.ttl or "0") or _WITHOUT_TTL_SECONDS)
            )
        except ValueError as error:
            return cls(given, spec, record, created, created + _WITHOUT_TTL_SECONDS, f"spec.ttl: {error}")

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def uid(self) -> str:
        return self.source.metadata.uid

    @property
    def phase(self) -> str:
        return self.source.status.phase or Phase.PENDING

    @property
    def is_open(self) -> bool:
        return self.phase in (Phase.PENDING, Phase.RUNNING) and not self.source.metadata.deletion_timestamp

    @property
    def was_admitted(self) -> bool:
        """Only the status tells, which cannot be given with a new object."""
        return self.record.job == self.uid and self.phase != Phase.PENDING

    @property
    def is_active(self) -> bool:
        return self.is_open and self.was_admitted

    @property
    def pod_key(self) -> str:
        """Once it runs, an edit of its podRef changes nothing."""
        return self.record.key if self.was_admitted else f"{self.spec.pod_ref.namespace}/{self.spec.pod_ref.name}"

    def policy_for(self, labels: Mapping[str, str], usual: str) -> str:
        """The eviction policy that is asked for, given its pod's labels. It may be none that exists."""
        return labels.get(names.EVICT_POLICY) or self.source.metadata.labels.get(names.EVICT_POLICY) or usual

    def condition(self, kind: str) -> Condition | None:
        return next((each for each in self.source.status.conditions if each.type == kind), None)
