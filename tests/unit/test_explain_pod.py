import json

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
    assert f"  + metadata.labels[{QOS}]: BE" in lines
    assert "  - spec.containers[app].resources.requests.cpu: 1" in lines
    assert "  + metadata.annotations.note: [red]\\x1b[2J" in lines


@pytest.mark.parametrize(
    ("mistake", "warning"),
    [
        (raw_profile(selector={"matchLabels": None, "app": "x"}), "spec.selector.app is ignored; labels go under"),
        (raw_profile() | {"selector": {}}, "unknown field selector is ignored; settings go under spec"),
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
