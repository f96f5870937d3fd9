"""Finding pods' and containers' cgroups by their IDs, whatever the driver, runtime or kubelet root."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from koord.api import names
from koord.api.classes import Tier
from koord.api.pod import Pod
from nodeagent.cgroups.hierarchy import Hierarchy

_MAX_ROOT_DEPTH = 4
# cgroupfs spells them kubepods/besteffort/podUID, and systemd kubepods.slice/kubepods-besteffort.slice/...
_ROOT = re.compile(r"kubepods|(.*-)?kubepods\.slice")
_TIER = re.compile(r"burstable|besteffort|.*kubepods-(burstable|besteffort)\.slice")
_POD = re.compile(r"(?:.*-)?pod([0-9a-f][0-9a-f_-]{30,})(?:\.slice)?")
_CONTAINER = re.compile(r"(?:cri-containerd-|docker-|crio-)?([0-9a-f]{64})(?:\.scope)?")


@dataclass(frozen=True)
class Layout:
    parents: tuple[str, ...] = ()  # The directories in which pods' appear.
    pods: dict[str, str] | None = None  # By the UID that the kubelet uses. None if there is no root.

    @cached_property
    def tiers(self) -> dict[Tier, str]:
        """Guaranteed pods are in the root itself. Of two roots, one left by an earlier driver, the fuller counts."""
        roots = [each for each in self.parents if each.rpartition("/")[0] not in self.parents]
        if len(roots) > 1:
            roots.sort(key=lambda root: -sum(each.startswith(f"{root}/") for each in (self.pods or {}).values()))
        tiers = {Tier.GUARANTEED: roots[0]} if roots else {}
        for parent in self.parents:
            if parent.rpartition("/")[0] == roots[0]:
                tiers[Tier.BURSTABLE if "burstable" in parent.rpartition("/")[2] else Tier.BEST_EFFORT] = parent
        return tiers

    def directory_of(self, pod: Pod) -> str | None:
        # A static pod's mirror has another UID than the kubelet's, which is in an annotation. Anyone can
        # write that on any pod, so it counts only with the Node as owner, and only in a static pod's form.
        mirrored = pod.metadata.annotations.get(names.STATIC_POD_UID, "")
        is_static = "-" not in mirrored and any(owner.kind == "Node" for owner in pod.metadata.owner_references)
        pods = self.pods or {}
        return pods.get(pod.metadata.uid) or (pods.get(mirrored) if is_static else None)


def find_roots(hierarchy: Hierarchy) -> list[str]:
    """Every kubelet's root. One left by an earlier driver does no harm, as pods are found by UID."""

    def search(parent: str, depth: int) -> Iterator[str]:
        for name in hierarchy.children(parent):
            directory = f"{parent}/{name}".removeprefix("/")
            if _ROOT.fullmatch(name):
                yield directory
            elif depth < _MAX_ROOT_DEPTH:
                yield from search(directory, depth + 1)

    return list(search("", 1))


def scan(hierarchy: Hierarchy, roots: list[str]) -> Layout:
    parents, pods = [root for root in roots if (hierarchy.tree / root).is_dir()], {}
    for parent in parents:  # Grows as tiers are found.
        for name in hierarchy.children(parent):
            if found := _POD.fullmatch(name):
                pods[found[1].replace("_", "-")] = f"{parent}/{name}"
            elif parent in roots and _TIER.fullmatch(name):
                parents.append(f"{parent}/{name}")
    return Layout(tuple(parents), pods) if parents else Layout()


def container_directories(hierarchy: Hierarchy, pod: Pod, pod_directory: str) -> dict[str, str]:
    """By container name, for those that have a cgroup and whose ID has reached the pod's status."""
    matches = (_CONTAINER.fullmatch(name) for name in hierarchy.children(pod_directory))
    by_id = {found[1]: f"{pod_directory}/{found[0]}" for found in matches if found}
    return {status.name: by_id[status.runtime_id] for status in pod.status.all_containers if status.runtime_id in by_id}


class Finder:
    """Scans on each call, and searches for the roots only now and then."""

    _SEARCH_SECONDS = 30.0

    def __init__(self, hierarchy: Hierarchy, root: str | None = None) -> None:
        self.hierarchy = hierarchy
        self._given = root
        self._roots = [root] if root else []
        self._search_at = 0.0

    def layout(self, *, now: float) -> Layout:
        if not self._given and (now >= self._search_at or not self._roots):
            self._roots, self._search_at = find_roots(self.hierarchy), now + self._SEARCH_SECONDS
        return scan(self.hierarchy, self._roots)

    def problem(self) -> str:
        wanted = self._given or "kubepods or kubepods.slice"
        return f"no cgroup {wanted} under {self.hierarchy.tree}; check --cgroup-root-dir and --kubepods-dir"
