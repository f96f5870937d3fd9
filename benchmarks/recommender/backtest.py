"""Advises from days 1 to d of each job and scores that on day d+1, for d from 3 to 9.

    python -m benchmarks.recommender.backtest TRACE

The policy's constants were tuned on the first, third and so on of the jobs, in the order of their names.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from controllers.recommender.history import DAY
from controllers.recommender.policy import Advisor, Policy
from controllers.recommender.replay import Sample, replay
from koordctl.errors import UserError
from koordctl.recommend import trace

Advise = Callable[[list[Sample]], tuple[float, float]]

DAYS = range(3, 10)
FEWER_OVERRUNS = 0.3


class Score(NamedTuple):
    cpu_slack: float
    cpu_over: float  # A share of the samples.
    memory_slack: float
    memory_over: float  # A share of the days.


def _decayed_p90(values: Sequence[tuple[float, float]]) -> float:
    """Of (value, time), with a half-life of a day."""
    latest = max(at for _, at in values)
    weighted = [(value, 2 ** ((at - latest) / DAY)) for value, at in sorted(values)]
    left = 0.9 * sum(weight for _, weight in weighted)
    return next(value for value, weight in weighted if (left := left - weight) <= 0)


def autoscaler(samples: list[Sample]) -> tuple[float, float]:
    """The Vertical Pod Autoscaler's policy, with exact percentiles. Its buckets would add two points of slack."""
    peaks: dict[float, float] = {}
    for each in samples:
        day = each.at // DAY * DAY
        peaks[day] = max(peaks.get(day, 0), each.memory_bytes)
    cpu = _decayed_p90([(each.millicores, each.at) for each in samples])
    return cpu * 1.15, _decayed_p90([(peak, day) for day, peak in peaks.items()]) * 1.15


def ours(policy: Policy) -> Advise:
    def advise(samples: list[Sample]) -> tuple[float, float]:
        advisor = Advisor(policy)
        target = advisor.advise(replay(samples, advisor.new_history())).target
        return target.millicores, target.bytes

    return advise


def scores(samples: list[Sample], advise: Advise) -> list[Score]:
    found, start = [], min(each.at for each in samples)
    for end in (start + days * DAY for days in DAYS):
        if coming := [each for each in samples if end <= each.at < end + DAY]:
            cpu, memory = advise([each for each in samples if each.at < end])
            found.append(
                Score(
                    1 - fmean(min(each.millicores, cpu) for each in coming) / cpu,
                    fmean(each.millicores > cpu for each in coming),
                    1 - fmean(min(each.memory_bytes, memory) for each in coming) / memory,
                    any(each.memory_bytes > memory for each in coming),
                )
            )
    return found


def meets_target(score: Score, baseline: Score) -> bool:
    allowed = (1, 1 - FEWER_OVERRUNS) * 2
    return all(mine <= share * theirs for mine, theirs, share in zip(score, baseline, allowed, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", help="a CSV of workload,seconds,cpu,memory, with ten days of each workload")
    try:
        jobs = trace.read(parser.parse_args().trace)
    except UserError as error:
        sys.exit(str(error))
    policies = {"autoscaler": autoscaler, **{str(each): ours(each) for each in Policy}}
    by_job = {name: [scores(jobs.samples(job), each) for job in jobs.workloads()] for name, each in policies.items()}
    print(f"{'jobs':<10}{'policy':<12}{'CPU slack':>10}{'samples over':>14}{'memory slack':>14}{'days over':>11}")
    for title, chosen in (("all", slice(None)), ("tuned on", slice(0, None, 2)), ("held out", slice(1, None, 2))):
        rows = {name: [score for job in its[chosen] for score in job] for name, its in by_job.items()}
        means = {name: Score(*map(fmean, zip(*its, strict=True))) for name, its in rows.items() if its}
        for name, mean in means.items():
            figures = "".join(f"{each:>{width}.2%}" for each, width in zip(mean, (10, 14, 14, 11), strict=True))
            verdict = f"  target {'met' if meets_target(mean, means['autoscaler']) else 'MISSED'}"
            print(f"{title:<10}{name:<12}{figures}{verdict if name == Policy.BALANCED else ''}")


if __name__ == "__main__":
    main()
