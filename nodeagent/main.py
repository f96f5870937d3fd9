"""koordlet's command line."""

import argparse
import os
from functools import partial
from pathlib import Path, PurePosixPath

from koord.api.times import parse_duration
from koord.runtime import flags
from koord.runtime.daemon import Daemon, run
from nodeagent.agent import Agent
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer

FEATURE_GATES = {"BatchResource": True}


def below_root(text: str) -> str:
    if ".." in PurePosixPath(text).parts or not text.strip("/"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a directory below the cgroup root")
    return str(PurePosixPath(text.strip("/")))


def duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def parse_flags() -> argparse.Namespace:
    parser = flags.parser("koordlet", "Measures this node, and enforces batch pods' limits.", http_port=9316)
    parser.add_argument("--node-name", default=os.environ.get("NODE_NAME"), help="this node ($NODE_NAME)")
    parser.add_argument("--cgroup-root-dir", type=Path, default="/sys/fs/cgroup", help="the node's cgroups")
    parser.add_argument("--proc-root-dir", type=Path, default="/proc", help="has stat and meminfo")
    parser.add_argument("--sys-root-dir", type=Path, default="/sys", help="says what kind of CPU this is")
    parser.add_argument(
        "--prediction-cold-start-duration",
        type=duration,
        default="24h",
        help="how long to watch a service before what it never uses counts as reclaimable",
    )
    parser.add_argument("--kubepods-dir", type=below_root, help="the kubelet's cgroup, if a search misses it")
    parser.add_argument(
        "--state-dir", type=Path, default="/run/koordinator", help="has the restore record and the checkpoint"
    )
    parser.add_argument("--dry-run", action="store_true", help="log each cgroup write, and change nothing")
    flags.add_feature_gates(parser, FEATURE_GATES)
    options = parser.parse_args()
    if not options.node_name:
        parser.error("give --node-name, or set NODE_NAME")
    if not options.dry_run and not os.access(options.state_dir, os.W_OK):
        parser.error(f"--state-dir {options.state_dir} is not a writable folder")
    return options


def serve(options: argparse.Namespace, daemon: Daemon) -> None:
    hierarchy = Hierarchy.at(options.cgroup_root_dir)
    writer = Writer(hierarchy, RestoreRecord(options.state_dir), options.dry_run)
    agent = Agent(daemon, options, Finder(hierarchy, options.kubepods_dir), writer)
    daemon.start()
    if daemon.wait_until_synced():
        agent.start()
        daemon.stop.wait()
        if daemon.drain():
            agent.finish()


def main() -> None:
    options = parse_flags()
    run("koordlet", options, partial(serve, options))


if __name__ == "__main__":
    main()
