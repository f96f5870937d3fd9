"""Kubernetes quantities, parsed exactly. Callers convert once, to millicores or bytes."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

PATTERN = r"^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$"
MAX_LENGTH = 64
INT64_MAX = 2**63 - 1

Quantity = Annotated[str | int | float, Meta(extra_json_schema={"pattern": PATTERN})]
ResourceList = dict[str, Quantity]

_SYNTAX = re.compile(PATTERN)
_BINARY = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_NANO = 10**9
# As measurements are written. Each is another, so no cache would help.
_PLAIN, _PLAIN_MILLI = re.compile(r"[0-9]{1,18}"), re.compile(r"[0-9]{1,18}m")
_SHORT_DIGITS = re.compile(r"[1-9][0-9]{0,17}(?<!000)")


class QuantityError(ValueError):
    """The text is not a Kubernetes quantity."""


def _split(quantity: Quantity) -> tuple[str, str]:
    text = str(quantity).strip()
    found = _SYNTAX.match(text) if len(text) <= MAX_LENGTH else None
    if found is None:
        raise QuantityError(f"{text[:MAX_LENGTH]!r} is not a quantity such as 250m, 2, 1k or 512Mi")
    return found[1], found[2] or ""


def _power(suffix: str) -> int:
    return _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])


@lru_cache(maxsize=4096, typed=True)
def parse(quantity: Quantity) -> Fraction:
    """The value as the API server keeps it: rounded away from zero to nine decimal places."""
    number, suffix = _split(quantity)
    if suffix in _BINARY:
        value = max(-Fraction(INT64_MAX), min(Fraction(INT64_MAX), Fraction(number) * 1024 ** _BINARY[suffix]))
    else:
        value = Fraction(number) * Fraction(10) ** _power(suffix)
    rounded = Fraction(math.ceil(abs(value) * _NANO), _NANO)
    return -rounded if value < 0 else rounded


def milli(quantity: Quantity) -> int:
    """Thousandths, rounded up: cores to millicores."""
    if isinstance(quantity, str) and _PLAIN_MILLI.fullmatch(quantity):
        return int(quantity[:-1])
    return math.ceil(parse(quantity) * 1000)


def whole(quantity: Quantity) -> int:
    """Units, rounded up: bytes, or the millicores that batch-cpu counts."""
    if isinstance(quantity, str) and _PLAIN.fullmatch(quantity):
        return int(quantity)
    return math.ceil(parse(quantity))


def format_decimal(value: int | Fraction, *, exponent: bool = False) -> str:
    """The canonical spelling with a power-of-ten suffix: 2000 is 2k, and 1.5 is 1500m."""
    digits, power = int(value * _NANO), -9
    if digits == 0:
        return "0"
    while digits % 1000 == 0 and (exponent or power < _DECIMAL["E"]):
        digits, power = digits // 1000, power + 3
    if exponent:
        return f"{digits}e{power}" if power else str(digits)
    return f"{digits}{next(suffix for suffix, its_power in _DECIMAL.items() if its_power == power)}"


def format_millicores(millicores: int) -> str:
    return format_decimal(Fraction(millicores, 1000))


@lru_cache(maxsize=4096, typed=True)
def canonical(quantity: Quantity) -> str:
    """The spelling that the API server gives back: 1024Mi is 1Gi, and 2000 is 2k."""
    value, (number, suffix) = parse(quantity), _split(quantity)
    if suffix not in _BINARY:
        # It leaves a spelling such as 1.001 alone, whose digits are already those of the short form.
        scale = _power(suffix) - len(number.partition(".")[2])
        if scale % 3 == 0 and scale >= _DECIMAL["n"] and _SHORT_DIGITS.fullmatch(number.replace(".", "")):
            return number + suffix
        return format_decimal(value, exponent=suffix not in _DECIMAL)
    if value.denominator != 1 or abs(value) < 1024:
        return format_decimal(value)
    for name, power in reversed(_BINARY.items()):
        if value % 1024**power == 0:
            return f"{value // 1024**power}{name}"
    return str(value)
