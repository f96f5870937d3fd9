"""Runs the addon's Deployments as local processes, each under its own ServiceAccount, where no pod can run."""

import json
from copy import deepcopy
from dataclasses import dataclass, field

from koord.api.meta import Json
from koordctl.sandbox.control_plane import ControlPlane, free_port
from koordctl.sandbox.images import daemon_modules
from koordctl.sandbox.plan import python_module
from koordctl.sandbox.processes import Processes


@dataclass
class LocalAddon:
    processes: Processes
    control_plane: ControlPlane
    objects: list[Json]
    webhook_port: int = field(default_factory=free_port)

    def api_objects(self) -> list[Json]:
        """All but the workloads, with the webhooks called on loopback."""
        objects = [deepcopy(each) for each in self.objects if each["kind"] not in ("Deployment", "DaemonSet")]
        for hook in (hook for each in objects for hook in each.get("webhooks", ())):
            hook["clientConfig"] = {
                "url": f"https://127.0.0.1:{self.webhook_port}{hook['clientConfig']['service']['path']}"
            }
        return objects

    def start(self) -> None:
        for deployment in (each for each in self.objects if each["kind"] == "Deployment" and each["spec"]["replicas"]):
            namespace, pod = deployment["metadata"]["namespace"], deployment["spec"]["template"]["spec"]
            account, container = pod["serviceAccountName"], pod["containers"][0]
            token = self.processes.run(
                "kubectl", "create", "token", account, f"--namespace={namespace}", "--duration=720h"
            )
            kubeconfig = str(self.control_plane.write_kubeconfig(account, token.strip()))
            program = container["command"][0]
            if program == "kube-scheduler":
                command = [program, f"--config={self._scheduler_config(pod, kubeconfig)}", "--secure-port=0"]
            else:
                command = [*python_module(daemon_modules()[program]), *container["args"]]
                command += [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}", "--http-address=127.0.0.1:0"]
            if program == "koord-webhook":
                command += ["--bind-address=127.0.0.1", "--host=127.0.0.1", f"--port={self.webhook_port}"]
            self.processes.start(deployment["metadata"]["name"], command)

    def _scheduler_config(self, pod: Json, kubeconfig: str) -> str:
        wanted = ("ConfigMap", pod["volumes"][0]["configMap"]["name"])
        source = next(each for each in self.objects if (each["kind"], each["metadata"]["name"]) == wanted)
        config = json.loads(source["data"]["config.json"]) | {"clientConnection": {"kubeconfig": kubeconfig}}
        path = self.processes.state / "koord-scheduler.json"
        path.write_text(json.dumps(config))
        return str(path)
