import ast
import re
import textwrap

import pytest
import yaml

from controllers.descheduler import main
from controllers.descheduler.config import document
from controllers.descheduler.facts import memory
from controllers.descheduler.facts.cluster import Cluster
from koord.api.core import ConfigMap
from koord.api.meta import convert
from koordctl import manifests
from koordctl.addon import cue
from koordctl.addon.render import render_addon, render_files
from koordctl.errors import UserError
from tests.builders import EXAMPLES, ROOT

APP, OURS = "koord-descheduler", "koordinator-system"
ROLE = f"koordinator:{APP}"
WATCH = {"list", "watch"}
# Each call that the code makes on its client, and the rights that it takes.
CALLS = {
    "create(PodMigrationJob)": {"create podmigrationjobs"},
    "create(Reservation)": {"create reservations"},
    "delete(held)": {"delete reservations"},
    "delete(job.source)": {"delete podmigrationjobs"},
    "delete(pod.reference())": {"delete pods"},
    "evict(pod.reference())": {"create pods/eviction"},
    "get(ConfigMap)": {f"get configmaps {memory.NAME}"},
    "get(Lease)": {f"get leases {APP}"},
    "get(PodMigrationJob)": {"get podmigrationjobs"},
    "get(Reservation)": {"get reservations"},
    "get(SeenPod)": {"get pods"},
    "get(_ClusterRole)": {f"get clusterroles {ROLE}"},
    "get_whole(Pod.KIND)": {"get pods"},
    "patch(job.source)": {"patch podmigrationjobs", "patch podmigrationjobs/status"},
    "patch(pod.reference())": {"patch pods"},
    "patch(self._store)": {f"patch configmaps {memory.NAME}"},
}
OF_THE_RUNTIME = {"create events", "create leases", f"patch leases {APP}"}


def rendered(**parameters):
    objects = render_addon(parameters)
    return {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in objects}


