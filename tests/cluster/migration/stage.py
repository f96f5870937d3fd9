"""Workloads, budgets and jobs on made-up nodes, with a thread that does what their kubelets would."""

import json
import threading
import time
from contextlib import suppress

from controllers.descheduler.config import document
from koord.api import names
from koord.api.core import ConfigMap, Event, Node
from koord.api.migration import PodMigrationJob
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.client import path_of
from koord.kube.errors import ApiError, NotFoundError
from tests.builders import container
from tests.cluster.actions import OURS
from tests.cluster.migration.observer import Observer, app, is_leaving, is_serving, phase, uid
from tests.cluster.placement.world import World, moment
from tests.descheduling import UNLIMITED, raw_config
from tests.support import eventually

DIRECTLY, RESERVING = "EvictDirectly", "ReservationFirst"
_MERGE = {"Content-Type": "application/merge-patch+json"}
_DELAY_SECONDS, _HEARTBEAT_SECONDS = 0.3, 10
_KINDS = ("apps/v1/deployments", "apps/v1/replicasets", "apps/v1/statefulsets", "policy/v1/poddisruptionbudgets")


def limited(**limits):
    """MigrationController's arguments, with no limit but these."""
    gates = [each for each in UNLIMITED["skipEvictionGates"] if f"m{each[1:]}" not in limits]
    return UNLIMITED | {"skipEvictionGates": gates} | limits


class Stage:
    def __init__(self, client, namespaces):
        self.client, self.observer, self.namespaces = client, Observer(client, namespaces), namespaces
        self.world, self._stop = World(client, namespaces[0]), threading.Event()
        self.nodes = [self.world.node(f"node{number}", cpu=100) for number in range(3)]
        self._kubelet = threading.Thread(target=self._run_pods, daemon=True)
        self._kubelet.start()

    def close(self):
        self._stop.set()
        self._kubelet.join()
        self.world.delete(Node)

    def clear(self):
        for kind in (PodMigrationJob, Reservation):
            self.world.delete(kind)
        for namespace in self.namespaces:
            for group, _, plural in (each.rpartition("/") for each in _KINDS):
                self.client.send("DELETE", f"/apis/{group}/namespaces/{namespace}/{plural}")
            self.client.send("DELETE", path_of(Pod.KIND, namespace), {"gracePeriodSeconds": "0"})
        for namespace in (OURS, "kube-system"):
            self.unconfigure(namespace)
        eventually(lambda: not (self.pods() or self.observer.jobs))
        self.observer.forget()

    def _run_pods(self):
        """A pod takes a moment to start and to end."""
        due, beat_at = {}, 0.0
        while not self._stop.wait(0.05):
            now = time.monotonic()
            if now > beat_at + _HEARTBEAT_SECONDS:
                beat_at = now
                for node in self.nodes:
                    ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": moment(0)}
                    self.world.patch(Node, node, {"status": {"conditions": [ready]}}, "status")
                    self.world.report(node, "0")
            for pod in (each for each in self.pods() if each["spec"].get("nodeName") and not is_serving(each)):
                if now >= due.setdefault(key := (uid(pod), is_leaving(pod)), now + _DELAY_SECONDS):
                    due[key] = now + 1
                    with suppress(ApiError):
                        self.remove(pod) if is_leaving(pod) else self._make_ready(pod)

    def _make_ready(self, pod):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        patch = {"metadata": {"uid": uid(pod)}, "status": status}
        self.client.send("PATCH", f"{_path(pod)}/status", body=patch, headers=_MERGE)

    def remove(self, pod):
        self.client.send("DELETE", _path(pod), body={"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}})

    def pods(self, name=None):
        pods = list(self.observer.pods.values())
        return sorted((each for each in pods if name in (None, app(each))), key=lambda each: each["metadata"]["name"])

    def serving(self, name, count):
        return eventually(lambda: len(pods := self.pods(name)) == count and all(map(is_serving, pods)) and pods)

    def workload(self, name, replicas, kind="Deployment", *, namespace=None, **placement):
        """Its pods, once all are ready."""
        pod = {"schedulerName": names.SCHEDULER, "containers": [container(requests={"cpu": "100m"})], **placement}
        template = {"metadata": {"labels": {"app": name}}, "spec": pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
        spec |= {"podManagementPolicy": "Parallel"} if kind == "StatefulSet" else {}
        path = f"/apis/apps/v1/namespaces/{namespace or self.namespaces[0]}/{kind.lower()}s"
        self.world.post(path, {"metadata": {"name": name}, "spec": spec})
        pods = self.serving(name, replicas)
        if kind == "StatefulSet":  # A job of the same second could not tell its pod from a replacement.
            eventually(lambda: moment(0) > max(each["metadata"]["creationTimestamp"] for each in pods))
        return pods

    def budget(self, name, unavailable):
        path = f"/apis/policy/v1/namespaces/{self.namespaces[0]}/poddisruptionbudgets"
        spec = {"selector": {"matchLabels": {"app": name}}, "maxUnavailable": unavailable}
        with suppress(NotFoundError):
            self.client.send("DELETE", f"{path}/{name}")
        self.world.post(path, {"metadata": {"name": name}, "spec": spec})
        eventually(lambda: json.loads(self.client.send("GET", f"{path}/{name}"))["status"]["expectedPods"])

    def configure(self, migration=UNLIMITED, *, namespace=OURS, text=None, **more):
        """`more` is as for raw_config."""
        metadata = {"name": document.NAME, "namespace": namespace}
        body = {"metadata": metadata, "data": {document.KEY: text or json.dumps(raw_config(migration, **more))}}
        try:
            self.client.send("PUT", path_of(ConfigMap.KIND, namespace, document.NAME), body=body)
        except NotFoundError:
            self.client.create(ConfigMap, body)

    def unconfigure(self, namespace=OURS):
        with suppress(NotFoundError):
            self.client.send("DELETE", path_of(ConfigMap.KIND, namespace, document.NAME))

    def job(self, pod, mode=DIRECTLY, *, labels=None, **spec):
        """Like a user's, it names no UID."""
        named = {key: pod["metadata"][key] for key in ("namespace", "name")}
        body = {"metadata": {"generateName": "move-", "labels": labels}, "spec": {"podRef": named, "mode": mode} | spec}
        return self.client.create(PodMigrationJob, body)

    def change(self, job, patch, subresource=""):
        self.client.patch(job, patch, subresource=subresource)

    def status(self, job):
        return self.observer.jobs.get(job.metadata.uid, {}).get("status", {})

    def reaches(self, job, wanted, reason=""):
        def reached():
            status = self.status(job)
            assert (status.get("phase"), status.get("reason", "")) == (wanted, reason), status
            return status

        return eventually(reached)

    def have_ended(self, jobs):
        return all(phase(self.observer.jobs.get(each.metadata.uid, {})) in ("Succeeded", "Failed") for each in jobs)

    def all_succeed(self, jobs):
        with suppress(AssertionError):
            eventually(lambda: self.have_ended(jobs), 120)
        assert [each for each in map(self.status, jobs) if each.get("phase") != "Succeeded"] == []

    def reservations(self):
        return list(self.client.each_whole(Reservation.KIND))

    def events(self, reason, text=""):
        found = self.client.each_whole(Event.KIND, fields=f"reason={reason}")
        return [each for each in found if text in each["message"]]


def _path(pod):
    return path_of(Pod.KIND, pod["metadata"]["namespace"], pod["metadata"]["name"])
