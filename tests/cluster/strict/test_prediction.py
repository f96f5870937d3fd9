"""`make test-strict`, whose agents watch a service for 10 s in place of a day."""

import pytest

from koord.api import quantity
from tests.builders import container, pod_in
from tests.cluster.actions import OURS, allocatable, apply, fetch, our_pods
from tests.support import eventually, get, kubectl, run


def reclaimable():
    status = get("nodemetric/node1")["status"]
    return status["updateTime"], quantity.whole(status["prodReclaimableMetric"]["resource"]["resources"]["memory"])


@pytest.mark.real_nodes
def test_what_a_service_never_uses_is_lent_as_mid_and_outlasts_the_agent(settings, namespace):
    settings(colocation={"enable": True, "metricReportIntervalSeconds": 5})
    idle = container(requests={"memory": "2816Mi"})  # About what our own pods leave of the node.
    apply(pod_in(namespace, idle, nodeName="node1", terminationGracePeriodSeconds=0))

    assert eventually(lambda: allocatable("node1").get("kubernetes.io/mid-memory", 0) > 2**30)
    assert 'predictor="minPredictor"' in fetch(our_pods("koordlet")[0], 9316, "/metrics")

    kubectl("delete", "pods", "-n", OURS, "--selector=app.kubernetes.io/name=koordlet")
    before = reclaimable()[0]
    first_report = eventually(lambda: (now := reclaimable())[0] != before and now)

    assert first_report[1] > 2**30
    assert "prediction.json" in run("on-node", "1", "ls", "/run/koordinator").stdout
    kubectl("rollout", "status", "daemonset/koordlet", "-n", OURS)
