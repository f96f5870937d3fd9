"""These install the addon. Each mends its fault, and the last ones take the agent away."""

import base64
import json
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from certs import issue
from koord.api.times import format_time
from koord.kube.transport import Transport
from koordctl.sandbox.commands import SANDBOX_ARGUMENTS
from tests.builders import BATCH_CPU, container, pod_in
from tests.cluster.actions import (
    FAST_REPORTS,
    MUTATING,
    OURS,
    STRATEGY,
    allocatable,
    apply,
    dry_create,
    unchecked,
    webhook_edited,
)
from tests.cluster.doctor.planting import as_account, codes, examined, found, gone, paste, planted, thing, vela_kind
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes
BATCH = {"qosClass": "BE", "priorityClassName": "koord-batch"}
SMALL = container(requests={"cpu": "10m", "memory": "16Mi"}, limits={"cpu": "10m", "memory": "16Mi"})
NOTES = {"NotLendingYet"}


@pytest.fixture(scope="module", autouse=True)
def _installed():
    single = [f"{each}.replicas=1" for each in ("webhook", "manager", "scheduler")]
    kubectl("apply", "-f", "-", feed=koordctl("addon", "render", *SANDBOX_ARGUMENTS, *single).stdout)
    kubectl("annotate", "nodes", "--all", "--overwrite", f"{STRATEGY}={FAST_REPORTS}")
    eventually(lambda: codes() == NOTES, 180)


def ours(*arguments):
    return kubectl(*arguments, "-n", OURS)


def merge(target, patch, *flags):
    ours("patch", target, "--type=merge", "-p", json.dumps(patch), *flags)


def config_map(name="slo-controller-config", namespace=OURS, **data):
    return thing("v1", "ConfigMap", name, namespace, data={key.replace("_", "-"): text for key, text in data.items()})


@contextmanager
def stopped(app):
    ours("scale", f"deployment/{app}", "--replicas=0")
    eventually(lambda: not get("pods", "-n", OURS, f"--selector=app.kubernetes.io/name={app}")["items"])
    try:
        yield
    finally:
        ours("scale", f"deployment/{app}", "--replicas=1")


def test_a_default_install_passes_and_nothing_is_written(monkeypatch):
    writes, request = [], Transport.request

    def recording(self, method, path, **rest):
        if method != "GET":
            writes.append((path.rpartition("/")[2], (rest["query"] or {}).get("dryRun")))
        return request(self, method, path, **rest)

    monkeypatch.setattr(Transport, "request", recording)

    assert {each["result"] for each in examined()["checks"]} == {"passed"}
    assert set(writes) == {("selfsubjectaccessreviews", None), ("pods", "All")}
    assert " 0 failed, 0 warned" in koordctl("doctor").stdout


def test_the_callers_clock_does_not_matter(monkeypatch):
    tomorrow = time.time() + 86400
    monkeypatch.setattr(time, "time", lambda: tomorrow)

    assert codes() == NOTES


def test_a_viewer_gets_all_that_a_viewer_can_see(tmp_path):
    with as_account(tmp_path, "view") as flags:
        result = examined(*flags)

    results = {each["name"]: each["result"] for each in result["checks"]}
    assert result["ok"] and result["installed"]
    assert (results["certificates"], results["version-skew"]) == ("unchecked", "passed")
    assert any("nodes is forbidden" in each["cause"] for each in result["findings"])


def test_a_batch_profile_with_colocation_off(profile):
    name = profile(**BATCH)
    finding = found("ColocationOff")
    assert finding["subjects"] == [f"profile/{name}"]

    paste(finding)

    eventually(lambda: BATCH_CPU in allocatable("node1"))
    assert codes() == {"ServicesUnprotected"}
    ours("delete", "configmap/slo-controller-config")


