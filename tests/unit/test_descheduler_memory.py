import pytest

from controllers.descheduler.facts.memory import EMPTY, KEY, MAX_ENTRIES, Memory, Streak
from koord.api.core import ConfigMap
from koord.api.meta import ObjectMeta
from tests.descheduling import NOW

# As a released version wrote it. It must never be edited.
VERSION_1 = (
    '{"version":1,"roundAt":1700000000.5,"streaks":{"main":{"n1":[2,0,0],"n2":[0,1,1699999990]}},'
    '"turns":{"uid-1":1700000150.25,"ns/shop":1700000020.0},"moved":{"uid-1":[1699999000,1700000000]}}'
)


def stored(text):
    return ConfigMap(metadata=ObjectMeta(name="state"), data={KEY: text})


def test_a_version_1_text_opens_whole():
    memory = Memory.of(stored(VERSION_1))

    assert memory == Memory(
        version=1,
        round_at=1700000000.5,
        streaks={"main": {"n1": Streak(hot_rounds=2), "n2": Streak(calm_rounds=1, source_since=1699999990)}},
        turns={"uid-1": 1700000150.25, "ns/shop": 1700000020.0},
        moved={"uid-1": (1699999000, 1700000000)},
    )
    assert Memory.of(stored(memory.encode())) == memory


def test_nothing_stored_is_an_empty_memory():
    assert Memory.of(None) == Memory.of(stored("")) == Memory.of(stored(EMPTY.encode())) == EMPTY


@pytest.mark.parametrize("text", ["{", "[]", "{}", '{"version":2}', '{"version":1,"turns":{"a":"soon"}}'])
def test_what_is_damaged_or_from_a_later_version_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        Memory.of(stored(text))


def test_a_move_is_entered_once_and_forgotten_when_it_no_longer_matters():
    move = ("web", NOW + 0.5, {"web": NOW + 150.5})
    memory = EMPTY.after_moves([move], now=NOW + 1)

    assert memory.after_moves([move], now=NOW + 2) == memory
    assert memory.after_moves([], now=NOW + 151) == Memory(version=1, moved={"web": (NOW, NOW)})
    assert memory.after_moves([], now=NOW + 600) == EMPTY


def test_a_round_without_a_hot_node_leaves_nothing_to_write():
    assert EMPTY.after_round({"main": {}}, now=NOW) == EMPTY


def test_the_streaks_of_5000_nodes_with_long_names_are_all_kept():
    streaks = {"main": {f"{each:063}": Streak(0, 2, NOW) for each in range(5000)}}

    assert EMPTY.after_round(streaks, now=NOW).streaks == streaks


def test_at_its_largest_it_fits_a_config_map_and_keeps_the_streaks_that_are_furthest_on():
    nodes = {f"{each:0253}": Streak(hot_rounds=1) for each in range(5000)}
    streaks = {"first": nodes, "second": nodes | {"nearly": Streak(hot_rounds=4), "source": Streak(0, 0, NOW)}}
    entries = ((f"{each:036}", NOW, {f"ns/{each:063}": NOW + 299.123}) for each in range(MAX_ENTRIES + 1))

    memory = EMPTY.after_round(streaks, now=NOW).after_moves(entries, now=NOW)

    assert len(memory.encode()) < 2**20
    assert list(memory.streaks["second"]) == ["source", "nearly"]
