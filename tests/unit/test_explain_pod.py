import json
import os
import re

import pytest

from tests.builders import EXAMPLES, QOS, batch, container, raw_pod, raw_profile
from tests.support import koordctl

NATIVE = container(requests={"cpu": "1"})


def explain(*objects, flags=("-o", "json")):
    return koordctl("explain", "pod", "-f", "-", *flags, feed=json.dumps(objects), check=False)


def test_the_examples_with_the_profile_in_an_application():
    done = koordctl(
        "explain", "pod", "-f", EXAMPLES / "colocation-profile.yaml", EXAMPLES / "manifests/pods.yaml", "-o", "json"
    )

    labelled, unlabelled = json.loads(done.stdout)
    assert set(labelled) == {"name", "allowed", "reasons", "warnings", "object"}
    assert (labelled["name"], labelled["allowed"], labelled["warnings"]) == ("labelled", True, [])
    assert labelled["object"]["spec"]["priority"] == 5000
    assert labelled["object"]["spec"]["containers"][0]["resources"]["limits"] == batch("500", "128Mi")
    assert unlabelled["object"]["metadata"] == {"name": "unlabelled", "namespace": "colocation"}
    assert "the pod's labels do not fit" in unlabelled["reasons"][0]


def test_workload_templates_and_priority_classes_from_the_files():
    template = {"spec": {"containers": [NATIVE], "priorityClassName": "nightly"}}
    cron = {"kind": "CronJob", "metadata": {"name": "c"}, "spec": {"jobTemplate": {"spec": {"template": template}}}}
    nightly = {"kind": "PriorityClass", "metadata": {"name": "nightly"}, "value": 5100}

    (result,) = json.loads(explain(cron, nightly, raw_profile(), {"kind": "Service"}).stdout)

    assert result["name"] == "c"
    assert result["object"]["spec"]["containers"][0]["resources"]["requests"] == batch("1k")


def test_a_denial_exits_1_and_stops_no_other_pod():
    profile = raw_profile("faulty", selector={"matchLabels": {"a": "b"}}, priorityClassName="gold")

    done = explain(profile, raw_pod(labels={"a": "b"}), raw_pod(name="other"))

    assert done.returncode == 1
    denied, allowed = json.loads(done.stdout)
    assert (denied["allowed"], allowed["allowed"]) == (False, True)
    assert "faulty" in denied["reasons"][0]


def test_text_shows_each_change_and_takes_users_text_as_text():
    profile = raw_profile(qosClass="BE", annotations={"note": "[red]\x1b[2J"})

    lines = explain(profile, raw_pod(NATIVE), flags=()).stdout.splitlines()

    assert lines[:2] == ["Pod default/web: changed", "  profile profile applies"]
    assert f"  + metadata.labels[{QOS}]: BE  (profile profile)" in lines
    assert "  - spec.containers[app].resources.requests.cpu: 1  (translation, for profile profile)" in lines
    assert "  + metadata.annotations.note: [red]\\x1b[2J  (profile profile)" in lines


@pytest.mark.parametrize(
    ("mistake", "warning"),
    [
        (raw_profile(selector={"matchLabels": None, "app": "x"}), "spec.selector.app is ignored; labels go under"),
        (raw_profile() | {"selector": {}}, "unknown field selector is ignored; settings go under spec"),
        (raw_profile(selector={"matchLabels": {"a": "b"}}, probability="30"), "so the profile would be refused"),
        (raw_profile(patch={"hostname": "x"}), "its patch sets hostname, which a pod does not have"),
        (raw_profile() | {"kind": "ClusterColocationprofile"}, "did you mean ClusterColocationProfile?"),
        (raw_pod(container(resource={})), "unknown field spec.containers[0].resource"),
        ({"kind": "LimitRange", "spec": {"limits": [{"max": {"cpu": 1}}]}}, "refuse translated pods"),
    ],
)
def test_a_likely_mistake_is_pointed_out(mistake, warning):
    assert warning in explain(mistake, raw_pod()).stderr


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([raw_pod(), raw_profile("")], "it has no metadata.name"),
        ([raw_profile()], "no Pod or workload"),
        ([raw_pod(labels={"a": True})], "item 1: Pod: metadata.labels.a must be a string"),
        ([raw_pod(container(limits={"cpu": "two"}))], "limits.cpu: 'two' is not a quantity"),
        ([{"kind": "Deployment", "spec": {}}], "it has no spec.template"),
        ([raw_pod(), raw_profile(qosClass="be")], "item 2: ClusterColocationProfile: Invalid enum value 'be'"),
    ],
)
def test_bad_input_exits_2_with_one_line(objects, cause):
    done = explain(*objects)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["explain", "pod", "-f", "absent.yaml"], "cannot read absent.yaml"),
        (["explain", "pod", "--nope"], "--nope"),
        (["sandbox", "run", "--nodes", "99"], "--nodes"),
        (["sandbox", "run", "--", "no-such-program"], "no-such-program: command not found"),
        (
            ["sandbox", "run", "--nodes=0", "--set", "webhook.replica=1", "--", "true"],
            "webhook.replica: field not allowed",
        ),
    ],
)
def test_bad_arguments_exit_2_with_one_line(arguments, cause):
    done = koordctl(*arguments, check=False)

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("example", "pods", "changed"), [("spark", "spark-pods", [False, True]), ("mesh", "mesh-job", [True])]
)
def test_the_other_examples(example, pods, changed):
    done = koordctl("explain", "pod", "-f", EXAMPLES / f"{example}.yaml", EXAMPLES / f"manifests/{pods}.yaml", "-ojson")

    results = json.loads(done.stdout)
    assert [each["object"]["spec"].get("priority") == 5000 for each in results] == changed
    assert (done.stderr, [each["warnings"] for each in results]) == ("", [[]] * len(changed))


