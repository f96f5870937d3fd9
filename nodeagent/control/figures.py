"""The strategies' series, under Koordinator's names. They are built at each scrape, so none outlives its pod."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.registry import Collector

from koord.api.cgroups import NodeResult, Phase
from koord.api.classes import QoS
from koord.api.nodemetric import Feature
from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.control.controller import Hands
from nodeagent.control.evictor import Evictor
from nodeagent.control.plan import Plan
from nodeagent.facts.kernel import Support
from nodeagent.facts.residents import Resident
from nodeagent.gates import Gate

Labels = dict[str, str]
_PRESSURES = {"cpu": "cpu.pressure", "mem": "memory.pressure", "io": "io.pressure"}


@dataclass(eq=False)
class Decisions(Collector):
    node_name: str
    hierarchy: Hierarchy
    plan: Callable[[], Plan | None]
    features: Callable[[], Iterable[Feature]]
    evictor: Evictor
    hands: Hands
    live: Callable[[], Iterable[NodeResult]]

    def collect(self) -> Iterator[Metric]:
        # Koordinator's counters have no _total, which the library would add to a counter's name.
        counts = (({"reason": reason}, count) for reason, count in dict(self.evictor.counts).items())
        yield self._family("pod_eviction", "Pods evicted.", counts, "unknown")
        names = ("reason", "pod_namespace", "pod_name")
        recent = ((dict(zip(names, key, strict=True)), count) for key, count in dict(self.evictor.recent).items())
        yield self._family("pod_eviction_detail", "The last 256 of them.", recent, "unknown")
        states = (({"feature": each.name, "mechanism": each.mechanism}, not each.problem) for each in self.features())
        yield self._family("feature_honoured", "0 if the node does not get what the settings ask for.", states)
        if (plan := self.plan()) is None:
            return
        supports = plan.snapshot.kernel.supports_with(plan.snapshot.cache)
        yield self._family(
            "kernel_supports",
            "1 if it has that mechanism.",
            (({"mechanism": each}, each in supports) for each in Support),
        )
        yield from self._suppression(plan)
        yield from self._pools(plan)
        yield from self._isolation(plan)
        for name, knob in (("quota", Knob.CPU_LIMIT), ("burst", Knob.CPU_BURST)):
            yield self._family(
                f"container_scaled_cfs_{name}_us",
                f"The {name} of a container that may burst.",
                self._bursts(plan, knob),
            )
        cookies = (
            (_pod(each) | labels | {"core_sched_group": str(group), "core_sched_cookie": str(cookie)}, 1)
            for each, group in plan.ranking.groups.items()
            if (cookie := self.hands.cookies.in_force.get(group))
            for _, labels in _containers(each)
        )
        yield self._family("container_core_sched_cookie", "Always 1.", cookies)
        if Gate.PRESSURE in plan.snapshot.settings.gates and Support.PRESSURE in supports:
            residents = plan.snapshot.residents
            pods = ((each.directory, _pod(each)) for each in residents)
            containers = (
                (directory, _pod(each) | labels) for each in residents for directory, labels in _containers(each)
            )
            for name, groups in (("pod", pods), ("container", containers)):
                rows = (row for directory, labels in groups for row in self._pressures(directory, labels))
                yield self._family(f"{name}_psi", f"The share of time that a {name} is stalled, in percent.", rows)

    def _suppression(self, plan: Plan) -> Iterator[Metric]:
        decided = plan.suppression
        limits = {
            "cpuset": decided.cpus and len(decided.cpus),
            "cfsQuota": decided.quota_millicores and decided.quota_millicores / 1000,
        }
        rows = [({"type": kind}, float(cores)) for kind, cores in limits.items() if isinstance(cores, int | float)]
        yield self._family("be_suppress_cpu_cores", "What batch work is held to.", rows)
        if budget := decided.budget:
            yield self._family(
                "be_suppress_ls_used_cpu_cores",
                "What services and the system use.",
                [({}, budget.services_millicores / 1000)],
            )
            yield self._family(
                "be_suppress_be_used_cpu_cores", "What batch work uses.", [({}, budget.batch_millicores / 1000)]
            )

    def _pools(self, plan: Plan) -> Iterator[Metric]:
        if (pools := plan.pins.placement.pools) is None:
            return
        for name, title, cpus in (("share", "shared", pools.shared), ("be_share", "batch", pools.batch)):
            yield self._family(f"cpuset_{name}_pool_cpu_cores", f"The CPUs in the {title} pool.", [({}, len(cpus))])
            rows = (({"cpu": str(each)}, 1) for each in sorted(cpus))
            yield self._family(f"cpuset_{name}_pool_info", f"1 for each CPU in the {title} pool.", rows)
        held = {"pods": pools.pinned, "kubelet": pools.by_kubelet, "reserved": pools.reserved}
        rows = (({"holder": name}, len(cpus)) for name, cpus in held.items())
        yield self._family("cpuset_held_cpu_cores", "The CPUs that the shared pool lacks.", rows)

    def _isolation(self, plan: Plan) -> Iterator[Metric]:
        phases = Counter(each.phase for each in self.live())
        rows = (({"phase": each.value}, phases[each]) for each in Phase if each is not Phase.DISABLED)
        yield self._family("live_changes", "Live changes, one for each pod and source.", rows)
        reclaimed = Metric("koordlet_memory_reclaimed_bytes", "Page cache freed by background reclaim.", "counter")
        reclaimed.add_sample(f"{reclaimed.name}_total", {"node": self.node_name}, self.hands.reclaimer.reclaimed_bytes)
        yield reclaimed
        groups = plan.isolation.cache.groups
        yield self._family(
            "resctrl_groups", "The resctrl groups that the settings and the pods have.", [({}, len(groups))]
        )
        if Gate.CACHE_FIGURES in plan.snapshot.settings.gates:
            counters = [
                ({"cache_id": str(cache), "qos": group}, name, value)
                for group in groups.keys() & set(QoS)
                for cache, name, value in self.hands.partitions.files.counters(group)
            ]
            held = ((labels, value) for labels, name, value in counters if name == "llc_occupancy")
            yield self._family("resctrl_llc_occupancy", "The bytes of L3 cache that a class holds.", held)
            moved = ((labels | {"mb_type": name}, value) for labels, name, value in counters if name.startswith("mbm_"))
            yield self._family(
                "resctrl_memory_bandwidth", "The bytes that a class has moved to and from memory.", moved
            )

    def _bursts(self, plan: Plan, knob: Knob) -> Iterator[tuple[Labels, float]]:
        for resident in (each for each in plan.snapshot.residents if each.uid in plan.bursting.wishes):
            pod = {"pod_namespace": resident.pod.metadata.namespace, "pod_name": resident.pod.name}
            for directory, labels in (each for each in _containers(resident) if each[0] in plan.bursting.containers):
                with suppress(OSError, ValueError):
                    text = self.hierarchy.read_file(knobs.file_of(self.hierarchy, directory, knob))
                    yield pod | labels, int(text.partition(" ")[0])

    def _pressures(self, directory: str, labels: Labels) -> Iterator[tuple[Labels, float]]:
        rows: dict[tuple[str, str], list[str]] = {}
        for resource, name in _PRESSURES.items():
            with suppress(OSError):
                lines = map(str.split, self.hierarchy.read(directory, name).splitlines())
                rows |= {(resource, degree): figures for degree, *figures in lines}
        labels = labels | {"cpu_full_supported": str(("cpu", "full") in rows).lower()}
        for (resource, degree), figures in rows.items():
            for precision, _, value in (each.partition("=") for each in figures if each.startswith("avg")):
                yield (
                    labels | {"psi_resource_type": resource, "psi_precision": precision, "psi_degree": degree},
                    float(value),
                )

    def _family(self, name: str, text: str, rows: Iterable[tuple[Labels, float]], kind: str = "gauge") -> Metric:
        family = Metric(f"koordlet_{name}", text, kind)
        for labels, value in rows:
            family.add_sample(family.name, {"node": self.node_name} | labels, value)
        return family


def _pod(resident: Resident) -> Labels:
    return {"pod_uid": resident.uid, "pod_name": resident.pod.name, "pod_namespace": resident.pod.metadata.namespace}


def _containers(resident: Resident) -> Iterator[tuple[str, Labels]]:
    for status in resident.pod.status.all_containers:
        if directory := resident.containers.get(status.name):
            yield directory, {"container_id": status.container_id, "container_name": status.name}
