"""One PodMigrationJob's life, with the test in the place of the API server and the scheduler."""

from functools import partial

from controllers.descheduler.jobs import checks, manifests
from controllers.descheduler.jobs.arbitration import arbitrate
from controllers.descheduler.jobs.steps import Sight, advance
from controllers.descheduler.planning.draft import Draft
from koord.api import names
from koord.api.meta import to_json
from koord.api.times import format_time
from tests.descheduling import Scene, config

JOB = "PodMigrationJob"


class Migration(Scene):
    """Nodes a and b, and on a the pods web-0 to web-3 of one ReplicaSet."""

    def __init__(self):
        super().__init__()
        self.config, self.halt = config(), None
        self.node("a")
        self.node("b")
        self.workload("web", 4)
        for number in range(4):
            self.pod(f"web-{number}", "a", of="web")

    def job(self, name="job", pod="web-0", *, annotations=None, **spec):
        born = {"name": name, "uid": f"uid-of-{name}", "creationTimestamp": format_time(self.now)}
        spec = {"podRef": {"namespace": "shop", "name": pod}, "ttl": "5m"} | spec
        return self.put(JOB, {"metadata": born | {"annotations": annotations or {}}, "spec": spec})

    def edit(self, kind, key, **parts):
        raw = self.objects[kind, key]
        return self.put(kind, raw | {part: raw.get(part, {}) | fields for part, fields in parts.items()})

    def draft(self):
        return self.halt or Draft(self.cluster, self.config, self.memory, now=self.now)

    def arbitrate(self):
        """Each waiting job's new status."""
        verdicts = list(arbitrate(self.cluster, self.draft(), now=self.now))
        for job, status, _, record in verdicts:
            if record:
                options = self.objects[JOB, job.name]["spec"].get("reservationOptions", {})
                spec = {"reservationOptions": options | {"reservationRef": {"name": record.reservation}}}
                self.edit(JOB, job.name, metadata={"annotations": {names.MIGRATION: record.encode()}}, spec=spec)
            self._write(job.name, status)
        return {each.job.name: each.status for each in verdicts}

    def start(self, name="job", *arguments, **spec):
        self.job(name, *arguments, **spec)
        assert self.arbitrate()[name].phase == "Running"
        return self.cluster.jobs[name]

    def step(self, name="job"):
        job, cluster = self.cluster.jobs[name], self.cluster
        obstacle = partial(checks.obstacle, job, draft=self.draft())
        sight = Sight(cluster.reservations.get(job.record.reservation), cluster.pods.get, obstacle)
        step = advance(job, sight, now=self.now)
        self._write(name, step.status)
        return step

    def manifest(self, name="job"):
        job = self.cluster.jobs[name]
        return manifests.reservation_for(job, self.objects["Pod", job.record.key], now=self.now)

    def reserve(self, name="job", **status):
        """By default it is Available on b."""
        raw = self.manifest(name)
        raw["metadata"]["annotations"] = raw["metadata"]["annotations"] or {}
        return self.put("Reservation", raw | {"status": status or {"phase": "Available", "nodeName": "b"}})

    def _write(self, name, status):
        self.put(JOB, self.objects[JOB, name] | {"status": to_json(status)})
