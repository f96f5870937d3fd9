"""Moves pinned containers' memory to their own NUMA nodes."""

import threading

from koord.api.nodemetric import Feature
from nodeagent.errands import Surroundings


class Mover:
    def __init__(self, around: Surroundings) -> None:
        self.features: list[Feature] = []

    def run(self, stop: threading.Event) -> None:
        stop.wait()

    def finish(self) -> None:
        pass
