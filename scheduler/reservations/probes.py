"""The pods that stand for a Reservation: a probe for the scheduler to place, and placeholders. It does no I/O."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

from koord.api import names, quantity
from koord.api.meta import Json, ObjectMeta, Struct
from koord.api.migration import PodMigrationJob
from koord.api.shape import PODS, Port, Quantities, Shape
from koord.config.scheduling import ReservationArgs
from scheduler.ledger.holds import Hold, class_labels, template_as

PRIORITY_CLASS = "koord-reservation"  # High, so that no one preempts a placeholder, and it preempts no one.
_NO_IMAGE = "never-pulled"
_NO_NODE = "koord-extender.invalid"
_MAX_TERMS = 64
_REQUIRED, _PREFERRED = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))


class _Claim(Struct, frozen=True, kw_only=True):
    claim_name: str = ""


class _Volume(Struct, frozen=True, kw_only=True):
    persistent_volume_claim: _Claim | None = None


class _Spec(Shape, frozen=True, kw_only=True):
    node_selector: dict[str, str] = {}
    affinity: dict[str, dict[str, Any]] = {}
    tolerations: tuple[Json, ...] = ()
    runtime_class_name: str = ""
    priority_class_name: str = ""
    volumes: tuple[_Volume, ...] = ()
    topology_spread_constraints: tuple[Json, ...] = ()
    resource_claims: tuple[Json, ...] = ()


class Template(Struct, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: _Spec = _Spec()

    @classmethod
    def of(cls, hold: Hold) -> "Template":
        """Raises ValueError."""
        template = template_as(cls, hold.spec)
        # For a person's it is a mistake. A move of a pod with no requests still needs a node, and a place there.
        is_for_move = any(each.kind == PodMigrationJob.KIND.name for each in hold.source.metadata.owner_references)
        try:
            if not (template.spec.requests() or template.spec.host_ports() or is_for_move):
                raise ValueError("it requests no resource and no host port")
        except ValueError as error:
            raise ValueError(f"spec.template: {error}") from None
        return template

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or "default"

    @property
    def claims(self) -> list[str]:
        return [each.persistent_volume_claim.claim_name for each in self.spec.volumes if each.persistent_volume_claim]

    def left_out(self) -> Iterator[str]:
        """What the choice of its node takes no account of."""
        if self.spec.topology_spread_constraints:
            yield "topologySpreadConstraints play no part in choosing its node"
        if self.spec.resource_claims:
            yield "resourceClaims are not reserved"


def probe(
    hold: Hold, template: Template, volume_terms: Sequence[Sequence[Json]], args: ReservationArgs, image: str
) -> Json:
    """It takes only what bears on placement, so no Service, controller or budget counts it. Raises ValueError."""
    spec = template.spec
    labels = class_labels(spec.priority_class_name, template.metadata.labels | hold.source.metadata.labels)
    pinned = [[{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [spec.node_name]}]}]]
    try:
        affinity = _affinity(template, [*volume_terms, *pinned * bool(spec.node_name)])
    except (TypeError, AttributeError, KeyError):
        raise ValueError("spec.template: its affinity is malformed") from None
    placement = {
        "nodeSelector": spec.node_selector,
        "affinity": affinity,
        "tolerations": spec.tolerations,
        "runtimeClassName": spec.runtime_class_name or None,
        "priorityClassName": spec.priority_class_name if args.enable_preemption else PRIORITY_CLASS,
    }
    requests = spec.requests()
    for name in spec.overhead if spec.runtime_class_name else ():  # Admission adds it again.
        requests[name] = requests.get(name, 0) - (quantity.milli if name == "cpu" else quantity.whole)(
            spec.overhead[name]
        )
    return {"metadata": {"labels": labels}, "spec": _idle(requests, spec.host_ports(), image) | placement}


def placeholder(hold: Hold, template: Template, amounts: Quantities, ports: Collection[Port], image: str) -> Json:
    """For a Reservation that is placed. It goes straight to the node, where the ledger keeps its room."""
    repelled = {key: its for key, its in _affinity(template, []).items() if key == "podAntiAffinity"}
    placement = {
        "nodeName": hold.node_name,
        "affinity": repelled,
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": PRIORITY_CLASS,
    }
    return {"metadata": {"labels": {}}, "spec": _idle(amounts, ports, image) | placement}


def bell(namespace: str, ports: Collection[Port]) -> Json:
    """Schedulers take its deletion for room that is freed.

    Its node does not exist, so it never runs, and Kubernetes collects one that is left behind.
    """
    metadata = {"generateName": "wake-up-", "namespace": namespace}
    return {"metadata": metadata, "spec": _idle({}, ports, "") | {"nodeName": _NO_NODE}}


def _idle(amounts: Quantities, ports: Collection[Port], image: str) -> Json:
    requests = {
        name: f"{each}m" if name == "cpu" else str(each) for name, each in amounts.items() if name != PODS and each > 0
    }
    # Kubernetes wants a limit for all that it cannot overcommit.
    limits = {name: each for name, each in requests.items() if name not in (*names.NATIVE, "ephemeral-storage")}
    container = {
        "name": "idle",
        "image": image or _NO_IMAGE,
        "imagePullPolicy": "IfNotPresent",
        "command": ["sleep", str(2**31 - 1)],
        "resources": {"requests": requests, "limits": limits},
        "ports": [{"protocol": kind, "hostPort": port, "containerPort": port} for kind, port in sorted(ports)],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65534,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return {
        "schedulerName": names.SCHEDULER,
        "containers": [container],
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 0,
    }


def _affinity(template: Template, more: Sequence[Sequence[Json]]) -> Json:
    """Each of `more` is a list of terms, of which a node must fit one too."""
    affinity: Json = dict(template.spec.affinity)
    for kind in affinity.keys() & {"podAffinity", "podAntiAffinity"}:
        required, preferred = (affinity[kind].get(each) or () for each in (_REQUIRED, _PREFERRED))
        affinity[kind] = {
            _REQUIRED: [_at_home(each, template) for each in required],
            _PREFERRED: [each | {"podAffinityTerm": _at_home(each["podAffinityTerm"], template)} for each in preferred],
        }
    if more:
        by_node = affinity.get("nodeAffinity", {})
        own = (by_node.get(_REQUIRED) or {}).get("nodeSelectorTerms")
        terms: list[Json] = []
        for choice in product(*more, *([own] if own else ())):
            if len(terms) == _MAX_TERMS:
                raise ValueError(f"its node affinity and its volumes' come to over {_MAX_TERMS} terms")
            fields = ("matchExpressions", "matchFields")
            is_void = not all(any(map(each.get, fields)) for each in choice)  # An empty term fits no node.
            parts = () if is_void else choice
            terms.append({field: [test for each in parts for test in each.get(field) or ()] for field in fields})
        affinity["nodeAffinity"] = by_node | {_REQUIRED: {"nodeSelectorTerms": terms}}
    return affinity


def _at_home(term: Json, template: Template) -> Json:
    """A term means its pod's namespace, and the probe is in ours."""
    is_explicit = term.get("namespaces") or term.get("namespaceSelector") is not None
    return term if is_explicit else term | {"namespaces": [template.namespace]}
