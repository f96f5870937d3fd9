"""Each node's figures, built at each scrape. A Gauge for each would take more memory than the nodes do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controllers.overcommit.formula import Offer
from koord.api import names
from koord.api.quantity import INT64_MAX

_Rows = Iterable[tuple[Any, ...]]  # The values of the labels, and then the amount.


@dataclass(frozen=True, slots=True)
class Standing:
    offer: Offer
    published: dict[str, int]
    held: dict[str, int]


@dataclass(eq=False)
class NodeFigures(Collector):
    nodes: Mapping[str, Standing]

    def collect(self) -> Iterator[Metric]:
        nodes = dict(self.nodes)

        def family(name: str, text: str, labels: list[str], rows: Callable[[Standing], _Rows]) -> Metric:
            result = GaugeMetricFamily(f"koord_manager_node_{name}", text, labels=["node", *labels])
            for node, standing in nodes.items():
                for *values, amount in rows(standing):
                    result.add_metric([node, *values], max(-INT64_MAX, min(amount, INT64_MAX)))
            return result

        yield family("state", "1 for the reason behind its offer.", ["reason"], lambda each: [(each.offer.reason, 1)])
        yield family("published", "What it advertises.", ["resource"], lambda each: each.published.items())
        yield family(
            "held", "What its pods request.", ["resource"], lambda each: (x for x in each.held.items() if x[1])
        )
        labels = ["resource", "term"]
        yield family("batch_term", "A term of its batch formula.", labels, partial(_term_rows, names.BATCH))
        yield family("mid_term", "A term of its mid formula.", labels, partial(_term_rows, names.MID))


def _term_rows(resources: Iterable[str], standing: Standing) -> _Rows:
    figures = standing.offer.figures()
    return ((resource, *figure) for resource in resources for figure in figures.get(resource, {}).items())
