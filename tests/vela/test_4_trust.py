"""applicationNamespaces, against the ways in which an Application can have vela-core write a profile."""

import pytest

from tests.builders import raw_profile
from tests.cluster.actions import apply
from tests.support import eventually, get, kubectl
from tests.vela import kubevela
from tests.vela.kubevela import is_gone, one_component

PROFILE = raw_profile("sneaked", qosClass="BE")
FORGED = raw_profile("sneaked", {"labels": {"app.oam.dev/namespace": "default"}}, qosClass="BE")


@pytest.fixture(scope="module", autouse=True)
def _guarded():
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "tenant"}})
    kubevela.enable("applicationNamespaces={default}")
    yield
    kubectl("delete", "applications", "--all", "-n", "tenant")
    kubevela.purge()


def create(application, namespace):
    body = {"apiVersion": "core.oam.dev/v1beta1", "kind": "Application"} | application
    return kubectl("create", "-n", namespace, "-f", "-", body=body, check=False)


def test_the_component_works_only_in_a_listed_namespace():
    application = one_component("wanted", "koordinator-colocation-profile", {"audit": True})

    assert eventually(lambda: "may not use the component" in create(application, "tenant").stderr)
    assert eventually(lambda: create(application, "default").returncode == 0)
    assert eventually(lambda: kubevela.is_healthy("wanted"))


def step(value):
    workflow = {"steps": [{"name": "s", "type": "apply-object", "properties": {"value": value}}]}
    return {"components": [], "workflow": workflow}


@pytest.mark.parametrize(
    ("name", "spec"),
    [
        ("raw", one_component("c", "k8s-objects", {"objects": [PROFILE]})["spec"]),
        ("raw-forged", one_component("c", "k8s-objects", {"objects": [FORGED]})["spec"]),
        ("step", step(PROFILE)),
        ("step-forged", step(FORGED)),
    ],
)
def test_another_way_in_is_refused_too(name, spec):
    assert create({"metadata": {"name": name}, "spec": spec}, "tenant").returncode == 0

    assert eventually(lambda: "applicationNamespaces are: default" in str(get("application", name, "-n", "tenant")))
    assert is_gone("clustercolocationprofile/sneaked")


def test_the_label_that_tells_cannot_be_filtered_out():
    application = one_component("filtered", "k8s-objects", {"objects": [FORGED]})
    application["metadata"]["annotations"] = {"app.oam.dev/filter-label-keys": "app.oam.dev/namespace"}

    assert "may not filter out the label" in create(application, "tenant").stderr
