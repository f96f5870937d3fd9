"""The import, from a real Prometheus."""

import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from certs import issue
from controllers.recommender.history import DAY, HOUR
from controllers.recommender.policy import Advisor
from controllers.recommender.prometheus import Prometheus, PrometheusError, pod_pattern
from koordctl.sandbox.control_plane import free_port
from tests import prometheus
from tests.builders import GI

NOW = int(time.time()) - 4 * HOUR  # Blocks must not overlap the server's own last hours.
TIMES = range(NOW - 2 * DAY, NOW + 1, 120)
# bcrypt of "secret".
HASH = "$2b$04$.Mic.lVYoiJT3z5zTIO/qOet7n9KCajBs/1eXAvwW3ftEcFkF2bCq"


def series(pod, samples, container="app", **labels):
    return prometheus.container_series({"namespace": "shop", "pod": pod, "container": container, **labels}, samples)


def steady(cores, times=TIMES, size=GI):
    return [(at, cores, size) for at in times]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It demands TLS and a password."""
    folder, half = tmp_path_factory.mktemp("prometheus"), len(TIMES) // 2
    resets = [(at, None if position % 50 == 0 else 1.0, GI) for position, at in enumerate(TIMES)]
    past = [
        *series("web-5d8c7b9f4-bcdfg", steady(1.0, TIMES[:half])),
        *series("web-6c9d4f7b8-x2v4z", steady(1.0, TIMES[half:])),
        *series("web-6c9d4f7b8-x2v4z", steady(0.2, TIMES[half:], GI // 4), "proxy"),
        *series("web-6c9d4f7b8-x2v4z", steady(9.0), ""),  # The pod's own cgroup.
        *series("web-api-6c9d4f7b8-x2v4z", steady(9.0)),
        *series("web-6c9d4f7b8-qqqqq", steady(9.0), namespace="other"),
        *series("resets-0", resets),
        *series("gaps-0", steady(1.0, TIMES[:100])),
        *series("gaps-0", steady(1.0, TIMES[-100:]), id="restarted"),
        *(each for job in "ab" for each in series("twice-0", steady(1.0), job=job)),
        *(each for name, cores in (("a", 1.0), ("b", 9.0)) for each in series("db-0", steady(cores), cluster=name)),
    ]
    prometheus.backfill(folder, past)
    authority = issue.new_authority("test", now=datetime.now(UTC), lifetime=timedelta(days=2))
    leaf = issue.new_leaf(authority, ["127.0.0.1"], now=datetime.now(UTC))
    files = {"crt": leaf.certificate_pem, "key": leaf.key_pem, "ca.crt": authority.certificate_pem}
    for name, content in (files | {"username": b"koord\n", "password": b"secret\n"}).items():
        (folder / name).write_bytes(content)
    web = {"tls_server_config": {"cert_file": "crt", "key_file": "key"}, "basic_auth_users": {"koord": HASH}}
    (folder / "web.json").write_text(json.dumps(web))
    with prometheus.serving(folder, f"127.0.0.1:{free_port()}", {}, f"--web.config.file={folder}/web.json") as url:
        yield Prometheus(url.replace("http", "https"), {}, folder)


def fetched(server, kind, name, series=1, **labels):
    source = Prometheus(server.url, labels, server.credentials)
    return source.histories("shop", pod_pattern(kind, name, ()), series, Advisor(), now=NOW)


def test_the_past_is_fetched_undistorted_and_failures_name_their_cause(server, tmp_path):
    """One test, as each worker would otherwise start a server."""
    web = fetched(server, "Deployment", "web")
    app, proxy = (Advisor().advise(web[name]) for name in ("app", "proxy"))
    assert web.keys() == {"app", "proxy"}
    assert (app.use.millicores, app.use.bytes, app.is_confident) == (pytest.approx(1000, rel=0.03), GI, True)
    assert (proxy.use.millicores, proxy.use.bytes) == (pytest.approx(200, rel=0.06), GI // 4)
    assert web["app"].seen_seconds == pytest.approx(2 * DAY, abs=900)
    assert fetched(server, "Deployment", "web", series=300) == web, "in pieces"

    for name, labels in (("resets", {}), ("gaps", {}), ("twice", {}), ("db", {"cluster": "a"})):
        advice = Advisor().advise(fetched(server, "StatefulSet", name, **labels)["app"])
        assert advice.original.millicores == pytest.approx(1000, rel=0.05), name
        assert advice.is_confident == (name != "gaps")
    assert fetched(server, "DaemonSet", "web") == fetched(server, "StatefulSet", "db", cluster='"} or {a="') == {}

    def failure(url=server.url):
        with pytest.raises(PrometheusError) as caught:
            fetched(Prometheus(url, {}, tmp_path), "Deployment", "web")
        return str(caught.value)

    assert "CERTIFICATE_VERIFY_FAILED" in failure()
    (tmp_path / "ca.crt").write_bytes((server.credentials / "ca.crt").read_bytes())
    assert "HTTP 401; check the credentials" in failure()
    for name in ("username", "password"):
        (tmp_path / name).write_bytes((server.credentials / name).read_bytes())
    assert "HTTP 404; it is not Prometheus's API" in failure(f"{server.url}/elsewhere")
    (tmp_path / "token").write_text("a\nb")
    assert "the token has a line break" in failure()


@pytest.mark.parametrize(
    ("kind", "name", "pod", "matches"),
    [
        ("Deployment", "a.b", "a.b-5d8c7b9f4-bcdfg", True),
        ("Deployment", "a.b", "axb-5d8c7b9f4-bcdfg", False),
        ("Deployment", "web", "web-db-0", False),
        ("Deployment", "shop", "shop-db-x7k2p", False),
        ("StatefulSet", "db", "db-12", True),
        ("DaemonSet", "web", "web-5d8c7b9f4-bcdfg", False),
        ("Deployment", "n" * 47, "present", True),
        ("Recommendation", "executors", "present", True),
    ],
)
def test_which_pods_are_a_subjects(kind, name, pod, matches):
    assert bool(re.fullmatch(pod_pattern(kind, name, ["present"]), pod)) == matches
