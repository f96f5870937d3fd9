"""`make test-faults`: two managers as processes, each behind a link of its own, on a real API server."""

import json
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

from koord.api.core import Node
from koord.api.meta import ObjectMeta
from koord.api.nodemetric import NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.kube.errors import KubeError
from koordctl.addon.render import render_addon
from tests.builders import BATCH_CPU
from tests.cluster.actions import OURS, allocatable, apply, colocation_config, restart
from tests.cluster.faults.link import Link
from tests.support import eventually, get, kubectl


class Manager:
    def __init__(self, folder, *flags):
        folder.mkdir()
        config = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)
        server = urlsplit(config["clusters"][0]["cluster"]["server"])
        self.link, self._log = Link((server.hostname, server.port)), folder / "log"
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.link.port}"
        (folder / "config").write_text(json.dumps(config))
        command = [
            sys.executable,
            "-m",
            "controllers.main",
            f"--kubeconfig={folder}/config",
            "--http-address=127.0.0.1:0",
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *flags], stderr=log)

    def times_of(self, message):
        entries = map(json.loads, self._log.read_text().splitlines())
        return [datetime.fromisoformat(each["time"]) for each in entries if each["message"] == message]


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    assert not get("deployments", "--all-namespaces")["items"], "use make test-faults"
    apply(*(each for each in render_addon({}) if each["kind"] in ("CustomResourceDefinition", "Namespace")))
    capacity = {"cpu": "100", "memory": "100G"}
    kubectl(
        "create",
        "-f",
        "-",
        body={"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": capacity}},
    )
    colocation_config({"enable": True}, "slo-controller-config", OURS)


@pytest.fixture
def managers(tmp_path, client):
    started = []

    def start(*flags, standby=True):
        started.append(leader := Manager(tmp_path / "leader", *flags))
        eventually(lambda: leader.times_of("leading"))
        if standby:
            started.append(Manager(tmp_path / "standby", *flags))
            eventually(lambda: started[-1].times_of("starting"))
        assert follows(client, 10)
        return started

    yield start
    for each in started:
        each.process.kill()
        each.process.wait()
        each.link.close()
    kubectl("delete", "lease/koordinator-manager", "-n", OURS)


def report(client, cores):
    use = {"resources": {"cpu": str(cores), "memory": "1G"}}
    status = {"updateTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", "nodeMetric": {"systemUsage": use}}

    def attempt():
        try:
            return client.patch(NodeMetric(metadata=ObjectMeta(name="n")), {"status": status}, subresource="status")
        except KubeError:
            return None

    eventually(attempt)


def lends(cores_in_use):
    return allocatable("n").get(BATCH_CPU) == (60 - cores_in_use) * 1000


def follows(client, cores):
    report(client, cores)
    return eventually(lambda: lends(cores), 90)


def test_a_leader_killed_in_mid_write_is_replaced_within_20_s_and_its_write_comes_too_late(client, managers):
    leader, standby = managers()
    leader.link.upward.clear()
    report(client, 20)
    assert leader.link.held.wait(10)
    time.sleep(0.5)  # What is held may be a renewal, with the write just behind it.

    leader.process.kill()
    killed_at = datetime.now(UTC)
    assert follows(client, 30)
    leader.link.upward.set()
    time.sleep(2)

    seconds = (standby.times_of("published")[0] - killed_at).total_seconds()
    print(f"the standby wrote {seconds:.1f} s after the kill")
    assert standby.times_of("leading")[0] > killed_at
    assert seconds < 20
    assert (lends(30), len(standby.times_of("published"))) == (True, 1)


def test_a_leader_that_was_frozen_writes_nothing_when_it_thaws(client, managers):
    leader, standby = managers("--lease-seconds=3")
    leader.process.send_signal(signal.SIGSTOP)
    assert follows(client, 20)
    report(client, 30)

    leader.process.send_signal(signal.SIGCONT)

    assert leader.process.wait(10) == 1
    assert max(leader.times_of("published")) < standby.times_of("leading")[0]
    assert eventually(lambda: lends(30))


def test_a_watch_that_goes_silent_is_opened_again(client, managers):
    (leader,) = managers("--watch-silence-seconds=3", "--lease-seconds=3600", standby=False)

    leader.link.silence()

    assert follows(client, 20)
    assert leader.process.poll() is None


@pytest.mark.parametrize("kind", [NodeMetric, NodeSLO])
def test_what_is_seen_before_its_node_is_kept(client, managers, kind):
    """The manager's watches run apart. Here it acts on one before the other can tell it of the node."""
    (leader,) = managers("--lease-seconds=3600", standby=False)
    name = f"late-{kind.KIND.name.lower()}"
    leader.link.upward.clear()
    early = client.create(kind, {"metadata": {"name": name}, "spec": {}})
    assert leader.link.held.wait(10)
    time.sleep(0.5)

    node = client.create(Node, {"metadata": {"name": name}})
    leader.link.upward.set()

    try:
        kept = eventually(lambda: (found := client.get_whole(kind.KIND, name)) and found["spec"] and found)
        assert kept["metadata"]["uid"] == early.metadata.uid
    finally:
        client.delete(node)
    assert eventually(lambda: client.get(kind, name) is None)  # It has no owner, so only the manager can have done it.


def test_a_restart_of_the_api_server_expires_every_watch_and_nothing_is_lost(client, managers):
    """The new server remembers no change from before its start, so only a new list can tell the manager."""
    (leader,) = managers("--lease-seconds=3600", standby=False)
    leader.link.silence()
    report(client, 25)
    restart("kube-apiserver")
    eventually(lambda: get("nodemetrics"))
    assert lends(10)

    leader.link.hang_up()

    assert eventually(lambda: lends(25), 90)


def test_two_managers_come_through_a_restart_of_the_api_server_with_one_writer(client, managers):
    both = managers()

    restart("kube-apiserver")

    assert follows(client, 20)
    leader, standby = both
    if took_over := standby.times_of("leading"):
        assert (leader.process.poll(), max(leader.times_of("published")) < took_over[0]) == (1, True)
    else:
        assert standby.times_of("published") == []
