"""Nearby memory access under the addon's own manifests. The sandbox needs `--set agent.memoryLocality=true`."""

from pathlib import Path

import pytest

from nodeagent.locality import numa
from tests.builders import EXAMPLES, container, pod_in
from tests.cluster.actions import OURS, apply, cgroup_files, events, features, our_pods, running_pod
from tests.support import eventually, get, kubectl, require, run

pytestmark = pytest.mark.real_nodes

THRESHOLDS = "scheduling.koordinator.sh/usage-thresholds"
CALL = "import sys; from nodeagent.locality import calls; calls.migrate(int(sys.argv[1]), 0, 0)"
DROP_CAPABILITIES = "from ctypes import *; CDLL(None).capset((c_uint32 * 2)(0x20080522, 0), (c_uint32 * 6)())"


def test_the_agent_may_move_another_users_process_and_its_guard_none(namespace):
    require(Path("/sys/devices/system/node/node0").exists(), "a kernel with NUMA")
    apply(pod_in(namespace, container(command=["sleep", "600"]), securityContext={"runAsUser": 1000}))
    pod = running_pod(namespace)
    node = pod["spec"]["nodeName"]
    process = run("on-node", node, "cat", Path(cgroup_files(pod, "app")[0]).with_name("cgroup.procs")).stdout.split()[0]
    (agent,) = our_pods("koordlet", node)

    def inside(name, *command):
        return kubectl("exec", "-n", OURS, agent["metadata"]["name"], "-c", name, "--", *command, check=False)

    interpreter = inside("koordlet", "sh", "-c", "head -1 $(command -v koordlet)").stdout.removeprefix("#!").strip()

    def python(name, *arguments):
        return inside(name, interpreter, "-c", *arguments)

    moved, refused = python("koordlet", CALL, process), python("koordlet-guard", CALL, "0")
    powerless = python("koordlet", f"{DROP_CAPABILITIES}; {CALL}", process)
    seen = python("koordlet", f"print(open('/proc/{process}/cgroup').read())")

    assert moved.returncode == 0, moved.stderr
    assert "PermissionError" in powerless.stderr
    assert "PermissionError" in refused.stderr  # Even for itself, so that is the default seccomp profile.
    assert pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2] in seen.stdout


def test_the_example_reaches_the_agent_and_its_pod_hears_the_result_once():
    example, has_several = EXAMPLES / "manifests/memory-locality.yaml", len(numa.cpus_by_node(Path("/sys"))) > 1
    # A whole CPU is much on a small node.
    kubectl("annotate", "nodes", "--all", "--overwrite", f"{THRESHOLDS}=" + '{"usageThresholds": {"cpu": 0}}')
    kubectl("apply", "-f", example)
    try:
        node = running_pod("default", "--field-selector=metadata.name=cache")["spec"]["nodeName"]
        reason = "MemoryLocalityCompleted" if has_several else "MemoryLocalitySkipped"
        eventually(lambda: events("cache", reason, "default"))
        if not has_several:
            eventually(lambda: "one NUMA node" in features(node).get("MemoryLocality", {}).get("problem", ""))
        settings = get("nodeslo", node)["spec"]["resourceQOSStrategy"]

        (message,) = events("cache", reason, "default")
        assert ("local memory was" if has_several else "one NUMA node") in message
        assert f"nearby memory access: {message}" in " ".join(run("koordctl", "explain", "pod", "cache").stdout.split())
        assert settings["lsrClass"] == {"memoryLocality": {"policy": "bestEffort"}}
    finally:
        kubectl("delete", "-f", example)
        kubectl("annotate", "nodes", "--all", f"{THRESHOLDS}-")