def test_each_field_has_its_profile_and_each_other_profile_its_reason():
    profiles = [
        raw_profile("a", schedulerName="a", labelSuffixes={"app": "-x"}),
        raw_profile("b", schedulerName="b", patch={"spec": {"containers": [container("extra")]}}),
        raw_profile("c", selector={"matchExpressions": [{"key": "app", "operator": "In", "values": ["x", "y"]}]}),
        raw_profile("d", metadata={"annotations": {"config.koordinator.sh/audit": "true"}}, labels={"d": "d"}),
    ]

    text = explain(*profiles, raw_pod(labels={"app": "web"}), flags=()).stdout

    assert "  ~ metadata.labels.app: web -> web-x  (profile a)\n" in text
    assert "  + spec.schedulerName: b  (profile b)\n" in text
    assert re.search(r"\+ spec.containers\[extra\]: .*  \(profile b\)\n", text)
    assert (
        "profile c does not match: the pod's labels do not fit its selector: it wants app in (x,y), but it is 'web'"
        in text
    )
    assert "profile d is under audit, and would change metadata.labels.d\n" in text
    assert "warning: profiles a and b set spec.schedulerName differently" in text


def test_the_diff_is_coloured_on_a_terminal():
    environment = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {
        "FORCE_COLOR": "1",
        "TERM": "xterm",
    }

    done = koordctl(
        "explain", "pod", "-f-", feed=json.dumps([raw_profile(qosClass="BE"), raw_pod(NATIVE)]), env=environment
    )

    assert "\x1b[32m+ metadata.labels" in done.stdout
    assert "\x1b[31m- spec.containers" in done.stdout


def test_a_pod_that_validation_refuses_exits_1():
    done = explain(raw_profile(priorityClassName="koord-batch"), raw_pod(NATIVE))

    (result,) = json.loads(done.stdout)
    assert (done.returncode, result["allowed"]) == (1, False)
    assert result["reasons"][0].startswith(f"labels.{QOS}: it must be BE")
    assert "set qosClass: BE" in done.stderr


def test_a_request_is_filled_in_from_the_limit_before_a_patch_raises_that():
    patch = {"spec": {"containers": [{"name": "app", "resources": {"limits": {"cpu": "4"}}}]}}

    (result,) = json.loads(
        explain(raw_profile(qosClass="BE", patch=patch), raw_pod(container(limits={"cpu": "1"}))).stdout
    )

    assert result["object"]["spec"]["containers"][0]["resources"] == {"requests": batch("1k"), "limits": batch("4k")}


def test_koord_free_gets_its_treatment():
    (result,) = json.loads(explain(raw_pod(NATIVE, priorityClassName="koord-free")).stdout)

    assert result["reasons"][-1].startswith("its QoS class is LS by default, its priority class is koord-free")
    assert "koord-free has no resources of its own" in result["warnings"][0]


def test_an_unreadable_pod_stops_no_other():
    done = explain(raw_pod(labels={"a": 1}), raw_pod(name="fine"))

    assert (done.returncode, [each["name"] for each in json.loads(done.stdout)]) == (2, ["fine"])


HELM = """\
---
# Source: chart/templates/nothing.yaml
---
# Source: chart/templates/profile.yaml
kind: ClusterColocationProfile
metadata: {name: p}
spec:
  labels:
    fine: "1"
    koordinator.sh/x: "true"
---
kind: List
items:
  - {kind: Service}
  - kind: Deployment
    metadata: {name: web}
    spec:
      template:
        spec:
          containers:
            - name: first
            - name: second
              resources:
                limits:
                  example.com/gpu.large: 1
"""


@pytest.mark.parametrize(
    ("good", "bad", "where"),
    [
        (
            'x: "true"',
            "x: true",
            "line 10: ClusterColocationProfile: Expected `str`, got `bool` - at `$.spec.labels.koordinator.sh/x`",
        ),
        (
            "large: 1",
            "large: big",
            "line 25, item 2: Deployment: spec.template.spec.containers[1].resources.limits.example.com/",
        ),
        ("name: second", "image: second", "line 22, item 2: Deployment: Object missing required field `name`"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_field(tmp_path, good, bad, where):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/all.yaml").write_bytes(HELM.replace(good, bad).replace("\n", "\r\n").encode("utf-16"))

    done = koordctl("explain", "pod", "-R", "-f", tmp_path, check=False)

    assert done.returncode == 2
    assert f"templates/all.yaml, {where}" in done.stderr


def test_an_error_in_json_has_its_line_too():
    text = json.dumps([raw_profile(annotations={"a": "\U0001f642"}), raw_pod(hostPID="no")], indent=1)
    line = text[: text.index("hostPID")].count("\n") + 1

    assert f"line {line}, item 2: Pod: spec.hostPID" in koordctl("explain", "pod", "-f-", feed=text, check=False).stderr
