import pytest
from hypothesis import given

from koord.api.selector import LabelSelector
from tests.unit.test_selectors import selectors


def described(selector):
    return ",".join(each.describe() for each in selector.requirements())


@given(selectors)
def test_parsing_undoes_describing(selector):
    assert LabelSelector.parse(described(selector)).requirements() == selector.requirements()


@pytest.mark.parametrize(
    ("text", "tidy"),
    [(" ", ""), ("a == 1 , ! b", "a=1,!b"), ("x.io/a\tnotin( 1, 2 ),b in (3),c", "x.io/a notin (1,2),b=3,c")],
)
def test_spaces_do_not_matter(text, tidy):
    assert described(LabelSelector.parse(text)) == tidy


@pytest.mark.parametrize("text", ["a b", "a=1,", "a=b=c", "!a=1", "a in (1", "a in 1", "a=1,2)", "=1", "a" * 5000])
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(ValueError, match=r"must be|at most"):
        LabelSelector.parse(text)
