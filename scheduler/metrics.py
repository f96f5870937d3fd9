"""The extender's Prometheus series."""

from collections import Counter as Tally
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Counter, Metric, Summary
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from koord.api.reservation import Phase
from scheduler.serving.waking import Waker
from scheduler.state import State

REQUESTS = Summary("koord_extender_request_seconds", "Calls from the scheduler.", ["verb"])
BINDS = Counter("koord_extender_binds", "Calls to bind.", ["result"])
ALLOTMENTS = Counter("koord_extender_allotments", "Pods that were bound with CPUs or zones, or with devices.", ["kind"])
VETOES = Counter("koord_extender_preemption_vetoes", "Nodes on which no pod may be preempted for another.")


@dataclass(eq=False)
class Figures(Collector):
    state: State
    waker: Waker

    def collect(self) -> Iterator[Metric]:
        ledger = self.state.ledger
        with self.state.lock:
            phases = Tally(each.source.status.phase for each in ledger.reservations.values())
        reservations = GaugeMetricFamily("koord_extender_reservations", "Reservations.", labels=["phase"])
        for phase in Phase:
            reservations.add_metric([phase], phases[phase])
        yield reservations
        yield GaugeMetricFamily(
            "koord_extender_binds_in_flight", "Binds that no watch has shown.", len(ledger.in_flight)
        )
        yield GaugeMetricFamily(
            "koord_extender_waiting_pods", "Pods that it refused on every node.", len(self.waker.waiting)
        )
