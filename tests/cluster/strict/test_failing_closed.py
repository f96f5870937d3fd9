"""`make test-strict`: under failurePolicy=Fail, whatever the webhook gets wrong is a pod that is refused."""

import base64
import json
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from certs import issue, rotation
from tests.builders import BE, QOS, pod_in
from tests.cluster.actions import (
    MUTATING,
    OURS,
    colocation_config,
    dry_create,
    events,
    metric,
    our_pods,
    webhook_edited,
)
from tests.cluster.stream import creating_pods
from tests.support import eventually, get, kubectl

pytestmark = pytest.mark.real_nodes

SECRET = ("secret/koordinator-webhook-certs", "-n", OURS)
WEBHOOK = ("deployment/koord-webhook", "-n", OURS)
HOSTS = [f"koordinator-webhook-service.{OURS}.svc", "localhost"]


@pytest.fixture(autouse=True)
def _failing_closed():
    assert get(MUTATING)["webhooks"][0]["failurePolicy"] == "Fail", "use make test-strict"


def stored():
    return {key: base64.b64decode(value) for key, value in get(*SECRET).get("data", {}).items()}


def store(data):
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    kubectl("patch", *SECRET, "--type=merge", "--patch-file=/dev/stdin", feed=json.dumps({"data": encoded}))


def served():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    found = set()
    for pod in our_pods("koord-webhook"):
        with context.wrap_socket(socket.create_connection((pod["status"]["podIP"], 9876), timeout=5)) as peer:
            found.add(x509.load_der_x509_certificate(peer.getpeercert(binary_form=True)))
    return found


def all_serve_a_new_certificate(*old):
    def check():
        current = issue.load_bundle(stored().get("cert.pem", b""))
        return current and served() == set(current) and current[0] not in old and current[0]

    return eventually(check, 30)


def restart():
    before = {pod["metadata"]["uid"] for pod in our_pods("koord-webhook")}
    kubectl("rollout", "restart", *WEBHOOK)
    kubectl("rollout", "status", *WEBHOOK)
    eventually(lambda: before.isdisjoint(pod["metadata"]["uid"] for pod in get("pods", "-n", OURS)["items"]))


def test_a_rolling_restart(namespace, profile):
    profile(qosClass="BE")

    with creating_pods(namespace, threads=4):
        restart()


def test_the_renewal_of_the_certificate(namespace, profile):
    profile(qosClass="BE")
    data, (old,) = stored(), served()
    authority = issue.KeyPair.load(data["ca-cert.pem"], data["ca-key.pem"])
    ageing = issue.new_leaf(authority, HOSTS, now=datetime.now(UTC) - issue.LIFETIME + timedelta(days=30))

    with creating_pods(namespace, threads=4):
        store(rotation.Plan(authority, ageing, data["ca-cert.pem"], ()).secret_data())
        new = all_serve_a_new_certificate(old, ageing.certificate)

    assert issue.is_trusted(new, [authority.certificate], datetime.now(UTC))
    assert (
        "expires within six months"
        in eventually(lambda: events("koordinator-webhook-certs", "CertificatesUpdated"))[-1]
    )


def test_the_renewal_of_the_ca_and_new_connections_after_it(namespace, profile):
    """A connection that is open needs no handshake, so the restart is what proves the new chain."""
    profile(qosClass="BE")
    now, (old,) = datetime.now(UTC), served()
    ageing = issue.new_authority(rotation.AUTHORITY_NAME, now=now, lifetime=timedelta(days=1))
    leaf = issue.new_leaf(ageing, HOSTS, now=now)

    def trusted_throughout():
        presented = served()  # Read first: the bundle must have been ahead of it.
        bundle = issue.load_bundle(base64.b64decode(get(MUTATING)["webhooks"][0]["clientConfig"]["caBundle"]))
        if not all(issue.is_trusted(each, bundle, datetime.now(UTC)) for each in presented):
            raise RuntimeError("a replica presents what the API server does not trust")
        return old not in presented

    with creating_pods(namespace, threads=4):
        store(rotation.Plan(ageing, leaf, ageing.certificate_pem, ()).secret_data())
        eventually(trusted_throughout, 30)
        all_serve_a_new_certificate(old, leaf.certificate)
        restart()

    remaining = metric("koord-webhook", "koord_webhook_certificate_remaining_seconds", certificate="ca") / 2
    assert remaining == pytest.approx(issue.LIFETIME.total_seconds(), abs=600)


@pytest.mark.parametrize("damage", ["deleted", "corrupted"])
def test_a_lost_secret_is_replaced_within_30_s_and_no_pod_notices(namespace, profile, damage):
    profile(qosClass="BE")
    (old,) = served()

    with creating_pods(namespace, threads=2):
        kubectl("delete", *SECRET) if damage == "deleted" else store(dict.fromkeys(stored(), b"\xff garbage"))
        started = time.monotonic()
        new = all_serve_a_new_certificate(old)
        print(f"replaced after {time.monotonic() - started:.1f} s")

    published = issue.load_bundle(base64.b64decode(get(MUTATING)["webhooks"][0]["clientConfig"]["caBundle"]))
    assert all(issue.is_trusted(each, published, datetime.now(UTC)) for each in (old, new))


def test_with_no_replica_our_pods_start_settings_can_be_written_and_a_missed_pod_is_found(namespace, profile):
    profile(qosClass="BE")
    waiting = {"schedulingGates": [{"name": "test"}]}
    kubectl("create", "-f", "-", body=pod_in(namespace, name="seen", **waiting))
    kubectl("scale", *WEBHOOK, "--replicas=0")
    try:
        eventually(lambda: not get("pods", "-n", OURS, "--selector=app.kubernetes.io/name=koord-webhook")["items"])
        assert [dry_create(pod_in(place)).returncode for place in (namespace, OURS, "kube-system")] == [1, 0, 0]
        colocation_config({})
        kubectl("label", "pod/seen", "-n", namespace, "a=b")
        with webhook_edited(MUTATING, "mpod-create", failurePolicy="Ignore"):
            eventually(lambda: kubectl("create", "-f", "-", body=pod_in(namespace, name="missed", **waiting)))
    finally:
        kubectl("scale", *WEBHOOK, "--replicas=2")
        kubectl("rollout", "status", *WEBHOOK)

    (message,) = eventually(lambda: events("missed", "ProfileMissed"))
    assert f"ClusterColocationProfile {namespace} matches this pod" in message
    assert f"metadata.labels[{QOS}]" in message
    assert get("pod/seen", "-n", namespace)["metadata"]["labels"] == BE | {"a": "b"}
    assert events("seen", "ProfileMissed") == []
    assert metric("koord-manager", "koord_manager_missed_pods", profile=namespace) == 1
    kubectl("delete", "pod/missed", "-n", namespace)
    assert eventually(lambda: metric("koord-manager", "koord_manager_missed_pods", profile=namespace) == 0)
    assert metric("koord-manager", "koord_manager_pods_missed_total", profile=namespace) == 1
