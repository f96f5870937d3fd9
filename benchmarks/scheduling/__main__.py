"""Pods a second on simulated nodes, through a real API server:

    koordctl sandbox run --nodes 0 --no-addon -- python -m benchmarks.scheduling [--upstream KOORD_SCHEDULER]

A backlog of pods waits for each scheduler in turn. The rate is taken from a tenth of them being bound to the last.

Targets at 1,000 nodes: at least 0.7 times the stock scheduler's rate, and at least Koordinator's.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.scheduling import stage
from benchmarks.scheduling.contenders import Contenders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--upstream", type=Path, help="Koordinator's koord-scheduler")
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 1000, 5000])
    stage.add_flags(parser)
    options = parser.parse_args()
    client, present, is_met = stage.prepare(), 0, True
    with tempfile.TemporaryDirectory() as folder, stage.paused():
        field, pod = (
            Contenders(Path(folder), options.sampling, options.upstream),
            partial(stage.pod, shapes=options.shapes),
        )
        entrants = {"stock": (field.stock, pod), "ours": (field.ours, pod)}
        entrants |= {"upstream": (field.upstream, pod)} if options.upstream else {}
        for size in sorted(options.nodes):
            stage.in_parallel(partial(stage.add_node, client), range(present, present := size))
            middle, told = stage.race(client, entrants, options.pods, options.rounds)
            print(f"{size} nodes, pods a second: {told} - {middle['ours'] / middle['stock']:.2f} of stock", flush=True)
            is_met &= size != 1000 or middle["ours"] >= max(0.7 * middle["stock"], middle.get("upstream", 0))
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
