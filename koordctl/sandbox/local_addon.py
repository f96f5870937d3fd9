"""Runs the addon's Deployments as local processes, each under its own ServiceAccount, where no pod can run."""

import json
from copy import deepcopy
from dataclasses import dataclass, field

from koord.api.meta import Json
from koord.config import scheduling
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
    extender_port: int = field(default_factory=free_port)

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
            account = pod["serviceAccountName"]
            token = self.processes.run(
                "kubectl", "create", "token", account, f"--namespace={namespace}", "--duration=720h"
            )
            kubeconfig = str(self.control_plane.write_kubeconfig(account, token.strip()))
            for container in pod["containers"]:
                self.processes.start(container["name"], self._command(container, pod, namespace, kubeconfig))

    def _command(self, container: Json, pod: Json, namespace: str, kubeconfig: str) -> list[str]:
        program = container["command"][0]
        if program == "kube-scheduler":
            config = json.loads(self._mounted(pod, "config.json"))
            config["clientConnection"] = config.get("clientConnection", {}) | {"kubeconfig": kubeconfig}
            for each in config["extenders"]:
                each["urlPrefix"] = f"http://127.0.0.1:{self.extender_port}"
            return [program, f"--config={self._saved('koord-scheduler.json', json.dumps(config))}", "--secure-port=0"]
        command = [*python_module(daemon_modules()[program])]
        command += (each for each in container["args"] if not each.startswith("--config="))
        command += [f"--kubeconfig={kubeconfig}", f"--namespace={namespace}", "--http-address=127.0.0.1:0"]
        if program == "koord-webhook":
            command += ["--bind-address=127.0.0.1", "--host=127.0.0.1", f"--port={self.webhook_port}"]
        if program == "koord-manager":
            command.append("--recommender-metrics-address=127.0.0.1:0")
        if program == "koord-extender":
            path = self._saved("koord-extender.json", self._mounted(pod, scheduling.KEY))
            command += [f"--config={path}", f"--extender-address=127.0.0.1:{self.extender_port}"]
        return command

    def _mounted(self, pod: Json, key: str) -> str:
        wanted = ("ConfigMap", pod["volumes"][0]["configMap"]["name"])
        return str(
            next(each for each in self.objects if (each["kind"], each["metadata"]["name"]) == wanted)["data"][key]
        )

    def _saved(self, name: str, text: str) -> str:
        (path := self.processes.state / name).write_text(text)
        return str(path)
