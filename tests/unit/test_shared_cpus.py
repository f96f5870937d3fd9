import json

import pytest

from koord.api import names
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.strategies import shared_cpus
from tests.snapshots import guaranteed, node_facts, snapshot

PROXY = {"name": "proxy", "qos": "LS"}


def decide(*applications, pods=(), reserved="0-1", **fields):
    facts = node_facts(8, annotations={"node.koordinator.sh/reservation": json.dumps({"reservedCPUs": reserved})})
    return shared_cpus.decide(snapshot(*pods, slo={"hostApplications": applications}, cpus=8, facts=facts, **fields))


def at(base, path):
    return PROXY | {"cgroupPath": {"base": base, "relativePath": path}}


@pytest.mark.parametrize("version", [1, 2])
def test_an_ls_application_runs_on_the_cpus_that_are_neither_reserved_nor_pinned(version):
    db = guaranteed(qos="LSR", annotations={names.RESOURCE_STATUS: json.dumps({"cpuset": "6-7"})})

    decision = decide(PROXY, pods=[db], version=version)

    assert decision.wishes == [
        Wish("host-latency-sensitive/proxy", Knob.CPUS, frozenset({2, 3, 4, 5}), "HostApplications", deep=version == 1)
    ]
    assert decision.feature.message == "proxy; those of class LS run on CPUs 2-5"


@pytest.mark.parametrize(
    ("application", "fields"),
    [
        pytest.param(PROXY | {"qos": "LSR"}, {}, id="of another class"),
        pytest.param(PROXY, {"reserved": ""}, id="when every CPU is shared"),
        pytest.param(PROXY, {"reserved": "0-7"}, id="when none is"),
        pytest.param(PROXY, {"gates": ()}, id="when the gate is off"),
        pytest.param(at("KubepodsBesteffort", "proxy"), {}, id="in the BestEffort tier"),
        pytest.param(at("Kubepods", "besteffort/proxy"), {}, id="in that tier by another base"),
        pytest.param(at("CgroupRoot", "kubepods"), {}, id="above that tier"),
    ],
)
def test_an_application_is_only_measured(application, fields):
    decision = decide(application, **fields)

    assert (decision.wishes, decision.feature.mechanism) == ([], "measuring")


def test_a_path_that_leaves_the_root_is_reported_and_changes_nothing():
    decision = decide(at("CgroupRoot", "../proxy"))

    assert decision.wishes == []
    assert "is not a directory below its base" in decision.feature.problem
