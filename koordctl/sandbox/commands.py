"""koordctl sandbox ..."""

import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Annotated

import typer
from msgspec import structs

from koordctl import cache, conda, terminal
from koordctl.addon import arguments
from koordctl.addon.render import render_addon
from koordctl.errors import UserError
from koordctl.sandbox import debian, images, python_layer, session, vela
from koordctl.sandbox.plan import KUBERNETES_VERSION, KUBERNETES_VERSIONS, MAX_NODES, Plan

app = typer.Typer(help="A real, throw-away Kubernetes.")

_HOST_PROGRAMS = {"unshare": "util-linux", "nsenter": "util-linux", "mount": "mount", "ldd": "libc-bin"}
SANDBOX_ARGUMENTS = (
    f"kubernetesVersion={KUBERNETES_VERSION}",
    f"scheduler.image={images.SCHEDULER}",
    "imagePullPolicy=Never",
    r"nodeSelector.kubernetes\.io/hostname=node1",  # The other nodes stay idle, and have all the more to lend.
)
_SANDBOX_TOOLS = ("kubectl", "koordctl", "on-node")


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="The default is a shell.")
    ] = None,
    nodes: Annotated[int, typer.Option(min=0, max=MAX_NODES, help="How many nodes.")] = 2,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An addon parameter.")
    ] = None,
    no_addon: Annotated[bool, typer.Option("--no-addon", help="Start Kubernetes alone.")] = False,
    no_vela: Annotated[bool, typer.Option("--no-vela", help="Do not use vela and vela-core from PATH.")] = False,
    simulate_nodes: Annotated[
        bool, typer.Option("--simulate-nodes", help="Do without real nodes, even as root.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long starting may take.")] = 300,
    logs: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the cluster's logs here.")] = None,
    audit: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="KOORD_SANDBOX_AUDIT", help="Log each ServiceAccount's requests here."),
    ] = None,
    kubernetes: Annotated[str, typer.Option(metavar="VERSION", help=" or ".join(KUBERNETES_VERSIONS))] = "1.34",
) -> None:
    """Run a command beside a cluster with the addon ready in it, and exit with the command's code."""
    command = command or [os.environ.get("SHELL") or "sh"]
    if sys.platform != "linux":
        raise UserError("the sandbox needs Linux; run it in a virtual machine")
    if command[0] not in _SANDBOX_TOOLS and not shutil.which(command[0]):
        raise UserError(f"{command[0]}: command not found")
    if no_addon and settings:
        raise UserError("--set is for the addon, so it cannot go with --no-addon")
    if (version := KUBERNETES_VERSIONS.get(".".join(kubernetes.removeprefix("v").split(".")[:2]))) is None:
        raise UserError(f"--kubernetes must be {' or '.join(KUBERNETES_VERSIONS)}, not {kubernetes}")
    real_nodes = nodes > 0 and not simulate_nodes and os.geteuid() == 0
    if real_nodes:
        _check_host()
    given = [*SANDBOX_ARGUMENTS, f"kubernetesVersion={version}", *(settings or [])]
    objects = [] if no_addon else render_addon(arguments.parse(given))
    # vela would wait for ever for pods that simulated nodes cannot run.
    kubevela = vela.find() if real_nodes and not no_vela else None
    plan = _fetch_programs(
        Plan(
            nodes=nodes,
            real_nodes=real_nodes,
            timeout_seconds=timeout,
            objects=objects,
            arguments=given,
            vela=kubevela,
            cache=str(cache.folder()),
            kubernetes_bin="",
            logs=_log_folder(logs),
            audit_log=f"{_log_folder(audit)}/{uuid.uuid4().hex}.log" if audit else "",
            kubernetes_version=version,
        )
    )
    if not real_nodes:
        why = (
            "there are no nodes"
            if nodes == 0
            else "nodes are simulated" + ("" if simulate_nodes else " (real ones need root)")
        )
        terminal.say(
            f"The control plane is real, but {why}: no container runs, and our components are local processes."
        )
    raise typer.Exit(session.run(plan, command))


def _fetch_programs(plan: Plan) -> Plan:
    def below_cache(path: Path) -> str:
        return str(path.relative_to(plan.cache))

    specs = ["etcd >=3.4", *(f"kubernetes-{part} =={plan.kubernetes_version}" for part in ("server", "node", "client"))]
    plan = structs.replace(plan, kubernetes_bin=below_cache(conda.programs("kubernetes", specs)))
    if not plan.real_nodes:
        return plan
    runtime = debian.unpack("containerd", debian.NODE_PACKAGES)
    return structs.replace(plan, debian_root=below_cache(runtime), python_layer=below_cache(python_layer.cached()))


def _check_host() -> None:
    for program, package in _HOST_PROGRAMS.items():
        if not shutil.which(program):
            raise UserError(f"real nodes need {program}; install {package}, or pass --simulate-nodes")
    probe = ["unshare", "--net", "--mount", "--pid", "--cgroup", "--fork", "--mount-proc", "true"]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        raise UserError("real nodes need CAP_SYS_ADMIN; use a privileged container, or pass --simulate-nodes")


def _log_folder(logs: Path | None) -> str:
    if logs is None:
        return ""
    try:
        logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make {logs}: {error.strerror}") from None
    return str(logs.resolve())
