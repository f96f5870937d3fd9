"""The webhook sends a pod that names no scheduler to ours if it needs one of our features."""

import pytest

from koord.api import names
from koord.api.core import Namespace
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.client import path_of
from tests.builders import BE, batch, container, pod_in
from tests.cluster.placement.world import OWNER, soon

OURS, DEFAULT = names.SCHEDULER, "default-scheduler"
JOB = container(limits=batch("1k", "1Gi"))


def scheduler_of(world, *containers, **fields):
    pod = pod_in(world.namespace, *containers, **fields)
    return world.post(path_of(Pod.KIND, world.namespace), pod, dryRun="All")["spec"]["schedulerName"]


@pytest.mark.parametrize(
    ("app", "fields", "scheduler"),
    [
        pytest.param(container(), {}, DEFAULT, id="a plain pod stays"),
        pytest.param(container(), {"annotations": {names.RESERVATION_AFFINITY: "{}"}}, OURS, id="our annotation"),
        pytest.param(container(), {"labels": {names.USE_SCHEDULER: "true"}}, OURS, id="the label"),
        pytest.param(JOB, {"labels": BE}, OURS, id="batch resources"),
        pytest.param(JOB, {"labels": BE | {names.USE_SCHEDULER: "false"}}, DEFAULT, id="a pod that opts out stays"),
        pytest.param(JOB, {"labels": BE, "schedulerName": "volcano"}, "volcano", id="another scheduler's pod stays"),
    ],
)
def test_a_pod_is_routed_by_what_it_asks_for(world, app, fields, scheduler):
    assert scheduler_of(world, app, **fields) == scheduler


def test_an_owner_is_routed_for_as_long_as_its_reservation_lasts(world):
    room = world.reserve()
    assert soon(lambda: scheduler_of(world, labels=OWNER) == OURS)
    assert scheduler_of(world, labels={"app": "other"}) == DEFAULT

    world.patch(Reservation, room, {"spec": {"ttl": "1ms"}})

    assert soon(lambda: scheduler_of(world, labels=OWNER) == DEFAULT)


def test_a_namespace_opts_in_as_a_whole_and_a_pod_in_it_can_opt_out(world):
    world.patch(Namespace, world.namespace, {"metadata": {"labels": {names.USE_SCHEDULER: "true"}}})
    try:
        assert soon(lambda: scheduler_of(world) == OURS)
        assert scheduler_of(world, labels={names.USE_SCHEDULER: "false"}) == DEFAULT
    finally:
        world.patch(Namespace, world.namespace, {"metadata": {"labels": {names.USE_SCHEDULER: None}}})
    assert soon(lambda: scheduler_of(world) == DEFAULT)
