"""Keeps the node's NodeResourceTopology current."""

import logging
import threading
import time

from koord.api import names
from koord.api.core import Node
from koord.api.nodemetric import Feature
from koord.api.topology import NodeResourceTopology
from koord.kube.backoff import backoff_seconds
from koord.kube.errors import ApiError, ConflictError, KubeError
from koord.kube.informer import Informer
from nodeagent.errands import Surroundings
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision
from nodeagent.topology.hardware import Hardware
from nodeagent.topology.report import WITHDRAWN, Report

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 1.0
_HARDWARE_SECONDS = 300.0  # Huge pages can be set aside at any time.
_PATIENCE_SECONDS = 30.0


class TopologyReporter:
    def __init__(self, around: Surroundings) -> None:
        self._around, self._is_on = around, Gate.TOPOLOGY in around.options.gates
        # Not one of the daemon's, or a missing CRD would keep the agent from protecting anything.
        self._objects = Informer(around.daemon.client, NodeResourceTopology, name=around.options.node_name)
        self._hardware: tuple[object, float, Hardware] | None = None
        self._settled: object = None
        self._message = ""
        self._tell()

    def run(self, stop: threading.Event) -> None:
        self._around.daemon.spawn("watch NodeResourceTopology", self._objects.run, drain=False)
        failures, started = 0, time.monotonic()
        while not stop.wait(_PAUSE_SECONDS + (backoff_seconds(failures) if failures else 0)):
            snapshot, node, now = self._around.snapshot(), self._around.node(), time.monotonic()
            if not self._objects.synced.is_set():
                if now > started + _PATIENCE_SECONDS:
                    self._tell("NodeResourceTopologies cannot be listed; check their CRD and the agent's rights")
            elif snapshot and node and snapshot.topology and not self._around.is_leaving():
                try:
                    self._publish(snapshot, node, now)
                    failures = 0
                except (KubeError, ValueError) as error:
                    failures += 1
                    log.warning("cannot report the topology", extra={"error": error})
                    if isinstance(error, ApiError) and not isinstance(error, ConflictError):
                        self._tell(f"the API server refuses the report (HTTP {error.status}); see the agent's log")

    def finish(self) -> None:
        """The object goes with its node, or with the manager's cleanup."""

    def _publish(self, snapshot: Snapshot, node: Node, now: float) -> None:
        found, hardware = self._objects.only(), self._hardware_of(snapshot, now)
        facts = (snapshot.residents, snapshot.node, snapshot.kubelet, snapshot.topology)
        if (case := (*facts, hardware, node.metadata.uid, found)) == self._settled:
            return
        report, client = Report.of(snapshot, hardware) if self._is_on else WITHDRAWN, self._around.daemon.client
        self._message = f"CPUs: {len(snapshot.topology)}, NUMA nodes: {len(report.zones)}"
        problem = snapshot.kubelet.problem
        if found is None:
            if self._is_on:
                client.create(NodeResourceTopology, report.body(node))
        elif found.metadata.labels.get(names.MANAGED_BY) != names.MANAGER:
            problem = (
                f"another exporter keeps the NodeResourceTopology {node.name}, so no pod can be pinned here; "
                f"stop it and delete the object, or switch the gate {Gate.TOPOLOGY} off"
            )
        elif patch := report.patch(found, node):
            client.patch(found, patch)
        self._settled = case
        self._tell(problem)

    def _hardware_of(self, snapshot: Snapshot, now: float) -> Hardware:
        known = self._hardware
        if known is None or known[0] != snapshot.topology or now > known[1]:
            read = Hardware.read(self._around.options.host, snapshot.topology)
            known = self._hardware = snapshot.topology, now + _HARDWARE_SECONDS, read
        return known[2]

    def _tell(self, problem: str = "") -> None:
        mechanisms, problems = (["nodeResourceTopology"], filter(None, [problem])) if self._is_on else ([], ())
        self.features: list[Feature] = [decision.feature(Gate.TOPOLOGY, mechanisms, self._message, problems)]
