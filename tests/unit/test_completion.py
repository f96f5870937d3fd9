import json
import os
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from typer.testing import CliRunner

from koordctl import completion
from koordctl.main import app
from tests.support import run

LISTS = {
    "/api/v1/namespaces": ["shop", "staging"],
    "/api/v1/nodes": ["node1", "node2"],
    "/api/v1/namespaces/home/pods": ["db", "a b", "web"],
    "/api/v1/namespaces/shop/pods": ["cart"],
}


class Lists(BaseHTTPRequestHandler):
    def do_GET(self):
        names = LISTS.get(self.path.partition("?")[0])
        self.send_response(403 if names is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"items": [{"metadata": {"name": each}} for each in names or ()]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def use_port(tmp_path, monkeypatch):
    def use(port):
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "namespace": "home"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))

    return use


@pytest.fixture
def cluster(use_port):
    with HTTPServer(("127.0.0.1", 0), Lists) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use_port(server.server_port)
        yield
        server.shutdown()


@pytest.fixture
def ask(monkeypatch, capsys):
    """As kubectl does. The last of what is offered says whether files are too."""

    def offered(line):
        monkeypatch.setattr(sys, "argv", ["kubectl_complete-koord", *line.split(" ")])
        monkeypatch.setattr(completion.logging, "disable", lambda: None)  # It would outlast the test.
        completion.for_kubectl()
        printed = capsys.readouterr()
        assert not printed.err
        return [each.partition("\t")[0] for each in printed.out.splitlines()]

    return offered


@pytest.mark.usefixtures("cluster")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        pytest.param("explain p", ["pod", "profile", ":4"], id="commands"),
        pytest.param("explain pod --names", ["--namespace", ":4"], id="flags"),
        pytest.param("explain pod -o ", ["text", "json", ":4"], id="choices"),
        pytest.param("explain pod --output=j", ["json", ":4"], id="choices after an equals sign"),
        pytest.param("explain pod ", ["db", "web", ":4"], id="well-formed pods in the context's namespace"),
        pytest.param("explain pod -n shop ", ["cart", ":4"], id="pods in the line's namespace"),
        pytest.param("explain pod -n sh", ["shop", ":4"], id="namespaces"),
        pytest.param("explain node node1 n", ["node1", "node2", ":4"], id="nodes"),
        pytest.param("explain pod -f ", [":0"], id="files for -f"),
        pytest.param("explain node -f a.yaml ", [":0"], id="more files after -f"),
        pytest.param("explain pod -n secret ", [":0"], id="nothing where it is refused"),
        pytest.param("explain node --context other ", [":0"], id="nothing for an unknown context"),
        pytest.param("explain node --kubeconfig missing ", [":0"], id="nothing without a cluster"),
    ],
)
def test_what_is_offered(ask, line, offered):
    assert ask(line) == offered


def test_a_silent_cluster_holds_nobody_up(ask, use_port, monkeypatch):
    monkeypatch.setattr(completion, "_PATIENCE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use_port(silent.getsockname()[1])
        started = time.monotonic()

        assert ask("explain node ") == [":0"]
        assert time.monotonic() - started < 5


@pytest.mark.usefixtures("cluster")
def test_tab_completes_a_line_in_bash(tmp_path):
    (tmp_path / "rc").write_text(CliRunner().invoke(app, ["completion", "bash"]).stdout)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HOME": str(tmp_path), "TERM": "dumb"}
    keys = "koordctl explain pod --namespace=shop \t\x01echo \n"  # Ctrl-A goes to the line's start.

    done = run("bash", "--rcfile", tmp_path / "rc", "-i", feed=keys, env=environment, start_new_session=True)

    assert done.stdout == "koordctl explain pod --namespace=shop cart\n"


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_each_shell_gets_its_own_script(shell):
    assert f"_KOORDCTL_COMPLETE=complete_{shell}" in CliRunner().invoke(app, ["completion", shell]).stdout


def test_another_shell_is_refused():
    done = CliRunner().invoke(app, ["completion", "tcsh"])

    assert (done.exit_code, done.stdout) == (2, "")
    assert "'fish'" in done.stderr
