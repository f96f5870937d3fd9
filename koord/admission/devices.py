"""A container's request for devices in its one full spelling, and the variable that brings it its cards."""

from koord.admission.editing import peek, updated, with_containers, with_resources
from koord.api import names, quantity
from koord.api.meta import Json
from koord.api.quantity import ResourceList
from koord.config import device_asks
from koord.config.device_asks import GPU_NAMES, OLD_NAMES

VARIABLE = "NVIDIA_VISIBLE_DEVICES"

# Without the annotation it is set, but empty. That hides every card, whatever the image says.
ENTRY = {
    "name": VARIABLE,
    "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": f"metadata.annotations['{names.GPU_IDS}']"}},
}
_CARDS = frozenset((*GPU_NAMES, *(old for old, new in OLD_NAMES.items() if new in GPU_NAMES), *names.VENDOR_GPUS))
_OUR_CARDS = _CARDS & device_asks.OUR_NAMES
_SECTIONS = ("requests", "limits")


def spelled_out(pod: Json) -> Json:
    """For a pod or a template. An impossible request stays as it is, to be refused in its own words."""
    return with_resources(pod, _spelled_out)


def exposed(pod: Json) -> Json:
    """A device plugin sets the variable itself, so its containers are left alone."""
    return with_containers(pod, _exposed)


def cards_of(requests: ResourceList, limits: ResourceList) -> dict[str, int]:
    """Of one container."""
    amounts = {name: quantity.whole(each) for name, each in (limits | requests).items() if name in _CARDS}
    return {name: amount for name, amount in amounts.items() if amount > 0}


def _cards(resources: Json) -> dict[str, int]:
    return cards_of(*(peek(resources, each) for each in _SECTIONS))


def _spelled_out(resources: Json) -> Json:
    edited = resources
    for section in _SECTIONS:
        for old, new in OLD_NAMES.items():
            edited = _moved(edited, section, old, (new,))
        edited = _moved(edited, section, names.GPU, (names.GPU_CORE, names.GPU_RATIO))
    # An old name needs no limit, as it is in Kubernetes' own domain. Ours do.
    unlimited = peek(edited, "requests").keys() - peek(resources, "requests").keys() - peek(edited, "limits").keys()
    edited = updated(edited, "limits", values={name: edited["requests"][name] for name in sorted(unlimited)})
    given, cards = _cards(resources), _cards(edited)
    try:
        # A copy of an admitted pod has both spellings, if a profile adds the short one again.
        device_asks.ask_of({}, cards if names.GPU_SHARED in given else given)
    except ValueError:
        return resources
    if names.GPU_SHARED not in cards and not cards.keys().isdisjoint(GPU_NAMES):
        for section in (each for each in _SECTIONS if not cards.keys().isdisjoint(peek(edited, each))):
            edited = updated(edited, section, values={names.GPU_SHARED: str(device_asks.card_count(cards))})
    return edited


def _moved(resources: Json, section: str, old: str, new: tuple[str, ...]) -> Json:
    """Unless a new name has another amount."""
    amounts = peek(resources, section)
    if (amount := amounts.get(old)) is None:
        return resources
    if any(quantity.parse(amounts.get(each, amount)) != quantity.parse(amount) for each in new):
        return resources
    return updated(resources, section, values={old: None} | dict.fromkeys(new, amount))


def _exposed(container: Json) -> Json:
    if _OUR_CARDS.isdisjoint(_cards(peek(container, "resources"))):
        return container
    given = container.get("env") or []
    if not (isinstance(given, list) and all(isinstance(each, dict) for each in given)):
        raise ValueError(f"the env of container {container.get('name')} must be a list of names and values")
    # In its place, as later variables may refer to it.
    first = next((position for position, each in enumerate(given) if each.get("name") == VARIABLE), len(given))
    rest = (each for each in given[first:] if each.get("name") != VARIABLE)
    return updated(container, values={"env": [*given[:first], ENTRY, *rest]})