def rights(role):
    return {
        f"{verb} {resource} {name}".strip()
        for rule in role["rules"]
        for verb in rule["verbs"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }


def pod_of(objects):
    return objects["Deployment", OURS, APP]["spec"]["template"]["spec"]


def client_calls():
    trees = (ast.parse(file.read_text()) for file in (ROOT / "controllers/descheduler").rglob("*.py"))
    calls = (each for tree in trees for each in ast.walk(tree) if isinstance(each, ast.Call))
    return {
        f"{each.func.attr}({ast.unparse(each.args[0])})"
        for each in calls
        if isinstance(each.func, ast.Attribute) and ast.unparse(each.func.value).endswith("client")
    }


@pytest.fixture(scope="module")
def enabled():
    return rendered(descheduler={"enabled": True})


@pytest.fixture(scope="module")
def deleting():
    return rendered(descheduler={"enabled": True, "allowDelete": True})


def test_it_is_off_by_default_and_switching_it_on_only_adds_its_own_objects(enabled):
    default = rendered()

    assert APP not in str(default)
    assert {key: enabled[key] for key in default} == default
    assert enabled.keys() - default.keys() == {
        *((kind, OURS, APP) for kind in ("Deployment", "ServiceAccount", "Lease")),
        *((kind, None, ROLE) for kind in ("ClusterRole", "ClusterRoleBinding")),
        *((kind, OURS, ROLE) for kind in ("Role", "RoleBinding")),
        *((kind, "kube-system", f"{ROLE}-ack") for kind in ("Role", "RoleBinding")),
        ("ConfigMap", OURS, memory.NAME),
    }


def test_nothing_is_declared_that_the_descheduler_writes(enabled):
    assert "data" not in enabled["ConfigMap", OURS, memory.NAME]
    assert "spec" not in enabled["Lease", OURS, APP]


def test_the_flag_and_the_right_to_delete_pods_come_only_with_allow_delete(enabled, deleting, monkeypatch):
    def allows(objects):
        monkeypatch.setattr("sys.argv", [APP, *pod_of(objects)["containers"][0]["args"]])
        return main.parse_flags().allow_delete

    assert (allows(enabled), allows(deleting)) == (False, True)
    without, with_it = (rights(each["ClusterRole", None, ROLE]) for each in (enabled, deleting))
    assert (with_it - without, without - with_it) == ({"delete pods"}, set())


def test_it_has_exactly_the_rights_that_its_code_uses(deleting):
    watched = [*(feed.kind.KIND.plural for feed in Cluster().feeds()), f"configmaps {document.NAME}"]

    granted = rights(deleting["ClusterRole", None, ROLE]) | rights(deleting["Role", OURS, ROLE])

    assert client_calls() == CALLS.keys()
    assert granted == {f"{verb} {each}" for verb in WATCH for each in watched}.union(OF_THE_RUNTIME, *CALLS.values())


def test_outside_its_namespace_it_reads_one_config_map_and_no_lease(enabled):
    assert rights(enabled["Role", "kube-system", f"{ROLE}-ack"]) == {
        f"{verb} configmaps {document.NAME}" for verb in WATCH
    }
    assert not re.search("configmaps|leases", str(enabled["ClusterRole", None, ROLE]))


def test_it_runs_as_nobody_with_its_own_settings():
    given = {"image": "own", "replicas": 2, "resources": {"requests": {"memory": "4Gi"}}, "tolerations": [{"key": "k"}]}

    objects = rendered(image="common", descheduler={"enabled": True} | given)

    pod = pod_of(objects)
    (container,) = pod["containers"]
    assert (container["image"], pod["tolerations"]) == ("own", [{"key": "k"}])
    assert container["resources"] == {"requests": {"cpu": "50m", "memory": "4Gi"}, "limits": {}}
    assert (pod["securityContext"]["runAsUser"], container["securityContext"]["readOnlyRootFilesystem"]) == (
        65534,
        True,
    )
    assert objects["PodDisruptionBudget", OURS, APP]["spec"]["maxUnavailable"] == 1


@pytest.mark.parametrize("namespace", ["elsewhere", "kube-system"])
def test_the_namespace_parameter_reaches_all_of_it_and_no_two_objects_collide(namespace):
    parameters = {"namespace": namespace, "descheduler": {"enabled": True}}

    objects = rendered(**parameters)

    assert OURS not in str(objects)
    assert len(objects) == len(render_addon(parameters))


@pytest.mark.parametrize(
    ("descheduler", "cause"),
    [
        ({"allowDelete": True}, "descheduler.enabled for descheduler.allowDelete"),
        ({"enabled": True, "replicas": 0}, "descheduler.replicas"),
        ({"enable": True}, "enable: field not allowed"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(descheduler, cause):
    with pytest.raises(UserError, match=cause):
        render_addon({"descheduler": descheduler})


@pytest.mark.parametrize(
    ("status", "is_healthy", "message"),
    [
        (None, False, "Pending: no descheduler has picked it up; see descheduler.enabled"),
        ({"phase": "Pending", "message": "it is paused"}, False, "Pending: it is paused"),
        ({"phase": "Running"}, False, "Running"),
        ({"phase": "Succeeded", "message": "it is on n"}, True, "Succeeded: it is on n"),
        ({"phase": "Failed", "message": "no room"}, False, "Failed: no room"),
        ({"phase": "Aborted"}, False, "Aborted"),
    ],
)
def test_the_components_health_and_message_follow_the_phase(status, is_healthy, message):
    context = f"context: output: {cue.literal({'status': status} if status else {})}\n"
    definition = (ROOT / "addon/definitions/koordinator-pod-migration-job.cue").read_text()
    health, custom_status = map(textwrap.dedent, re.findall(r'#"""\n(.*?)"""#', definition, re.DOTALL))

    assert cue.export("isHealth", [health, context]) == is_healthy
    assert cue.export("message", [custom_status, context]) == message


def test_the_example_configuration_is_valid_where_the_addon_looks_for_it():
    stored = convert(yaml.safe_load((EXAMPLES / "manifests/descheduler-config.yaml").read_text()), ConfigMap)

    found = document.Found.among(stored, None, OURS)

    assert (stored.key, found.error, found.config.warnings) == (f"{OURS}/{document.NAME}", "", ())
    assert [plugin.name for plugin in found.config.profiles[0].plugins] == ["LowNodeLoad"]


def test_the_example_application_makes_a_job_that_reserves_first():
    (job,) = render_files(manifests.read([str(EXAMPLES / "pod-migration.yaml")]))

    pod = {"namespace": "default", "name": "ledger-0"}
    assert job["spec"] == {"podRef": pod, "mode": "ReservationFirst", "paused": False, "ttl": "5m"}
