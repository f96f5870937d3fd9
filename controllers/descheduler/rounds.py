"""Plans a round when one is due, and carries the plan out."""

import logging
import time
from collections import Counter

from controllers.descheduler import metrics
from controllers.descheduler.config.document import Config
from controllers.descheduler.jobs import manifests
from controllers.descheduler.jobs.evictor import Evictor
from controllers.descheduler.planning.plan import Move, Plan
from controllers.descheduler.planning.round import plan_round
from controllers.descheduler.policies.load import STATES
from controllers.descheduler.state import State
from koord.api.meta import OwnerReference
from koord.api.migration import PodMigrationJob
from koord.kube.client import Client
from koord.kube.errors import ApiError
from koord.kube.events import Notice, Recorder

log = logging.getLogger(__name__)

_DIRECT_SECONDS = 30.0  # After that, what is left of a plan is for the next round to find again.


class Rounds:
    def __init__(
        self, state: State, client: Client, events: Recorder, evictor: Evictor, owner: OwnerReference | None
    ) -> None:
        """`owner` is for the jobs that it makes, so that they go with the addon."""
        self._state, self._client, self._events, self._evictor, self._owner = state, client, events, evictor, owner
        self._last_at = min(time.time(), state.memory.round_at)  # A restart must not count as one more hot round.
        self._done_for: Config | None = None
        self._stuck: set[str] = set()

    def run_if_due(self) -> bool:
        """Raises KubeError."""
        state, now = self._state, time.time()
        if (config := state.found.config) is None:
            self._stuck, self._done_for = set(), None
            return False
        if 0 <= now - self._last_at < config.interval_seconds or (
            not config.interval_seconds and config == self._done_for
        ):
            return False
        self._last_at, self._done_for = now, config
        with state.lock, metrics.ROUNDS.time():
            plan = plan_round(state.cluster, config, state.memory, now=now, may_delete=self._evictor.may_delete)
        direct = (each for each in plan.moves if not (each.makes_job or each.is_dry))
        state.memory = state.memory.after_round(plan.streaks, now=now, has_moves=bool(plan.moves))
        state.memory = state.memory.after_moves(((each.workload, now, each.turns) for each in direct), now=now)
        state.remember()
        self._announce(plan)
        deadline = time.monotonic() + _DIRECT_SECONDS
        for move in plan.moves:
            metrics.MOVES.labels(move.plugin, str(move.is_dry).lower()).inc()
            try:
                self._make(move, config, deadline)
            except ApiError as error:
                self._events.report(move.pod.reference(), "move", [Notice("MoveRefused", str(error))])
        return True

    def _make(self, move: Move, config: Config, deadline: float) -> None:
        args = next(each for each in config.profiles if each.name == move.profile).migration
        if move.is_dry:
            told = f"{move.plugin} would move it from {move.pod.node}, but this is a dry run"
            self._events.report(move.pod.reference(), "move", [Notice("WouldMove", told, warning=False)])
        elif move.makes_job:
            self._state.enter(self._client.create(PodMigrationJob, manifests.job_for(move, args, self._owner)))
        elif time.monotonic() < deadline and self._evictor.await_turn(args, deadline - time.monotonic()):
            self._evictor.remove(move.pod, args, move.plugin, move.reason)

    def _announce(self, plan: Plan) -> None:
        """A node that cannot be relieved gets one Event, and the next when that happens anew."""
        states = Counter(each.state for each in plan.readings)
        for name in STATES:
            metrics.NODES.labels(name).set(states[name])
        stuck = {each.node: each for each in plan.readings if each.is_stuck}
        first = {
            each.pod.node: f"pod {each.pod.key} stays: {each.reason}"
            for each in reversed(plan.stays)
            if not each.pod.fixture
        }
        for name in stuck.keys() - self._stuck:
            reading = stuck[name]
            assert reading.gauge is not None
            why = reading.remark or first.get(name, "it has no pod that may move")
            self._events.emit(
                reading.gauge.host.reference(), Notice("CannotRelieve", f"it is {reading.state}, but {why}")
            )
        self._stuck = set(stuck)
        log.log(logging.INFO if plan.moves else logging.DEBUG, "planned a round", extra={"moves": len(plan.moves)})
