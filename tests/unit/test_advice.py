"""Histories, the two policies, and the checkpoint."""

import json
import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.recommender import checkpoint
from controllers.recommender.history import DAY, HOUR
from controllers.recommender.policy import Advisor, Policy
from controllers.recommender.replay import Sample, replay
from koord.api.amounts import Amounts
from tests.builders import GI, MI

OURS, ACK = Advisor(), Advisor(Policy.ACK)
START = 20_000 * DAY


def samples(days=3, cpu=lambda _at: 1000, memory=lambda _at: GI, step=300):
    return [Sample(START + at, cpu(at), memory(at)) for at in range(0, int(days * DAY), step)]


def history(given, advisor=OURS):
    return replay(given, advisor.new_history())


def advice(given, advisor=OURS):
    return advisor.advise(history(given, advisor))


def daily(at):
    return 1000 + 500 * math.sin(2 * math.pi * at / DAY)


def test_acks_own_sample_result():
    found = advice(samples(cpu=lambda _: 4000), ACK)

    assert (found.original.millicores, found.target.millicores) == (4124, 4742)


def test_acks_memory_is_the_edge_of_the_peaks_bucket_plus_15_percent():
    edge = 10**7 * (1.05**38 - 1) / 0.05

    assert advice(samples(), ACK).target.bytes == math.ceil(edge * 1.15)


@pytest.mark.parametrize("advisor", [OURS, ACK])
def test_nothing_is_advised_below_the_floors(advisor):
    found = advice(samples(cpu=lambda _: 0, memory=lambda _: 0), advisor)

    assert found.target == Amounts(25, 262_144_000)
    assert found.message.count("raised to the floor") == 2


def test_a_steady_container_gets_a_smaller_margin_than_one_with_the_same_p90_and_spikes():
    steady, spiky = advice(samples()), advice(samples(cpu=lambda at: 1000 if at % HOUR < 900 else 200))

    assert steady.target.millicores == pytest.approx(1070, rel=0.04)
    assert steady.target.bytes == math.ceil(GI * 1.068)
    assert spiky.target.millicores == pytest.approx(1070 * 2.5**0.3, rel=0.05)


@pytest.mark.parametrize("hour", [0, 6, 12, 18])
def test_the_daily_cycle_is_no_trend(hour):
    assert history(samples(3 + hour / 24, daily)).rhythm.trend() == pytest.approx(1, abs=0.001)


@pytest.mark.parametrize(("factor", "change"), [(1.21, 1.1), (2, 1.5**0.5), (0, 0.8**0.5)])
def test_the_last_hours_move_cpu_within_bounds(factor, change):
    usual = advice(samples(7, daily))
    found = advice(samples(7, lambda at: daily(at) * (factor if at >= 7 * DAY - 5 * HOUR else 1)))

    assert found.target.millicores / usual.target.millicores == pytest.approx(change, rel=0.04)
    assert "on the usual" in found.message


@pytest.mark.parametrize(("days", "peak"), [(14, 2 * GI), (14.1, GI)])
def test_a_peak_of_memory_counts_for_a_fortnight(days, peak):
    assert advice(samples(days, memory=lambda at: 2 * GI if at == 0 else GI)).original.bytes == peak


