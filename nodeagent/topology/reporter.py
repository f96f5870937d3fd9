"""Reports the node's CPUs and NUMA zones."""

import threading

from koord.api.nodemetric import Feature
from nodeagent.errands import Surroundings


class TopologyReporter:
    def __init__(self, around: Surroundings) -> None:
        self.features: list[Feature] = []

    def run(self, stop: threading.Event) -> None:
        stop.wait()

    def finish(self) -> None:
        pass
