"""The configuration with every feature on, and the workloads that stay throughout.

Two CPUs cannot be fought over, so beside the real nodes there is a made-up one, with 24 CPUs and eight cards.
"""

import json

from controllers.descheduler.config.document import KEY, NAME
from koord.api import names
from tests.builders import BE, MI, QOS, batch, container, pod_in, raw_profile
from tests.cards import entry, raw_device
from tests.cluster.actions import OURS
from tests.cluster.cgroup_state import cgroups, disk

REAL = {"kubernetes.io/os": "linux"}
REPLICAS = 3
# The fewest replicas that an eviction may leave serving. For `api` only maxUnavailablePerWorkload says so.
FLOORS = {"web": 2, "api": 2, "guarded": 2}
MOST_MOVES = {"cluster": 2, "node": 1, "workload": 1}
SECONDS_BETWEEN_MOVES = 8
LIVE_MILLICORES = 300
CARDS_OF_NODE2 = 2
OPTED_IN = {names.EVICTION_ENABLED: "true"}
TRANSLATED = {"translate": "true"}
IDLE = ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]

_COLOCATION = {
    "enable": True,
    "metricReportIntervalSeconds": 5,
    "metricAggregateDurationSeconds": 10,
    "cpuReclaimThresholdPercent": 200,  # The nodes share the host's cores, which other work may fill.
    "batchCPUThresholdPercent": 50,
    "midUnallocatedPercent": 50,
    "midCPUThresholdPercent": 10,
}
_THRESHOLDS = {
    "enable": True,
    "cpuSuppressPolicy": "cpuset",
    "memoryEvictThresholdPercent": 50,
    "cpuEvictBESatisfactionLowerPercent": 30,
    "cpuEvictBESatisfactionUpperPercent": 60,
    "cpuEvictThresholdPercent": 90,
    "evictEnabledPriorityThreshold": 5999,
    "memoryAllocatableEvictThresholdPercent": 110,
    "cpuAllocatableEvictThresholdPercent": 110,
    "allocatableEvictPriorityThreshold": 5999,
}


def _object(api_version, kind, name, namespace=None, **parts):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}


def slo_config():
    blocks = [{"type": "device", "name": disk()[0], "ioCfg": {"readBPS": 300 * MI, "writeIOPS": 20_000}}]
    classes = {
        "lsClass": {"cpuQOS": {"enable": True}, "memoryQOS": {"enable": True, "lowLimitPercent": 50}},
        "beClass": {
            "cpuQOS": {"enable": True, "schedIdle": 1},
            "memoryQOS": {"enable": True},
            "blkioQOS": {"enable": True, "blocks": blocks},
        },
    }
    adaptive = {"name": "adaptive", "nodeSelector": {"matchLabels": on("node2")}, "cpuSuppressPolicy": "adaptive"}
    keys = {
        "colocation": _COLOCATION,
        "resource-threshold": {"clusterStrategy": _THRESHOLDS, "nodeStrategies": [adaptive]},
        "resource-qos": {"clusterStrategy": classes},
        "cpu-burst": {"clusterStrategy": {"policy": "auto"}},
    }
    data = {f"{key}-config": json.dumps(value) for key, value in keys.items()}
    return _object("v1", "ConfigMap", "slo-controller-config", OURS, data=data)


