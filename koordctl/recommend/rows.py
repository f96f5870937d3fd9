"""Each container's request beside the advice for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from controllers.recommender.policy import Advice
from controllers.recommender.status import LOW_CONFIDENCE
from koord.api import names, workloads
from koord.api.amounts import ZERO, Amounts
from koord.api.meta import Json
from koord.api.names import ResourceNames
from koord.api.pod import Container
from koord.api.recommendation import AckRecommendation, Condition, Recommendation, WorkloadRef
from koord.kube.client import Client, Obj
from koord.kube.errors import NotFoundError
from koordctl import terminal
from koordctl.errors import UserError

_BYTES_PER_MILLICORE = 4 * 2**30 / 1000  # A core is worth about 4 GiB, as on most machines.


@dataclass(frozen=True)
class Row:
    workload: str
    use: Amounts
    advice: Amounts  # With no millicores, CPU has not been measured.
    message: str
    is_confident: bool
    namespace: str = ""
    kind: str = ""
    container: str = ""
    replicas: int = 1
    request: Amounts | None = None  # None if no template has it, as for an injected sidecar.

    @classmethod
    def of(cls, workload: str, advice: Advice) -> "Row":
        return cls(workload, advice.use, advice.target, advice.message, advice.is_confident)

    @property
    def saving(self) -> Amounts:
        """Over all replicas. It is negative where a container asks for too little."""
        if self.request is None:
            return ZERO
        each = self.request - self.advice
        return Amounts(each.millicores * self.replicas if self.advice.millicores else 0, each.bytes * self.replicas)

    @property
    def too_little(self) -> list[str]:
        if self.request is None:
            return []
        short = self.advice - self.request
        return [name for name, amount in zip(names.NATIVE, (short.millicores, short.bytes), strict=True) if amount > 0]

    def rank(self) -> tuple[float, str, str, str]:
        worth = self.saving.millicores * _BYTES_PER_MILLICORE + self.saving.bytes
        return -worth, self.namespace, self.workload, self.container

    def as_json(self) -> Json:
        where = {"namespace": self.namespace, "kind": self.kind, "workload": self.workload, "container": self.container}
        return where | {
            **in_units(self.advice),
            "replicas": self.replicas,
            "request": self.request and in_units(self.request),
            "use": in_units(self.use),
            "saving": in_units(self.saving),
            "tooLittle": self.too_little,
            "lowConfidence": not self.is_confident,
            "message": self.message,
        }


def in_units(amounts: Amounts) -> Json:
    return {"cpu": amounts.millicores / 1000, "memory": amounts.bytes}


def names_of(container: Container) -> ResourceNames:
    """What it calls CPU and memory: a template may ask for lent resources itself."""
    given = container.resources.requests.keys() | container.resources.limits.keys()
    return next((each for each in (names.BATCH, names.MID) if not given.isdisjoint(each)), names.NATIVE)


@dataclass(frozen=True)
class Advised:
    """A Recommendation, with its workload if it names one that exists."""

    found: AckRecommendation | Recommendation
    workload: workloads.Workload | None

    @property
    def subject(self) -> tuple[str, str]:
        """The kind and the name."""
        named = _named_by(self.found)
        return (named.kind, named.name) if named else (self.found.KIND.name, self.found.name)

    @property
    def doubts(self) -> list[Condition]:
        return [each for each in self.found.status.conditions if each.status == "True"]

    def rows(self) -> list[Row]:
        try:
            return list(self._rows())
        except ValueError as error:
            terminal.warn(f"skipping Recommendation {self.found.key}: {error}")
            return []

    def _rows(self) -> Iterator[Row]:
        (kind, name), workload = self.subject, self.workload
        template = {each.name: each for each in workload.spec.template.spec.all_containers} if workload else {}
        for each in self.found.status.containers:
            container = template.get(each.container_name)
            yield Row(
                name,
                Amounts.of(each.usage).checked(),
                Amounts.of(each.target).checked(),
                each.message,
                all(doubt.type != LOW_CONFIDENCE for doubt in self.doubts),
                self.found.metadata.namespace,
                kind,
                each.container_name,
                workload.replicas if workload else 1,
                Amounts.read(container.resources.request, names_of(container)) if container else None,
            )


def _named_by(found: AckRecommendation | Recommendation) -> WorkloadRef | None:
    if isinstance(found, AckRecommendation):
        return found.spec.workload_ref
    return found.spec.target.workload if found.spec and found.spec.target.type == "workload" else None


def gather(client: Client, namespace: str, wanted: list[str]) -> list[Advised]:
    """One for each workload or selector. `wanted` are NAME or KIND/NAME; with none, all. Raises UserError."""
    try:
        found: list[AckRecommendation | Recommendation] = [*_all(client, AckRecommendation, namespace)]
        found += _all(client, Recommendation, namespace)
    except NotFoundError:
        raise UserError("the cluster has no kind Recommendation; enable the addon, or give a file with -f") from None
    kinds = {named.kind for named in map(_named_by, found) if named} & workloads.KINDS.keys()
    known = {(kind, each.key): each for kind in kinds for each in _all(client, workloads.KINDS[kind], namespace)}
    by_subject: dict[tuple[str, str, str], Advised] = {}
    # Of two for one workload, ACK may have left one that is no longer kept up.
    for each in sorted(found, key=lambda it: it.status.update_time.timestamp() if it.status.update_time else 0):
        named, home = _named_by(each), each.metadata.namespace
        advised = Advised(each, known.get((named.kind, f"{home}/{named.name}")) if named else None)
        by_subject[home, *advised.subject] = advised
    everything = [each for _, each in sorted(by_subject.items())]
    for name in wanted:
        if not any(_is_called(each, name) for each in everything):
            where = f"in namespace {namespace}" if namespace else "in any namespace"
            raise UserError(f"there is no Recommendation for {name} {where}; does a RecommendationProfile cover it?")
    return [each for each in everything if not wanted or any(_is_called(each, name) for name in wanted)]


def _is_called(each: Advised, text: str) -> bool:
    (kind, name), (given_kind, _, given_name) = each.subject, text.rpartition("/")
    spellings = ("", kind.lower(), f"{kind.lower()}s", _SHORT_KINDS.get(kind))
    return given_name in (name, each.found.name) and given_kind.lower().removesuffix(".apps") in spellings


_SHORT_KINDS = {"Deployment": "deploy", "StatefulSet": "sts", "DaemonSet": "ds"}


def _all(client: Client, kind: type[Obj], namespace: str) -> list[Obj]:
    listing = client.list_all(kind, namespace)
    terminal.warn_all(f"skipping {kind.KIND.name} {key}, which cannot be read" for key in listing.unreadable_keys)
    return listing.items
