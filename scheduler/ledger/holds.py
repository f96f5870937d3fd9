"""A Reservation, as far as it bears on placement."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import NamedTuple, TypeVar

from koord.admission.devices import spelled_out
from koord.api import names
from koord.api.classes import Priority
from koord.api.meta import ObjectMeta, Struct, without_nulls
from koord.api.placement import CORDON, untolerated
from koord.api.pod import Pod
from koord.api.reservation import Phase, Reservation, ReservationSpec
from koord.api.shape import PODS, Port, Quantities, Shape, quantities_of
from koord.api.times import parse_duration
from koord.config import lenient
from scheduler.ledger.allotments import Allotment, Wants
from scheduler.ledger.claims import Claim
from scheduler.ledger.tenants import Tenant

T = TypeVar("T")

_ORDER_BOUND = 2**45  # Wide enough for a time in milliseconds.
PLACEHOLDER, LEDGER = "Placeholder", "Ledger"


class _Spec(Shape, frozen=True, kw_only=True):
    priority_class_name: str = ""


class Template(Struct, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: _Spec = _Spec()


class _Options(Struct, frozen=True, kw_only=True):
    resources: tuple[str, ...] = ()


class Hold(NamedTuple):
    """What is wrong with the spec of one that is already placed closes it, and frees nothing."""

    source: Reservation
    spec: ReservationSpec
    expires_at: float = math.inf
    ports: frozenset[Port] = frozenset()
    restricted: tuple[str, ...] | None = None  # Empty means every kind that it reserves.
    order: int = 0
    uses_placeholder: bool = False
    problem: str = ""
    wants: Wants | None = None
    node_name: str = ""  # These four once it is placed.
    allocatable: Quantities = {}  # With one of `pods`.
    assigned: dict[str, str] = {}  # Its CPUs and devices, in the annotations that a pod would have.
    allotment: Allotment | None = None
    is_offered: bool = False  # Its placeholders have made way.

    @classmethod
    def of(cls, given: Reservation, _before: "Hold | None" = None) -> "Hold":
        hold = cls(given, given.spec or ReservationSpec(template=None, owners=()))
        status = given.status
        if status.phase == Phase.AVAILABLE and status.node_name:
            hold = hold.at(status.node_name, quantities_of(status.allocatable) | {PODS: 1}, status.assigned)
        spec, problems = hold.spec, list[str]()

        def read(part: Callable[[], T], otherwise: T) -> T:
            try:
                return part()
            except ValueError as error:
                problems.append(str(error))
                return otherwise

        return hold._replace(
            expires_at=read(lambda: _expiry(given, spec), math.inf),
            ports=read(lambda: _ports(spec), frozenset()),
            wants=read(lambda: _wants(given, spec), None),
            restricted=read(lambda: _restricted(given, spec), None),
            order=read(lambda: _order(given), 0),
            uses_placeholder=read(lambda: _mode(given), LEDGER) == PLACEHOLDER,
            problem=next(chain(problems, _problems(spec)), ""),
        )

    def at(self, node: str, allocatable: Quantities, assigned: dict[str, str]) -> "Hold":
        allotment = Allotment.of(assigned, allocatable.get("cpu", 0)) if assigned else None
        return self._replace(node_name=node, allocatable=allocatable, assigned=assigned, allotment=allotment)

    @property
    def uid(self) -> str:
        return self.source.metadata.uid

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def is_finished(self) -> bool:
        return self.source.status.phase in (Phase.SUCCEEDED, Phase.FAILED)

    def refusal(self, pod: Tenant) -> str | None:
        """Why one of its owners cannot use it, however much is left. Empty if it can, and None for a stranger."""
        claim = pod.claim or Claim()
        if pod.metadata is None or claim.ignores or not self.spec.is_for(pod.metadata, pod.metadata.namespace):
            return None
        affinity, requests = claim.affinity, dict(pod.needs.requests)
        taints = (*self.spec.taints, *[CORDON] * self.spec.unschedulable)
        if self.source.status.phase != Phase.AVAILABLE or self.problem:
            return self.problem or f"it is {self.source.status.phase}"
        if affinity and not affinity.selects(self.name, self.source.metadata.labels):
            return "the pod's affinity does not select it"
        if taint := untolerated(taints, affinity.tolerations if affinity else ()):
            return "it is unschedulable" if taint is CORDON else f"the pod does not tolerate its taint {taint.key}"
        if unequal := [each for each in claim.exact if requests.get(each, 0) != self.allocatable.get(each, 0)]:
            return f"its {unequal[0][:64]} is not exactly the pod's"
        # One that holds only a place among the node's pods, as for a move of a pod with no requests, suits any owner.
        holds_more = self.allocatable.keys() != {PODS} or self.ports
        is_of_use = requests.keys() & self.allocatable.keys() != {PODS} or pod.needs.ports & self.ports
        if holds_more and not (affinity or is_of_use):
            return "it reserves nothing that the pod requests"
        return ""


def _expiry(given: Reservation, spec: ReservationSpec) -> float:
    """The API server fills in a ttl, which must not cut a given time short."""
    if spec.expires:
        return spec.expires.timestamp()
    try:
        seconds, created = parse_duration(spec.ttl), given.metadata.creation_timestamp
    except ValueError as error:
        raise ValueError(f"spec.ttl: {error}") from None
    return created.timestamp() + seconds if seconds and created else math.inf


def template_as(target: type[T], spec: ReservationSpec) -> T:
    """With its devices spelled as the webhook will spell its owners'. Raises ValueError."""
    lenient.convert_at(spec.template or {}, target, "spec.template")  # So that only a sound one is edited.
    return lenient.convert_at(spelled_out(without_nulls(spec.template or {})), target, "spec.template")


