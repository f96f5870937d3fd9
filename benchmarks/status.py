"""What `koordctl status` costs on a replayed cluster, once and while it watches.

python -m benchmarks.status [NODES]
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import ThreadingHTTPServer
from pathlib import Path

import msgspec

from benchmarks import rig
from benchmarks.manager import cluster, replay
from koord.api import lifecycle, names
from koord.config import colocation, sources

_WATCH_SECONDS = 60


class Handler(replay.Handler):
    lists = Counter[str]()  # Pages, by kind.

    def do_GET(self) -> None:  # noqa: N802
        if self.path == "/version":
            self._answer(b'{"gitVersion": "v1.34.0"}')
        else:
            super().do_GET()

    def _list(self, plural: str, only: str | None, query: dict[str, str]) -> None:
        self.lists[plural] += 1
        super()._list(plural, only, query)


def lending_store(nodes: int) -> replay.Store:
    store = replay.Store(nodes)
    for name, data in ((lifecycle.NAME, {}), (sources.DEFAULT_NAME, {colocation.KEY: '{"enable": true}'})):
        metadata = {"name": name, "namespace": names.DEFAULT_NAMESPACE}
        store.put("configmaps", {"metadata": metadata, "data": data}, "ADDED")
    return store


def _report(store: replay.Store, nodes: int) -> None:
    """Each node once a minute."""
    for step in range(10**9):
        time.sleep(60 / nodes)
        metadata = {"name": cluster.node_name(step % nodes)}
        store.put(
            "nodemetrics", {"metadata": metadata, "status": cluster.report(step % nodes, 2000, step % 97)}, "MODIFIED"
        )


def main() -> None:
    nodes = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    store = Handler.store = lending_store(nodes)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *_: None  # type: ignore[method-assign]  # A watcher that has ended.
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = replay.write_kubeconfig(Path(folder, "kubeconfig"), server.server_port)
        command = [sys.executable, "-m", "koordctl", "status", f"--kubeconfig={kubeconfig}"]
        _once([*command, "--output=json"], nodes)
        threading.Thread(target=store.churn, daemon=True).start()
        threading.Thread(target=_report, args=(store, nodes), daemon=True).start()
        _watching([*command, "--watch"], Path(folder, "watch.log"))


def _once(command: list[str], nodes: int) -> None:
    started, served = time.monotonic(), time.process_time()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout and msgspec.json.decode(process.stdout.read())["total"]["nodes"] == nodes
        usage = os.wait4(process.pid, 0)[2]
    print(
        f"once: {time.monotonic() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{usage.ru_maxrss / 1024:.0f} MiB at most; the server took {time.process_time() - served:.1f} s of CPU"
    )


def _watching(command: list[str], log: Path) -> None:
    with rig.running(command, log, {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "120", "LINES": "50"}) as pid:
        rig.wait_for("the first screen", lambda: b"BORROWED" in log.read_bytes(), 180)
        pages = Handler.lists["pods"]
        cores = rig.cores(pid, _WATCH_SECONDS)
        print(
            f"watching: {cores:.2f} cores, {rig.peak_mib(pid):.0f} MiB at most, "
            f"{Handler.lists['pods'] - pages} more pages of pods in {_WATCH_SECONDS} s"
        )


if __name__ == "__main__":
    main()
