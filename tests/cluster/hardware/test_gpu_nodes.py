"""The manager, the cleanup and the agent's report of cards, on a made-up node."""

import json
import threading
import time
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest

from controllers.numainfo.store import LABELS, Store, name_for
from koord.api import device, names
from koord.api.core import ConfigMap, Node
from koord.api.meta import ObjectMeta
from koord.kube.client import Client
from koord.kube.errors import ApiError
from koord.kube.events import Recorder
from koord.kube.transport import Transport
from nodeagent.errands import Surroundings
from nodeagent.gates import Gate
from nodeagent.gpus.reporter import DeviceReporter
from tests.builders import GI, container, pod_in
from tests.cluster.actions import OURS, allocatable, apply, events, restart, running_pod
from tests.gpus.machine import Machine
from tests.support import eventually, get, koordctl, kubectl

NODE, MAP = "cards", "configmap/cards-numa-info"
OUR_LABEL = {names.MANAGED_BY: names.MANAGER}
PLUGINS = {"nvidia.com/gpu": 7}
CPUS = '{"detail":[{"id":0,"core":0,"socket":0,"node":0}]}'


@contextmanager
def made_up(name):
    amounts = {"cpu": "8", "memory": "8Gi", "pods": "10"} | PLUGINS
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"capacity": amounts}}
    kubectl("create", "-f", "-", body=node)
    try:
        yield
    finally:
        kubectl("delete", "node,device,noderesourcetopology", name, "--ignore-not-found")
        kubectl("delete", "configmap", name_for(name), "-n", "kube-system", "--ignore-not-found")


@pytest.fixture
def node():
    with made_up(NODE):
        yield


def list_cards(*health, labels=OUR_LABEL, name=NODE):
    resources = {names.GPU_CORE: "100", names.GPU_RATIO: "100", names.GPU_MEMORY: "16Gi"}
    card = {"type": "gpu", "resources": resources}
    cards = [card | {"id": f"GPU-{n}", "minor": n, "health": each} for n, each in enumerate(health)]
    metadata = {"name": name, "labels": labels | {device.MODEL: "T4"}}
    apply(
        {"apiVersion": device.Device.KIND.api_version, "kind": "Device", "metadata": metadata}
        | {"spec": {"devices": cards}}
    )


def describe_cpus(text=CPUS, labels=OUR_LABEL, name=NODE):
    metadata = {"name": name, "labels": labels, "annotations": {names.CPU_TOPOLOGY: text}}
    kind = {"apiVersion": "topology.node.k8s.io/v1alpha1", "kind": "NodeResourceTopology"}
    apply(kind | {"metadata": metadata, "topologyPolicies": ["None"], "zones": []})


def offered():
    return {name: amount for name, amount in allocatable(NODE).items() if "gpu" in name}


def cards(count):
    shares = dict.fromkeys((names.GPU, names.GPU_SHARED, names.GPU_CORE, names.GPU_RATIO), 100 * count)
    return shares | {names.GPU_MEMORY: count * 16 * GI} | PLUGINS


def set_status(amounts):
    patch = json.dumps({"status": {"capacity": amounts, "allocatable": amounts}})
    kubectl("patch", "node", NODE, "--subresource=status", "--type=merge", "-p", patch)


def found(what):
    return json.loads(kubectl("get", what, "-n", "kube-system", "--ignore-not-found", "-o", "json").stdout or "{}")


def config_map(name, labels=None):
    metadata = {"name": name, "namespace": "kube-system", "labels": labels or {}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"theirs": "1"}}


def account(name, folder, *flags, dry_run=True, agent="tests"):
    """A client with a component's own rights."""
    config = json.loads(kubectl("config", "view", "--raw", "-o", "json").stdout)
    config["users"][0]["user"] = {"token": kubectl("create", "token", name, "-n", OURS, *flags).stdout.strip()}
    (folder / name).write_text(json.dumps(config))
    return Client(Transport(agent=agent, kubeconfig=str(folder / name)), dry_run=dry_run)


