"""host-application-config: the processes outside Kubernetes that each node's agent measures."""

from collections.abc import Mapping
from dataclasses import dataclass

from koord.api.meta import Json, Struct, to_json
from koord.api.nodeslo import HostApplication
from koord.api.selector import LabelSelector
from koord.config import entries, lenient
from koord.config.entries import Entry

KEY = "host-application-config"


class _NodeEntry(Struct, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None
    applications: tuple[HostApplication, ...] = ()


class _Document(Struct, frozen=True, kw_only=True):
    applications: tuple[HostApplication, ...] = ()
    node_configs: tuple[_NodeEntry, ...] = ()


@dataclass(frozen=True)
class HostApplicationConfig:
    cluster: list[Json]
    nodes: tuple[tuple[Entry, list[Json]], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "HostApplicationConfig":
        """Raises ValueError."""
        warnings: list[str] = []
        document = lenient.parse(text, _Document, warnings)
        placed = entries.placed(document.node_configs, warnings)
        nodes = tuple((entry, _checked(each.applications, f"{entry.where}.")) for entry, each in placed)
        return cls(_checked(document.applications, ""), nodes, tuple(warnings))

    def for_node(self, labels: Mapping[str, str]) -> list[Json]:
        """An entry that matches replaces the whole list."""
        found = entries.first_match(self.nodes, labels)
        return self.cluster if found is None else found


def _checked(applications: tuple[HostApplication, ...], prefix: str) -> list[Json]:
    seen: set[object] = set()
    for position, application in enumerate(applications):
        try:
            if not seen.isdisjoint(own := {application.name, application.location()}):
                raise ValueError("an earlier one has its name or its cgroup")
        except ValueError as error:
            raise ValueError(f"{prefix}applications[{position}]: {error}") from None
        seen |= own
    return list(map(to_json, applications))
