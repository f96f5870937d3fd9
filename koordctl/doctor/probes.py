"""Questions that only the API server can answer. Each is a dry run or an access review, and stores nothing."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from koord.admission.mutation import Settings, exemption
from koord.api import metrics_server, names
from koord.api.core import Namespace
from koord.api.meta import DatedMeta, Json, Struct, decode
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.errors import ApiError
from koordctl.doctor.facts import VELA_GROUP, Lacking, Trial

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_RBAC, _ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
_CLUSTER_WIDE = (
    *("customresourcedefinitions.apiextensions.k8s.io", "namespaces", "priorityclasses.scheduling.k8s.io"),
    *(f"clusterroles.{_RBAC}", f"clusterrolebindings.{_RBAC}"),
    *(f"mutatingwebhookconfigurations.{_ADMISSION}", f"validatingwebhookconfigurations.{_ADMISSION}"),
)
_POLICIES = (f"validatingadmissionpolicies.{_ADMISSION}", f"validatingadmissionpolicybindings.{_ADMISSION}")
_ROLES = (f"roles.{_RBAC}", f"rolebindings.{_RBAC}")
_NAMESPACED = (
    *("deployments.apps", "daemonsets.apps", "serviceaccounts", "secrets", "services", "configmaps", *_ROLES),
    *("leases.coordination.k8s.io", "poddisruptionbudgets.policy"),
)
_FOR_VELA = (
    *(f"{each}.{VELA_GROUP}" for each in ("applications", "componentdefinitions", "traitdefinitions")),
    "secrets",
)
_MAX_NAMESPACES = 4
OUR_HOOKS = '.koordinator.sh"'  # How the API server's quoting of any of their names ends.


class _Verdict(Struct, frozen=True, kw_only=True):
    allowed: bool = False


class _Review(Struct, frozen=True, kw_only=True):
    metadata: DatedMeta = DatedMeta()
    status: _Verdict = _Verdict()


def _review(client: Client, verb: str, resource: str, namespace: str = "") -> _Review:
    plural, _, group = resource.partition(".")
    spec = {"resourceAttributes": {"verb": verb, "resource": plural, "group": group, "namespace": namespace}}
    body = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": spec}
    return decode(client.send("POST", _REVIEWS, body=body), _Review)


def server_time(client: Client) -> float:
    """The API server dates a review. By a laptop's clock, every report might look stale."""
    with suppress(ApiError):
        if dated := _review(client, "get", "nodes").metadata.edited_at():
            return dated.timestamp()
    return time.time()


def lacking_rights(client: Client, namespace: str, *, with_policies: bool) -> Lacking:
    def lacking(wanted: Iterable[tuple[str, str, str]]) -> tuple[str, ...]:
        refused = (each for each in wanted if not _review(client, *each).status.allowed)
        return tuple(f"{verb} {resource}" + f" in {where}" * bool(where) for verb, resource, where in refused)

    direct = [
        *(("create", each, "") for each in (*_CLUSTER_WIDE, *_POLICIES * with_policies)),
        *((verb, f"clusterroles.{_RBAC}", "") for verb in ("escalate", "bind")),
        *(("create", each, namespace) for each in _NAMESPACED),
        *(("create", each, "kube-system") for each in _ROLES),
    ]
    return Lacking(lacking(direct), lacking(("create", each, "vela-system") for each in _FOR_VELA))


def _try(client: Client, namespace: str, annotations: Json, spec: Json) -> Trial:
    """With a pod that the strictest Pod Security level admits, but for `spec`."""
    container = {
        "name": "doctor",
        "image": "localhost/koordctl-doctor:never-run",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    safe = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    metadata = {"generateName": "koordctl-doctor-", "namespace": namespace, "annotations": annotations}
    body = {"metadata": metadata, "spec": {"containers": [container], "securityContext": safe} | spec}
    try:
        answer = replace(client, dry_run=True).create(Pod, body)
    except ApiError as error:
        name = "koordctl-doctor-"
        return Trial(namespace, re.sub(f"{name}[a-z0-9]{{5}}", name.rstrip("-"), str(error)))
    return Trial(namespace, was_changed=not annotations.keys() <= answer.metadata.annotations.keys())


def try_agent(client: Client, namespace: str) -> Trial | None:
    """A namespace's labels show neither the cluster's default level of Pod Security nor any other policy."""
    if client.get(Namespace, namespace) is None:
        return None
    return _try(client, namespace, {}, {"volumes": [{"name": "cgroups", "hostPath": {"path": "/sys/fs/cgroup"}}]})


def try_webhook(client: Client, namespaces: Mapping[str, Namespace], settings: Settings) -> Iterator[Trial]:
    """Whatever its profiles and gates, the webhook takes this annotation off. A quota may refuse the pod first."""
    usable = (
        name
        for name, each in sorted(namespaces.items(), key=lambda pair: (pair[0] != "default", pair[0]))
        if not (each.metadata.deletion_timestamp or exemption(name, each.metadata.labels, settings))
    )
    for name in islice(usable, _MAX_NAMESPACES):
        yield (trial := _try(client, name, {names.GPU_MINORS: "0"}, {}))
        if not trial.refusal or OUR_HOOKS in trial.refusal:
            return


def metrics_server_problem(client: Client) -> str:
    try:
        client.send("GET", f"/apis/{metrics_server.API}")
    except ApiError as error:
        if (why := metrics_server.why_not_served(error.status)) is None:
            raise
        return why
    return ""
