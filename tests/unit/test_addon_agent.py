from pathlib import Path

import pytest

from koordctl.addon.render import render_addon
from koordctl.errors import UserError
from nodeagent.control.evictor import Manners
from nodeagent.facts.asks import Caps
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.options import Options, parse_flags


def agent_pod(parameters):
    (daemon_set,) = (each for each in render_addon(parameters) if each["kind"] == "DaemonSet")
    return daemon_set["spec"]["template"]["spec"]


@pytest.fixture
def options_of(tmp_path):
    return lambda *arguments: Options.of(parse_flags([*arguments, "--node-name=node1", f"--state-dir={tmp_path}"]))


@pytest.mark.parametrize(
    ("gates", "may_evict"),
    [
        ("", True),
        ("BEMemoryEvict=false,BECPUEvict=false", False),
        ("AllBeta=false", False),
        ("AllBeta=false,AllAlpha=true", True),
        *((f"AllBeta=false,{gate}=true", True) for gate in Gate if gate.endswith("Evict")),
    ],
)
def test_the_agent_may_evict_only_while_an_evictors_gate_is_on(gates, may_evict):
    roles = (each for each in render_addon({"featureGates": gates}) if each["metadata"]["name"].endswith("koordlet"))

    resources = {name for role in roles for rule in role.get("rules", ()) for name in rule["resources"]}

    assert ("pods" in resources, "pods/eviction" in resources) == (True, may_evict)


@pytest.mark.parametrize(
    ("parameters", "added"),
    [
        ({"featureGates": "CoreSched=true"}, ["SYS_PTRACE"]),
        ({"featureGates": "CoreSched=true", "agent": {"hostPID": False}}, None),
        ({"agent": {"killWhenRefused": True}}, ["KILL"]),
    ],
)
def test_a_capability_comes_only_with_its_feature_and_never_to_the_guard(parameters, added):
    agent, guard = (each["securityContext"]["capabilities"] for each in agent_pod(parameters)["containers"])

    assert (agent["drop"], agent.get("add"), guard) == (["ALL"], added, {"drop": ["ALL"]})


def test_the_addons_defaults_are_the_agents(options_of):
    assert options_of(*agent_pod({})["containers"][0]["args"]) == options_of("--host-pid=true")


def test_the_agent_can_do_without_the_nodes_processes(options_of):
    pod = agent_pod({"agent": {"hostPID": False}})

    assert (pod["hostPID"], options_of(*pod["containers"][0]["args"]).host.shares_pids) == (False, False)


@pytest.mark.parametrize(
    ("numbers", "caps"),
    [((1, 100, 1), (0, 100, -1, -1, False)), ((60, 1000, 2**31 - 1), (10_000, 2**31 - 1, 2**31 - 1, 2, True))],
    ids=["least", "most"],
)
def test_every_parameter_reaches_the_agent(options_of, numbers, caps):
    fields = (
        "cpuBurstPercent",
        "cfsQuotaBurstPercent",
        "cfsQuotaBurstPeriodSeconds",
        "groupIdentity",
        "evictionPolicy",
    )
    agent = {
        **dict(
            zip(("adaptiveWaitPercent", "batchPeriodMilliseconds", "memoryEvictGraceSeconds"), numbers, strict=True)
        ),
        **dict.fromkeys(("observeOnly", "hostSysctls", "killWhenRefused"), True),
        "annotationCaps": dict(zip(fields, caps, strict=True)),
    }

    options = options_of(*agent_pod({"agent": agent, "featureGates": "CPUEvict=true"})["containers"][0]["args"])

    assert (options.wait_percent, options.batch_period_microseconds) == (numbers[0], numbers[1] * 1000)
    assert (options.manners, options.caps) == (Manners(numbers[2], True, True), Caps(*caps))
    assert (options.host.sysctls, options.gates) == (Path("/host-sysctls"), ON_BY_DEFAULT | {Gate.CPU_EVICT})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        (name, value)
        for name, values in {
            "adaptiveWaitPercent": (0, 61),
            "batchPeriodMilliseconds": (99, 1001),
            "memoryEvictGraceSeconds": (0, 2**31),
            "annotationCaps.cpuBurstPercent": (-1, 10_001),
            "annotationCaps.cfsQuotaBurstPercent": (99, 2**31),
            "annotationCaps.cfsQuotaBurstPeriodSeconds": (-2, 2**31),
            "annotationCaps.groupIdentity": (-2, 3),
        }.items()
        for value in values
    ],
)
def test_a_value_that_would_stop_the_agent_is_refused_by_name(name, value):
    parent, _, field = name.rpartition(".")

    with pytest.raises(UserError, match=name):
        render_addon({"agent": {parent: {field: value}} if parent else {field: value}})


def test_killing_is_refused_without_the_nodes_processes():
    with pytest.raises(UserError, match=r"agent\.hostPID for agent\.killWhenRefused"):
        render_addon({"agent": {"killWhenRefused": True, "hostPID": False}})
