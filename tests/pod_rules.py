"""Pods and edits, each with what its refusal must say, or nothing. They run alone, and through the API server."""

from koord.admission import allocations
from koord.api import names
from tests.builders import BE, MID_CPU, QOS, batch, container, raw_pod

RESERVE = {"scheduling.koordinator.sh/reserve-pod": ""}
CLASS, RANK = "koordinator.sh/priority-class", "koordinator.sh/priority"
PROD = {"priorityClassName": "koord-prod", "priority": 9000}
BATCH = {"priorityClassName": "koord-batch", "priority": 5000}
LENT = container(requests=batch("1k"))
NEEDS_BE = f"labels.{QOS}: it must be BE"
WHOLE_CORES = "pod.spec.containers[*].resources.requests: an LS"


def cores(amount, name="app", **fields):
    return container(name, requests={"cpu": amount}, **fields)


def cards(name="app", **amounts):
    return container(name, limits={f"koordinator.sh/{key.replace('_', '-')}": each for key, each in amounts.items()})


CONTRADICTION = {
    names.RESOURCE_SPEC: '{"requiredCPUBindPolicy": "FullPCPUs", "preferredCPUBindPolicy": "SpreadByPCPUs"}'
}
SINGLE = {names.NUMA_SPEC: '{"numaTopologyPolicy": "SingleNUMANode"}'}
ACK_PINNED = {names.ACK_PINNING: "true"}
ONE_CARD = {"gpu.shared": 1}
ONLY_OURS, TOO_LATE = "only koord-scheduler sets it", "it cannot change once the pod is on a node"

NEW_PODS = {
    "V1 the scheduler's annotation": (
        raw_pod(annotations=RESERVE),
        "annotations.scheduling.koordinator.sh/reserve-pod",
    ),
    "V5 batch CPU with no class": (raw_pod(LENT), NEEDS_BE),
    "V5 batch memory as LS": (raw_pod(container(limits=batch(memory="1Gi")), labels={QOS: "LS"}), NEEDS_BE),
    "V5 in an init container": (raw_pod(initContainers=[LENT | {"name": "init"}]), NEEDS_BE),
    "V5 a misspelt class": (raw_pod(LENT, labels={QOS: "be"}), NEEDS_BE),
    "V5 zero is no request": (raw_pod(container(requests=batch("0"))), ""),
    "V6 BE with prod": (raw_pod(labels=BE, **PROD), "Pod: QoS class BE does not go with priority class koord-prod"),
    "V6 by the label": (raw_pod(labels=BE | {CLASS: "koord-prod"}, **BATCH), "Pod: QoS class BE"),
    "V6 the label hides the priority": (raw_pod(labels=BE | {CLASS: "other"}, **PROD), ""),
    "F10 BE with no priority": (raw_pod(LENT, labels=BE), ""),
    "V7 LSR with no priority": (raw_pod(cores("1"), labels={QOS: "LSR"}), "Pod: QoS class LSR needs"),
    "V7 LSR with batch": (raw_pod(cores("1"), labels={QOS: "LSR"}, **BATCH), "Pod: QoS class LSR needs"),
    "V8 no CPU": (raw_pod(labels={QOS: "LSE"}), WHOLE_CORES),
    "V8 part of a core": (raw_pod(cores("1500m"), labels={QOS: "LSR"}, **PROD), WHOLE_CORES),
    "V8 the total counts": (raw_pod(cores("500m"), cores("500m", "b"), labels={QOS: "LSR"}, **PROD), ""),
    "V8 with a sidecar": (
        raw_pod(cores("1"), initContainers=[cores("100m", "s", sidecar=True)], labels={QOS: "LSE"}),
        WHOLE_CORES,
    ),
    "LSE with any priority": (raw_pod(cores("2"), labels={QOS: "LSE"}, **BATCH), ""),
    "SYSTEM with any priority": (raw_pod(labels={QOS: "SYSTEM"}, **BATCH), ""),
    "LSR with a request below its limit": (raw_pod(cores("1", limits={"cpu": "2"}), labels={QOS: "LSR"}, **PROD), ""),
    "BE with native and batch": (raw_pod(LENT, cores("1", "b"), labels=BE), ""),
    "mid with any class": (raw_pod(container(requests={MID_CPU: "1"}), labels={QOS: "LS"}), ""),
    "contradictory bind policies": (raw_pod(cores("1"), annotations=CONTRADICTION), "contradicts its preference"),
    "an unknown NUMA policy": (raw_pod(annotations={names.ACK_NUMA_SPEC: '{"numaTopologyPolicy": "One"}'}), "'One'"),
    "ACK's pinning of a fraction": (
        raw_pod(container(limits={"cpu": "500m"}), annotations=ACK_PINNED),
        "needs a container with a limit of whole CPUs, not 500m",
    ),
    "a whole card beside a part": (
        raw_pod(cards(gpu=100, **ONE_CARD), cards("b", gpu=20, **ONE_CARD)),
        "container app requests whole cards",
    ),
    "half a card": (raw_pod(cards(gpu=50)), ""),
    "a card and a half": (raw_pod(cards(gpu=150)), "container app: koordinator.sh/gpu is 150, but above 100"),
    "cores alone, as BE": (raw_pod(cards(gpu_core=50), labels=BE), "container app: koordinator.sh/gpu-core needs"),
    "both memories, in an init container": (
        raw_pod(initContainers=[cards("init", gpu_memory="1Gi", gpu_memory_ratio=5)]),
        "container init: koordinator.sh/gpu-memory-ratio and",
    ),
    "an old name, by request alone": (raw_pod(container(requests={"kubernetes.io/gpu": 200})), ""),
    "an old name for cores alone": (raw_pod(container(requests={"kubernetes.io/gpu-core": 1})), "gpu-core needs"),
    "a vendor's name beside ours": (
        raw_pod(cards(gpu=100), container("b", limits={"nvidia.com/gpu": 1})),
        "requests summed: nvidia.com/gpu counts whole cards",
    ),
    "two vendors' plugins": (raw_pod(container(limits={"nvidia.com/gpu": 1, "amd.com/gpu": 1})), ""),
    "a malformed hint": (raw_pod(cards(rdma=1), annotations={names.DEVICE_HINTS: "{"}), "hint is malformed"),
}

