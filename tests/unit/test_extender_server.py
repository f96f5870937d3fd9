"""The extender's HTTP server, on loopback, and the file that --config names."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from textwrap import indent

import pytest

from scheduler.main import parse_flags
from scheduler.serving.server import MAX_BODY_BYTES, Server
from tests.support import eventually


@pytest.fixture
def server():
    with Server(("127.0.0.1", 0), lead_seconds=0.3) as listening:
        yield listening
        listening.shutdown()


def connect(server):
    return closing(HTTPConnection(*server.server_address, timeout=20))


def post(connection, verb, body=b"{}"):
    connection.request("POST", f"/{verb}", body)
    answer = connection.getresponse()
    return answer.status, answer.read()


def call(server, verb, body=b"{}"):
    with connect(server) as connection:
        return post(connection, verb, body)


def test_one_connection_carries_many_requests_whatever_their_outcome(server):
    server.open({"filter": lambda body: b"%d" % int(body), "broken": lambda body: {}[body]})
    requests = [("filter", b"1"), ("filter", b"x"), ("score", b"1"), ("broken", b"1"), ("filter", b"2")]

    with connect(server) as connection:
        answers = [(*post(connection, *each), connection.sock.getsockname()) for each in requests]

    statuses, bodies, ends = zip(*answers, strict=True)
    assert statuses == (200, 400, 404, 500, 200)
    assert (bodies[0], bodies[2], bodies[4], len(set(ends))) == (b"1", b"the verbs are filter, broken", b"2", 1)


def test_a_body_of_the_largest_size_arrives_whole(server):
    server.open({"filter": lambda body: b"%d" % len(body)})

    assert call(server, "filter", bytes(MAX_BODY_BYTES)) == (200, b"33554432")


POST = b"POST /filter HTTP/1.1\r\n"


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param(b"hello\r\n", id="no HTTP"),
        pytest.param(b"GET /filter HTTP/1.1\r\n\r\n", id="a GET"),
        pytest.param(POST + b"\r\n", id="no length"),
        pytest.param(POST + b"Transfer-Encoding: chunked\r\n\r\n", id="chunks"),
        pytest.param(POST + b"Content-Length: -1\r\n\r\n", id="a negative length"),
        pytest.param(POST + b"Content-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1), id="one byte too many"),
        pytest.param(POST + b"Content-Length: " + b"9" * 5000 + b"\r\n\r\n", id="a length of 5000 digits"),
        pytest.param(POST + b"Content-Length: 2\r\nContent-Length: 3\r\n\r\n", id="two lengths"),
        pytest.param(POST + b"Content-Length: 2\r\nA: " + b"a" * 8189, id="a header without end"),
        pytest.param(POST + b"A: b\r\n" * 64, id="headers without end"),
    ],
)
def test_a_bad_request_is_refused_without_waiting_for_the_rest_of_it(server, sent):
    server.open({"filter": bytes})

    with socket.create_connection(server.server_address, timeout=5) as connection, connection.makefile("rb") as answer:
        connection.sendall(sent)
        assert answer.read().startswith(b"HTTP/1.1 400 Bad Request\r\n")

    assert call(server, "filter") == (200, b"{}")


def test_a_request_that_is_cut_short_reaches_no_verb(server):
    bodies = []
    server.open({"filter": bodies.append})

    with socket.create_connection(server.server_address, timeout=5) as connection:
        connection.sendall(POST + b"Content-Length: 10\r\n\r\n{}")
        connection.shutdown(socket.SHUT_WR)

        assert (connection.recv(100), bodies) == (b"", [])


def test_it_answers_503_before_it_leads_and_after(server):
    before = call(server, "filter")
    server.open({"filter": bytes})
    during = call(server, "filter")
    server.close(1)
    server.open({"filter": bytes})  # A start that the stop has overtaken.

    assert (before, during) == ((503, b"this extender does not lead yet"), (200, b"{}"))
    assert call(server, "filter") == (503, b"this extender is stopping")


def test_a_request_just_before_it_leads_waits_for_that():
    with Server(("127.0.0.1", 0), lead_seconds=20) as server:
        threading.Timer(0.1, server.open, [{"filter": bytes}]).start()

        assert call(server, "filter") == (200, b"{}")
        server.shutdown()


def test_binds_that_are_held_block_no_filter_and_closing_waits_for_them(server):
    held, release = [], threading.Event()

    def bind(body):
        held.append(body)
        release.wait(20)
        return body

    server.open({"bind": bind, "filter": bytes})
    with ThreadPoolExecutor(200) as pool:
        binds = [pool.submit(call, server, "bind", b"%d" % each) for each in range(200)]
        eventually(lambda: len(held) == 200, 20)
        meanwhile = call(server, "filter"), server.close(0.05)
        release.set()

    assert meanwhile == ((200, b"{}"), False)
    assert [each.result() for each in binds] == [(200, b"%d" % each) for each in range(200)]
    assert server.close(5)


WHOLE = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaderElect: true}
profiles:
- schedulerName: koord-scheduler
  plugins:
    bind: {disabled: [{name: "*"}]}
  pluginConfig:
  - name: LoadAwareScheduling
    args:
      apiVersion: kubescheduler.config.k8s.io/v1
      kind: LoadAwareSchedulingArgs
      usageThresholds: {cpu: 55}
  - name: Reservation
    args:
      gcDurationSeconds: 600
"""
PLUGINS = {
    "pluginConfig": [
        {"name": "LoadAwareScheduling", "args": {"usageThresholds": {"cpu": 55}}},
        {"name": "Reservation", "args": {"gcDurationSeconds": 600}},
    ]
}
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\ndata:\n  koord-scheduler-config: |\n"
OUR_CONFIG_MAP = {"kind": "ConfigMap", "data": {"config.json": "{}", "extender.json": json.dumps(PLUGINS)}}
ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(15))


