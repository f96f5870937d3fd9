"""KubeVela in the sandbox, from the `vela` and `vela-core` programs on PATH.

vela-core needs its chart's CRDs and built-in definitions, which neither program carries. If the chart cannot be
found, vela_stand_ins.yaml takes its place.
"""

import os
import shutil
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from koord.api.meta import Json
from koordctl import manifests, yaml_text
from koordctl.addon.application import FOLDER
from koordctl.errors import UserError
from koordctl.sandbox.control_plane import ControlPlane
from koordctl.sandbox.plan import Vela
from koordctl.sandbox.processes import Processes

NAMESPACE = "vela-system"
CHART_VARIABLE = "KOORD_VELA_CHART"
STATE_KEEP_SECONDS = 10

_APPLICATION = f"/apis/core.oam.dev/v1beta1/namespaces/{NAMESPACE}/applications/addon-koordinator"
_CHART_GATES = ("MultiStageComponentApply", "ZstdResourceTracker", "ZstdApplicationRevision")
_NAMESPACE_TEMPLATE = '{{ include "systemDefinitionNamespace" . }}'
_STAND_IN_KINDS = {
    "core.oam.dev/v1beta1": (
        *("Application", "ApplicationRevision", "ResourceTracker", "DefinitionRevision", "ComponentDefinition"),
        *("TraitDefinition", "PolicyDefinition", "WorkflowStepDefinition", "WorkloadDefinition"),
    ),
    "core.oam.dev/v1alpha1": ("Policy", "Workflow"),
    "cue.oam.dev/v1alpha1": ("Package",),
}


def find() -> Vela | None:
    command, core = shutil.which("vela"), shutil.which("vela-core")
    if not (command and core):
        return None
    core_path = Path(core).resolve()
    if given := os.environ.get(CHART_VARIABLE):
        if not Path(given, "crds").is_dir():
            raise UserError(f"{CHART_VARIABLE} must name the vela-core chart's folder, and {given} has no crds in it")
        charts = [Path(given).resolve()]
    else:  # As in a checkout of KubeVela, whose programs are built into bin/.
        charts = [folder / "charts/vela-core" for folder in core_path.parents[:2]]
    chart = next((str(each) for each in charts if (each / "crds").is_dir()), "")
    return Vela(command=str(Path(command).absolute()), core=str(core_path), chart=chart)


def start(vela: Vela, processes: Processes, cluster: ControlPlane) -> None:
    crds, definitions = _from_chart(Path(vela.chart)) if vela.chart else _stand_ins()
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}
    cluster.create([namespace, *crds])
    processes.run("kubectl", "wait", "--for=condition=Established", "--timeout=300s", "crd", "--all")
    cluster.create(definitions)
    processes.start(
        "vela-core",
        [
            vela.core,
            *("--metrics-addr=127.0.0.1:8080", "--health-addr=127.0.0.1:9440"),
            f"--application-re-sync-period={STATE_KEEP_SECONDS}s",
            f"--feature-gates={','.join(f'{gate}=true' for gate in _CHART_GATES)}",
        ],
    )
    schema = f"/api/v1/namespaces/{NAMESPACE}/configmaps/component-schema-k8s-objects"
    processes.wait_for("vela-core", lambda: not cluster.get(schema))  # It writes one for each definition.


def enable(vela: Vela, arguments: list[str], processes: Processes, cluster: ControlPlane) -> None:
    # vela takes the addon's name from its folder.
    shutil.copytree(FOLDER, processes.state / "koordinator")
    # The version check looks for a vela-core Deployment, and ours is a bare process.
    processes.run(vela.command, "addon", "enable", "koordinator", "--skip-version-validating", *arguments)
    processes.wait_for("the addon", lambda: cluster.get(_APPLICATION).get("status", {}).get("status") != "running")


def _from_chart(chart: Path) -> tuple[list[Json], list[Json]]:
    templates = sorted(
        path for name in ("defwithtemplate", "velaql") for path in chart.glob(f"templates/{name}/*.yaml")
    )
    texts = (path.read_text(encoding="utf-8").replace(_NAMESPACE_TEMPLATE, NAMESPACE) for path in templates)
    definitions = [document for text in texts for _, document in yaml_text.load_documents(text) if document]
    return [each.body for each in manifests.read([str(chart / "crds")])], definitions


def _stand_ins() -> tuple[list[Json], list[Json]]:
    text = files("koordctl.sandbox").joinpath("vela_stand_ins.yaml").read_text(encoding="utf-8")
    return list(_schemaless_crds()), [document for _, document in yaml_text.load_documents(text)]


def _schemaless_crds() -> Iterator[Json]:
    for api_version, kinds in _STAND_IN_KINDS.items():
        group, version = api_version.split("/")
        for kind in kinds:
            plural = "policies" if kind == "Policy" else f"{kind.lower()}s"
            schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
            served = {
                "name": version,
                "served": True,
                "storage": True,
                "schema": schema,
                "subresources": {"status": {}},
            }
            yield {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Cluster" if kind == "ResourceTracker" else "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [served],
                },
            }
