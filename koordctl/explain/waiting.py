"""Why a pending pod waits, node by node. The extender's own modules judge a ledger that is read from the cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from koord.api import names
from koord.api.core import ConfigMap, Event
from koord.api.device import Device
from koord.api.meta import Json, Object, convert, decode
from koord.api.placement import Constraints, TaintedNode
from koord.api.report import Report, SeenMetric
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology
from koord.config import scheduling
from koord.config.scheduling import SchedulingConfig
from koord.kube.client import Client
from koord.kube.errors import ApiError
from scheduler import judge
from scheduler.devices.inventory import Inventory
from scheduler.judge import Judge
from scheduler.ledger.holds import Hold
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.machines import Machine
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Reader, SeenPod, Tenant
from scheduler.state import LIVE

Obj = TypeVar("Obj", bound=Object)
Kept = TypeVar("Kept")


class _Event(Object, frozen=True, kw_only=True):
    KIND = Event.KIND

    reason: str = ""
    message: str = ""


class NodeVerdict(NamedTuple):
    node: str
    reason: str  # Empty if nothing that we check keeps it off.
    detail: str


@dataclass(frozen=True)
class Waiting:
    scheduler: str
    remarks: tuple[str, ...]
    nodes: tuple[NodeVerdict, ...] = ()

    def as_json(self) -> Json:
        nodes = [
            {"node": each.node, "fits": not each.reason, "reason": each.reason, "detail": each.detail}
            for each in self.nodes
        ]
        return {"scheduler": self.scheduler, "remarks": list(self.remarks), "nodes": nodes}


class Survey:
    """It is read once, for all the pods that are named. Raises ApiError."""

    def __init__(self, client: Client, addon_namespace: str, *, now: float) -> None:
        self.remarks: list[str] = []
        config, ledger = self._config(client, addon_namespace), Ledger()
        self.reader, self.judge = Reader(config.load, addon_namespace), Judge(ledger, judge.modules(config))
        self.nodes = client.list_all(TaintedNode).items
        for room in _digests(self.nodes, Room.of):
            ledger.see_node(room.name, room)
        for report in _digests(client.list_if_served(SeenMetric), Report.of):
            ledger.see_report(report.name, report)
        for machine in _digests(client.list_if_served(NodeResourceTopology), Machine.of):
            ledger.see_machine(machine.name, machine)
        for inventory in _digests(client.list_if_served(Device), Inventory.of):
            ledger.see_inventory(inventory.name, inventory)
        for hold in _digests(client.list_if_served(Reservation), Hold.of):
            ledger.see_reservation(hold)
        for page in client.pages(SeenPod, fields=LIVE):
            for pod in _digests(page.items, lambda each: self.reader.tenant(each, None, now=now)):
                ledger.see_pod(pod)

    def _config(self, client: Client, namespace: str) -> SchedulingConfig:
        try:
            found = client.get(ConfigMap, scheduling.CONFIG_MAP, namespace)
            return SchedulingConfig.of(decode(found.data.get(scheduling.KEY, "{}"), Json) if found else {})
        except (ApiError, ValueError) as error:
            self.remarks.append(f"the default thresholds are assumed, as the scheduler's cannot be read: {error}")
            return SchedulingConfig.of({})


def _digests(objects: Iterable[Obj], digest: Callable[[Obj], Kept]) -> Iterator[Kept]:
    for each in objects:
        with suppress(ValueError):
            yield digest(each)


def why_waiting(client: Client, pod: Json, survey: Callable[[], Survey], *, now: float) -> Waiting | None:
    """None for a pod that has its node."""
    if pod["spec"].get("nodeName") or pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
        return None
    scheduler = pod["spec"].get("schedulerName", "")
    remarks = list(_from_the_pod(pod, scheduler))
    try:
        found = survey()
    except ApiError as error:
        remarks += (f"the extender says: {each}" for each in _last_words(client, pod))
        return Waiting(scheduler, (*remarks, f"it cannot be worked out node by node: {error}"))
    tenant = found.reader.tenant(convert(pod, SeenPod), None, now=now)
    remarks += (*found.remarks, *tenant.remarks, *_about_reservations(tenant, found.judge.ledger))
    return Waiting(scheduler, tuple(remarks), tuple(_verdicts(convert(pod["spec"], Constraints), tenant, found, now)))


def _from_the_pod(pod: Json, scheduler: str) -> Iterator[str]:
    if gates := pod["spec"].get("schedulingGates"):
        yield f"no scheduler looks at it while it has the gate {gates[0]['name']}"
    conditions = pod.get("status", {}).get("conditions") or ()
    said = next((each.get("message") for each in conditions if each["type"] == "PodScheduled"), None)
    yield (
        f"{scheduler} says: {said}" if said else f"{scheduler} has not tried it yet; if that lasts, see whether it runs"
    )
    if scheduler != names.SCHEDULER:
        yield f"load, Reservations, pinning and cards count only for {names.SCHEDULER}"


def _last_words(client: Client, pod: Json) -> list[str]:
    metadata = pod["metadata"]
    with suppress(ApiError):
        events = client.list_all(_Event, metadata["namespace"], fields=f"involvedObject.uid={metadata['uid']}").items
        latest = {each.reason: each.message for each in sorted(events, key=lambda each: each.name)}
        return [latest[each] for each in ("NoRoom", "PreemptionVetoed") if each in latest]
    return []


def _about_reservations(pod: Tenant, ledger: Ledger) -> Iterator[str]:
    owned = [(hold, why) for hold in ledger.reservations.values() if (why := hold.refusal(pod)) is not None]
    for hold, why in sorted(owned, key=lambda each: (each[0].is_finished, each[0].name))[:10]:
        yield f"it is an owner of Reservation {hold.name}, " + (
            f"but {why}" if why else f"which is on {hold.node_name}"
        )
    if pod.claim and pod.claim.affinity and not owned:
        yield "its affinity has it wait for a Reservation, but none names it as an owner"


def _verdicts(constraints: Constraints, pod: Tenant, survey: Survey, now: float) -> Iterator[NodeVerdict]:
    case = survey.judge.case(pod)
    for node in survey.nodes:
        room = book.room if (book := survey.judge.ledger.books.get(node.name)) else None
        if why := constraints.objection(node.name, node.metadata.labels, node.taints):
            yield NodeVerdict(node.name, "node(s) were ruled out by the pod's spec", why)
        elif room and (lacking := [name for name, _ in pod.needs.requests if name not in room.allocatable]):
            yield NodeVerdict(node.name, f"Insufficient {lacking[0]}", f"it has no {lacking[0]}")
        elif (objection := survey.judge.trial(case, node.name, now=now).objection) and (
            pod.is_ours or objection.reason.startswith("Insufficient")
        ):
            yield NodeVerdict(node.name, objection.reason, objection.detail or objection.reason)
        else:
            yield NodeVerdict(
                node.name, "", "it has room; volumes, ports, spread and pod affinity are not checked here"
            )
