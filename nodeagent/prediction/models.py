"""What has been learnt of each service, of all of them together and of the system, and the forecast from that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from koord.api import classes, histogram
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.histogram import Histogram
from koord.api.pod import Pod

SYSTEM, SERVICES = "system", "services"  # The other models go by a pod's UID.
FORGET_SECONDS = 30 * 60
_CPU_PERCENTILE, _MEMORY_PERCENTILE = 0.95, 0.98
_MARGIN_PERCENT = 110


@dataclass
class Model:
    first_at: float
    last_at: float
    cpu: Histogram = field(default_factory=lambda: Histogram(histogram.MILLICORES))
    memory: Histogram = field(default_factory=lambda: Histogram(histogram.BYTES))

    def percentiles(self) -> Amounts:
        return Amounts(int(self.cpu.percentile(_CPU_PERCENTILE)), int(self.memory.percentile(_MEMORY_PERCENTILE)))


@dataclass(frozen=True)
class Forecast:
    by_pod: Amounts  # Reclaimable, going by each service's own peak.
    by_class: Amounts  # And by that of all of them with the system.
    pod_peaks: Amounts
    class_peak: Amounts

    @property
    def reclaimable(self) -> Amounts:
        return self.by_pod.at_most(self.by_class)

    @property
    def peak(self) -> Amounts:
        return self.pod_peaks.at_least(self.class_peak)


def is_service(pod: Pod) -> bool:
    return pod.is_live and not pod.metadata.deletion_timestamp and classes.effective_priority(pod) is Priority.PROD


def train(models: dict[str, Model], pods: Sequence[tuple[Pod, Amounts]], system: Amounts, *, now: float) -> None:
    """`now` is the time of day, so that a model can outlast the agent."""
    for key in [key for key, model in models.items() if now - model.last_at > FORGET_SECONDS]:
        del models[key]
    samples = {pod.metadata.uid: amounts for pod, amounts in pods if classes.effective_priority(pod) is Priority.PROD}
    for key, amounts in (samples | {SERVICES: sum(samples.values(), ZERO), SYSTEM: system}).items():
        model = models.setdefault(key, Model(now, now))
        model.last_at = now
        model.cpu.add(amounts.millicores, now=now)
        model.memory.add(amounts.bytes, now=now)


def forecast(
    models: Mapping[str, Model], pods: Sequence[Pod], allocatable: Amounts, cold_start_seconds: float
) -> Forecast | None:
    """None until there has been a sample.

    A service counts only once it has been watched for the whole cold start. Its own age is not enough: to an agent
    that has just come, an old pod's quiet minute would look like all that it ever needs.
    """
    if SYSTEM not in models or SERVICES not in models:
        return None
    requests = spare = peaks = unknown = ZERO
    for pod in filter(is_service, pods):
        request, model = Amounts.read(pod.spec.request), models.get(pod.metadata.uid)
        requests += request
        if model is None or model.last_at - model.first_at < cold_start_seconds:
            unknown += request
            continue
        peak = _with_margin(model.percentiles())
        spare, peaks = spare + (request - peak).at_least(ZERO), peaks + peak
    together = _with_margin(models[SYSTEM].percentiles() + models[SERVICES].percentiles())
    return Forecast(
        by_pod=spare.at_most((allocatable - peaks).at_least(ZERO)),
        by_class=(requests.at_most(allocatable) - together).at_least(ZERO),
        pod_peaks=peaks + unknown,
        class_peak=together,
    )


def _with_margin(amounts: Amounts) -> Amounts:
    return Amounts(amounts.millicores * _MARGIN_PERCENT // 100, amounts.bytes * _MARGIN_PERCENT // 100)