def descheduler_config(namespace, *, restless):
    """A `restless` one moves pods for their age alone, and so never comes to rest."""
    arguments = {
        "LowNodeLoad": {
            "highThresholds": {"memory": 50},
            "lowThresholds": {"memory": 45},
            "anomalyCondition": {"consecutiveAbnormalities": 1},
        },
        "PodLifeTime": {"maxPodLifeTimeSeconds": 90, "labelSelector": {"matchLabels": {"app": "api"}}},
        "MigrationController": {
            "namespaces": {"include": [namespace]},
            "labelSelector": {"matchLabels": {QOS: "LS"}},
            "maxMigratingGlobally": MOST_MOVES["cluster"],
            "maxMigratingPerNode": MOST_MOVES["node"],
            "maxMigratingPerWorkload": MOST_MOVES["workload"],
            "maxUnavailablePerWorkload": REPLICAS - FLOORS["api"],
            "objectLimiters": {"workload": {"duration": f"{SECONDS_BETWEEN_MOVES}s"}},
        },
    }
    plugins = {"balance": {"enabled": [{"name": "LowNodeLoad"}]}}
    plugins |= {"deschedule": {"enabled": [{"name": "PodLifeTime"}]}} if restless else {}
    given = [{"name": name, "args": each} for name, each in arguments.items() if restless or name != "PodLifeTime"]
    document = {
        "apiVersion": "descheduler/v1alpha2",
        "kind": "DeschedulerConfiguration",
        "deschedulingInterval": "10s",
        "profiles": [{"name": "soak", "plugins": plugins, "pluginConfig": given}],
    }
    return _object("v1", "ConfigMap", NAME, OURS, data={KEY: json.dumps(document)})


def on(node):
    return {"kubernetes.io/hostname": node}


def pod(namespace, app, limits=None, requests=None, *, labels=None, command=IDLE, **spec):
    spec = {"schedulerName": names.SCHEDULER, "nodeSelector": REAL, "terminationGracePeriodSeconds": 2} | spec
    work = container(limits=limits, requests=requests, command=command)
    metadata = {"name": None, "generateName": f"{app}-"}
    labels = {"app": app} | (labels or {})
    return pod_in(namespace, work, metadata=metadata, labels=labels, automountServiceAccountToken=False, **spec)


def _deployment(template):
    labels, namespace = (template["metadata"][each] for each in ("labels", "namespace"))
    spec = {
        "replicas": REPLICAS,
        "selector": {"matchLabels": {"app": labels["app"]}},
        "template": {"metadata": {"labels": labels}, "spec": template["spec"]},
    }
    return _object("apps/v1", "Deployment", labels["app"], namespace, spec=spec)


def _budget(namespace, app):
    spec = {"minAvailable": FLOORS[app], "selector": {"matchLabels": {"app": app}}}
    return _object("policy/v1", "PodDisruptionBudget", app, namespace, spec=spec)


def standing(namespace):
    """The services have opted in to eviction, so that only their priority spares them."""
    service = {"labels": {QOS: "LS"} | OPTED_IN, "priorityClassName": "koord-prod"}
    size = ({"cpu": "100m", "memory": "64Mi"}, {"cpu": "20m", "memory": "32Mi"})
    lowly = {"priorityClassName": "koord-batch"}
    guarded = {"labels": BE | OPTED_IN, "nodeSelector": on("node2")} | lowly
    change = {"name": "web", "containers": [{"name": "app", "cpu": f"{LIVE_MILLICORES}m", "memory": "96Mi"}]}
    advice = {"controllerKind": ["Deployment"], "enabledNamespaces": [namespace]}
    return [
        # A pod that the webhook misses is then an ordinary one, which no evictor may take.
        raw_profile(namespace, selector={"matchLabels": TRANSLATED}, qosClass="BE", labels=OPTED_IN, **lowly),
        # The agent leaves a Device alone whose cards are another exporter's.
        raw_device([entry("gpu", minor, id=f"made-up-{minor}") for minor in range(CARDS_OF_NODE2)], "node2"),
        *(_deployment(pod(namespace, app, *size, **service)) for app in ("web", "api")),
        _deployment(pod(namespace, "guarded", batch("20", "32Mi"), **guarded)),
        *(_budget(namespace, app) for app in ("web", "guarded")),
        cgroups(namespace, "more", deployment=change),
        _object("autoscaling.alibabacloud.com/v1alpha1", "RecommendationProfile", namespace, spec=advice),
    ]
