"""The addon's dashboard and rules, as their users get them."""

import json
import re
from functools import cache

from koordctl.addon.render import render_addon

EVERYTHING = {name: {"enabled": True} for name in ("serviceMonitor", "dashboard", "alerts", "descheduler")}


def named(objects, kind, name="koordinator"):
    return next((each for each in objects if (each["kind"], each["metadata"]["name"]) == (kind, name)), None)


@cache
def rendered():
    return render_addon(EVERYTHING)


def rules_file(objects=None):
    return named(objects or rendered(), "PrometheusRule")["spec"]


def rules(objects=None):
    return [rule for group in rules_file(objects)["groups"] for rule in group["rules"]]


@cache
def dashboard():
    return json.loads(named(rendered(), "ConfigMap", "koordinator-dashboard")["data"]["koordinator.json"])


def targets():
    return [(panel["title"], target) for panel in dashboard()["panels"] for target in panel.get("targets", ())]


def filled(query, **chosen):
    """As Grafana sends it. A variable that is not chosen is at All."""
    values = {each["name"]: each["allValue"] for each in dashboard()["templating"]["list"] if "allValue" in each}
    values |= {"__interval": "2m", "__rate_interval": "2m"} | chosen
    return re.sub(r"\$([a-z_]+)", lambda found: values[found[1]], query)
