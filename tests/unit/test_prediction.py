import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api.amounts import ZERO, Amounts
from koord.api.histogram import BYTES, MILLICORES, Histogram
from nodeagent.prediction import checkpoint, models
from nodeagent.prediction.predictor import Predictor
from nodeagent.usage.meter import Latest
from tests.builders import BE, GI, container, pod

HOUR, DAY = 3600, 24 * 3600
WEB = pod(container(requests={"cpu": "4"}), uid="web")
NODE = Amounts(32_000, 100 * GI)


def test_the_scales():
    assert (MILLICORES.last + 1, BYTES.last + 1, MILLICORES.bucket(1000)) == (158, 205, 22)


def test_a_steady_core_is_1035m_at_every_percentile():
    histogram = Histogram(MILLICORES)
    assert histogram.percentile(0.5) == 0

    histogram.add(1000, now=1e9)

    assert {int(histogram.percentile(share)) for share in (0.01, 0.5, 1)} == {1035}


def test_a_sample_weighs_half_after_a_half_life():
    histogram = Histogram(MILLICORES)
    histogram.add(1000, now=0)
    histogram.add(0, now=12 * HOUR)

    assert (histogram.percentile(0.66), int(histogram.percentile(0.67))) == (25, 1035)


@given(st.lists(st.tuples(st.floats(0, 2e6), st.floats(-DAY, 400 * DAY)), min_size=1, max_size=20))
def test_percentiles_rise_and_cover_the_latest_sample_whatever_the_clock_does(samples):
    histogram, now = Histogram(MILLICORES), 1e9
    for value, step in samples:
        histogram.add(value, now=(now := now + step))

    found = [histogram.percentile(share) for share in (0.1, 0.5, 0.95)]

    assert found == sorted(found)
    assert MILLICORES.bucket(value) in histogram.weights
    assert found[-1] <= MILLICORES.start(MILLICORES.bucket(max(each for each, _ in samples)) + 1)


def trained(uses, *, seconds=DAY, system=0):
    found = {}
    for now in range(0, seconds + 1, 600):
        models.train(found, [(each, Amounts(cpu)) for each, cpu in uses], Amounts(system), now=now)
    return found


def cpu_of(found, pods, allocatable=NODE):
    result = models.forecast(found, pods, allocatable, DAY)
    return result.by_pod.millicores, result.by_class.millicores, result.reclaimable.millicores, result.peak.millicores


def test_reclaimable_is_the_lesser_of_the_two_ways():
    """A core is 1035m, and an idle system 25m. With the margin those are 1138m, and 1166m together."""
    assert cpu_of(trained([(WEB, 1000)]), [WEB]) == (2862, 2834, 2834, 1166)


def test_it_never_exceeds_what_the_node_has_left():
    assert cpu_of(trained([(WEB, 1000)]), [WEB], Amounts(2000))[:3] == (862, 834, 834)


def test_a_pod_gives_nothing_on_its_first_day_and_counts_at_its_request():
    assert cpu_of(trained([(WEB, 1000)], seconds=DAY - 600), [WEB]) == (0, 2834, 0, 4000)


@pytest.mark.parametrize(
    "other",
    [
        pod(container(requests={"cpu": "9"}), uid="x", labels=BE),
        pod(container(requests={"cpu": "9"}), uid="x", metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"}),
        pod(container(requests={"cpu": "9"}), uid="x", status={"phase": "Succeeded"}),
    ],
    ids=["batch", "terminating", "finished"],
)
def test_only_live_services_count(other):
    assert cpu_of(trained([(WEB, 1000), (other, 0)]), [WEB, other])[2] == 2834


def test_a_model_with_no_samples_for_half_an_hour_is_dropped():
    found = trained([(WEB, 1000)])

    models.train(found, [], ZERO, now=DAY + 1800)
    assert "web" in found
    models.train(found, [], ZERO, now=DAY + 1801)
    assert "web" not in found


def observe(predictor, now, *, keep=True):
    predictor.observe(Latest(ZERO, ZERO, [(WEB, Amounts(1000))], [], []), [WEB], NODE, now=now, keep=keep)
    return predictor.forecast.reclaimable.millicores


def test_a_restart_costs_at_most_ten_samples_and_a_cleanup_leaves_no_file(tmp_path):
    first = Predictor(tmp_path, 600)
    assert [observe(first, now) for now in range(0, 700, 10)][59:61] == [0, 2834]

    second = Predictor(tmp_path, 600)

    assert observe(second, 710) == 2834
    observe(second, 711, keep=False)
    assert list(tmp_path.iterdir()) == []


HISTOGRAM = {"reference": 0.0, "weights": {"22": 1.5}}
MODEL = {"firstAt": 0.0, "lastAt": 600.0, "cpu": HISTOGRAM, "memory": HISTOGRAM}


def test_the_first_format_opens_and_is_written_back_the_same(tmp_path):
    path, stored = tmp_path / "prediction.json", {"version": 1, "models": {"web": MODEL}}
    path.write_text(json.dumps(stored))

    found, problem = checkpoint.load(path)
    checkpoint.save(path, found)

    assert (found["web"].percentiles().millicores, problem, json.loads(path.read_text())) == (1035, "", stored)


@pytest.mark.parametrize(
    ("text", "reclaimable"),
    [
        ('{"version": 1, "mod', 0),
        (json.dumps({"version": 2, "models": {"web": MODEL}}), 0),
        (json.dumps({"version": 1, "models": {"web": MODEL, "other": MODEL | {"cpu": {"weights": {"1": -1}}}}}), 2834),
    ],
    ids=["cut short", "a later format", "one bad model"],
)
def test_a_damaged_checkpoint_is_kept_aside_and_reported(tmp_path, text, reclaimable):
    (tmp_path / "prediction.json").write_text(text)

    predictor = Predictor(tmp_path, 600)

    assert observe(predictor, 610) == reclaimable
    assert ([each.reason for each in predictor.notices], (tmp_path / "prediction.unreadable").read_text()) == (
        ["CheckpointUnreadable"],
        text,
    )
