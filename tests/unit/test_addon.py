import argparse
import hashlib
import re

import pytest
import yaml

from controllers.main import FEATURE_GATES as MANAGER_GATES
from koord import __version__
from koord.api.classes import PRIORITY_VALUES
from koord.api.profile import ProfileSpec
from koord.runtime import flags
from koordctl.addon import arguments
from koordctl.addon.package import write_repository
from koordctl.addon.render import metadata, render_addon, render_files
from koordctl.errors import UserError
from koordctl.manifests import Manifest
from nodeagent.gates import FEATURE_GATES as AGENT_GATES
from scripts import generate
from tests.builders import ROOT
from tests.definition_cases import CASES
from tests.support import run
from webhook.routes import FEATURE_GATES as WEBHOOK_GATES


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
    values = {name: each["value"] for name, each in of_kind(objects, "PriorityClass").items()}

    assert values == PRIORITY_VALUES | {"koord-reservation": 10**9}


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
        assert {"hostPID", "hostNetwork"} & set(spec) == ({"hostPID"} if name == "koordlet" else set())
        for container in spec["containers"]:
            assert container["securityContext"] == {
                "readOnlyRootFilesystem": True,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
            }


def test_nothing_is_declared_that_a_process_or_a_user_writes(objects):
    assert "caBundle" not in str(objects)
    assert "data" not in of_kind(objects, "Secret")["koordinator-webhook-certs"]
    assert "slo-controller-config" not in of_kind(objects, "ConfigMap")


def test_the_namespace_parameter_reaches_everything():
    assert "koordinator-system" not in str(render_addon({"namespace": "elsewhere"}))


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"webhook": {"failurePolicy": "Fail", "replicas": 0}}, "webhook.replicas under failurePolicy=Fail"),
        ({"agent": {"resources": {"limits": {"memory": "abc"}}}}, "agent.resources.limits.memory"),
        ({"applicationNamespaces": ["a"], "webhook": {"enabled": False}}, "webhook.enabled for applicationNamespaces"),
        ({"applicationNamespaces": ["a,b"]}, "applicationNamespaces"),
        ({"manager": {"manageAllProfiles": True}}, "featureGates ColocationProfileController"),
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


def test_the_components_switches_go_in_the_metadata():
    rendered = component({"audit": True, "controllerManaged": True})

    assert rendered["spec"] == {}
    assert rendered["metadata"]["annotations"] == {"config.koordinator.sh/audit": "true"}
    assert rendered["metadata"]["labels"] == {"config.koordinator.sh/controller-managed": "true"}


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
        ({"template": {"spec": {"containers": [{}]}}}, "koordinator-reservation", "owners.*give at least one"),
        ({"owners": [{}]}, "koordinator-reservation", "containers.*give at least one"),
        ({}, "koordinator-pod-migration-job", "podRef.name"),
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


@pytest.mark.parametrize("name", CASES)
def test_definitions(name):
    given, spec = CASES[name]

    assert component(given["properties"], given["type"], traits=given.get("traits", []))["spec"] == spec


@pytest.mark.parametrize(
    ("kind", "properties", "cause"),
    [
        ("Pod", {"policy": "on"}, "policy"),
        ("Pod", {"minLimitPercent": 101}, "minLimitPercent"),
        ("Pod", {"wmarkScalePermill": 0}, "wmarkScalePermill"),
        ("Pod", {"wmarkMinAdj": -26}, "wmarkMinAdj"),
        ("Pod", {"lowLimit": 50}, "lowLimit"),
        ("Service", {}, "needs a workload with pods"),
    ],
)
def test_the_memory_trait_refuses_what_the_agent_would_ignore(kind, properties, cause):
    objects = [{"apiVersion": "v1", "kind": kind, "spec": {"containers": [{"name": "app"}]}}]
    trait = {"type": "koordinator-memory-qos", "properties": properties}

    with pytest.raises(UserError, match=cause):
        component({"objects": objects}, "k8s-objects", traits=[trait])


