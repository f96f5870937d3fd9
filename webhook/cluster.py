"""The webhook's view of the cluster."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from koord.admission import profiles
from koord.admission.mutation import Effect
from koord.api.core import Namespace, PriorityClass
from koord.api.meta import Object
from koord.api.profile import ClusterColocationProfile
from koord.kube.events import Notice
from koord.runtime.daemon import Daemon
from webhook.handlers import PROFILE_RESULTS

_LIVE_READ_SECONDS = 2.0


class LiveCluster:
    """Answers from caches. An object created a moment ago may not be there yet, so a miss is read live."""

    def __init__(self, daemon: Daemon) -> None:
        self._client = replace(daemon.client, timeout=_LIVE_READ_SECONDS)
        self._events = daemon.events
        self._profiles = daemon.informer(ClusterColocationProfile)
        self._namespaces = daemon.informer(Namespace)
        self._priority_classes = daemon.informer(PriorityClass)
        self._profiles.subscribe(self._profile_changed)

    def profiles(self) -> Sequence[ClusterColocationProfile]:
        return self._profiles.all()

    def namespace(self, name: str) -> Namespace | None:
        return self._namespaces.get(name) or self._client.get(Namespace, name)

    def priority_class(self, name: str) -> PriorityClass | None:
        if "/" in name or "%" in name or name in (".", ".."):  # No object has such a name.
            return None
        return self._priority_classes.get(name) or self._client.get(PriorityClass, name)

    def report(self, about: Object, topic: str, notices: Sequence[Notice]) -> None:
        self._events.report(about, topic, notices)

    def _profile_changed(self, old: ClusterColocationProfile | None, new: ClusterColocationProfile | None) -> None:
        if new is not None:  # It may have been written while the webhook was down.
            self.report(new, "spec", [Notice("InvalidProfile", problem) for problem in profiles.problems(new.spec)])
        elif old is not None:
            for effect in Effect:
                with suppress(KeyError):
                    PROFILE_RESULTS.remove(old.name, effect)
