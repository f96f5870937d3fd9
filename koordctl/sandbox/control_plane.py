"""etcd, the API server, the controller manager and the scheduler."""

import base64
import json
import secrets
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from certs import issue
from koord.api.meta import Json
from koord.kube.client import Client
from koord.kube.transport import Transport
from koordctl.sandbox.plan import KUBERNETES_VERSION, Plan
from koordctl.sandbox.processes import Processes

SERVICE_RANGE = "10.96.0.0/16"
_API_SERVICE_IP = "10.96.0.1"
# These need a newer etcd than conda-forge has.
_OLD_ETCD_GATES = "--feature-gates=WatchList=false,SizeBasedListCostEstimate=false"
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        # When rights were given, taken away, or not yet loaded after a start: what a refusal may come from.
        {"level": "Metadata", "resources": [{"group": "rbac.authorization.k8s.io"}]},
    ],
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class ControlPlane:
    def __init__(self, processes: Processes, address: str, port: int, node_names: list[str]) -> None:
        self._processes, self._address, self._port = processes, address, port
        state = processes.state
        now = datetime.now(UTC)
        authority = issue.new_authority("sandbox", now=now, lifetime=timedelta(days=365))
        self._authority_pem = authority.certificate_pem
        self.authority_file = state / "ca.crt"
        self.authority_file.write_bytes(self._authority_pem)
        for name, pair in (
            ("server", issue.new_leaf(authority, [address, _API_SERVICE_IP, "kubernetes.default.svc"], now=now)),
            ("kubelet-client", issue.new_leaf(authority, ["kubelet-client"], now=now, client=True)),
        ):
            (state / f"{name}.crt").write_bytes(pair.certificate_pem)
            (state / f"{name}.key").write_bytes(pair.key_pem)

        users = {"admin": ("admin", "system:masters"), "kube-proxy": ("system:kube-proxy", "")}
        users |= {name: (f"system:node:{name}", "system:nodes") for name in node_names}
        rows = []
        for name, (user, group) in users.items():
            self.write_kubeconfig(name, token := secrets.token_hex(16))
            rows.append(",".join(filter(None, (token, user, name, group))) + "\n")
        (state / "tokens.csv").write_text("".join(rows))
        self.client = Client(Transport(agent="sandbox", kubeconfig=str(self.kubeconfig("admin"))))

    def kubeconfig(self, user: str) -> Path:
        return self._processes.state / f"{user}.kubeconfig"

    def write_kubeconfig(self, user: str, token: str) -> Path:
        cluster = {
            "server": f"https://{self._address}:{self._port}",
            "certificate-authority-data": base64.b64encode(self._authority_pem).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": user}}],
            "current-context": "sandbox",
        }
        self.kubeconfig(user).touch(0o600)
        self.kubeconfig(user).write_text(json.dumps(config))
        return self.kubeconfig(user)

    def get(self, path: str) -> Any:
        return json.loads(self.client.send("GET", path))

    def create(self, objects: list[Json], *, verb: str = "create") -> None:
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        # To validate, kubectl would have the API server build its OpenAPI document, which is slow.
        self._processes.run("kubectl", verb, "--validate=false", "--filename=-", feed=listing)

    def start_server(self, plan: Plan) -> None:
        # Sockets in the private state folder: on loopback, any local user could reach etcd.
        store, peer = "unix://localhost:2379", "unix://localhost:2380"
        self._processes.start(
            "etcd",
            [
                *("sh", "-c", 'rm -f localhost:2379 localhost:2380; exec "$@"', "sh"),  # As a killed one leaves them.
                *("etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap"),
                *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
                *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
                f"--initial-cluster=default={peer}",
            ],
        )
        self._processes.wait_for("etcd", lambda: not (self._processes.state / "localhost:2379").exists())
        on_loopback = self._address.startswith("127.")
        self._processes.start(
            "kube-apiserver",
            [
                "kube-apiserver",
                f"--etcd-servers={store}",
                *(f"--bind-address={self._address}", f"--advertise-address={self._address}"),
                *(f"--secure-port={self._port}", f"--service-cluster-ip-range={SERVICE_RANGE}"),
                *("--tls-cert-file=server.crt", "--tls-private-key-file=server.key", "--cert-dir=."),
                *("--token-auth-file=tokens.csv", "--client-ca-file=ca.crt", "--authorization-mode=Node,RBAC"),
                *("--requestheader-client-ca-file=ca.crt", "--requestheader-allowed-names=front-proxy"),
                "--requestheader-username-headers=X-Remote-User",
                "--enable-admission-plugins=NodeRestriction",
                "--service-account-issuer=https://kubernetes.default.svc",
                *("--service-account-key-file=server.crt", "--service-account-signing-key-file=server.key"),
                *("--kubelet-client-certificate=kubelet-client.crt", "--kubelet-client-key=kubelet-client.key"),
                *("--kubelet-preferred-address-types=InternalIP", "--allow-privileged"),
                "--enable-aggregator-routing",  # No kube-proxy runs here, so call a Service's pods directly.
                *([_OLD_ETCD_GATES] if plan.kubernetes_version == KUBERNETES_VERSION else []),
                *self._audit_flags(plan.audit_log),
                # An endpoint may not be on loopback.
                f"--endpoint-reconciler-type={'none' if on_loopback else 'lease'}",
            ],
        )

    def _audit_flags(self, log: str) -> list[str]:
        if not log:
            return []
        (self._processes.state / "audit.json").write_text(json.dumps(_AUDIT_POLICY))
        return ["--audit-policy-file=audit.json", f"--audit-log-path={log}", "--audit-log-maxsize=4096"]

    def start_controllers(self) -> None:
        """Waits for the API server first."""
        self._processes.wait_for("the API server", lambda: self.client.send("GET", "/readyz") != b"ok")
        shared = [f"--kubeconfig={self.kubeconfig('admin')}", "--leader-elect=false", "--secure-port=0"]
        own = [
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=server.key",
            "--flex-volume-plugin-dir=flex",
        ]
        self._processes.start("kube-controller-manager", ["kube-controller-manager", *shared, *own])
        self._processes.start("kube-scheduler", ["kube-scheduler", *shared])
        self._processes.run(
            *("kubectl", "create", "clusterrolebinding", "sandbox:kubelet-client"),
            *("--clusterrole=system:kubelet-api-admin", "--user=kubelet-client"),
        )
