"""koordlet."""

import argparse
import gc
import resource
from functools import partial

from koord.runtime.daemon import Daemon, run
from nodeagent.agent import Agent
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.options import Options, parse_flags


def serve(given: argparse.Namespace, daemon: Daemon) -> None:
    hierarchy = Hierarchy.at(given.cgroup_root_dir)
    writer = Writer(hierarchy, RestoreRecord(given.state_dir), given.dry_run, given.observe_only)
    options = Options.of(given, is_container=hierarchy.is_container)
    agent = Agent(daemon, options, Finder(hierarchy, given.kubepods_dir), writer)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # It keeps some files of each pod open.
    gc.freeze()  # So that no collection walks all that was imported.
    daemon.start()
    if daemon.wait_until_synced():
        agent.start()
        daemon.stop.wait()
        if daemon.drain():
            agent.finish()


def main() -> None:
    given = parse_flags()
    run("koordlet", given, partial(serve, given))


if __name__ == "__main__":
    main()
