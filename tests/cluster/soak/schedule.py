"""Which fault strikes when. The seed and the length decide it all."""

from itertools import accumulate
from random import Random
from typing import NamedTuple

# Each with the seconds that it lasts. A node is NotReady after 50 s of silence, and up to 5 s more.
FAULTS = {
    "kill koord-webhook": 0,
    "kill koord-manager": 0,
    "kill kube-scheduler": 0,
    "kill koord-extender": 0,
    "kill koord-descheduler": 0,
    "kill koordlet node1": 0,
    "hang koordlet node2": 15,
    "kill koordlet-guard node2": 0,
    "restart node1-kubelet": 0,
    "restart node2-kubelet": 0,
    "restart kube-apiserver": 0,
    "restart etcd": 0,
    "cut node2": 65,
}
_SECONDS_FOR_EACH = 30


class Blow(NamedTuple):
    at: float
    fault: str


def plan(seed, seconds):
    """Every fault once, and then as many again as there is time for. The last one ends with the run."""
    if seconds < (least := sum(FAULTS.values()) + 2 * len(FAULTS)):
        raise ValueError(f"the faults take at least {least} s, and the run is to last {seconds} s")
    chance, faults = Random(seed), []
    while not faults or len(faults) < seconds // _SECONDS_FOR_EACH:
        faults += chance.sample(list(FAULTS), len(FAULTS))
    faults = faults[: max(len(FAULTS), seconds // _SECONDS_FOR_EACH)]
    shares = [chance.uniform(1, 4) for _ in faults]
    calm = seconds - sum(FAULTS[each] for each in faults)
    ends = accumulate(calm * share / sum(shares) + FAULTS[each] for share, each in zip(shares, faults, strict=True))
    return [Blow(round(end - FAULTS[each], 1), each) for end, each in zip(ends, faults, strict=True)]
