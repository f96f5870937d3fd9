import base64
import io
import json

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from koord.kube.deep_json import is_deeper
from koord.runtime.health import Health
from tests.admitting import AUDIT, RECORD, Cluster, ask, review, serve
from tests.builders import raw_pod, raw_profile
from webhook.app import MAX_REVIEW_BYTES

SUFFIX = raw_profile(labelSuffixes={"a": "-x"})


def patched(client, pod, **request):
    response = client.post("/mutate-pod", json=review(pod, **request)).json["response"]
    return jsonpatch.apply_patch(pod, json.loads(base64.b64decode(response.get("patch", "W10="))))


def without_record(pod):
    """So that only the mark can tell that it was here before."""
    del pod["metadata"]["annotations"][RECORD]
    return pod


@pytest.mark.parametrize("version", ["v1", "v1beta1"])
def test_it_answers_in_the_version_asked(version):
    answer = serve(Cluster(SUFFIX)).post("/mutate-pod", json=review(raw_pod(), version)).json

    assert (answer["apiVersion"], answer["response"]["uid"]) == (f"admission.k8s.io/{version}", "42")


def test_a_second_call_is_known_by_the_first_ones_mark():
    client = serve(Cluster(SUFFIX))

    once = without_record(patched(client, raw_pod(labels={"a": "a"})))

    assert once["metadata"]["labels"] == {"a": "a-x"}
    assert "namespace" not in once["metadata"]
    assert patched(client, once) == once
    assert patched(serve(Cluster(SUFFIX), keys=(b"newer", b"key")), once)["metadata"]["labels"] == {"a": "a-x"}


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
    marked = without_record(patched(serve(Cluster(SUFFIX), **server), raw_pod(labels={"a": "a"}), **request_))

    assert patched(serve(Cluster(SUFFIX)), marked)["metadata"]["labels"] == {"a": "a-x-x"}


@pytest.mark.parametrize(
    "request_", [{"operation": "UPDATE"}, {"subResource": "binding"}, {"resource": {"resource": "nodes"}}]
)
def test_only_the_creation_of_a_pod_is_changed(request_):
    answer = serve(Cluster(SUFFIX)).post("/mutate-pod", json=review(raw_pod(labels={"a": "a"}), **request_)).json

    assert answer["response"] == {"uid": "42", "allowed": True}


@pytest.mark.parametrize(("dry_run", "events"), [(False, ["PodDenied"]), (True, [])])
def test_a_denial_has_code_500_and_an_event_unless_it_is_a_dry_run(dry_run, events):
    cluster = Cluster(raw_profile(priorityClassName="gold"))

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
    answer = serve(Cluster(SUFFIX)).post("/mutate-pod", data=body)

    assert (answer.status_code, answer.mimetype) == (400, "text/plain")
    assert cause in answer.text


def test_an_oversized_review_is_refused():
    assert serve(Cluster(SUFFIX)).post("/mutate-pod", data=b" " * (MAX_REVIEW_BYTES + 1)).status_code == 413


def test_it_gives_no_verdict_without_its_facts():
    starting = Health()
    starting.ready.append(lambda: "waiting to list profiles")

    for client in (serve(Cluster(), health=starting), serve(Cluster(raw_profile(priorityClassName="unreachable")))):
        assert client.post("/mutate-pod", json=review(raw_pod())).status_code == 503


def test_an_oversized_review_is_refused_unread_or_if_it_gives_no_length():
    client, body = serve(Cluster()), io.BytesIO(b" " * 2 * MAX_REVIEW_BYTES)
    declared, chunked = {"CONTENT_LENGTH": str(2 * MAX_REVIEW_BYTES)}, {"CONTENT_LENGTH": ""}

    assert client.post("/mutate-pod", input_stream=body, environ_overrides=declared).status_code == 413
    assert body.tell() == 0
    assert client.post("/mutate-pod", input_stream=body, environ_overrides=chunked).status_code == 413
    assert body.tell() == MAX_REVIEW_BYTES + 1


@pytest.mark.parametrize(("depth", "status"), [(200, 200), (201, 400)])
def test_the_depth_limit(depth, status):
    inside = depth - 4  # The review, its request, the pod and its spec.
    pod = raw_pod(labels={"a": "a"}, future=json.loads("[" * inside + "]" * inside), annotations={"b": '\\"{[' * 300})

    assert serve(Cluster(SUFFIX)).post("/mutate-pod", json=review(pod)).status_code == status


@pytest.mark.parametrize(("method", "path", "status"), [("GET", "/mutate-pod", 405), ("POST", "/nowhere", 404)])
def test_other_requests_get_plain_text(method, path, status):
    answer = serve(Cluster()).open(path, method=method)

    assert (answer.status_code, answer.mimetype) == (status, "text/plain")


def test_warnings_fit_in_a_header_and_are_few():
    labels = {f"gang.scheduling.koordinator.sh/{number}\n{'x' * 500}": "" for number in range(30)}

    warnings = ask(serve(Cluster()), "/mutate-pod", raw_pod(annotations=labels))["warnings"]

    assert (len(warnings), warnings[-1]) == (13, "and 18 more warnings")
    assert all(each.isprintable() for each in warnings)
    assert sum(map(len, warnings)) < 4096


def results(profile, effect):
    return REGISTRY.get_sample_value("koord_webhook_profile_results_total", {"profile": profile, "effect": effect}) or 0


@pytest.mark.parametrize(
    ("name", "spec", "effect", "events"),
    [
        ("changing", {"qosClass": "BE"}, "WouldChange", ["WouldChangePods"]),
        ("idle", {}, "WouldNotChange", []),
        ("broken", {"priorityClassName": "gold"}, "WouldDeny", ["WouldDenyPods"]),
        ("invalid", {"qosClass": "LSR"}, "WouldDeny", ["WouldDenyPods"]),
    ],
)
def test_a_profile_under_audit_changes_nothing_and_counts(name, spec, effect, events):
    cluster = Cluster(raw_profile(name, metadata=AUDIT, **spec))

    dry_run, real = (patched(serve(cluster), raw_pod(), dryRun=dry_run) for dry_run in (True, False))
    repeat = patched(serve(cluster), real)

    del repeat["metadata"]["selfLink"]  # The API server drops it.
    assert dry_run == repeat == raw_pod()
    assert results(name, effect) == 1
    assert [notice.reason for notice in cluster.notices] == events


def test_an_audit_that_fails_costs_the_pod_nothing():
    cluster = Cluster(raw_profile(metadata=AUDIT, priorityClassName="unreachable"))

    assert patched(serve(cluster), raw_pod())["spec"] == raw_pod()["spec"]


def test_a_conflict_is_an_event_on_the_profile_that_loses():
    cluster = Cluster(raw_profile("a", qosClass="LS"), raw_profile("b", qosClass="BE"))

    ask(serve(cluster), "/mutate-pod", raw_pod())

    assert [(notice.reason, notice.message) for notice in cluster.notices] == [
        ("ProfileConflict", "a later profile overrides it: b sets metadata.labels[koordinator.sh/qosClass] differently")
    ]


_tricky = st.text('"\\[]{}a', max_size=4)
_documents = st.recursive(
    _tricky, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_tricky, inner, max_size=3)
)


def depth(value):
    if isinstance(value, str):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


@given(_documents, st.integers(0, 4))
def test_depth_is_measured_past_brackets_in_strings(document, levels):
    assert is_deeper(json.dumps(document).encode(), levels) == (depth(document) > levels)
