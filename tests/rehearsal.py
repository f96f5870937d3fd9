"""A small cluster that carries plans out: the descheduler's own jobs, with a scheduler and controllers played here."""

from copy import deepcopy
from itertools import count

from controllers.descheduler.jobs import checks, manifests
from controllers.descheduler.jobs.arbitration import arbitrate
from controllers.descheduler.jobs.steps import Act, Sight, advance
from controllers.descheduler.planning.draft import Draft
from koord.api import names
from koord.api.meta import to_json
from koord.api.times import format_time
from tests.descheduling import Scene


class Rehearsal(Scene):
    """A replacement uses what the old pod did. `chance` decides in which order things happen."""

    def __init__(self, chance):
        super().__init__()
        self.chance, self.settings, self.systems = chance, None, {}
        self.arrivals = []  # Each is the old pod's name, the new pod's, and its node.
        self._serial, self._budgets, self._chores = count(1), {}, []

    def budget(self, app, unavailable):
        self._budgets[app] = len(self.cluster.of_controller[app]) - unavailable
        self._count_budgets()

    def measure(self, *nodes):
        for node in nodes or self.cluster.hosts:
            self.report(node, system=self.systems.get(node))

    def active(self):
        return [each for each in self.cluster.jobs.values() if each.is_active]

    def start_round(self):
        plan = self.plan(self.settings)
        self.memory = self.memory.after_round(plan.streaks, now=self.now)
        for move in plan.moves:
            raw, name = manifests.job_for(move, self.settings.profiles[0].migration, None), f"j{next(self._serial)}"
            raw["metadata"] |= {"name": name, "uid": name, "creationTimestamp": format_time(self.now)}
            self.put("PodMigrationJob", raw)
        verdicts = list(arbitrate(self.cluster, self._draft(), now=self.now))
        assert [each.status.message for each in verdicts if not each.record] == []
        assert sorted(each.pod.key for each in verdicts) == sorted(each.pod.key for each in plan.moves)
        for job, status, _, record in verdicts:
            self.objects["PodMigrationJob", job.name]["metadata"]["annotations"][names.MIGRATION] = record.encode()
            self._write(job, status)
        self.memory = self.memory.with_jobs(self.cluster.jobs.values(), now=self.now)
        return plan

    def step(self):
        """One job goes a step further, or the cluster does one thing that it has to."""
        self.now += 0.05
        pick = self.chance.choice([*self.active(), *self._chores])
        if callable(pick):
            self._chores.remove(pick)
            pick()
            self._count_budgets()
            return
        held = self.cluster.reservations.get(pick.record.reservation)
        sight = Sight(held, self.cluster.pods.get, lambda pod: checks.obstacle(pick, pod, self._draft()))
        status, act = advance(pick, sight, now=self.now)
        assert status.phase != "Failed", status.message
        self._write(pick, status)
        if act is Act.RESERVE:
            self._reserve(pick)
        elif act is Act.EVICT:
            self._evict(pick)

    def finish(self):
        while self.active():
            self.step()

    def wait(self, seconds):
        self.now += seconds
        self.measure()

    def _draft(self):
        return Draft(self.cluster, self.settings, self.memory, now=self.now)

    def _write(self, job, status):
        if status != job.source.status:
            self.put("PodMigrationJob", self.objects["PodMigrationJob", job.name] | {"status": to_json(status)})

    def _spare(self, app):
        pods = self.cluster.of_controller.get(app, {}).values()
        serving = sum(each.is_ready and not each.is_leaving for each in pods)
        return serving - self._budgets[app]

    def _count_budgets(self):
        for app in self._budgets:
            spec, status = {"selector": {"matchLabels": {"app": app}}}, {"disruptionsAllowed": self._spare(app)}
            metadata = {"name": app, "namespace": "shop"}
            self.put("PodDisruptionBudget", {"metadata": metadata, "spec": spec, "status": status})

    def _reserve(self, job):
        raw = manifests.reservation_for(job, deepcopy(self.objects["Pod", job.record.key]), now=self.now)
        raw["metadata"]["annotations"] = {}
        self.put("Reservation", raw)
        self._chores.append(lambda: self._place(raw, self.cluster.subject_of(job)))

    def _place(self, raw, pod):
        """On the node that it prefers, which must be able to take it."""
        affinity = raw["spec"]["template"]["spec"]["affinity"]["nodeAffinity"]
        [term] = affinity["preferredDuringSchedulingIgnoredDuringExecution"]
        [node] = term["preference"]["matchFields"][0]["values"]
        host, wanted = self.cluster.hosts[node], pod.habits.requests["cpu"]
        held = (each.status for each in self.cluster.reservations.values() if each.status.phase == "Available")
        taken = sum(int(each.allocatable["cpu"][:-1]) for each in held if each.node_name == node)
        taken += sum(each.habits.requests["cpu"] for each in self.cluster.pods_on(node))
        assert taken + wanted <= host.allocatable["cpu"], f"{node} has no room for {pod.name}"
        assert not host.is_cordoned
        assert not pod.habits.constraints.objection(node, host.labels, host.taints)
        status = {"phase": "Available", "nodeName": node, "allocatable": {"cpu": f"{wanted}m"}}
        self.put("Reservation", raw | {"status": status})

    def _evict(self, job):
        pod, raw = self.cluster.subject_of(job), self.objects["Pod", job.record.key]
        assert pod.controller.uid not in self._budgets or self._spare(pod.controller.uid) > 0, "a budget is spent"
        self.put("Pod", raw | {"metadata": raw["metadata"] | {"deletionTimestamp": format_time(self.now)}})
        self._count_budgets()
        self._chores += [lambda: self.drop("Pod", pod.key), lambda: self._replace(job, pod, raw)]

    def _replace(self, job, old, raw):
        held, name = self.objects["Reservation", job.record.reservation], f"{old.controller.name}-{job.name}"
        node, born = held["status"]["nodeName"], {"name": name, "uid": name, "creationTimestamp": format_time(self.now)}
        ready = raw | {"metadata": raw["metadata"] | born, "spec": raw["spec"] | {"nodeName": node}}
        new = self.put("Pod", ready | {"status": {"phase": "Pending"}})
        owners = [{"namespace": new.namespace, "name": name, "uid": name}]
        self.put("Reservation", held | {"status": held["status"] | {"phase": "Succeeded", "currentOwners": owners}})
        self.uses[new.key] = self.uses[old.key]
        self.arrivals.append((old.name, name, node))
        self._chores.append(lambda: self.put("Pod", ready))
