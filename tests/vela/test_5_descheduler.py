"""The descheduler under vela, from being switched on to being switched off. The tests run in order."""

import json

import pytest

from controllers.descheduler.config.document import KEY, NAME
from controllers.descheduler.facts import memory
from koord.api import names
from koordctl.addon.render import render_addon
from tests.builders import EXAMPLES, container
from tests.cluster.actions import OURS, apply, our_pods
from tests.descheduling import raw_config
from tests.support import eventually, get, kubectl
from tests.vela import kubevela
from tests.vela.kubevela import is_healthy, message_of, vela

ON = "descheduler.enabled=true"
JOB, APPLICATION = "move-ledger-0", "pod-migration"


@pytest.fixture(scope="module", autouse=True)
def _ledger():
    kubevela.enable(ON)
    labels = {"app": "ledger"}
    pod = {"schedulerName": names.SCHEDULER, "terminationGracePeriodSeconds": 1}
    app = container(requests={"cpu": "10m", "memory": "16Mi"})
    template = {"metadata": {"labels": labels}, "spec": pod | {"containers": [app]}}
    spec = {"replicas": 2, "serviceName": "ledger", "selector": {"matchLabels": labels}, "template": template}
    apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "ledger"}, "spec": spec})
    kubectl("rollout", "status", "statefulset/ledger", "--timeout=180s")
    yield
    kubectl("delete", "statefulset/ledger")
    kubevela.purge()


def remembered_moves():
    return json.loads(get("configmap", memory.NAME, "-n", OURS).get("data", {}).get(memory.KEY, "{}")).get("moved")


def job_names():
    return {each["metadata"]["name"] for each in get("podmigrationjobs")["items"]}


def named(objects):
    return {(each["kind"], each["metadata"]["name"]) for each in objects}


def test_the_example_waits_for_a_configuration_and_is_healthy_once_its_pod_has_moved():
    old = get("pod/ledger-0")

    vela("up", "--file", EXAMPLES / "pod-migration.yaml")

    assert eventually(lambda: message_of(APPLICATION).startswith("Pending: the descheduler evicts nothing"), 90)
    assert not is_healthy(APPLICATION)

    kubectl("apply", "-f", EXAMPLES / "manifests/descheduler-config.yaml")

    assert eventually(lambda: is_healthy(APPLICATION), 180)
    node = get("pod/ledger-0")["spec"]["nodeName"]
    assert node != old["spec"]["nodeName"]
    assert message_of(APPLICATION) == f"Succeeded: pod default/ledger-0 is ready on {node}"


def test_enabling_again_keeps_what_the_descheduler_remembers():
    before, moved = eventually(remembered_moves), get("pod/ledger-0")["metadata"]["uid"]
    (leader,) = our_pods("koord-descheduler")
    store = ("configmap", memory.NAME, "-n", OURS)

    kubevela.enable(ON, "manager.replicas=1")
    kubectl("label", "--overwrite", *store, "app.kubernetes.io/part-of=tampered")
    eventually(lambda: "tampered" not in get(*store)["metadata"]["labels"].values())  # vela has applied it once more.

    assert list(before) == [get("statefulset/ledger")["metadata"]["uid"]]
    assert remembered_moves() == before
    assert named(our_pods("koord-descheduler")) == named([leader])
    assert get("pod/ledger-0")["metadata"]["uid"] == moved


def test_switching_it_off_removes_its_objects_and_its_own_jobs_and_leaves_those_of_users():
    old = {"maxPodLifeTimeSeconds": 1, "labelSelector": {"matchLabels": {"apps.kubernetes.io/pod-index": "1"}}}
    text = json.dumps(raw_config(top={"deschedulingInterval": "0s"}, PodLifeTime=old))
    kubectl("patch", "configmap", NAME, "-n", OURS, "-p", json.dumps({"data": {KEY: text}}))
    eventually(lambda: job_names() - {JOB})
    its = named(render_addon({"descheduler": {"enabled": True}})) - named(render_addon({}))

    kubevela.enable("descheduler.enabled=false", "manager.replicas=1")

    def is_all_gone():
        left = get(",".join({kind for kind, _ in its}), "--all-namespaces")["items"]
        assert (named(left) & its, our_pods("koord-descheduler")) == (set(), [])
        assert (job_names(), get("reservations")["items"]) == ({JOB}, [get("reservation", reserved)])
        return True

    reserved = get("podmigrationjob", JOB)["metadata"]["uid"]
    assert eventually(is_all_gone, 120)
    assert get("configmap", NAME, "-n", OURS)["data"] == {KEY: text}
