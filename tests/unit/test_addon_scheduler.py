import json
import re
import textwrap

import pytest

from koord.api.meta import to_json
from koord.config.scheduling import LoadArgs, ReservationArgs
from koordctl.addon import cue
from koordctl.addon.render import render_addon
from koordctl.errors import UserError
from scheduler import main as extender
from scheduler.extender import LEASE_NAME
from scheduler.reservations.probes import PRIORITY_CLASS
from tests.builders import ROOT
from webhook import main as webhook

ROLE = "koordinator:koord-scheduler"
FENCE = "koordinator-reservation-fence"
LOAD = {
    "usageThresholds": {"cpu": 0, "memory": 90},
    "prodUsageThresholds": {"cpu": 55},
    "prodUsageIncludeSys": True,
    "scoreAccordingProdUsage": True,
    "aggregated": {
        "usageThresholds": {"cpu": 70},
        "usageAggregationType": "p95",
        "usageAggregatedDuration": "1h30m",
        "scoreAggregationType": "avg",
        "scoreAggregatedDuration": "5m",
    },
    "resourceWeights": {"cpu": 2, "memory": 3},
    "dominantResourceWeight": 100,
    "estimatedScalingFactors": {"cpu": 1, "memory": 100},
    "nodeMetricExpirationSeconds": 2**31 - 1,
    "filterExpiredNodeMetrics": False,
    "enableScheduleWhenNodeMetricsExpired": True,
    "estimatedSecondsAfterPodScheduled": 30,
    "estimatedSecondsAfterInitialized": 40,
    "allowCustomizeEstimation": True,
    "estimator": "defaultEstimator",
}
RESERVATIONS = {"enablePreemption": True, "gcDurationSeconds": 60}


class Addon:
    def __init__(self, **parameters):
        self.objects = {(each["kind"], each["metadata"]["name"]): each for each in render_addon(parameters)}

    def template(self, name="koord-scheduler"):
        return self.objects["Deployment", name]["spec"]["template"]

    def containers(self):
        return self.template()["spec"]["containers"]

    def files(self):
        return self.objects["ConfigMap", "koord-scheduler-config"]["data"]

    def extender_options(self, folder):
        """As its own parser reads them, with the ConfigMap in that folder."""
        for name, text in self.files().items():
            (folder / name).write_text(text)
        container = self.containers()[1]
        mount = container["volumeMounts"][0]["mountPath"]
        return extender.parse_flags([each.replace(mount, str(folder)) for each in container["args"]])

    def rights(self, kind, name=ROLE):
        return {
            (resource, *rule.get("resourceNames", ())): set(rule["verbs"])
            for rule in self.objects[kind, name]["rules"]
            for resource in rule["resources"]
        }


@pytest.fixture(scope="module")
def default():
    return Addon()


@pytest.fixture(scope="module")
def custom():
    scheduler = {"loadAware": LOAD, "reservations": RESERVATIONS, "placeholders": True, "percentageOfNodesToScore": 0}
    return Addon(
        namespace="elsewhere",
        imagePullSecrets=["a", "b"],
        scheduler=scheduler | {"image": "stock"},
        extender={"image": "own", "resources": {"requests": {"memory": "4Gi"}}},
    )


def test_by_default_the_extender_has_its_own_defaults(default, tmp_path):
    options = default.extender_options(tmp_path)

    assert (options.config.load, options.config.reservations) == (LoadArgs(), ReservationArgs())
    assert (options.config.warnings, options.placeholder_image) == ((), "")


def test_every_argument_reaches_the_extender(custom, tmp_path):
    options = custom.extender_options(tmp_path)

    assert set(LoadArgs.__struct_encode_fields__) - set(LOAD) == {"supportedResources"}  # Nothing else is measured.
    assert set(ReservationArgs.__struct_encode_fields__) == set(RESERVATIONS)
    assert (to_json(options.config.load), to_json(options.config.reservations)) == (LOAD, RESERVATIONS)
    assert (options.config.warnings, options.placeholder_image, options.image_pull_secrets) == ((), "own", "a,b")


