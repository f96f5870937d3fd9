"""Where the cgroups of the processes outside Kubernetes are."""

from collections.abc import Iterable

from koord.api.classes import Tier
from koord.api.nodeslo import HostApplication
from nodeagent.cgroups.discovery import Layout

_TIERS = {"Kubepods": Tier.GUARANTEED, "KubepodsBurstable": Tier.BURSTABLE, "KubepodsBesteffort": Tier.BEST_EFFORT}


def locate(applications: Iterable[HostApplication], layout: Layout) -> tuple[dict[str, HostApplication], list[str]]:
    """By directory, and why each of the others cannot be measured. Nothing may be counted twice."""
    found: dict[str, HostApplication] = {}
    problems = []
    for application in applications:
        try:
            directory = _directory(application, layout)
            if any(
                _within(directory, each) or _within(each, directory) for each in (*found, *(layout.pods or {}).values())
            ):
                raise ValueError(f"its cgroup {directory} overlaps a pod's, or another application's")
        except ValueError as error:
            problems.append(f"host application {application.name[:64]} is not measured: {error}")
        else:
            found[directory] = application
    return found, problems


def _directory(application: HostApplication, layout: Layout) -> str:
    base, below = application.location()
    if base == "CgroupRoot":
        return below
    if parent := layout.tiers.get(_TIERS[base]):
        return f"{parent}/{below}"
    raise ValueError(f"this node has no cgroup for {base}")


def _within(inner: str, outer: str) -> bool:
    return f"{inner}/".startswith(f"{outer}/")
