"""`promtool test rules` on an hour of a cluster, sampled each minute. A case shows only what differs from health."""

import json
import re

from controllers.main import LEASE_NAME as MANAGER_LEASE
from controllers.overcommit.formula import Reason
from scheduler.extender import LEASE_NAME as EXTENDER_LEASE
from tests import monitoring
from tests.prometheus import promtool

LEASES = {"koord-manager": MANAGER_LEASE, "koord-scheduler": EXTENDER_LEASE, "koord-descheduler": "koord-descheduler"}
DAY = 86400


def of(app, pod, name, **labels):
    labels |= {"job": "koordinator-metrics", "endpoint": "metrics", "app_kubernetes_io_name": app}
    labels |= {"instance": f"{app}-{pod}", "pod_node": f"node{pod}"}
    return f"{name}{{{','.join(f'{key}={json.dumps(value)}' for key, value in sorted(labels.items()))}}}"


def up(app, pod=1):
    return of(app, pod, "up")


def leads(app, pod=1):
    return of(app, pod, "koord_leader", lease=LEASES[app])


def manager(name, pod=1, **labels):
    return of("koord-manager", pod, f"koord_manager_{name}", **labels)


def state(reason, pod=1, node="node1"):
    return manager("node_state", pod, node=node, reason=reason)


def agent(name, pod=1, **labels):
    return of("koordlet", pod, f"koordlet_{name}", node=f"node{pod}", **labels)


def reviews(result):
    return of("koord-webhook", 1, "koord_webhook_reviews_total", result=result)


def certificate(pod):
    return of("koord-webhook", pod, "koord_webhook_certificate_remaining_seconds", certificate="serving")


def configured(pod):
    return of("koord-descheduler", pod, "koord_descheduler_config_valid")


def watch(pod):
    return of("koordlet", pod, "koord_watch_failures_total", kind="Pod")


def reconciles(outcome):
    return of("koord-manager", 1, "koord_reconciles_total", controller="overcommit", outcome=outcome)


APPS = ("koord-webhook", "koordlet", *LEASES)
EVICTED = agent("pod_eviction", reason="BEMemoryEvict")
HEALTHY = {
    **{up(app, pod): "1x60" for app in APPS for pod in (1, 2)},
    **{leads(app, pod): f"{2 - pod}x60" for app in LEASES for pod in (1, 2)},
    **{configured(pod): f"{2 - pod}x60" for pod in (1, 2)},
    **{certificate(pod): f"{3000 * DAY}x60" for pod in (1, 2)},
    **{manager("config_valid", pod, key="colocation-config"): "1x60" for pod in (1, 2)},
    **{agent("feature_honoured", pod, feature="CPUBurst"): "1x60" for pod in (1, 2)},
    agent("start_time"): "0x60",
    agent("cgroup_failing_writes"): "0x60",
    state(Reason.LENDING): "1x60",
    reviews("patched"): "0+100x60",
    reconciles("ok"): "0+10x60",
}
GOES, DIPS, COMES = "1x9 stale", "1x9 0x1 1x50", "_x10 0x1 1x50"
LOOPS = "1x9" + " 1 stale _ _ _" * 10
ROLLOUT = {
    **{up(app, pod): GOES for app in APPS for pod in (1, 2)},
    **{up(app, 3): COMES for app in APPS},
    **{leads(app): GOES for app in LEASES},
    **{leads(app, 2): "0x9 stale" for app in LEASES},
    **{leads(app, 3): COMES for app in LEASES},
    configured(3): COMES,
}

