import pytest
import urllib3

from koordctl.sandbox.node import node_ip
from tests.cluster.actions import OURS, our_pods
from tests.support import kubectl


@pytest.mark.parametrize(
    ("account", "action"),
    [
        ("koordlet", "get nodes --subresource=proxy"),
        ("koordlet", "patch nodes --subresource=status"),
        ("koordlet", "patch pods"),
        ("koordlet", f"get secrets -n {OURS}"),
        ("koord-manager", "patch nodes"),
        ("koord-manager", "list configmaps -n kube-system"),
        ("koord-manager", f"get secrets/koordinator-webhook-certs -n {OURS}"),
        ("koord-webhook", f"list secrets -n {OURS}"),
        ("koord-webhook", "patch mutatingwebhookconfigurations/another"),
        ("koord-webhook", "list pods"),
    ],
)
def test_components_lack_what_they_do_not_need(account, action):
    done = kubectl("auth", "can-i", *action.split(), f"--as=system:serviceaccount:{OURS}:{account}", check=False)

    assert done.stdout.strip() == "no"


@pytest.mark.real_nodes
@pytest.mark.parametrize("app", ["koord-webhook", "koord-manager", "koord-scheduler", "koordlet"])
def test_components_have_what_they_need(app):
    for pod in our_pods(app):
        log = kubectl("logs", pod["metadata"]["name"], "-n", OURS).stdout

        assert pod["spec"]["serviceAccountName"] == app
        assert "forbidden" not in log
        assert "traceback" not in log
        assert pod["status"]["containerStatuses"][0]["restartCount"] == 0


@pytest.mark.real_nodes
def test_the_sandboxs_kubelets_demand_authentication():
    with pytest.warns(urllib3.exceptions.InsecureRequestWarning):
        answer = urllib3.PoolManager(cert_reqs="CERT_NONE").request("GET", f"https://{node_ip(1)}:10250/pods")

    assert answer.status == 401
