"""Sets of small numbers, as the bits of an int."""

from collections.abc import Iterator


def positions(mask: int) -> Iterator[int]:
    """Of the bits that are set, the lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
