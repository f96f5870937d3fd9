"""A node with no kubelet: real cgroups that we make ourselves, the pods to match, and the agent's core on top."""

import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from koord.api.cgroups import Cgroups
from koord.api.meta import Json, convert
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.nodeslo import NodeSLO
from koord.config.live import Request
from koordctl.sandbox import cgroups
from koordctl.sandbox.cgroups import Group
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, file_of
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.resctrl import Resctrl
from nodeagent.cgroups.writer import Writer
from nodeagent.control.controller import Controller, Hands, Round
from nodeagent.control.pacer import Pacer
from nodeagent.facts import cache
from nodeagent.facts.asks import Caps
from nodeagent.facts.host import Host
from nodeagent.facts.node import LocalNode
from nodeagent.facts.pods import LocalPod
from nodeagent.facts.sampler import Sampler, Sources, Tick
from nodeagent.gates import ON_BY_DEFAULT, Gate

# It does not own the kernel, and so changes nothing outside its tree.
THIS_MACHINE = Host(Path("/proc"), Path("/sys"), Path("/proc/sys"), shares_pids=True)


class Tree:
    """Laid out as a kubelet would with the cgroupfs driver, or with systemd's."""

    def __init__(self, top: Group, folder: Path, *, systemd: bool = False) -> None:
        self._top, self._systemd = top, systemd
        root = top.folders.get(cgroups.UNIFIED, folder / "root")
        if not top.is_v2:  # The top is at another path in each hierarchy.
            root.mkdir()
            for controllers, path in top.folders.items():
                for controller in controllers.split(","):
                    (root / controller).symlink_to(path)
        self.hierarchy = Hierarchy.at(root)
        self.pods: dict[str, Json] = {}
        for tier in ("burstable", "besteffort"):
            self.make(self.tier(tier))
        self.write(self.tier("besteffort"), Knob.CPU_REQUEST, "1" if top.is_v2 else "2")

    def tier(self, name: str) -> str:
        return f"kubepods.slice/kubepods-{name}.slice" if self._systemd else f"kubepods/{name}"

    def make(self, directory: str, *, leaf: bool = False) -> None:
        parent, _, name = directory.rpartition("/")
        if parent and not (self.hierarchy.tree / parent).exists():
            self.make(parent)
        group = self.group(parent).child(name)
        if not leaf:
            group.delegate()

    def group(self, directory: str) -> Group:
        return Group({controllers: folder / directory for controllers, folder in self._top.folders.items()})

    def add(self, pod: Json, tier: str) -> list[str]:
        """Gives the cgroups of the pod, of each container and of the pause container. Native limits become quotas."""
        uid, names = pod["metadata"]["uid"], [each["name"] for each in pod["spec"]["containers"]]
        ids = [uuid.uuid4().hex * 2 for _ in range(len(names) + 1)]
        parent = self.tier(tier) if tier else self.tier("burstable").partition("/")[0]  # Guaranteed pods have none.
        slice_ = f"{parent.rpartition('/')[2].removesuffix('.slice')}-pod{uid.replace('-', '_')}.slice"
        directory = f"{parent}/{slice_ if self._systemd else f'pod{uid}'}"
        children = [f"{directory}/{f'cri-containerd-{each}.scope' if self._systemd else each}" for each in ids]
        for child in children:
            self.make(child, leaf=True)
        limits = [each["resources"].get("limits", {}).get("cpu") for each in pod["spec"]["containers"]]
        if all(limits):
            quotas = [int(each.removesuffix("m")) * 100 for each in limits]
            for target, quota in zip((directory, *children), (sum(quotas), *quotas), strict=False):
                self.write(target, Knob.CPU_LIMIT, str(quota))
        statuses = [{"name": name, "containerID": f"containerd://{id_}"} for name, id_ in zip(names, ids, strict=False)]
        self.pods[directory] = pod | {"status": {"phase": "Running", "containerStatuses": statuses}}
        return [directory, *children]

    def remove(self, directory: str) -> None:
        del self.pods[directory]
        for folder in self.group(directory).folders.values():
            for path, _, _ in os.walk(folder, topdown=False):
                Path(path).rmdir()

    def read(self, directory: str, knob: Knob) -> str:
        return self.hierarchy.read_file(file_of(self.hierarchy, directory, knob))

    def write(self, directory: str, knob: Knob, text: str) -> None:
        self.hierarchy.write(file_of(self.hierarchy, directory, knob), text)


@dataclass
class Core:
    """The agent without its threads and its API server."""

    tree: Tree
    state: Path
    gates: Iterable[Gate] = ON_BY_DEFAULT
    dry_run: bool = False
    observe_only: bool = False
    unguarded: str | None = None
    node: LocalNode | None = None
    slo: NodeSLO | None = None
    host: Host = THIS_MACHINE
    resctrl: Resctrl | None = None
    caps: Caps = field(default_factory=Caps)
    requests: list[Request] = field(default_factory=list)
    _typed: dict[int, tuple[Json, LocalPod]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        hierarchy, host, record = self.tree.hierarchy, self.host, RestoreRecord(self.state)
        self.describe_node()
        self.writer = Writer(hierarchy, record, self.dry_run, self.observe_only)
        sources = Sources(lambda: self.node, self._pods, lambda: self.slo, lambda: None, lambda: self.requests)
        self.sampler = Sampler(sources, Finder(hierarchy), record, host, frozenset(self.gates), self.caps)
        self.pacer = Pacer(hierarchy, host.proc, "koordinator-system", 10, lambda: None)
        self.hands = Hands.of(
            self.writer, host, self.resctrl or Resctrl(host.below_sys(cache.PATH)), self.state, self.caps
        )
        self.controller = Controller(
            self.writer, self.hands, self.pacer, lambda _: self.unguarded, self.caps, 10**6, Random(1)
        )

    def describe_node(
        self, *, memory: str = "64Gi", reserved_millicores: int = 0, annotations: dict[str, str] | None = None
    ) -> None:
        capacity = {"cpu": f"{len(os.sched_getaffinity(0)) * 1000}m", "memory": memory}
        allocatable = capacity | {"cpu": f"{len(os.sched_getaffinity(0)) * 1000 - reserved_millicores}m"}
        metadata = {"name": "node1", "annotations": annotations or {}}
        self.node = convert(
            {"metadata": metadata, "status": {"capacity": capacity, "allocatable": allocatable}}, LocalNode
        )

    def configure(self, **spec: Json) -> None:
        self.slo = convert({"spec": spec}, NodeSLO)

    def change_live(self, *objects: Json) -> None:
        """These become the cluster's Cgroups objects."""
        self.requests = [Request.of(convert(each, Cgroups), DEFAULT_NAMESPACE) for each in objects]

    def tick(self, now: float, *, leaving: bool = False, forced: bool = False) -> tuple[Tick, Round]:
        tick = self.sampler.tick(now=now)
        return tick, self.controller.act(tick.snapshot, now=now, leaving=leaving, forced=forced)

    def _pods(self) -> list[LocalPod]:
        known = self._typed
        self._typed = {id(raw): known.get(id(raw)) or (raw, convert(raw, LocalPod)) for raw in self.tree.pods.values()}
        return [pod for _, pod in self._typed.values()]
