"""Advice as partial objects, which serve for server-side apply and as strategic merge patches."""

import math
from collections.abc import Collection, Iterator

from controllers.recommender.facts import subject_key, workload_of
from koord.api import names, quantity
from koord.api.amounts import Amounts
from koord.api.classes import QoS
from koord.api.meta import Json
from koord.api.pod import Container, Pod
from koord.api.workloads import Workload
from koord.kube.client import Client
from koordctl.recommend.rows import Advised, names_of

APPLY = "kubectl apply --server-side --force-conflicts --field-manager=koordctl-recommend -f -"
_MEBIBYTE = 2**20
_PINNED = (QoS.LSE, QoS.LSR)


def pinned_workloads(client: Client, namespace: str) -> set[str]:
    """The subjects whose pods are LSE or LSR. A profile may make them so, and their templates then do not say."""
    pages = client.pages(Pod, namespace, labels=f"{names.QOS_CLASS} in ({','.join(_PINNED)})", metadata_only=True)
    return {workload_of(each.metadata) for page in pages for each in page.items}


def patch_for(advised: Advised, pinned: Collection[str] = ()) -> tuple[Json | None, list[str]]:
    """With what its reader should know.

    It restates every amount, changed or not: one that an earlier patch set and this one left out would be deleted.
    """
    workload, title = advised.workload, "{} {}".format(*advised.subject)
    if workload is None:
        return None, [f"{title} has no workload to patch"]
    template, rows = workload.spec.template, advised.rows()
    advice = {each.container: each.advice for each in rows if each.request is not None}
    remarks = [
        f"{each.container} is not in its template, so no patch can reach it" for each in rows if not each.request
    ]
    if not advice:
        return None, [f"{title}: {each}" for each in remarks or ["it has no advice yet"]]
    is_pinned = template.metadata.labels.get(names.QOS_CLASS) in _PINNED
    is_pinned |= subject_key(workload.metadata.namespace, *advised.subject) in pinned
    spec = {
        field: [_container(each, advice.get(each.name), is_pinned=is_pinned) for each in containers]
        for field, containers in (
            ("containers", template.spec.containers),
            ("initContainers", template.spec.init_containers),
        )
        if containers
    }
    remarks += [each.message for each in advised.doubts]
    remarks += _consequences(workload, [each for its in spec.values() for each in its])
    # Whoever applies an entry owns it, and another manager could no longer remove that container.
    spec = {field: kept for field, its in spec.items() if (kept := [each for each in its if "resources" in each])}
    patch = {
        "apiVersion": workload.KIND.api_version,
        "kind": workload.KIND.name,
        "metadata": {"name": workload.name, "namespace": workload.metadata.namespace},
        "spec": {"template": {"spec": spec}},
    }
    return patch, [f"{title}: {each}" for each in remarks]


def _container(container: Container, advice: Amounts | None, *, is_pinned: bool) -> Json:
    """A limit stays, unless the request would pass it. A pinned container's CPU limit is its request."""
    called = names_of(container)
    requests, limits = (
        {name: str(given[name]) for name in called if name in given}
        for given in (container.resources.requests, container.resources.limits)
    )
    for name, amount in _amounts(advice, called, is_pinned=is_pinned) if advice else ():
        requests[name] = amount
        if name in limits and (
            (is_pinned and name == called.cpu) or quantity.parse(limits[name]) < quantity.parse(amount)
        ):
            limits[name] = amount
    resources = {section: its for section, its in (("requests", requests), ("limits", limits)) if its}
    return {"name": container.name} | ({"resources": resources} if resources else {})


def _amounts(advice: Amounts, called: names.ResourceNames, *, is_pinned: bool) -> Iterator[tuple[str, str]]:
    millicores = math.ceil(advice.millicores / 1000) * 1000 if is_pinned else advice.millicores
    if millicores:
        yield called.cpu, quantity.format_millicores(millicores) if called == names.NATIVE else str(millicores)
    if advice.bytes:
        yield called.memory, f"{math.ceil(advice.bytes / _MEBIBYTE)}Mi"


def _consequences(workload: Workload, patched: list[Json]) -> Iterator[str]:
    spec, after = workload.spec.template.spec, {each["name"]: each.get("resources", {}) for each in patched}
    was_guaranteed = is_guaranteed = True
    for each in spec.all_containers:
        requests, limits = (after[each.name].get(section, {}) for section in ("requests", "limits"))
        for name in names.NATIVE:
            was_guaranteed &= 0 < each.resources.limit(name) == each.resources.request(name)
            is_guaranteed &= name in limits and quantity.parse(requests.get(name, limits[name])) == quantity.parse(
                limits[name]
            )
        for name in (name for name, amount in limits.items() if quantity.parse(amount) != each.resources.limit(name)):
            yield f"the {name} limit of {each.name} changes to {limits[name]}, with its request"
    if was_guaranteed and not is_guaranteed:
        yield "its limits stay, so its pods become Burstable in place of Guaranteed"
    if spec.resources.requests or spec.resources.limits:
        yield "the pod's own resources stay, and the containers' must fit within them"
