"""`make test-monitoring`: one story, in order. A cluster works, is restarted, and then has faults."""

import copy
import json
import re
import time
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests import monitoring, prometheus
from tests.builders import BATCH_CPU, BE, EXAMPLES, GI, MID_CPU, MID_MEMORY, batch, container, pod_in, raw_profile
from tests.cluster.actions import (
    FAST_REPORTS,
    MUTATING,
    OURS,
    STRATEGY,
    admitted,
    allocatable,
    apply,
    unchecked,
    webhook_edited,
)
from tests.cluster.monitoring import scraping
from tests.descheduling import UNLIMITED, raw_config
from tests.support import eventually, get, kubectl

pytestmark = pytest.mark.real_nodes

NODES = ["node1", "node2"]
WORKLOADS = ("ds/koordlet", *(f"deploy/koord-{each}" for each in ("webhook", "manager", "scheduler", "descheduler")))
ONLY_AFTER_FAULTS = {"Pods evicted by agents", "Settings that are not honoured", "Alerts", "Failures"}
# The daemons have these metrics and labels, but this story never gives them these values.
NOT_PROVOKED = {'koord_manager_node_state{reason="StaleMetrics"}', 'koord_webhook_reviews_total{result="error"}'}


class Server(NamedTuple):
    url: str
    started: float

    def now(self, query, **form):
        return prometheus.ask(self.url, "query", query=query, **form)["result"]

    def ever(self, query, since=None):
        """The labels of the series that had a number at any time."""
        span = {"start": since or self.started, "end": time.time(), "step": 2}
        found = prometheus.ask(self.url, "query_range", query=query, **span)["result"]
        return [each["metric"] for each in found if any(value != "NaN" for _, value in each["values"])]

    def alerts(self):
        return {each["metric"]["alertname"].removeprefix("Koordinator") for each in self.now("ALERTS")}

    def empty_panels(self):
        return {title for title, each in monitoring.targets() if not self.ever(monitoring.filled(each["expr"]))}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """One as the Operator would set it up. The other follows the manual, and its alerts fire without waiting."""
    apply(monitoring.named(monitoring.rendered(), "Service", "koordinator-metrics"))
    hasty = copy.deepcopy(monitoring.rules_file())
    for rule in hasty["groups"][0]["rules"]:
        del rule["for"]
    setups = ((scraping.operators_jobs(), monitoring.rules_file()), (scraping.manuals_jobs(), hasty))
    with ExitStack() as stack:
        found = []
        for port, (jobs, rules) in enumerate(setups, 9091):
            folder = tmp_path_factory.mktemp("prometheus")
            (folder / "rules.json").write_text(json.dumps(rules))
            pace = {"scrape_interval": "4s", "evaluation_interval": "2s"}
            config = {"global": pace, "rule_files": ["rules.json"], "scrape_configs": jobs}
            serving = prometheus.serving(folder, f"127.0.0.1:{port}", config, program=scraping.program())
            found.append(Server(stack.enter_context(serving), time.time()))
        yield found


def deployment(name, labels, resources, **more):
    spec = {
        "containers": [container(requests=resources, limits=resources, command=["sleep", "900"])],
        "schedulerName": "koord-scheduler",
        "terminationGracePeriodSeconds": 1,
        **more,
    }
    labels = labels | {"app": name}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def configure(name, **data):
    texts = {key: json.dumps(value) for key, value in data.items()}
    apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": OURS}, "data": texts})


