"""A pod, as far as it bears on what its node can lend."""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import Struct, structs

from koord.admission.record import Record
from koord.api import classes, device, names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority, QoS
from koord.api.meta import ObjectMeta
from koord.api.pod import Pod, PodSpec, PodStatus


class Demand(Struct, frozen=True, gc=False):
    """Pods of one shape share one."""

    priority: Priority
    exclusive: bool  # It is LSE, and its cores are never lent.
    native: Amounts
    batch: Amounts
    mid: Amounts
    devices: tuple[tuple[str, int], ...] = ()

    @property
    def borrows(self) -> bool:
        return self.batch != ZERO or self.mid != ZERO


class PodLoad(Struct, frozen=True, gc=False):
    key: str
    uid: str
    node_name: str
    demand: Demand
    created_at: datetime | None = None
    # As JSON, for the search for missed pods. None if the pod has a record, and so was not missed.
    labels: bytes | None = None

    @classmethod
    def of(cls, pod: Pod, before: "PodLoad | None" = None) -> "PodLoad":
        """Raises ValueError. A pod is judged by the labels that it was first seen with."""
        metadata, labels = pod.metadata, pod.metadata.labels
        shape = msgspec.json.encode(structs.replace(pod.spec, node_name="", scheduler_name=""))
        demand = _demand(shape, labels.get(names.QOS_CLASS), labels.get(names.PRIORITY_CLASS), pod.status.qos_class)
        if before is not None and before.uid == metadata.uid:
            return structs.replace(before, demand=demand)
        record = Record.of(metadata.annotations)
        unrecorded = None if record and record.saw_webhook else msgspec.json.encode(labels)
        return cls(
            pod.key, metadata.uid, sys.intern(pod.spec.node_name), demand, metadata.creation_timestamp, unrecorded
        )

    def reference(self) -> Pod:
        """Enough to evict it, or to raise an Event on it."""
        namespace, _, name = self.key.partition("/")
        return Pod(
            metadata=ObjectMeta(name=name, namespace=namespace, uid=self.uid), spec=PodSpec(node_name=self.node_name)
        )


@lru_cache(maxsize=4096)
def _demand(shape: bytes, qos: str | None, priority: str | None, tier: str) -> Demand:
    given = {
        key: value for key, value in ((names.QOS_CLASS, qos), (names.PRIORITY_CLASS, priority)) if value is not None
    }
    spec = msgspec.json.decode(shape, type=PodSpec)
    pod = Pod(metadata=ObjectMeta(labels=given), spec=spec, status=PodStatus(qos_class=tier))
    used = spec.resource_names() | spec.overhead.keys()
    batch, mid = (
        ZERO if used.isdisjoint(lent) else Amounts.read(spec.request, lent) for lent in (names.BATCH, names.MID)
    )
    devices = tuple((name, math.ceil(spec.request(name))) for name in device.RESOURCES if name in used)
    exclusive = classes.effective_qos(pod) is QoS.LSE
    return Demand(classes.effective_priority(pod), exclusive, Amounts.read(spec.request), batch, mid, devices)


def held_by(pods: Iterable[PodLoad]) -> dict[str, int]:
    """What they request of each lent resource."""
    borrowed = [pod.demand for pod in pods if pod.demand.borrows]
    batch, mid = sum((each.batch for each in borrowed), ZERO), sum((each.mid for each in borrowed), ZERO)
    return batch.named(names.BATCH) | mid.named(names.MID)


def devices_held_by(pods: Iterable[PodLoad]) -> Counter[str]:
    held = Counter[str]()
    for pod in pods:
        for name, amount in pod.demand.devices:
            held[name] += amount
    return held
