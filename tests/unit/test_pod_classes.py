import pytest

from koord.api import classes
from koord.api.meta import convert
from koord.api.selector import LabelSelector
from tests.builders import BE, QOS, batch, container, pod

GUARANTEED = container(limits={"cpu": "1", "memory": "1Gi"})
BURSTABLE = container(requests={"cpu": "1"})
PRIORITY_LABEL = "koordinator.sh/priority-class"


@pytest.mark.parametrize(
    ("subject", "qos", "priority"),
    [
        pytest.param(pod(), "BE", "koord-batch", id="no requests means batch"),
        pytest.param(pod(priority=2_000_001_000), "BE", "koord-batch", id="even at a system priority"),
        pytest.param(pod(container(requests=batch("1k"))), "BE", "koord-batch", id="batch resources are not native"),
        pytest.param(pod(container(requests={"cpu": "0"})), "BE", "koord-batch", id="nor is a zero"),
        pytest.param(pod(BURSTABLE), "LS", "koord-prod", id="Burstable"),
        pytest.param(pod(GUARANTEED), "LSR", "koord-prod", id="Guaranteed, with requests from limits"),
        pytest.param(pod(GUARANTEED, initContainers=[container("i")]), "LS", "koord-prod", id="init containers count"),
        pytest.param(pod(resources=GUARANTEED["resources"]), "LSR", "koord-prod", id="pod-level resources"),
        pytest.param(pod(status={"qosClass": "Burstable"}), "LS", "koord-prod", id="the status wins"),
        pytest.param(pod(BURSTABLE, labels=BE), "BE", "koord-batch", id="the label wins"),
        pytest.param(pod(BURSTABLE, labels={QOS: "be"}), "LS", "koord-prod", id="unless misspelt"),
        pytest.param(pod(BURSTABLE, priority=5999), "LS", "koord-batch", id="the top of a band"),
        pytest.param(pod(BURSTABLE, priority=6000), "LS", "koord-prod", id="just past it"),
        pytest.param(pod(priority=5000, labels={PRIORITY_LABEL: "koord-mid"}), "BE", "koord-mid", id="priority label"),
        pytest.param(
            pod(priority=7000, labels={PRIORITY_LABEL: "x"}), "BE", "koord-batch", id="a bad one hides the band"
        ),
    ],
)
def test_effective_classes(subject, qos, priority):
    assert (classes.effective_qos(subject), classes.effective_priority(subject)) == (qos, priority)


def cores(name, count, **fields):
    return container(name, requests={"cpu": str(count)}, **fields)


@pytest.mark.parametrize(
    ("spec", "total"),
    [
        pytest.param({}, 3, id="containers add up"),
        pytest.param({"initContainers": [cores("i", 5)]}, 5, id="a larger init container"),
        pytest.param({"initContainers": [cores("s", 4, sidecar=True)]}, 7, id="a sidecar adds"),
        pytest.param(
            {"initContainers": [cores("s", 1, sidecar=True), cores("i", 5)]}, 6, id="to later init containers"
        ),
        pytest.param({"initContainers": [cores("i", 5), cores("s", 1, sidecar=True)]}, 5, id="but not earlier ones"),
        pytest.param(
            {"resources": {"requests": {"cpu": "8"}}, "overhead": {"cpu": "1"}}, 9, id="pod level and overhead"
        ),
    ],
)
def test_pod_request(spec, total):
    assert pod(cores("a", 1), cores("b", 2), **spec).spec.request("cpu") == total


@pytest.mark.parametrize(
    ("operator", "values", "matches"),
    [
        ("In", ["a"], [True, False, False]),
        ("NotIn", ["a"], [False, True, True]),
        ("Exists", [], [True, True, False]),
        ("DoesNotExist", [], [False, False, True]),
        pytest.param("NotIn", [], [False] * 3, id="without values"),
        pytest.param("Exists", ["a"], [False] * 3, id="with needless values"),
        pytest.param("notin", ["a"], [False] * 3, id="unknown operator"),
        pytest.param("NotIn", ["a b"], [False] * 3, id="impossible value"),
    ],
)
def test_selector_expressions(operator, values, matches):
    selector = convert({"matchExpressions": [{"key": "k", "operator": operator, "values": values}]}, LabelSelector)

    assert [selector.matches(labels) for labels in ({"k": "a"}, {"k": "b"}, {})] == matches
