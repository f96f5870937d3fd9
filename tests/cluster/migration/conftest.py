"""These run in a sandbox without nodes: `make test-migration`. The descheduler has the addon's rights, and no more."""

import json
import subprocess

import pytest

from controllers.descheduler.facts import memory
from koord.api.core import ConfigMap
from koordctl.addon.render import render_addon
from tests.cluster.actions import OURS, apply, new_namespace
from tests.cluster.leadership.pair import write_kubeconfig
from tests.cluster.migration.process import NAME, Descheduler
from tests.cluster.migration.stage import Stage
from tests.support import kubectl


def _install(**parameters):
    """All of the descheduler but its Deployment, whose arguments it returns."""
    objects = render_addon({"descheduler": {"enabled": True, **parameters}})
    objects = [each for each in objects if NAME in each["metadata"]["name"]]
    apply(*(each for each in objects if each["kind"] != "Deployment"))
    (deployment,) = (each for each in objects if each["kind"] == "Deployment")
    return deployment["spec"]["template"]["spec"]["containers"][0]["args"]


@pytest.fixture(scope="session")
def access(tmp_path_factory):
    """A port with the API server without TLS, and a token. The proxy has no rights of its own."""
    _install()
    cluster = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)["clusters"][0]["cluster"]
    token = kubectl("create", "token", NAME, "-n", OURS).stdout.strip()
    kubeconfig = write_kubeconfig(tmp_path_factory.mktemp("proxy") / "kubeconfig", cluster, "none")
    command = ["kubectl", "proxy", "--port=0", f"--kubeconfig={kubeconfig}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as proxy:
        try:
            yield int(proxy.stdout.readline().rpartition(":")[2]), token
        finally:
            proxy.kill()


@pytest.fixture
def flags_to_delete(access):
    yield _install(allowDelete=True)
    _install()


@pytest.fixture(scope="session")
def shared_stage(client):
    with new_namespace() as first, new_namespace() as second:
        yield (made := Stage(client, (first, second)))
        made.close()


@pytest.fixture
def stage(shared_stage):
    yield shared_stage
    shared_stage.clear()


@pytest.fixture
def descheduler(client, access, stage, tmp_path):
    """It has not been started."""
    yield (made := Descheduler(client, tmp_path, *access))
    made.close()
    client.patch(client.get(ConfigMap, memory.NAME, OURS), {"data": None})
    assert "Traceback" not in made.log()
    assert "is forbidden" not in made.log()