@pytest.mark.parametrize(("given", "filters"), [({}, False), ({"filterExpiredNodeMetrics": True}, True)])
def test_without_an_agent_a_silent_node_takes_pods_unless_that_is_forbidden(given, filters, tmp_path):
    addon = Addon(agent={"enabled": False}, scheduler={"loadAware": given})

    assert addon.extender_options(tmp_path).config.load.filter_expired_node_metrics == filters


def test_the_scheduler_calls_the_extender_on_loopback_for_every_pod_and_may_not_skip_it(default, tmp_path):
    config, options = json.loads(default.files()["config.json"]), default.extender_options(tmp_path)

    assert options.extender_address == ("127.0.0.1", extender.PORT)
    assert [sorted(value for key, value in each.items() if key.endswith("Verb")) for each in config["extenders"]] == [
        ["filter", "preempt", "prioritize"],
        ["bind"],
    ]
    for each in config["extenders"]:
        assert (each["urlPrefix"], each["nodeCacheCapable"]) == (f"http://127.0.0.1:{extender.PORT}", True)
        assert not {"ignorable", "managedResources"} & set(each)
    assert config["leaderElection"]["resourceName"] == options.scheduler_lease


def test_a_longer_lease_reaches_every_leader(tmp_path):
    addon = Addon(leaseSeconds=120, descheduler={"enabled": True})

    election = json.loads(addon.files()["config.json"])["leaderElection"]
    assert [election[key] for key in ("leaseDuration", "renewDeadline", "retryPeriod")] == ["120s", "80s", "16s"]
    assert addon.extender_options(tmp_path).lease_seconds == 120
    for name in ("koord-manager", "koord-descheduler"):
        assert "--lease-seconds=120" in addon.template(name)["spec"]["containers"][0]["args"]


def test_a_lease_that_a_binding_could_outlast_is_refused():
    with pytest.raises(UserError, match="leaseSeconds"):
        Addon(leaseSeconds=14)


def test_all_nodes_are_considered_unless_a_share_is_given(default, custom):
    shares = [json.loads(each.files()["config.json"])["percentageOfNodesToScore"] for each in (default, custom)]

    assert shares == [100, 0]


def test_each_container_has_its_own_image_and_resources(custom):
    assert [(each["image"], each["resources"]) for each in custom.containers()] == [
        ("stock", {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {}}),
        ("own", {"requests": {"cpu": "100m", "memory": "4Gi"}, "limits": {}}),
    ]


def test_the_extender_has_the_common_image_and_not_the_schedulers():
    addon = Addon(image="common", scheduler={"image": "stock"})

    assert [each["image"] for each in addon.containers()] == ["stock", "common"]


def test_a_change_to_the_extenders_arguments_replaces_the_pods(default):
    changed = Addon(scheduler={"reservations": RESERVATIONS})

    assert changed.template()["metadata"]["annotations"] != default.template()["metadata"]["annotations"]


def test_it_may_create_pods_only_at_home_and_cannot_edit_a_reservation(default):
    assert default.rights("ClusterRole") == {
        ("devices",): {"list", "watch"},
        ("nodemetrics",): {"list", "watch"},
        ("noderesourcetopologies",): {"list", "watch"},
        ("reservations",): {"list", "watch", "delete"},
        ("reservations/status",): {"patch"},
    }
    assert default.rights("Role") == {
        ("leases",): {"create"},
        ("leases", "koord-scheduler"): {"get", "list", "watch", "update"},
        ("leases", LEASE_NAME): {"get", "list", "watch", "patch"},
        ("pods",): {"create"},
    }


