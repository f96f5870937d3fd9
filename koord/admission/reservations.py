"""What profiles do to a new Reservation. It is in no namespace, so a namespaceSelector counts for nothing."""

from collections.abc import Callable
from contextlib import suppress

from koord.admission import allocations, devices, pod_schema, record, validation
from koord.admission.catalog import Catalog
from koord.admission.cautions import Caution, Kind
from koord.admission.decision import Admission, Effect, Outcome
from koord.admission.editing import peek, updated
from koord.admission.profiles import FindPriorityClass, Rule
from koord.admission.record import Record
from koord.api.meta import Json, Object, convert
from koord.api.pod import Pod
from koord.api.reservation import ReservationSpec


def admit(received: Json, catalog: Catalog, priority_class: FindPriorityClass, roll: Callable[[str], int]) -> Admission:
    """The result's `pod` is the Reservation. Raises ValueError if its metadata is malformed."""
    reservation, outcomes, found = received, [], []
    for rule in catalog.at(catalog.select_anywhere(convert(received, Object).metadata.labels)):
        try:
            if roll(rule.name) >= rule.percent:
                continue
            reservation = _apply(rule, reservation, priority_class)
        except ValueError as error:
            denial = f"ClusterColocationProfile {rule.name} is broken: {error}"
            return Admission(received, outcomes=(Outcome(rule, Effect.BROKEN, denial),), denial=denial)
        outcomes.append(Outcome(rule, Effect.APPLIED, f"profile {rule.name} applies"))
        if dropped := peek(rule.spec.patch or {}, "spec").keys() - set(ReservationSpec.__struct_encode_fields__):
            message = f"profile {rule.name} patches spec.{min(dropped)}, which a Reservation does not have"
            found.append(Caution(Kind.NO_EFFECT, message))
    if reservation != received:
        applied = tuple(each.rule.name for each in outcomes)
        reservation = Record(version=record.VERSION, profiles=applied).put_on(reservation)
    with suppress(ValueError):  # Its status will say that the template is malformed.
        template = peek(reservation, "spec").get("template")
        if why := validation.device_problem(convert(template, Pod)):
            found.append(Caution(Kind.RESOURCES, f"its template can never be placed: {why}"))
        template = allocations.without(devices.spelled_out(peek(reservation, "spec", "template")))
        reservation = updated(reservation, "spec", values={"template": template})
    return Admission(reservation, received, outcomes=tuple(outcomes), cautions=tuple(found))


def _apply(rule: Rule, reservation: Json, priority_class: FindPriorityClass) -> Json:
    reservation = rule.with_metadata(reservation)
    template = peek(reservation, "spec").get("template")
    if isinstance(template, dict) and isinstance(template.get("spec"), dict | None):
        reservation = updated(reservation, "spec", values={"template": rule.with_placement(template, priority_class)})
    return rule.with_patch(reservation, pod_schema.OTHER_KIND)
