"""The descheduler's planner, with no API server:

    python -m benchmarks.descheduling replay TRACE
    python -m benchmarks.descheduling planning

Targets: 80% fewer hot node-hours; 5,000 nodes planned in 5 s, and in at most 12 times what 500 take.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.descheduling import planning, replay
from koordctl.errors import UserError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(dest="part", required=True)
    by_trace, by_size = parts.add_parser("replay"), parts.add_parser("planning")
    by_trace.add_argument("trace", type=Path, help="a CSV, or a gzipped one, with workload,seconds,cpu,memory")
    by_trace.add_argument("--seeds", type=int, default=10, help="how many random placements")
    by_size.add_argument("--nodes", type=int, default=5000)
    by_size.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.part == "replay":
        try:
            sys.exit(not replay.run(options.trace, range(options.seeds)))
        except UserError as error:
            sys.exit(str(error))
    sys.exit(not planning.run(options.nodes, options.rounds))


if __name__ == "__main__":
    main()
