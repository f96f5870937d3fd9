"""Running doctor, and planting faults that are taken away again."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import typer
import yaml
from typer.testing import CliRunner

from koordctl.doctor.command import doctor
from tests.builders import container
from tests.cluster.actions import apply
from tests.support import eventually, kubectl, run

_APP = typer.Typer()
_APP.command()(doctor)


def examined(*flags):
    """In this process, as the tests ask many times."""
    done = CliRunner().invoke(_APP, ["-o", "json", *flags], catch_exceptions=False)
    result = json.loads(done.stdout)
    assert done.exit_code == any(each["severity"] == "failure" for each in result["findings"]) == (not result["ok"])
    return result


def codes(*flags):
    return {each["code"] for each in examined(*flags)["findings"]}


def found(code, words="", *flags, seconds=60):
    """The finding with this code, once there is one with these words in its cause."""

    def probe():
        findings = examined(*flags)["findings"]
        wanted = [each for each in findings if each["code"] == code and words in each["cause"]]
        assert wanted, findings
        return wanted[0]

    return eventually(probe, seconds)


def gone(*unwanted, seconds=90):
    def probe():
        assert not [each for each in examined()["findings"] if each["code"] in unwanted]
        return True

    eventually(probe, seconds)


def paste(finding):
    run("sh", "-c", finding["command"])


def thing(api_version, kind, name, namespace=None, labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def idle_workload(kind, name, namespace="kube-system", labels=None, image="sandbox/busybox:1"):
    """No node has the label that its pods want."""
    pod = {"containers": [container(image=image)], "nodeSelector": {"nowhere": "true"}}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
    }
    return thing("apps/v1", kind, name, namespace, labels, spec=spec)


def vela_kind():
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": "core.oam.dev",
        "scope": "Namespaced",
        "names": {"kind": "Application", "plural": "applications"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "applications.core.oam.dev", spec=spec)


@contextmanager
def planted(*objects):
    eventually(lambda: apply(*objects) is None, 15)  # The API server may not yet have seen a webhook switched off.
    try:
        yield
    finally:
        kubectl(
            "delete",
            "--ignore-not-found",
            "--now",
            "-f",
            "-",
            body={"apiVersion": "v1", "kind": "List", "items": objects},
        )


@contextmanager
def as_account(folder, *roles):
    """The flags for a user who has only these ClusterRoles."""
    subjects = [{"kind": "ServiceAccount", "name": "visitor", "namespace": "default"}]
    rbac = "rbac.authorization.k8s.io"
    bindings = (
        thing(f"{rbac}/v1", "ClusterRoleBinding", f"visitor-{role}", subjects=subjects)
        | {"roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role}}
        for role in roles
    )
    with planted(thing("v1", "ServiceAccount", "visitor", "default"), *bindings):
        config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
        config["users"][0]["user"]["token"] = kubectl("create", "token", "visitor", "-n", "default").stdout.strip()
        (path := folder / "a visitor's config").write_text(json.dumps(config))
        yield "--kubeconfig", str(path)
