"""Each row is one fault, or something that only looks like one, and all the codes that it should raise."""

import pytest
from msgspec.structs import replace

from controllers.caches.hardware import SlimTopology
from controllers.caches.pods import PodLoad
from koord.admission.catalog import Catalog
from koord.api.cgroups import Cgroups
from koord.api.core import ConfigMap, Namespace, ValidatingWebhookConfiguration
from koord.api.meta import convert
from koord.api.migration import PodMigrationJob
from koord.api.nodemetric import Feature, NodeMetricStatus
from koord.api.pod import Pod
from koord.api.recommendation import AckRecommendation, RecommendationProfile
from koordctl.doctor.facts import Lacking, Pods, Suspects, Trial
from koordctl.doctor.objects import LimitRange, ResourceQuota
from koordctl.installed import DaemonSet, Deployment
from tests.builders import BATCH_CPU, batch, container, pod_in
from tests.examining import (
    OURS,
    PART_OF,
    ago,
    certificates,
    component_pod,
    findings,
    leases,
    made,
    marker,
    named,
    node,
    profiles,
    report,
    settings,
    workload,
    workloads,
)

VELA = {"core.oam.dev"}
ENFORCE = "pod-security.kubernetes.io/enforce"
BATCH = {"qosClass": "BE", "priorityClassName": "koord-batch"}
IN_JOBS = {"namespaceSelector": {"matchLabels": {"batch": "true"}}}
ON, PROTECT = '{"enable": true}', '{"clusterStrategy": {"enable": true}}'
MANAGED = {"labels": {"config.koordinator.sh/controller-managed": "true"}}
LENDS = batch("5k", "50G")
LENDING = {"settings": settings(colocation_config=ON, resource_threshold_config=PROTECT), "nodes": [node(lends=LENDS)]}
NO_AGENT = {"workloads": workloads(without="koordlet"), "marker": marker(agent="false")}
ENDED = {"terminated": {"reason": "Completed"}}
ASKED = [made(RecommendationProfile, "all", spec={"controllerKind": ["Deployment"], "enabledNamespaces": ["*"]})]


def row(title, codes, **given):
    return pytest.param(set(codes.split()), given, id=title)


def level(name, value):
    return {"namespace": name, "namespaces": named(made(Namespace, name, labels={ENFORCE: value}))}


def scheduler(tag):
    return workloads(workload("koord-scheduler", image=f"mirror:5000/kube-scheduler:{tag}@sha256:00"))


def agent(**status):
    return [component_pod(ready=False, **status)]


def waiting(age, *containers, **spec):
    raw = pod_in("jobs", *containers, metadata={"creationTimestamp": ago(age)}, **spec)
    return Pods(unplaced=[convert(raw, Pod)])


def suspect(**fields):
    raw = pod_in("jobs", metadata={"creationTimestamp": ago(60)}, **fields)
    return Suspects([(PodLoad.of(convert(raw, Pod)), raw)])


def ended(reason, age=60, restarts=1):
    last = {"terminated": {"reason": reason, "finishedAt": ago(age)}}
    return [component_pod(lastState=last, restartCount=restarts)]


def ending(found):
    return replace(found, metadata=replace(found.metadata, deletion_timestamp=found.metadata.creation_timestamp))


def entry(key):
    return f'{{"name": "{key}", "nodeSelector": {{"matchLabels": {{"{key}": "1"}}}}}}'


