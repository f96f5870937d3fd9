"""What a node's cgroups hold, under the same names on v1 and v2, and the objects that change them."""

import os
from pathlib import Path

from tests.cluster.actions import IS_V2, cgroup_of
from tests.support import require, run

ON_A_DISK = "/usr"
_THROTTLES = {"read_bps": "rbps", "write_bps": "wbps", "read_iops": "riops", "write_iops": "wiops"}
_V1 = {
    "cpu": "cpu.cfs_quota_us",
    "memory": "memory.limit_in_bytes",
    "with_swap": "memory.memsw.limit_in_bytes",
    "soft": "memory.soft_limit_in_bytes",
    "cpus": "cpuset.cpus",
    **{name: f"blkio.throttle.{name}_device" for name in _THROTTLES},
}
_V2 = {"cpu": "cpu.max", "memory": "memory.max", "low": "memory.low", "cpus": "cpuset.cpus", "io": "io.max"}


def disk():
    """The path and the number of the whole disk that holds ON_A_DISK. Tests limit pods on it, and never load it."""
    device = Path(ON_A_DISK).stat().st_dev
    folder = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    require(folder.exists() and not any(folder.glob("slaves/*")), f"{ON_A_DISK} on a disk or a partition")
    whole = folder.parent if (folder / "partition").exists() else folder
    return f"/dev/{whole.name}", (whole / "dev").read_text().strip()


def held(node, directory):
    """A file that is empty or missing is left out."""
    paths = {
        f"/sys/fs/cgroup/{'' if IS_V2 else file.partition('.')[0]}/{directory}/{file}": name
        for name, file in (_V2 if IS_V2 else _V1).items()
    }
    lines = run("on-node", node, "grep", "-sH", ".", *paths, check=False).stdout.splitlines()
    found = {paths[path]: text for path, _, text in (line.partition(":") for line in lines)}
    assert "cpu" in found, f"{node} has no cgroup {directory}"
    number, *rates = found.pop("io", "none").split()
    given = dict(each.split("=") for each in rates)
    throttles = {name: f"{number} {given[key]}" for name, key in _THROTTLES.items() if given.get(key, "max") != "max"}
    return found | throttles | {"cpu": found["cpu"].split()[0]}


def held_by(pod, container=None):
    return held(pod["spec"]["nodeName"], cgroup_of(pod, container))


def all_held_by(pod):
    return {name: held_by(pod, name) for name in (None, *(each["name"] for each in pod["spec"]["containers"]))}


def cgroups(namespace, name, **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "resources.alibabacloud.com/v1alpha1", "kind": "Cgroups", "metadata": metadata, "spec": spec}
