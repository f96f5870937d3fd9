"""Admission without a cluster: the decision alone, or behind the webhook's routes."""

import copy

from koord.admission.catalog import Catalog
from koord.admission.mutation import Facts, Settings, Visit, admit
from koord.api.classes import PRIORITY_VALUES
from koord.api.core import ConfigMap, PriorityClass
from koord.api.meta import ObjectMeta, convert
from koord.api.profile import ClusterColocationProfile
from koord.kube.errors import UnreachableError
from koord.runtime.health import Health
from koordctl.explain.pod import explain
from koordctl.explain.scene import Scene, Subject
from tests.builders import container, raw_profile
from webhook.app import create_app
from webhook.main import parse_flags
from webhook.marks import Marks
from webhook.routes import FEATURE_GATES, routes

SPEC_ANNOTATION = "node.koordinator.sh/extended-resource-spec"
RECORD = "config.koordinator.sh/applied-profiles"
SKIP = {"annotations": {"config.koordinator.sh/skip-update-resources": "false"}}
AUDIT = {"annotations": {"config.koordinator.sh/audit": "true"}}
CLASSES = {
    name.value: PriorityClass(metadata=ObjectMeta(name=name.value), value=value)
    for name, value in PRIORITY_VALUES.items()
}
NATIVE = container(requests={"cpu": "250m", "memory": "1Gi"}, limits={"cpu": "2"})
TO_BATCH = raw_profile(qosClass="BE", priorityClassName="koord-batch")


def catalog(*profiles):
    return Catalog.of(convert(each, ClusterColocationProfile) for each in profiles)


def facts(*profiles, namespace="default", namespace_labels=(), roll=0, reservations=()):
    labels = None if namespace_labels is None else dict(namespace_labels)
    return Facts(namespace, labels, catalog(*profiles), CLASSES.get, lambda _profile: roll, reservations)


def settings(gates=None, routes=None):
    return Settings("ours", FEATURE_GATES | (gates or {}), routes)


def admitted(pod, *profiles, visit=Visit.FIRST, gates=None, routes=None, **options):
    before = copy.deepcopy((pod, profiles))
    admission = admit(pod, facts(*profiles, **options), settings(gates, routes), visit)
    assert (pod, profiles) == before
    return admission


def reasons(pod, *profiles, **options):
    given = facts(*profiles, **options)
    return explain(Subject("Pod", "web", given.namespace, pod), Scene.built_in(), given, settings()).reasons


class Cluster:
    """Its API server cannot be reached, so it knows only what it is given."""

    def __init__(self, *profiles, nodes=None, data=None):
        self._catalog, self._nodes, self._data = catalog(*profiles), nodes, data
        self.notices = []

    def catalog(self):
        return self._catalog

    def reservations(self):
        return ()

    def namespace(self, name):
        raise UnreachableError("no API server")

    def priority_class(self, name):
        if name == "unreachable":
            raise UnreachableError("no API server")
        return CLASSES.get(name)

    def config_map(self, namespace, name):
        if self._data is None:
            raise UnreachableError("no API server")
        return ConfigMap(metadata=ObjectMeta(name=name, namespace=namespace), data=self._data)

    def nodes(self):
        if self._nodes is None:
            raise UnreachableError("no API server")
        return self._nodes

    def report(self, about, topic, notices):
        self.notices += notices


def serve(cluster, *flags, health=None, keys=(b"key",), now=1000):
    options = parse_flags(["--namespace=ours", *flags])
    return create_app(routes(cluster, Marks(lambda: keys, lambda: now), options), health or Health()).test_client()


def review(subject, version="v1", **request):
    request = {"uid": "42", "operation": "CREATE", "namespace": "default", "object": subject} | request
    return {"apiVersion": f"admission.k8s.io/{version}", "kind": "AdmissionReview", "request": request}


def ask(client, path, subject, old=None, **request):
    request |= {"operation": "UPDATE", "oldObject": old} if old else {}
    return client.post(path, json=review(subject, **request)).json["response"]


def refusal(response):
    return "" if response["allowed"] else response["status"]["message"]
