from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from koord.api.bits import positions
from koord.api.selector import LabelSelector, Requirement
from koord.api.selector_index import SelectorIndex

_keys, _values = st.sampled_from("abc"), st.sampled_from(["", "1", "2"])
_requirements = st.builds(
    Requirement, key=_keys, operator=st.sampled_from(["In", "NotIn"]), values=st.lists(_values, min_size=1).map(tuple)
) | st.builds(Requirement, key=_keys, operator=st.sampled_from(["Exists", "DoesNotExist"]), values=st.just(()))
selectors = st.builds(
    LabelSelector,
    match_labels=st.dictionaries(_keys, _values, max_size=2),
    match_expressions=st.lists(_requirements, max_size=2).map(tuple),
)
ALL_LABEL_SETS = [
    {key: value for key, value in zip("abc", values, strict=True) if value is not None}
    for values in product([None, "", "1", "2", "3"], repeat=3)
]


@given(st.lists(st.none() | selectors, max_size=6))
def test_the_index_finds_what_testing_each_selector_finds(given_):
    index = SelectorIndex(given_)

    for labels in ALL_LABEL_SETS:
        matching = [n for n, each in enumerate(given_) if each is not None and each.matches(labels)]
        assert list(positions(index.matching(labels))) == matching


@given(selectors, selectors)
def test_two_selectors_overlap_if_some_labels_fit_both(one, other):
    assert one.can_overlap(other) == any(one.matches(labels) and other.matches(labels) for labels in ALL_LABEL_SETS)
