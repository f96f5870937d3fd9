"""The client, the informer and the elector, against the real API server."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import pytest

from koord.api.core import ConfigMap, Lease
from koord.api.meta import Kind, Object
from koord.api.profile import ClusterColocationProfile
from koord.kube import client as client_module
from koord.kube import errors
from koord.kube.client import Client
from koord.kube.informer import Informer
from koord.kube.lease import Elector, LeadershipLostError
from koord.kube.transport import Transport
from tests.builders import raw_profile
from tests.support import eventually, kubectl


class Numbered(Object, frozen=True, kw_only=True):
    """A ConfigMap whose values can only be 1 or 2, so that others make it unreadable."""

    KIND = ConfigMap.KIND
    data: dict[str, Literal["1", "2"]] = {}


class Nowhere(Object, frozen=True, kw_only=True):
    KIND = Kind("example.com/v1", "Nowhere", "nowheres", namespaced=False)


class Flaky(Transport):
    """The real transport, behind a link that a test can cut."""

    def __init__(self):
        super().__init__(agent="tests")
        self.hang = threading.Event()
        self.requests = 0

    def request(self, *arguments, **options):
        self.requests += 1
        while self.hang.is_set():
            time.sleep(0.05)
        return super().request(*arguments, **options)


@contextmanager
def in_background(task):
    stop = threading.Event()
    threading.Thread(target=task, args=(stop,), daemon=True).start()
    try:
        yield stop
    finally:
        stop.set()


def create(client, namespace, name, value="1"):
    return client.create(ConfigMap, {"metadata": {"name": name, "namespace": namespace}, "data": {"n": value}})


OWN_MAPS = "metadata.name!=kube-root-ca.crt"


def test_a_list_comes_in_pages_and_one_bad_object_spoils_nothing(client, namespace, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    for name, value in zip("abcde", "11x11", strict=True):
        create(client, namespace, name, value)

    listing = client.list_all(Numbered, namespace, fields=OWN_MAPS)

    assert ([each.name for each in listing.items], listing.unreadable_keys) == (list("abde"), [f"{namespace}/c"])


def test_an_informer_follows_changes_and_keeps_the_last_readable_value(client, namespace):
    first = create(client, namespace, "a")
    informer = Informer(client, Numbered, namespace=namespace, fields=OWN_MAPS, index=lambda each: each.data["n"])
    seen = []
    informer.subscribe(lambda old, new: seen.append(tuple(each and each.data["n"] for each in (old, new))))

    with in_background(informer.run):
        assert informer.synced.wait(30)
        for value in ("2", "unreadable"):
            client.patch(first, {"data": {"n": value}})
        create(client, namespace, "b")
        eventually(lambda: informer.get(f"{namespace}/b"))
        assert [[each.name for each in informer.indexed(value)] for value in "12"] == [["b"], ["a"]]
        client.delete(first)
        eventually(lambda: len(seen) == 4)

    assert seen == [(None, "1"), ("1", "2"), (None, "1"), ("2", None)]


def test_an_object_nested_too_deeply_for_python_is_skipped(client):
    text = json.dumps(raw_profile("deep", selector={"matchLabels": {"no": "pod"}}, patch={"a": "DEEP"}))
    watcher, lister = (Informer(client, ClusterColocationProfile) for _ in range(2))
    try:
        with in_background(watcher.run):
            assert watcher.synced.wait(30)
            kubectl("create", "--validate=false", "-f", "-", feed=text.replace('"DEEP"', "[" * 3000 + "]" * 3000))
            kubectl("create", "-f", "-", feed=text.replace("deep", "later"))
            with in_background(lister.run):
                eventually(lambda: watcher.get("later") and lister.get("later"))
    finally:
        kubectl("delete", "clustercolocationprofile", "deep", "later", "--ignore-not-found")

    assert (watcher.get("deep"), lister.get("deep")) == (None, None)


def test_a_version_that_is_too_old_ends_a_watch_with_gone(client):
    with pytest.raises(errors.GoneError):
        list(client.watch(Lease, since="1", seconds=5))


def test_an_informer_backs_off_from_errors():
    transport = Flaky()
    informer = Informer(Client(transport), Nowhere)

    with in_background(informer.run):
        time.sleep(2)

    assert not informer.synced.is_set()
    assert 1 <= transport.requests <= 5


def test_stale_writes_are_refused(client, namespace):
    old = create(client, namespace, "a")
    client.delete(old)
    create(client, namespace, "a")

    with pytest.raises(errors.ConflictError):
        client.patch(old, {"metadata": {"resourceVersion": old.metadata.resource_version}, "data": {"n": "2"}})
    with pytest.raises(errors.ConflictError):
        client.delete(old)
    replace(client, dry_run=True).delete(client.get(ConfigMap, "a", namespace))
    assert client.get(ConfigMap, "a", namespace).data == {"n": "1"}


def test_a_leader_whose_requests_hang_stops_before_another_starts(client, namespace):
    log, link = [], Flaky()

    def campaign(name, own_client):
        def task(stop):
            try:
                Elector(own_client, namespace, "lease", name, 3).run(stop, lambda: log.append(f"{name} leads"))
            except LeadershipLostError:
                log.append(f"{name} stops")

        return in_background(task)

    with campaign("a", Client(link)):
        eventually(lambda: log)
        with campaign("b", client):
            time.sleep(4)
            assert log == ["a leads"]
            link.hang.set()
            eventually(lambda: len(log) == 3)
    link.hang.clear()

    assert log == ["a leads", "a stops", "b leads"]


def test_a_released_lease_is_free_at_once(client, namespace):
    leaders = []
    for name in "ab":
        elector, stop = Elector(client, namespace, "lease", name, 3600), threading.Event()
        watchdog = threading.Timer(30, stop.set)
        watchdog.start()
        elector.run(stop, lambda name=name, stop=stop: (leaders.append(name), stop.set()))
        watchdog.cancel()
        elector.release()

    assert leaders == ["a", "b"]
