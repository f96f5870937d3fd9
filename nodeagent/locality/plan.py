"""When a pod's turn comes, and which of a container's memory goes where."""

from collections.abc import Mapping
from typing import NamedTuple

from koord.api.cpuset import format_cpuset
from nodeagent.locality.record import Visit

SETTLE_SECONDS = 10  # A container is pinned a moment after it starts, and a batch pod's CPUs keep changing.
LEAST_GAP_SECONDS = 60
RETRY_SECONDS = 600
POD_REST_FACTOR = 20  # Times as long as its last run took, so that no pod has over a twentieth of a core.
NODE_REST_FACTOR = 3


class Plan(NamedTuple):
    moves: tuple[tuple[int, int], ...] = ()  # From which node to which.
    bytes: int = 0
    refusal: str = ""
    may_pass: bool = False  # The refusal may not hold later.


def due_at(last: Visit | None, placement: str, since: float, interval_seconds: int) -> float | None:
    """`placement` names the pod's containers and their nodes, which have been so `since`. None is never."""
    if last is None:
        return since + SETTLE_SECONDS
    if last.placement != placement:
        gap = 0
    elif not (gap := interval_seconds or (RETRY_SECONDS if last.is_unfinished else 0)):
        return None
    return max(since + SETTLE_SECONDS, last.at + max(gap, LEAST_GAP_SECONDS, POD_REST_FACTOR * last.seconds))


def decide(local: frozenset[int], allowed: frozenset[int], mapped: Mapping[int, int], room: Mapping[int, int]) -> Plan:
    """All of it or nothing. The kernel empties one node into one other, so the largest goes where most is free."""
    if not (left := {node: room.get(node, 0) for node in sorted(local & allowed)}):
        return Plan(refusal=f"its cpuset.mems allows no memory on {titled(local)}, where its CPUs are")
    remote = {node: amount for node, amount in sorted(mapped.items()) if amount and node not in local}
    moves = []
    for source in sorted(remote, key=remote.__getitem__, reverse=True):
        target = max(left, key=left.__getitem__)
        if remote[source] > left[target]:
            wanted, free = mebibytes(remote[source]), mebibytes(left[target])
            message = f"{wanted} from node {source} would not fit in the {free} that node {target} can spare"
            return Plan(refusal=message, may_pass=True)
        left[target] -= remote[source]
        moves.append((source, target))
    return Plan(tuple(moves), sum(remote.values()))


def titled(nodes: frozenset[int]) -> str:
    return f"node{'s' if len(nodes) > 1 else ''} {format_cpuset(nodes)}"


def mebibytes(amount: int) -> str:
    return f"{amount / 2**20:.1f}Mi"