@pytest.mark.parametrize(
    ("codes", "given"),
    [
        row("healthy", ""),
        row("Kubernetes 1.24", "KubernetesTooOld", version="v1.24.17"),
        row("1.25 is the oldest", "GuardUnavailable", version="v1.25.0-eks-1"),
        row("1.29 lacks a guard", "GuardUnavailable", version="v1.29.9"),
        row("1.30 has all", "", version="v1.30.0+k3s1"),
        row("a version of no known form", "CheckStopped", version="latest"),
        row("no node", "NoLinuxNode", nodes=[]),
        row("only Windows", "NoLinuxNode NodeNotLinux", nodes=[node(operatingSystem="windows")]),
        row(
            "a virtual node",
            "NodeVirtual",
            nodes=[node(), node("eci", {"type": "virtual-kubelet"}, kernelVersion="3.1")],
        ),
        row("Linux 5.18", "KernelOld", nodes=[node(kernelVersion="5.18.9")]),
        row("Linux 5.19", "", nodes=[node(kernelVersion="5.19.0")]),
        row("CRI-O", "", nodes=[node(containerRuntimeVersion="cri-o://1.30")]),
        row("no rights", "RightsMissing", lacking=Lacking(("create a",), ())),
        row("rights for vela", "RightsForVelaOnly KubeVelaUnknown", lacking=Lacking(("create a",), ()), groups=VELA),
        row("KubeVela 1.9", "", groups=VELA, vela=[workload("vela", image="vela-core:v1.9.0")]),
        row("KubeVela 1.10", "", groups=VELA, vela=[workload("vela", image="vela-core:v1.10.0")]),
        row("KubeVela 1.8", "KubeVelaTooOld", groups=VELA, vela=[workload("vela", image="vela-core:v1.8.2")]),
        row("a namespace that we would label", "PodSecurityLowered", **level("infra", "restricted")),
        row("one that we would not", "PodSecurityForbids", **level("vela-system", "baseline")),
        row("a privileged one", "", **level("vela-system", "privileged")),
        row(
            "the cluster's default level",
            "PodSecurityForbids",
            namespace="default",
            agent_trial=Trial("default", 'violates PodSecurity "baseline:latest"'),
        ),
        row("one that is going", "NamespaceEnding", namespaces=named(ending(made(Namespace, OURS)))),
        row("upstream's agent", "RivalKoordinator", all_workloads=[made(DaemonSet, "koordlet", OURS)]),
        row("ours elsewhere", "SecondInstall", all_workloads=[made(Deployment, "koord-manager", "old", PART_OF)]),
        row("a Helm release", "RivalCPUManager", all_workloads=[made(DaemonSet, "x-nri-resource-policy-balloons")]),
        row("a bad object", "ObjectUnreadable", unreadable=[("node", "odd")]),
    ],
)
def test_before_installing(codes, given):
    assert {each.code for each in findings(is_installed=False, **given)} == codes


