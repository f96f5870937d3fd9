"""Deletes what is named after a node that has gone."""

from koord.api.core import Node
from koord.api.meta import Object
from koord.kube.client import Client
from koord.kube.queue import Requeue

_RECHECK_SECONDS = 60.0  # The watch may never show a node that goes again soon.


def delete_if_orphan(client: Client, found: Object | None) -> Requeue | None:
    """For one whose node is not in the cache. That may only be behind, so the API server decides."""
    if found is None:
        return None
    if any(client.each_whole(Node.KIND, fields=f"metadata.name={found.name}")):
        return Requeue(_RECHECK_SECONDS)
    client.delete(found)
    return None