@pytest.mark.parametrize(
    ("kind", "properties", "cause"),
    [
        ("Pod", {"cpu": 1, "memory": "1Gi"}, "cpu"),
        ("Pod", {"cpu": 100, "memory": "0"}, "memory"),
        ("Pod", {"cpu": 100, "memory": "1Gi", "containerName": "x"}, "no container named x"),
        ("Service", {"cpu": 100, "memory": "1Gi"}, "needs a workload with pods"),
    ],
)
def test_a_trait_that_cannot_work_says_why(kind, properties, cause):
    objects = [{"kind": kind, "spec": {"containers": [{"name": "a"}]}}]

    with pytest.raises(UserError, match=cause):
        component(
            {"objects": objects},
            "k8s-objects",
            traits=[{"type": "koordinator-batch-resources", "properties": properties}],
        )


def test_every_parameter_has_its_usage_and_a_row_in_the_manual():
    text = (ROOT / "addon/parameter.cue").read_text()
    pages = ("install.md", "scheduling.md", "cpu-pinning.md", "gpus.md")
    manual = "".join((ROOT / "docs" / page).read_text() for page in pages)

    assert text.count("// +usage=") == len(re.findall(r"^\t+\w+\??:", text, re.MULTILINE))
    for name in re.findall(r"^\t+(\w+)\??:", text.partition("#Resources: {")[0], re.MULTILINE):
        assert re.search(rf"[`.]{name}[`.]", manual), name


def test_settings_reach_their_own_component():
    given = arguments.parse(
        [
            "imagePullSecrets={pull},image=common,agent.image=own,configMapName=mine",
            "agent.resources.limits.cpu=1,agent.resources.requests.memory=1Gi,agent.nodeSelector.infra=true",
            "manager.tolerations[0].key=k,manager.tolerations[0].value=true",
            r"featureGates=BatchResource=false\,AllAlpha=true",
        ]
    )

    specs = pod_specs(render_addon(given))

    agent, manager, webhook = (specs[name]["containers"][0] for name in ("koordlet", "koord-manager", "koord-webhook"))
    assert (agent["image"], manager["image"]) == ("own", "common")
    assert agent["resources"] == {
        "requests": {"cpu": "50m", "memory": "1Gi"},
        "limits": {"cpu": "1"},
    }
    assert (agent["args"][-1], webhook["args"][1:]) == (
        "--feature-gates=BatchResource=false,AllAlpha=true",
        ["--route-pods=true", "--feature-gates=AllAlpha=true"],
    )
    assert specs["koordlet"]["nodeSelector"]["infra"] == "true"
    assert manager["args"][0] == webhook["args"][0] == "--slo-config-name=mine"
    assert [specs[name].get("tolerations") for name in ("koord-manager", "koord-webhook")] == [
        [{"key": "k", "value": "true"}],
        None,
    ]
    assert all(spec["imagePullSecrets"] == [{"name": "pull"}] for spec in specs.values())


def test_the_addon_accepts_exactly_the_daemons_gates():
    pattern = re.search(r"featureGates: .*?\( \*\((.*?)\)", (ROOT / "addon/parameter.cue").read_text())[1]

    assert set(pattern.split("|")) == {"AllAlpha", "AllBeta", *WEBHOOK_GATES, *MANAGER_GATES, *AGENT_GATES}


@pytest.mark.parametrize(
    ("text", "gates"),
    [
        ("", (False, True)),
        ("AllAlpha=true", (True, True)),
        ("On=true, AllBeta=false", (False, True)),
        ("On=False", (False, False)),
    ],
)
def test_feature_gates(text, gates):
    parser = argparse.ArgumentParser()
    flags.add_feature_gates(parser, {"Off": False, "On": True})

    assert tuple(parser.parse_args([f"--feature-gates={text}"]).feature_gates.values()) == gates


def hooks(objects):
    return {hook["name"].partition(".")[0]: hook for each in objects for hook in each.get("webhooks", ())}


def test_what_fails_closed_and_for_how_long():
    found = hooks(
        render_addon(
            {"webhook": {"failurePolicy": "Fail"}, "featureGates": "AllAlpha=true", "applicationNamespaces": []}
        )
    )

    assert {name for name, hook in found.items() if hook["failurePolicy"] == "Ignore"} == {
        *("vconfigmap", "vprofile", "vnode", "mnode-status")
    }
    assert (len(found), {hook["timeoutSeconds"] for hook in found.values()}) == (9, {5})


