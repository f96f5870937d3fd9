from datetime import UTC, datetime, timedelta

import pytest

from certs import issue, rotation
from certs.serving import ServingCertificate

NOW = datetime(2030, 1, 1, tzinfo=UTC)
HOSTS = ["service.ours.svc", "localhost"]


def plan(data, *, now=NOW, hosts=HOSTS, published=b""):
    return rotation.plan(data, hosts, published=published, now=now)


def trusts(result, leaf, now=NOW):
    return issue.is_trusted(leaf.certificate, issue.load_bundle(result.bundle), now)


@pytest.fixture(scope="module")
def first():
    return plan({})


def test_an_empty_secret_gets_a_ca_and_a_certificate(first):
    assert set(first.secret_data()) == {"ca-key.pem", "ca-cert.pem", "key.pem", "cert.pem", "tls.key", "tls.crt"}
    assert first.authority.certificate.subject.rfc4514_string() == "CN=webhook-cert-ca"
    assert first.leaf.certificate.not_valid_after_utc == NOW + timedelta(days=3650)
    assert trusts(first, first.leaf)
    assert issue.covers(first.leaf.certificate, HOSTS)


def test_a_good_secret_is_left_alone(first):
    assert plan(first.secret_data(), now=NOW + timedelta(days=3650 - 366)).reasons == ()


@pytest.mark.parametrize(
    ("damage", "hosts"),
    [
        pytest.param({"cert.pem": b"garbage"}, HOSTS, id="damaged"),
        pytest.param({"key.pem": issue.new_authority("other", now=NOW).key_pem}, HOSTS, id="another key"),
        pytest.param({}, [*HOSTS, "10.0.0.1"], id="a new name"),
    ],
)
def test_a_bad_certificate_is_reissued_under_the_same_ca(first, damage, hosts):
    result = plan(first.secret_data() | damage, hosts=hosts)

    assert result.leaf.certificate != first.leaf.certificate
    assert result.bundle == first.bundle
    assert trusts(result, result.leaf)
    assert issue.covers(result.leaf.certificate, hosts)


def test_a_new_ca_overlaps_the_old_one_and_then_replaces_it(first):
    late = NOW + timedelta(days=3650 - 364)

    renewed = plan(first.secret_data(), now=late)
    during = plan(renewed.secret_data(), now=late + rotation.OVERLAP / 2)
    after = plan(renewed.secret_data(), now=late + rotation.OVERLAP)

    assert trusts(renewed, first.leaf, late)
    assert trusts(renewed, renewed.leaf, late)
    assert (during.reasons, during.bundle) == ((), renewed.bundle)
    assert issue.load_bundle(after.bundle) == [renewed.authority.certificate]
    assert after.leaf.certificate == renewed.leaf.certificate


def test_after_the_secret_is_lost_the_published_ca_bridges_the_change(first):
    result = plan({}, published=first.bundle + b"\n" + first.bundle)

    assert len(issue.load_bundle(result.bundle)) == 2
    assert trusts(result, first.leaf)
    assert trusts(result, result.leaf)


def test_a_certificate_never_outlives_its_ca():
    authority = issue.new_authority("short", now=NOW, lifetime=timedelta(days=400))

    leaf = issue.new_leaf(authority, HOSTS, now=NOW)

    assert leaf.certificate.not_valid_after_utc == authority.certificate.not_valid_after_utc


@pytest.mark.parametrize("days_left", [100, 3000], ids=["about to expire", "sound"])
def test_what_is_served_stays_trusted_when_the_secret_is_given_another_ca(first, days_left):
    authority = issue.new_authority("theirs", now=NOW - timedelta(days=9), lifetime=timedelta(days=days_left))
    theirs = rotation.Plan(
        authority, issue.new_leaf(authority, HOSTS, now=NOW - timedelta(days=9)), authority.certificate_pem, ()
    )
    served = first.leaf.certificate

    result = rotation.plan(theirs.secret_data(), HOSTS, published=first.bundle, now=NOW, served=served)
    again = rotation.plan(result.secret_data(), HOSTS, published=result.bundle, now=NOW, served=served)

    assert trusts(result, first.leaf)
    assert trusts(result, result.leaf)
    assert (again.reasons, again.bundle) == ((), result.bundle)
    assert not trusts(plan(result.secret_data(), now=NOW + rotation.OVERLAP), first.leaf)


def test_no_handshake_fails_as_the_ca_expires(first):
    """With a day left on the CA, and a pass of the sync each hour for two days."""
    start = NOW + timedelta(days=3649)
    data, published, served = first.secret_data(), first.bundle, first.leaf

    for now in (start + timedelta(hours=hour) for hour in range(48)):
        result = rotation.plan(data, HOSTS, published=published, now=now, served=served.certificate)
        assert trusts(result, served, now)
        data, published, served = result.secret_data(), result.bundle, result.leaf

    assert len(issue.load_bundle(published)) == 1


def test_a_replica_is_unready_once_its_certificate_has_expired(first, tmp_path):
    serving = ServingCertificate(tmp_path)
    serving.install(first.leaf)
    expiry = first.leaf.certificate.not_valid_after_utc.timestamp()

    assert (serving.problem(expiry - 1), serving.problem(expiry)) == (None, "the serving certificate has expired")