def _ports(spec: ReservationSpec) -> frozenset[Port]:
    return template_as(Template, spec).spec.host_ports()


def _wants(given: Reservation, spec: ReservationSpec) -> Wants:
    """CPUs that are pinned in ACK's way are no one's own, so there is nothing to hold."""
    template, own = template_as(Template, spec), given.metadata
    labels = class_labels(template.spec.priority_class_name, template.metadata.labels | own.labels)
    metadata = ObjectMeta(labels=labels, annotations=template.metadata.annotations | own.annotations)
    wants = Wants.of(Pod(metadata=metadata, spec=template.spec), template.spec.requests())
    if wants.problem:
        raise ValueError(f"spec.template: {wants.problem}")
    return wants._replace(pinning=wants.pinning._replace(shared=(), listed=()))


def class_labels(priority_class_name: str, given: Mapping[str, str]) -> dict[str, str]:
    """For a template, which no API server has given its priority."""
    labels = {names.PRIORITY_CLASS: priority_class_name} if priority_class_name in tuple(Priority) else {}
    return labels | {key: given[key] for key in (names.QOS_CLASS, names.PRIORITY_CLASS) if key in given}


def _restricted(given: Reservation, spec: ReservationSpec) -> tuple[str, ...] | None:
    if spec.allocate_policy != "Restricted":
        return None
    try:
        return lenient.parse_annotation(
            given.metadata.annotations.get(names.RESTRICTED_OPTIONS, "{}"), _Options
        ).resources
    except ValueError as error:
        raise ValueError(f"annotation {names.RESTRICTED_OPTIONS}: {error}") from None


def _order(given: Reservation) -> int:
    try:
        return max(-_ORDER_BOUND, min(_ORDER_BOUND, int(given.metadata.labels.get(names.RESERVATION_ORDER, "0"))))
    except ValueError:
        raise ValueError(f"label {names.RESERVATION_ORDER} is not an integer") from None


def _mode(given: Reservation) -> str:
    if (mode := given.metadata.annotations.get(names.RESERVATION_MODE, LEDGER)) not in (LEDGER, PLACEHOLDER):
        raise ValueError(f"annotation {names.RESERVATION_MODE} is neither {LEDGER} nor {PLACEHOLDER}")
    return mode


def _problems(spec: ReservationSpec) -> Iterator[str]:
    if not spec.owners:
        yield "it has no spec"
    for position, owner in enumerate(spec.owners):
        problems = owner.label_selector.problems() if owner.label_selector else ()
        yield from (f"spec.owners[{position}].labelSelector: {each}" for each in problems)
