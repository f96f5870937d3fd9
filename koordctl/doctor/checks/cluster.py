"""Whether Kubernetes, KubeVela and the caller's rights allow the addon."""

import re
from collections.abc import Iterator

from controllers.version.reconciler import minor
from koordctl.doctor.facts import VELA_GROUP, Facts, otherwise
from koordctl.doctor.findings import Finding, failure, kubectl, note, unchecked, warning
from koordctl.installed import AGENT

OLDEST_MINOR, OLDEST_VELA = 25, (1, 9)
_GUARDS = {
    28: "the API server cannot spare the webhook any call: every update of a pod waits for it",
    30: "an agent's credentials can report on any node, and Reservations cannot have placeholders",
}
_ENFORCE = "pod-security.kubernetes.io/enforce"
SHARED_NAMESPACES = ("default", "kube-node-lease", "kube-public", "kube-system", "vela-system")
_MAX_RIGHTS = 6


def release(text: str) -> tuple[int, int] | None:
    """The major and minor version with which it begins."""
    found = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", text)
    return (int(found[1]), int(found[2])) if found else None


def kubernetes(facts: Facts) -> Iterator[Finding]:
    if (found := minor(facts.version)) is None:
        raise ValueError(f"the API server gives its version as {facts.version!r}")
    if found < OLDEST_MINOR:
        cause = f"the cluster is {facts.version}, and the oldest that the addon runs on is 1.{OLDEST_MINOR}"
        yield failure("KubernetesTooOld", cause, "Upgrade the cluster")
        return
    for needed, lack in _GUARDS.items():
        if found < needed:
            fix = f"Upgrade the cluster to 1.{needed}, and then set kubernetesVersion"
            yield warning("GuardUnavailable", f"the cluster is {facts.version}, and before 1.{needed} {lack}", fix)


def kubevela(facts: Facts) -> Iterator[Finding]:
    without = "`koordctl addon render | kubectl apply -f -`"
    if VELA_GROUP not in facts.groups():
        if not facts.is_installed:
            yield note("KubeVelaAbsent", "the cluster has no KubeVela", f"Install KubeVela, or use {without}")
        return
    if not facts.vela():
        cause = "KubeVela's kinds are served, but it has no Deployment here, so its version is not known"
        yield unchecked("KubeVelaUnknown", cause, "See whether it runs", ("vela", "version"))
    for each in facts.vela():
        if (found := release(each.tag)) and found < OLDEST_VELA:
            cause = f"KubeVela is {each.tag}, and enables the addon only from {'.'.join(map(str, OLDEST_VELA))}"
            yield warning("KubeVelaTooOld", cause, f"Upgrade it, or use {without}").about("deployment", each.key)
        if not each.ready:
            cause = "vela-core has no ready pod, so no addon or Application is applied or repaired"
            command = kubectl("describe", f"deployment/{each.name}", namespace=each.metadata.namespace)
            yield warning("KubeVelaDown", cause, "See why", command).about("deployment", each.key)


def rights(facts: Facts) -> Iterator[Finding]:
    def listed(lacking: tuple[str, ...]) -> str:
        more = len(lacking) - _MAX_RIGHTS
        return ", ".join(lacking[:_MAX_RIGHTS]) + f", and {more} more" * (more > 0)

    direct, by_vela = facts.lacking()
    has_vela = VELA_GROUP in facts.groups()
    if direct and has_vela and not by_vela:
        cause = f"vela-core can install it for you, but kubectl cannot, as you may not {listed(direct)}"
        yield note("RightsForVelaOnly", cause, "Use `vela addon enable`")
    elif direct:
        cause = f"you may not {listed(direct)}" + f"; nor, for vela, {listed(by_vela)}" * has_vela
        fix = "Have a cluster administrator install it. This lists what you may do"
        yield failure("RightsMissing", cause, fix, kubectl("auth", "can-i", "--list", namespace=facts.namespace))


def pod_security(facts: Facts) -> Iterator[Finding]:
    name = facts.namespace
    if (namespace := facts.namespaces().get(name)) is None or (facts.is_installed and not facts.has(AGENT)):
        return
    trial = otherwise(facts.agent_trial, None)
    refusal, level = trial.refusal if trial else "", namespace.metadata.labels.get(_ENFORCE, "")
    if namespace.metadata.deletion_timestamp:
        fix, command = "Wait until it has gone, or see what holds it", kubectl("describe", f"namespace/{name}")
        yield failure("NamespaceEnding", "it is being deleted, and takes no pod", fix, command).about("namespace", name)
    elif level not in ("", "privileged") or "violates PodSecurity" in refusal:
        cause = f"Pod Security at {f'the level {level}' if level else 'the default level'} forbids the agent's mounts"
        if facts.is_installed or name in SHARED_NAMESPACES:
            command = kubectl("label", "--overwrite", f"namespace/{name}", f"{_ENFORCE}=privileged")
            fix = "Allow privileged pods there, or give the addon a namespace of its own"
            yield failure("PodSecurityForbids", cause, fix, command).about("namespace", name)
        else:
            cause += ", so installing will allow privileged pods in the whole namespace"
            fix = "If it holds anything else, give the addon another with the parameter namespace"
            yield warning("PodSecurityLowered", cause, fix).about("namespace", name)
    elif "denied" in refusal:
        cause = f"a policy refuses your dry run of a pod that mounts the node's cgroups, as the agent does: {refusal}"
        yield warning("PolicyForbids", cause, "Exempt the DaemonSet koordlet from it").about("namespace", name)