def test_settings_that_are_refused_misspelt_or_misplaced():
    refused = config_map(colocation_config='{"enable": "yes"}', cpu_brust_config='{"clusterStrategy": {}}')
    with unchecked("vconfigmap"), planted(refused, config_map(namespace="default")):
        assert "enable" in found("SettingRefused", "colocation-config is refused")["cause"]
        assert found("SettingIgnored", "did you mean cpu-burst-config")
        assert found("SettingsMisplaced")["subjects"] == ["configmap/default/slo-controller-config"]


def test_a_setting_that_this_kernel_lacks(settings):
    settings(resource_qos={"clusterStrategy": {"beClass": {"cpuQOS": {"enable": True, "groupIdentity": -1}}}})

    assert found("SettingWithoutEffect", "group identity")["subjects"] == ["node/node1"]


def test_a_profile_whose_priority_class_is_missing(profile):
    profile(priorityClassName="nightly")

    assert found("ProfileDeniesPods", "'nightly' does not exist")


def test_a_quota_that_refuses_translated_pods(profile):
    namespace = profile(**BATCH)
    pod = pod_in(namespace, SMALL)
    apply(thing("v1", "ResourceQuota", "team", namespace, spec={"hard": {"requests.cpu": "4"}}))
    eventually(lambda: "must specify requests.cpu" in dry_create(pod).stderr)

    paste(found("QuotaRefusesPods", "requests.cpu"))

    eventually(lambda: dry_create(pod).returncode == 0)
    assert "QuotaRefusesPods" not in codes()


def test_a_quota_on_batch_names_counts_nothing(profile):
    namespace = profile(**BATCH)
    apply(thing("v1", "ResourceQuota", "team", namespace, spec={"hard": {f"requests.{BATCH_CPU}": "1", "pods": "9"}}))
    eventually(lambda: get("resourcequota/team", "-n", namespace)["status"].get("used"))

    assert dry_create(pod_in(namespace, SMALL)).returncode == 0
    assert found("QuotaNotCounted", BATCH_CPU)


@pytest.mark.parametrize("bound", [{"min": {"cpu": "1m"}}, {"max": {"memory": "1Gi"}}])
def test_a_limit_range_that_refuses_translated_pods(profile, bound):
    namespace = profile(**BATCH)
    with planted(thing("v1", "LimitRange", "team", namespace, spec={"limits": [{"type": "Container", **bound}]})):
        eventually(lambda: "per Container" in dry_create(pod_in(namespace, SMALL)).stderr)

        assert found("QuotaRefusesPods", *bound)["subjects"] == [f"limitrange/{namespace}/team"]


def test_a_webhook_that_is_passed_over_and_the_pod_that_it_missed(profile):
    namespace = profile(**BATCH)
    with webhook_edited(MUTATING, "mpod-create", objectSelector={"matchLabels": {"no": "object"}}):
        assert found("WebhookBypassed")
        time.sleep(1)  # A pod must be younger than its profile, in whole seconds.
        apply(pod_in(namespace, SMALL, schedulerName="none"))
    gone("WebhookBypassed")

    finding = found("PodMissed", f"profile {namespace}")
    assert finding["subjects"] == [f"pod/{namespace}/web"]
    paste(finding)


def test_profiles_that_any_application_may_write():
    with planted(vela_kind()):
        assert "applicationNamespaces" in found("ProfilesOpen")["fix"]


def test_requests_for_parts_that_are_switched_off():
    change = {"pod": {"name": "web", "containers": [{"name": "app", "cpu": "2"}]}}
    with planted(
        thing("resources.alibabacloud.com/v1alpha1", "Cgroups", "more", "default", spec=change),
        config_map("koord-descheduler-config", koord_descheduler_config="{}"),
    ):
        assert found("LiveChangesOff")["subjects"] == ["cgroups/default/more"]
        assert "descheduler.enabled=true" in found("DeschedulerOff")["fix"]


def test_a_scheduler_of_another_version_that_cannot_be_pulled():
    ours("set", "image", "deployment/koord-scheduler", "koord-scheduler=sandbox/kube-scheduler:v1.22.0")
    try:
        assert "kubernetesVersion=v1." in found("SchedulerSkew", "v1.22.0")["fix"]
    finally:
        ours("rollout", "undo", "deployment/koord-scheduler")