@pytest.fixture
def read(tmp_path):
    def read_config(text):
        (tmp_path / "config").write_bytes(text if isinstance(text, bytes) else text.encode())
        return parse_flags([f"--config={tmp_path}/config"]).config

    return read_config


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(WHOLE, id="a scheduler's whole configuration"),
        pytest.param(CONFIG_MAP + indent(WHOLE, "    "), id="in a ConfigMap, as Koordinator ships it"),
        pytest.param(json.dumps(OUR_CONFIG_MAP), id="in the addon's ConfigMap"),
        pytest.param(f"---\n{WHOLE}---\n", id="between document marks"),
        pytest.param("\ufeff" + WHOLE.replace("\n", "\r\n"), id="YAML with a BOM and CRLF"),
        pytest.param(WHOLE.encode("utf-16"), id="as PowerShell redirects it"),
        pytest.param(json.dumps(PLUGINS), id="JSON"),
        pytest.param("\ufeff" + json.dumps(PLUGINS, indent="\t").replace("\n", "\r\n"), id="JSON with tabs and a BOM"),
    ],
)
def test_the_configuration_is_read_in_any_usual_form(read, text):
    config = read(text)

    assert (config.load.usage_thresholds, config.reservations.gc_duration_seconds) == ({"cpu": 55}, 600)
    assert config.warnings == ()


def test_a_key_that_yaml_takes_for_a_number_is_an_unknown_field(read):
    assert read(WHOLE + "      7: days\n").warnings == ("unknown field Reservation.7 is ignored",)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        pytest.param(WHOLE.replace("55", "155"), "LoadAwareScheduling.usageThresholds", id="a percentage over 100"),
        pytest.param(WHOLE.replace("600", "10m"), "Reservation.gcDurationSeconds", id="a duration for seconds"),
        pytest.param(WHOLE.replace("600", "2026-01-01"), "Reservation.gcDurationSeconds", id="a date for seconds"),
        pytest.param("pluginConfig: {name: Reservation}", "pluginConfig", id="a mapping for a list"),
        pytest.param("usageThresholds: {cpu: 55}", "no pluginConfig", id="bare arguments"),
        pytest.param(WHOLE.replace("55}", "55"), "line 13", id="broken YAML"),
        pytest.param(f"{WHOLE}---\n{WHOLE}", "expected one mapping", id="two documents"),
        pytest.param("", "expected one mapping", id="nothing"),
        pytest.param("kind: ConfigMap\ndata: {a: b, c: d}", "one key in data", id="a ConfigMap of other things"),
        pytest.param("#" * (2**20 + 1), "over 1 MiB", id="too long"),
        pytest.param(ALIASES, "over 1 MiB", id="too long by its aliases"),
        pytest.param("a:\n" + "- " * 5000, "nested too deep", id="too deep"),
    ],
)
def test_a_bad_configuration_stops_it_with_the_file_and_the_cause(read, capsys, tmp_path, text, told):
    with pytest.raises(SystemExit, match="2"):
        read(text)

    assert told in capsys.readouterr().err.partition(f"--config: {tmp_path}/config: ")[2]
