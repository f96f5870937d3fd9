"""One life of the addon, from a bare cluster back to a bare cluster. The tests run in order, and come first."""

import json
import shutil
from types import SimpleNamespace

import pytest

from koord import __version__
from koordctl import yaml_text
from koordctl.addon import arguments
from koordctl.addon.render import render_addon
from koordctl.sandbox import images
from koordctl.sandbox.commands import SANDBOX_ARGUMENTS
from tests.builders import BATCH_CPU, BE, EXAMPLES, MI, QOS, ROOT, batch, container, raw_pod
from tests.cluster.actions import (
    MUTATING,
    OURS,
    admitted,
    allocatable,
    apply,
    colocation_config,
    events,
    limits,
    our_pods,
    running_pod,
    webhook_replicas_agree,
)
from tests.cluster.stream import creating_pods
from tests.support import eventually, get, koordctl, kubectl, run
from tests.vela import kubevela
from tests.vela.kubevela import ENABLED, is_gone, is_healthy, vela

SETTINGS = {"name": "slo-controller-config", "namespace": OURS}
LENDING = '{"enable": true, "metricReportIntervalSeconds": 5}'
LABELLED = raw_pod(labels=ENABLED, metadata={"namespace": "colocation"})
PROFILE = "clustercolocationprofile/colocation-profile"


@pytest.fixture(scope="module")
def life():
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "colocation", "labels": ENABLED}})
    eventually(lambda: get("configmap/kube-root-ca.crt", "serviceaccount/default", "-n", "colocation"))

    def settled():  # vela-core is still making revisions of its own definitions.
        first = kubevela.snapshot()
        return kubevela.snapshot() == first and first

    return SimpleNamespace(before=eventually(settled))


def test_enabled_means_ready(life):
    output = kubevela.enable().stdout

    assert "enabled successfully" in output
    assert "Nothing is lent or changed until you ask" in output
    pods = get("pods", "-n", OURS)["items"]
    ready = [all(each["ready"] for each in pod["status"]["containerStatuses"]) for pod in pods]
    assert ready == [True] * 8


def without_tracking(value):
    """Less vela's own labels and annotations, and the maps that held nothing else."""
    metadata = {key: item for key, item in value["metadata"].items() if key in ("name", "namespace")}
    for part in ("labels", "annotations"):
        if own := {k: v for k, v in value["metadata"].get(part, {}).items() if "oam.dev/" not in k}:
            metadata[part] = own
    return value | {"metadata": metadata}


def test_our_rendering_equals_what_vela_applied():
    ours = render_addon(arguments.parse(SANDBOX_ARGUMENTS))
    made = kubevela.all_objects("--selector=app.oam.dev/name=addon-koordinator,app.oam.dev/component")
    listed = {(each["kind"], each["metadata"]["name"]) for each in made if not each["kind"].startswith("Endpoint")}
    assert listed == {(each["kind"], each["metadata"]["name"]) for each in ours}

    for wanted in ours:
        (live,) = json.loads(kubectl("get", "-f", "-", "-o", "json", body=wanted).stdout)["items"]
        record = live["metadata"].get("annotations", {}).get("app.oam.dev/last-applied-configuration")
        theirs = without_tracking(json.loads(record) if record else live)
        assert record or wanted["kind"] in ("ConfigMap", "Secret")  # It keeps none for these.
        if wanted["kind"] == "Secret":  # The webhook has filled it in.
            del theirs["data"], theirs["metadata"]["annotations"]
        assert theirs == wanted


def test_every_example_ends_healthy_and_the_labelled_pod_is_changed():
    colocation_config(LENDING, **SETTINGS)
    files = sorted(set(EXAMPLES.glob("*.yaml")) - {EXAMPLES / "pod-migration.yaml"})  # The descheduler's tests run it.

    for file in files:
        vela("up", "--file", file)

    applications = [each["metadata"]["name"] for each in get("applications")["items"]]
    assert len(applications) == len(files) > 1
    assert eventually(lambda: all(map(is_healthy, applications)), 120)
    webhook_replicas_agree(LABELLED)
    assert admitted(LABELLED)["spec"]["priority"] == 5000
    crunch = running_pod("default", "--selector=job-name=crunch")
    assert (crunch["spec"]["schedulerName"], crunch["spec"]["priority"]) == ("koord-scheduler", 5000)
    assert eventually(lambda: limits(crunch, "crunch") == ("20000", str(64 * MI)))
    asked = running_pod("default", "--selector=app.oam.dev/component=files")["metadata"]["annotations"]
    assert json.loads(asked["koordinator.sh/memoryQOS"]) == {"policy": "auto", "lowLimitPercent": 100}
    owner = running_pod("default", "--selector=app=checkout")
    assert owner["spec"]["nodeName"] == get("reservation/checkout-room")["status"]["nodeName"]
    assert "under audit" in kubevela.status_of("audit")["services"][0]["message"]
    kubectl("delete", "applications", *(name for name in applications if name != "colocation"))
    kubectl("delete", "jobs,pods", "--all", "--now")


