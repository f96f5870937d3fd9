"""Our ConfigMaps in kube-system, where we may neither read nor change any other.

An admission policy can hold creating and deleting to ours, but not reading. So we have no right to read: a deletion
by label answers with what it matched, and its dry run is how we look.
"""

import hashlib
from dataclasses import dataclass

import msgspec

from koord.api import names
from koord.api.core import ConfigMap, Node
from koord.api.meta import Struct, to_json
from koord.config.sources import ACK_NAMESPACE
from koord.kube.client import Client, path_of

NAMESPACE, KEY = ACK_NAMESPACE, "cpu-topology"
LABELS = {names.MANAGED_BY: names.MANAGER, names.NODE_PREFIX + "numa-info": "true"}
SELECTOR = ",".join(f"{key}={value}" for key, value in LABELS.items())
_SUFFIX, _LONGEST_NAME = "-numa-info", 253


class _Matched(Struct, frozen=True, kw_only=True):
    items: list[ConfigMap] | None = None


def name_for(node: str) -> str:
    if len(node) + len(_SUFFIX) <= _LONGEST_NAME:
        return node + _SUFFIX
    ending = f"-{hashlib.sha256(node.encode()).hexdigest()[:10]}{_SUFFIX}"
    return node[: _LONGEST_NAME - len(ending)].rstrip(".-") + ending


@dataclass(frozen=True)
class Store:
    client: Client

    def find(self, node: str) -> ConfigMap | None:
        return next(iter(self._delete(node, dry_run=True)), None)

    def create(self, node: Node, cpus: str) -> None:
        """Raises ConflictError if the name is taken."""
        metadata = {"name": name_for(node.name), "namespace": NAMESPACE, "labels": LABELS}
        owners = {"ownerReferences": [to_json(node.as_owner())]}
        self.client.create(ConfigMap, {"metadata": metadata | owners, "data": {KEY: cpus}})

    def delete(self, node: str | None = None) -> bool:
        """One node's, or all. Whether there was any."""
        return bool(self._delete(node, dry_run=self.client.dry_run))

    def _delete(self, node: str | None, *, dry_run: bool) -> list[ConfigMap]:
        query = {"labelSelector": SELECTOR, "fieldSelector": f"metadata.name={name_for(node)}" if node else ""}
        options = {"dryRun": ["All"] if dry_run else []}
        answer = self.client.send("DELETE", path_of(ConfigMap.KIND, NAMESPACE), query, body=options)
        return msgspec.json.decode(answer, type=_Matched).items or []
