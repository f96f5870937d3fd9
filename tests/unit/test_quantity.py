from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import quantity
from koord.api.cpuset import parse_cpuset
from koord.api.times import format_duration, parse_duration
from tests.strategies import quantities


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("250m", Fraction(1, 4)),
        ("1k", 1000),
        ("0.1Gi", Fraction(2**30, 10)),
        ("1e3", 1000),
        ("1E", 10**18),
        ("+.5", Fraction(1, 2)),
        ("5.", 5),
        (0.1, Fraction(1, 10)),
        (2, 2),
        ("1e-20", Fraction(1, 10**9)),
        ("9007199254740993", 2**53 + 1),
        ("100Ei", 2**63 - 1),
    ],
)
def test_parses_exactly(text, value):
    assert quantity.parse(text) == value


@pytest.mark.parametrize(
    "text", ["", "m", "1K", "1 Gi", "1GB", "1e", "NaN", "1/2", "1_0", "\u0661", "1e99999", "9" * 65, True]
)
def test_refuses_what_is_no_quantity(text):
    with pytest.raises(quantity.QuantityError, match="is not a quantity"):
        quantity.parse(text)


@pytest.mark.parametrize(("text", "millicores"), [("250m", 250), ("1.5", 1500), ("0.0001", 1), ("0", 0)])
def test_millicores_round_up(text, millicores):
    assert quantity.milli(text) == millicores


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("2000", "2k"),
        ("1024Mi", "1Gi"),
        ("1.5Gi", "1536Mi"),
        ("1500", "1500"),
        ("0.5", "500m"),
        ("0Gi", "0"),
        ("1.001", "1.001"),
    ],
)
def test_canonical_form(text, canonical):
    assert quantity.canonical(text) == canonical


@given(quantities)
def test_canonical_form_keeps_the_value_and_is_stable(text):
    canonical = quantity.canonical(text)

    assert quantity.parse(canonical) == quantity.parse(text)
    assert quantity.parse(quantity.canonical(canonical)) == quantity.parse(text)


@given(st.text("0123456789.+-eEmkKMGi ", max_size=12))
def test_any_text_parses_or_is_refused_by_name(text):
    try:
        assert isinstance(quantity.parse(text), Fraction)
    except quantity.QuantityError as error:
        assert repr(text.strip()) in str(error)


@pytest.mark.parametrize(("text", "seconds"), [("5m", 300), ("1h30m", 5400), ("1.5s", 1.5), ("300ms", 0.3), ("0", 0)])
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "5 m", "-5m", "1d"])
def test_refuses_what_is_no_duration(text):
    with pytest.raises(ValueError, match="is not a duration"):
        parse_duration(text)


@given(st.integers(0, 10**7))
def test_durations_round_trip(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 20))))
def test_a_cpu_list_is_the_union_of_its_ranges(ranges):
    text = ",".join(f"{first}-{first + more}" if more else str(first) for first, more in ranges)

    assert parse_cpuset(text) == {cpu for first, more in ranges for cpu in range(first, first + more + 1)}


@pytest.mark.parametrize("text", ["3-1", "a", "1,,2", "0-99999999", "-1"])
def test_refuses_what_is_no_cpu_list(text):
    with pytest.raises(ValueError, match="is not a list of CPUs"):
        parse_cpuset(text)
