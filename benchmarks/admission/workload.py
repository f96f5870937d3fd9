"""The profiles and pods. Every pod matches one profile, which uses most fields, and is translated."""

import msgspec

from koord.api.meta import Json

POD_BYTES = 5 * 1024
TEAMS = 100  # That have pods.


def profile(team: int) -> Json:
    return {
        "apiVersion": "config.koordinator.sh/v1alpha1",
        "kind": "ClusterColocationProfile",
        "metadata": {"name": f"team-{team}"},
        "spec": {
            "namespaceSelector": {"matchLabels": {"colocation": "true"}},
            "selector": {"matchLabels": {"team": f"team-{team}", "tier": "batch"}},
            "qosClass": "BE",
            "priorityClassName": "koord-batch",
            "koordinatorPriority": 1000,
            "schedulerName": "koord-scheduler",
            "labels": {"mutated": "true"},
            "annotations": {"owner": f"team-{team}"},
            "patch": {"spec": {"terminationGracePeriodSeconds": 3}},
        },
    }


def pod(number: int, namespace: str) -> Json:
    def container(name: str) -> Json:
        amounts = {"cpu": f"{100 + number % 900}m", "memory": f"{64 + number % 512}Mi"}
        return {
            "name": name,
            "image": f"registry.example.com/{name}:1.2.3",
            "command": ["/bin/serve", "--port=8080"],
            "env": [],
            "ports": [{"containerPort": 8080, "protocol": "TCP"}],
            "resources": {"requests": amounts, "limits": amounts},
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }

    labels = {"app": f"job-{number}", "team": f"team-{number % TEAMS}", "tier": "batch", "version": "v1"}
    containers = [container("work"), container("proxy")]
    result = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"generateName": "job-", "namespace": namespace, "labels": labels, "annotations": {"note": "a"}},
        # No scheduler has either name here, so the pods cost nothing once they are stored.
        "spec": {"containers": containers, "volumes": [{"name": "data", "emptyDir": {}}], "schedulerName": "nobody"},
    }
    while len(msgspec.json.encode(result)) < POD_BYTES:
        for each in containers:
            each["env"].append({"name": f"SETTING_{len(each['env'])}", "value": f"value-of-pod-{number}-" + "x" * 16})
    return result


def review(number: int, namespace: str) -> bytes:
    kind, resource = {"group": "", "version": "v1", "kind": "Pod"}, {"group": "", "version": "v1", "resource": "pods"}
    request = {
        "uid": f"00000000-0000-0000-0000-{number:012}",
        "kind": kind,
        "resource": resource,
        "requestKind": kind,
        "requestResource": resource,
        "namespace": namespace,
        "operation": "CREATE",
        "userInfo": {
            "username": "system:serviceaccount:kube-system:job-controller",
            "groups": ["system:authenticated"],
        },
        "object": pod(number, namespace),
        "oldObject": None,
        "dryRun": False,
    }
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
