"""What admission does for pods that ask for CPUs or devices. What it refuses is in tests/pod_rules.py."""

import json
import os

import pytest

from koord.admission import allocations, reservations, strategic_merge, validation
from koord.admission.devices import ENTRY, VARIABLE
from koord.admission.mutation import Visit
from koord.api import names
from koord.api.meta import convert
from koord.api.names import GPU, GPU_CORE, GPU_MEMORY, GPU_RATIO, GPU_SHARED, RDMA
from koord.api.pod import Pod
from koord.api.shape import quantities_of
from koord.config.device_asks import canonical
from koordctl.explain.pod import explain
from koordctl.explain.scene import Scene, Subject
from tests.admitting import CLASSES, admitted, catalog, facts, reasons, settings
from tests.builders import EXAMPLES, QOS, container, raw_pod, raw_profile
from tests.pod_rules import ACK_PINNED, BOUND_EDITS, PINNED, SINGLE, cards, cores
from tests.support import koordctl

HALF = {GPU_CORE: 50, GPU_RATIO: 50, GPU_SHARED: "1"}
LSE = {QOS: "LSE"}


def app(admission, position=0):
    return admission.pod["spec"]["containers"][position]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({GPU: 50}, HALF),
        ({"kubernetes.io/gpu": "200"}, {GPU_CORE: "200", GPU_RATIO: "200", GPU_SHARED: "2"}),
        ({GPU_MEMORY: "4Gi", "cpu": 1}, {GPU_MEMORY: "4Gi", GPU_SHARED: "1", "cpu": 1}),
        ({GPU: 50, GPU_SHARED: 2}, HALF | {GPU_SHARED: 2}),
        ({"kubernetes.io/rdma": 1}, {RDMA: 1}),
        ({names.ACK_GPU: 2}, None),
        ({GPU: 150}, None),
        ({GPU: 50, GPU_CORE: 50}, None),
        ({GPU: 50, "kubernetes.io/gpu": 30}, None),
    ],
)
def test_a_request_is_spelled_out_once(given, expected):
    first = admitted(raw_pod(container(requests=given, limits=given)))

    assert app(first)["resources"] == dict.fromkeys(("requests", "limits"), expected or given)
    assert canonical(quantities_of(given)) == quantities_of(expected or given)
    assert all(admitted(first.pod, visit=each).pod == first.pod for each in Visit)


def test_an_old_name_gets_the_limit_that_a_new_one_needs():
    resources = app(admitted(raw_pod(container(requests={"kubernetes.io/gpu": 50}))))["resources"]

    assert resources == {"requests": HALF, "limits": HALF}


def test_a_profile_may_add_the_request_and_a_copy_is_admitted_alike():
    profile = raw_profile(patch={"spec": {"containers": [{"name": "app", "resources": {"limits": {GPU: 50}}}]}})

    first = admitted(raw_pod(), profile)

    assert app(first)["resources"] == {"limits": HALF}
    assert admitted(first.pod, profile).pod == first.pod


def test_only_a_container_that_asks_us_for_cards_gets_the_variable():
    everything, other = {"name": VARIABLE, "value": "all"}, {"name": "A", "value": f"$({VARIABLE})"}
    containers = (
        cards(gpu=50) | {"env": [everything, other, everything]},
        container("sidecar"),
        container("plugin", limits={"nvidia.com/gpu": 1}, env=[everything]),
        cards("network", rdma=1, gpu=0),
    )

    spec = admitted(raw_pod(*containers, initContainers=[container("init", limits={names.ACK_GPU: 1})])).pod["spec"]

    assert [each.get("env") for each in spec["containers"]] == [[ENTRY, other], None, [everything], None]
    assert spec["initContainers"][0]["env"] == [ENTRY]


@pytest.mark.parametrize("visit", Visit)
def test_a_new_pod_loses_allocations(visit):
    copied = dict.fromkeys(allocations.KEYS, "0")

    def left(annotations):
        return admitted(raw_pod(annotations=annotations), visit=visit).pod["metadata"]["annotations"]

    assert left(copied) == {"cpuset": "0"}
    assert left(copied | ACK_PINNED) == ACK_PINNED


@pytest.mark.parametrize("case", BOUND_EDITS)
def test_an_edit_once_it_is_bound(case):
    asked, given, patch, cause = BOUND_EDITS[case]
    old = raw_pod(cores("2", limits={"cpu": "4"}), annotations=asked | given, nodeName="node1")

    message = validation.refusal(convert(strategic_merge.apply(old, patch), Pod), settings().gates, convert(old, Pod))

    assert bool(message) == bool(cause)
    assert cause in message