# The labels that a pod has, and a merge patch for its metadata.
EDITS = {
    "V1 adding the annotation": ({}, {"annotations": RESERVE}, "reserve-pod"),
    "V2 adding a class": ({}, {"labels": BE}, f"labels.{QOS}: it cannot change from none to BE"),
    "V2 changing it": (BE, {"labels": {QOS: "LS"}}, "from BE to LS"),
    "V2 removing it": (BE, {"labels": {QOS: None}}, "from BE to none"),
    "V2 one misspelling for another": ({QOS: "be"}, {"labels": {QOS: "bee"}}, ""),
    "V3 a priority by label": ({}, {"labels": {CLASS: "koord-mid"}}, "spec.priority: it cannot change"),
    "V4 the same number, spelt otherwise": ({RANK: "1"}, {"labels": {RANK: "01"}}, f"labels.{RANK}: it cannot change"),
    "any other label": (BE, {"labels": {"a": "b"}}, ""),
    **{f"forging {key}": ({}, {"annotations": {key: "0"}}, ONLY_OURS) for key in sorted(allocations.KEYS - {"cpuset"})},
    "forging ACK's cpuset": ({}, {"annotations": {"cpuset": "{}", "cpuset-scheduler": "false"}}, ONLY_OURS),
    "someone else's cpuset": ({}, {"annotations": {"cpuset": "big"}}, ""),
    "a NUMA policy while it waits": ({}, {"annotations": SINGLE}, ""),
    "but not a contradiction": ({}, {"annotations": CONTRADICTION}, "contradicts its preference"),
}


def _cpu(amount, section="requests"):
    return {"spec": {"containers": [{"name": "app", "resources": {section: {"cpu": amount}}}]}}


# The annotations that a pod of 2 CPUs, with a limit of 4, is created with and bound with, and a strategic merge patch.
PINNED = {names.RESOURCE_STATUS: '{"cpuset": "0-1"}'}
APART = {names.RESOURCE_SPEC: '{"preferredCPUExclusivePolicy": "PCPULevel"}'}
FILLED = {names.RESOURCE_SPEC: '{"preferredCPUBindPolicy":"FullPCPUs","preferredCPUExclusivePolicy":"PCPULevel"}'}
BOUND_EDITS = {
    "applying its manifest again": (APART, PINNED | FILLED, {"metadata": {"annotations": APART}}, ""),
    "dropping its policy": (APART, PINNED | FILLED, {"metadata": {"annotations": dict.fromkeys(APART)}}, TOO_LATE),
    "moving it": ({}, PINNED, {"metadata": {"annotations": {names.RESOURCE_STATUS: '{"cpuset": "2-3"}'}}}, ONLY_OURS),
    "removing all annotations": ({}, PINNED, {"metadata": {"annotations": None}}, ONLY_OURS),
    "another annotation": (SINGLE, PINNED, {"metadata": {"annotations": {"a": "b"}}}, ""),
    **{
        f"changing {key}": (ACK_PINNED, PINNED, {"metadata": {"annotations": {key: "{"}}}, TOO_LATE)
        for key in allocations.ASKS
    },
    "someone else's cpu-policy": ({}, PINNED, {"metadata": {"annotations": {"cpu-policy": "mine"}}}, ""),
    "resizing it": ({}, PINNED, _cpu("3"), "the CPU of a pinned pod cannot be resized"),
    "resizing its limit": ({}, PINNED, _cpu("3", "limits"), ""),
    "resizing ACK's limit": (ACK_PINNED, PINNED, _cpu("3", "limits"), "the CPU of a pinned pod cannot be resized"),
    "resizing one that is not pinned": ({}, {}, _cpu("3"), ""),
}
