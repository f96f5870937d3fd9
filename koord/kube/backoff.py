"""How long to wait before trying again."""

import random

FIRST_SECONDS = 0.25
LONGEST_SECONDS = 30.0


def backoff_seconds(failures: int) -> float:
    """Doubles with each failure in a row. The jitter keeps a fleet of agents from retrying together."""
    return min(LONGEST_SECONDS, FIRST_SECONDS * 2.0 ** min(failures - 1, 16)) * random.uniform(0.75, 1.0)
