import threading
from contextlib import contextmanager

from koord.kube.backoff import LONGEST_SECONDS, backoff_seconds
from koord.kube.queue import Requeue, WorkQueue
from tests.support import eventually


@contextmanager
def working(queue, reconcile, workers=1):
    stop = threading.Event()
    threads = [threading.Thread(target=queue.work, args=(reconcile, stop)) for _ in range(workers)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def test_a_key_is_held_once_at_its_earliest_time():
    queue, seen = WorkQueue("test"), []
    queue.add("later", after_seconds=3600)
    for after_seconds in (3600, 0, 0, 3600):
        queue.add("a", after_seconds=after_seconds)
    queue.add("b")

    with working(queue, seen.append):
        eventually(lambda: "b" in seen)

    assert seen == ["a", "b"]


def test_a_key_added_while_it_is_handled_waits_its_turn():
    queue, log, release = WorkQueue("test"), [], threading.Event()

    def reconcile(key):
        log.append(key)
        if key == "slow":
            release.wait()

    with working(queue, reconcile, workers=3):
        queue.add("slow")
        eventually(lambda: log == ["slow"])
        queue.add("slow")
        queue.add("other")
        eventually(lambda: log == ["slow", "other"])
        release.set()
        eventually(lambda: log == ["slow", "other", "slow"])


def test_a_failure_is_retried_and_stops_no_other_key():
    queue, log = WorkQueue("test"), []

    def reconcile(key):
        log.append(key)
        if log == ["bad"]:
            raise KeyError("a bug")
        return Requeue(0.01) if key == "bad" and log.count(key) == 2 else None

    queue.add("bad")
    queue.add("good")
    with working(queue, reconcile):
        eventually(lambda: log == ["bad", "good", "bad", "bad"])


def test_backoff_grows_to_a_limit():
    assert backoff_seconds(1) < backoff_seconds(3) < backoff_seconds(10_000) <= LONGEST_SECONDS
