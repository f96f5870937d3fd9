"""The steps of `koordctl cleanup`. Each is safe to run again."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import TypeVar

from controllers.cleanup.plan import LEFT_RUNNING, Plan, set_finalizer
from koord.api import lifecycle
from koord.api.core import ConfigMap
from koord.api.lifecycle import CleanupRequest, Lifecycle, Phase
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.errors import ApiError, ConflictError
from koord.kube.events import Notice, Recorder
from koordctl.cleanup.revisions import orphaned_revisions
from koordctl.cleanup.survey import Survey, labelled_as_ours

T = TypeVar("T")

_POLL_SECONDS = 1.0


@dataclass
class Cleanup:
    client: Client
    marker: ConfigMap | None
    timeout_seconds: float

    def request(self, *, force: bool) -> str:
        """Stops the manager from publishing, and asks each agent to restore. Returns the request's ID."""
        request = CleanupRequest(version=1, id=uuid.uuid4().hex[:12], force=force)
        if self._annotate(request.encode()):
            time.sleep(_POLL_SECONDS)  # For a write that the manager has already begun.
        return request.id

    def resume(self) -> None:
        self._annotate(None)

    def change_nodes(self, *, keep_held: bool) -> list[str]:
        """Returns the nodes that would not stay clean."""

        def attempt() -> list[str]:
            left = Survey.of(self.client).plan(keep_held=keep_held)
            with suppress(ConflictError):
                left.change_nodes(self.client)
            return [change.node.name for change in left.nodes]

        return self._until_none(attempt)

    def evict(self) -> list[Pod]:
        """Returns the pods that are still there. Their capacity must be gone, or others would take their place."""
        events, evicted = Recorder(self.client, "koordctl"), set()

        def attempt() -> list[Pod]:
            borrowers = Survey.of(self.client).plan(keep_held=True).borrowers
            for pod in (pod for pod in borrowers if pod.metadata.uid not in evicted):
                try:
                    if not self.client.evict(pod):  # It went by itself.
                        continue
                except ApiError as error:
                    if error.status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.INTERNAL_SERVER_ERROR):
                        raise
                else:
                    evicted.add(pod.metadata.uid)
                    message = "koordctl cleanup --evict took back the lent resources that this pod held"
                    events.emit_now(pod, Notice("EvictedForCleanup", message, warning=False))
            return borrowers

        return self._until_none(attempt)

    def wait_for_agents(self, request_id: str) -> list[str]:
        """Returns the nodes whose agent has not restored all that it changed."""

        def waiting() -> list[str]:
            survey = Survey.of(self.client)
            states = {metric.name: metric.status.cgroups for metric in survey.metrics}
            agents = sorted(survey.nodes_with_an_agent(self.marker) & states.keys())  # No other can answer.
            return [name for name in agents if states[name].cleaned_for != request_id or states[name].changed_files]

        return self._until_none(waiting)

    @property
    def is_being_removed(self) -> bool:
        return Lifecycle.of(self.marker).phase is Phase.REMOVING

    def tell(self, pods: list[Pod]) -> None:
        events = Recorder(self.client, "koordctl")
        for pod in pods:
            events.emit_now(pod, LEFT_RUNNING)

    def finish(self, unconfirmed: list[str]) -> None:
        """Deletes the generated objects, and frees a disable that waits for a manager that is gone.

        An agent answers in its NodeMetric, so those of the `unconfirmed` nodes stay for the next run.
        """
        survey = Survey.of(self.client)
        metrics = [metric for metric in survey.metrics if metric.name not in unconfirmed]
        Plan([], [*metrics, *survey.slos, *labelled_as_ours(self.client)], []).delete_generated(self.client)
        for revision in orphaned_revisions(self.client):
            self.client.delete(revision)
        if not self.is_being_removed:
            return

        def release() -> list[str]:
            for name in (lifecycle.PURGE_GUARD, lifecycle.NAME):
                if self.marker and (found := self.client.get(ConfigMap, name, self.marker.metadata.namespace)):
                    try:
                        set_finalizer(self.client, found, held=False)
                    except ConflictError:
                        return [name]
            return []

        self._until_none(release)

    def _annotate(self, value: str | None) -> bool:
        if self.marker is not None:
            self.client.patch(self.marker, {"metadata": {"annotations": {lifecycle.REQUEST_ANNOTATION: value}}})
        return self.marker is not None

    def _until_none(self, attempt: Callable[[], list[T]]) -> list[T]:
        deadline = time.monotonic() + self.timeout_seconds
        while True:
            is_last = time.monotonic() >= deadline  # However long an attempt takes, another checks on it.
            if not (left := attempt()) or is_last:
                return left
            time.sleep(_POLL_SECONDS)