NEEDY = {
    "LSE": raw_pod(cores("2"), labels=LSE),
    "ACK's pinning": raw_pod(container(limits={"cpu": 2}), annotations=ACK_PINNED),
    "a NUMA policy": raw_pod(annotations=SINGLE),
    "half a card": raw_pod(cards(gpu=50)),
    "ACK's cards": raw_pod(container(limits={names.ACK_GPU: 1})),
    "RDMA": raw_pod(cards(rdma=1)),
}


@pytest.mark.parametrize("case", NEEDY)
def test_it_is_routed_or_warned(case):
    def seen(routes=True, **spec):
        admission = admitted(NEEDY[case] | {"spec": NEEDY[case]["spec"] | spec}, routes=routes)
        return admission.pod["spec"].get("schedulerName"), [each.rpartition(", and ")[2] for each in admission.warnings]

    assert seen() == seen(schedulerName=names.SCHEDULER) == (names.SCHEDULER, [])
    assert seen(routes=None) == (None, [])
    assert seen(routes=False) == (None, ["its scheduler is default-scheduler"])
    assert seen(schedulerName="volcano") == ("volcano", ["its scheduler is volcano"])
    assert seen(nodeName="node1") == (None, ["it has a nodeName, so no scheduler sees it"])


@pytest.mark.parametrize(
    "pod",
    [
        raw_pod(container(limits={"cpu": 2, "memory": "1Gi", "nvidia.com/gpu": 1, names.DSA_QUEUE: 1})),
        raw_pod(cores("2"), labels=LSE, priority=7000),
        raw_pod(
            cores("2"), labels=LSE, annotations={names.RESOURCE_SPEC: '{"preferredCPUBindPolicy": "ConstrainedBurst"}'}
        ),
        raw_pod(labels={"cpu-policy": "mine"}, annotations={names.ACK_PINNING: "false"}),
    ],
)
def test_others_are_left_alone(pod):
    admission = admitted(pod, routes=True)

    assert (admission.pod, admission.warnings) == (pod, [])


def test_a_reservations_template_is_spelled_as_its_owners_will_be():
    def template(pod):
        found = reservations.admit({"spec": {"template": pod}}, catalog(), CLASSES.get, lambda _: 0)
        return found.pod["spec"]["template"], found.warnings

    found, warnings = template(raw_pod(cards(gpu=50), annotations=PINNED))

    assert (found, warnings) == (raw_pod(container(limits=HALF), annotations={}), [])
    assert "can never be placed: container app" in template(raw_pod(cards(gpu=150)))[1][0]
    assert template({"spec": "none"}) == ({"spec": "none"}, [])


def test_explain_says_what_it_asks_for_and_why_it_changes():
    annotations = SINGLE | PINNED | {names.RESOURCE_SPEC: '{"requiredCPUBindPolicy": "FullPCPUs"}'}
    pod = raw_pod(container(limits={"cpu": 4, GPU: 200}), labels=LSE, annotations=annotations)

    found = explain(Subject("Pod", "web", "default", pod), Scene.built_in(), facts(), settings())

    assert reasons(pod)[-4:-1] == (
        "it asks for 4 CPUs of its own, and requires FullPCPUs",
        "its NUMA policy is SingleNUMANode",
        "it asks for 2 whole gpu",
    )
    assert {each.cause for each in found.changes} == {
        "only koord-scheduler sets it",
        "the full spelling of a request for devices",
        "the cards that koord-scheduler will choose",
    }


def test_explain_leaves_a_bound_pod_what_it_was_given():
    bound = {"metadata": {"uid": "1"}, "nodeName": "node1", "schedulerName": names.SCHEDULER}
    pod = raw_pod(cores("2"), labels=LSE, annotations=PINNED, **bound)

    found = explain(Subject("Pod", "web", "default", pod), Scene.built_in(), facts(), settings())

    assert (found.pod, found.changes, found.warnings) == (pod, (), ())


@pytest.mark.parametrize("kind", ["Pod.", "\uff30\uff4f\uff44"])
def test_explain_does_not_pass_over_a_mistyped_pod_in_silence(kind):
    text = (EXAMPLES / "manifests/gpus.yaml").read_text().replace("kind: Pod", f"kind: {kind}", 1)

    assert "it is left out; did you mean Pod?" in koordctl("explain", "pod", "-f", "-", feed=text).stderr


def test_a_character_that_the_locale_lacks_is_printed_as_an_escape(tmp_path):
    (path := tmp_path / "pod.yaml").write_text(json.dumps(raw_pod(cards("zo\u00eb", gpu=50))))
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    assert "containers[zo\\xeb]" in koordctl("explain", "pod", "-f", path, env=os.environ | plain).stdout
