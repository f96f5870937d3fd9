"""nginx under open-loop load beside batch work, on a sandbox's node. It starts the sandbox itself, and needs root.

Each round runs every scenario once, in another order. It exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import rig
from benchmarks.latency import agents, chart, stage
from benchmarks.latency.stage import Run, Stage
from koord.api import names
from koord.api.meta import Json
from koordctl.sandbox.plan import python_module
from nodeagent.cgroups import knobs

RATE = 1000
ALONE, IDLE = "service alone", "cpu.idle"
POLICIES = ("cpuset", "cfsQuota", "adaptive")
# With a limit of all the CPUs, which never throttles. The targets go by the harder case.
ROOMY = ("adaptive, limit not reached", "cpu.idle, limit not reached")
_WARM_UP_SECONDS = 2.5
_STEP_SECONDS = 1.0
_BURST_LIMIT_MILLICORES, _BURST_RATE = 250, 80
_IDLE_SETTINGS = {"clusterStrategy": {"beClass": {"cpuQOS": {"enable": True, "schedIdle": 1}}}}


def suppression(policy: str) -> Json:
    return {"clusterStrategy": {"enable": True, "cpuSuppressPolicy": policy}}


def scenarios(pods: Stage, peer: agents.Upstream | None, seconds: float) -> dict[str, Callable[[int], Run]]:
    def run(batch: str | None, seed: int) -> Run:
        return pods.run(batch, RATE, warm_up=_WARM_UP_SECONDS, seconds=seconds, seed=seed)

    def ours(batch: str | None, mechanisms: set[str], settings: dict[str, Json], seed: int) -> Run:
        agents.ours(mechanisms, **settings)
        return run(batch, seed)

    def theirs(agent: agents.Upstream, policy: str, seed: int) -> Run:
        with agent.in_charge(resource_threshold=suppression(policy)):
            return run("batch", seed)

    return {
        ALONE: partial(ours, None, set(), {}),
        "ordinary pod with a limit": partial(ours, "ordinary", set(), {}),
        "batch pod, limits only": partial(ours, "batch", set(), {}),
        **{f"Koordinator, {each}": partial(theirs, peer, each) for each in POLICIES[:2] if peer},
        **{each: partial(ours, "batch", {each}, {"resource_threshold": suppression(each)}) for each in POLICIES},
        IDLE: partial(ours, "batch", {"cpuIdle"}, {"resource_qos": _IDLE_SETTINGS}),
        ROOMY[0]: partial(ours, "roomy", {"adaptive"}, {"resource_threshold": suppression("adaptive")}),
        ROOMY[1]: partial(ours, "roomy", {"cpuIdle"}, {"resource_qos": _IDLE_SETTINGS}),
    }


def interleaved(cases: dict[str, Callable[[int], Run]], rounds: int) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = {name: [] for name in cases}
    for number in range(rounds):
        for name in random.Random(number).sample(list(cases), len(cases)):
            runs[name].append(cases[name](number))
            print(f"round {number + 1}, {name}: p99 {runs[name][-1].p99_ms:.2f} ms", file=sys.stderr)
    return runs


def give_back_seconds(pods: Stage, seed: int) -> float | None:
    """From a fourfold step in load until the tier has fewer CPUs. None if it had fewer already."""
    agents.ours(set())
    agents.ours({"adaptive"}, resource_threshold=suppression("adaptive"))
    hierarchy, start = rig.node_cgroups(stage.NODE), time.monotonic() + 0.3
    step = start + 5 + random.Random(seed).random()
    everything = knobs.effective_cpus(hierarchy, "kubepods")
    with (
        pods.load([(RATE, step - start), (4 * RATE, _STEP_SECONDS)], start, seed, "nginx", "/small") as load,
        pods.order("batch", workers=stage.BATCH_WORKERS, count_from=start, until=step + _STEP_SECONDS) as work,
    ):
        time.sleep(step - time.monotonic())
        had_all = knobs.effective_cpus(hierarchy, agents.TIER) == everything
        while knobs.effective_cpus(hierarchy, agents.TIER) == everything and time.monotonic() < step + _STEP_SECONDS:
            time.sleep(0.005)
        seconds = time.monotonic() - step
        load.readline(), work.readline()
    return seconds if had_all else None


def bursts(pods: Stage, rounds: int, seconds: float) -> dict[str, list[Run]]:
    agents.ours(set())
    cases: dict[str, Callable[[int], Run]] = {}

    def run(server: str, seed: int) -> Run:
        return pods.run(None, _BURST_RATE, warm_up=1, seconds=seconds, seed=seed, server=server, path="/large")

    for policy in ("none", "cpuBurstOnly", "auto"):
        name = f"burst-{policy.lower()}"
        pods.start_limited_nginx(name, _BURST_LIMIT_MILLICORES, {names.CPU_BURST: json.dumps({"policy": policy})})
        cases[f"CPU Burst {policy}"] = partial(run, name)
    return interleaved(cases, rounds)


def spread(values: Sequence[float], digits: int) -> str:
    return f"{statistics.median(values):.{digits}f} ({min(values):.{digits}f}-{max(values):.{digits}f})"


def table(runs: dict[str, list[Run]]) -> Iterator[str]:
    """Ratios are to the first scenario's median."""
    base = p99(next(iter(runs.values())))
    yield "| | p50, ms | p99, ms | p99 ratio | CPU, % | Batch work, MiB/s |\n|---|---|---|---|---|---|"
    for name, its in runs.items():
        fields = (("p50_ms", 2), ("p99_ms", 2), ("cpu_percent", 0), ("batch_mib_per_second", 0))
        cells = [spread([getattr(each, field) for each in its], digits) for field, digits in fields]
        yield f"| {' | '.join([name, *cells[:2], f'{p99(its) / base:.2f}', *cells[2:]])} |"


