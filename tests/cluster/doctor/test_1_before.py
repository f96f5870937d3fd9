"""`koordctl sandbox run --nodes 1 --no-vela --no-addon`. These run before the addon is installed."""

import json
import os
import socket
from pathlib import Path

import pytest
import yaml

from tests.builders import BATCH_CPU
from tests.cluster.doctor.planting import (
    as_account,
    codes,
    examined,
    found,
    idle_workload,
    paste,
    planted,
    thing,
    vela_kind,
)
from tests.support import koordctl, kubectl

pytestmark = pytest.mark.real_nodes
ENFORCE = "pod-security.kubernetes.io/enforce"


def test_a_healthy_cluster_passes():
    done = koordctl("doctor")

    assert "the addon is not installed, and would go in koordinator-system" in done.stdout
    assert codes() - {"KernelOld"} == {"KubeVelaAbsent"}


def test_no_cluster_is_exit_code_2_and_one_line(tmp_path):
    config = yaml.safe_load(Path(os.environ["KUBECONFIG"]).read_text())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        (tmp_path / "config").write_text(json.dumps(config))
        done = koordctl("doctor", "--kubeconfig", tmp_path / "config", check=False)

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert "cannot reach" in done.stderr


def test_nodes_that_do_not_suit():
    def node(name, system="linux", ready="True", allocatable=None, **info):
        status = {"nodeInfo": info, "conditions": [{"type": "Ready", "status": ready}], "allocatable": allocatable}
        return thing("v1", "Node", name, labels={"kubernetes.io/os": system}, status=status)

    odd = [
        node("windows", "windows"),
        node("old", kernelVersion="4.19.91-27.al7.x86_64", containerRuntimeVersion="isulad://2.1"),
        node("down", ready="False", architecture="s390x", allocatable={BATCH_CPU: "2k"}),
    ]
    kubectl("create", "--validate=false", "-f", "-", body={"apiVersion": "v1", "kind": "List", "items": odd})
    findings = {each["code"]: each for each in examined()["findings"] if "node/node1" not in each["subjects"]}
    kubectl("delete", "nodes", "windows", "old", "down")

    assert {code: each["subjects"] for code, each in findings.items()} == {
        "NodeNotLinux": ["node/windows"],
        "KernelOld": ["node/old"],
        "RuntimeUnknown": ["node/old"],
        "NodeNotReady": ["node/down"],
        "CapacityLeftOver": ["node/down"],
        "ArchitecturesMixed": [],
        "KubeVelaAbsent": [],
    }


def test_a_user_with_no_rights_is_told_which_and_the_other_checks_say_that_they_did_not_run(tmp_path):
    with as_account(tmp_path) as flags:
        result, rights = examined(*flags), found("RightsMissing", "create customresourcedefinitions", *flags)
        paste(rights)

    results = {each["name"]: each["result"] for each in result["checks"]}
    assert (results["kubernetes"], results["rights"], results["nodes"]) == ("passed", "failure", "unchecked")
    assert "a visitor" in rights["command"]


def test_pod_security_on_a_namespace_that_the_addon_would_not_label():
    kubectl("label", "namespace/default", f"{ENFORCE}=baseline")

    paste(found("PodSecurityForbids", "the level baseline", "-n", "default"))

    assert "PodSecurityForbids" not in codes("-n", "default")
    kubectl("label", "namespace/default", f"{ENFORCE}-")


def test_a_policy_against_host_mounts():
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    test = {"expression": "!object.spec.?volumes.orValue([]).exists(v, has(v.hostPath))", "message": "no host paths"}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [test]}
    binding = {"policyName": "no-mounts", "validationActions": ["Deny"]}
    with planted(
        thing(group, "ValidatingAdmissionPolicy", "no-mounts", spec=policy),
        thing(group, "ValidatingAdmissionPolicyBinding", "no-mounts", spec=binding),
    ):
        assert found("PolicyForbids", "no host paths", "-n", "default")["subjects"] == ["namespace/default"]


def test_an_old_kubevela_that_is_down():
    labels = {"controller.oam.dev/name": "vela-core"}
    with planted(vela_kind(), idle_workload("Deployment", "vela-core", labels=labels, image="oamdev/vela-core:v1.8.2")):
        assert found("KubeVelaTooOld", "v1.8.2")["subjects"] == ["deployment/kube-system/vela-core"]
        assert "KubeVelaDown" in codes()


def test_rivals():
    hook = {
        "name": "mpod.koordinator.sh",
        "clientConfig": {"service": {"name": "gone", "namespace": "default"}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    leftover = thing("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "theirs", webhooks=[hook])
    with planted(idle_workload("DaemonSet", "ack-koordlet"), idle_workload("DaemonSet", "crane-agent"), leftover):
        assert found("RivalKoordinator")["subjects"] == ["daemonset/kube-system/ack-koordlet"]
        assert found("RivalCPUManager")["subjects"] == ["daemonset/kube-system/crane-agent"]
        paste(found("RivalWebhook"))
        assert "RivalWebhook" not in codes()
