"""Checking the settings ConfigMaps as they are written, and nodes against them."""

import logging
from dataclasses import dataclass
from http import HTTPStatus
from itertools import islice

from koord.api.core import ConfigMap
from koord.api.meta import Json, Object, convert
from koord.config import checks, sources
from koord.config.entries import Overlaps
from koord.kube.errors import KubeError
from webhook import review
from webhook.cluster import Cluster

log = logging.getLogger(__name__)

_MAX_PROBLEMS = 10


@dataclass(frozen=True)
class ConfigMaps:
    cluster: Cluster
    namespace: str
    name: str
    names_required: bool = False

    def validate(self, request: review.Request) -> Json:
        if request.operation not in ("CREATE", "UPDATE") or not request.is_for(ConfigMap.KIND.plural):
            return review.allow()
        new, old = convert(request.subject(), ConfigMap), convert(request.old_object or {}, ConfigMap)
        if (request.namespace, new.name) not in self._places:
            return review.allow()
        found = checks.check(new.data, old.data, names_required=self.names_required)
        if not found.problems and (keys := [key for key, entries in found.entries.items() if len(entries) > 1]):
            try:
                nodes = self.cluster.nodes()
            except KubeError as error:
                found.warnings.append(f"whether a node matches two entries could not be checked: {error}")
            else:
                for key in keys:
                    found.problems += (
                        f"{key}: {each}" for each in islice(Overlaps(found.entries[key]).on_nodes(nodes), 1)
                    )
        if found.problems:
            return review.deny(HTTPStatus.BAD_REQUEST, "; ".join(found.problems[:_MAX_PROBLEMS]))
        return review.allow(warnings=found.warnings)

    def validate_node(self, request: review.Request) -> Json:
        """A node that joins is always let in, and so is any change while the settings cannot be read."""
        if request.operation != "UPDATE" or not request.is_for("nodes"):
            return review.allow()
        labels = convert(request.subject(), Object).metadata.labels
        if labels == convert(request.old_object or {}, Object).metadata.labels:
            return review.allow()
        try:
            own, ack = (self.cluster.config_map(namespace, name) for namespace, name in self._places)
        except KubeError as error:
            log.warning("cannot read the settings", extra={"error": error})
            return review.allow()
        for key in checks.CHECKED_KEYS:
            if (source := sources.source_of(key, own, ack)) is None:
                continue
            try:
                entries, _ = checks.read(key, source.data[key])
            except ValueError:
                continue
            if both := Overlaps(entries).among(labels):
                return review.deny(
                    HTTPStatus.BAD_REQUEST, f"with these labels the node matches {both} of {key} in {source.key}"
                )
        return review.allow()

    @property
    def _places(self) -> tuple[tuple[str, str], tuple[str, str]]:
        return (self.namespace, self.name), (sources.ACK_NAMESPACE, sources.ACK_NAME)