def what_others_wrote():
    secret = get("secret/koordinator-webhook-certs", "-n", OURS)
    settings = get("configmap", SETTINGS["name"], "-n", OURS)["data"]
    return get(MUTATING)["webhooks"][0]["clientConfig"]["caBundle"], secret["metadata"]["uid"], secret["data"], settings


def test_ten_state_keep_cycles_miss_no_pod_and_undo_no_edit():
    before, pods = what_others_wrote(), our_pods("koord-webhook")
    tamper = ("label", "--overwrite", "clusterrole/koordinator:view", "app.kubernetes.io/part-of=tampered")

    with creating_pods("colocation", ENABLED):
        for _ in range(10):  # A cycle has passed each time that the label is put right.
            kubectl(*tamper)
            eventually(lambda: "tampered" not in get("clusterrole/koordinator:view")["metadata"]["labels"].values())

    assert what_others_wrote() == before
    assert [pod["metadata"]["uid"] for pod in our_pods("koord-webhook")] == [pod["metadata"]["uid"] for pod in pods]


def test_an_upgrade_delivers_a_crd_field_keeps_objects_and_misses_no_pod(tmp_path):
    addon = shutil.copytree(ROOT / "addon", tmp_path / "koordinator")
    (addon / "metadata.yaml").write_text((addon / "metadata.yaml").read_text().replace(__version__, "99.0.0"))
    file = addon / "resources/crds/clustercolocationprofiles.yaml"
    ((_, crd),) = yaml_text.load_documents(file.read_text())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["added"] = {
        "type": "string"
    }
    file.write_text(yaml_text.dump_documents([crd]))
    for node in "12":
        run(
            "on-node",
            node,
            "ctr",
            "-n=k8s.io",
            "images",
            "tag",
            *(f"localhost/koordinator:{v}" for v in (__version__, "99.0.0")),
        )
    before, profile = what_others_wrote(), get(PROFILE)

    with creating_pods("colocation", ENABLED):
        vela("addon", "upgrade", "koordinator", "--skip-version-validating", cwd=tmp_path)
        eventually(
            lambda: (
                {pod["spec"]["containers"][0]["image"] for pod in get("pods", "-n", OURS)["items"]}
                == {"localhost/koordinator:99.0.0", images.SCHEDULER}
            ),
            180,
        )

    assert (get(PROFILE)["metadata"]["uid"], get(PROFILE)["spec"]) == (profile["metadata"]["uid"], profile["spec"])
    assert what_others_wrote() == before
    kubectl("patch", PROFILE, "--type=merge", "-p", '{"spec": {"added": "kept"}}')
    assert get(PROFILE)["spec"]["added"] == "kept"


def test_disable_cleans_up_but_spares_a_live_batch_pod_and_users_objects(life):
    kubectl("delete", "application/colocation")  # vela refuses to disable while it uses one of our definitions.
    kubectl("apply", "-f", "-", feed=koordctl("addon", "render", "-f", EXAMPLES / "colocation-profile.yaml").stdout)
    life.profile = get(PROFILE)["metadata"]["uid"]
    apply(raw_pod(container(limits=batch("300", "64Mi")), name="borrower", labels=BE, nodeName="node2"))
    pod = running_pod("default")
    eventually(lambda: limits(pod, "app") == ("30000", str(64 * MI)))

    kubevela.disable()

    eventually(lambda: get("pods", "-n", OURS)["items"] == [])
    assert get("secrets,leases,deployments,roles", "-n", OURS)["items"] == get("nodemetrics,nodeslos")["items"] == []
    assert get("noderesourcetopologies")["items"] == []
    assert get("configmaps", "-A", "-l", "node.koordinator.sh/numa-info")["items"] == []
    assert is_gone(MUTATING)
    assert QOS not in admitted(LABELLED)["metadata"]["labels"]
    assert get(PROFILE)["metadata"]["uid"] == life.profile
    assert get("configmap", SETTINGS["name"], "-n", OURS)["data"] == {"colocation-config": LENDING}
    lent = [
        {name: amount for name, amount in allocatable(node).items() if "kubernetes.io/" in name}
        for node in ("node1", "node2")
    ]
    assert lent == [{}, batch(300, 64 * MI)]
    assert limits(pod, "app") == limits(pod) == ("30000", str(64 * MI))
    assert len(events("borrower", "BatchPodLeftRunning")) == 1


def test_enabling_again_adopts_what_was_kept(life):
    kubevela.enable()

    webhook_replicas_agree(LABELLED)
    assert get(PROFILE)["metadata"]["uid"] == life.profile
    assert admitted(LABELLED)["spec"]["priority"] == 5000
    assert eventually(lambda: BATCH_CPU in allocatable("node1"))


def test_with_purge_and_no_batch_pod_nothing_is_left(life):
    kubectl("delete", "pod/borrower", "--now")

    kubevela.purge()

    if "v1.9." in vela("version").stdout:  # It leaves its own revisions of our definitions, and nothing else.
        assert {line.rpartition(" ")[0] for line in koordctl("cleanup").stdout.splitlines()} == {
            "delete DefinitionRevision"
        }

    def is_as_before():
        now = kubevela.snapshot()
        assert set(now["objects"]) == set(life.before["objects"])
        assert now == life.before
        return True

    assert eventually(is_as_before, 90)
