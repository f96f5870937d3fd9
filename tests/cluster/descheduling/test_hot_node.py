"""node1 is overloaded, first with no room on node2 and then with room. The tests run in order."""

import json
import time
from collections import Counter

import pytest
import yaml

from controllers.descheduler.config.document import KEY, NAME
from koord.api import names, quantity
from koordctl.sandbox.node import MEMORY_BYTES
from tests.builders import EXAMPLES, MI
from tests.cluster.actions import OURS, apply, colocation_config, events, metric, new_namespace, our_pods
from tests.cluster.descheduling.shop import HELD_MI, REPLICAS, Shop
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

APP = "koord-descheduler"
EXAMPLE = EXAMPLES / "manifests/descheduler-config.yaml"
POD_PERCENT = 100 * HELD_MI * MI / MEMORY_BYTES
WINDOW_SECONDS = 15
REPORTS = {"enable": True, "metricReportIntervalSeconds": 5, "metricAggregateDurationSeconds": WINDOW_SECONDS}
ANY_CPU_USE = '{"usageThresholds": {"cpu": 0, "memory": 95}}'


@pytest.fixture(scope="module")
def shop():
    colocation_config(REPORTS)
    kubectl("annotate", "nodes", "--all", f"{names.USAGE_THRESHOLDS}={ANY_CPU_USE}")
    with new_namespace() as namespace:
        shop = Shop(namespace)
        shop.fill("node2")
        shop.open()
        opened_at = time.monotonic()
        eventually(lambda: time.monotonic() > opened_at + WINDOW_SECONDS and loaded_pods("node1") == REPLICAS, 120)
        yield shop
        kubectl("delete", "configmap", NAME, "-n", OURS, "--ignore-not-found")
        kubectl("delete", "podmigrationjobs", "--all")
    kubectl("annotate", "nodes", "--all", f"{names.USAGE_THRESHOLDS}-")
    kubectl("delete", "configmap/ack-slo-config", "-n", "kube-system")


@pytest.fixture(scope="module")
def config(shop, tmp_path_factory):
    """The example, made quick, and with a threshold that node1 is over by one and a half pods."""
    high = round(node_in(preview(EXAMPLE), "node1")["before"]["memory"] - 1.5 * POD_PERCENT, 1)
    stored = yaml.safe_load(EXAMPLE.read_text())
    document = yaml.safe_load(stored["data"][KEY]) | {"deschedulingInterval": "2s"}
    load, migration = (each["args"] for each in document["profiles"][0]["pluginConfig"])
    load |= {"highThresholds": {"memory": high}, "lowThresholds": {"memory": high - POD_PERCENT}}
    load["anomalyCondition"] = {"consecutiveAbnormalities": 1}
    migration["objectLimiters"] = {"workload": {"duration": "1s"}}
    file = tmp_path_factory.mktemp("descheduler") / "config.json"
    file.write_text(json.dumps(stored | {"data": {KEY: json.dumps(document)}}))
    return file


def loaded_pods(node):
    reported = get("nodemetric", node)["status"].get("podsMetric", ())
    uses = (each["podUsage"]["resources"]["memory"] for each in reported if each["name"].startswith("web-"))
    return sum(quantity.whole(each) >= HELD_MI * MI for each in uses)


def preview(file=None):
    done = koordctl("explain", "descheduling", "-o", "json", *(("--config", file) if file else ()))
    assert done.stderr == ""
    return json.loads(done.stdout)


def node_in(plan, name):
    return next(each for each in plan["nodes"] if each["name"] == name)


def jobs():
    return sorted(get("podmigrationjobs")["items"], key=lambda each: each["metadata"]["creationTimestamp"])


def wait_for_rounds(count):
    def rounds():
        return metric(APP, "koord_descheduler_planning_seconds_count")

    wanted = rounds() + count
    eventually(lambda: rounds() >= wanted, 120)


def test_the_example_can_be_previewed_as_it_is(shop):
    plan = preview(EXAMPLE)

    assert [(each["high"]["cpu"], each["high"]["memory"]) for each in plan["nodes"]] == [(65, 80)] * 2
    assert node_in(plan, "node1")["before"]["memory"] > REPLICAS * POD_PERCENT
    assert plan["moves"] == []


def test_with_no_room_elsewhere_nothing_is_evicted_and_the_node_and_the_job_say_why(shop, config):
    before = shop.places()
    assert Counter(before.values()) == {"node1": REPLICAS}

    kubectl("apply", "-f", config)

    (told,) = eventually(lambda: events("node1", "CannotRelieve"))
    assert told.startswith("it is hot") and "node2" in told and "0 of cpu left" in told
    assert jobs() == []

    spec = {"podRef": {"namespace": shop.namespace, "name": min(before)}}
    kind = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob"}
    apply(kind | {"metadata": {"name": "by-hand"}, "spec": spec})

    kubectl("wait", "pmj/by-hand", "--for=jsonpath={.status.phase}=Failed", "--timeout=90s")
    (job,) = jobs()
    assert job["status"]["reason"] == "Unschedulable"
    assert "0/2 nodes are available" in job["status"]["message"] and "1 Insufficient cpu" in job["status"]["message"]
    assert eventually(lambda: not get("reservations")["items"])
    assert shop.places() == before
    kubectl("delete", "-f", config)
    kubectl("delete", "pmj/by-hand")


def test_pods_move_as_previewed_until_the_node_is_under_its_threshold_and_no_request_fails(shop, config, capsys):
    shop.make_room()
    before, plan = shop.places(), preview(config)
    (first,) = plan["moves"]  # One pod of the five may be unavailable.
    assert (first["from"], first["to"], node_in(plan, "node1")["state"]) == ("node1", "node2", "hot")
    assert jobs() == []

    with shop.called_from("node2") as calls:
        kubectl("apply", "-f", config)
        eventually(lambda: [each.get("status", {}).get("phase") for each in jobs()] == ["Succeeded"] * 2, 180)
        wait_for_rounds(WINDOW_SECONDS // 2 + 3)  # Until no report has a trace of the pods that left.

    moved, after, end = [each["spec"]["podRef"]["name"] for each in jobs()], shop.places(), preview()
    answers = calls["answers"]
    with capsys.disabled():
        loads = (node_in(plan, "node1")["before"], node_in(end, "node1")["before"], node_in(end, "node1")["high"])
        print("\nnode1's memory went from {}% to {}%, against {}%".format(*(each["memory"] for each in loads)))
        print(f"{sum(answers.values())} requests were answered, and {len(calls['failures'])} failed")
    assert calls["failures"] == []
    assert answers.keys() == before.keys() | after.keys()
    assert sorted(moved) == sorted(before.keys() - after.keys())
    assert Counter(after.values()) == {"node1": REPLICAS - 2, "node2": 2}
    assert (end["moves"], [each["name"] for each in end["nodes"] if each["state"] == "hot"]) == ([], [])
    assert loaded_pods("node2") == 2


def test_the_descheduler_had_the_rights_that_it_needed():
    (pod,) = our_pods(APP)

    log = kubectl("logs", pod["metadata"]["name"], "-n", OURS).stdout.lower()

    assert "forbidden" not in log and "traceback" not in log
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
