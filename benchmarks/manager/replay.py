"""Just enough of an API server to replay a cluster's lists and watches, and to take the manager's writes.

python -m benchmarks.manager.replay PORT NODES
"""

import itertools
import re
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from benchmarks.manager import cluster
from koord.api.meta import Json

_PATH = re.compile(r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+(?=/))?/([a-z]+)(?:/([^/]+))?(?:/status)?")
# Of all pods, each minute: these shares get a new status, and are replaced.
_UPDATED, _REPLACED = 0.02, 0.004
_encode = msgspec.json.encode


class Store:
    """Pods are made as they are asked for, and everything else is kept as JSON text."""

    def __init__(self, nodes: int) -> None:
        self.pods = nodes * cluster.PODS_FOR_EACH_NODE
        self.objects: dict[str, dict[str, bytes]] = defaultdict(dict)
        self.changed = threading.Condition()
        self.history: dict[str, deque[tuple[int, str, bytes]]] = defaultdict(lambda: deque(maxlen=20_000))
        self.version = 1
        for number in range(nodes):
            self.put("nodes", cluster.node(number), "ADDED")
            metric = {"metadata": {"name": cluster.node_name(number)}, "status": cluster.report(number, 2000, 0)}
            self.put("nodemetrics", metric, "ADDED")
            self.put("noderesourcetopologies", cluster.topology(number), "ADDED")
            if number % cluster.NODES_FOR_EACH_WITH_CARDS == 0:
                self.put("devices", cluster.device(number), "ADDED")

    def put(self, plural: str, body: Json, change: str) -> bytes:
        with self.changed:
            self.version += 1
            name = body["metadata"]["name"]
            body["metadata"] = {"uid": f"uid-{name}"} | body["metadata"] | {"resourceVersion": str(self.version)}
            text = _encode(body)
            if plural not in ("pods", "events"):
                self.objects[plural][name] = text
            self.history[plural].append((self.version, name, b'{"type":"%s","object":%s}\n' % (change.encode(), text)))
            self.changed.notify_all()
        return text

    def pod(self, number: int, generation: int = 0) -> Json:
        return cluster.as_running(
            cluster.pod(*divmod(number, cluster.PODS_FOR_EACH_NODE)), f"{generation:08}-{number:027}"
        )

    def churn(self) -> None:
        started, per_second = time.monotonic(), self.pods * _UPDATED / 60
        generations: dict[int, int] = defaultdict(int)
        for step in itertools.count(1):
            time.sleep(max(0.0, started + step / per_second - time.monotonic()))
            number = step * 7919 % self.pods
            if step % round(_UPDATED / _REPLACED) == 0:
                self.put("pods", self.pod(number, generations[number]), "DELETED")
                generations[number] += 1
            self.put("pods", self.pod(number, generations[number]), "MODIFIED")

    def since(self, plural: str, version: int, wanted: str | None, seconds: int) -> Iterator[bytes]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            with self.changed:
                log = self.history[plural]
                if not self.changed.wait_for(lambda: log and log[-1][0] > version, left):  # noqa: B023
                    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(self.version)}}}
                    lines = [_encode(bookmark) + b"\n"]
                else:
                    new = list(itertools.takewhile(lambda entry: entry[0] > version, reversed(log)))  # noqa: B023
                    version, lines = new[0][0], [line for _, name, line in reversed(new) if wanted in (None, name)]
            yield b"".join(lines)


def merged(old: Any, patch: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(patch, dict)):
        return patch
    return {
        key: value
        for key, value in (old | {k: merged(old.get(k), v) for k, v in patch.items()}).items()
        if value is not None
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    store: Store

    def do_GET(self) -> None:
        plural, name, query = self._target()
        fields = query.get("fieldSelector", "")
        only = fields.removeprefix("metadata.name=") if fields.startswith("metadata.name=") else None
        if plural == "pods" and "spec.nodeName=," in fields:
            plural = "unplaced"
        if name:
            found = self.store.objects[plural].get(name)
            self._answer(found or b'{"message": "not found"}', HTTPStatus.OK if found else HTTPStatus.NOT_FOUND)
        elif "watch" in query:
            self._stream(self.store.since(plural, int(query["resourceVersion"]), only, int(query["timeoutSeconds"])))
        else:
            self._list(plural, only, query)

    def do_POST(self) -> None:
        self._answer(self.store.put(self._target()[0], self._body(), "ADDED"))

    def do_PATCH(self) -> None:
        (plural, name, _), patch = self._target(), self._body()
        with self.store.changed:
            stored = msgspec.json.decode(self.store.objects[plural][name])
            version = stored["metadata"]["resourceVersion"]
            is_current = patch.get("metadata", {}).get("resourceVersion", version) == version
            text = (
                self.store.put(plural, merged(stored, patch), "MODIFIED") if is_current else b'{"message": "conflict"}'
            )
        self._answer(text, HTTPStatus.OK if is_current else HTTPStatus.CONFLICT)

    def _list(self, plural: str, only: str | None, query: dict[str, str]) -> None:
        version, _, offset = (query.get("continue") or f"{self.store.version}-0").partition("-")
        first, limit = int(offset), int(query["limit"])
        if plural == "pods":
            total = self.store.pods
            items = [_encode(self.store.pod(number)) for number in range(first, min(first + limit, total))]
        else:
            stored = self.store.objects[plural]
            found = list(stored.values()) if only is None else [stored[only]] if only in stored else []
            total, items = len(found), found[first : first + limit]
        metadata = {
            "resourceVersion": version,
            "continue": f"{version}-{first + limit}" if first + limit < total else "",
        }
        self._answer(b'{"metadata":%s,"items":[%s]}' % (_encode(metadata), b",".join(items)))

    def _target(self) -> tuple[str, str, dict[str, str]]:
        url = urlsplit(self.path)
        found = _PATH.fullmatch(url.path)
        assert found, url.path
        return found[1], found[2] or "", dict(parse_qsl(url.query))

    def _body(self) -> Json:
        return msgspec.json.decode(self.rfile.read(int(self.headers["Content-Length"])), type=Json)

    def _answer(self, body: bytes, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.wfile.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

    def _stream(self, chunks: Iterator[bytes]) -> None:
        self.wfile.write(b"HTTP/1.1 200 -\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.flush()
        for chunk in filter(None, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.flush()
        self.wfile.write(b"0\r\n\r\n")


def serve(handler: type[Handler], store: Store, port: int) -> None:
    handler.store = store
    threading.Thread(target=store.churn, daemon=True).start()
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", port), handler).serve_forever()


def write_kubeconfig(path: Path, port: int) -> str:
    config = {
        "clusters": [{"name": "replay", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
        "contexts": [{"name": "replay", "context": {"cluster": "replay"}}],
        "current-context": "replay",
    }
    path.write_bytes(_encode(config))
    return str(path)


if __name__ == "__main__":
    serve(Handler, Store(int(sys.argv[2])), int(sys.argv[1]))
