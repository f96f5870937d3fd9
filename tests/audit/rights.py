"""What the addon grants to its components, and what API servers' audit logs show them doing."""

import json
from typing import NamedTuple

from koordctl.addon.render import render_addon

AGENTS = ("koord-", "koordlet/", "kube-scheduler/")  # Tests borrow our accounts too, under other names.
EVERYTHING_ON = {
    "featureGates": "AllAlpha=true",
    "liveChanges": True,
    "scheduler": {"placeholders": True},
    "descheduler": {"enabled": True, "allowDelete": True},
}


class Right(NamedTuple):
    account: str
    verb: str
    group: str
    resource: str
    name: str = ""  # With none, any.

    def __str__(self):
        return f"{self.account} {self.verb} {self.resource}{f'.{self.group}' * bool(self.group)} {self.name}".strip()


class Request(NamedTuple):
    right: Right
    is_refused: bool
    where: str


def granted():
    """The roles that Kubernetes ships for its own scheduler are left out."""
    objects = render_addon(EVERYTHING_ON)
    roles = (each for each in objects if each["kind"].endswith("Role"))
    rules = {(each["kind"], each["metadata"]["name"]): each["rules"] for each in roles}
    return {
        Right(subject["name"], verb, group, resource, name)
        for binding in objects
        if binding["kind"].endswith("RoleBinding")
        for rule in rules.get((binding["roleRef"]["kind"], binding["roleRef"]["name"]), ())
        for subject in binding["subjects"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }


def requests(logs):
    for log in logs:
        with log.open() as lines:
            for line in lines:
                if line.endswith("}\n") and (found := _request(json.loads(line), log.name)):  # A kill may cut a line.
                    yield found


def _request(entry, log):
    account, target = entry["user"]["username"].rpartition(":")[2], entry.get("objectRef", {})
    if not (account.startswith("koord") and entry.get("userAgent", "").startswith(AGENTS)):
        return None
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource")))) or entry["requestURI"]
    right = Right(account, entry["verb"], target.get("apiGroup", ""), resource, target.get("name", ""))
    is_refused = entry.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
    return Request(right, is_refused, f"{log} at {entry['requestReceivedTimestamp']}")


def unused(rights, made):
    done = {each.right for each in made if not each.is_refused}
    return rights - done - {each._replace(name="") for each in done}
