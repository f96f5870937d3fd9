"""What the agent's strategies are given, with defaults, so that a test shows only what matters to it."""

import hashlib
import os
import uuid
from fractions import Fraction
from pathlib import Path
from random import Random

from koord.api import classes
from koord.api.classes import Tier
from koord.api.meta import convert
from koord.api.nodeslo import NodeSLOSpec
from nodeagent.cgroups.discovery import Layout
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.control.isolation import Isolation
from nodeagent.control.pinner import Pinner
from nodeagent.control.plan import Plan
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Kernel, Support
from nodeagent.facts.node import NodeFacts
from nodeagent.facts.pods import LocalPod
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import Snapshot
from nodeagent.facts.topology import Cpu
from nodeagent.gates import ON_BY_DEFAULT
from nodeagent.strategies import burst, cpu_qos, suppress
from nodeagent.usage import host_applications
from nodeagent.usage.history import Sample
from nodeagent.usage.meter import Use
from tests.builders import GI, QOS, batch, container, node, raw_pod

NOW = 1000.0
CAPS = Caps()
TIERS = {Tier.GUARANTEED: "kubepods", Tier.BURSTABLE: "kubepods/burstable", Tier.BEST_EFFORT: "kubepods/besteffort"}
BE_TIER = TIERS[Tier.BEST_EFFORT]
STOCK = frozenset({Support.CPUSET, Support.QUOTA, Support.BURST, Support.IDLE, Support.PRESSURE, Support.PROCESSES})


def resident(name, *containers, qos=None, labels=None, metadata=None, status=None, caps=CAPS, **fields):
    """Its containers run. With none given, it is a BestEffort pod."""
    containers = containers or [container()]
    ids = {each["name"]: hashlib.sha256(f"{name}/{each['name']}".encode()).hexdigest() for each in containers}
    statuses = [{"name": each, "containerID": f"containerd://{its}"} for each, its in ids.items()]
    raw = raw_pod(
        *containers,
        name=name,
        labels=({QOS: qos} if qos else {}) | (labels or {}),
        metadata={"namespace": "default", "uid": str(uuid.uuid5(uuid.NAMESPACE_DNS, name)), **(metadata or {})},
        status={"phase": "Running", "containerStatuses": statuses, **(status or {})},
        **fields,
    )
    pod = convert(raw, LocalPod)
    directory = f"{TIERS[classes.tier(pod)]}/pod{pod.metadata.uid}"
    return Resident.of(pod, directory, {each: f"{directory}/{its}" for each, its in ids.items()}, Fraction(1), caps)


def service(name="web", cpu="500m", limit=None, **fields):
    return resident(name, container(requests={"cpu": cpu}, limits=limit and {"cpu": limit}), **fields)


def guaranteed(name="db", cpu="2", **fields):
    amounts = {"cpu": cpu, "memory": "1Gi"}
    return resident(name, container(requests=amounts, limits=amounts), **fields)


def batch_pod(name="job", cpu=1000, memory=GI, qos="BE", **fields):
    amounts = batch(str(cpu), str(memory))
    return resident(name, container(requests=amounts, limits=amounts), qos=qos, **fields)


def machine(count):
    """Two sockets, each a NUMA node, and CPU i is the sibling of i + count/2. Under 4 CPUs there are no siblings."""
    if count < 4:
        return tuple(Cpu(0, 0, each, each) for each in range(count))
    cores = count // 2
    return tuple(sorted(Cpu(*[2 * (each % cores) // cores] * 2, each % cores, each) for each in range(count)))


def node_facts(cpus=32, memory=64 * GI, allocatable=None, annotations=None):
    capacity = {"cpu": str(cpus), "memory": str(memory)}
    return NodeFacts.of(node(capacity, capacity | (allocatable or {}), annotations=annotations))


def use(millicores=0, memory=0, *, pods=None, applications=()):
    """`pods` maps a resident to its millicores and bytes. The system uses the CPU that is left."""
    samples = {each.uid: Sample(cpu, size, size) for each, (cpu, size) in (pods or {}).items()}
    hosted = tuple((each, Sample(cpu, 0, 0)) for each, cpu in applications)
    rest = millicores - sum(each.millicores for each in samples.values()) - sum(cpu for _, cpu in applications)
    return Use(Sample(millicores, memory, memory), Sample(max(0, rest), 0, 0), samples, hosted)


def snapshot(*residents, slo=None, cpus=32, facts=None, gates=ON_BY_DEFAULT, version=2, supports=STOCK, **fields):
    """`slo` is a NodeSLO's spec. Without `use`, there are no fresh figures."""
    settings = Settings.of(convert(slo or {}, NodeSLOSpec), frozenset(gates))
    layout = Layout(tuple(TIERS.values()), {each.uid: each.directory for each in residents})
    applications, lost = host_applications.locate(settings.host_applications, layout)
    return Snapshot(
        at=fields.pop("at", NOW),
        kernel=fields.pop("kernel", None) or Kernel(version, frozenset(supports), fields.pop("identity_switch", None)),
        node=facts or node_facts(cpus),
        settings=settings,
        layout=layout,
        all_cpus=frozenset(range(cpus)),
        applications=applications,
        lost_applications=tuple(lost),
        residents=residents,
        cpus=machine(cpus),
        topology=machine(cpus),
        **fields,
    )


def plan_of(given, bursting=None):
    suppression, ranking = suppress.decide(given, suppress.OFF), cpu_qos.decide(given, CAPS, unguarded=None)
    bursting = burst.decide(given, bursting, CAPS, Random(0))
    pinner = Pinner(Hierarchy(Path(os.devnull), given.kernel.version), CAPS)
    pins = pinner.decide(given, is_suppressing=suppression.cpus is not None, now=NOW)
    return Plan.of(given, suppression, bursting, ranking, Isolation.of(given, CAPS), [], 1_000_000, pins)


def thresholds(**fields):
    return {"resourceUsedThresholdWithBE": {"enable": True, **fields}}


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
