"""What the addon grants to its components, and what API servers' audit logs show them doing."""

import json
from datetime import datetime, timedelta
from typing import NamedTuple

from koordctl.addon.render import render_addon

AGENTS = ("koord-", "koordlet/", "kube-scheduler/")  # Tests borrow our accounts too, under other names.
RBAC = "rbac.authorization.k8s.io"
LOADING = timedelta(seconds=3)  # An API server refuses everyone until it has read the roles, or a change to them.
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
    where: str
    is_refused: bool
    is_planted: bool  # A test had removed the account's role or binding, or had just restarted the API server.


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
            entries = [json.loads(line) for line in lines if line.endswith("}\n")]  # A kill may cut a line.
        outages = list(_outages(entries))
        for entry in entries:
            account = entry["user"].get("username", "").rpartition(":")[2]
            if account.startswith("koord") and entry.get("userAgent", "").startswith(AGENTS):
                at = _time(entry)
                is_refused = entry.get("annotations", {}).get("authorization.k8s.io/decision") == "forbid"
                is_planted = is_refused and any(
                    who in ("", account) and start <= at <= end for who, start, end in outages
                )
                yield Request(_right(account, entry), f"{log.name} at {at:%T}", is_refused, is_planted)


def _time(entry):
    return datetime.fromisoformat(entry["requestReceivedTimestamp"])


def _right(account, entry):
    target = entry.get("objectRef", {})
    resource = "/".join(filter(None, (target.get("resource"), target.get("subresource")))) or entry["requestURI"]
    return Right(account, entry["verb"], target.get("apiGroup", ""), resource, target.get("name", ""))


def _outages(entries):
    """Whose rights were gone, and from when to when. No name stands for everyone."""
    gone = {}
    for entry in entries:
        target, at = entry.get("objectRef", {}), _time(entry)
        if target.get("apiGroup") != RBAC or entry.get("responseStatus", {}).get("code", 500) >= 300:
            continue
        key = target["resource"], target.get("namespace"), target.get("name", "")
        if entry["user"]["username"] == "system:apiserver" and entry["verb"] == "list":
            yield "", at - LOADING, at + LOADING
        elif entry["verb"] == "delete" and key[2].startswith("koordinator:"):
            gone.setdefault(key, at)
        elif entry["verb"] in ("create", "patch") and key in gone:
            yield key[2].split(":")[1], gone.pop(key), at + LOADING
    for key, since in gone.items():
        yield key[2].split(":")[1], since, max(map(_time, entries))


def unused(rights, made):
    done = {each.right for each in made if not each.is_refused}
    return rights - done - {each._replace(name="") for each in done}
