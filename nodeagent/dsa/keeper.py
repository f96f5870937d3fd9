"""Intel's Data Streaming Accelerator: its devices, and work queues for pods."""

import threading

from koord.api.nodemetric import Feature
from nodeagent.errands import Surroundings


class QueueKeeper:
    def __init__(self, around: Surroundings) -> None:
        self.features: list[Feature] = []

    def run(self, stop: threading.Event) -> None:
        stop.wait()

    def finish(self) -> None:
        pass
