"""The whole command, against the small API server of the benchmarks."""

import json
import signal
import subprocess
import threading
from collections import Counter
from http import HTTPStatus
from http.server import ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from benchmarks.manager import cluster, replay
from benchmarks.status import Handler, lending_store
from koord.kube.errors import KubeError
from koordctl.errors import UserError
from koordctl.main import app
from tests.screens import running
from tests.support import KOORDCTL, eventually

LEAVES_SCREEN, SHOWS_CURSOR = "\x1b[?1049l", "\x1b[?25h"


@pytest.fixture
def api(tmp_path):
    class Api(Handler):
        store, lists = lending_store(3), Counter()
        failing = {}  # A part of the path, and the status that it gets.

        def do_GET(self):  # noqa: N802
            if status := next((status for part, status in self.failing.items() if part in self.path), None):
                self._answer(b'{"message": "no"}', HTTPStatus(status))
            else:
                super().do_GET()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    Api.command = ["status", "--kubeconfig", replay.write_kubeconfig(tmp_path / "kubeconfig", server.server_port)]
    yield Api
    server.shutdown()
    server.server_close()


def status(api, *flags):
    return CliRunner().invoke(app, [*api.command, *flags], catch_exceptions=False)


def test_it_offers_what_the_manager_would_and_what_explain_node_says(api):
    shown = json.loads(status(api, "-o", "json", "-l", "topology.kubernetes.io/zone in (z1,z2)").stdout)

    told = CliRunner().invoke(app, ["explain", "node", *api.command[1:], "--addon-namespace=x", "-o", "json"])
    assert [each["name"] for each in shown["nodes"]] == ["node-00001", "node-00002"]
    assert shown["total"]["cpu"]["offered"] == 2 * cluster.lent_millicores(2000)
    resources = json.loads(told.stdout)[1]["resources"]
    assert shown["nodes"][0]["memory"]["offered"] == resources["kubernetes.io/batch-memory"]


def test_several_missing_rights_make_one_warning(api):
    api.failing = {"/nodes": 403, "/events": 403, "/leases": 403}

    done = status(api)

    assert done.stderr == "warning: you may not read nodes, events or leases, so what comes from them is left out\n"
    assert (done.exit_code, "node-00002" in done.stdout, "eviction" in done.stdout) == (0, True, False)


def test_events_and_jobs_that_cannot_be_listed_cost_only_their_own_lines(api):
    api.failing = {"/events": 504, "/podmigrationjobs": 500}

    done = status(api, "-o", "json")

    shown = json.loads(done.stdout)
    assert (len(shown["nodes"]), shown["evictions"], shown["migrations"]) == (3, None, None)
    assert ("cannot list events" in done.stderr, "cannot list podmigrationjobs" in done.stderr) == (True, True)


def test_a_users_workload_with_our_label_does_not_move_the_addon(api):
    metadata = {"name": "grafana", "namespace": "apps", "labels": {"app.kubernetes.io/part-of": "koordinator"}}
    api.store.put("deployments", {"metadata": metadata}, "ADDED")

    assert json.loads(status(api, "-o", "json").stdout)["addon"]["phase"] == "Active"


def test_a_cluster_without_the_addon_still_has_nodes(api):
    api.failing = {"koordinator.sh": 404, "/configmaps": 404}

    done = status(api, "-o", "json")

    shown = json.loads(done.stdout)
    assert (shown["addon"]["phase"], shown["migrations"], done.stderr) == ("Absent", [], "")
    assert [(each["flags"], each["cpu"]["used"]) for each in shown["nodes"]] == [([], None)] * 3


@pytest.mark.parametrize(
    ("flags", "failing", "message"),
    [
        (["-l", "a b"], {}, "--selector: key 'a b' must be"),
        (["-l", "a=b"], {}, "no node matches a=b"),
        (["node/nowhere"], {}, "there is no node nowhere"),
        (["--since", "soon"], {}, "--since: 'soon' is not a duration"),
        (["-w", "--interval", "0"], {}, "--interval must be at least 1s"),
        (["-l", "a=b"], {"/nodes": 403}, "--selector needs the right to list nodes"),
        ([], {"/api": 403}, "there is nothing to show"),
        ([], {"/": 401}, "HTTP 401"),
        ([], {"/version": 200}, "does not answer as Kubernetes does"),
        ([], {"/pods": 500}, "cannot list pods"),
    ],
)
def test_errors_name_their_cause(api, flags, failing, message):
    api.failing = failing

    with pytest.raises((UserError, KubeError), match=message):
        status(api, *flags)


def test_a_watch_lists_pods_once_outlasts_an_outage_and_gives_the_terminal_back(api):
    with running(*api.command, "--watch", "--interval=1s", size=(24, 80)) as watch:
        eventually(lambda: "node-00002" in watch.out)
        api.failing = {"/": 503}
        eventually(lambda: "OUT OF DATE" in watch.out)
        api.failing = {}
        api.store.put("nodes", cluster.node(3), "ADDED")
        eventually(lambda: "node-00003" in watch.out)

        assert (watch.end(signal.SIGINT), watch.err, api.lists["pods"]) == (130, "", 1)
    last = watch.out.rpartition("Total of")[2]
    assert (LEAVES_SCREEN in last, SHOWS_CURSOR in last) == (True, True)


def test_a_piped_watch_writes_a_line_of_json_and_ends_with_its_reader(api):
    with subprocess.Popen([*KOORDCTL, *api.command, "-w", "-o", "json"], stdout=subprocess.PIPE) as process:
        try:
            first = json.loads(process.stdout.readline())
            process.stdout.close()

            assert (first["total"]["nodes"], process.wait(20)) == (3, 0)
        finally:
            process.kill()