@pytest.fixture(scope="module", autouse=True)
def _at_work(servers):
    """A service, a batch pod, a mid pod, and a pod that the descheduler moves again and again."""
    generous = {"cpuReclaimThresholdPercent": 200, "memoryReclaimThresholdPercent": 100, "midUnallocatedPercent": 50}
    kubectl(
        "annotate", "nodes", "--all", "--overwrite", f"{STRATEGY}={json.dumps(json.loads(FAST_REPORTS) | generous)}"
    )
    for example in ("protect-services", "recommendations"):
        kubectl("apply", "-f", EXAMPLES / f"manifests/{example}.yaml")
    apply(raw_profile(selector={"matchLabels": {"app": "moved"}}, labels={"profiled": "yes"}))
    moving = raw_config(
        UNLIMITED | {"defaultJobMode": "EvictDirectly"},
        {"deschedulingInterval": "10s"},
        PodLifeTime={"maxPodLifeTimeSeconds": 30, "labelSelector": {"matchLabels": {"app": "moved"}}},
    )
    configure("koord-descheduler-config", **{"koord-descheduler-config": moving})
    eventually(lambda: all(allocatable(each).get(BATCH_CPU) for each in NODES))
    small = {"cpu": "10m", "memory": "32Mi"}
    apply(deployment("web", {}, small), deployment("moved", {}, small), deployment("job", BE, batch("100", "64Mi")))
    apply(deployment("middle", {}, {MID_CPU: "50", MID_MEMORY: "32Mi"}, priorityClassName="koord-mid"))


def test_the_manual_gives_targets_the_labels_that_the_service_monitor_does(servers):
    def scraped(server):
        return {each["metric"]["pod"]: each["metric"] for each in server.now('up{endpoint="metrics"} == 1')}

    pods = {each["metadata"]["name"] for each in get("pods", "-n", OURS)["items"]}
    eventually(lambda: all(scraped(each).keys() == pods for each in servers))

    operators, manuals = map(scraped, servers)
    assert [pod for pod in pods if not manuals[pod].items() <= operators[pod].items()] == []


def test_a_cluster_at_work_fills_the_panels_and_the_variables_and_raises_no_alert(servers):
    eventually(lambda: not servers[0].alerts(), 200)  # For 90 s a new Prometheus has mostly seen no leader.
    eventually(lambda: all(each.now("rate(koord_descheduler_ended_jobs_total[2m]) > 0") for each in servers))

    for server in servers:
        assert server.empty_panels() <= ONLY_AFTER_FAULTS
        values = {}
        for variable in (each for each in monitoring.dashboard()["templating"]["list"] if each["type"] == "query"):
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            values[variable["name"]] = prometheus.ask(server.url, f"label/{label}/values", **{"match[]": series})
        assert values == {"node": NODES, "namespace": ["default"]}


def figure(server, title, at=None, **chosen):
    (query,) = (each["expr"] for name, each in monitoring.targets() if name == title)
    return [float(each["value"][1]) for each in server.now(monitoring.filled(query, **chosen), time=at or time.time())]


def test_the_figures_are_the_clusters(servers):
    server = servers[0]

    assert eventually(lambda: figure(server, "Cores lent") == [sum(allocatable(x)[BATCH_CPU] for x in NODES) / 1000])
    assert eventually(lambda: server.now(f'koord_manager_node_held{{resource="{MID_CPU}"}} == 50'))  # Not added in.
    assert figure(server, "Cores borrowed", node="node1|node2") == [0.1]
    assert figure(server, "Memory borrowed") == [GI / 16]
    assert figure(server, "Cores borrowed", node="another") == []
    assert figure(server, "Leaders") == [1, 1, 1]


def test_a_rollout_of_everything_raises_no_alert(servers):
    server, started = servers[0], time.time()

    kubectl("rollout", "restart", "-n", OURS, *WORKLOADS)
    for each in WORKLOADS:
        kubectl("rollout", "status", "-n", OURS, each)

    assert eventually(lambda: figure(server, "Leaders") == [1, 1, 1] and not server.alerts())
    # A pod that starts may be down, or have read no configuration, at its first scrapes.
    waited = {each["alertname"] for each in server.ever("ALERTS", started)}
    assert waited <= {"KoordinatorAgentDown", "KoordinatorSettingsRefused"}
    assert server.ever('ALERTS{alertstate="firing"}') == []


