"""What a pod or a Reservation wants of a node's CPUs and devices, and what it has been given."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from koord.api import classes, names
from koord.api.classes import Tier
from koord.api.pinned import Pinned
from koord.api.pod import Pod
from koord.api.shape import Quantities
from koord.config import lenient, pinning
from koord.config.device_asks import DeviceAsk, ask_of
from koord.config.pinning import Apart, Pinning, ResourceSpec
from scheduler.devices import shares
from scheduler.devices.shares import Shares


class Wants(NamedTuple):
    pinning: Pinning = Pinning()
    devices: DeviceAsk | None = None
    suits_kubelet: bool = False  # Its static policy would pin some container.
    problem: str = ""  # With one, it is not placed.

    @classmethod
    def of(cls, pod: Pod, requests: Quantities) -> "Wants":
        try:
            cpus = (each.resources.request("cpu") for each in pod.spec.all_containers)
            suits = any(each and each.denominator == 1 for each in cpus) and classes.tier(pod) is Tier.GUARANTEED
            return cls(Pinning.of(pod), ask_of(pod.metadata.annotations, requests), suits)
        except ValueError as error:
            return cls(problem=str(error))


class Allotment(NamedTuple):
    pinned: Pinned = Pinned()
    is_shared: bool = False  # Its CPUs are not its own.
    apart: Apart = Apart.NONE
    devices: Shares = ()

    @classmethod
    def of(cls, annotations: Mapping[str, str], millicores: int, *, is_shared: bool = False) -> "Allotment":
        """A part that is malformed counts as absent. So do more CPUs than were requested, as they do to the agent."""
        found = cls(is_shared=is_shared)
        with suppress(ValueError):
            pinned = Pinned.of(annotations)
            is_earned = is_shared or 1000 * (pinned.cpus.bit_count() - 1) < millicores
            found = found._replace(pinned=pinned) if is_earned else found
            if pinned.cpus and (text := annotations.get(names.RESOURCE_SPEC)):
                found = found._replace(apart=Apart(lenient.parse_annotation(text, ResourceSpec).exclusive or "None"))
        with suppress(ValueError):
            found = found._replace(devices=shares.read(annotations))
        return found

    @classmethod
    def of_pod(cls, pod: Pod, millicores: int) -> "Allotment | None":
        if pod.metadata.annotations.keys().isdisjoint(names.ALLOCATIONS):
            return None
        return cls.of(pod.metadata.annotations, millicores, is_shared=pinning.is_shared(pod))

    @property
    def own_cpus(self) -> int:
        return 0 if self.is_shared else self.pinned.cpus
