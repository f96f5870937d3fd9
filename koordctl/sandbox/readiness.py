"""What the sandbox waits for. Each function returns what is still missing, or nothing."""

from koord.api.meta import Json
from koord.api.nodemetric import NodeMetric
from koord.api.profile import ClusterColocationProfile
from koord.kube.client import Client
from koord.kube.errors import ApiError
from koordctl.sandbox.control_plane import ControlPlane


def nodes(cluster: ControlPlane, names: list[str]) -> str:
    ready = {
        node["metadata"]["name"]
        for node in cluster.get("/api/v1/nodes")["items"]
        if not node["spec"].get("taints")
        and any((each["type"], each["status"]) == ("Ready", "True") for each in node["status"].get("conditions", ()))
    }
    return ", ".join(f"{name} is not ready" for name in names if name not in ready)


def default_account(cluster: ControlPlane) -> bool:
    """No pod is admitted before the controller manager has made it."""
    return not cluster.get("/api/v1/namespaces/default/serviceaccounts/default")


def workloads(cluster: ControlPlane, objects: list[Json]) -> str:
    for each in (each for each in objects if each["kind"] in ("Deployment", "DaemonSet")):
        name, namespace = each["metadata"]["name"], each["metadata"]["namespace"]
        live = cluster.get(f"/apis/apps/v1/namespaces/{namespace}/{each['kind'].lower()}s/{name}")
        status = live["status"]
        ready = status.get("readyReplicas", status.get("numberReady", 0))
        wanted = live["spec"].get("replicas", status.get("desiredNumberScheduled"))
        if not status.get("observedGeneration") or ready < wanted:
            return f"{name} has {ready} of {wanted} pods ready{_stuck_container(cluster, namespace, name)}"
    return ""


def _stuck_container(cluster: ControlPlane, namespace: str, workload: str) -> str:
    for pod in cluster.get(f"/api/v1/namespaces/{namespace}/pods")["items"]:
        for status in (
            pod["status"].get("containerStatuses", ()) if pod["metadata"]["name"].startswith(workload) else ()
        ):
            if waiting := status["state"].get("waiting"):
                last_words = status["lastState"].get("terminated", {}).get("message") or waiting.get("message", "")
                return f" ({waiting.get('reason')}: {last_words.strip()[-300:]})"
    return ""


def webhook(cluster: ControlPlane) -> str:
    """Webhooks fail open, so only a refusal proves that the API server reaches and trusts ours."""
    probe = {"metadata": {"name": "sandbox-probe"}, "spec": {"probability": "not a percentage"}}
    try:
        Client(cluster.client.transport, dry_run=True).create(ClusterColocationProfile, probe)
    except ApiError as error:
        return "" if "denied the request" in str(error) else str(error)
    return "the API server cannot call the webhook"


def reports(cluster: ControlPlane, names: list[str]) -> str:
    reported = {each.name for each in cluster.client.list_all(NodeMetric).items if each.status.update_time}
    return ", ".join(f"{name} has not reported its use" for name in names if name not in reported)
