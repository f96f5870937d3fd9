"""Who may write, and what becomes of the Lease. The cluster tests have the contest between replicas."""

import json
import threading
from argparse import Namespace
from types import SimpleNamespace

import pytest

from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koord.runtime.leader import Candidate


class OneLease:
    def __init__(self):
        self.stored = None

    def request(self, method, _path, *, body, **_):
        if method != "GET":
            self.stored = body
        if self.stored is None:
            raise NotFoundError(404, "no Lease")
        return json.dumps(self.stored).encode()


def lead_and_stop(*, dry_run=False, drains=True):
    """Whether it could write before and after its election, and the Lease that it leaves."""
    server, stop = OneLease(), threading.Event()
    daemon = SimpleNamespace(client=Client(server), stop=stop, drain=lambda: drains)
    candidate = Candidate(daemon, Namespace(dry_run=dry_run, namespace="ours", lease_seconds=3600), "lease")
    may_write = [candidate.writer.may_write()]

    def on_elected():
        may_write.append(candidate.writer.may_write())
        stop.set()

    candidate.run(on_elected)
    return may_write, server.stored


@pytest.mark.parametrize("drains", [True, False])
def test_only_a_leader_writes_and_it_lets_go_only_once_its_work_has_stopped(drains):
    may_write, lease = lead_and_stop(drains=drains)

    assert may_write == [False, True]
    assert (lease["spec"]["holderIdentity"] == "") is drains


def test_a_dry_run_leads_without_a_lease():
    assert lead_and_stop(dry_run=True) == ([True, True], None)
