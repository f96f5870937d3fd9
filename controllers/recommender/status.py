"""What a Recommendation's status should say, and whether that is worth a write."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec import structs

from controllers.recommender.facts import Published
from controllers.recommender.policy import CONFIDENT_SECONDS, Advice, span
from koord.api.amounts import Amounts
from koord.api.nodemetric import Usage
from koord.api.quantity import ResourceList
from koord.api.recommendation import (
    AckStatus,
    Condition,
    ContainerRecommendation,
    ContainerStatus,
    PodStatus,
    RecommendationStatus,
    RecommendResources,
)

LOW_CONFIDENCE = "LowConfidence"
# To ask for too little is the worse fault, so a rise is told sooner.
_RISE, _FALL = 1.02, 0.95
_FRESH_SECONDS = (60.0, 6 * 3600.0)


@dataclass(frozen=True)
class Verdict:
    advice: Mapping[str, Advice] = field(default_factory=dict)  # By container.
    unmeasured: tuple[str, ...] = ()
    last_at: float = 0.0  # Of the latest sample.
    unmatched: tuple[str, str] | None = None  # A reason, and its words.
    fault: str = ""
    source_problem: str = ""
    is_fetching: bool = False
    has_fetched: bool = False
    import_problem: str = ""

    @property
    def seen_seconds(self) -> float:
        return min((each.seen_seconds for each in self.advice.values()), default=0.0)

    def conditions(self) -> Iterator[Condition]:
        if self.fault:
            yield Condition(type="ConfigUnsupported", status="True", reason="InvalidTarget", message=self.fault)
            return
        reason, message = self._confidence()
        yield Condition(type=LOW_CONFIDENCE, status=str(reason != "EnoughHistory"), reason=reason, message=message)
        if self.unmatched:
            reason, message = self.unmatched
            yield Condition(type="NoObjectsMatched", status="True", reason=reason, message=message)
        if self.is_fetching:
            reason = "PrometheusFailed" if self.import_problem else "Waiting"
            message = self.import_problem or "its history is being fetched from Prometheus"
            yield Condition(type="FetchingHistory", status="True", reason=reason, message=message)

    def _confidence(self) -> tuple[str, str]:
        if self.source_problem:
            return "NoMetrics", f"no agent reports on its pods, and nothing comes from {self.source_problem}"
        if self.unmeasured or not self.advice:
            return "NoSamples", f"{', '.join(self.unmeasured) or 'it'} has not been measured yet"
        if self.seen_seconds < CONFIDENT_SECONDS:
            more = ", and Prometheus has no more" if self.has_fetched else ""
            return "ShortHistory", f"it has been measured for {span(self.seen_seconds)}, which is less than a day{more}"
        return "EnoughHistory", f"it has been measured for {span(self.seen_seconds)}"

    def is_news_to(self, shown: Published, *, now: float) -> bool:
        told = [(each.type, each.status, each.reason) for each in shown.conditions]
        if told != [(each.type, each.status, each.reason) for each in self.conditions()]:
            return True
        if self.fault != shown.told_fault:
            return True
        if [name for name, _ in shown.targets] != list(self.advice):
            return True
        for name, old in shown.targets:
            new = _target(self.advice[name])
            if not all(
                _FALL * was <= wanted <= _RISE * was for was, wanted in zip(_pair(old), _pair(new), strict=True)
            ):
                return True
        fresh_seconds = min(max(self.seen_seconds / 4, _FRESH_SECONDS[0]), _FRESH_SECONDS[1])
        return self.last_at > shown.updated_at + 1 and now - shown.updated_at > fresh_seconds

    def status_for(self, shown: Published, *, now: float) -> AckStatus | RecommendationStatus:
        moment = datetime.fromtimestamp(int(now), UTC)
        since = {(each.type, each.status): each.since for each in shown.conditions}
        conditions = tuple(
            structs.replace(each, last_transition_time=since.get((each.type, each.status)) or moment)
            for each in self.conditions()
        )
        if shown.is_ack:
            advised = tuple(
                ContainerRecommendation(
                    container_name=name,
                    target=_listed(each, each.target),
                    original_target=_listed(each, each.original),
                    usage=_listed(each, each.use),
                    message=each.message,
                )
                for name, each in self.advice.items()
            )
            resources = RecommendResources(container_recommendations=advised)
            return AckStatus(update_time=moment, conditions=conditions, recommend_resources=resources)
        statuses = tuple(
            ContainerStatus(
                container_name=name,
                resources=_listed(each, each.target),
                usage=_listed(each, each.use),
                message=each.message,
            )
            for name, each in self.advice.items()
        )
        pod = PodStatus(container_statuses=statuses)
        return RecommendationStatus(update_time=moment, conditions=conditions, pod_status=pod)


def _pair(amounts: Amounts) -> tuple[int, int]:
    return amounts.millicores, amounts.bytes


def _target(advice: Advice) -> Amounts:
    return advice.target if advice.seen_seconds else Amounts(0, advice.target.bytes)


def _listed(advice: Advice, amounts: Amounts) -> ResourceList:
    """A container that is killed before its first sample gets advice on memory alone."""
    return {name: each for name, each in Usage.of(amounts).resources.items() if advice.seen_seconds or name != "cpu"}
