from itertools import pairwise

import pytest

from nodeagent.strategies import adaptive
from nodeagent.strategies.adaptive import SAMPLE_SECONDS, Allowance, Reading

CALM, BUSIER, HICCUP = Reading(1, 500), Reading(40, 2000), Reading(40, 500)


class Node:
    """One service, whose threshold is a wait of 10%. The budget would give batch work 2 CPUs."""

    def __init__(self, cpus=16, most=16):
        self.allowance, self.most = Allowance(cpus, changed_at=0), most
        self.trends, self.samples, self.changes = {}, 0, []

    def run(self, samples, reading):
        """`reading` may depend on how many CPUs batch work has. Gives that number after each sample."""
        history = []
        for _ in range(samples):
            self.samples, old = self.samples + 1, self.allowance
            now = self.samples * SAMPLE_SECONDS
            seen = reading(old.cpus) if callable(reading) else reading
            self.trends = adaptive.follow(self.trends, {"web": seen}, SAMPLE_SECONDS)
            self.allowance = adaptive.step(old, self.trends, 10, least=2, most=self.most, now=now)
            if self.allowance[:2] != old[:2]:
                self.changes.append(now)
            history.append(self.allowance.cpus)
        return history


@pytest.fixture
def node():
    node = Node()
    assert set(node.run(200, CALM)) == {16}
    return node


def test_a_step_in_load_halves_the_cpus_within_two_samples(node):
    assert node.run(2, BUSIER) == [16, 8]
    assert "web got busier" in node.allowance.why


def test_while_the_wait_lasts_it_goes_down_to_the_budget_and_then_caps(node):
    assert min(node.run(20, BUSIER)) == 2
    assert node.allowance.is_capped


@pytest.mark.parametrize(
    ("samples", "reading"),
    [
        pytest.param(1, Reading(100, 2000), id="one bad sample"),
        pytest.param(4, HICCUP, id="a short wait with no more work"),
        pytest.param(200, Reading(9.9, 2000), id="more work with a wait under the threshold"),
    ],
)
def test_what_does_not_cut(node, samples, reading):
    assert set(node.run(samples, reading) + node.run(40, CALM)) == {16}


def test_a_wait_that_lasts_cuts_even_with_no_more_work(node):
    assert node.run(5, HICCUP)[-1] == 8
    assert "kept waiting" in node.allowance.why


def test_cpus_come_back_one_at_a_time_and_seconds_apart(node):
    node.run(2, BUSIER)

    history = node.run(400, CALM)

    assert sorted(set(history)) == list(range(8, 17))
    assert history == sorted(history)
    assert min(later - earlier for earlier, later in pairwise(node.changes)) > 1.99


def test_it_never_has_more_than_are_eligible(node):
    node.most = 10

    assert node.run(1, CALM) == [10]


@pytest.mark.parametrize(("most", "bearable", "wait"), [(4, 2, 40), (16, 5, 16), (16, 11, 90), (64, 40, 40)])
def test_an_hour_beside_a_service_that_bears_only_so_much_settles(most, bearable, wait):
    node = Node(most, most)

    def reading(cpus):
        return Reading(wait if cpus > bearable else 1, 1000)

    node.run(12_000, reading)
    settling = len(node.changes)
    history = node.run(60_000, reading)

    assert len(node.changes) - settling <= 2 * (3000 // 128 + 1)  # One try in 128 s, and its undoing.
    assert sum(cpus > bearable for cpus in history) < len(history) / 50
    assert min(history) > bearable - -(-most // 20)  # Within one step of all that it could have.
