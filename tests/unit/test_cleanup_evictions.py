"""What `koordctl cleanup --evict` says about the pods that it finds."""

import json

import pytest

from koord.kube.client import Client
from koord.kube.errors import for_status
from koordctl.cleanup.steps import Cleanup

CONTAINER = {"name": "main", "resources": {"requests": {"kubernetes.io/batch-cpu": "500"}}}
POD = {"metadata": {"name": "job", "namespace": "shop", "uid": "1"}, "spec": {"containers": [CONTAINER]}}


class OneBatchPod:
    def __init__(self, eviction_status):
        self.eviction_status, self.reasons = eviction_status, []

    def request(self, _method, path, *, body, **_):
        if path.endswith("/eviction") and self.eviction_status >= 300:
            raise for_status(self.eviction_status, "no")
        if path.endswith("/events"):
            self.reasons.append(body["reason"])
        return json.dumps({"items": [POD] if path.endswith("/pods") else []}).encode()


@pytest.mark.parametrize(
    ("status", "reasons"),
    [
        pytest.param(201, ["EvictedForCleanup"], id="it is evicted"),
        pytest.param(429, [], id="a budget forbids it"),
        pytest.param(404, [], id="it has just gone by itself"),
        pytest.param(409, [], id="another has its name"),
    ],
)
def test_only_a_pod_that_was_evicted_gets_the_event(status, reasons):
    server = OneBatchPod(status)

    Cleanup(Client(server), None, timeout_seconds=0).evict()

    assert server.reasons == reasons
