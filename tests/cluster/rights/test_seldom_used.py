"""`make test-rights`: what each component seldom has to do, under its own account. It ends with the addon gone."""

import base64
import json
import ssl
from urllib.request import Request, urlopen

import pytest

from controllers.descheduler.facts.jobs import KEPT_SECONDS
from koord.api import lifecycle, names
from koord.api.topology import NodeResourceTopology
from tests.admitting import review
from tests.builders import EXAMPLES, container, pod_in, raw_profile
from tests.cards import raw_device
from tests.cluster.actions import MUTATING, OURS, apply, webhook_replicas_agree
from tests.placing import raw_topology
from tests.support import eventually, get, kubectl

SCHEDULING = "scheduling.koordinator.sh/v1alpha1"
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container(requests={"cpu": "1"})]}}


def listed(kinds):
    return get(kinds, "--all-namespaces")["items"]


@pytest.mark.parametrize("name", ["koordinator-manager", "koord-extender", "koord-descheduler"])
def test_a_leader_replaces_its_deleted_lease(name):
    def holder():
        return get("lease", name, "-n", OURS).get("spec", {}).get("holderIdentity")

    before = eventually(holder)

    kubectl("delete", "lease", name, "-n", OURS)

    assert eventually(holder) == before


def test_the_webhook_asks_for_a_namespace_that_it_has_not_heard_of():
    apply(raw_profile(labels={"profiled": "yes"}))
    webhook_replicas_agree(pod_in("default"))
    address = next(each["clientConfig"] for each in get(MUTATING)["webhooks"] if each["name"].startswith("mpod-create"))
    trust = ssl.create_default_context(cadata=base64.b64decode(address["caBundle"]).decode())
    body = json.dumps(review(pod_in("unheard-of"), namespace="unheard-of")).encode()

    with urlopen(Request(address["url"], body, {"Content-Type": "application/json"}), context=trust) as answer:
        response = json.load(answer)["response"]

    assert (response["allowed"], b"profiled" in base64.b64decode(response["patch"])) == (True, True)


def test_the_manager_takes_back_advice_that_has_lost_its_label():
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": "web"}}, "template": TEMPLATE}
    apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    kubectl("apply", "-f", EXAMPLES / "manifests/recommendations.yaml")
    (before,) = eventually(lambda: listed("advice"))

    kubectl("label", "advice", "--all", f"{names.MANAGED_BY}-")

    assert eventually(lambda: listed("advice")[0]["metadata"]["labels"] == before["metadata"]["labels"])
    assert listed("advice")[0]["metadata"]["uid"] == before["metadata"]["uid"]


def test_the_scheduler_deletes_a_reservation_that_has_ended():
    spec = {"ttl": "1s", "template": TEMPLATE, "owners": [{"labelSelector": {"matchLabels": {"app": "web"}}}]}

    apply({"apiVersion": SCHEDULING, "kind": "Reservation", "metadata": {"name": "brief"}, "spec": spec})

    assert eventually(lambda: not listed("reservations"))


def test_the_descheduler_deletes_a_job_some_time_after_its_end():
    spec = {"ttl": "1s", "podRef": {"namespace": "default", "name": "gone"}}

    apply({"apiVersion": SCHEDULING, "kind": "PodMigrationJob", "metadata": {"name": "brief"}, "spec": spec})

    assert eventually(lambda: get("podmigrationjob/brief").get("status", {}).get("phase") == "Failed")
    kubectl(
        "wait", "--for=delete", "podmigrationjob/brief", f"--timeout={KEPT_SECONDS + 60}s", timeout=KEPT_SECONDS + 90
    )


def test_the_manager_holds_velas_markers_until_it_has_deleted_the_agents_reports():
    markers = ("configmaps", lifecycle.NAME, lifecycle.PURGE_GUARD, "-n", OURS)
    topology = raw_topology() | {"apiVersion": NodeResourceTopology.KIND.api_version, "kind": "NodeResourceTopology"}
    apply(raw_device([]), topology)
    kubectl("label", "devices,noderesourcetopologies", "--all", f"{names.MANAGED_BY}={names.MANAGER}")
    kubectl("label", *markers, f"{names.APPLICATION_NAME}=addon-koordinator")
    eventually(lambda: all(each["metadata"].get("finalizers") for each in get(*markers)["items"]))

    kubectl("delete", *markers)

    assert listed("devices,noderesourcetopologies") == []