def p99(runs: Sequence[Run]) -> float:
    return statistics.median(each.p99_ms for each in runs)


def measure(options: argparse.Namespace) -> Iterator[tuple[str, bool]]:
    """Each target, and whether it is met."""
    pods, scratch = Stage(), Path(os.environ["KOORD_SANDBOX"], "upstream")
    scratch.mkdir()
    if "policies" in options.parts:
        with ExitStack() as stack:
            peer = options.upstream and stack.enter_context(agents.upstream(options.upstream, scratch))
            runs = interleaved(scenarios(pods, peer, options.seconds), options.rounds)
        print(*table(runs), sep="\n", end="\n\n")
        if options.chart:
            options.chart.write_text(chart.draw(runs, (*POLICIES, IDLE, *ROOMY)))
        for title, candidates, most, least_cpu in (("cpu.idle", [IDLE], 1.10, 90), ("best policy", POLICIES, 1.25, 60)):
            busy = [
                each for each in candidates if statistics.median(one.cpu_percent for one in runs[each]) >= least_cpu
            ]
            ratio = min((p99(runs[each]) / p99(runs[ALONE]) for each in busy), default=float("inf"))
            yield f"{title}: p99 {ratio:.2f} times alone at {least_cpu}% CPU or more (target {most})", ratio <= most
    if "step" in options.parts:
        tries = [give_back_seconds(pods, seed) for seed in range(options.rounds)]
        times = [each * 1000 for each in tries if each is not None] or [float("inf")]
        void = f"; {tries.count(None)} of {len(tries)} tries were void, as it had given them back before"
        yield f"adaptive gives CPUs back in {spread(times, 0)} ms (target 200){void}", statistics.median(times) <= 200
    if "burst" in options.parts:
        runs = bursts(pods, min(3, options.rounds), options.seconds)
        print(*table(runs), sep="\n", end="\n\n")
        cut = 100 - 100 * p99(runs["CPU Burst auto"]) / p99(runs["CPU Burst none"])
        yield f"CPU Burst cuts p99 by {cut:.0f}% (target 40)", cut >= 40


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.latency", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=8, help="of each run")
    parser.add_argument("--parts", nargs="+", choices=(parts := ["policies", "step", "burst"]), default=parts)
    parser.add_argument("--upstream", type=lambda text: Path(text).resolve(), help="Koordinator's koordlet")
    parser.add_argument("--chart", type=Path, help="the SVG to write")
    options = parser.parse_args()
    if options.upstream and not os.access(options.upstream, os.X_OK):
        parser.error(f"{options.upstream} is not a program")
    if "KOORD_SANDBOX" not in os.environ:
        stage.fetch_nginx()
        lean = "--set=webhook.replicas=1,manager.replicas=1,scheduler.enabled=false"
        again = [sys.executable, "-m", "benchmarks.latency", *sys.argv[1:]]
        command = [*python_module("koordctl"), "sandbox", "run", "--nodes=1", "--no-vela", lean, "--", *again]
        os.execv(command[0], command)
    rig.require_sandbox(private_network=True)
    verdicts = list(measure(options))
    for text, is_met in verdicts:
        print(f"{'met' if is_met else 'MISSED'}: {text}")
    sys.exit(not all(is_met for _, is_met in verdicts))


if __name__ == "__main__":
    main()
