"""The cluster's profiles, as a Catalog that is always current."""

import threading

from koord.admission.catalog import Catalog
from koord.admission.profiles import Rule
from koord.api.profile import ClusterColocationProfile
from koord.kube.informer import Informer


class LiveCatalog:
    """A burst of changes costs one rebuild, by whoever next asks. Make it before any other listener that asks."""

    def __init__(self, profiles: Informer[ClusterColocationProfile]) -> None:
        self._rules: dict[str, Rule] = {}
        self._catalog: Catalog | None = None
        self._lock = threading.Lock()
        profiles.subscribe(self._changed)

    def get(self) -> Catalog:
        with self._lock:
            if self._catalog is None:
                self._catalog = Catalog(self._rules.values())
            return self._catalog

    def rule(self, name: str) -> Rule | None:
        return self._rules.get(name)

    def _changed(self, old: ClusterColocationProfile | None, new: ClusterColocationProfile | None) -> None:
        with self._lock:
            if new is not None:
                self._rules[new.name] = Rule(new)
            elif old is not None:
                del self._rules[old.name]
            self._catalog = None
