"""The three ways to make a pod leave. Each names the pod by its UID, so none can reach a replacement."""

import json
import threading
import time
from contextlib import suppress

from controllers.descheduler import metrics
from controllers.descheduler.config.evictors import MigrationArgs, Policy
from controllers.descheduler.facts.jobs import Job
from controllers.descheduler.facts.pods import Resident
from koord.api import names
from koord.api.meta import Json, to_json
from koord.api.times import format_time
from koord.kube.client import Client
from koord.kube.errors import ConflictError, KubeError, NotFoundError
from koord.kube.events import Notice, Recorder


class Evictor:
    def __init__(self, client: Client, events: Recorder, stop: threading.Event, *, may_delete: bool) -> None:
        self._client, self._events, self._stop, self.may_delete = client, events, stop, may_delete
        self._started_at, self._full_at = time.monotonic(), 0.0

    def await_turn(self, args: MigrationArgs, patience_seconds: float) -> bool:
        """For evictQPS. False if the next turn is further off than that."""
        wait = self._refilled_at(args) - (max(1, args.evict_burst) - 1) / float(args.evict_qps) - time.monotonic()
        return wait <= 0 or (wait <= patience_seconds and not self._stop.wait(wait))

    def remove(self, pod: Resident, args: MigrationArgs, plugin: str, reason: str, job: Job | None = None) -> None:
        """Raises KubeError, with status 429 while a disruption budget forbids it."""
        given = (job and job.spec.delete_options) or args.default_delete_options
        policy, options = self._policy(pod, args, job), to_json(given) if given else {}
        self._full_at = max(self._refilled_at(args), time.monotonic()) + 1 / float(args.evict_qps)
        try:
            if policy is Policy.SOFT:
                ask = {"timestamp": format_time(time.time()), "initiator": plugin, "reason": reason}
                self._annotate(pod, json.dumps(ask | ({"deleteOptions": options} if options else {})))
            elif policy is Policy.DELETE:
                self._client.delete(pod.reference(), options)
            elif not self._client.evict(pod.reference(), options=options):
                return
        except (NotFoundError, ConflictError):  # It has gone, or another has its name.
            return
        except KubeError:
            metrics.EVICTED.labels("error", plugin, pod.namespace, pod.node).inc()
            raise
        metrics.EVICTED.labels("success", plugin, pod.namespace, pod.node).inc()
        told = f"{policy} from {pod.node or 'no node'} by {plugin}: {reason}"
        self._events.report(pod.reference(), "evicted", [Notice("Descheduled", told, warning=False)])

    def withdraw(self, pod: Resident) -> None:
        """A soft eviction, as no room is held for it any more."""
        with suppress(NotFoundError):
            self._annotate(pod, None)

    def _refilled_at(self, args: MigrationArgs) -> float:
        """The bucket starts empty, as the last leader may have just emptied it."""
        return max(self._full_at, self._started_at + max(1, args.evict_burst) / float(args.evict_qps))

    def _annotate(self, pod: Resident, text: str | None) -> None:
        patch: Json = {"metadata": {"uid": pod.uid, "annotations": {names.SOFT_EVICTION: text}}}
        self._client.patch(pod.reference(), patch)

    def _policy(self, pod: Resident, args: MigrationArgs, job: Job | None) -> Policy:
        if job is None:
            return Policy.EVICTION
        wanted = job.policy_for(pod.labels, args.eviction_policy)
        if wanted not in tuple(Policy):
            why = f"the label {names.EVICT_POLICY} is {wanted!r}, and not one of {', '.join(Policy)}"
        elif wanted == Policy.DELETE and not self.may_delete:
            why = "Delete bypasses disruption budgets, and needs the addon's parameter descheduler.allowDelete"
        else:
            return Policy(wanted)
        self._events.report(job.source, "policy", [Notice("PolicyIgnored", f"Eviction is used: {why}")])
        return Policy.EVICTION
