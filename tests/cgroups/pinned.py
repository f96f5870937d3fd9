"""Pods with CPUs in their annotations, on a test's own cgroups."""

import re
import uuid
from pathlib import Path

from koord.api.cpuset import parse_cpuset
from tests.builders import QOS, container, pod_in


def guaranteed(node, count, qos=None, annotations=None):
    """Gives the cgroups of the pod, its container and its pause container."""
    amounts = {"cpu": f"{count}000m", "memory": "1Gi"}
    app, labels, uid = container(requests=amounts, limits=amounts), {QOS: qos} if qos else None, str(uuid.uuid4())
    return node.add(pod_in("default", app, name=uid, labels=labels, annotations=annotations, metadata={"uid": uid}), "")


def allowed(node, directory):
    """The CPUs that the kernel lets the first process in that cgroup run on."""
    status = Path(f"/proc/{next(node.hierarchy.members(directory))}/status").read_text()
    return parse_cpuset(re.search(r"Cpus_allowed_list:\s*(\S+)", status)[1])
