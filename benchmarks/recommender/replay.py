"""A replayed cluster in which every pod has one container and a Deployment of its own, with 14 days of history.

python -m benchmarks.recommender.replay PORT CONTAINERS
"""

import itertools
import math
import sys
import threading
import time
from random import Random

import msgspec

from benchmarks.manager import cluster, replay
from controllers.recommender import checkpoint
from controllers.recommender.facts import Published
from controllers.recommender.history import DAY, KEPT_DAYS
from controllers.recommender.policy import Advisor
from controllers.recommender.status import Verdict
from controllers.recommender.store import LABELS
from koord.api.meta import Json, to_json

REPORT_SECONDS = 60
# This one's advice is out of date at every look. On the public trace, one look in 22 finds it so.
_EVERY_STALE = 10
_HASH = "7d9f8c6b5"


def _name(number: int) -> str:
    return f"service-{number}"


def _past() -> tuple[str, Json]:
    """A checkpoint of use that ranges from a tenth of a core to four, and the status that goes with it."""
    advisor, chance, now = Advisor(), Random(0), time.time()
    history = advisor.new_history()
    for at in range(int(now) - KEPT_DAYS * DAY, int(now), 300):
        history.add(100 * 40 ** chance.random(), 2**31, at=at, seconds=300)
    status = Verdict({"app": advisor.advise(history)}).status_for(Published("", "", "", is_ack=True), now=now)
    return checkpoint.encode({"app": history}, selector="", imported=""), to_json(status)


class Store(replay.Store):
    def __init__(self, containers: int) -> None:
        self.nodes = math.ceil(containers / cluster.PODS_FOR_EACH_NODE)
        super().__init__(self.nodes)
        self.pods = containers
        data, status = _past()
        spec = {"controllerKind": ["Deployment"], "enabledNamespaces": [cluster.NAMESPACE]}
        self.put("recommendationprofiles", {"metadata": {"name": "all"}, "spec": spec}, "ADDED")
        for number in range(containers):
            name, pod = _name(number), self.pod(number)
            template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
            self.put("deployments", {"metadata": self._metadata(name), "spec": {"template": template}}, "ADDED")
            ours = self._metadata(f"uid-{name}") | {"labels": LABELS}
            self.put("recommendationcheckpoints", {"metadata": ours, "data": data}, "ADDED")
            advised = {"metadata": ours, "spec": {"workloadRef": {"kind": "Deployment", "name": name}}}
            self.put("recommendations", advised | {"status": status if number % _EVERY_STALE else {}}, "ADDED")

    @staticmethod
    def _metadata(name: str) -> Json:
        return {"name": name, "namespace": cluster.NAMESPACE}

    def pod(self, number: int, generation: int = 0) -> Json:
        pod, name = super().pod(number, generation), _name(number)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-{_HASH}", "controller": True}
        pod["metadata"] |= {"name": f"{name}-{_HASH}-bcdfg", "ownerReferences": [owner]}
        pod["metadata"]["labels"]["app"] = name
        del pod["spec"]["containers"][1:], pod["status"]["containerStatuses"][1:]
        return pod

    def keep_reporting(self) -> None:
        started, chance = time.monotonic(), Random(1)
        for step in itertools.count():
            time.sleep(max(0.0, started + step * REPORT_SECONDS / self.nodes - time.monotonic()))
            node = step % self.nodes
            status = cluster.report(node, 2000, 0)
            for number, each in enumerate(status["podsMetric"], node * cluster.PODS_FOR_EACH_NODE):
                usage = {"cpu": f"{100 * 40 ** chance.random():.0f}m", "memory": str(2**30 + step + number)}
                each |= {"name": f"{_name(number)}-{_HASH}-bcdfg", "containers": [{"name": "app", "usage": usage}]}
            with self.changed:
                stored = msgspec.json.decode(self.objects["nodemetrics"][cluster.node_name(node)])
                self.put("nodemetrics", stored | {"status": status}, "MODIFIED")


class Handler(replay.Handler):
    def do_PATCH(self) -> None:  # noqa: N802
        plural, name, _ = self._target()
        if plural != "recommendations":
            super().do_PATCH()
            return
        (operation,) = msgspec.json.decode(self.rfile.read(int(self.headers["Content-Length"])))
        status, stored = operation["value"], msgspec.json.decode(self.store.objects[plural][name])
        if int(name.rpartition("-")[2]) % _EVERY_STALE == 0:
            status["recommendResources"]["containerRecommendations"][0]["target"]["cpu"] = "1m"
        self._answer(self.store.put(plural, stored | {"status": status}, "MODIFIED"))

    def _target(self) -> tuple[str, str, dict[str, str]]:
        plural, name, query = super()._target()
        is_other = "metrics.k8s.io" in self.path or ("/analysis." in self.path and plural == "recommendations")
        return "none" if is_other else plural, name, query


if __name__ == "__main__":
    store = Store(int(sys.argv[2]))
    threading.Thread(target=store.keep_reporting, daemon=True).start()
    replay.serve(Handler, store, int(sys.argv[1]))
