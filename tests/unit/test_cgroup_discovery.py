"""Layouts that the sandbox's containerd and cgroupfs driver do not produce, as directory trees."""

import pytest

from nodeagent.cgroups.discovery import Finder, container_directories
from nodeagent.cgroups.hierarchy import Hierarchy
from tests.builders import pod

UID = "0a1b2c3d-0000-4000-8000-123456789abc"
UID_ = UID.replace("-", "_")
STATIC_UID = "f" * 32
ID, PAUSE = "a" * 64, "b" * 64
RUNNING = {"containerStatuses": [{"name": "app", "containerID": f"any://{ID}"}, {"name": "waiting"}]}
KIND_ROOT = "kubelet.slice/kubelet-kubepods.slice"


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def hierarchy(request, tmp_path):
    if request.param == 2:
        (tmp_path / "cgroup.controllers").touch()
    return Hierarchy.at(tmp_path)


@pytest.mark.parametrize(
    ("directory", "child"),
    [
        (f"kubepods/pod{UID}", "{}"),
        (f"kubepods/besteffort/pod{UID}", "crio-{}"),
        (f"kubelet/kubepods/burstable/pod{UID}", "{}"),
        (f"kubepods.slice/kubepods-pod{UID_}.slice", "docker-{}.scope"),
        (f"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{UID_}.slice", "cri-containerd-{}.scope"),
        (f"{KIND_ROOT}/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod{UID_}.slice", "crio-{}.scope"),
    ],
)
def test_pods_and_containers_are_found_by_their_ids(hierarchy, directory, child):
    for name in (child.format(ID), child.format(PAUSE), f"crio-conmon-{ID}.scope", f"../pod{STATIC_UID}"):
        (hierarchy.tree / directory / name).mkdir(parents=True)
    (hierarchy.tree / "kubepods").mkdir(exist_ok=True)  # Left by an earlier driver.
    subject = pod(uid=UID, status=RUNNING)

    assert Finder(hierarchy).layout(now=0).directory_of(subject) == directory
    assert container_directories(hierarchy, subject, directory) == {"app": f"{directory}/{child.format(ID)}"}


@pytest.mark.parametrize(
    ("claimed", "owner", "directory"),
    [
        pytest.param(STATIC_UID, "Node", f"kubepods/pod{STATIC_UID}", id="a mirror pod"),
        pytest.param(STATIC_UID, "Job", None, id="an ordinary pod that poses as one"),
        pytest.param(UID, "Node", None, id="one that points at another pod"),
    ],
)
def test_static_pods(hierarchy, claimed, owner, directory):
    for uid in (UID, STATIC_UID):
        (hierarchy.tree / f"kubepods/pod{uid}").mkdir(parents=True)
    subject = pod(annotations={"kubernetes.io/config.mirror": claimed}, metadata={"ownerReferences": [{"kind": owner}]})

    assert Finder(hierarchy).layout(now=0).directory_of(subject) == directory


def test_a_missing_root_is_named_and_found_once_it_appears(hierarchy):
    finder = Finder(hierarchy)
    assert finder.layout(now=0).pods is None
    assert "no cgroup kubepods" in finder.problem()

    (hierarchy.tree / "kubepods").mkdir(parents=True)

    assert finder.layout(now=1).pods == {}


def test_a_root_can_be_given(hierarchy):
    (hierarchy.tree / f"odd/pod{UID}").mkdir(parents=True)

    assert Finder(hierarchy, "odd").layout(now=0).pods == {UID: f"odd/pod{UID}"}
