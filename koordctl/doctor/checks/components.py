"""Whether the components run, and have leaders."""

from collections.abc import Iterator
from typing import NamedTuple

from koord.api.times import format_duration
from koordctl.doctor.checks.addon import REINSTALL
from koordctl.doctor.facts import Facts, otherwise
from koordctl.doctor.findings import Command, Finding, failure, kubectl, warning
from koordctl.doctor.objects import ComponentPod, Node
from koordctl.installed import AGENT, COMPONENTS, DESCHEDULER, EXTENDER, LEASES, MANAGER, SCHEDULER, WEBHOOK, Workload

_WITHOUT = {
    WEBHOOK: "profiles reach no new pod",
    MANAGER: "what nodes lend is neither updated nor withdrawn",
    AGENT: "new batch pods have no limits, and nothing is evicted",
    SCHEDULER: "its pods stay Pending",
    DESCHEDULER: "no pod is moved",
}
STARTING_SECONDS = 120
_RECENT_SECONDS, _MANY_RESTARTS = 3600, 3
_MAX_WORDS = 200


class _Trouble(NamedTuple):
    why: str
    fix: str
    command: Command
    may_pass: bool = False  # A healthy start looks the same.


def _block(component: str) -> str:
    """Its block of the addon's parameters."""
    return "agent" if component == AGENT else component.removeprefix("koord-")


def logs(facts: Facts, component: str) -> Command:
    selector = f"--selector=app.kubernetes.io/name={component}"
    return kubectl("logs", selector, "--all-containers", "--tail=20", namespace=facts.namespace)


def _trouble(pod: ComponentPod) -> _Trouble:
    name, where = f"pod/{pod.name}", pod.metadata.namespace
    describe = kubectl("describe", name, namespace=where)
    for condition in pod.status.conditions:
        if (condition.type, condition.status) == ("PodScheduled", "False"):
            fix = f"Make room for it, or change nodeSelector or {_block(pod.component)}.tolerations"
            return _Trouble(f"its pod fits no node: {condition.message[:_MAX_WORDS]}", fix, describe)
    for each in (each for each in pod.status.container_statuses if not each.ready):
        waiting, ended = each.state.get("waiting"), each.state.get("terminated") or each.last_state.get("terminated")
        log = kubectl("logs", name, f"--container={each.name}", namespace=where)
        if waiting and "Image" in waiting.reason:
            image = next((it.image for it in pod.spec.containers if it.name == each.name), "")
            fix = "Push it where the nodes can pull it, and set its parameter image, and imagePullSecrets"
            return _Trouble(f"the image {image} cannot be pulled", fix, describe)
        if ended:
            last_words = ended.message.strip().rpartition("\n")[2][-_MAX_WORDS:]
            cause = f"container {each.name} ended ({ended.reason})" + f": {last_words}" * bool(last_words)
            return _Trouble(cause, "Read its log", log if "terminated" in each.state else (*log, "--previous"))
        if waiting and waiting.reason.endswith("Error"):
            cause = f"container {each.name} cannot start ({waiting.reason}): {waiting.message[:_MAX_WORDS]}"
            return _Trouble(cause, "See the pod's Events", describe)
        if not waiting:
            return _Trouble(f"container {each.name} runs, but fails its probe", "Read its log", log, may_pass=True)
    return _Trouble("its pod has not started", "See what it waits for", describe, may_pass=True)


def _why(facts: Facts, workload: Workload) -> _Trouble:
    describe = kubectl("describe", f"{workload.KIND.name.lower()}/{workload.name}", namespace=facts.namespace)
    for each in workload.status.conditions:
        if (each.type, each.status) == ("ReplicaFailure", "True"):
            return _Trouble(f"its pods are refused: {each.message}", "Lift that refusal", describe)
    for pod in otherwise(facts.component_pods, ()):
        if pod.component == workload.name and not (pod.is_ready or pod.is_past):
            return _trouble(pod)
    if workload.spec.replicas == 0:
        return _Trouble("it is scaled to 0", *facts.setting(f"{_block(workload.name)}.replicas=2"))
    return _Trouble("its pods have not been created", "See why", describe)


def deployments(facts: Facts) -> Iterator[Finding]:
    for name in COMPONENTS:
        if (workload := facts.workloads().get(name)) is None:
            if facts.has(name):
                cause = "the addon is set to run it, but it has no workload in the cluster"
                fix = f"{REINSTALL}, unless it runs elsewhere"
                yield warning("ComponentMissing", cause, fix).about("component", name)
        elif name != AGENT and workload.ready < max(1, workload.wanted):
            why, fix, command, _ = _why(facts, workload)
            if workload.ready:
                cause = f"{workload.ready} of {workload.wanted} pods are ready: {why}"
                yield warning("ComponentDegraded", cause, fix, command).about("component", name)
            else:
                cause = f"no pod is ready, so {_WITHOUT[name]}: {why}"
                yield failure("ComponentDown", cause, fix, command).about("component", name)


