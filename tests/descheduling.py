"""A cluster for the descheduler's planner, made of the JSON that the API server would send."""

from controllers.descheduler.config.document import Config
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.memory import EMPTY
from controllers.descheduler.planning.round import plan_round
from koord.api import names
from koord.api.meta import convert
from koord.api.times import format_time
from tests.builders import container, pod_in

NOW = 2_000_000_000
# With these, only the plugin decides.
UNLIMITED = {
    "maxMigratingPerNode": 0,
    "objectLimiters": {"workload": {"duration": "0s"}},
    "skipEvictionGates": ["MaxMigratingPerWorkload", "MaxUnavailablePerWorkload", "ExpectedReplicas"],
}
_BALANCE = ("Low", "High", "RemoveDuplicates", "RemovePodsViolatingTopology")


def raw_config(migration=UNLIMITED, top=None, **plugins):
    """Each keyword is a plugin to enable, with its arguments."""
    points = {"deschedule": {"enabled": []}, "balance": {"enabled": []}}
    for name in plugins:
        points["balance" if name.startswith(_BALANCE) else "deschedule"]["enabled"].append({"name": name})
    blocks = [{"name": name, "args": args} for name, args in ({"MigrationController": migration} | plugins).items()]
    return {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerConfiguration",
        "deschedulingInterval": "120s",
        "profiles": [{"name": "main", "plugins": points, "pluginConfig": blocks}],
    } | (top or {})


def config(*arguments, **plugins):
    return Config.of(raw_config(*arguments, **plugins))


class Scene:
    def __init__(self):
        self.cluster, self.memory, self.now = Cluster(), EMPTY, NOW
        self.objects, self.uses, self._digests = {}, {}, {}
        self._feeds = {each.kind.KIND.name: each for each in self.cluster.feeds()}

    def put(self, kind, raw):
        """As a watch would."""
        feed = self._feeds[kind]
        found = convert(raw, feed.kind)
        old, self.objects[kind, found.key] = self._digests.get((kind, found.key)), raw
        new = self._digests[kind, found.key] = feed.digest(found, old)
        feed.see(old, new)
        return new

    def drop(self, kind, key):
        del self.objects[kind, key]
        self._feeds[kind].see(self._digests.pop((kind, key)), None)

    def node(self, name, *, cpu=10, labels=None, ready=True, more=None, **spec):
        """It has 100Gi and room for 100 pods."""
        metadata = {"name": name, "uid": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        size = {"cpu": str(cpu), "memory": "100Gi", "pods": "100", **(more or {})}
        status = {"allocatable": size, "conditions": [{"type": "Ready", "status": str(ready)}]}
        return self.put("Node", {"metadata": metadata, "spec": spec, "status": status})

    def workload(self, name, replicas, kind="ReplicaSet", namespace="shop"):
        self.put(
            kind, {"metadata": {"name": name, "namespace": namespace, "uid": name}, "spec": {"replicas": replicas}}
        )

    def pod(self, name, node, *, of=None, use=None, requests=None, age=3600, ready=True, **fields):
        """`of` is its ReplicaSet: by default one of its own, and none if it is empty. `use` is as {"cpu": "2"}."""
        namespace, of = fields.pop("namespace", "shop"), name if of is None else of
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": of, "uid": of, "controller": True}
        born = {"uid": name, "creationTimestamp": format_time(self.now - age), "ownerReferences": [owner] * bool(of)}
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        usual = {"schedulerName": names.SCHEDULER, "labels": {"app": of or name}, "nodeName": node}
        merged = {"metadata": born | fields.pop("metadata", {}), "status": status | fields.pop("status", {})}
        app = container(requests={"cpu": "100m"} if requests is None else requests)
        self.uses[f"{namespace}/{name}"] = use
        return self.put("Pod", pod_in(namespace, app, name=name, **usual | fields | merged))

    def report(self, *nodes, system=None, age=0):
        """Of all nodes, if none is named."""
        for node in nodes or list(self.cluster.hosts):
            pods = [
                {"namespace": each.namespace, "name": each.name, "podUsage": {"resources": self.uses[each.key]}}
                for each in self.cluster.pods_on(node)
                if self.uses.get(each.key)
            ]
            use = {"nodeUsage": {"resources": {"cpu": "1"}}, "systemUsage": {"resources": system or {}}}
            status = {"updateTime": format_time(self.now - age), "nodeMetric": use, "podsMetric": pods}
            self.put("NodeMetric", {"metadata": {"name": node}, "status": status})

    def plan(self, settings, **options):
        return plan_round(self.cluster, settings, self.memory, now=self.now, **options)


def moves(plan):
    return {each.pod.name: each.target for each in plan.moves}


def stays(plan):
    return {each.pod.name: each.reason for each in plan.stays}