def test_real_faults_raise_their_alerts_and_fill_the_other_panels(servers):
    server, hasty = servers
    unseen = pod_in("default", container(command=["sleep", "900"]), name="missed", labels={"app": "moved"})
    with webhook_edited(MUTATING, "mpod-create", objectSelector={"matchLabels": {"no": "object"}}):
        eventually(lambda: "profiled" not in admitted(unseen)["metadata"]["labels"])
        apply(unseen)
    broken = {
        "colocation-config": {"enable": True},
        "cpu-burst-config": "not an object",
        "resource-threshold-config": {"clusterStrategy": {"enable": True, "memoryEvictThresholdPercent": 3}},
        "resource-qos-config": {"clusterStrategy": {"beClass": {"resctrlQOS": {"enable": True}}}},
    }
    with unchecked("vconfigmap"):
        eventually(lambda: configure("slo-controller-config", **broken) is None)
    apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "virtual"}})
    job = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "PodMigrationJob", "metadata": {"name": "lost"}}
    apply(job | {"spec": {"podRef": {"namespace": "default", "name": "gone"}}})

    eventually(lambda: server.alerts() >= {"PodsMissed", "SettingsRefused", "SettingNotHonoured"})
    eventually(lambda: server.now("koordlet_pod_eviction") and server.now('{reason="NoMetrics", node="virtual"}'))
    eventually(lambda: hasty.now('koord_descheduler_ended_jobs_total{reason="MissingPod"}'))
    assert not server.now('ALERTS{node="virtual"}')

    kubectl("delete", "clusterrolebinding", "koordinator:koordlet")
    eventually(lambda: all(each.now('rate(koord_reconciles_total{outcome="error"}[1m])') for each in servers))
    kubectl("delete", "pods", "-n", OURS, "-l", "app.kubernetes.io/name=koordlet")

    eventually(lambda: all(each.now("rate(koord_watch_failures_total[1m])") for each in servers))
    assert eventually(lambda: (server.empty_panels(), hasty.empty_panels()) == ({"Alerts"}, set()))


def test_queries_name_only_what_the_daemons_export(servers):
    server = servers[1]  # Its targets have the fewest labels.
    queries = [(monitoring.filled(each["expr"]), each["legendFormat"]) for _, each in monitoring.targets()]
    queries += [(each["expr"], json.dumps(each["annotations"])) for each in monitoring.rules()]

    unmatched = set()
    for query, text in queries:
        found = scraping.selectors(query)
        unmatched |= {name + matchers for name, matchers in found if not server.ever(name + matchers)}
        exported = [set(prometheus.ask(server.url, "labels", **{"match[]": name})) for name, _ in found]
        assert exported, query
        assert all(exported), query
        assert scraping.labels_used(query) <= set().union(*exported), query
        kept = re.findall(r"\w+", " ".join(re.findall(r"\bby \(([^)]*)\)", query)[:1]))
        assert set(re.findall(r"{{(?: \$labels\.)?(\w+)", text)) <= set(kept), query

    assert unmatched <= NOT_PROVOKED
    for each in servers:
        (group,) = prometheus.ask(each.url, "rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_at_a_thousand_nodes_no_panel_has_more_than_25_series(servers, tmp_path):
    """Every series that the story made is copied for each node, and the advice for as many workloads."""
    queries = [monitoring.filled(each["expr"]) for _, each in monitoring.targets()]
    names = {name for query in queries for name, _ in scraping.selectors(query)}
    end, series = int(time.time()), {}
    for found in (each for name in names for each in servers[1].now(f"last_over_time({name}[1h])")):
        name, labels, value = found["metric"].pop("__name__"), found["metric"], float(found["value"][1])
        copied = {"node", "workload_name"} & set(labels)
        copied |= {"instance", "pod"} if labels.get("app_kubernetes_io_name") == "koordlet" else set()
        for number in range(1000 if copied else 1):
            its = labels | {key: f"{key}{number}" for key in copied}
            series[name, str(its)] = name, its, [(at, value) for at in (end - 60, end)]
    prometheus.backfill(tmp_path, series.values())

    with prometheus.serving(tmp_path, "127.0.0.1:9093") as url:
        large = Server(url, end)
        sizes = {query: len(large.now(query, time=end)) for query in queries}

        assert figure(large, "Cores borrowed", end) == [100]
    assert {query: size for query, size in sizes.items() if size > 25} == {}
    assert {10, 20} <= set(sizes.values())
