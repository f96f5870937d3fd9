"""Follows pods and jobs by watches, and so sees every state that the cluster passes through."""

import json
import threading
from collections import Counter

from koord.api.migration import PodMigrationJob
from koord.api.pod import Pod
from koord.kube.client import path_of
from tests.cluster.placement.world import condition

_WATCH_SECONDS = 3600


def uid(found):
    return found["metadata"]["uid"]


def app(pod):
    return pod["metadata"].get("labels", {}).get("app")


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def is_serving(pod):
    return condition(pod, "Ready").get("status") == "True" and not is_leaving(pod)


def phase(job):
    return job.get("status", {}).get("phase")


class Observer:
    def __init__(self, client, namespaces):
        self.pods, self.jobs, self._changes, self._namespaces = {}, {}, [], namespaces
        for kind, current in ((Pod, self.pods), (PodMigrationJob, self.jobs)):
            client.list_all(kind)  # A new kind's first watch may be refused until its store is up.
            threading.Thread(target=self._follow, args=(client, kind, current), daemon=True).start()

    def _follow(self, client, kind, current):
        query = {"watch": "true", "timeoutSeconds": str(_WATCH_SECONDS)}
        for line in client.transport.lines(path_of(kind.KIND), query, timeout=_WATCH_SECONDS):
            change = json.loads(line)
            if kind is PodMigrationJob or change["object"]["metadata"]["namespace"] in self._namespaces:
                self._changes.append(change)
                _enter(current, change)

    def states(self):
        """The pods and the jobs after each change. Both are in one store, so their versions put them in order."""
        state = {"Pod": {}, "PodMigrationJob": {}}
        for change in sorted(self._changes, key=lambda each: int(each["object"]["metadata"]["resourceVersion"])):
            _enter(state[change["object"]["kind"]], change)
            yield state["Pod"], state["PodMigrationJob"]

    def forget(self):
        """Call it when there are no pods and no jobs."""
        self._changes.clear()

    def disrupted(self):
        """The UIDs of the pods that have been told to end."""
        pods = (each["object"] for each in list(self._changes) if each["object"]["kind"] == "Pod")
        return {uid(each) for each in pods if is_leaving(each) or condition(each, "DisruptionTarget")}

    def peaks(self):
        """The most running jobs that any one scope has had, and the most pods that any workload has lacked."""
        peaks, most_serving, known = Counter(), Counter(), {}
        for pods, jobs in self.states():
            known |= pods
            moving = [known[each["spec"]["podRef"]["uid"]] for each in jobs.values() if phase(each) == "Running"]
            serving = Counter(app(each) for each in pods.values() if is_serving(each))
            most_serving |= serving
            counts = {
                "cluster": Counter("" for _ in moving),
                "node": Counter(each["spec"].get("nodeName") for each in moving),
                "namespace": Counter(each["metadata"]["namespace"] for each in moving),
                "workload": Counter(map(app, moving)),
                "unavailable": (lacking := most_serving - serving),
            }
            peaks |= Counter({scope: max(each.values(), default=0) for scope, each in counts.items()})
            peaks |= Counter({f"unavailable in {name}": count for name, count in lacking.items()})
        return peaks


def _enter(current, change):
    if change["type"] == "DELETED":
        current.pop(uid(change["object"]), None)
    else:
        current[uid(change["object"])] = change["object"]