@pytest.mark.parametrize(
    ("codes", "given"),
    [
        row("healthy", ""),
        row("healthy and lending", "", catalog=profiles(**BATCH), **LENDING),
        row("no marker", "AddonIncomplete", marker=None),
        row("no manager", "ManagerOff", marker=marker(manager="false"), workloads=workloads(without="koord-manager")),
        row(
            "a pause explains missing reports",
            "AddonPaused",
            marker=marker(annotations={"koordinator.sh/cleanup": ""}),
            metrics={},
        ),
        row("being disabled", "AddonRemoving", marker=ending(marker())),
        row("an older addon", "OtherVersion", marker=marker(version="1.0.0")),
        row("observing", "ObserveOnly", workloads=workloads(workload("koordlet", args=["--observe-only=true"]))),
        row("objects deleted", "PriorityClassMissing CRDMissing", priority_classes={}, definitions=()),
        row("the cluster moved on by one", "VersionSkew", version="v1.35.0"),
        row("and by two", "SchedulerSkew", version="v1.36.0"),
        row("a scheduler that is ahead", "SchedulerSkew", version="v1.33.0"),
        row("an image that is two behind", "SchedulerSkew", workloads=scheduler("v1.32.0")),
        row("another patch release", "", workloads=scheduler("v1.34.0")),
        row("one replica down", "ComponentDegraded", workloads=workloads(workload("koord-manager", ready=1))),
        row("a deleted workload", "ComponentMissing", workloads=workloads(without="koord-manager")),
        row("an agent that starts", "AgentStarting", component_pods=agent(age=119)),
        row("one that never gets ready", "AgentDown", component_pods=agent(age=120)),
        row("a new one that crashes", "AgentDown", component_pods=agent(age=5, state={"terminated": {}})),
        row("one that is being replaced", "AgentStarting", component_pods=[ending(*agent(age=60, state=ENDED))]),
        row("one that never goes", "AgentDown", component_pods=[ending(*agent(state=ENDED))]),
        row("a node with no agent pod", "AgentDown", component_pods=[]),
        row("a dead node is one finding", "NodeNotReady", nodes=[node(), node("node2", ready="Unknown")]),
        row("a node left out", "NodeWithoutAgent", workloads=workloads(workload("koordlet", nodeSelector={"a": "b"}))),
        row(
            "a taint that it does not tolerate",
            "NodeWithoutAgent",
            nodes=[node(), node("tainted")],
            workloads=workloads(workload("koordlet", 1, 1)),
        ),
        row("out of memory", "OutOfMemory", component_pods=ended("OOMKilled")),
        row("but long ago", "", component_pods=ended("OOMKilled", age=3600)),
        row("many restarts", "Restarting", component_pods=ended("Error", restarts=3)),
        row("a Lease at its limit", "", leases=leases(age=15)),
        row("an expired Lease", "NoLeader", leases=leases(age=16)),
        row("a released Lease", "NoLeader", leases=leases(holder="")),
        row("a CA near its end", "CertificateExpiring", **certificates(days_left=300)),
        row("no Secret", "CertificateInvalid", secret=None),
        row("a certificate for another name", "CertificateInvalid", **certificates(host="other")),
        row("no registration", "WebhookUnregistered", webhooks=[]),
        row("a quota refuses the trial", "DryRunRefused", webhook_trials=[Trial("a", "failed quota")]),
        row("so does another webhook", "DryRunRefused", webhook_trials=[Trial("a", 'failed calling webhook "x.io"')]),
        row("ours does", "WebhookDeniesPods", webhook_trials=[Trial("a", 'webhook "vpod.koordinator.sh" denied')]),
        row("no webhook", "WebhookOff", webhooks=[], workloads=workloads(without="koord-webhook"), catalog=profiles()),
        row("a report at the scheduler's limit", "", metrics=named(report(age=180))),
        row("one past it", "ReportStale", metrics=named(report(age=181))),
        row("with no scheduler it is only late", "ReportLate", metrics=named(report(age=900)), scheduler_settings=None),
        row("until the manager gives up", "ReportStale", metrics=named(report(age=901)), scheduler_settings=None),
        row("rare reports", "ReportsTooRare", metrics=named(report(age=200, interval=300))),
        row("a report from the future", "ClockAhead", metrics=named(report(age=-300))),
        row("a bad report", "ReportRefused", metrics=named(report(cpu="-1"))),
        row("none", "ReportMissing", metrics={}),
        row("none yet", "ReportAwaited", metrics={}, marker=marker(age=30)),
        row("a feature that works", "", agents={"node1": NodeMetricStatus(features=(Feature(name="CPUBurst"),))}),
        row(
            "a static kubelet",
            "KubeletPinsCPUs",
            topologies=[
                made(
                    SlimTopology,
                    "node1",
                    annotations={"kubelet.koordinator.sh/cpu-manager-policy": '{"policy":"static"}'},
                )
            ],
        ),
        row(
            "a setting that nothing acts on", "SettingIgnored", settings=settings(colocation_config='{"enabel": true}')
        ),
        row(
            "two entries for one node",
            "EntriesOverlap",
            nodes=[node(labels={"a": "1", "b": "1"})],
            settings=settings(colocation_config=f'{{"nodeConfigs": [{entry("a")}, {entry("b")}]}}'),
        ),
        row(
            "a node's bad label",
            "NodeSettingIgnored",
            nodes=[node(labels={"node.koordinator.sh/cpu-reclaim-ratio": "x"})],
        ),
        row("a batch profile, and no lending", "ColocationOff", catalog=profiles(**BATCH)),
        row(
            "one with a patch",
            "ColocationOff",
            catalog=profiles(**BATCH, patch={"spec": {"containers": [{"name": "x"}]}}),
        ),
        row("a mid profile", "ColocationOff", catalog=profiles(priorityClassName="koord-mid")),
        row("a prod profile needs none", "", catalog=profiles(priorityClassName="koord-prod")),
        row("a batch pod", "ColocationOff", pods=waiting(5, container(requests={BATCH_CPU: "1"}))),
        row("a busy node", "NothingLent", **LENDING, metrics=named(report(cpu="10"))),
        row("nothing published", "CapacityUnpublished", settings=LENDING["settings"]),
        row("no protection", "ServicesUnprotected", nodes=LENDING["nodes"], settings=settings(colocation_config=ON)),
        row("a bad profile", "ProfileInvalid", catalog=profiles(probability="often", **BATCH)),
        row(
            "an audit",
            "ProfileAudited",
            catalog=profiles({"annotations": {"config.koordinator.sh/audit": "true"}}, **BATCH),
        ),
        row(
            "two that disagree",
            "ProfileConflict",
            catalog=Catalog(rule for each in "ab" for rule in profiles({"name": each}, labels={"tier": each}).rules),
        ),
        row(
            "no such namespace",
            "ProfileReachesNothing",
            catalog=profiles(namespaceSelector={"matchLabels": {"a": "b"}}),
        ),
        row(
            "a label for gangs",
            "ProfileDoubtful",
            catalog=profiles(labels={"gang.scheduling.koordinator.sh/name": "a"}),
        ),
        row("a managed profile without its gate", "ProfileControllerOff", catalog=profiles(MANAGED, selector={})),
        row(
            "with it",
            "",
            catalog=profiles(MANAGED, selector={}),
            workloads=workloads(
                workload("koord-manager", args=["--feature-gates=NodeMutatingWebhook=false,AllAlpha=true"])
            ),
        ),
        row("one with no selector", "ProfileDoubtful", catalog=profiles(MANAGED)),
        row("a missed pod", "PodMissed", catalog=profiles(labels={"a": "b"}), suspects=suspect()),
        row("one with nothing to change", "", catalog=profiles(labels={"a": "b"}), suspects=suspect(labels={"a": "b"})),
        row("too many to read", "TooManyPods", suspects=Suspects(unread=1)),
        row("a pod that waits", "PodWaiting", pods=waiting(301, schedulerName="koord-scheduler")),
        row("someone else's", "", pods=waiting(301)),
        row(
            "no scheduler",
            "SchedulerOff",
            workloads=workloads(without="koord-scheduler"),
            leases=leases(names=["koordinator-manager"]),
            catalog=profiles(schedulerName="koord-scheduler"),
        ),
        row("a job, and no descheduler", "DeschedulerOff", migrations=[made(PodMigrationJob, "move")]),
        row("a finished job", "", migrations=[made(PodMigrationJob, "move", status={"phase": "Succeeded"})]),
        row(
            "a refused change",
            "LiveChangeRefused",
            live_changes=[made(Cgroups, "a", "jobs", status={"phase": "Refused"})],
        ),
        row("advice from agents", "", advice_profiles=ASKED, metrics_server_problem="absent"),
        row("advice from metrics-server", "", advice_profiles=ASKED, **NO_AGENT),
        row(
            "from neither", "RecommenderWithoutMetrics", advice_profiles=ASKED, metrics_server_problem="no", **NO_AGENT
        ),
        row(
            "no recommender",
            "RecommenderOff",
            advice_profiles=ASKED,
            workloads=workloads(workload("koord-manager", args=["--recommender=false"])),
        ),
        row("advice on no kind", "AdviceForNothing", advice_profiles=[made(RecommendationProfile, "none")]),
        row(
            "Prometheus fails",
            "AdviceHindered",
            advice=[
                made(
                    AckRecommendation,
                    "a",
                    status={"conditions": [{"type": "F", "status": "True", "reason": "PrometheusFailed"}]},
                )
            ],
        ),
    ],
)
def test_after_installing(codes, given):
    assert {each.code for each in findings(**given)} == codes


