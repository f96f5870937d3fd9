"""koord-scheduler must be of the cluster's minor version, and only a parameter tells the addon what that is."""

import re
from dataclasses import dataclass

from prometheus_client import Gauge

from koord.api.core import ConfigMap
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue

SKEW = Gauge("koord_manager_version_skew", "The cluster's minor version less that of kubernetesVersion.")
_RECHECK = Requeue(600)


def minor(version: str) -> int | None:
    return int(found[1]) if (found := re.match(r"v?1\.([0-9]{1,4})", version)) else None


@dataclass(frozen=True)
class VersionSkew:
    client: Client
    events: Recorder
    marker: Informer[ConfigMap]

    def reconcile(self, _key: str) -> Requeue | None:
        if (marker := self.marker.only()) is None:
            return None
        given, actual = marker.data.get("kubernetesVersion", ""), self.client.server_version()
        if (ours := minor(given)) is not None and (theirs := minor(actual)) is not None:
            SKEW.set(theirs - ours)
            message = (
                f"the cluster is {actual}, but the addon is set for {given}; upgrade it with kubernetesVersion={actual}"
            )
            self.events.report(marker, "version", [Notice("VersionSkew", message)] if ours != theirs else [])
        return _RECHECK
