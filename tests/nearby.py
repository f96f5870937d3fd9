"""The errand for nearby memory, with the agent's own Options and Recorder but no API server."""

import json
from types import SimpleNamespace

from koord.api import names
from koord.kube.events import Recorder
from nodeagent.errands import Surroundings
from nodeagent.options import Options, parse_flags


class Heard(Recorder):
    def __init__(self):
        super().__init__(None, "koordlet")
        self.notices = []

    def emit(self, about, notice):
        self.notices.append(notice)

    def take(self):
        taken, self.notices = self.notices, []
        return taken


def asking(policy="bestEffort", **fields):
    return {names.MEMORY_LOCALITY: json.dumps({"policy": policy, **fields})}


def surroundings(events, writer, state, *flags, snapshot, slo=lambda: None, is_leaving=lambda: False):
    given = parse_flags(["--node-name=node1", f"--state-dir={state}", "--host-pid", "--memory-locality", *flags])
    options = Options.of(given, is_container=False)
    return Surroundings(SimpleNamespace(events=events), options, writer, snapshot, lambda: None, slo, is_leaving)
