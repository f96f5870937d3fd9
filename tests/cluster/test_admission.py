import base64
import json
import re
import socket
import ssl
from contextlib import ExitStack

import pytest

from certs import issue
from scripts import generate
from tests.builders import BATCH_CPU, QOS, batch, container, pod_in, raw_profile
from tests.cluster.actions import MUTATING, OURS, admitted, apply, dry_create, events, fetch, our_pods, since
from tests.support import eventually, get, kubectl

NATIVE = container(requests={"cpu": "250m"}, limits={"cpu": "1"})
SECRET = ("secret/koordinator-webhook-certs", "-n", OURS)


def test_a_repeat_call_drops_a_limit_ranges_defaults_and_adds_no_second_suffix(namespace, profile):
    defaults = {"type": "Container", "default": {"cpu": "3", "memory": "1Gi"}}
    apply(
        {
            "apiVersion": "v1",
            "kind": "LimitRange",
            "metadata": {"name": "l", "namespace": namespace},
            "spec": {"limits": [defaults]},
        }
    )
    profile(qosClass="BE", labelSuffixes={"app": "-batch"})

    pod = admitted(pod_in(namespace, NATIVE, labels={"app": "web"}))

    assert pod["metadata"]["labels"]["app"] == "web-batch"
    assert pod["spec"]["containers"][0]["resources"] == {"requests": batch("250", "1Gi"), "limits": batch("1k", "1Gi")}
    assert pod["status"]["qosClass"] == "BestEffort"
    own = admitted(pod_in(namespace, container(requests=batch("10"), limits=batch("4k"))))["spec"]["containers"][0]
    assert own["resources"] == {"requests": batch("10", "1Gi"), "limits": batch("4k", "1Gi")}


@pytest.mark.parametrize("verb", [["create"], ["apply", "--server-side"]], ids=str)
def test_a_mark_copied_from_a_dry_run_skips_nothing(namespace, profile, verb):
    profile(qosClass="BE")
    mark = admitted(pod_in(namespace))["metadata"]["selfLink"]

    kubectl(*verb, "-f", "-", body=pod_in(namespace, metadata={"selfLink": mark}))

    stored = get("pod/web", "-n", namespace)["metadata"]
    assert (stored["labels"], stored.get("selfLink")) == ({QOS: "BE"}, None)


@pytest.mark.real_nodes
def test_peers_that_fall_silent_do_not_hold_the_server():
    address = (our_pods("koord-webhook")[0]["status"]["podIP"], 9876)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE

    with ExitStack() as stack:
        for request in [b"POST /mutate-pod HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{"] * 40 + [
            b"GET /healthz HTTP/1.0\r\n\r\n"
        ]:
            peer = stack.enter_context(context.wrap_socket(socket.create_connection(address, timeout=30)))
            peer.sendall(request)

        assert b" 200 " in peer.recv(100)
        wordless = stack.enter_context(context.wrap_socket(socket.create_connection(address, timeout=30)))
        assert wordless.recv(100) == b""


def test_a_stored_patch_keeps_its_nulls_and_directives(namespace, profile):
    patch = {"metadata": {"labels": {"gone": None}}, "spec": {"containers": [{"name": "b", "$patch": "delete"}]}}
    profile(patch=patch)

    pod = admitted(pod_in(namespace, container("a"), container("b"), labels={"gone": "x", "kept": "x"}))

    assert (pod["metadata"]["labels"], [each["name"] for each in pod["spec"]["containers"]]) == ({"kept": "x"}, ["a"])


def test_a_broken_profile_is_named_in_the_denial_and_in_an_event(namespace, profile):
    name = profile(priorityClassName="gold")

    done = kubectl("create", "-f", "-", body=pod_in(namespace), check=False)

    assert f"ClusterColocationProfile {name} is broken: PriorityClass 'gold' does not exist" in done.stderr
    assert eventually(lambda: events(name, "PodDenied"))


def test_a_malformed_profile_is_refused_when_it_is_written():
    selector = {"matchExpressions": [{"key": "a", "operator": "In"}]}

    assert "selector: operator In on a needs values" in dry_create(raw_profile(selector=selector)).stderr


def test_system_namespaces_never_reach_the_webhook(namespace, profile):
    """With the webhook failing closed at a path that it does not serve, a pod that reached it would be refused."""
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "vela-system"}})
    hook = get(MUTATING)["webhooks"][0]
    broken = json.loads(json.dumps(hook).replace("/mutate-pod", "/nowhere")) | {"failurePolicy": "Fail"}

    def only_exempt_pods_get_in():
        kubectl("patch", MUTATING, "--type=merge", "-p", json.dumps({"webhooks": [broken]}))  # vela may undo it.
        places = (namespace, OURS, "kube-system", "vela-system", namespace)
        return [dry_create(pod_in(place)).returncode for place in places] == [1, 0, 0, 0, 1]

    try:
        assert eventually(only_exempt_pods_get_in)
    finally:
        kubectl("patch", MUTATING, "--type=merge", "-p", json.dumps({"webhooks": [hook]}))
    profile(qosClass="BE")
    assert BATCH_CPU in admitted(pod_in(namespace, NATIVE))["spec"]["containers"][0]["resources"]["limits"]


@pytest.mark.real_nodes
def test_a_malformed_review_gets_a_400_and_the_server_stays_up():
    pod = our_pods("koord-webhook")[0]
    path = f"/api/v1/namespaces/{OURS}/pods/https:{pod['metadata']['name']}:9876/proxy"

    done = kubectl("create", "--raw", f"{path}/mutate-pod", "-f", "-", feed='{"request": ', check=False)

    assert "BadRequest" in done.stderr
    assert kubectl("get", "--raw", f"{path}/readyz").stdout == "ok\n"
    assert re.search(
        r'koord_webhook_reviews_total\{path="/mutate-pod",result="malformed"\} [1-9]', fetch(pod, 8080, "/metrics")
    )


def bundles():
    published = get(MUTATING)["webhooks"][0]["clientConfig"].get("caBundle", "")
    stored = json.loads(kubectl("get", *SECRET, "-o", "json").stdout).get("data", {}).get("ca-cert.pem")
    return published, stored


def test_the_ca_bundle_is_put_back():
    before = bundles()
    assert before[0] == before[1]

    kubectl("patch", MUTATING, "--type=json", "-p", '[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]')

    assert eventually(lambda: bundles() == before)


def test_a_deleted_secret_is_replaced_and_no_pod_is_missed(namespace, profile):
    profile(qosClass="BE")
    old = issue.load_bundle(base64.b64decode(bundles()[0]))[0]

    kubectl("delete", *SECRET)

    def replaced():
        if admitted(pod_in(namespace))["metadata"].get("labels") != {QOS: "BE"}:
            raise RuntimeError("a pod was missed")
        published, stored = bundles()
        return published == stored and issue.load_bundle(base64.b64decode(published))

    new, *earlier = eventually(replaced)
    assert new != old
    assert old in earlier


def test_the_pod_schema_is_current(client):
    since(34, "This schema")
    assert generate.POD_SCHEMA.read_text() == generate.pod_schema(client), "run make generate"
