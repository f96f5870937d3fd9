"""Pods that the kubelet starts while the agent's watch is behind."""

import threading

import pytest

from koord.api.meta import convert
from koord.kube.errors import UnreachableError
from nodeagent.cgroups.discovery import Layout
from nodeagent.facts.pods import LocalPod
from nodeagent.facts.scout import Scout
from tests.builders import raw_pod


def pod(name, phase="Running"):
    return convert(raw_pod(name=name, metadata={"uid": name}, status={"phase": phase}), LocalPod)


class Node:
    def __init__(self):
        self.watched, self.stored, self.lists, self.is_cut_off = [pod("old")], [pod("old")], 0, False
        self.news = threading.Event()
        self.scout = Scout(lambda: list(self.watched), self._list, self.news.set)
        self.has("old", at=1)

    def _list(self):
        self.lists += 1
        if self.is_cut_off:
            raise UnreachableError("no route")
        return self.stored

    def has(self, *cgroups, at=None):
        self.scout.offer(Layout(("kubepods",), {each: f"kubepods/pod{each}" for each in cgroups}))
        return at and self.sees(at)

    def sees(self, at):
        self.scout.look(now=at)
        return [each.name for each in self.scout.pods()]


@pytest.fixture
def node():
    return Node()


def test_a_pod_that_the_watch_has_missed_is_found_by_its_cgroup(node):
    node.stored += [pod("new"), pod("not-started")]

    assert (node.has("old", "new", at=10), node.news.is_set()) == (["old"], False)
    assert (node.sees(10.2), node.news.is_set()) == (["old", "new"], True)
    assert (node.sees(100), node.lists) == (["old", "new"], 1)


def test_a_watch_that_is_only_a_moment_behind_the_kubelet_costs_no_list(node):
    node.has("old", "new", at=10)
    node.watched.append(pod("new"))

    assert (node.sees(10.2), node.lists) == (["old", "new"], 0)


def test_nor_does_a_cgroup_that_outlasts_its_pod(node):
    node.watched.clear()

    assert (node.sees(10), node.sees(20), node.lists) == ([], [], 0)


def test_a_cgroup_that_no_pod_has_is_asked_about_once(node):
    node.has("old", "orphan", at=10)

    assert ([node.sees(each) for each in (11, 20, 100)], node.lists) == ([["old"]] * 3, 1)


@pytest.mark.parametrize("ending", ["the watch has it", "its cgroup goes"])
def test_a_found_pod_is_let_go(node, ending):
    node.stored.append(pod("new"))
    node.has("old", "new", at=10)
    node.sees(11)

    if ending == "the watch has it":
        node.watched.append(pod("new", "Failed"))
        assert [each.status.phase for each in node.scout.pods()] == ["Running", "Failed"]
        node.sees(12)
        node.watched.pop()
    else:
        node.has("old")

    assert node.sees(13) == ["old"]


def test_one_that_is_starting_is_read_again_until_its_containers_are_named(node):
    node.stored = [pod("new", "Pending")]
    node.has("old", "new", at=10)
    node.sees(11)
    node.stored = [pod("new")]

    assert [(node.sees(each), node.lists)[1] for each in (15, 16, 100)] == [1, 2, 2]
    assert node.scout.pods()[-1].status.phase == "Running"


def test_a_list_that_fails_is_tried_again_less_and_less_often(node):
    node.stored.append(pod("new"))
    node.is_cut_off = True
    node.has("old", "new", at=10)
    for tenth in range(100, 700):
        node.sees(tenth / 10)

    assert 7 <= node.lists <= 10
    node.is_cut_off = False
    assert node.sees(100) == ["old", "new"]


def test_its_thread_wakes_for_a_new_cgroup(node):
    stop = threading.Event()
    threading.Thread(target=node.scout.run, args=(stop,), daemon=True).start()
    node.stored.append(pod("new"))

    node.has("old", "new")

    assert node.news.wait(10)
    stop.set()
