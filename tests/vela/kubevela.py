"""Driving vela, and watching the cluster while it works."""

import os
import re
from pathlib import Path

from koordctl import yaml_text
from koordctl.sandbox.commands import SANDBOX_ARGUMENTS
from tests.builders import ROOT
from tests.cluster.actions import OURS
from tests.support import eventually, get, kubectl, run

ADDON = ("application/addon-koordinator", "-n", "vela-system")
ENABLED = {"koordinator.sh/enable-colocation": "true"}


def vela(*arguments, cwd=ROOT, **options):
    return run("vela", *arguments, cwd=cwd, timeout=700, **options)


def enable(*arguments, name="koordinator", verb="enable", **options):
    return vela("addon", verb, name, "--skip-version-validating", *SANDBOX_ARGUMENTS, *arguments, **options)


def is_gone(*what):
    return kubectl("get", *what, check=False).returncode != 0


def disable(*flags):
    vela("addon", "disable", "koordinator", *flags)
    eventually(lambda: is_gone(*ADDON), 180)
    eventually(lambda: is_gone("componentdefinition/koordinator-colocation-profile", "-n", "vela-system"))


def purge():
    kubectl("delete", "applications", "--all", "-n", "default")
    if is_gone(*ADDON):
        enable()
    vela("addon", "upgrade", "koordinator", "--skip-version-validating", "purge=true")
    disable()
    eventually(lambda: is_gone("namespace", OURS), 120)


def up(application):
    """Applies an Application, and returns its status once vela-core has been through it."""
    file = Path(os.environ["KOORD_SANDBOX"], "application.yaml")
    file.write_text(
        yaml_text.dump_documents([{"apiVersion": "core.oam.dev/v1beta1", "kind": "Application"} | application])
    )
    vela("up", "--file", file)
    name = application["metadata"]["name"]
    return eventually(lambda: (status := status_of(name)).get("workflow", {}).get("steps") and status)


def one_component(name, type_, properties, **fields):
    component = {"name": name, "type": type_, "properties": properties, **fields}
    return {"metadata": {"name": name}, "spec": {"components": [component]}}


def status_of(name):
    return get("application", name).get("status", {})


def message_of(name):
    return status_of(name).get("services", [{}])[0].get("message", "")


def is_healthy(name):
    status = status_of(name)
    return status.get("status") == "running" and all(each["healthy"] for each in status["services"])


def all_objects(*selection):
    """Of every kind but Events, which are history and expire by themselves."""
    kinds = kubectl("api-resources", "--verbs=list", "-o", "name").stdout.split()
    kinds = [kind for kind in kinds if not kind.startswith(("events", "componentstatuses"))]
    return get(",".join(kinds), "--all-namespaces", *selection)["items"]


def _schema_of(found):
    named = re.fullmatch(r"[a-z]+-schema-(.+?)(?:-v\d+)?", found["metadata"]["name"])
    return named[1] if named and found["kind"] == "ConfigMap" else None


def snapshot():
    """The API objects, what nodes advertise, and the pods' cgroups."""
    objects = list(all_objects())
    # vela-core may be minutes late with the schema of one of its own definitions. The definition stands for it.
    defined = {each["metadata"]["name"] for each in objects if each["kind"].endswith("Definition")}
    objects = [each for each in objects if _schema_of(each) not in defined]
    nodes = {
        node["metadata"]["name"]: [node["metadata"].get(part) for part in ("labels", "annotations")]
        + [node["status"][part] for part in ("capacity", "allocatable")]
        for node in get("nodes")["items"]
    }
    # The kubelet keeps the tiers' weights in step with their pods, a minute behind.
    files = "-name cpu.cfs_quota_us -o -name cpu.max -o -name memory.limit_in_bytes -o -name memory.max"
    script = (
        f"find /sys/fs/cgroup -path '*kubepods*' \\( {files} \\) -exec grep -H . {{}} + | sort; ls -A /run/koordinator"
    )
    return {
        "objects": sorted(f"{o['kind']} {o['metadata'].get('namespace', '')}/{o['metadata']['name']}" for o in objects),
        "nodes": nodes,
        "cgroups": {name: run("on-node", name, "sh", "-c", script, check=False).stdout for name in nodes},
    }
