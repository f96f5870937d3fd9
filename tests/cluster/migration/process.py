"""koord-descheduler as a process, behind a link that notes its writes and can hold one back."""

import re
import subprocess
import sys
import threading
import time
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

from koord.api.core import Lease
from koord.api.meta import ObjectMeta
from koordctl.sandbox.control_plane import free_port
from tests.cluster.actions import OURS
from tests.cluster.leadership.pair import write_kubeconfig
from tests.cluster.leadership.wire import Wire
from tests.support import eventually

NAME = "koord-descheduler"
_WRITE = re.compile(rb"(?:POST|PUT|PATCH|DELETE) /api\S*(?= HTTP/1.1\r\n)")


class Tap(Wire):
    def __init__(self, target):
        self.noted, self.caught = [], None
        self._picks, self._released = None, threading.Event()
        super().__init__(target)

    def catch(self, picks):
        """The next write whose request line it picks waits, even if its sender dies, until `release`."""
        self._released, self.caught, self._picks = threading.Event(), None, picks

    def release(self):
        self._released.set()

    def close(self):
        self.release()
        super().close()

    def evictions(self):
        """For each request, the pod's name and the time."""
        return [(line.split("/")[-2], at) for line, at in list(self.noted) if line.endswith("/eviction")]

    def admit(self, data):
        if found := _WRITE.match(data):
            self.noted.append((line := found[0].decode(), time.monotonic()))
            if self._picks and self._picks(line):
                released, self._picks, self.caught = self._released, None, line
                released.wait()


class Descheduler:
    def __init__(self, client, folder, port, token):
        self.tap, self.process, self._client = Tap(("127.0.0.1", port)), None, client
        self._log, self._port = folder / "descheduler.log", 0
        self._kubeconfig = write_kubeconfig(
            folder / "kubeconfig", {"server": f"http://127.0.0.1:{self.tap.port}"}, token
        )
        self._log.touch()

    def start(self, *flags):
        self._port = free_port()
        command = [
            *(sys.executable, "-m", "controllers.descheduler.main", f"--kubeconfig={self._kubeconfig}"),
            *(f"--namespace={OURS}", f"--http-address=127.0.0.1:{self._port}", "--lease-seconds=6", *flags),
        ]
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def free_lease(self):
        """It saves the next one the wait."""
        self._client.patch(Lease(metadata=ObjectMeta(name=NAME, namespace=OURS)), {"spec": {"holderIdentity": ""}})

    def close(self):
        if self.process:
            self.kill()
        self.tap.close()
        self.free_lease()
        print(self.log()[-6000:])

    def log(self):
        return self._log.read_text()

    def wait_for(self, text):
        eventually(lambda: text in self.log())

    def fetch(self, path):
        with urlopen(f"http://127.0.0.1:{self._port}{path}", timeout=10) as answer:
            return answer.read().decode()

    def metric(self, name, **labels):
        samples = (each for family in text_string_to_metric_families(self.fetch("/metrics")) for each in family.samples)
        return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())
