"""Trains the models on a schedule, checkpoints them, and holds the latest forecast."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from koord.api.amounts import Amounts
from koord.api.pod import Pod
from koord.kube.events import Notice
from nodeagent.prediction import checkpoint, models
from nodeagent.prediction.models import Forecast
from nodeagent.usage.meter import Latest

log = logging.getLogger(__name__)

_LONGEST_INTERVAL_SECONDS = 60.0
_SAMPLES_FOR_EACH_CHECKPOINT = 10


class Predictor:
    """One thread calls it; any may read `forecast`."""

    def __init__(self, state_dir: Path, cold_start_seconds: float, *, dry_run: bool = False) -> None:
        self._path, self._cold_start, self._dry_run = state_dir / checkpoint.FILE_NAME, cold_start_seconds, dry_run
        # A sample a minute, or more often if a cold start would otherwise see only a few.
        self._interval = min(_LONGEST_INTERVAL_SECONDS, cold_start_seconds / 60)
        self._trained_at, self._unsaved = -float("inf"), 0
        self._basis: object = None
        self.forecast: Forecast | None = None
        self._models, problem = checkpoint.load(self._path)
        self.notices: list[Notice] = []
        if problem:
            message = f"{self._path} is damaged, and what it held of some services must be learnt again: {problem}"
            self.notices = [Notice("CheckpointUnreadable", message)]
            with suppress(OSError):
                if not dry_run:
                    checkpoint.set_aside(self._path)

    def observe(self, latest: Latest, pods: Sequence[Pod], allocatable: Amounts, *, now: float, keep: bool) -> None:
        """`now` is the time of day. Without `keep`, nothing stays on the node's disk."""
        if abs(now - self._trained_at) >= self._interval:
            models.train(self._models, latest.pods, latest.system, now=now)
            self._trained_at, self._unsaved = now, self._unsaved + 1
        # A service that has gone must stop counting as reclaimable at once.
        if (basis := (self._trained_at, pods, allocatable)) != self._basis:
            self._basis, self.forecast = basis, models.forecast(self._models, pods, allocatable, self._cold_start)
        if not keep or self._unsaved >= _SAMPLES_FOR_EACH_CHECKPOINT:
            self.settle(keep=keep)

    def settle(self, *, keep: bool) -> None:
        """Writes the checkpoint, or removes it."""
        self._unsaved = 0
        try:
            if not self._dry_run:
                checkpoint.save(self._path, self._models) if keep else checkpoint.remove(self._path)
        except OSError as error:
            log.warning("cannot write the checkpoint", extra={"path": self._path, "error": error})
