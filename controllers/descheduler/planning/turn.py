"""One plugin's part of a round. The plugin says which pods should move, and this says whether they may, and where."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from controllers.descheduler.config.document import LOW_NODE_LOAD, Plugin, Profile
from controllers.descheduler.config.evictors import MigrationArgs, Mode, Policy
from controllers.descheduler.config.policies import ScopedArgs
from controllers.descheduler.facts.memory import REST_SECONDS
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning import filters
from controllers.descheduler.planning.census import Rule
from controllers.descheduler.planning.draft import Draft
from controllers.descheduler.planning.meters import Meter
from controllers.descheduler.planning.plan import Move, Plan, Stay
from koord.api import names
from koord.api.selector import meets


def reserves(pod: Resident, args: MigrationArgs) -> bool:
    """Whether a planned move reserves first. Nothing would take the place of a pod that has ended, or is bare."""
    return args.default_job_mode is Mode.RESERVATION_FIRST and pod.is_live and pod.controller is not None


class Turn:
    def __init__(
        self, draft: Draft, plan: Plan, profile: Profile, plugin: Plugin, *, is_dry: bool, may_delete: bool
    ) -> None:
        self.draft, self.plan, self.profile, self.now = draft, plan, profile, draft.now
        self.hosts = draft.hosts_of(profile)
        self.meters: list[Meter] = list(draft.loads.values())
        self._plugin, self._is_dry, self._may_delete = plugin, is_dry, may_delete
        self._open = [each for each in self.hosts if not each.is_cordoned]
        self._position = {each.name: position for position, each in enumerate(self._open)}
        self._next = 0
        self.most_per_node: int | None = None  # The plugin's own cap.
        self._taken: Counter[str] = Counter()

    def pods_on(self, node: str) -> list[Resident]:
        """Without those that are on their way out."""
        moving = self.draft.limits.moving
        return [each for each in self.draft.cluster.pods_on(node) if not each.is_leaving and each.uid not in moving]

    def pods_in(self, scope: ScopedArgs) -> Iterator[tuple[Resident, Host]]:
        tests = scope.label_selector.requirements() if scope.label_selector else ()
        for host in self.hosts:
            for pod in self.pods_on(host.name):
                if scope.namespaces.admits(pod.namespace) and (not tests or meets(pod.labels, tests)):
                    yield pod, host

    def in_rotation(self) -> Iterator[Host]:
        """The nodes that take pods, from the one after the last target, so that moves do not pile up on one."""
        return chain(islice(self._open, self._next, None), islice(self._open, self._next))

    def objection(self, pod: Resident) -> str:
        draft, profile, args = self.draft, self.profile, self.profile.migration
        if job := draft.job_of.get(pod.key):
            return f"it has the job {job.name} already"
        if why := filters.objection(pod, profile.filters, draft):
            return why
        if profile.uses_jobs and reserves(pod, args) and (why := filters.scheduler_objection(pod, args)):
            return why
        moved = draft.memory.moved.get(draft.cluster.workload_uid(pod))
        if self._plugin.balances and moved and moved[0] <= pod.created_at and self.now < pod.created_at + REST_SECONDS:
            return f"it has just arrived, and is left alone for {REST_SECONDS // 60} minutes"
        if any(isinstance(each, MigrationArgs) for each in profile.filters):
            why = draft.limits.objection(pod, args)
        elif self._plugin.name == LOW_NODE_LOAD:
            why = draft.limits.haste(pod, args)
        policy = pod.labels.get(names.EVICT_POLICY, args.eviction_policy)
        is_deleted = self._may_delete and profile.uses_jobs and policy == Policy.DELETE
        return why or self._over_cap(pod) or ("" if is_deleted else draft.budgets.objection(pod))

    def refusal(self, pod: Resident, host: Host, rules: list[Rule], *, checks_fit: bool = True) -> str:
        """Why the pod cannot go there. Its load thresholds hold even without `checks_fit`."""
        places = self.draft.places
        by_load = (each.objection(host.name, each.vector(pod)) for each in self.meters)
        why = (places.bar(pod.habits, host) or places.lack(pod.habits, host)) if checks_fit else ""
        return why or next(filter(None, chain(by_load, (rule(host) for rule in rules))), "")

    def target(self, pod: Resident, hosts: Iterable[Host], *, checks_fit: bool = True) -> tuple[str, str]:
        """The first that takes it, or else why none does."""
        rules, example = self.draft.census.rules(pod) if checks_fit else [], ""
        for host in (each for each in hosts if each.name != pod.node):
            if example and checks_fit and not self.draft.places.has_room(pod.habits, host):
                continue  # Without putting it into words.
            if not (why := self.refusal(pod, host, rules, checks_fit=checks_fit)):
                return host.name, ""
            example = example or f"; {host.name}, for one, does not, as {why}"
        return "", f"no better node takes it{example}"

    def offer(
        self, pod: Resident, reason: str, hosts: Iterable[Host] | None = None, *, checks_fit: bool = True
    ) -> str | None:
        """Moves it if it may, and returns where to. With `hosts`, it must fit one of them."""
        target, why = "", self.objection(pod)
        if not why and hosts is not None:
            target, why = self.target(pod, hosts, checks_fit=checks_fit)
        if why:
            self.stay(pod, why)
            return None
        self.move(pod, target, reason)
        return target

    def stay(self, pod: Resident, why: str) -> None:
        self.plan.stays.append(Stay(pod, self.profile.name, self._plugin.name, why))

    def move(self, pod: Resident, target: str, reason: str) -> None:
        draft, profile = self.draft, self.profile
        turns = draft.move(pod, target, profile)
        for meter in self.meters[len(draft.loads) :]:
            meter.shift(pod, target)
        self._next = self._position.get(target, self._next - 1) + 1
        self._taken[pod.node] += 1
        self.plan.counts.update((self._is_dry, *each) for each in (("", ""), ("node", pod.node), ("in", pod.namespace)))
        workload = draft.cluster.workload_uid(pod)
        self.plan.moves.append(
            Move(pod, target, profile.name, self._plugin.name, reason, profile.uses_jobs, self._is_dry, workload, turns)
        )

    def remark(self, text: str) -> None:
        self.plan.remarks.append(f"{self._plugin.name}: {text}")

    def _over_cap(self, pod: Resident) -> str:
        if self.most_per_node is not None and self._taken[pod.node] >= self.most_per_node:
            return f"its node has as many moves as evictionLimits allows: {self.most_per_node}"
        top = self.draft.config.top
        for cap, scope, setting in (
            (top.max_no_of_pods_to_evict_total, ("", ""), "maxNoOfPodsToEvictTotal"),
            (top.max_no_of_pods_to_evict_per_node, ("node", pod.node), "maxNoOfPodsToEvictPerNode"),
            (top.max_no_of_pods_to_evict_per_namespace, ("in", pod.namespace), "maxNoOfPodsToEvictPerNamespace"),
        ):
            if cap is not None and self.plan.counts[self._is_dry, *scope] >= cap:
                return f"this round has as many moves as {setting} allows: {cap}"
        return ""
