import base64
import json

import jsonpatch
import pytest

from koord.admission.mutation import FEATURE_GATES, Settings
from koord.api.meta import convert
from koord.api.profile import ClusterColocationProfile
from koord.kube.errors import UnreachableError
from koord.runtime.health import Health
from tests.builders import raw_pod, raw_profile
from webhook.app import MAX_REVIEW_BYTES, create_app
from webhook.handlers import Handlers
from webhook.marks import Marks


class OneProfile:
    """A cluster with one profile, whose API server has gone away."""

    def __init__(self, **spec):
        self._profile = convert(raw_profile(**spec), ClusterColocationProfile)
        self.notices = []

    def profiles(self):
        return [self._profile]

    def namespace(self, name):
        raise UnreachableError("no API server")

    def priority_class(self, name):
        if name == "unreachable":
            raise UnreachableError("no API server")

    def report(self, about, topic, notices):
        self.notices += notices


def serve(cluster=None, health=None, keys=(b"key",), now=1000):
    handlers = Handlers(
        cluster or OneProfile(labelSuffixes={"a": "-x"}),
        Settings("ours", FEATURE_GATES),
        Marks(lambda: keys, lambda: now),
    )
    return create_app(handlers, health or Health()).test_client()


def review(subject, version="v1", **request):
    request = {"uid": "42", "operation": "CREATE", "namespace": "default", "object": subject} | request
    return {"apiVersion": f"admission.k8s.io/{version}", "kind": "AdmissionReview", "request": request}


def patched(client, pod, **request):
    response = client.post("/mutate-pod", json=review(pod, **request)).json["response"]
    return jsonpatch.apply_patch(pod, json.loads(base64.b64decode(response.get("patch", "W10="))))


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_it_answers_in_the_version_asked(version):
    answer = serve().post("/mutate-pod", json=review(raw_pod(), version)).json

    assert (answer["apiVersion"], answer["response"]["uid"]) == (f"admission.k8s.io/{version}", "42")


def test_a_second_call_is_known_by_the_first_ones_mark():
    client = serve()

    once = patched(client, raw_pod(labels={"a": "a"}))

    assert once["metadata"]["labels"] == {"a": "a-x"}
    assert "namespace" not in once["metadata"]
    assert patched(client, once) == once
    assert patched(serve(keys=(b"newer", b"key")), once)["metadata"]["labels"] == {"a": "a-x"}


@pytest.mark.parametrize(
    ("server", "request_"),
    [
        pytest.param({"keys": (b"another",)}, {}, id="forged"),
        pytest.param({"now": 1121}, {}, id="old"),
        pytest.param({}, {"dryRun": True}, id="of a dry run"),
        pytest.param({}, {"namespace": "other"}, id="of another namespace"),
        pytest.param({}, {"userInfo": {"username": "other"}}, id="of another user"),
    ],
)
def test_any_other_mark_counts_for_nothing(server, request_):
    marked = patched(serve(**server), raw_pod(labels={"a": "a"}), **request_)

    assert patched(serve(), marked)["metadata"]["labels"] == {"a": "a-x-x"}


@pytest.mark.parametrize(
    "request_", [{"operation": "UPDATE"}, {"subResource": "binding"}, {"resource": {"resource": "nodes"}}]
)
def test_only_the_creation_of_a_pod_is_changed(request_):
    answer = serve().post("/mutate-pod", json=review(raw_pod(labels={"a": "a"}), **request_)).json

    assert answer["response"] == {"uid": "42", "allowed": True}


@pytest.mark.parametrize(("dry_run", "events"), [(False, ["PodDenied"]), (True, [])])
def test_a_denial_has_code_500_and_an_event_unless_it_is_a_dry_run(dry_run, events):
    cluster = OneProfile(priorityClassName="gold")

    response = serve(cluster).post("/mutate-pod", json=review(raw_pod(), dryRun=dry_run)).json["response"]

    assert (response["allowed"], response["status"]["code"]) == (False, 500)
    assert [notice.reason for notice in cluster.notices] == events


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "truncated"),
        ("{", "truncated"),
        (b"\xff\xfe", "malformed"),
        ("[]", "Expected `object`"),
        ("[" * 100_000, "nested"),
        (json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}), "`request`"),
        (json.dumps(review(raw_pod(), uid="")), "request.uid"),
        (json.dumps(review(None)), "request.object is missing"),
        (json.dumps(review({"spec": {"containers": "app"}})), "spec.containers"),
        (json.dumps(review({"metadata": {"labels": {"a": 1}}})), "metadata.labels"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_review_gets_a_400_that_names_the_cause(body, cause):
    answer = serve().post("/mutate-pod", data=body)

    assert (answer.status_code, answer.mimetype) == (400, "text/plain")
    assert cause in answer.text


def test_an_oversized_review_is_refused():
    assert serve().post("/mutate-pod", data=b" " * (MAX_REVIEW_BYTES + 1)).status_code == 413


def test_it_gives_no_verdict_without_its_facts():
    starting = Health()
    starting.ready.append(lambda: "waiting to list profiles")

    for client in (serve(health=starting), serve(OneProfile(priorityClassName="unreachable"))):
        assert client.post("/mutate-pod", json=review(raw_pod())).status_code == 503


def test_a_profile_is_refused_only_for_faults_that_it_did_not_have():
    broken = raw_profile("p", probability="half")

    created = serve().post("/validate-profile", json=review(broken)).json["response"]
    updated = (
        serve().post("/validate-profile", json=review(broken, operation="UPDATE", oldObject=broken)).json["response"]
    )

    assert "ClusterColocationProfile p: probability 'half'" in created["status"]["message"]
    assert updated["allowed"]