def test_the_fence_and_the_right_to_raise_it_come_only_with_placeholders(default, custom):
    assert [kind for kind, name in default.objects if name == FENCE] == []
    (rule,) = custom.objects["ValidatingAdmissionPolicy", FENCE]["spec"]["validations"]
    assert "system:serviceaccount:elsewhere:koord-scheduler" in rule["expression"]
    assert custom.objects["ValidatingAdmissionPolicyBinding", FENCE]["spec"]["policyName"] == FENCE
    with_patch = {("reservations",): {"list", "watch", "delete", "patch"}}
    assert custom.rights("ClusterRole") == default.rights("ClusterRole") | with_patch


def test_a_probe_preempts_no_one(default):
    assert default.objects["PriorityClass", PRIORITY_CLASS]["preemptionPolicy"] == "Never"


@pytest.mark.parametrize(
    ("scheduler", "routes"), [({}, True), ({"routePods": False}, False), ({"enabled": False}, False)]
)
def test_the_webhook_routes_and_reads_reservations_only_for_a_scheduler_that_wants_it(scheduler, routes):
    addon = Addon(scheduler=scheduler)

    assert webhook.parse_flags(addon.template("koord-webhook")["spec"]["containers"][0]["args"]).route_pods == routes
    rights = addon.rights("ClusterRole", "koordinator:koord-webhook")
    assert rights.get(("reservations",)) == ({"list", "watch"} if routes else None)


@pytest.mark.parametrize(
    ("scheduler", "cause"),
    [
        ({"loadAware": {"usageThresholds": {"cpu": 101}}}, "usageThresholds.cpu"),
        ({"loadAware": {"usageThresholds": {"gpu": 50}}}, "gpu: field not allowed"),
        ({"loadAware": {"usageThreshold": {"cpu": 50}}}, "usageThreshold: field not allowed"),
        ({"loadAware": {"estimatedScalingFactors": {"cpu": 0}}}, "estimatedScalingFactors.cpu"),
        ({"loadAware": {"aggregated": {"usageAggregatedDuration": "5"}}}, "usageAggregatedDuration"),
        ({"reservations": {"gcDurationSeconds": 0}}, "gcDurationSeconds"),
        ({"percentageOfNodesToScore": 101}, "percentageOfNodesToScore"),
        ({"placeholders": True}, "for scheduler.placeholders"),
    ],
)
def test_a_bad_parameter_is_refused_by_name(scheduler, cause):
    with pytest.raises(UserError, match=cause):
        Addon(kubernetesVersion="1.29.0", scheduler=scheduler)


def condition(type_, holds, message=""):
    return {"type": type_, "status": str(holds)} | ({"message": message} if message else {})


PLACED, FULL = condition("Scheduled", True), condition("Scheduled", False, "no room")


@pytest.mark.parametrize(
    ("phase", "node", "conditions", "is_healthy", "message"),
    [
        (None, None, None, False, "Pending"),
        ("Pending", None, [FULL], False, "Pending: no room"),
        ("Available", "n", [PLACED, condition("Ready", True)], True, "Available on n"),
        ("Available", "n", [PLACED, condition("FullySupported", False, "a gap")], True, "Available on n: a gap"),
        ("Succeeded", "n", [PLACED, condition("Ready", False, "used")], True, "Succeeded on n: used"),
        ("Failed", None, [FULL, condition("Ready", False, "its time is up")], False, "Failed: its time is up"),
    ],
)
def test_the_components_health_and_message_follow_the_phase(phase, node, conditions, is_healthy, message):
    status = {
        key: value for key, value in {"phase": phase, "nodeName": node, "conditions": conditions}.items() if value
    }
    context = f"context: output: {cue.literal({'status': status} if status else {})}\n"
    definition = (ROOT / "addon/definitions/koordinator-reservation.cue").read_text()
    health, custom_status = map(textwrap.dedent, re.findall(r'#"""\n(.*?)"""#', definition, re.DOTALL))

    assert cue.export("isHealth", [health, context]) == is_healthy
    assert cue.export("message", [custom_status, context]) == message
