"""The errand on a tree, with a stand-in for the kubelet. tests/cluster/hardware has the real one."""

import queue
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koord.api.names import DSA_QUEUE
from koordctl.addon.render import render_addon
from nodeagent.cgroups.writer import Writer
from nodeagent.dsa import messages
from nodeagent.dsa.keeper import SCAN_SECONDS, STARTING_SECONDS, QueueKeeper
from nodeagent.dsa.messages import Offer
from nodeagent.dsa.plugin import KUBELET_SOCKET_NAME, PATIENCE_SECONDS, SOCKET_NAME
from nodeagent.facts.host import SHARED_KERNEL
from nodeagent.options import Options, parse_flags
from tests.builders import container, node
from tests.dsa_tree import Chip, DsaTree
from tests.snapshots import resident, snapshot
from tests.support import run

HOLDER = resident("holder", container(limits={DSA_QUEUE: "1"}))


class Kubelet:
    def __init__(self, folder):
        self.folder, self.registrations = folder, queue.Queue()
        for each in folder.iterdir():
            each.unlink()
        register = grpc.unary_unary_rpc_method_handler(lambda request, _: self.registrations.put(request) or b"")
        handler = grpc.method_handlers_generic_handler("v1beta1.Registration", {"Register": register})
        self.server = grpc.server(ThreadPoolExecutor(1), [handler])
        self.server.add_insecure_port(f"unix:{folder / KUBELET_SOCKET_NAME}")
        self.server.start()
        self.channel = grpc.insecure_channel(f"unix:{folder / SOCKET_NAME}", [("grpc.use_local_subchannel_pool", 1)])

    def watch(self):
        return self.channel.unary_stream("/v1beta1.DevicePlugin/ListAndWatch")(b"", timeout=60)

    def allocate(self, request):
        return self.channel.unary_unary("/v1beta1.DevicePlugin/Allocate")(request, timeout=60)

    def stop(self):
        self.channel.close()
        self.server.stop(None).wait()


class Node:
    def __init__(self, folder, sockets):
        self.folder, self.sockets, self.tree = folder, sockets, DsaTree(folder, Chip(numa_node=1, queues=2, engines=1))
        self.kubelet, self.keeper = Kubelet(sockets), None
        self.snapshot, self.is_leaving, self.events = snapshot(), False, []

    def start(self, count, *, owns_kernel=True, dry_run=False, observe_only=False):
        if self.keeper:
            self.keeper.close()
        flags = [f"--dsa-queues={count}", f"--state-dir={self.folder}", f"--device-plugin-dir={self.sockets}"]
        options = Options.of(parse_flags([*flags, "--node-name=node1"]), is_container=False)
        around = SimpleNamespace(
            daemon=SimpleNamespace(events=SimpleNamespace(emit=lambda _, notice: self.events.append(notice.reason))),
            options=replace(options, host=replace(self.tree.host, owns_kernel=owns_kernel)),
            writer=SimpleNamespace(dry_run=dry_run, observe_only=observe_only),
            snapshot=lambda: self.snapshot,
            node=lambda: node({}),
            is_leaving=lambda: self.is_leaving,
        )
        around.writer.acts = Writer.acts.fget(around.writer)
        self.keeper = QueueKeeper(around)
        self.keeper.queues.bus = self.tree
        return self.tick()

    def tick(self, later=0):
        self.keeper.tick(now=time.monotonic() + later)
        (feature,) = self.keeper.features
        return feature


@pytest.fixture
def here(tmp_path):
    with tempfile.TemporaryDirectory() as sockets:  # A socket's path must be short.
        made = Node(tmp_path, Path(sockets))
        yield made
        made.keeper.close()
        made.kubelet.stop()


def asking(name):
    return bytes([10, len(name) + 2, 10, len(name)]) + name.encode()


def test_queues_are_offered_given_and_reported(here):
    feature = here.start(1)

    assert here.kubelet.registrations.get_nowait() == messages.register_request(SOCKET_NAME, DSA_QUEUE)
    assert next(here.kubelet.watch()) == b"\n\x16\n\x05wq0.0\x12\x07Healthy\x1a\x04\n\x02\x08\x01"
    answer = here.kubelet.allocate(asking("wq0.0"))
    assert b"\n\x0e/dev/dsa/wq0.0\x12\x0e/dev/dsa/wq0.0\x1a\x02rw" in answer
    assert b"\n\x0f/dev/char/240:0\x12\x0e/dev/dsa/wq0.0\x1a\x02rw" in answer
    assert (feature.mechanism, feature.problem, here.events) == ("work queues", "", ["DSAQueuesConfigured"])
    assert feature.message == f"offers 1 as {DSA_QUEUE}; dsa0 on NUMA node 1 has 1 of 2 queues enabled by the agent"
    samples = {each.name: each for family in here.keeper.figures.collect() for each in family.samples}
    assert {name.removeprefix("koordlet_dsa_"): each.value for name, each in samples.items()} == {
        "device_info": 1,
        "work_queue_clients": 0,
        "work_queues_offered": 1,
    }


def test_the_queues_of_a_halted_device_turn_unhealthy_and_are_refused(here):
    here.start(1)
    watch = here.kubelet.watch()
    next(watch)
    here.tree.reset("dsa0", "halted")

    assert here.tick(SCAN_SECONDS).problem == "dsa0: it has halted after an error"
    assert b"Unhealthy" in next(watch)
    with pytest.raises(grpc.RpcError, match="is not available"):
        here.kubelet.allocate(asking("wq0.0"))