def test_healthy_cards_are_offered_put_back_and_withdrawn(node):
    list_cards(True, False, True)
    eventually(lambda: offered() == cards(2))
    assert get("node", NODE)["metadata"]["labels"][device.MODEL] == "T4"

    set_status({name: "0" for name in cards(2) if name not in PLUGINS})  # As a kubelet that registers again does.
    eventually(lambda: offered() == cards(2))

    kubectl("delete", "device", NODE)
    eventually(lambda: offered() == PLUGINS)
    after = get("node", NODE)
    assert "gpu-" not in json.dumps([after["metadata"], after["status"]["capacity"]])


def test_a_lost_card_leaves_a_running_pod_what_it_holds(node, namespace):
    list_cards(True, True)
    asks = container(limits={names.GPU_CORE: "200", names.GPU_RATIO: "200"})
    apply(pod_in(namespace, asks, nodeName=NODE, terminationGracePeriodSeconds=0, tolerations=[{"operator": "Exists"}]))
    eventually(lambda: offered() == cards(2))

    list_cards(True, False)

    eventually(lambda: offered() == cards(1) | {names.GPU_CORE: 200, names.GPU_RATIO: 200})
    assert eventually(lambda: events(NODE, "DevicesOverdrawn"))
    kubectl("delete", "pod/web", "-n", namespace)
    eventually(lambda: offered() == cards(1))


@pytest.mark.real_nodes
def test_a_pod_outlasts_its_kubelet_after_a_card_fails_and_after_a_cleanup(namespace):
    def outlasts_its_kubelet():
        restart("node1-kubelet")
        apply(pod_in(namespace, name="after", nodeName="node1", terminationGracePeriodSeconds=0))
        running_pod(namespace, "--field-selector=metadata.name=after")  # So the kubelet has admitted its pods again.
        kubectl("delete", "pod/after", "-n", namespace)
        now = get("pod/web", "-n", namespace)["status"]
        return now["phase"] == "Running" and now["containerStatuses"][0]["restartCount"] == 0

    list_cards(True, True, name="node1")
    try:
        eventually(lambda: allocatable("node1").get(names.GPU) == 200)
        apply(pod_in(namespace, container(limits={names.GPU_RATIO: "200"}), nodeName="node1"))
        running_pod(namespace)

        list_cards(True, False, name="node1")
        eventually(lambda: allocatable("node1").get(names.GPU) == 100)
        assert outlasts_its_kubelet()
        eventually(lambda: allocatable("node1").get(names.GPU) == 100)

        with removed():
            eventually(lambda: names.GPU_RATIO not in allocatable("node1"))
            assert outlasts_its_kubelet()
    finally:
        kubectl("delete", "device/node1", "--ignore-not-found")


def test_acks_resource_follows_the_label_until_a_device_plugin_takes_it(node):
    list_cards(True, True)
    kubectl("label", "node", NODE, f"{names.ACK_GPU_SCHEDULE}=topology")
    eventually(lambda: offered() == cards(2) | {names.ACK_GPU: 2})

    set_status({names.ACK_GPU: "5"})

    assert eventually(lambda: events(NODE, "DeviceResourceTaken"))
    kubectl("delete", "device", NODE)
    eventually(lambda: offered() == PLUGINS | {names.ACK_GPU: 5})


@pytest.mark.parametrize("name", [NODE, ".".join(["n" * 49] * 5)], ids=["short", "long"])
def test_the_config_map_follows_the_topology_and_goes_with_the_node(name):
    wanted = f"configmap/{name_for(name)}"
    with made_up(name):
        for text in (CPUS, '{"detail":[]}'):
            describe_cpus(text, name=name)
            eventually(lambda: found(wanted).get("data") == {"cpu-topology": text})  # noqa: B023

        kubectl("delete", "node", name)

        eventually(lambda: not found(wanted))


def test_looking_at_a_config_map_leaves_it_there(node, tmp_path):
    describe_cpus()
    before = eventually(lambda: found(MAP))

    seen = Store(account("koord-manager", tmp_path, dry_run=False)).find(NODE)

    assert (seen.data, found(MAP)) == (before["data"], before)


