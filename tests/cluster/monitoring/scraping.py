"""The two ways to scrape the addon, and what a query names."""

import os
import re

import yaml

from koordctl import conda
from tests import monitoring, prometheus
from tests.builders import ROOT

_META = "__meta_kubernetes_"
_KEYS = {"sourceLabels": "source_labels", "targetLabel": "target_label"}


def program():
    """Debian builds its Prometheus without discovery in Kubernetes."""
    return conda.programs("prometheus", ["prometheus >=2.34"]) / "prometheus"


def _copy(source, target):
    return {"source_labels": [_META + source], "target_label": target}


def _keep(source, value):
    return {"action": "keep", "source_labels": [_META + source], "regex": value}


def _plain(label):
    return re.sub(r"\W", "_", label)


def _respelt(relabelings):
    return [{_KEYS.get(key, key): value for key, value in each.items()} for each in relabelings]


def _discovery(role, namespace):
    return [{"role": role, "namespaces": {"names": [namespace]}, "kubeconfig_file": os.environ["KUBECONFIG"]}]


def operators_jobs():
    """What the Prometheus Operator makes of the ServiceMonitor."""
    monitor = monitoring.named(monitoring.rendered(), "ServiceMonitor")
    spec = monitor["spec"]
    return [
        {
            "job_name": f"serviceMonitor/{number}",
            "kubernetes_sd_configs": _discovery("endpoints", monitor["metadata"]["namespace"]),
            "metrics_path": endpoint.get("path", "/metrics"),
            "honor_labels": endpoint.get("honorLabels", False),
            "relabel_configs": [
                *(_keep(f"service_label_{_plain(k)}", value) for k, value in spec["selector"]["matchLabels"].items()),
                _keep("endpoint_port_name", endpoint["port"]),
                *(_copy(f"{each}_name", each) for each in ("service", "pod")),
                _copy("namespace", "namespace"),
                _copy("pod_container_name", "container"),
                *(_copy(f"pod_label_{_plain(each)}", _plain(each)) for each in spec["podTargetLabels"]),
                _copy("service_name", "job"),
                _copy("endpoint_port_name", "endpoint"),
                *_respelt(endpoint.get("relabelings", ())),
            ],
            "metric_relabel_configs": _respelt(endpoint.get("metricRelabelings", ())),
        }
        for number, endpoint in enumerate(spec["endpoints"])
    ]


def manuals_jobs():
    text = (ROOT / "docs/alerts.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    jobs = yaml.safe_load(text)["scrape_configs"]
    for job in jobs:
        job["kubernetes_sd_configs"][0]["kubeconfig_file"] = os.environ["KUBECONFIG"]
    return jobs


def selectors(query):
    """Each metric, with its matchers."""
    return re.findall(r"\b(koord_\w+|koordlet_\w+|process_\w+|up|ALERTS)\b(\{[^}]*\})?", query)


def labels_used(query):
    """Those that it matches, groups or joins by, or copies. Those that it makes are left out."""
    matched = re.findall(r'(\w+)[=!]~?"', query)
    listed = re.findall(r"\w+", " ".join(re.findall(r"\b(?:by|on) \(([^)]*)\)", query)))
    copied = dict(re.findall(r'"(\w+)", "\$1", "(\w+)"', query))
    return {*matched, *listed, *copied.values()} - set(copied)


if __name__ == "__main__":  # A sandbox has no outside network, so both are fetched before it starts.
    program()
    prometheus.promtool("--version")