def agent_nodes(facts: Facts) -> list[Node]:
    """Those that should have an agent, and could."""
    workload = facts.workloads().get(AGENT)
    spec = (workload or Workload()).spec.template.spec
    usable = (each for each in facts.nodes() if each.suits_agent and each.is_ready and facts.has(AGENT))
    chosen = [each for each in usable if not spec.objection(each.name, each.metadata.labels, ())]
    if workload is None or workload.wanted >= len(chosen):
        return chosen
    placed = {each.spec.node_name for each in facts.component_pods() if each.component == AGENT}  # Taints bar the rest.
    return [each for each in chosen if each.name in placed]


def _is_being_replaced(facts: Facts, pod: ComponentPod) -> bool:
    deadline = pod.metadata.deletion_timestamp
    return deadline is not None and facts.now - deadline.timestamp() < STARTING_SECONDS


def agents(facts: Facts) -> Iterator[Finding]:
    if (workload := facts.workloads().get(AGENT)) is None:
        return
    ours = (each for each in facts.component_pods() if each.component == AGENT)
    pods = sorted(ours, key=lambda each: (each.is_ready, not each.is_past))
    on_node, expected = {each.spec.node_name: each for each in pods}, {each.name for each in agent_nodes(facts)}
    describe = kubectl("describe", f"daemonset/{AGENT}", namespace=facts.namespace)
    absent = _trouble(on_node[""]) if "" in on_node else _Trouble("it has no pod there", "See why", describe, True)
    for node in (each for each in facts.nodes() if each.suits_agent and each.is_ready):
        pod = on_node.get(node.name)
        if node.name not in expected:
            cause = f"it is left without an agent, so it lends nothing, and {SCHEDULER} may refuse it"
            fix = "If that is not meant, change agent.nodeSelector or agent.tolerations"
            yield warning("NodeWithoutAgent", cause, fix).about("node", node.name)
        elif pod and _is_being_replaced(facts, pod):
            cause = "its agent is being replaced"
            yield warning("AgentStarting", cause, "Wait for the new one", describe).about("node", node.name)
        elif pod is None or not pod.is_ready:
            why, fix, command, may_pass = _trouble(pod) if pod else absent
            if may_pass and min(facts.age(pod or node), facts.age(workload)) < STARTING_SECONDS:
                cause = f"its agent is new, and not ready yet: {why}"
                yield warning("AgentStarting", cause, fix, command).about("node", node.name)
            else:
                cause = f"its agent is not ready, so {_WITHOUT[AGENT]}: {why}"
                yield failure("AgentDown", cause, fix, command).about("node", node.name)


def restarts(facts: Facts) -> Iterator[Finding]:
    for pod in facts.component_pods():
        for each in pod.status.container_statuses:
            ended = each.last_state.get("terminated")
            if not (ended and ended.finished_at and facts.now - ended.finished_at.timestamp() < _RECENT_SECONDS):
                continue
            if ended.reason == "OOMKilled":
                block = _block(each.name if each.name == EXTENDER else pod.component)
                cause, fix = f"container {each.name} ran out of memory within the last hour", f"Raise {block}.resources"
                yield warning("OutOfMemory", cause, fix).about("pod", pod.key)
            elif each.restart_count >= _MANY_RESTARTS:
                cause = f"container {each.name} keeps restarting, and last did within the hour"
                fix = "Read its log. If it lost its Lease to a slow API server, raise leaseSeconds"
                command = kubectl("logs", pod.name, f"--container={each.name}", "--previous", namespace=facts.namespace)
                yield warning("Restarting", cause, fix, command).about("pod", pod.key)


def leaders(facts: Facts) -> Iterator[Finding]:
    for component, names in LEASES.items():
        for name in names if facts.has(component) else ():
            lease = facts.leases().get(name)
            if lease and lease.is_held(facts.now):
                continue
            why = "no one holds it"
            if lease and lease.spec.holder_identity and lease.spec.renew_time:
                silence = format_duration(facts.now - lease.spec.renew_time.timestamp())
                why = f"{lease.spec.holder_identity} has not renewed it for {silence}"
            cause = f"{component} has no leader, so {_WITHOUT[component]}: {why}"
            yield failure("NoLeader", cause, "See why no replica takes it", logs(facts, component)).about("lease", name)