def test_another_exporters_cards_stay_when_our_report_is_off_or_has_no_driver(node, tmp_path, monkeypatch):
    (machine := Machine(tmp_path, monkeypatch)).set("init-error", 9)
    list_cards(True, labels={})
    before = get("device", NODE)

    with reporting(machine, tmp_path, gates=()) as off:
        eventually(lambda: off._is_withdrawn)
    with reporting(machine, tmp_path, interval=0.2) as blind:
        eventually(lambda: [each for each in blind.features if "Driver Not Loaded" in each.problem])
        eventually(lambda: blind._driver.is_down(time.monotonic() - 1))

    assert get("device", NODE) == before


def test_a_config_map_that_is_not_ours_is_left_alone(node):
    apply(config_map("cards-numa-info"))
    before = found(MAP)

    describe_cpus()

    assert eventually(lambda: events(NODE, "NumaInfoTaken"))
    assert found(MAP) == before


def test_the_manager_may_touch_only_its_own_config_maps(node, tmp_path):
    manager = account("koord-manager", tmp_path)
    apply(config_map("cards-numa-info"))
    theirs = ConfigMap(metadata=ObjectMeta(name="cards-numa-info", namespace="kube-system"))

    assert manager.create(ConfigMap, config_map("other-numa-info", LABELS))
    for body in (config_map("other", LABELS), config_map("x-numa-info"), config_map("x-numa-info", LABELS | {"a": ""})):
        with pytest.raises(ApiError, match="only its own NODE-numa-info"):
            manager.create(ConfigMap, body)
    with pytest.raises(ApiError, match="only its own NODE-numa-info"):
        path, only = "/api/v1/namespaces/kube-system/configmaps", {"fieldSelector": f"metadata.name={theirs.name}"}
        manager.send("DELETE", path, only, body={"dryRun": ["All"]})
    with pytest.raises(ApiError, match="cannot get"):
        manager.get(ConfigMap, theirs.name, "kube-system")
    with pytest.raises(ApiError, match="cannot patch"):
        manager.patch(theirs, {})


@pytest.mark.parametrize(("name", "allowed"), [(NODE, True), ("another", False)])
def test_an_agent_may_list_only_its_own_nodes_cards(node, tmp_path, name, allowed):
    agent = account("koordlet", tmp_path, "--bound-object-kind=Node", f"--bound-object-name={NODE}")

    with nullcontext() if allowed else pytest.raises(ApiError, match="only on its own node"):
        assert agent.create(device.Device, {"metadata": {"name": name}})


@contextmanager
def reporting(machine, folder, *, gates=(Gate.GPUS,), is_leaving=lambda: False, dry_run=False, interval=0.5):
    """The agent's errand alone, with the agent's rights."""
    bound = ("--bound-object-kind=Node", f"--bound-object-name={NODE}")
    client, stop = account("koordlet", folder, *bound, dry_run=dry_run, agent="koordlet"), threading.Event()

    def spawn(_name, task, **_):
        (thread := threading.Thread(target=task, args=[stop], daemon=True)).start()
        return thread

    daemon = SimpleNamespace(client=client, events=Recorder(client, "koordlet"), spawn=spawn)
    options = SimpleNamespace(node_name=NODE, gates=gates, host=machine)
    (own,) = client.list_all(Node, fields=f"metadata.name={NODE}").items
    reporter = DeviceReporter(
        Surroundings(daemon, options, None, lambda: True, lambda: own, None, is_leaving), interval
    )
    threads = [spawn("", task) for task in (reporter.run, daemon.events.run)]
    try:
        yield reporter
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_cards_get_from_nvml_to_the_node_and_an_error_outlasts_the_agent(node, tmp_path, monkeypatch):
    machine = Machine(tmp_path, monkeypatch)
    with reporting(machine, tmp_path):
        eventually(lambda: offered().get(names.GPU_MEMORY) == 320 * GI)
        listed = get("device", NODE)
        place = {"socketID": 1, "nodeID": 1, "pcieID": "0000:21:00.0", "busID": "0000:2a:00.0"}
        assert listed["spec"]["devices"][0].items() >= {"minor": 0, "id": "GPU-2", "topology": place}.items()
        table = json.loads(listed["metadata"]["annotations"][names.GPU_PARTITIONS])
        assert [each["minors"] for each in table["2"]] == [[2, 3], [0, 1]]
        assert listed["metadata"]["ownerReferences"][0]["uid"] == get("node", NODE)["metadata"]["uid"]
        assert listed["metadata"]["labels"].items() >= (OUR_LABEL | {device.MODEL: "A100-80GB-PCIe"}).items()

        machine.set("xid-2", 48)
        eventually(lambda: offered()[names.GPU] == 300)
        assert "Xid 48" in "".join(eventually(lambda: events(NODE, "GPUNotOffered")))

    version = get("device", NODE)["metadata"]["resourceVersion"]
    with reporting(machine, tmp_path) as again:
        eventually(lambda: [each for each in again.features if each.mechanism == "NVML"])
        eventually(lambda: again.features[0].message == "3 of 4 cards are offered; card 0: Xid48")
        assert get("device", NODE)["metadata"]["resourceVersion"] == version
        forgiven = '[{"op": "remove", "path": "/spec/devices/0/conditions"}]'
        kubectl("patch", "device", NODE, "--type=json", "-p", forgiven)
        eventually(lambda: offered()[names.GPU] == 400)

    with reporting(machine, tmp_path, gates=()):
        eventually(lambda: offered() == PLUGINS)


