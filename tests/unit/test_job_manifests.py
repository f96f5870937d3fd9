"""The job that a round makes, and the Reservation that a job makes."""

import json

import pytest

from controllers.descheduler.facts.jobs import Record
from controllers.descheduler.jobs.manifests import job_for
from koord.api import names
from tests.builders import container
from tests.descheduling import NOW, config
from tests.migrating import Migration

REQUIRED, PREFERRED = (f"{each}DuringSchedulingIgnoredDuringExecution" for each in ("required", "preferred"))
NOT_ON_A = {"key": "metadata.name", "operator": "NotIn", "values": ["a"]}
WEB = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web"}


@pytest.fixture
def scene():
    return Migration()


def test_a_planned_job_names_its_pod_by_uid_and_says_why(scene):
    settings = config(PodLifeTime={"maxPodLifeTimeSeconds": 60})
    move = scene.plan(settings).moves[0]

    job = job_for(move, settings.profile("main").migration, None)

    pod = {"namespace": "shop", "name": "web-0", "uid": "web-0"}
    assert job["spec"] == {"podRef": pod, "mode": "ReservationFirst", "ttl": "5m0s"}
    told = job["metadata"]["annotations"]
    assert (told[names.EVICT_TRIGGER], told[names.EVICT_REASON]) == ("PodLifeTime", move.reason)


def test_a_reservation_is_for_one_pod_of_the_controller_away_from_its_node(scene):
    scene.start()

    made = scene.manifest()

    spec = made["spec"]
    assert made["metadata"]["labels"][names.RESERVATION_ORDER] == str(NOW * 1000)
    assert (spec["owners"], spec["allocateOnce"]) == ([{"controller": WEB | {"namespace": "shop"}}], True)
    assert spec["template"]["spec"]["affinity"] == {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [NOT_ON_A]}]}}
    }
    assert "nodeName" not in spec["template"]["spec"]


def test_a_stateful_sets_reservation_is_for_that_name_alone(scene):
    scene.pod("db-0", "a", metadata={"ownerReferences": [WEB | {"kind": "StatefulSet", "controller": True}]})
    scene.start(pod="db-0")

    (owner,) = scene.manifest()["spec"]["owners"]

    assert (owner["object"], owner["controller"]["kind"]) == ({"namespace": "shop", "name": "db-0"}, "StatefulSet")


def test_a_pinned_pods_reservation_asks_what_it_asked_and_not_for_what_it_was_given(scene):
    asks = {names.RESOURCE_SPEC: '{"requiredCPUBindPolicy": "FullPCPUs"}', names.DEVICE_HINTS: "{}"}
    scene.pod("db-0", "a", annotations=asks | {names.RESOURCE_STATUS: '{"cpuset": "0-1"}', "note": "x"})
    scene.start(pod="db-0")

    assert scene.manifest()["spec"]["template"]["metadata"]["annotations"] == asks


def test_each_of_the_pods_own_terms_bars_its_node_and_the_planned_one_is_preferred(scene):
    terms = [{"matchExpressions": [{"key": each, "operator": "Exists"}]} for each in ("ssd", "nvme")]
    scene.edit("Pod", "shop/web-0", spec={"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
    scene.start(annotations={names.MIGRATION: Record(version=1, pod="web-0", target="b").encode()})

    affinity = scene.manifest()["spec"]["template"]["spec"]["affinity"]["nodeAffinity"]

    assert affinity[REQUIRED]["nodeSelectorTerms"] == [each | {"matchFields": [NOT_ON_A]} for each in terms]
    assert affinity[PREFERRED][0]["preference"]["matchFields"][0]["values"] == ["b"]


def test_a_reservation_holds_nothing_that_may_be_secret(scene):
    secrets = {"env": [{"name": "KEY", "value": "hush"}], "command": ["hush"], "args": ["hush"], "image": "hush"}
    app = container(requests={"cpu": "1"}) | secrets | {"envFrom": [{"secretRef": {"name": "hush"}}]}
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    volumes = [claim, {"name": "keys", "secret": {"secretName": "hush"}}]
    spec = {"containers": [app], "initContainers": [app], "volumes": volumes, "imagePullSecrets": [{"name": "hush"}]}
    scene.edit("Pod", "shop/web-0", spec=spec, metadata={"annotations": {"last-applied": "hush"}})
    scene.start()

    made = scene.manifest()

    assert "hush" not in json.dumps(made)
    kept = made["spec"]["template"]["spec"]
    assert kept["containers"] == kept["initContainers"] == [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]
    assert kept["volumes"] == [claim]


def test_a_users_template_replaces_parts_but_cannot_keep_the_pod_on_its_node(scene):
    pod = {"nodeName": "a", "containers": [container(requests={"cpu": "3"})]}
    spec = {"ttl": "1h", "allocateOnce": False, "template": {"spec": pod}}
    scene.start(reservationOptions={"template": {"metadata": {"name": "wish", "labels": {"by": "me"}}, "spec": spec}})

    made = scene.manifest()

    assert (made["metadata"]["name"], made["metadata"]["labels"]["by"]) == ("wish", "me")
    assert (made["spec"]["ttl"], made["spec"]["allocateOnce"]) == ("1h", True)
    barred = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [NOT_ON_A]}]}}}
    assert made["spec"]["template"]["spec"] == {"containers": pod["containers"], "affinity": barred}


@pytest.mark.parametrize(
    "template",
    [
        "text",
        {"spec": []},
        {"spec": {"template": {"spec": 1}}},
        {"spec": {"template": {"spec": {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [1]}}}}}}},
        {"metadata": {"labels": "text"}},
    ],
)
def test_a_malformed_template_is_refused_in_words(scene, template):
    scene.start(reservationOptions={"template": template})

    with pytest.raises(ValueError, match="is not a Reservation's metadata and spec"):
        scene.manifest()