def test_pod_security_that_is_raised_after_installing():
    kubectl("label", "--overwrite", f"namespace/{OURS}", "pod-security.kubernetes.io/enforce=restricted")

    paste(found("PodSecurityForbids", "the level restricted"))

    gone("PodSecurityForbids")


def test_a_second_install_is_warned_off():
    assert f"daemonset/{OURS}/koordlet" in found("SecondInstall", OURS, "-n", "elsewhere")["subjects"]


def test_a_paused_addon():
    koordctl("cleanup")

    paste(found("AddonPaused"))

    gone("AddonPaused", "ReportMissing", "ReportAwaited")


def test_a_manager_that_is_gone():
    with stopped("koord-manager"):
        findings = {each["code"]: each for each in examined()["findings"]}

    assert "scaled to 0" in findings["ComponentDown"]["cause"]
    assert findings["NoLeader"]["subjects"] == ["lease/koordinator-manager"]


def test_a_webhook_that_is_gone_and_its_certificates():
    long_ago = datetime.now(UTC) - timedelta(days=30)
    authority = issue.new_authority("old", now=long_ago, lifetime=timedelta(days=1))
    leaf = issue.new_leaf(authority, [f"koordinator-webhook-service.{OURS}.svc"], now=long_ago)
    pems = {"cert.pem": leaf.certificate_pem, "key.pem": leaf.key_pem, "ca-cert.pem": authority.certificate_pem}
    encoded = {name: base64.b64encode(pem).decode() for name, pem in pems.items()}
    with stopped("koord-webhook"):
        assert found("WebhookBypassed")
        with webhook_edited(MUTATING, "mpod-create", failurePolicy="Fail"):
            assert found("WebhookBlocksPods", "failed calling webhook")
        swap = [{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": encoded["ca-cert.pem"]}]
        kubectl("patch", MUTATING, "--type=json", "-p", json.dumps(swap))
        assert found("CertificateUntrusted")["subjects"] == ["webhook/mpod-create.koordinator.sh"]
        merge("secret/koordinator-webhook-certs", {"data": encoded})
        assert found("CertificateInvalid", f"to {long_ago + timedelta(days=1):%F}")


def test_it_passes_again_once_all_that_is_mended():
    eventually(lambda: codes() == NOTES, 120)


def test_an_agent_with_no_image_and_its_stale_report():
    ours("set", "image", "daemonset/koordlet", "koordlet=sandbox/absent:1")
    assert found("AgentDown", "sandbox/absent:1 cannot be pulled")["subjects"] == ["node/node1"]

    merge("nodemetric/node1", {"status": {"updateTime": format_time(time.time() - 600)}}, "--subresource=status")

    assert found("ReportStale", "koord-scheduler refuses it")["subjects"] == ["node/node1"]


def test_a_recommender_with_no_source_of_metrics():
    ours("delete", "daemonset/koordlet")
    merge("configmap/koordinator-lifecycle", {"data": {"agent": "false"}})
    spec = {"controllerKind": ["Deployment"], "enabledNamespaces": ["default"]}
    with planted(thing("autoscaling.alibabacloud.com/v1alpha1", "RecommendationProfile", "all", spec=spec)):
        assert found("RecommenderWithoutMetrics", "install metrics-server")["subjects"] == ["recommendationprofile/all"]


def test_parts_of_the_addon_that_were_deleted():
    ours(
        "delete", "configmap/koordinator-lifecycle", "priorityclass/koord-mid", "crd/devices.scheduling.koordinator.sh"
    )

    assert found("AddonIncomplete")
    assert found("PriorityClassMissing")["subjects"] == ["priorityclass/koord-mid"]
    assert found("CRDMissing")["subjects"] == ["crd/devices.scheduling.koordinator.sh"]