def test_a_dry_run_and_an_agent_that_is_leaving_list_nothing(node, tmp_path, monkeypatch):
    machine, asked = Machine(tmp_path, monkeypatch), []

    with reporting(machine, tmp_path, dry_run=True) as trial:
        eventually(lambda: [each for each in trial.features if each.message.startswith("4 of 4") and not each.problem])
    with reporting(machine, tmp_path, is_leaving=lambda: asked.append(1) or True):
        eventually(lambda: len(asked) > 40)

    assert not found(f"device/{NODE}")


@contextmanager
def cleaned_up():
    try:
        planned = json.loads(koordctl("cleanup", "--dry-run", "-o", "json").stdout)["actions"]
        assert {"delete Device cards", "delete ConfigMap kube-system/cards-numa-info"} <= set(planned)
        koordctl("cleanup")
        yield
    finally:
        koordctl("cleanup", "--resume")


@contextmanager
def removed():
    def mark(value):
        data = json.dumps({"data": {"manager": value, "agent": value}})
        kubectl("patch", "configmap/koordinator-lifecycle", "-n", OURS, "--type=merge", "-p", data)

    mark("false")
    try:
        yield
    finally:
        mark("true")


@pytest.mark.parametrize("leaving", [cleaned_up, removed])
def test_what_is_ours_goes_and_what_is_not_stays(node, leaving):
    def reports():
        everything = get("devices,noderesourcetopologies,configmaps", "-n", "kube-system")["items"]
        return {(each["kind"], each["metadata"]["name"]) for each in everything} - unrelated

    unrelated = {(each["kind"], each["metadata"]["name"]) for each in get("configmaps", "-n", "kube-system")["items"]}
    unrelated = {each for each in unrelated if not each[1].endswith("-numa-info")}
    with made_up("theirs"):
        apply(config_map("theirs-numa-info"))
        for name, labels in ((NODE, OUR_LABEL), ("theirs", {})):
            list_cards(True, labels=labels, name=name)
            describe_cpus(labels=labels, name=name)
        eventually(lambda: found(MAP) and offered() == cards(1))

        with leaving():
            theirs = {("Device", "theirs"), ("NodeResourceTopology", "theirs"), ("ConfigMap", "theirs-numa-info")}
            eventually(lambda: reports() == theirs)
            eventually(lambda: "koordinator.sh/gpu" not in json.dumps(get("nodes")))
            assert offered() == PLUGINS

        eventually(lambda: allocatable("theirs").get(names.GPU) == 100)
        describe_cpus()
        assert eventually(lambda: found(MAP))
