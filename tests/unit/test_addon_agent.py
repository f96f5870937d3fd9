from pathlib import Path

import pytest

from koordctl.addon.render import render_addon
from koordctl.errors import UserError
from nodeagent.control.evictor import Manners
from nodeagent.facts.asks import Caps
from nodeagent.gates import FEATURE_GATES, ON_BY_DEFAULT, Gate
from nodeagent.options import Options, parse_flags


def agent_pod(parameters):
    (daemon_set,) = (each for each in render_addon(parameters) if each["kind"] == "DaemonSet")
    return daemon_set["spec"]["template"]["spec"]


@pytest.fixture
def options_of(tmp_path):
    def of(*arguments):
        flags = parse_flags([*arguments, "--node-name=node1", f"--state-dir={tmp_path}"])
        return Options.of(flags, is_container=False)

    return of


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
    [
        ((1, 100, 1, 1), (0, 100, -1, -1, False, 0, 0)),
        ((60, 1000, 2**31 - 1, 2048), (10_000, 2**31 - 1, 2**31 - 1, 2, True, 100, 2**31 - 1)),
    ],
    ids=["least", "most"],
)
def test_every_parameter_reaches_the_agent(options_of, numbers, caps):
    fields = (
        "cpuBurstPercent",
        "cfsQuotaBurstPercent",
        "cfsQuotaBurstPeriodSeconds",
        "groupIdentity",
        "evictionPolicy",
        "memoryProtectionPercent",
        "leastDiskBytesPerSecond",
    )
    own = ("adaptiveWaitPercent", "batchPeriodMilliseconds", "memoryEvictGraceSeconds", "amdFullBandwidth")
    agent = {
        **dict(zip(own, numbers, strict=True)),
        **dict.fromkeys(("observeOnly", "hostSysctls", "killWhenRefused"), True),
        "annotationCaps": dict(zip(fields, caps, strict=True)),
    }

    options = options_of(*agent_pod({"agent": agent, "featureGates": "CPUEvict=true"})["containers"][0]["args"])

    assert (options.wait_percent, options.batch_period_microseconds) == (numbers[0], numbers[1] * 1000)
    assert (options.manners, options.caps) == (Manners(numbers[2], True, True), Caps(*caps))
    assert (options.host.sysctls, options.gates) == (Path("/host-sysctls"), ON_BY_DEFAULT | {Gate.CPU_EVICT})
    assert (options.host.writable_sys, options.host.amd_full_bandwidth) == (Path("/host-sys"), numbers[3])


@pytest.mark.parametrize(
    ("parameters", "is_on"),
    [({}, False), ({"featureGates": "AllAlpha=true,AllBeta=true"}, False), ({"liveChanges": True}, True)],
)
def test_only_its_own_parameter_brings_live_changes_and_the_right_to_read_them(options_of, parameters, is_on):
    objects = render_addon(parameters)
    roles = (each for each in objects if each["metadata"]["name"].endswith("koordlet"))
    (manager,) = (each for each in objects if each["kind"] == "Deployment" and "manager" in each["metadata"]["name"])

    verbs = [rule["verbs"] for role in roles for rule in role.get("rules", ()) if "cgroups" in rule["resources"]]

    assert verbs == [["list", "watch"]] * is_on
    assert (Gate.LIVE in options_of(*agent_pod(parameters)["containers"][0]["args"]).gates) == is_on
    assert f"--live-changes={str(is_on).lower()}" in manager["spec"]["template"]["spec"]["containers"][0]["args"]


def test_every_gate_reaches_the_agent(options_of):
    flipped = ",".join(f"{gate}={str(not is_on).lower()}" for gate, is_on in FEATURE_GATES.items())

    options = options_of(*agent_pod({"featureGates": flipped})["containers"][0]["args"])

    assert options.gates == set(Gate) - ON_BY_DEFAULT - {Gate.LIVE}


@pytest.mark.parametrize(
    ("agent", "added"),
    [
        ({"resctrl": True}, {"/host-sys/fs": "/sys/fs"}),
        ({"hostSysctls": True}, {"/host-sysctls": "/proc/sys", "/host-sys/kernel": "/sys/kernel"}),
    ],
)
def test_a_writable_part_of_the_kernel_is_mounted_only_for_its_feature(options_of, agent, added):
    plain, pod = agent_pod({}), agent_pod({"agent": agent})
    sources = {each["name"]: each["hostPath"]["path"] for each in pod["volumes"] if each not in plain["volumes"]}

    mounts = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] in sources]

    assert {each["mountPath"]: sources[each["name"]] for each in mounts} == added
    assert options_of(*pod["containers"][0]["args"]).host.writable_sys == Path("/host-sys")
    assert pod["containers"][1] == plain["containers"][1]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"agent": {"resctrl": True, "hostPID": False}}, "agent.hostPID for agent.resctrl"),
        ({"liveChanges": True, "agent": {"enabled": False}}, "agent.enabled for liveChanges"),
        ({"featureGates": "LiveChanges=true"}, "featureGates"),
    ],
)
def test_a_feature_that_could_not_work_is_refused(parameters, cause):
    with pytest.raises(UserError, match=cause):
        render_addon(parameters)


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
            "annotationCaps.memoryProtectionPercent": (-1, 101),
            "annotationCaps.leastDiskBytesPerSecond": (-1, 2**31),
            "amdFullBandwidth": (0, 2049),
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
