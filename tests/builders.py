"""Objects with defaults, so that a test shows only what matters to it."""

from pathlib import Path

from koord.api.core import Node
from koord.api.meta import convert
from koord.api.pod import Pod

ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"

QOS = "koordinator.sh/qosClass"
BE = {QOS: "BE"}
BATCH_CPU, BATCH_MEMORY = "kubernetes.io/batch-cpu", "kubernetes.io/batch-memory"
MID_CPU, MID_MEMORY = "kubernetes.io/mid-cpu", "kubernetes.io/mid-memory"
MI, GI = 2**20, 2**30


def batch(cpu=None, memory=None):
    return {name: value for name, value in ((BATCH_CPU, cpu), (BATCH_MEMORY, memory)) if value is not None}


def container(name="app", requests=None, limits=None, *, sidecar=False, **fields):
    resources = {key: value for key, value in (("requests", requests), ("limits", limits)) if value is not None}
    fields |= {"restartPolicy": "Always"} if sidecar else {}
    return {"name": name, "image": "sandbox/busybox:1", "resources": resources, **fields}


def raw_pod(*containers, name="web", labels=None, annotations=None, metadata=None, status=None, **spec):
    metadata = {"name": name, "labels": labels, "annotations": annotations, **(metadata or {})}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {key: value for key, value in metadata.items() if value is not None},
        "spec": {"containers": list(containers or [container()]), **spec},
        **({"status": status} if status else {}),
    }


def pod_in(namespace, *containers, metadata=None, **fields):
    return raw_pod(*containers, metadata={"namespace": namespace, **(metadata or {})}, **fields)


def pod(*containers, uid="uid", metadata=None, **fields):
    metadata = {"namespace": "default", "uid": uid, **(metadata or {})}
    return convert(raw_pod(*containers, metadata=metadata, **fields), Pod)


def raw_profile(name="profile", metadata=None, **spec):
    return {
        "apiVersion": "config.koordinator.sh/v1alpha1",
        "kind": "ClusterColocationProfile",
        "metadata": {"name": name, **(metadata or {})},
        "spec": spec,
    }


def node(capacity=None, allocatable=None, labels=None, annotations=None):
    capacity = capacity or {"cpu": "10", "memory": "100G"}
    metadata = {"name": "node1", "labels": labels or {}, "annotations": annotations or {}}
    return convert(
        {"metadata": metadata, "status": {"capacity": capacity, "allocatable": allocatable or capacity}}, Node
    )
