import itertools
import json
import re

import pytest

from koordctl.addon import arguments
from koordctl.addon.package import write_repository
from koordctl.addon.render import render_addon
from koordctl.errors import UserError
from tests import monitoring
from tests.builders import ROOT
from tests.monitoring import EVERYTHING, named
from tests.prometheus import promtool
from tests.support import run

OBJECTS = {
    "serviceMonitor": ("ServiceMonitor", "koordinator"),
    "dashboard": ("ConfigMap", "koordinator-dashboard"),
    "alerts": ("PrometheusRule", "koordinator"),
}


def render(text):
    return render_addon(arguments.parse([text]))


@pytest.mark.parametrize("name", ["dashboard", "alerts"])
def test_each_part_is_off_until_asked_for(name):
    default = render_addon({})

    added = [each for each in render(f"{name}.enabled=true") if each not in default]

    assert [(each["kind"], each["metadata"]["name"]) for each in added] == [OBJECTS[name]]


@pytest.mark.parametrize(
    ("given", "namespace", "label"),
    [
        ("namespace=ours", "ours", "1"),
        ("dashboard.namespace=grafana,dashboard.labels.grafana_dashboard=true", "grafana", "true"),
    ],
)
def test_the_dashboard_is_where_the_sidecar_looks(given, namespace, label):
    metadata = named(render(f"dashboard.enabled=true,{given}"), *OBJECTS["dashboard"])["metadata"]

    assert (metadata["namespace"], metadata["labels"]["grafana_dashboard"]) == (namespace, label)


def test_a_bad_namespace_is_refused_by_name():
    with pytest.raises(UserError, match=r"dashboard\.namespace"):
        render("dashboard.enabled=true,dashboard.namespace=Not_One")


def test_the_rules_follow_the_parameters():
    objects = render("alerts.enabled=true,alerts.labels.shard=2,namespace=ours,webhook.failurePolicy=Fail")

    assert named(objects, "PrometheusRule")["metadata"]["labels"]["shard"] == "2"
    assert "koordinator-system" not in str(objects)
    assert monitoring.rules(objects)[0]["annotations"]["description"].startswith("New pods are refused.")


def test_what_is_not_installed_is_not_missed():
    rules = monitoring.rules(
        render("alerts.enabled=true,webhook.replicas=0,agent.enabled=false,scheduler.enabled=false")
    )

    assert [each["labels"]["component"] for each in rules if "component" in each["labels"]] == ["koord-manager"]
    assert "koordlet" not in str(rules)


def test_a_packaged_addon_has_the_same(tmp_path, monkeypatch):
    expected = [named(monitoring.rendered(), *each) for each in OBJECTS.values()]
    run("tar", "-xf", write_repository(tmp_path, "example.com/k:2")[1], cwd=tmp_path)
    monkeypatch.setattr("koordctl.addon.render.FOLDER", tmp_path / "koordinator")

    objects = render_addon(EVERYTHING)

    assert [named(objects, *each) for each in OBJECTS.values()] == expected


def test_the_manual_has_each_alert_and_each_row():
    manual = (ROOT / "docs/alerts.md").read_text()
    rows = [each["title"] for each in monitoring.dashboard()["panels"] if each["type"] == "row"]

    assert set(re.findall(r"^\| `(Koordinator\w+)`", manual, re.MULTILINE)) == {x["alert"] for x in monitoring.rules()}
    assert re.findall(r"^\| ([A-Z][a-z ]+) \| .*\? \|$", manual, re.MULTILINE) == rows


def test_panels_fill_the_grid_in_order_and_use_the_chosen_data_source():
    panels = monitoring.dashboard()["panels"]

    y = 0
    for _, line in itertools.groupby((each["gridPos"] for each in panels), lambda place: place["y"]):
        x = 0
        for place in line:
            assert (place["x"], place["y"]) == (x, y)
            x += place["w"]
        assert x == 24
        y += place["h"]
    assert len({each["id"] for each in panels}) == len({each["title"] for each in panels}) == len(panels)
    assert {target["datasource"]["uid"] for _, target in monitoring.targets()} == {"${datasource}"}


def test_every_panels_query_is_promql(tmp_path):
    records = [
        {"record": f"panel:{number}", "expr": monitoring.filled(target["expr"])}
        for number, (_, target) in enumerate(monitoring.targets())
    ]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "panels", "rules": records}]}))

    assert f"SUCCESS: {len(records)} rules" in promtool("check", "rules", tmp_path / "rules.json").stdout