QUIET = {
    "a healthy cluster": {},
    "a rollout with two minutes of nobody": ROLLOUT,
    "a new Prometheus takes two minutes to find the pods": {name: f"_x2 {values}" for name, values in HEALTHY.items()},
    "one webhook and the followers are down": {up(app, 2): "0x60" for app in APPS if app != "koordlet"},
    "an agent restarts": {up("koordlet"): DIPS},
    "a node goes soon after its agent": {up("koordlet"): "1x9 0x8 stale"},
    "a node is meant to have no agent": {state(Reason.NO_METRICS, node="virtual"): "1x60"},
    "a new node reports within minutes": {state(Reason.NO_METRICS): "1x3 stale"},
    "a node is busy": {state(Reason.NODE_BUSY): "1x60"},
    "a write fails for a while": {agent("cgroup_failing_writes"): "0x9 1x10 0x40"},
    "a setting is mended in time": {
        agent("feature_honoured", feature="CPUBurst"): "0x20 1x40",
        manager("config_valid", key="colocation-config"): "0x5 1x55",
    },
    "nine evictions at once": {EVICTED: "_x35 9x25"},
    "a new Prometheus meets old evictions": {EVICTED: "50x60"},
    "old evictions come back after a gap": {EVICTED: "50x9 stale _x10 50x40"},
    "4% errors, and many denials": {reviews("error"): "0+8x60", reviews("denied"): "0+92x60"},
    "no requests": {reviews("patched"): "5x60", reviews("error"): "5x60"},
    "a certificate has 30 days": {certificate(1): f"{30 * DAY}x60"},
    "a missed pod ends soon": {manager("missed_pods", profile="batch"): "1x9 stale"},
    "agents take turns at failing a watch": {watch(pod): f"0x{4 * pod} 1x60" for pod in range(1, 12)},
    "a fifth of the work fails, and much conflicts": {reconciles("error"): "0+5x60", reconciles("conflict"): "0+10x60"},
}


def down(app, lack, change, severity="critical"):
    return "ComponentDown", change, 17, {"component": app, "severity": severity}, f"No pod of {app} {lack}"


def agent_down(change):
    return "AgentDown", change, 24, {"node": "node1"}, "The agent on node1 does not answer, or does not report"


def evicting(values):
    return (
        "EvictingOften",
        {EVICTED: values},
        45,
        {"node": "node1"},
        "The agent on node1 has evicted 10 pods in 30 minutes",
    )


# The alert, the change, a minute at which it fires, its labels and its summary.
FIRING = {
    "no webhook answers": down("koord-webhook", "answers", {up("koord-webhook", pod): "1x9 0x50" for pod in (1, 2)}),
    "the agents are deleted": down("koordlet", "answers", {up("koordlet", pod): GOES for pod in (1, 2)}),
    "managers answer but none leads": down("koord-manager", "leads", {leads("koord-manager"): "1x9 0x50"}),
    "the scheduler is in a crash loop": down("koord-scheduler", "leads", {leads("koord-scheduler"): LOOPS}),
    "only a following descheduler is left": down(
        "koord-descheduler", "leads", {leads("koord-descheduler"): GOES, configured(1): GOES}, "warning"
    ),
    "an agent is down": agent_down({up("koordlet"): "1x9 0x50"}),
    "an agent is in a crash loop": agent_down({up("koordlet"): "1x9" + " 0x3 1" * 10}),
    "an agent is down and its node stale": agent_down({up("koordlet"): "0x60", state(Reason.STALE_METRICS): "1x60"}),
    "an agent runs and never reports": agent_down({state(Reason.NO_METRICS): "1x60"}),
    "a node stays stale under a new leader": agent_down(
        {state(Reason.STALE_METRICS): "1x19 stale", state(Reason.STALE_METRICS, 2): "_x22 1x40"}
    ),
    "writes keep failing": (
        *("CgroupWritesFailing", {agent("cgroup_failing_writes"): "3x60"}, 15, {"node": "node1"}),
        "The agent on node1 cannot put 3 of its settings in place",
    ),
    "two nodes lack a feature": (
        *("SettingNotHonoured", {agent("feature_honoured", pod, feature="CPUBurst"): "0x60" for pod in (1, 2)}),
        *(30, {"feature": "CPUBurst"}, "CPUBurst does not work as it is set on 2 of the nodes"),
    ),
    "an agent's first evictions are ten at once": evicting("_x35 10x25"),
    "ten more evictions": evicting("50x35 60x25"),
    "a fifth of the reviews fail": (
        *("WebhookFailing", {reviews("error"): "0+25x60"}, 12, {}),
        "The webhook cannot answer 20% of its requests",
    ),
    "one replica serves an old certificate": (
        *("CertificateExpiring", {certificate(2): f"{29 * DAY}x60"}, 15, {"certificate": "serving"}),
        "The webhook's serving certificate has 29d 0h 0m 0s left",
    ),
    "pods stay missed under a new leader": (
        "PodsMissed",
        {manager("missed_pods", profile="batch"): "2x9 stale", manager("missed_pods", 2, profile="batch"): "_x12 2x50"},
        *(15, {"profile": "batch"}, "The profile batch did not reach 2 of its live pods"),
    ),
    "both managers refuse a key": (
        *("SettingsRefused", {manager("config_valid", pod, key="colocation-config"): "0x60" for pod in (1, 2)}),
        *(10, {"key": "colocation-config"}, "The manager refuses colocation-config"),
    ),
    "the leading descheduler has no configuration": (
        *("SettingsRefused", {configured(1): "0x60"}, 30, {"key": "koord-descheduler-config"}),
        "The descheduler has no configuration that it can use",
    ),
    "two agents cannot watch": (
        *("WatchFailing", {watch(pod): "0+2x60" for pod in (1, 2)}, 16, {"component": "koordlet", "kind": "Pod"}),
        "koordlet cannot watch Pod objects in 2 of its pods",
    ),
    "half of the work fails": (
        *("ControllerFailing", {reconciles("error"): "0+10x60"}, 16),
        {"component": "koord-manager", "controller": "overcommit"},
        "The controller overcommit of koord-manager fails 50% of the time",
    ),
}


