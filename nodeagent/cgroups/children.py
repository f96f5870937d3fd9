"""The cgroups inside some pods', with the pause containers and those whose ID has yet to reach a status."""

from collections.abc import Sequence

from nodeagent.cgroups.hierarchy import Hierarchy

_FRESH_SECONDS = 5.0  # Without inotify, one may have come unseen as another went.


class Children:
    """Counting them costs far less than listing them, so it lists them only when there is a sign of a change."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._counts: list[tuple[str, int]] = []
        self._found: dict[str, list[str]] = {}
        self._due_at = float("-inf")

    def of(self, pods: Sequence[str], *, now: float) -> dict[str, list[str]]:
        counts = [(each, self._hierarchy.count_children(each)) for each in pods]
        if counts != self._counts or now >= self._due_at:
            self._found = {pod: [f"{pod}/{name}" for name in self._hierarchy.children(pod)] for pod in pods}
            self._counts, self._due_at = counts, now + _FRESH_SECONDS
        return self._found

    def forget(self) -> None:
        self._due_at = float("-inf")