def test_profiles_are_open_to_applications_until_the_guard_is_registered():
    (ours,) = certificates()["webhooks"]
    guard = convert({"metadata": {"labels": PART_OF}}, ValidatingWebhookConfiguration)
    guard = replace(guard, webhooks=(replace(ours.webhooks[0], name="vorigin.koordinator.sh"),))
    vela = {"groups": VELA, "vela": [workload("vela")]}

    assert [each.code for each in findings(**vela)] == ["ProfilesOpen"]
    assert findings(**vela, webhooks=[ours, guard]) == []


@pytest.mark.parametrize(
    ("code", "stored"),
    [
        ("DeschedulerIdle", None),
        (
            "DeschedulerRefuses",
            made(ConfigMap, "koord-descheduler-config", OURS, data={"koord-descheduler-config": "{}"}),
        ),
    ],
)
def test_a_descheduler_that_evicts_nothing(code, stored):
    running = {
        "workloads": workloads(workload("koord-descheduler")),
        "leases": leases() | leases(names=["koord-descheduler"]),
    }

    assert [each.code for each in findings(**running, descheduler_settings=(stored, None))] == [code]


def scoped(operator, *values):
    return {
        "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}
    }


@pytest.mark.parametrize(
    ("namespace", "selector", "spec", "codes"),
    [
        pytest.param("jobs", IN_JOBS, {}, ["QuotaRefusesPods"], id="where the profile is meant for"),
        pytest.param("jobs", {}, {}, ["QuotaMayRefusePods"], id="a profile for all namespaces"),
        pytest.param("default", IN_JOBS, {}, [], id="elsewhere"),
        pytest.param("jobs", IN_JOBS, {"hard": {"pods": "9", "requests.storage": "1G"}}, [], id="no CPU or memory"),
        pytest.param("jobs", IN_JOBS, {"scopes": ["NotBestEffort"]}, [], id="translated pods are BestEffort"),
        pytest.param(
            "jobs", IN_JOBS, {"scopes": ["NotTerminating"]}, ["QuotaRefusesPods"], id="most are in this scope"
        ),
        pytest.param("jobs", IN_JOBS, scoped("In", "koord-prod"), [], id="for another class"),
        pytest.param("jobs", IN_JOBS, scoped("NotIn", "koord-batch"), [], id="not for theirs"),
        pytest.param("jobs", IN_JOBS, scoped("Exists"), ["QuotaRefusesPods"], id="for any class"),
    ],
)
def test_quotas(namespace, selector, spec, codes):
    quota = made(ResourceQuota, "team", namespace, spec={"hard": {"limits.memory": "1G"}} | spec)

    assert [each.code for each in findings(**LENDING, catalog=profiles(**BATCH, **selector), quotas=[quota])] == codes


