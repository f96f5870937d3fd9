"""Which of many selectors match a set of labels, without testing each of them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from koord.api.selector import LabelSelector, Requirement

# What is left to test of a selector, and the positions of all that equal it.
_Entry = tuple[tuple[Requirement, ...], int]


class SelectorIndex:
    """Files each selector under the rarest label that it needs. A set of positions is an int with those bits set."""

    def __init__(self, selectors: Iterable[LabelSelector | None]) -> None:
        """None matches nothing. The others must be well formed."""
        groups: dict[tuple[Requirement, ...], int] = defaultdict(int)
        for position, selector in enumerate(selectors):
            if selector is not None:
                groups[selector.requirements()] |= 1 << position
        uses = Counter(test for tests in groups for test in tests)
        # By key and then by value, where None stands for any.
        self._filed: dict[str, dict[str | None, list[_Entry]]] = {}
        self._unfiled: list[_Entry] = []
        self.opt_in = 0  # The selectors that need some label to be there.
        for tests, found in groups.items():
            anchor = min((test for test in tests if test.needs_label), key=uses.__getitem__, default=None)
            if anchor is None:
                self._unfiled.append((tests, found))
                continue
            self.opt_in |= found
            for value in set(anchor.values) or (None,):
                rest = tuple(test for test in tests if test is not anchor)
                self._filed.setdefault(anchor.key, {}).setdefault(value, []).append((rest, found))

    def matching(self, labels: Mapping[str, str]) -> int:
        candidates = list(self._unfiled)
        for key in labels.keys() & self._filed.keys():
            candidates += self._filed[key].get(labels[key], ())
            candidates += self._filed[key].get(None, ())
        result = 0
        for tests, found in candidates:
            if not tests or all(test.matches(labels) for test in tests):
                result |= found
        return result
