"""The recommender's caches, and what they say of one subject."""

from dataclasses import dataclass
from typing import Any

from controllers.recommender.facts import Member, Owner, Published, SeenPod
from koord.api import workloads
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationProfile
from koord.api.selector import Requirement, meets
from koord.kube.client import Client
from koord.kube.informer import Cache, Informer


@dataclass(frozen=True)
class Wish:
    """What asks for advice on a subject."""

    owner: Owner | None  # None if it does not exist.
    asked: list[Published]  # Koordinator's Recommendations.
    by_profile: bool = False
    selector: tuple[Requirement, ...] | None = None


@dataclass(frozen=True)
class View:
    profiles: Informer[RecommendationProfile]
    asked: Cache[Recommendation, Published]  # Indexed by subject, as are `made` and `pods`.
    made: Cache[AckRecommendation, Published]
    pods: Cache[SeenPod, Member]
    owners: dict[str, Cache[workloads.Workload, Owner]]  # By kind.

    @classmethod
    def of(cls, client: Client) -> "View":
        return cls(
            Informer(client, RecommendationProfile),
            Cache(client, Recommendation, Published.of, index=lambda each: each.subject),
            Cache(client, AckRecommendation, Published.of_ack, index=lambda each: each.subject),
            Cache(client, SeenPod, Member.of, fields="spec.nodeName!=", index=lambda each: each.workload),
            {name: Cache(client, kind, Owner.of) for name, kind in workloads.KINDS.items()},
        )

    @property
    def wishes(self) -> list[Cache[Any, Any]]:
        """These are empty in a cluster that wants no advice."""
        return [self.profiles, self.asked, self.made]

    def wish(self, key: str) -> Wish:
        namespace, kind, name = key.split("/", 2)
        asked = self.asked.indexed(key)
        if kind not in self.owners:
            found = next((each for each in asked if each.selector is not None), None)
            return Wish(Owner(key, found.uid), asked, selector=found.selector) if found else Wish(None, asked)
        owner = self.owners[kind].get(f"{namespace}/{name}")
        if owner is None or owner.is_leaving:
            return Wish(None, asked)
        return Wish(owner, asked, any(each.covers(kind, namespace) for each in self.profiles.all()))

    def members(self, key: str, selector: tuple[Requirement, ...] | None) -> list[Member]:
        if selector is None:
            return self.pods.indexed(key)
        prefix = key.partition("/")[0] + "/"
        return [each for each in self.pods.all() if each.key.startswith(prefix) and meets(dict(each.labels), selector)]

    def subjects(self) -> set[str]:
        """The keys of all that is or may become a subject."""
        shown = (each.subject for cache in (self.asked, self.made) for each in cache.all() if each.subject)
        return {*shown, *(each.key for cache in self.owners.values() for each in cache.all())}
