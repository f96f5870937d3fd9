"""The simulated nodes, pods and reports, at the sizes that real ones have."""

import json
import time

from koord.api import names
from koord.api.meta import Json
from koord.api.times import format_time

PODS_FOR_EACH_NODE = 30
NODES_FOR_EACH_WITH_CARDS = 5
NAMESPACE = "default"
_SHAPES = 500  # Pods of this many different workloads.
_TIME = "2030-01-01T00:00:00Z"


def node_name(number: int) -> str:
    return f"node-{number:05}"


def pod_name(node: int, position: int) -> str:
    return f"service-{(node + position * 17) % _SHAPES}-7d9f8c6b5-{node:05}{position:02}"


def node(number: int) -> Json:
    name, capacity = node_name(number), {"cpu": "64", "memory": "256Gi", "pods": "110"}
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": f"z{number % 3}",
    }
    images = [
        {"names": [f"registry.example.com/team/service-{n}@sha256:{n:064}"], "sizeBytes": 10**8} for n in range(40)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": {"node.alpha.kubernetes.io/ttl": "0"}},
        "status": {"capacity": capacity, "allocatable": capacity | {"cpu": "63"}, "images": images},
    }


def topology(number: int) -> Json:
    cpus = [{"id": n, "core": n % 16, "socket": n // 16 % 2, "node": n // 16 % 2} for n in range(64)]
    annotations = {names.CPU_TOPOLOGY: json.dumps({"detail": cpus})}
    return {"metadata": {"name": node_name(number), "annotations": annotations}, "zones": []}


def device(number: int) -> Json:
    resources = {names.GPU_CORE: "100", names.GPU_RATIO: "100", names.GPU_MEMORY: "80Gi"}
    cards = [
        {"type": "gpu", "id": f"GPU-{number:034}-{n}", "minor": n, "health": True, "resources": resources}
        for n in range(8)
    ]
    return {"metadata": {"name": node_name(number)}, "spec": {"devices": cards}}


def pod(node_number: int, position: int) -> Json:
    """One in ten is a batch pod."""
    shape, is_batch = (node_number + position * 17) % _SHAPES, position % 10 == 0
    amounts = {"cpu": f"{500 + shape}m", "memory": f"{1024 + shape}Mi"}
    if is_batch:
        amounts = {"kubernetes.io/batch-cpu": "500", "kubernetes.io/batch-memory": "1Gi"}
    containers = [
        {
            "name": name,
            "image": f"registry.example.com/team/service-{shape}:1.2.3",
            "env": [{"name": f"SETTING_{n}", "value": f"value-{n}-of-{name}"} for n in range(12)],
            "resources": {"requests": amounts, "limits": amounts},
        }
        for name in ("app", "proxy")
    ]
    labels = {"app": f"service-{shape}", "pod-template-hash": "7d9f8c6b5", "team": f"team-{shape % 40}"}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": pod_name(node_number, position),
            "namespace": NAMESPACE,
            "labels": labels | {"koordinator.sh/qosClass": "BE" if is_batch else "LS"},
            "annotations": {"prometheus.io/scrape": "true", "checksum/config": f"{shape:064}"},
        },
        # No kubelet answers for these nodes, and the pods must stay on them all the same.
        "spec": {"nodeName": node_name(node_number), "containers": containers, "tolerations": [{"operator": "Exists"}]},
    }


def as_running(bare: Json, uid: str) -> Json:
    """With what the API server and a kubelet would add, which is most of a pod's size."""
    fields: Json = {f"f:field{n}": {"f:name": {}, "f:value": {}} for n in range(70)}
    kinds = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    statuses = [
        {"name": each["name"], "containerID": f"containerd://{uid:0>64}", "imageID": f"sha256:{0:064}", "ready": True}
        for each in bare["spec"]["containers"]
    ]
    metadata = {"uid": uid, "creationTimestamp": _TIME, "managedFields": [{"manager": "kubelet", "fieldsV1": fields}]}
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": _TIME} for kind in kinds]
    status = {"phase": "Running", "conditions": conditions, "containerStatuses": statuses}
    return bare | {"metadata": bare["metadata"] | metadata, "status": status}


def report(node_number: int, system_millicores: int, drift: int) -> Json:
    """`drift` moves every pod's use a little, as in real reports, without changing their sum."""

    def use(millicores: int, size: int) -> Json:
        return {"resources": {"cpu": f"{millicores}m", "memory": str(size)}}

    pods = [
        {
            "namespace": NAMESPACE,
            "name": pod_name(node_number, position),
            "podUsage": use(
                300 + (drift if position % 10 == 1 else -drift if position % 10 == 2 else 0),
                2**30 + node_number * 31 + position + drift,
            ),
            "priority": "koord-batch" if position % 10 == 0 else "koord-prod",
            "qos": "BE" if position % 10 == 0 else "LS",
        }
        for position in range(PODS_FOR_EACH_NODE)
    ]
    percentiles = [
        {"duration": duration, "usage": dict.fromkeys(("avg", "p50", "p90", "p95", "p99"), use(9000 + drift, 2**35))}
        for duration in ("5m0s", "10m0s", "30m0s")
    ]
    whole = {"nodeUsage": use(9000 + system_millicores, 2**35), "systemUsage": use(system_millicores, 2**31)}
    return {
        "updateTime": format_time(time.time()),
        "nodeMetric": whole | {"aggregatedNodeUsages": percentiles, "aggregatedSystemUsages": percentiles},
        "podsMetric": pods,
    }


def lent_millicores(system_millicores: int) -> int:
    """60% of 64 cores, less the system and 27 services."""
    return 38_400 - system_millicores - 27 * 300