@pytest.mark.parametrize(
    ("limit", "is_refusing"),
    [
        ({"type": "Pod", "maxLimitRequestRatio": {"cpu": "2"}}, True),
        ({"type": "Container", "default": {"cpu": "1"}}, False),
        ({"type": "Container", "max": {"ephemeral-storage": "1G"}}, False),
    ],
)
def test_limit_ranges(limit, is_refusing):
    ranges = [made(LimitRange, "team", "jobs", spec={"limits": [limit]})]

    found = findings(**LENDING, catalog=profiles(**BATCH, **IN_JOBS), limit_ranges=ranges)

    assert [each.code for each in found] == ["QuotaRefusesPods"] * is_refusing


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("the image koordinator:2 cannot be pulled", {"state": {"waiting": {"reason": "ImagePullBackOff"}}}),
        ("fits no node: 0/3", {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]}),
        ("ended (Error): last", {"lastState": {"terminated": {"reason": "Error", "message": "first\nlast\n"}}}),
        ("(CreateContainerError): no", {"state": {"waiting": {"reason": "CreateContainerError", "message": "no"}}}),
        ("runs, but fails its probe", {"state": {"running": {}}}),
    ],
)
def test_why_a_component_is_down(words, status):
    old = component_pod("koord-manager", ready=False, state=ENDED)
    evicted = replace(old, status=replace(old.status, phase="Failed"))
    pods = [component_pod(), evicted, component_pod("koord-manager", ready=False, **status)]

    (found,) = findings(workloads=workloads(workload("koord-manager", ready=0)), component_pods=pods)

    assert found.code == "ComponentDown"
    assert words in found.cause


@pytest.mark.parametrize(("more", "verb"), [({}, "patch"), ({"pods": "50"}, "edit")])
def test_a_quotas_fix_keeps_its_limit_on_the_number_of_pods(more, verb):
    quota = made(ResourceQuota, "team", "jobs", spec={"hard": {"requests.cpu": "10"} | more})

    (found,) = findings(**LENDING, catalog=profiles(**BATCH, **IN_JOBS), quotas=[quota])

    assert found.command[1] == verb


def test_the_wrong_namespace_is_no_reason_to_remove_the_only_install():
    elsewhere = [made(Deployment, "koord-manager", "old", PART_OF)]

    (found,) = findings(is_installed=False, all_workloads=elsewhere, nodes=LENDING["nodes"])

    assert ("Remove" in found.fix, found.command) == (False, ("koordctl", "doctor", "-n", "old"))
