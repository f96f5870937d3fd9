"""The extender protocol. Filter and prioritize are advice, and bind is the only commit point."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from itertools import filterfalse

import msgspec
from msgspec import Raw

from koord.api import names
from koord.kube.events import Notice, Recorder
from scheduler import metrics
from scheduler.commit import PROBE_PLACED, commit, veto
from scheduler.ledger.tenants import SeenPod, Tenant
from scheduler.serving.binder import Binder
from scheduler.serving.waking import Waker
from scheduler.state import State

_LAST_BIND_SECONDS = 0.02
_MAX_OFFERED = 4096
_ALLOTTED = {"cpus": names.RESOURCE_STATUS, "devices": names.DEVICE_ALLOCATED}


class _Wire(msgspec.Struct, rename="pascal"):
    pass


class _Candidates(_Wire):
    pod: Raw
    node_names: list[str] | None = None


class _Victim(msgspec.Struct, rename="upper"):
    uid: str


class _Victims(_Wire, rename={"pods": "Pods", "violations": "NumPDBViolations"}):
    pods: list[_Victim] | None = None
    violations: int = 0


class _Preemption(_Wire):
    pod: Raw
    node_name_to_meta_victims: dict[str, _Victims] | None = None


class _Binding(_Wire, rename={"uid": "PodUID", "node": "Node"}):
    uid: str
    node: str


_candidates, _pod = msgspec.json.Decoder(_Candidates), msgspec.json.Decoder(SeenPod)


class Verbs:
    """Each takes a request's body, and raises ValueError if that is malformed."""

    def __init__(self, state: State, binder: Binder, waker: Waker, events: Recorder) -> None:
        self._state, self._binder, self._waker, self._events = state, binder, waker, events
        self._offered: OrderedDict[str, Tenant] = OrderedDict()  # A bind names its pod, and our watch may be behind.
        self._last: tuple[bytes, Tenant] | None = None
        self._awaited, self._arrived = "", threading.Event()
        self._arrived.set()

    @property
    def routes(self) -> dict[str, Callable[[bytes], bytes]]:
        return {"filter": self.filter, "prioritize": self.prioritize, "preempt": self.preempt, "bind": self.bind}

    def filter(self, body: bytes) -> bytes:
        """It first waits a moment for the last pod's bind, or a burst would pile onto one node."""
        pod, nodes = self._read(body)
        self._arrived.wait(_LAST_BIND_SECONDS)
        state, now = self._state, time.time()
        with state.lock:
            case = state.judge.case(pod)
            known = state.judge.table(case, nodes, now=now).reasons
            reasons = {each: known[each] for each in filter(known.__contains__, nodes)} if known else {}
            if passed := list(filterfalse(reasons.__contains__, nodes)) if reasons else nodes:
                self._offer(pod)
            else:
                self._arrived.set()
                self._waker.refused(pod, case, reasons, now=now)
        if pod.remarks:
            self._events.report(
                pod.reference(), "estimate", [Notice("AnnotationIgnored", each) for each in pod.remarks]
            )
        # Preempting would not help: the scheduler sees no victim on a node that only we refuse.
        return msgspec.json.encode({"NodeNames": passed, "FailedAndUnresolvableNodes": reasons})

    def prioritize(self, body: bytes) -> bytes:
        pod, nodes = self._read(body)
        with self._state.lock:
            judge = self._state.judge
            scores = judge.table(judge.case(pod), nodes, now=time.time()).scores
            return b"[%b]" % b",".join(map(scores.__getitem__, nodes))

    def preempt(self, body: bytes) -> bytes:
        request, now = msgspec.json.decode(body, type=_Preemption), time.time()
        pod, offered = self._tenant(request.pod), request.node_name_to_meta_victims or {}
        uids = {node: {each.uid for each in its.pods or ()} for node, its in offered.items()}
        with self._state.lock:
            judge = self._state.judge
            vetoes = {node: why for node, its in uids.items() if (why := veto(judge, pod, node, its, now=now))}
            allowed = {node: its for node, its in offered.items() if node not in vetoes}
            if vetoes and not allowed:
                self._waker.vetoed(pod, uids, vetoes)
        metrics.VETOES.inc(len(vetoes))
        return msgspec.json.encode({"NodeNameToMetaVictims": allowed})

    def bind(self, body: bytes) -> bytes:
        request, state = msgspec.json.decode(body, type=_Binding), self._state
        with state.lock:
            if request.uid == self._awaited:
                self._arrived.set()
            pod = self._offered.pop(request.uid, None) or state.ledger.pending.get(request.uid)
            if pod is None:
                is_there = (
                    state.ledger.node_of(request.uid) == request.node and request.uid not in state.ledger.in_flight
                )
                return _bound(
                    "" if is_there else "the extender does not know this pod", "repeated" if is_there else "refused"
                )
            objection, annotations = commit(state.judge, pod, request.node, now=time.time())
        if objection:
            return _bound(objection.reason, "reserved" if objection is PROBE_PLACED else "refused")
        if annotations is None:
            return _bound("", "repeated")
        error = self._binder.bind(pod, request.node, annotations)
        for kind, key in () if error else _ALLOTTED.items():
            if annotations.get(key, "{}") != "{}":
                metrics.ALLOTMENTS.labels(kind).inc()
        return _bound(error, "failed" if error else "bound")

    def _offer(self, pod: Tenant) -> None:
        self._waker.accepted(pod.uid)
        self._offered[pod.uid], self._awaited = pod, pod.uid
        self._arrived.clear()
        if len(self._offered) > _MAX_OFFERED:
            self._offered.popitem(last=False)

    def _read(self, body: bytes) -> tuple[Tenant, list[str]]:
        request = _candidates.decode(body)
        if request.node_names is None:
            raise ValueError("the request has no NodeNames; the scheduler's configuration needs nodeCacheCapable")
        return self._tenant(request.pod), request.node_names

    def _tenant(self, raw: Raw) -> Tenant:
        """Each pod comes twice in a row."""
        text, last = bytes(raw), self._last
        if last is None or last[0] != text:
            last = self._last = text, self._state.reader.tenant(_pod.decode(text), None, now=time.time())
        return last[1]


def _bound(error: str, result: str) -> bytes:
    metrics.BINDS.labels(result).inc()
    return msgspec.json.encode({"Error": error})
