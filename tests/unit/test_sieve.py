"""The sieve never misses a node that has room."""

from hypothesis import given
from hypothesis import strategies as st

from controllers.descheduler.planning.sieve import Sieve, needs_of
from koord.api.bits import positions

amounts = st.integers(0, 60) | st.integers(0, 2**63)
pairs = st.tuples(amounts, amounts)


@given(st.lists(pairs, max_size=12), st.lists(pairs, max_size=12))
def test_as_nodes_fill_up_every_one_with_room_is_still_a_candidate(nodes, pods):
    rooms = [list(each) for each in nodes]
    sieve = Sieve(len(rooms), lambda position, part: rooms[position][part])

    for pod in pods:
        needs = needs_of(enumerate(pod))
        found = set(positions(sieve.candidates(needs)))
        fitting = {position for position, room in enumerate(rooms) if room[0] >= pod[0] and room[1] >= pod[1]}
        assert fitting <= found
        for position in found - fitting:
            sieve.strike(position, needs)
        for position in sorted(fitting)[:1]:
            rooms[position] = [room - need for room, need in zip(rooms[position], pod, strict=True)]


def test_a_node_that_is_far_too_full_is_no_candidate():
    rooms = [100, 1000, 2000]
    sieve, needs = Sieve(3, lambda position, _name: rooms[position]), needs_of([("cpu", 1000)])
    assert sieve.candidates(needs) == 0b110

    rooms[1] = 0
    sieve.strike(1, needs)

    assert sieve.candidates(needs) == 0b100
