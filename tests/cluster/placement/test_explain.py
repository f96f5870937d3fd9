"""`koordctl explain pod` on a pod that waits."""

import json

import pytest

from tests.cluster.placement.world import soon
from tests.support import koordctl, kubectl

BUSY = (
    "cpu would be at 87% of 10000m, over the threshold of 65%: "
    "7000m reported, 0m estimated for new pods, and 1700m for this one"
)


@pytest.fixture
def details(world):
    """The pod `web` waits, and each node has its own reason."""
    reserved = world.node("reserved")
    room = world.reserved("9")
    busy, small = world.node("busy", used="7"), world.node("small", cpu=1)
    cordoned = world.node("cordoned", cordoned=True)
    world.waits(world.pod("web", "2"), "0/4 nodes are available")
    return {
        busy: BUSY,
        cordoned: "it is cordoned",
        reserved: f"it requests 2 of cpu; of 10, pods hold 0, and Reservation {room} 9",
        small: "it requests 2 of cpu; of 1, pods hold 0",
    }


def explain(world, *flags):
    return koordctl("explain", "pod", "web", "-n", world.namespace, *flags).stdout


def test_it_gives_each_nodes_reason_with_figures_as_text_and_as_json(world, details):
    lines, (found,) = explain(world).splitlines(), json.loads(explain(world, "-o", "json"))

    assert {f"  {node}: {detail}" for node, detail in details.items()} <= set(lines), lines
    assert {each["node"]: each["detail"] for each in found["waiting"]["nodes"] if not each["fits"]} == details
    assert found["waiting"]["remarks"][0].startswith("koord-scheduler says: 0/4 nodes are available")


def test_a_user_with_rights_only_in_the_namespace_gets_the_figures_from_the_extenders_event(world, tmp_path):
    node = world.node(used="7")
    world.waits(world.pod("web", "2"), "exceed threshold")
    soon(lambda: world.events(world.get("web"), "NoRoom"))
    account = f"--serviceaccount={world.namespace}:default"
    kubectl("create", "rolebinding", node, "--clusterrole=view", account, "-n", world.namespace)
    config = json.loads(kubectl("config", "view", "--raw", "--flatten", "--minify", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": kubectl("create", "token", "default", "-n", world.namespace).stdout.strip()}
    (path := tmp_path / "kubeconfig").write_text(json.dumps(config))

    found = json.loads(explain(world, "-o", "json", f"--kubeconfig={path}"))[0]["waiting"]

    assert (found["remarks"][1], found["nodes"]) == (f"the extender says: {node}: {BUSY}", [])
    assert found["remarks"][2].startswith("it cannot be worked out node by node: nodes is forbidden")
