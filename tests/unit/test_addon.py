import pytest

from koord import __version__
from koord.api.classes import PRIORITY_VALUES
from koord.api.profile import ProfileSpec
from koordctl.addon.render import metadata, render_addon, render_files
from koordctl.errors import UserError
from koordctl.manifests import Manifest
from scripts import generate
from tests.builders import ROOT


@pytest.fixture(scope="module")
def objects():
    return render_addon({})


def of_kind(objects, *kinds):
    return {each["metadata"]["name"]: each for each in objects if each["kind"] in kinds}


def pod_specs(objects):
    return {
        name: each["spec"]["template"]["spec"] for name, each in of_kind(objects, "Deployment", "DaemonSet").items()
    }


def component(properties, type_="koordinator-colocation-profile", spec=None, **fields):
    body = {"spec": {"components": [{"name": "c", "type": type_, "properties": properties, **fields}], **(spec or {})}}
    (rendered,) = render_files(
        [Manifest("app.yaml", {"apiVersion": "core.oam.dev/v1beta1", "kind": "Application"} | body)]
    )
    return rendered


def test_the_committed_crds_are_current():
    for path, text in generate.crd_files().items():
        assert path.read_text() == text, "run make generate"


def test_the_addon_has_the_packages_version_and_its_link():
    assert metadata()["version"] == __version__
    assert (ROOT / "koordinator").readlink().name == "addon"


def test_default_images(objects):
    images = {name: spec["containers"][0]["image"] for name, spec in pod_specs(objects).items()}

    assert images.pop("koord-scheduler").endswith("/kube-scheduler:v1.34.3")
    assert set(images.values()) == {f"localhost/koordinator:{__version__}"}


@pytest.mark.parametrize(
    ("version", "tag"), [("v1.31.4-eks-1", "v1.31.4"), ("1.30.2+k3s1", "v1.30.2"), ("1.32", "v1.32.0")]
)
def test_the_scheduler_follows_the_clusters_version(version, tag):
    image = pod_specs(render_addon({"kubernetesVersion": version}))["koord-scheduler"]["containers"][0]["image"]

    assert image.rpartition(":")[2] == tag


def test_priority_classes(objects):
    assert {name: each["value"] for name, each in of_kind(objects, "PriorityClass").items()} == PRIORITY_VALUES


def test_what_others_need_comes_first_and_the_webhooks_last(objects):
    kinds = [each["kind"] for each in objects]

    assert kinds.index("Namespace") < kinds.index("ServiceAccount") < kinds.index("Deployment")
    assert (
        kinds.index("CustomResourceDefinition")
        < kinds.index("Deployment")
        < kinds.index("MutatingWebhookConfiguration")
    )


def test_only_the_agent_is_root_and_nothing_is_privileged(objects):
    for name, spec in pod_specs(objects).items():
        assert (spec["securityContext"]["runAsUser"] == 0) == (name == "koordlet")
        assert not {"hostPID", "hostNetwork"} & set(spec)
        assert spec["containers"][0]["securityContext"] == {
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        }


def test_nothing_is_declared_that_a_process_or_a_user_writes(objects):
    assert "caBundle" not in str(objects)
    assert "data" not in of_kind(objects, "Secret")["koordinator-webhook-certs"]
    assert "data" not in of_kind(objects, "ConfigMap")["slo-controller-config"]


def test_the_namespace_parameter_reaches_everything():
    assert "koordinator-system" not in str(render_addon({"namespace": "elsewhere"}))


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"namespce": "x"}, "namespce: field not allowed"),
        ({"webhook": {"failurePolicy": "Maybe"}}, "webhook.failurePolicy"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(parameters, cause):
    with pytest.raises(UserError, match=cause):
        render_addon(parameters)


def test_the_component_passes_on_every_field():
    spec = {
        "namespaceSelector": {"matchExpressions": [{"key": "a", "operator": "Exists"}]},
        "selector": {"matchLabels": {"a": "b"}},
        "probability": "30%",
        **{field: {"a": "b"} for field in ("labels", "labelKeysMapping", "annotationKeysMapping", "labelSuffixes")},
        "annotations": {"text": 'stays \\(text) "as" it\nis \U0001f642'},
        "schedulerName": "s",
        "qosClass": "BE",
        "priorityClassName": "p",
        "koordinatorPriority": 0,
        "patch": {"spec": {"hostname": None}},
    }

    assert set(spec) == set(ProfileSpec.__struct_encode_fields__)
    assert component(spec)["spec"] == spec


def test_the_component_omits_nulls():
    rendered = component(dict.fromkeys(ProfileSpec.__struct_encode_fields__))

    assert (rendered["metadata"], rendered["spec"]) == ({"name": "c"}, {})


def test_a_label_beside_an_empty_match_labels_is_read_as_under_it():
    rendered = component(
        {"selector": {"matchLabels": None, "team": "a"}, "namespaceSelector": {"matchLabels": {"x": "y"}, "z": "1"}}
    )

    assert rendered["spec"] == {
        "selector": {"matchLabels": {"team": "a"}},
        "namespaceSelector": {"matchLabels": {"x": "y", "z": "1"}},
    }


@pytest.mark.parametrize(
    ("properties", "type_", "cause"),
    [
        ({"qosclass": "BE"}, "koordinator-colocation-profile", "qosclass: field not allowed"),
        ({"qosClass": "be"}, "koordinator-colocation-profile", "qosClass"),
        ({"selector": {"matchLabel": {"a": "b"}}}, "koordinator-colocation-profile", "selector.matchLabel"),
        ({}, "k8s-objects", "at least one object"),
        ({}, "webservice", "only KubeVela can render"),
    ],
)
def test_a_bad_component_is_refused_by_name(properties, type_, cause):
    with pytest.raises(UserError, match=f"app.yaml: Application: component c.*{cause}"):
        component(properties, type_)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"selector": {}}, "unknown field `selector`"),
        ({"spec": {"policies": [{"name": "o", "type": "override"}]}}, "the policy override"),
        ({"spec": {"workflow": {"steps": []}}}, "a workflow"),
    ],
)
def test_what_rendering_would_drop_is_refused(mistake, cause):
    with pytest.raises(UserError, match=cause):
        component({"qosClass": "BE"}, **mistake)
