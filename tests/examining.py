"""The facts of a healthy cluster, so that a test of `koordctl doctor` shows only its fault."""

import base64
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache
from unittest.mock import patch

from cryptography.hazmat.primitives.asymmetric import ec

from certs import issue
from controllers.caches.reports import SeenMetric, SlimMetric
from koord import __version__
from koord.admission.catalog import Catalog
from koord.admission.mutation import Settings
from koord.api.core import ConfigMap, MutatingWebhookConfiguration, Namespace, Secret
from koord.api.meta import convert
from koord.api.profile import ClusterColocationProfile
from koord.api.times import format_time
from koordctl import installed
from koordctl.doctor import objects
from koordctl.doctor.checks.addon import DEFINITIONS
from koordctl.doctor.examination import examine
from koordctl.doctor.facts import Facts, Lacking, Pods, Suspects, Trial
from koordctl.explain.scene import Scene
from tests.builders import raw_profile
from webhook.routes import FEATURE_GATES

NOW, OURS, HOUR, DAY = 1_900_000_000, "koordinator-system", 3600, 86400
PART_OF = {"app.kubernetes.io/part-of": "koordinator"}
HOST = f"koordinator-webhook-service.{OURS}.svc"


def ago(seconds):
    return format_time(NOW - seconds)


def made(kind, name, namespace="", labels=None, annotations=None, age=HOUR, **body):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return convert({"metadata": metadata | {"creationTimestamp": ago(age)}, **body}, kind)


def named(*items):
    return {each.name: each for each in items}


def node(name="node1", labels=None, annotations=None, ready="True", lends=None, age=HOUR, **info):
    capacity = {"cpu": "10", "memory": "100G"} | (lends or {})
    usual = {"operatingSystem": "linux", "kernelVersion": "6.1.0-9", "containerRuntimeVersion": "containerd://1.7"}
    status = {"capacity": capacity, "allocatable": capacity, "conditions": [{"type": "Ready", "status": ready}]}
    return made(objects.Node, name, "", labels, annotations, age, status=status | {"nodeInfo": usual | info})


def report(name="node1", age=10, cpu="1", interval=60):
    use = {"resources": {"cpu": cpu, "memory": "1G"}}
    status = {"updateTime": ago(age), "nodeMetric": {"nodeUsage": use, "systemUsage": use}}
    spec = {"metricCollectPolicy": {"reportIntervalSeconds": interval}}
    return SeenMetric.of(made(SlimMetric, name, spec=spec, status=status))


def workload(name, ready=2, wanted=2, args=(), image="koordinator:2", conditions=(), **pod):
    template = {"spec": {"containers": [{"name": name, "image": image, "args": args}], **pod}}
    if name == "koordlet":
        status = {"numberReady": ready, "desiredNumberScheduled": wanted}
        return made(installed.DaemonSet, name, OURS, PART_OF, spec={"template": template}, status=status)
    status = {"readyReplicas": ready, "conditions": conditions}
    return made(
        installed.Deployment, name, OURS, PART_OF, spec={"replicas": wanted, "template": template}, status=status
    )


def workloads(*changed, without=""):
    usual = (workload(name) for name in ("koord-webhook", "koord-manager", "koord-scheduler", "koordlet"))
    return named(*(each for each in usual if each.name != without), *changed)


def component_pod(app="koordlet", node_name="node1", ready=True, age=HOUR, conditions=(), **container):
    status = {
        "conditions": [{"type": "Ready", "status": str(ready)}, *conditions],
        "containerStatuses": [{"name": app, "ready": ready, **container}],
    }
    spec = {"nodeName": node_name, "containers": [{"name": app, "image": "koordinator:2"}]}
    labels = {"app.kubernetes.io/name": app}
    return made(objects.ComponentPod, f"{app}-{node_name}", OURS, labels, age=age, spec=spec, status=status)


def leases(age=2, holder="one", names=("koordinator-manager", "koord-scheduler", "koord-extender")):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": ago(age)}
    return named(*(made(objects.Lease, name, OURS, spec=spec) for name in names))


def marker(labels=None, annotations=None, age=HOUR, **data):
    usual = {"version": __version__, "kubernetesVersion": "v1.34.3", "manager": "true", "agent": "true"}
    return made(ConfigMap, "koordinator-lifecycle", OURS, labels, annotations, age, data=usual | data)


def settings(name="slo-controller-config", **data):
    return made(ConfigMap, name, OURS, data={key.replace("_", "-"): text for key, text in data.items()}), None


def profiles(metadata=None, **spec):
    metadata = {"creationTimestamp": ago(HOUR)} | (metadata or {})
    return Catalog.of([convert(raw_profile("batch", metadata, **spec), ClusterColocationProfile)])


@cache
def certificates(days_left=3000, host=HOST):
    """The facts `secret` and `webhooks`."""
    issued = datetime.fromtimestamp(NOW + days_left * DAY, UTC) - issue.LIFETIME
    with patch("certs.issue._new_key", lambda: ec.generate_private_key(ec.SECP256R1())):  # RSA is slow to load.
        leaf = issue.new_leaf(authority := issue.new_authority("ca", now=issued), [host], now=issued)
    hook = {"name": "mpod-create.koordinator.sh"}
    hook["clientConfig"] = {"caBundle": base64.b64encode(authority.certificate_pem).decode()}
    data = {"cert.pem": leaf.certificate_pem, "key.pem": leaf.key_pem, "ca-cert.pem": authority.certificate_pem}
    return {
        "secret": Secret(data=data),
        "webhooks": [made(MutatingWebhookConfiguration, "ours", "", PART_OF, webhooks=[hook])],
    }


def _fact(value):
    def read():
        if isinstance(value, Exception):
            raise value
        return value

    return read


def facts(version="v1.34.3", is_installed=True, namespace=OURS, unreadable=(), **given):
    """A fact that is given as an exception could not be read."""
    plain = {
        "now": NOW,
        "version": version,
        "namespace": namespace,
        "is_installed": is_installed,
        "unreadable": unreadable,
    }
    healthy = {each.name: () for each in fields(Facts) if each.name not in plain} | certificates()
    healthy |= {
        "nodes": [node()],
        "namespaces": named(made(Namespace, "default"), made(Namespace, "jobs", labels={"batch": "true"})),
        "lacking": Lacking(),
        "agent_trial": None,
        "marker": marker() if is_installed else None,
        "workloads": workloads(),
        "component_pods": [component_pod()],
        "leases": leases(),
        "webhook_trials": [Trial("default", was_changed=True)],
        "definitions": DEFINITIONS,
        "priority_classes": Scene.built_in().priority_classes,
        "settings": (None, None),
        "scheduler_settings": ConfigMap(),
        "descheduler_settings": (None, None),
        "metrics": named(report()),
        "agents": {},
        "catalog": Catalog([]),
        "admission": Settings(OURS, FEATURE_GATES),
        "pods": Pods(),
        "suspects": Suspects(),
        "metrics_server_problem": "",
    }
    return Facts(**plain, **{name: _fact(value) for name, value in (healthy | given).items()})


def findings(**given):
    """Less the notes that every healthy cluster has."""
    return [each for each in examine(facts(**given)).findings if each.code not in ("NotLendingYet", "KubeVelaAbsent")]