@pytest.mark.parametrize(("sent", "cause"), [(asking("../kmsg"), "is not available"), (b"\n\x09", "cut short")])
def test_a_bad_request_is_refused(here, sent, cause):
    here.start(1)

    with pytest.raises(grpc.RpcError, match=cause):
        here.kubelet.allocate(sent)


def test_it_registers_once_with_each_kubelet(here):
    here.start(1)
    watch = here.kubelet.watch()
    next(watch)
    here.tick(PATIENCE_SECONDS)
    assert here.kubelet.registrations.qsize() == 1

    here.kubelet.stop()
    here.kubelet = Kubelet(here.sockets)
    here.tick()

    assert here.kubelet.registrations.qsize() == 1
    assert b"wq0.0" in next(here.kubelet.watch())


def test_a_kubelet_that_stays_away_is_reported(here):
    here.kubelet.stop()

    assert here.start(1).problem == ""
    assert "it answers UNAVAILABLE" in here.tick(PATIENCE_SECONDS).problem


def test_a_cleanup_withdraws_the_queues_at_once_and_removes_them_after_the_last_pod(here):
    here.start(2)
    watch = here.kubelet.watch()
    next(watch)
    here.is_leaving, here.snapshot = True, snapshot(HOLDER)

    assert "until no pod" in here.tick().problem
    assert (next(watch), len(here.tree.enabled())) == (b"", 2)
    here.snapshot = snapshot()
    assert (here.tick().problem, here.tree.enabled()) == ("", [])


def test_a_queue_stays_for_a_pod_that_is_about_to_start(here):
    here.start(1)
    here.kubelet.allocate(asking("wq0.0"))
    here.is_leaving = True

    here.tick(-STARTING_SECONDS)
    assert here.tree.enabled() == ["wq0.0"]
    here.tick(STARTING_SECONDS)
    assert here.tree.enabled() == []


@pytest.mark.parametrize(("last", "left"), [(snapshot(), 0), (snapshot(HOLDER), 2), (None, 2)])
def test_a_stop_removes_the_queues_only_if_no_pod_can_have_one(here, last, left):
    here.start(2)
    here.snapshot = last

    here.keeper.finish()
    here.tick(SCAN_SECONDS)

    assert len(here.tree.enabled()) == left
    with pytest.raises(grpc.RpcError, match="is not available"):
        here.kubelet.allocate(asking("wq0.0"))


@pytest.mark.parametrize(
    ("count", "mode", "mechanism", "ending", "problem"),
    [
        (0, {}, "reporting", "is not configured", ""),
        (2, {"dry_run": True}, "work queues (observing)", "would get 2 queues", ""),
        (2, {"observe_only": True}, "work queues (observing)", "would get 2 queues", ""),
        (2, {"owns_kernel": False}, "reporting", "is not configured", SHARED_KERNEL),
    ],
)
def test_an_agent_that_may_not_act_only_reports(here, count, mode, mechanism, ending, problem):
    feature = here.start(count, **mode)

    assert (feature.mechanism, feature.message.endswith(ending), feature.problem) == (mechanism, True, problem)
    assert (here.tree.steps, here.kubelet.registrations.qsize(), list(here.folder.glob("*.json"))) == ([], 0, [])


@pytest.mark.parametrize(("mode", "left"), [("observe_only", 0), ("dry_run", 2)])
def test_observing_puts_back_what_an_earlier_run_set_up_and_a_dry_run_does_not(here, mode, left):
    here.start(2)

    here.start(2, **{mode: True})
    here.keeper.finish()

    assert len(here.tree.enabled()) == left


def test_a_node_that_can_have_no_queues_says_why(here):
    here.tree.configure("wq0.0")
    assert here.start(2).problem == "someone else has configured every device"

    (here.tree.root / "devices").rename(here.folder / "unloaded")

    assert "no DSA device" in here.tick(SCAN_SECONDS).problem
    assert (here.start(0).mechanism, here.tick().problem) == ("off", "")


def test_the_agent_does_not_load_grpc_until_it_has_queues():
    assert run(sys.executable, "-c", "import sys, nodeagent.main; print('grpc' in sys.modules)").stdout == "False\n"


def test_a_device_of_no_known_numa_node_has_no_topology():
    assert messages.list_response([Offer("q", False, -1, ())]) == b"\n\x0e\n\x01q\x12\x09Unhealthy"


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text("wq0.é", max_size=200), max_size=3), max_size=3), st.binary(max_size=12))
def test_requests_are_read_past_unknown_fields_and_rubbish_is_only_ever_refused(containers, rubbish):
    unknown = messages._field(9, 300) + messages._field(20, "later") + b"\x15abcd"
    inner = (b"".join(messages._field(1, name) + unknown for name in each) for each in containers)

    assert messages.parse_allocate_request(b"".join(unknown + messages._field(1, each) for each in inner)) == containers
    try:
        assert isinstance(messages.parse_allocate_request(rubbish), list)
    except ValueError as error:
        assert str(error)


@pytest.mark.parametrize("others", [{}, {"resctrl": True}])
def test_the_addon_mounts_sysfs_and_the_plugin_folder_only_for_queues(others):
    def pod(**agent):
        (found,) = (each for each in render_addon({"agent": agent | others}) if each["kind"] == "DaemonSet")
        return found["spec"]["template"]["spec"]

    plain, offering = pod(), pod(dsaQueues=2)

    added = {each["hostPath"]["path"] for each in offering["volumes"] if each not in plain["volumes"]}
    assert added == {"/sys/bus", "/sys/devices", "/var/lib/kubelet/device-plugins"}
    assert offering["containers"][0]["args"].count("--writable-sys-dir=/host-sys") == 1
    assert offering["containers"][0]["securityContext"] == plain["containers"][0]["securityContext"]
