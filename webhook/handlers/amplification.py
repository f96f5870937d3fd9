"""Multiplying a node's allocatable CPU and memory as its status is written. Its capacity stays true."""

import math
from decimal import Decimal
from fractions import Fraction

import msgspec

from koord.admission.diff import json_patch
from koord.admission.editing import updated
from koord.api import names, quantity
from koord.api.core import Node, parse_ratio
from koord.api.meta import Json, convert, decode
from koord.api.quantity import INT64_MAX, ResourceList
from webhook import review


def mutate_node_status(request: review.Request) -> Json:
    """Nothing here may keep a kubelet from reporting, so a bad annotation only gets a warning."""
    if request.operation != "UPDATE" or not request.is_for("nodes", "status"):
        return review.allow()
    incoming = request.subject()
    try:
        return review.allow(json_patch(incoming, amplified(incoming, convert(request.old_object or {}, Node))))
    except ValueError as error:
        return review.allow(warnings=[f"allocatable is not amplified: {error}"])


def amplified(incoming: Json, stored: Node) -> Json:
    """Raises ValueError."""
    node = convert(incoming, Node)
    annotations = node.metadata.annotations
    if not annotations.get(names.AMPLIFICATION_RATIO):
        return updated(incoming, "metadata", "annotations", values={names.RAW_ALLOCATABLE: None})
    ratios = _ratios(annotations[names.AMPLIFICATION_RATIO])
    raw = _native(node.status.allocatable)
    # Only the kubelet changes these two, and it writes the true amounts.
    if names.RAW_ALLOCATABLE in annotations and _values(raw) == _values(_native(stored.status.allocatable)):
        try:
            raw = _native(decode(annotations[names.RAW_ALLOCATABLE], ResourceList))
        except ValueError as error:
            raise ValueError(f"annotation {names.RAW_ALLOCATABLE}: {error}") from None
    allocatable = {name: _times(name, amount, ratios.get(name, Fraction(1))) for name, amount in raw.items()}
    saved = {names.RAW_ALLOCATABLE: msgspec.json.encode(raw).decode()}
    return updated(
        updated(incoming, "metadata", "annotations", values=saved), "status", "allocatable", values=allocatable
    )


def _ratios(text: str) -> dict[str, Fraction]:
    try:
        return {name: parse_ratio(str(ratio)) for name, ratio in decode(text, dict[str, Decimal]).items()}
    except ValueError as error:
        raise ValueError(f"annotation {names.AMPLIFICATION_RATIO}: {error}") from None


def _native(resources: ResourceList) -> dict[str, str]:
    return {name: quantity.canonical(resources[name]) for name in names.NATIVE if name in resources}


def _values(resources: dict[str, str]) -> dict[str, Fraction]:
    return {name: quantity.parse(amount) for name, amount in resources.items()}


def _times(name: str, amount: str, ratio: Fraction) -> str:
    """CPU is cut to millicores, and memory to whole bytes."""
    if ratio <= 1:
        return amount
    steps = 1000 if name == names.NATIVE.cpu else 1
    return quantity.format_decimal(Fraction(min(math.floor(quantity.parse(amount) * ratio * steps), INT64_MAX), steps))
