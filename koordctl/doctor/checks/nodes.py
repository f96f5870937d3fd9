"""Whether the nodes suit the agent, by what their kubelets say."""

from collections import Counter
from collections.abc import Iterator

from controllers.overcommit.publication import published
from koordctl.doctor.checks.cluster import release
from koordctl.doctor.facts import Facts, is_component, otherwise
from koordctl.doctor.findings import Finding, failure, kubectl, note, warning

_RUNTIMES = ("containerd", "cri-o", "docker")
_SINCE = {(5, 14): "banked CPU Burst, core scheduling", (5, 15): "cpu.idle", (5, 19): "background reclaim of memory"}


def nodes(facts: Facts) -> Iterator[Finding]:
    if not any(each.system == "linux" and each.is_ready for each in facts.nodes()):
        cause = "no Linux node is ready, and every component needs one"
        yield failure("NoLinuxNode", cause, "Add one, or mend those there are", kubectl("get", "nodes", "-o=wide"))
    for node in facts.nodes():
        if node.system != "linux":
            cause = f"it runs {node.system or 'an unknown system'}, so it gets no agent, and lends nothing"
            yield note("NodeNotLinux", cause, "None is needed").about("node", node.name)
        elif node.is_virtual:
            cause = "it is a virtual node, where no agent can run, and vela would wait for one"
            yield warning("NodeVirtual", cause, "Leave it out with agent.nodeSelector").about("node", node.name)
        elif not node.is_ready:
            cause = "it is not ready, so it lends nothing, and vela waits for its agent"
            fix, command = "Mend or remove it", kubectl("describe", f"node/{node.name}")
            yield warning("NodeNotReady", cause, fix, command).about("node", node.name)


def runtimes(facts: Facts) -> Iterator[Finding]:
    for node in (each for each in facts.nodes() if each.suits_agent):
        runtime = node.status.node_info.container_runtime_version.partition(":")[0]
        if runtime and runtime not in _RUNTIMES:
            cause = f"its runtime is {runtime}, and the agent knows how only {', '.join(_RUNTIMES)} name cgroups"
            fix = "Try it with agent.observeOnly=true, or leave it out with agent.nodeSelector"
            yield warning("RuntimeUnknown", cause, fix).about("node", node.name)


def kernels(facts: Facts) -> Iterator[Finding]:
    """Once they run, the agents say what each kernel really has."""
    usable = [each for each in facts.nodes() if each.suits_agent]
    for node in usable:
        found = release(node.status.node_info.kernel_version)
        if found and (lacking := [what for since, what in _SINCE.items() if found < since]):
            cause = f"Linux {found[0]}.{found[1]} lacks {', '.join(lacking)}, unless its vendor has added that"
            fix = "Lending, suppression and eviction work without. For the rest, use Linux 5.19 or later"
            yield warning("KernelOld", cause, fix).about("node", node.name)
    kinds = Counter(filter(None, (each.status.node_info.architecture for each in usable)))
    if len(kinds) > 1:
        listed = ", ".join(f"{count} {name}" for name, count in kinds.most_common())
        cause = f"the nodes are {listed}, and `make image` builds for one architecture"
        yield warning("ArchitecturesMixed", cause, "Build the image for each, or set both nodeSelector parameters")


def leftovers(facts: Facts) -> Iterator[Finding]:
    if any(map(is_component, otherwise(facts.all_workloads, ()))):
        return  # The addon lends it, from another namespace.
    for node in facts.nodes():
        if any(published(node).values()):
            cause = "it advertises batch or mid resources that this addon did not lend, and will overwrite"
            fix = "If an earlier install left them, take them off. This shows what that would do"
            yield warning("CapacityLeftOver", cause, fix, ("koordctl", "cleanup", "--dry-run")).about("node", node.name)
