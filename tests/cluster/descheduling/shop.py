"""A service whose pods hold memory. Nodes share the host's cores, so only memory gives a steady load."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from koord.api import names, quantity
from tests.builders import container, pod_in
from tests.cluster.actions import apply, running_pod
from tests.support import get, kubectl

REPLICAS, HELD_MI = 5, 200
_LABELS = {"app": "web"}
# dd fills its buffer, and keeps it while it waits for a reader.
_SERVE = f"""
    trap exit TERM
    hostname >/tmp/index.html
    httpd -f -p 8080 -h /tmp &
    dd if=/dev/zero bs={HELD_MI}M count=1 | sleep 900 &
    wait $!
"""
_WEB = {
    "name": "web",
    "image": "busybox:1",
    "command": ["sh", "-c", _SERVE],
    "resources": {"requests": {"cpu": "20m", "memory": "32Mi"}},
    "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 10},
    "lifecycle": {"preStop": {"sleep": {"seconds": 8}}},  # For every kube-proxy to hear that the pod is leaving.
}


class Shop:
    def __init__(self, namespace):
        self.namespace = namespace

    def fill(self, node):
        """With an idle pod that requests all the CPU that is left."""
        pods = get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={node}")["items"]
        asked = (each["resources"].get("requests", {}) for pod in pods for each in pod["spec"]["containers"])
        size = quantity.milli(get("node", node)["status"]["allocatable"]["cpu"])
        left = size - sum(quantity.milli(each.get("cpu", "0")) for each in asked)
        filler = container(requests={"cpu": f"{left}m"})
        apply(pod_in(self.namespace, filler, name="filler", nodeName=node))
        running_pod(self.namespace, "--field-selector=metadata.name=filler")

    def make_room(self):
        kubectl("delete", "pod/filler", "--now", "-n", self.namespace)

    def open(self):
        metadata = {"name": "web", "namespace": self.namespace}
        template = {"metadata": {"labels": _LABELS}, "spec": {"schedulerName": names.SCHEDULER, "containers": [_WEB]}}
        deployment = {"replicas": REPLICAS, "selector": {"matchLabels": _LABELS}, "template": template}
        service = {"selector": _LABELS, "ports": [{"port": 8080}]}
        apply(
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        )
        kubectl("rollout", "status", "deployment/web", "--timeout=180s", "-n", self.namespace)

    def places(self):
        """Each pod's node."""
        pods = get("pods", "--selector=app=web", "-n", self.namespace)["items"]
        return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}

    @contextmanager
    def called_from(self, node):
        """On leaving, what it yields has the number of answers from each pod, and the failures."""
        url = f"http://{get('service/web', '-n', self.namespace)['spec']['clusterIP']}:8080/"
        command, calls = ["on-node", node, sys.executable, Path(__file__).with_name("caller.py"), url], {}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
            yield calls
            calls |= json.loads(caller.communicate(timeout=60)[0])
