"""Components, each with the spec that it must give. Both our renderer and the real vela are held to them."""

import json

from koord.api import names
from tests.builders import BE, QOS, batch, container

GATED = {"schedulingGates": [{"name": "test"}]}
SPEC = {"containers": [container()]}
OWNERS = [{"object": {"name": "web", "namespace": "prod"}}]
NULLS = dict.fromkeys(("ttl", "expires", "preAllocation", "allocateOnce"))
EXPIRY = "2099-01-01T00:00:00Z"
TWO = [container("a", {"cpu": "1", "ephemeral-storage": "1Gi"}, {"memory": "1Gi"}), container("b", {"cpu": "10m"})]
LENT = batch("500", "64Mi")
A_LENT = [container("a", LENT | {"ephemeral-storage": "1Gi"}, LENT), TWO[1]]
JOB = {"restartPolicy": "Never"}
MEMORY = {"policy": "default", "minLimitPercent": 0, "lowLimitPercent": 100, "throttlingPercent": 80}
MEMORY |= {"wmarkRatio": 90, "wmarkScalePermill": 30, "wmarkMinAdj": -25}


def component(type_, **properties):
    return {"type": f"koordinator-{type_}", "properties": properties}


def workload(api_version, kind, spec, *traits):
    objects = [{"apiVersion": api_version, "kind": kind, "spec": spec}]
    return {"type": "k8s-objects", "properties": {"objects": objects}, "traits": list(traits)}


def cron(template):
    return {"schedule": "@yearly", "suspend": True, "jobTemplate": {"spec": {"template": template}}}


def with_memory_qos(fields):
    return {"annotations": {"koordinator.sh/memoryQOS": json.dumps(fields, separators=(",", ":"))}}


def job(template):
    return {"suspend": True, "template": template}


BINDING = {"bindPolicy": "FullPCPUs", "required": True, "exclusivePolicy": "PCPULevel"}
BINDING |= {"numaPolicy": "Restricted", "singleNUMANodeExclusive": "Preferred"}
BOUND = {
    names.RESOURCE_SPEC: '{"requiredCPUBindPolicy":"FullPCPUs","preferredCPUExclusivePolicy":"PCPULevel"}',
    names.NUMA_SPEC: '{"numaTopologyPolicy":"Restricted","singleNUMANodeExclusive":"Preferred"}',
}
GOLD = SPEC | JOB | {"priorityClassName": "gold"}

CASES = {
    "profile-nulls": (
        component(
            "colocation-profile", selector={"matchLabels": {"no": "pod"}}, qosClass=None, labels=None, patch=None
        ),
        {"selector": {"matchLabels": {"no": "pod"}}},
    ),
    "reservation-namespace": (
        component("reservation", template={"namespace": "prod", "spec": SPEC}, owners=OWNERS, **NULLS),
        {"template": {"metadata": {"namespace": "prod"}, "spec": SPEC}, "owners": OWNERS, "ttl": "24h"},
    ),
    "reservation-expiry": (
        component("reservation", template={"spec": SPEC}, owners=OWNERS, expires=EXPIRY, allocateOnce=False),
        {"template": {"spec": SPEC}, "owners": OWNERS, "ttl": "0s", "expires": EXPIRY, "allocateOnce": False},
    ),
    "migration-old-mode": (
        component("pod-migration-job", podRef={"name": "a"}, mode="PodMigrationJobModeReservationFirst", ttl=None),
        {"podRef": {"name": "a", "namespace": "default"}, "mode": "ReservationFirst", "paused": False},
    ),
    "migration-direct": (
        component(
            "pod-migration-job",
            podRef={"name": "a", "namespace": "b"},
            mode="EvictDirectly",
            deleteOptions={"gracePeriodSeconds": 1},
        ),
        {
            "podRef": {"name": "a", "namespace": "b"},
            "mode": "EvictDirectly",
            "paused": False,
            "deleteOptions": {"gracePeriodSeconds": 1},
        },
    ),
    "qos-on-a-job": (
        workload(
            "batch/v1",
            "Job",
            {"suspend": True, "template": {"spec": SPEC | JOB}},
            component("qos", koordinatorPriority=7, schedulerName="s"),
        ),
        {
            "suspend": True,
            "template": {
                "metadata": {"labels": {QOS: "LS", "koordinator.sh/priority": "7"}},
                "spec": SPEC | JOB | {"schedulerName": "s"},
            },
        },
    ),
    "batch-on-a-cron-job": (
        workload(
            "batch/v1",
            "CronJob",
            cron({"spec": JOB | {"containers": TWO}}),
            component("batch-resources", cpu="500m", memory="64Mi"),
        ),
        cron({"metadata": {"labels": BE}, "spec": JOB | {"containers": A_LENT}}),
    ),
    "qos-keeps-a-class": (
        workload(
            "batch/v1",
            "CronJob",
            cron({"spec": JOB | {"containers": TWO}}),
            component("batch-resources", cpu=500, memory="64Mi"),
            component("qos", schedulerName="s"),
        ),
        cron({"metadata": {"labels": BE}, "spec": JOB | {"containers": A_LENT, "schedulerName": "s"}}),
    ),
    "burst-on-a-job": (
        workload(
            "batch/v1",
            "Job",
            {"suspend": True, "template": {"spec": SPEC | JOB}},
            component("cpu-burst", cfsQuotaBurstPercent=200),
        ),
        {
            "suspend": True,
            "template": {
                "metadata": {
                    "annotations": {"koordinator.sh/cpuBurst": '{"policy":"auto","cfsQuotaBurstPercent":200}'}
                },
                "spec": SPEC | JOB,
            },
        },
    ),
    "memory-on-a-job": (
        workload("batch/v1", "Job", {"suspend": True, "template": {"spec": SPEC | JOB}}, component("memory-qos")),
        {"suspend": True, "template": {"metadata": with_memory_qos({"policy": "auto"}), "spec": SPEC | JOB}},
    ),
    "memory-on-a-cron-job": (
        workload("batch/v1", "CronJob", cron({"spec": SPEC | JOB}), component("memory-qos", **MEMORY)),
        cron({"metadata": with_memory_qos(MEMORY), "spec": SPEC | JOB}),
    ),
    "binding-by-default": (
        workload("batch/v1", "Job", job({"spec": SPEC | JOB}), component("cpu-binding")),
        job({"metadata": {"labels": {QOS: "LSR"}}, "spec": SPEC | JOB | {"priorityClassName": "koord-prod"}}),
    ),
    "binding-keeps-the-classes": (
        workload(
            "batch/v1",
            "CronJob",
            cron({"metadata": {"labels": {QOS: "LSE"}}, "spec": GOLD}),
            component("cpu-binding", **BINDING),
        ),
        cron({"metadata": {"labels": {QOS: "LSE"}, "annotations": BOUND}, "spec": GOLD}),
    ),
    "binding-in-acks-way": (
        workload("batch/v1", "Job", job({"spec": SPEC | JOB}), component("cpu-binding", mode="static-burst")),
        job(
            {
                "metadata": {"annotations": {"cpuset-scheduler": "true", "cpu-policy": "static-burst"}},
                "spec": SPEC | JOB,
            }
        ),
    ),
    "both-on-a-pod": (
        workload(
            "v1",
            "Pod",
            GATED | {"containers": TWO[::-1]},
            component("qos", priorityClassName="koord-batch", **{"class": "BE"}),
            component("batch-resources", cpu=500, memory="64Mi", containerName="a"),
        ),
        GATED | {"containers": A_LENT[::-1], "priorityClassName": "koord-batch"},
    ),
}