def test_memory_that_grows_gets_room_for_that():
    assert advice(samples(memory=lambda at: (2 + at // DAY) * GI)).target.bytes == math.ceil(4.5 * GI * 1.068)


@pytest.mark.parametrize(("seconds", "is_confident"), [(DAY - 300, False), (DAY, True)])
def test_confidence_takes_a_day_however_many_replicas_there_are(seconds, is_confident):
    replicas = [each for cores in (1, 2, 3) for each in samples(seconds / DAY, lambda _, cores=cores: cores)]

    assert advice(replicas).is_confident == is_confident


def test_a_short_history_has_a_wider_margin():
    assert advice(samples(0.001)).target.bytes / GI == pytest.approx(1.068 * 1.1, rel=0.001)


@pytest.mark.parametrize(
    ("limit", "wanted"),
    [
        (2 * GI, math.ceil(2.4 * GI)),
        (0, math.ceil(1.2 * GI)),
        (GI // 2, math.ceil(GI * 1.068)),
        (99 * GI, math.ceil(4.8 * GI)),
    ],
)
def test_an_oom_kill_raises_memory_once(limit, wanted):
    killed = history(samples())

    assert killed.add_kill(limit, at=killed.last_at)
    assert not killed.add_kill(2 * limit, at=killed.last_at)
    assert OURS.advise(killed).target.bytes == wanted


def test_a_small_container_gets_100_mib_more_after_a_kill_under_either_policy():
    for advisor, margin in ((OURS, 1), (ACK, 1.15)):
        killed = advisor.new_history()
        killed.add_kill(200 * MI, at=START)

        assert 1 <= advisor.advise(killed).target.bytes / (300 * MI * margin) < 1.08
        assert "OOM kill" in advisor.advise(killed).message


@given(st.randoms())
def test_order_and_repeats_change_nothing(chance):
    clean = samples(2, daily, step=HOUR)
    messy = clean + chance.choices(clean, k=30)
    chance.shuffle(messy)

    assert advice(messy) == advice(clean)


@pytest.mark.parametrize("seed", range(5))
def test_gaps_do_not_distort(seed):
    chance, clean = Random(seed), samples(9, daily)
    lost = START + chance.randrange(DAY, 6 * DAY)
    holed = [each for each in clean if not lost <= each.at < lost + 2 * DAY and chance.random() > 0.2]

    assert advice(holed).target.bytes == advice(clean).target.bytes
    assert advice(holed).target.millicores == pytest.approx(advice(clean).target.millicores, rel=0.02)


def test_a_long_gap_costs_no_peak():
    assert advice([*samples(7), Sample(START + 99 * DAY, 1000, MI)]).original.bytes == GI


@pytest.mark.parametrize(("step", "millicores"), [(300, 50), (600, 5000), (HOUR, 50)])
def test_a_burst_of_samples_counts_for_its_time_and_not_for_their_number(step, millicores):
    burst = [Sample(START + DAY + second + 0.5, millicores, GI) for second in range(0, 6 * HOUR, 2)]

    found = advice(samples(7, step=step) + burst)

    assert found.original.millicores == pytest.approx(1000, rel=0.04)
    assert found.seen_seconds == pytest.approx(7 * DAY, rel=0.01)


def test_replicas_that_are_scraped_a_moment_apart_count_alike():
    def scraped(lag):
        pods = enumerate((200, 2000, 2001))
        return [Sample(START + at + lag * n, cpu, GI) for n, cpu in pods for at in range(0, DAY, 60)]

    assert advice(scraped(1)).target == advice(scraped(0)).target


def test_room_for_growth_does_not_vanish_at_midnight():
    before, after = (advice(samples(days, memory=lambda at: GI + at * 1000)).target.bytes for days in (4, 4.01))

    assert after >= before


histories = st.lists(
    st.tuples(st.integers(0, 40 * DAY), st.floats(0, 2e6), st.integers(0, 2**45), st.booleans()),
    min_size=1,
    max_size=40,
)


@given(histories, st.sampled_from([OURS, ACK]))
def test_a_checkpoint_gives_the_same_advice_and_goes_on_in_the_same_way(events, advisor):
    kept = advisor.new_history()
    for at, millicores, size, is_kill in events:
        kept.add_kill(size, at=START + at) if is_kill else kept.add(millicores, size, at=START + at, seconds=1900)
    text = checkpoint.encode({"app": kept}, selector="a=b", imported="abc")
    restored, selector, imported = checkpoint.decode(text, advisor.scale, now=START + 40 * DAY)
    for each in (kept, restored["app"]):
        each.add(500, GI, at=START + 41 * DAY, seconds=60)

    assert (selector, imported) == ("a=b", "abc")
    assert advisor.advise(restored["app"]).target.bytes == advisor.advise(kept).target.bytes
    assert advisor.advise(restored["app"]).target.millicores == pytest.approx(
        advisor.advise(kept).target.millicores, 0.01
    )


VERSION_1 = {
    "version": 1,
    "imported": "abc",
    "containers": {
        "app": {
            "seenSeconds": 172800.0,
            "lastAt": float(START),
            "cpu": {"36": 2880.0},
            "peaks": {"19999": GI, "20000": GI},
            "kills": {"20000": 2 * GI},
            "killedAt": float(START),
            "usual": [1000.0] * 24,
            "hour": [480000, 60000.0, 60.0, 60.0, 2000.0, 2000.0],
        }
    },
}


def test_version_1_opens():
    restored, _, _ = checkpoint.decode(json.dumps(VERSION_1), OURS.scale, now=START)

    assert OURS.advise(restored["app"]).original == Amounts(1010, 2 * GI)
    assert json.loads(checkpoint.encode(restored, selector="", imported="abc")) == VERSION_1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cpu": {"36": -1}}, "containers"),
        ({"cpu": {"9999": 1}}, "containers"),
        ({"usual": [1.0]}, "usual"),
        ({"peaks": {"30000": 1}}, "from the future"),
        ({"hour": [480000, 0, 0, 3000, 0, 0]}, "last hour"),
    ],
)
def test_a_history_that_could_not_have_been_written_is_refused(change, cause):
    text = json.dumps(VERSION_1 | {"containers": {"app": VERSION_1["containers"]["app"] | change}})

    with pytest.raises(ValueError, match=cause):
        checkpoint.decode(text, OURS.scale, now=START)


@pytest.mark.parametrize(
    ("text", "cause"), [("", "truncated"), ('{"version": 2}', "version 2"), ("[" * 10**5, "object"), ("{}", "version")]
)
def test_other_text_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        checkpoint.decode(text, OURS.scale, now=START)
