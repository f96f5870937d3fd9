"""The recommender's metrics. ACK's have four series for each container, so they have a path of their own."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Counter, Gauge

from controllers.recommender.facts import Published
from koord.api import workloads

SAMPLES = Counter("koord_recommender_samples", "Measurements of a pod.", ["source", "outcome"])
CHECKPOINTS = Counter("koord_recommender_checkpoints", "Checkpoints read and written.", ["outcome"])
IMPORTS = Counter("koord_recommender_imports", "Attempts to fetch a history from Prometheus.", ["outcome"])
SUBJECTS = Gauge("koord_recommender_workloads", "Workloads and selectors that are being measured.")

PATH = "/all-metrics"
TARGETS = tuple(f"{each}_manager_recommender_recommendation_workload_target" for each in ("koord", "slo"))
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def targets(published: Callable[[], Iterable[Published]]) -> Iterator[str]:
    for metric in TARGETS:
        yield f"# HELP {metric} What a container should request, in cores or bytes.\n# TYPE {metric} gauge\n"
        for each in published():
            if lines := _lines(metric, each):
                yield lines


def _lines(metric: str, found: Published) -> str:
    namespace, kind, name = found.subject.translate(_ESCAPES).split("/", 2)
    version, kind, name = (workloads.API, kind, name) if kind in workloads.KINDS else ("", "", "")
    start = (
        f'{metric}{{namespace="{namespace}",recommendation_name="{found.key.partition("/")[2]}",'
        f'workload_api_version="{version}",workload_kind="{kind}",workload_name="{name}",container_name="'
    )
    return "".join(
        f'{start}{container.translate(_ESCAPES)}",resource="{resource}"}} {value}\n'
        for container, target in dict(found.targets).items()
        for resource, value in (("cpu", target.millicores / 1000), ("memory", target.bytes))
        if value
    )
