"""Finds the node's GPUs, and reports them."""

import threading

from koord.api.nodemetric import Feature
from nodeagent.errands import Surroundings


class DeviceReporter:
    def __init__(self, around: Surroundings) -> None:
        self.features: list[Feature] = []

    def run(self, stop: threading.Event) -> None:
        stop.wait()

    def finish(self) -> None:
        pass
