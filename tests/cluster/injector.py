"""A webhook that injects a proxy as a service mesh's does."""

import base64
import json
import tempfile
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from certs import issue
from certs.serving import ServingCertificate
from tests.builders import container, pod_in
from tests.cluster.actions import admitted, apply
from tests.support import eventually, kubectl

PROXY = container(
    "proxy",
    requests={"cpu": "10m", "memory": "16Mi"},
    limits={"cpu": "200m", "memory": "32Mi"},
    sidecar=True,
    command=["sleep", "3600"],
)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        patch = json.dumps([{"op": "add", "path": "/spec/initContainers", "value": [PROXY]}]).encode()
        response = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response | {"uid": review.pop("request")["uid"]}}).encode())

    def log_message(self, *_arguments):
        pass


@contextmanager
def injecting(name, namespace):
    """The API server calls webhooks in the order of their names."""
    now = datetime.now(UTC)
    authority, serving = issue.new_authority("mesh", now=now), ServingCertificate(Path(tempfile.gettempdir()))
    serving.install(issue.new_leaf(authority, ["127.0.0.1"], now=now))
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = serving.context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {
            "name": "inject.example.com",
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(authority.certificate_pem).decode(),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        apply(kind | {"metadata": {"name": name}, "webhooks": [hook]})
        try:
            eventually(lambda: "initContainers" in admitted(pod_in(namespace))["spec"])
            yield
        finally:
            kubectl("delete", "mutatingwebhookconfiguration", name)
            server.shutdown()
