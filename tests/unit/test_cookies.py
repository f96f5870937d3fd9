import errno
import itertools
import os
import threading

import pytest

from nodeagent.cgroups.core_sched import CREATE, GET, SHARE_FROM, SHARE_TO, THREAD, THREAD_GROUP
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.control.cookies import FILE_NAME, Cookies
from nodeagent.strategies.cpu_qos import Group
from tests.snapshots import batch_pod, service, write_files

WEB, SHOP, JOB = service("web"), service("shop"), batch_pod()
SERVICES, BATCH = Group("", expels=True), Group("", expels=False)
GROUPS = {WEB: SERVICES, SHOP: SERVICES, JOB: BATCH}


class Kernel:
    """The rules of prctl(PR_SCHED_CORE). Each process has two threads, and a new thread has its maker's cookie."""

    def __init__(self, root):
        self.root, self.protected, self.writes = root, set(), 0
        self.threads = {os.getpid(): [0, 0]}  # Their cookies, by process.
        self._pods, self._numbers, self._caller = {}, itertools.count(5_000_000), threading.local()

    def run(self, pod, process=None):
        process = process or next(self._numbers)
        self.threads[process] = [0, 0]
        self._pods.setdefault(pod, []).append(process)
        write_files(self.root, {f"{pod.containers['app']}/cgroup.procs": "\n".join(map(str, self._pods[pod]))})
        return process

    def cookies(self, *pods):
        return {each for pod in pods for process in self._pods[pod] for each in self.threads.get(process, ())}

    def protect(self, pod):
        self.protected.update(self._pods[pod])

    def __call__(self, command, task, scope):
        own = vars(self._caller).setdefault("cookie", self.threads[os.getpid()][:1])
        if command in (GET, SHARE_FROM) and scope != THREAD:
            raise OSError(errno.EINVAL, "Invalid argument")
        if task and task not in self.threads:
            raise OSError(errno.ESRCH, "No such process")
        if task in self.protected:
            raise OSError(errno.EPERM, "Operation not permitted")
        target = self.threads[task] if task else own
        if command == GET:
            return target[0]
        assert threading.current_thread() is not threading.main_thread(), "a lasting thread must not hold a cookie"
        self.writes += 1
        if command == SHARE_FROM:
            own[0] = target[0]
        else:
            cookie = {CREATE: next(self._numbers), SHARE_TO: own[0]}[command]
            count = len(target) if scope == THREAD_GROUP else 1
            target[:count] = [cookie] * count
        return 0


@pytest.fixture
def kernel(tmp_path):
    kernel = Kernel(tmp_path)
    for pod in (WEB, WEB, SHOP, JOB):
        kernel.run(pod)
    return kernel


@pytest.fixture
def start(kernel, tmp_path):
    return lambda folder=tmp_path: Cookies(Hierarchy(tmp_path, 2), folder, kernel)


def assert_grouped(kernel, *groups):
    """Every thread of each group has one cookie, which no other group has."""
    found = [kernel.cookies(*each) for each in groups]
    assert [len(each) for each in found] == [1] * len(groups)
    assert len(set().union(*found) - {0}) == len(groups)


def test_each_group_gets_one_cookie_of_its_own(kernel, start):
    cookies = start()

    cookies.apply(GROUPS, now=0)

    assert_grouped(kernel, [WEB, SHOP], [JOB])
    assert {cookies.in_force[BATCH]} == kernel.cookies(JOB)


def test_a_process_that_enters_later_joins_within_five_seconds(kernel, start):
    cookies = start()
    cookies.apply(GROUPS, now=0)
    before = kernel.cookies(WEB)
    kernel.run(SHOP)

    cookies.apply(GROUPS, now=5)

    assert kernel.cookies(WEB, SHOP) == before


def test_after_a_restart_the_cookies_are_found_and_not_written(kernel, start):
    first, second = start(), start()
    first.apply(GROUPS, now=0)
    writes = kernel.writes

    second.apply(GROUPS, now=0)

    assert (second.in_force, kernel.writes) == (first.in_force, writes)


@pytest.mark.parametrize("mover", [WEB, SHOP])
@pytest.mark.parametrize("group", [BATCH, Group("new", expels=True)])
def test_a_pod_that_changes_group_shares_nothing_with_the_old_one(kernel, start, mover, group):
    cookies, stayer = start(), SHOP if mover is WEB else WEB
    cookies.apply(GROUPS, now=0)

    cookies.apply(GROUPS | {mover: group}, now=1)

    assert_grouped(kernel, [stayer], *([[mover, JOB]] if group == BATCH else [[mover], [JOB]]))


def test_switching_off_takes_every_cookie_back_even_after_a_restart(kernel, start, tmp_path):
    start().apply(GROUPS, now=0)

    start().apply({}, now=0)

    assert kernel.cookies(*GROUPS) == {0}
    assert not (tmp_path / FILE_NAME).exists()


def test_cookies_can_be_taken_back_although_the_agents_own_pod_is_in_a_group(kernel, start):
    cookies = start()
    kernel.run(SHOP, os.getpid())
    cookies.apply(GROUPS, now=0)

    cookies.apply({}, now=1)

    assert kernel.cookies(*GROUPS) == {0}


def test_a_pod_that_refuses_affects_no_other(kernel, start):
    cookies = start()
    kernel.protect(WEB)

    cookies.apply(GROUPS, now=0)

    assert_grouped(kernel, [SHOP], [JOB])
    assert cookies.failures == {WEB.directory: "Operation not permitted"}


def test_a_cookie_that_could_not_be_taken_back_is_tried_again(kernel, start):
    cookies = start()
    cookies.apply(GROUPS, now=0)
    kernel.protect(WEB)
    cookies.apply({}, now=1)
    kernel.protected.clear()

    cookies.apply({}, now=6)

    assert (kernel.cookies(*GROUPS), cookies.failures) == ({0}, {})


def test_a_process_that_has_ended_is_no_failure(kernel, start):
    cookies = start()
    del kernel.threads[kernel.run(WEB)]

    cookies.apply(GROUPS, now=0)

    assert cookies.failures == {}


def test_without_a_record_no_cookie_is_set_and_the_failure_ends_with_the_wish(kernel, start, tmp_path):
    cookies = start(tmp_path / "missing")

    cookies.apply(GROUPS, now=0)
    assert (kernel.writes, len(cookies.failures)) == (0, 3)

    cookies.apply({}, now=1)
    assert cookies.failures == {}
