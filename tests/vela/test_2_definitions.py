import json
import re

import pytest

from koordctl.addon.application import FOLDER
from koordctl.addon.render import render_files
from koordctl.manifests import Manifest
from tests.builders import BE, QOS, container, raw_pod
from tests.cluster.actions import admitted, apply, webhook_replicas_agree
from tests.definition_cases import CASES
from tests.support import eventually, get, kubectl
from tests.vela import kubevela
from tests.vela.kubevela import ENABLED, is_healthy, message_of, one_component, status_of, up, vela

pytestmark = pytest.mark.usefixtures("enabled")

RESERVATION = {"template": {"spec": {"containers": [container()]}}, "owners": [{"object": {"name": "web"}}]}


@pytest.mark.parametrize("file", sorted(FOLDER.glob("definitions/*.cue")), ids=lambda file: file.stem)
def test_vela_show_documents_every_parameter(file):
    declared = set(re.findall(r"// \+usage=.*\n\t*(\w+)\??:", file.read_text()))

    output = vela("show", file.stem).stdout

    rows = [[cell.strip() for cell in line.split("|")[1:4]] for line in output.splitlines() if line.startswith("|")]
    assert declared <= set(re.findall(r"\w+", output))
    assert [name for name, text, type_ in rows if name and (not text or type_ in ("", "null"))] == []


def test_vela_core_stores_a_schema_for_every_definition():
    def stored():
        found = kubectl("get", "configmaps", "-n", "vela-system", "-o", "name").stdout.split()
        return {each.partition("-schema-")[2] for each in found}

    assert eventually(lambda: {file.stem for file in FOLDER.glob("definitions/*.cue")} <= stored())


@pytest.mark.parametrize(
    ("argument", "named"),
    [
        ("namespce=x", "namespce"),
        ("webhook.replica=1", "replica"),
        ("agent.resources.limit.cpu=1", "limit"),
        ("manager.replicas=0", "manager.replicas"),
        ("featureGates=Nope=true", "featureGates"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(argument, named):
    done = kubevela.enable(argument, check=False)

    assert done.returncode != 0
    assert named in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("type_", "properties", "traits", "named"),
    [
        ("koordinator-colocation-profile", {"qosclass": "BE"}, [], "qosclass"),
        ("koordinator-colocation-profile", {"selector": {"matchLabel": {"a": "b"}}}, [], "matchLabel"),
        ("koordinator-reservation", RESERVATION | {"tll": "1h"}, [], "tll"),
        ("koordinator-reservation", {"template": RESERVATION["template"]}, [], "owners"),
        ("koordinator-pod-migration-job", {"podRef": {"name": "a"}, "pause": True}, [], "pause"),
        ("webservice", {"image": "busybox:1"}, [{"type": "koordinator-qos", "properties": {"clas": "BE"}}], "clas"),
    ],
)
def test_a_bad_property_is_refused_by_name(type_, properties, traits, named):
    name = f"bad-{named.lower()}"

    up(one_component(name, type_, properties, traits=traits))

    assert eventually(lambda: named in status_of(name)["workflow"]["steps"][0].get("message", "").replace(name, ""))
    assert not status_of(name).get("appliedResources")
    kubectl("delete", "application", name)


def test_a_label_beside_an_empty_match_labels_needs_the_label_on_pod_and_namespace():
    selector = {"matchLabels": None} | ENABLED
    properties = {"namespaceSelector": selector, "selector": selector, "qosClass": "BE"}
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "colocation", "labels": ENABLED}})

    up(one_component("sample", "koordinator-colocation-profile", properties))

    assert eventually(lambda: "read as if under matchLabels: namespaceSelector." in message_of("sample"))
    webhook_replicas_agree(raw_pod(labels=ENABLED, metadata={"namespace": "colocation"}))
    pods = [
        raw_pod(labels=labels, metadata={"namespace": where})
        for labels, where in ((ENABLED, "colocation"), (ENABLED, "default"), ({"a": "b"}, "colocation"))
    ]
    assert [admitted(pod)["metadata"]["labels"].get(QOS) for pod in pods] == [BE[QOS], None, None]


def test_a_reservation_is_healthy_once_it_is_placed_and_until_then_says_why_not():
    spec = {"containers": [container(requests={"cpu": "10m"})], "nodeSelector": {"test": "reserved"}}
    up(one_component("room", "koordinator-reservation", RESERVATION | {"template": {"spec": spec}}))
    assert eventually(lambda: re.match("Pending: .*didn't match", message_of("room")), 90)
    assert not is_healthy("room")

    kubectl("label", "node/node2", "test=reserved")

    assert eventually(lambda: is_healthy("room") and message_of("room") == "Available on node2", 90)
    kubectl("delete", "application/room")
    kubectl("label", "node/node2", "test-")


def test_a_migrations_health_follows_its_phase():
    up(one_component("pmj", "koordinator-pod-migration-job", {"podRef": {"name": "a"}}))
    assert eventually(lambda: "no descheduler" in message_of("pmj"))
    assert not is_healthy("pmj")

    kubectl("patch", "pmj/pmj", "--subresource=status", "--type=merge", "-p", '{"status": {"phase": "Succeeded"}}')

    assert eventually(lambda: is_healthy("pmj") and message_of("pmj") == "Succeeded", 90)


@pytest.mark.parametrize("name", CASES)
def test_vela_renders_each_definition_as_we_do(name):
    application = {"apiVersion": "core.oam.dev/v1beta1", "kind": "Application", "metadata": {"name": name}}
    application["spec"] = {"components": [{"name": name, **CASES[name][0]}]}
    (ours,) = render_files([Manifest("case", application)])

    up(application)

    live = eventually(lambda: get(ours["kind"], name))
    theirs = json.loads(live["metadata"]["annotations"]["app.oam.dev/last-applied-configuration"])
    assert theirs["spec"] == ours["spec"]
    assert ours["metadata"].get("labels", {}).items() <= theirs["metadata"]["labels"].items()
