"""The cluster as it will be once the moves under way, and those planned so far, are made."""

from functools import cached_property

from controllers.descheduler.config.document import LOW_NODE_LOAD, Config, Profile
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.jobs import Job, Phase
from controllers.descheduler.facts.memory import REST_SECONDS, Memory
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.budgets import Budgets
from controllers.descheduler.planning.census import Census
from controllers.descheduler.planning.limits import Limits
from controllers.descheduler.planning.load import LoadMeter, Use, vector_of
from controllers.descheduler.planning.places import Places
from koord.api.amounts import ZERO
from koord.api.selector import meets


class Draft:
    def __init__(self, cluster: Cluster, config: Config, memory: Memory, *, now: float) -> None:
        self.cluster, self.config, self.memory, self.now = cluster, config, memory, now
        self.limits, self.budgets = Limits(cluster, memory, now=now), Budgets(cluster)
        self.census, self.use = Census(cluster), Use(cluster)
        self.job_of = {each.pod_key: each for each in cluster.jobs.values() if each.is_open}
        # Those whose pod is there still, and has no successor.
        self._under_way = {
            job.name: (job, pod)
            for job in cluster.jobs.values()
            if job.is_active and (pod := cluster.subject_of(job)) and self._successor(job) is None
        }
        reserved = (job.record.reservation for job, _ in self._under_way.values())
        self.places = Places(cluster, self.census, counted=reserved)
        self._destinations = {name: self.destination(job) for name, (job, _) in self._under_way.items()}
        for name, (_, pod) in self._under_way.items():
            self._enter(pod, self._destinations[name])

    def has(self, job: Job) -> bool:
        """Whether it has the job's pod where that is now known to be going."""
        return self._destinations.get(job.name) == self.destination(job)

    def is_between_nodes(self, job: Job) -> bool:
        """Whether its pod has left and has no successor on a node yet, so that no tally has either."""
        pod = self.cluster.subject_of(job)
        return job.is_active and (pod is None or pod.is_leaving) and self._successor(job) is None

    def hosts_of(self, profile: Profile) -> list[Host]:
        selectors = filter(None, (self.config.top.node_selector, profile.node_selector))
        tests = [test for each in selectors for test in each.requirements()]
        hosts = self.cluster.hosts
        return [hosts[each] for each in sorted(hosts) if hosts[each].is_ready and meets(hosts[each].labels, tests)]

    def destination(self, job: Job) -> str:
        reservation = self.cluster.reservations.get(job.record.reservation)
        return (reservation.status.node_name if reservation else "") or job.record.target

    @cached_property
    def loads(self) -> dict[str, LoadMeter]:
        """For each profile that has LowNodeLoad. Every plugin's targets are held to these."""
        meters = {
            profile.name: LoadMeter(self.cluster, self.use, plugin.args, self.hosts_of(profile), now=self.now)
            for profile in self.config.profiles
            for plugin in profile.plugins
            if plugin.name == LOW_NODE_LOAD
        }
        for meter in meters.values():
            for job in self.cluster.jobs.values():
                self._expect(job, meter)
            meter.begin()
        return meters

    def move(self, pod: Resident, target: str, profile: Profile) -> dict[str, float]:
        """Returns the turns that it takes."""
        for meter in self.loads.values():
            meter.shift(pod, target)
        self._enter(pod, target)
        return self.limits.admit(pod, profile.migration)

    def _enter(self, pod: Resident, target: str) -> None:
        self.census.move(pod, target)
        self.places.arrive(pod, target)
        self.budgets.spend(pod)

    def _successor(self, job: Job) -> Resident | None:
        reservation, named = self.cluster.reservations.get(job.record.reservation), job.source.status.pod_ref
        owners = reservation.status.current_owners if reservation and job.record.makes_reservation else ()
        found = (self.cluster.pods.get(f"{each.namespace}/{each.name}") for each in ([named] if named else owners))
        return next((each for each in found if each and each.node and each.uid != job.record.pod), None)

    def _expect(self, job: Job, meter: LoadMeter) -> None:
        """A pod that has just started uses less than it will, so for a while it counts as the old one did."""
        record = job.record
        is_recent = job.was_admitted and job.phase == Phase.SUCCEEDED and self.now < record.at + 2 * REST_SECONDS
        if not (job.is_active or is_recent) or not record.node:
            return
        successor = self._successor(job)
        if pod := self.cluster.subject_of(job):
            meter.shift(pod, "")
        if successor:
            more = record.use - self.use.of(successor)
            if meter.is_counted(successor):  # Or else the old pod is a better guess than its siblings.
                more = more.at_least(ZERO)
            meter.expect(successor.node, vector_of(more, is_prod=record.is_prod, pods=0))
        elif job.is_active:
            use = record.use.at_least(self.use.of(pod)) if pod else record.use
            meter.expect(self.destination(job), vector_of(use, is_prod=record.is_prod))