@pytest.mark.parametrize(
    "gates", ["", "AllAlpha=true,NodeMutatingWebhook=false", "PodValidatingWebhook=true, AllBeta=false,AllBeta=false"]
)
def test_the_addon_registers_the_routes_that_the_gates_switch_on(gates):
    on = flags.parse_feature_gates(gates, WEBHOOK_GATES)
    gated = {"vpod": "PodValidating", "vconfigmap": "ConfigMapValidating", "vnode": "NodeValidating"}
    gated |= {"mnode-status": "NodeMutating", "mreservation-create": "ReservationMutating"}

    found = hooks(render_addon({"featureGates": gates}))

    assert set(found) == {"mpod-create", "vprofile", *(name for name, gate in gated.items() if on[f"{gate}Webhook"])}


@pytest.mark.parametrize(("version", "conditions"), [("1.27.9", False), ("1.28.0", True)])
def test_match_conditions_are_there_once_the_api_server_has_them(version, conditions):
    assert ("matchConditions" in hooks(render_addon({"kubernetesVersion": version}))["vpod"]) == conditions


def test_replicated_components_are_spread_and_have_a_budget(objects):
    deployments = of_kind(objects, "Deployment")

    assert set(of_kind(objects, "PodDisruptionBudget")) == set(deployments)
    assert all("podAntiAffinity" in pod_specs(objects)[name]["affinity"] for name in deployments)
    assert "koord-manager" not in of_kind(render_addon({"manager": {"replicas": 1}}), "PodDisruptionBudget")


@pytest.mark.parametrize(("version", "policy", "probe"), [("1.29.1", False, "/healthz"), ("1.31.0", True, "/readyz")])
def test_objects_follow_the_version(version, policy, probe):
    objects = render_addon({"kubernetesVersion": version})

    assert bool(of_kind(objects, "ValidatingAdmissionPolicy")) == policy
    assert pod_specs(objects)["koord-scheduler"]["containers"][0]["readinessProbe"]["httpGet"]["path"] == probe


def test_the_service_monitor_is_off_until_asked_for(objects):
    monitored = render_addon({"serviceMonitor": {"enabled": True, "labels": {"release": "p"}}})

    (monitor,) = of_kind(monitored, "ServiceMonitor").values()
    assert monitor["metadata"]["labels"]["release"] == "p"
    assert (
        monitor["spec"]["selector"]["matchLabels"]
        == of_kind(monitored, "Service")["koordinator-metrics"]["metadata"]["labels"]
    )
    assert not of_kind(objects, "ServiceMonitor")


def test_with_every_component_off_only_the_apis_remain():
    objects = render_addon({name: {"enabled": False} for name in ("webhook", "manager", "agent", "scheduler")})

    assert not pod_specs(objects)
    assert len(of_kind(objects, "CustomResourceDefinition")) == 12


def test_a_shared_namespace_is_never_labelled_or_owned():
    assert not of_kind(render_addon({"namespace": "kube-system"}), "Namespace")


def test_a_packaged_addon_renders_as_if_its_image_were_given(tmp_path, monkeypatch):
    parameters = {"descheduler": {"enabled": True}, "scheduler": {"placeholders": True}}
    expected = render_addon(parameters | {"image": "example.com/k:2"})
    run("tar", "-xf", write_repository(tmp_path, "example.com/k:2")[1], cwd=tmp_path)
    monkeypatch.setattr("koordctl.addon.render.FOLDER", tmp_path / "koordinator")

    assert render_addon(parameters) == expected


def test_packaging_is_repeatable_and_keeps_other_versions(tmp_path):
    (tmp_path / "index.yaml").write_text("apiVersion: v1\nentries:\n  koordinator: [{version: 1.9.0}]\n  other: []\n")

    first = [path.read_bytes() for path in write_repository(tmp_path, "example.com/k:2")]

    assert [path.read_bytes() for path in write_repository(tmp_path, "example.com/k:2")] == first
    entries = yaml.safe_load(first[0])["entries"]
    assert ([each["version"] for each in entries["koordinator"]], entries["other"]) == ([__version__, "1.9.0"], [])
    assert entries["koordinator"][0]["digest"] == hashlib.sha256(first[1]).hexdigest()


@pytest.mark.parametrize(
    ("image", "index", "cause"), [('x" | "y', "", "not an image name"), ("x", "a: [", "not the index")]
)
def test_packaging_refuses_bad_input_and_writes_nothing(tmp_path, image, index, cause):
    (tmp_path / "index.yaml").write_text(index)

    with pytest.raises(UserError, match=cause):
        write_repository(tmp_path, image)

    assert [path.read_text() for path in tmp_path.iterdir()] == [index]
