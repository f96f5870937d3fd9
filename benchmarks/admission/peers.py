"""Our webhook and Koordinator's, each as one local process that the API server calls for one namespace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

from benchmarks import rig
from koord.api.meta import Json
from koordctl.addon.render import render_addon
from koordctl.sandbox.control_plane import free_port
from koordctl.sandbox.plan import KUBERNETES_VERSION, python_module

_CONFIGURATIONS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
_ADDON = render_addon({"kubernetesVersion": KUBERNETES_VERSION})


def install_apis(namespaces: list[str]) -> None:
    spaces = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"colocation": "true"}}}
        for name in namespaces
    ]
    wanted = ("CustomResourceDefinition", "Namespace", "PriorityClass")
    rig.apply([*(each for each in _ADDON if each["kind"] in wanted), *spaces])


def _only(namespace: str) -> Json:
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


@contextmanager
def ours(namespace: str, scratch: Path) -> Iterator[tuple[int, int]]:
    """Gives its process and its port. It is registered as the addon does it, but fails closed."""
    port = free_port()
    configurations = [deepcopy(each) for each in _ADDON if each["kind"] in _CONFIGURATIONS]
    for each in configurations:
        each["webhooks"] = [hook for hook in each["webhooks"] if hook["rules"][0]["resources"] == ["pods"]]
        for hook in each["webhooks"]:
            url = f"https://127.0.0.1:{port}{hook['clientConfig']['service']['path']}"
            hook |= {"clientConfig": {"url": url}, "namespaceSelector": _only(namespace), "failurePolicy": "Fail"}
    rig.apply(configurations)
    flags = ["--bind-address=127.0.0.1", "--host=127.0.0.1", f"--port={port}", "--http-address=127.0.0.1:0"]
    with rig.running([*python_module("webhook.main"), *flags], scratch / "ours.log") as pid:
        yield pid, port


@contextmanager
def upstream(program: Path, namespace: str, scratch: Path) -> Iterator[int]:
    """With its chart's two webhooks for new pods, and none of its controllers."""
    port = free_port()
    rig.apply([rig.any_fields_crd("scheduling.sigs.k8s.io", "v1alpha1", "ElasticQuota", namespaced=True)])
    rig.apply(
        [
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": kind,
                "metadata": {"name": "upstream"},
                "webhooks": [
                    {
                        "name": "pods.upstream.example.com",
                        "clientConfig": {"url": f"https://localhost:{port}{path}"},
                        "rules": [
                            {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
                        ],
                        "namespaceSelector": _only(namespace),
                        "admissionReviewVersions": ["v1"],
                        "sideEffects": "None",
                    }
                ],
            }
            for kind, path in zip(_CONFIGURATIONS, ("/mutate-pod", "/validate-pod"), strict=True)
        ]
    )
    environment = {
        "WEBHOOK_HOST": "localhost",
        "WEBHOOK_PORT": str(port),
        "WEBHOOK_CERT_DIR": str(scratch / "upstream-certs"),
        "MUTATING_WEBHOOK_NAME": "upstream",
        "VALIDATING_WEBHOOK_NAME": "upstream",
    }
    flags = [
        *(f"--kubeconfig={os.environ['KUBECONFIG']}", "--controllers=", "--enable-leader-election=false"),
        *("--enable-pprof=false", "--metrics-addr=0", f"--health-probe-addr=127.0.0.1:{free_port()}"),
    ]
    with rig.running([str(program), *flags], scratch / "upstream.log", environment) as pid:
        yield pid