def rule_of(name, labels):
    (rule,) = (
        each
        for each in monitoring.rules()
        if each["alert"] == f"Koordinator{name}" and all(labels.get(key, v) == v for key, v in each["labels"].items())
        if ("key" in each["labels"]) == (labels.get("key") == "koord-descheduler-config")
    )
    return rule


def hour(case, change, fired, alert_tests=()):
    """`fired` has the names of the alerts that fire at any time in it."""
    ever = {
        "expr": 'group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1h]))',
        "eval_time": "1h",
        "exp_samples": [{"labels": f'{{alertname="{each}"}}', "value": 1} for each in fired],
    }
    # promtool names the expression of a check that fails, but not its group.
    ever["expr"] += f" # {case}"
    series = [{"series": name, "values": values} for name, values in (HEALTHY | change).items()]
    checks = {"promql_expr_test": [ever], "alert_rule_test": alert_tests}
    return {"name": case, "interval": "1m", "input_series": series} | checks


def firing_hour(case, name, change, minute, labels, summary):
    rule = rule_of(name, labels)
    description = re.sub(r"{{ \$labels\.(\w+) }}", lambda found: labels[found[1]], rule["annotations"]["description"])
    alert = {
        "exp_labels": {"severity": "warning", "namespace": "koordinator-system"} | labels,
        "exp_annotations": {"summary": summary, "description": description},
    }
    expected = {4: [], minute: [alert], 60: [alert]}
    tests = [{"eval_time": f"{at}m", "alertname": rule["alert"], "exp_alerts": each} for at, each in expected.items()]
    return hour(case, change, [rule["alert"]], tests)


def verdict(folder, hours):
    (folder / "rules.json").write_text(json.dumps(monitoring.rules_file()))
    (folder / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": hours}))
    return promtool("test", "rules", folder / "test.json").stdout


def test_nothing_fires_in_a_quiet_case(tmp_path):
    assert "SUCCESS" in verdict(tmp_path, [hour(case, change, []) for case, change in QUIET.items()])


def test_each_fault_fires_its_own_alert_and_no_other(tmp_path):
    assert "SUCCESS" in verdict(tmp_path, [firing_hour(case, *row) for case, row in FIRING.items()])


def test_every_rule_has_a_case_that_fires():
    tested = [rule_of(name, labels) for name, _, _, labels, _ in FIRING.values()]

    assert [each for each in monitoring.rules() if each not in tested] == []
