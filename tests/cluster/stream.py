"""Pods created without pause, while something happens to the webhook."""

import threading
import uuid
from contextlib import contextmanager

from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.transport import Transport
from tests.builders import BE, pod_in
from tests.support import eventually


@contextmanager
def creating_pods(namespace, labels=None, *, threads=1):
    """On leaving, it checks that none failed, and that each was made BE."""
    client, stop, faults, names = Client(Transport(agent="tests")), threading.Event(), [], []

    def create():
        while not stop.is_set():
            names.append(name := f"stream-{uuid.uuid4().hex}")
            body = pod_in(namespace, name=name, labels=labels, schedulingGates=[{"name": "test"}])
            try:
                pod = client.create(Pod, body)
                client.delete(pod)
                if not BE.items() <= pod.metadata.labels.items():
                    faults.append(f"{pod.name} was not changed")
            except Exception as error:
                faults.append(str(error))

    workers = [threading.Thread(target=create) for _ in range(threads)]
    for worker in workers:
        worker.start()

    def let_some_through():
        enough = len(names) + 50
        eventually(lambda: len(names) > enough)

    try:
        let_some_through()
        yield
        let_some_through()
    finally:
        stop.set()
        for worker in workers:
            worker.join()
    print(f"{len(names)} pods were created meanwhile")
    assert faults == []
