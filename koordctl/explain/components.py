"""What the addon's running components say: their flags, and the agents' reports and accounts."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from koord.admission.mutation import Settings
from koord.api.meta import Json, Kind, Object, Struct, decode
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.nodemetric import Feature, KernelInfo, NodeMetric, NodeMetricStatus
from koord.api.pod import Pod
from koord.kube.client import Client, path_of
from koord.kube.errors import ApiError, KubeError, NotFoundError
from koord.runtime.flags import parse_feature_gates
from koordctl.installed import AGENT, WEBHOOK
from nodeagent.control.account import Account
from nodeagent.options import PORT as AGENT_PORT
from webhook.routes import FEATURE_GATES

_PART_OF = "app.kubernetes.io/part-of=koordinator"
_AGENT_SECONDS = 5.0


class _Container(Struct, frozen=True, kw_only=True):
    args: tuple[str, ...] = ()


class _Spec(Struct, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()


class _OurPod(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Pod", "pods", namespaced=True)

    spec: _Spec = _Spec()


class _AgentStatus(Struct, frozen=True, kw_only=True):
    kernel: KernelInfo | None = None
    features: tuple[Feature, ...] = ()


class _AgentReport(Object, frozen=True, kw_only=True):
    KIND = NodeMetric.KIND

    status: _AgentStatus = _AgentStatus()


def component(client: Client, app: str) -> tuple[str, dict[str, str]]:
    """Its namespace and its flags, if its pods can be seen. Otherwise the defaults."""
    with suppress(ApiError):
        for pod in client.list_all(_OurPod, labels=f"app.kubernetes.io/name={app},{_PART_OF}").items:
            given = (each.partition("=") for container in pod.spec.containers for each in container.args)
            return pod.metadata.namespace, {name: value for name, _, value in given}
    return DEFAULT_NAMESPACE, {}


def settings_of(client: Client) -> Settings:
    namespace, flags = component(client, WEBHOOK)
    given = flags.get("--feature-gates", "").split(",")
    known = [each for each in given if each.partition("=")[0] in (*FEATURE_GATES, "AllAlpha", "AllBeta")]
    return Settings(namespace, parse_feature_gates(",".join(known), FEATURE_GATES), flags.get("--route-pods") == "true")


def account_of(client: Client, pod: Json, addon_namespace: str) -> Account:
    """From the agent on the pod's node, through the API server. What cannot be had is a remark."""
    node, uid = pod["spec"].get("nodeName", ""), pod["metadata"]["uid"]
    if not node:
        return Account()
    try:
        agents = client.list_all(
            Pod, addon_namespace, labels=f"app.kubernetes.io/name={AGENT},{_PART_OF}", fields=f"spec.nodeName={node}"
        )
        if (agent := next((each for each in agents.items if each.status.phase == "Running"), None)) is None:
            return Account(
                remarks=(f"no node agent of {addon_namespace} runs on {node}, so nothing is being enforced",)
            )
        path = path_of(Pod.KIND, agent.metadata.namespace, f"{agent.name}:{AGENT_PORT}", "proxy").replace("%3A", ":")
        return decode(
            replace(client, timeout=_AGENT_SECONDS).send("GET", f"{path}/pods/{quote(uid, safe='')}"), Account
        )
    except NotFoundError:
        return Account(remarks=("the node agent has no cgroup for it",))
    except (KubeError, ValueError) as error:
        return Account(remarks=(f"the node agent cannot be asked what is applied: {error}",))


def agent_reports(client: Client, node_names: list[str]) -> dict[str, NodeMetricStatus]:
    """Of all nodes if none is named, without their figures of use."""
    found = {}
    with suppress(ApiError):
        for fields in [f"metadata.name={name}" for name in node_names] or [""]:
            for each in (item for page in client.pages(_AgentReport, fields=fields) for item in page.items):
                found[each.name] = NodeMetricStatus(kernel=each.status.kernel, features=each.status.features)
    return found
