"""One replica of koord-scheduler, as two processes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from koordctl.sandbox.control_plane import free_port
from tests.cluster.actions import OURS
from tests.cluster.leadership.wire import Wire
from tests.support import eventually

# The scheduler takes its identity from the host's name, and has no flag for it.
_AS_HOST = "import os, socket, sys; socket.sethostname(sys.argv[1]); os.execv(sys.argv[2], sys.argv[2:])"
_SHORT_LEASE = {"leaseDuration": "8s", "renewDeadline": "6s", "retryPeriod": "500ms"}


class Setup(NamedTuple):
    files: dict  # The addon's ConfigMap.
    cluster: dict  # As in a kubeconfig.
    token: str
    plain_port: int  # The API server without TLS.


def write_kubeconfig(path, cluster, token):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": {"token": token}}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "current-context": "it",
    }
    path.write_text(json.dumps(config))
    return str(path)


class Pair:
    def __init__(self, folder, setup, *flags):
        folder.mkdir()
        self.name, self.port, self.wire = folder.name, free_port(), Wire(("127.0.0.1", setup.plain_port))
        self._folder, self._setup, self._flags, self._metrics_port = folder, setup, flags, free_port()
        self.start_extender()
        self._start_scheduler()

    def start_extender(self):
        folder, through_wire = self._folder, {"server": f"http://127.0.0.1:{self.wire.port}"}
        (folder / "extender.json").write_text(self._setup.files["extender.json"])
        command = [
            *(sys.executable, "-m", "scheduler.main", f"--config={folder}/extender.json"),
            f"--kubeconfig={write_kubeconfig(folder / 'extender.kubeconfig', through_wire, self._setup.token)}",
            *(f"--namespace={OURS}", f"--identity={self.name}"),
            *(f"--extender-address=127.0.0.1:{self.port}", f"--http-address=127.0.0.1:{self._metrics_port}"),
        ]
        with (folder / "extender.log").open("w") as log:
            self.extender = subprocess.Popen([*command, *self._flags], stderr=log)

    def _start_scheduler(self):
        folder, config = self._folder, json.loads(self._setup.files["config.json"])
        kubeconfig = write_kubeconfig(folder / "scheduler.kubeconfig", self._setup.cluster, self._setup.token)
        config["clientConnection"] = config.get("clientConnection", {}) | {"kubeconfig": kubeconfig}
        config["leaderElection"] |= _SHORT_LEASE
        config["podMaxBackoffSeconds"] = 2
        for each in config["extenders"]:
            each["urlPrefix"] = f"http://127.0.0.1:{self.port}"
        (folder / "scheduler.json").write_text(json.dumps(config))
        unshare = ["unshare", "--uts", *["--map-root-user"] * (os.geteuid() != 0)]
        program = Path(shutil.which("kubectl")).resolve().with_name("kube-scheduler")
        command = [program, f"--config={folder}/scheduler.json", "--secure-port=0"]
        with (folder / "scheduler.log").open("w") as log:
            self.scheduler = subprocess.Popen(
                [*unshare, sys.executable, "-c", _AS_HOST, self.name, *command], stderr=log
            )

    def log(self, program="extender"):
        return (self._folder / f"{program}.log").read_text()

    def wait_for(self, message):
        eventually(lambda: f'"message": "{message}"' in self.log())

    def metric(self, name, **labels):
        with urlopen(f"http://127.0.0.1:{self._metrics_port}/metrics", timeout=10) as answer:
            families = list(text_string_to_metric_families(answer.read().decode()))
        samples = (each for family in families for each in family.samples if each.name == f"koord_extender_{name}")
        values = [each.value for each in samples if labels.items() <= each.labels.items()]
        assert values, f"there is no {name} yet"
        return sum(values)

    def call(self, verb, body):
        with urlopen(f"http://127.0.0.1:{self.port}/{verb}", json.dumps(body).encode(), timeout=10) as answer:
            return json.load(answer)

    def send_signal(self, number):
        for each in (self.extender, self.scheduler):
            each.send_signal(number)

    def close(self):
        for each in (self.extender, self.scheduler):
            each.kill()
            each.wait()
        self.wire.close()
        print(f"{self.name}'s extender:\n{self.log()[-4000:]}")
