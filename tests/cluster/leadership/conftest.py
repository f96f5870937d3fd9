"""Schedulers and extenders run as processes, with the addon's configuration and rights, on a real API server."""

import json
import subprocess

import pytest

from koord.config.scheduling import CONFIG_MAP
from koordctl.addon.render import render_addon
from tests.cluster.actions import OURS, apply
from tests.cluster.leadership.pair import Pair, Setup, write_kubeconfig
from tests.cluster.leadership.scene import NAMESPACE, Scene
from tests.support import eventually, get, kubectl

_NEEDED = ("Namespace", "CustomResourceDefinition", "PriorityClass", "ServiceAccount")


@pytest.fixture(scope="session")
def addon():
    assert not get("deployments", "--all-namespaces")["items"], "use a sandbox with --nodes 0 --no-addon"
    objects = render_addon({})
    apply(*(each for each in objects if each["kind"] in _NEEDED or "Role" in each["kind"]))
    kubectl("wait", "--for=condition=Established", "customresourcedefinitions", "--all")
    eventually(lambda: all(get("serviceaccount/default", "-n", each) for each in (NAMESPACE, OURS)))
    return objects


@pytest.fixture(scope="session")
def replica_setup(addon, tmp_path_factory):
    (files,) = (each["data"] for each in addon if (each["kind"], each["metadata"]["name"]) == ("ConfigMap", CONFIG_MAP))
    cluster = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)["clusters"][0]["cluster"]
    token = kubectl("create", "token", "koord-scheduler", "-n", OURS).stdout.strip()
    # The proxy has no rights of its own, and passes on each caller's token.
    kubeconfig = write_kubeconfig(tmp_path_factory.mktemp("proxy") / "kubeconfig", cluster, "none")
    command = ["kubectl", "proxy", "--port=0", f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as proxy:
        try:
            yield Setup(files, cluster, token, int(proxy.stdout.readline().rpartition(":")[2]))
        finally:
            proxy.kill()


@pytest.fixture
def scene(addon, client):
    apply(*(each for each in addon if each["kind"] == "Lease"))
    yield (made := Scene(client))
    made.clear()
    kubectl("delete", "leases", "--all", "-n", OURS)


@pytest.fixture
def start(replica_setup, scene, tmp_path):
    """The first pair leads, and a second stands by."""
    pairs = []

    def start_pair(*flags):
        pairs.append(pair := Pair(tmp_path / f"host-{len(pairs)}", replica_setup, *flags))
        if len(pairs) == 1:
            pair.wait_for("serving")
        else:
            eventually(lambda: any(b"watch=true" in each for each in list(pair.wire.sent)))
            eventually(lambda: "to acquire leader lease" in pair.log("scheduler"))
        return pair

    yield start_pair
    for each in pairs:
        each.close()
