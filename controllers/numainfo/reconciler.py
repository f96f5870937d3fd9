"""Keeps one node's ConfigMap as its NodeResourceTopology says. It cannot watch them, so it looks now and then."""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from controllers.caches.all import Caches
from controllers.numainfo.store import KEY, NAMESPACE, Store, name_for
from koord.api.core import Node
from koord.kube.errors import ConflictError
from koord.kube.events import Notice, Recorder
from koord.kube.queue import Requeue

_RECHECK_SECONDS = 3 * 3600.0  # And up to as much again, so that nodes do not all come at once.
_TAKEN_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class _Settled:
    node_uid: str
    cpus: str
    until: float


@dataclass
class NumaInfo:
    store: Store | None  # None if we have no right to it.
    events: Recorder
    caches: Caches
    is_on: bool
    clock: Callable[[], float]
    _settled: dict[str, _Settled] = field(default_factory=dict)
    _is_swept: bool = False

    def forget(self) -> None:
        self._settled = {}

    def reconcile(self, name: str) -> Requeue | None:
        if self.store is None:
            return None
        if not self.is_on:
            if not self._is_swept:
                self.store.delete()
                self._is_swept = True
            return None
        node, topology, settled = self.caches.nodes.get(name), self.caches.topologies.get(name), self._settled
        if node is None:  # The garbage collector deletes its ConfigMap.
            settled.pop(name, None)
            return None
        cpus, last, now = topology.cpus if topology else "", settled.get(name), self.clock()
        if last is None or (last.node_uid, last.cpus) != (node.metadata.uid, cpus) or now >= last.until:
            settled.pop(name, None)
            is_free = _settle(self.store, node, cpus)
            message = f"ConfigMap {NAMESPACE}/{name_for(name)} is not ours, and is left as it is; delete it to get ours"
            self.events.report(node, "numa-info", [] if is_free else [Notice("NumaInfoTaken", message, warning=False)])
            wait = (_RECHECK_SECONDS if is_free else _TAKEN_SECONDS) * random.uniform(1, 2)
            last = settled[name] = _Settled(node.metadata.uid, cpus, now + wait)
        return Requeue(last.until - now) if cpus else None


def _settle(store: Store, node: Node, cpus: str) -> bool:
    """False if someone else's has the name."""
    if found := store.find(node.name):
        owners = [each.uid for each in found.metadata.owner_references]
        if cpus and (found.data, owners) == ({KEY: cpus}, [node.metadata.uid]):
            return True
        store.delete(node.name)
    try:
        if cpus:
            store.create(node, cpus)
    except ConflictError:
        return found is not None  # It is ours still: this is a dry run, or it has a finalizer.
    return True
