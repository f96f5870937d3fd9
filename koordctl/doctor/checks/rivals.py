"""Other programs that write the same objects or cgroup files."""

from collections.abc import Iterator

from koord.api import names
from koord.api.meta import decode
from koord.api.topology import STATIC_POLICY, KubeletPolicy
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Finding, failure, kubectl, unreadable, warning
from koordctl.doctor.objects import is_ours
from koordctl.installed import COMPONENTS, DaemonSet

_ACKS = ("ack-koordlet", "ack-koord-manager", "ack-koord-descheduler", "ack-slo-manager", "ack-slo-agent")
# A Helm release may put its own name before or after these.
_CPU_MANAGERS = (
    *("crane-agent", "katalyst-agent", "volcano-agent"),
    *("nri-resource-policy", "cri-resmgr", "cpu-setter", "dracpu"),
)
_REMOVE = "Save its objects and remove it, as in docs/install.md under 'Moving from another Koordinator'"


def workloads(facts: Facts) -> Iterator[Finding]:
    for each in facts.all_workloads():
        kind, where = each.KIND.name.lower(), each.metadata.namespace
        command = kubectl("describe", f"{kind}/{each.name}", namespace=where)
        if is_ours(each):
            if each.name in COMPONENTS and where != facts.namespace:
                cause = f"the addon is installed in {where}, and a cluster can have only one"
                fix = f"Remove it, or the one in {facts.namespace}. To examine it"
                if not facts.is_installed:
                    fix = f"-n names the addon's namespace, and {facts.namespace} has none. To examine the one there is"
                yield failure("SecondInstall", cause, fix, ("koordctl", "doctor", "-n", where)).about(kind, each.key)
        elif each.name in (*COMPONENTS, *_ACKS) or "koord-app" in each.metadata.labels:
            cause = "another Koordinator is installed, and the two would fight over nodes' resources and cgroups"
            yield failure("RivalKoordinator", cause, _REMOVE, command).about(kind, each.key)
        elif isinstance(each, DaemonSet) and any(name in each.name for name in _CPU_MANAGERS):
            cause = "by its name it manages pods' CPUs too, and would undo what the agent writes"
            fix = "Run the two on different nodes, with agent.nodeSelector"
            yield warning("RivalCPUManager", cause, fix, command).about(kind, each.key)


def webhooks(facts: Facts) -> Iterator[Finding]:
    for each in facts.webhooks():
        if not is_ours(each) and any(hook.name.endswith(".koordinator.sh") for hook in each.webhooks):
            kind = each.KIND.name.lower()
            cause = "it registers another Koordinator's webhook, which changes or blocks the same pods"
            fix = "Remove that Koordinator, and then what it leaves"
            yield failure("RivalWebhook", cause, fix, kubectl("delete", f"{kind}/{each.name}")).about(kind, each.name)


def kubelets(facts: Facts) -> Iterator[Finding]:
    for each in facts.topologies():
        try:
            policy = decode(each.metadata.annotations.get(names.KUBELET_CPU_POLICY, "{}"), KubeletPolicy).policy
        except ValueError:
            yield unreadable("noderesourcetopology", each.name)
            continue
        if policy == STATIC_POLICY:
            cause = "its kubelet pins CPUs too, so only LS and BestEffort pods are kept off those that we pin"
            fix = "Give the kubelet the cpuManagerPolicy none, or keep LSE and LSR pods off the node"
            yield warning("KubeletPinsCPUs", cause, fix).about("node", each.name)
