import json
from contextlib import nullcontext, suppress

import pytest
import urllib3

from koord.api.device import Device
from koord.api.meta import ObjectMeta, convert
from koord.api.nodemetric import NodeMetric
from koord.api.pod import Pod
from koord.api.topology import NodeResourceTopology
from koord.kube.client import Client
from koord.kube.errors import ApiError, ConflictError
from koord.kube.transport import Transport
from koordctl.sandbox.node import node_ip
from tests.cluster.actions import OURS, our_pods
from tests.support import kubectl


@pytest.mark.parametrize(
    ("account", "action"),
    [
        ("koordlet", "get nodes --subresource=proxy"),
        ("koordlet", "patch nodes --subresource=status"),
        ("koordlet", "patch pods"),
        ("koordlet", "delete pods"),
        ("koordlet", f"get secrets -n {OURS}"),
        ("koordlet", "list cgroups"),  # Until liveChanges is set.
        ("koordlet", "patch cgroups --subresource=status"),
        ("koordlet", "delete devices"),
        ("koord-manager", "patch devices"),
        ("koord-manager", "patch noderesourcetopologies"),
        ("koord-manager", "get configmaps -n kube-system"),
        ("koord-manager", "patch configmaps -n kube-system"),
        ("koord-manager", "update configmaps -n kube-system"),
        ("koord-manager", "create cgroups"),
        ("koord-manager", "patch cgroups"),
        ("koord-manager", "patch nodes"),
        ("koord-manager", "patch pods"),
        ("koord-webhook", f"get configmaps/slo-controller-config -n {OURS}"),
        ("koord-manager", "list configmaps -n kube-system"),
        ("koord-manager", f"get secrets/koordinator-webhook-certs -n {OURS}"),
        ("koord-webhook", f"list secrets -n {OURS}"),
        ("koord-webhook", "patch mutatingwebhookconfigurations/another"),
        ("koord-webhook", "list pods"),
        ("koord-webhook", "patch reservations"),
        ("koord-scheduler", "create pods -n default"),
        ("koord-scheduler", "create reservations"),
        ("koord-scheduler", "patch reservations"),  # Until scheduler.placeholders is set.
    ],
)
def test_components_lack_what_they_do_not_need(account, action):
    done = kubectl("auth", "can-i", *action.split(), f"--as=system:serviceaccount:{OURS}:{account}", check=False)

    assert done.stdout.strip() == "no"


@pytest.mark.real_nodes
@pytest.mark.parametrize("app", ["koord-webhook", "koord-manager", "koord-scheduler", "koordlet"])
def test_components_have_what_they_need(app):
    for pod in our_pods(app):
        log = kubectl("logs", pod["metadata"]["name"], "--all-containers", "-n", OURS).stdout

        assert pod["spec"]["serviceAccountName"] == app
        assert "forbidden" not in log
        assert "traceback" not in log
        assert {each["restartCount"] for each in pod["status"]["containerStatuses"]} == {0}


@pytest.mark.real_nodes
def test_the_sandboxs_kubelets_demand_authentication():
    with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
        answer = urllib3.PoolManager(cert_reqs="CERT_NONE").request("GET", f"https://{node_ip(1)}:10250/pods")

    assert answer.status == 401


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    """That of node2. It changes nothing."""
    bound = ("--bound-object-kind=Node", "--bound-object-name=node2")
    token = kubectl("create", "token", "koordlet", "-n", OURS, *bound).stdout.strip()
    config = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": token}
    (path := tmp_path_factory.mktemp("agent") / "config").write_text(json.dumps(config))
    return Client(Transport(agent="tests", kubeconfig=str(path)), dry_run=True)


def refused_unless(allowed, cause):
    return nullcontext() if allowed else pytest.raises(ApiError, match=cause)


@pytest.mark.parametrize(("node", "allowed"), [("node2", True), ("node1", False)])
def test_an_agent_may_report_only_on_its_own_node(agent, node, allowed):
    metadata = ObjectMeta(name=node)

    with refused_unless(allowed, "only on its own node"):
        assert agent.patch(NodeMetric(metadata=metadata), {"status": {"podsMetric": []}}, subresource="status")
    with refused_unless(allowed, "only on its own node"), suppress(ConflictError):
        assert agent.create(Device, {"metadata": {"name": node}})


@pytest.mark.real_nodes
@pytest.mark.parametrize(("node", "allowed"), [("node2", True), ("node1", False)])
def test_an_agent_may_change_only_its_own_nodes_topology_and_pods(agent, node, allowed):
    (pod,) = our_pods("koordlet", node)

    with refused_unless(allowed, "only on its own node"):
        assert agent.patch(NodeResourceTopology(metadata=ObjectMeta(name=node)), {"zones": []})
    with refused_unless(allowed, "only the pods of its own node"):
        assert agent.evict(convert(pod, Pod))
