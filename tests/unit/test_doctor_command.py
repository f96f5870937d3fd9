"""What `koordctl doctor` makes of its findings."""

import ast
import re
import shlex
from dataclasses import fields
from types import SimpleNamespace

import pytest

from koord.api.nodemetric import Feature, NodeMetricStatus
from koord.api.reservation import Reservation
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError, UnreachableError
from koordctl.addon.render import metadata
from koordctl.doctor import display, probes
from koordctl.doctor.checks import addon, cluster
from koordctl.doctor.display import Target
from koordctl.doctor.examination import AFTER, ALWAYS, BEFORE, examine
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Severity
from koordctl.doctor.gather import gather
from koordctl.doctor.reader import Reader
from tests.builders import ROOT
from tests.examining import (
    OURS,
    component_pod,
    facts,
    findings,
    made,
    marker,
    named,
    node,
    profiles,
    report,
    workload,
    workloads,
)

FORBIDDEN = ApiError(403, "forbidden")
BY_VELA = {"app.oam.dev/name": "addon-koordinator"}
PAUSED = {"marker": marker(annotations={"koordinator.sh/cleanup": '{"version": 1, "id": "a"}'})}
READ = [each.name for each in fields(Facts) if callable(getattr(facts(), each.name))]


def text(**given):
    return [line.plain for line in display.lines(examine(facts(**given)), Target())]


def cannot(problem):
    return NodeMetricStatus(features=(Feature(name="CPUBurst", problem=problem),))


@pytest.mark.parametrize("is_installed", [False, True])
@pytest.mark.parametrize("name", READ)
def test_a_fact_that_cannot_be_read_raises_no_alarm(name, is_installed):
    assert {each.code for each in findings(is_installed=is_installed, **{name: FORBIDDEN})} <= {"NoRight"}


def test_a_check_that_cannot_run_says_so_and_stops_no_other():
    found = examine(facts(secret=FORBIDDEN, quotas=UnreachableError("timed out"), **PAUSED))

    assert [(each.code, each.subjects) for each in found.findings[:3]] == [
        ("AddonPaused", ()),
        ("NoRight", ("check/certificates",)),
        ("NoAnswer", ("check/quotas",)),
    ]
    assert found.has_failed


def test_warnings_and_unchecked_parts_are_no_failure():
    assert not examine(facts(version="v1.35.0", secret=FORBIDDEN)).has_failed


def test_a_thousand_nodes_fit_on_a_screen_and_json_names_them_all():
    names = [f"node{number}" for number in range(1000)]
    given = {
        "nodes": [node(name) for name in names],
        "workloads": workloads(workload("koordlet", 1000, 1000)),
        "component_pods": [component_pod(node_name=name) for name in names],
        "metrics": named(*(report(name, age=200 + number) for number, name in enumerate(names))),
        "agents": {name: cannot(f"trouble {number % 100}") for number, name in enumerate(names)},
    }

    shown, whole = text(**given), display.as_json(examine(facts(**given)), Target())["findings"]

    assert len(shown) < 45
    assert "failure  ReportStale  node/node0, node/node1, node/node2, node/node3 and 996 more" in shown
    assert "... and 95 more of SettingWithoutEffect; -o json has them all" in shown
    assert [len(each["subjects"]) for each in whole] == [1000, *[10] * 100, 0]


def test_what_the_cluster_says_stays_text():
    shown = text(agents={"a'; rm $(x)\x1b": cannot("\x1b[2J[red]\nfailure  Forged")})

    assert all(line.isprintable() for line in shown)
    assert r"  cause: CPUBurst: \x1b[2J[red] failure Forged" in shown
    assert ["koordctl", "explain", "node", r"a'; rm $(x)\x1b"] in [
        shlex.split(each) for each in shown if "explain" in each
    ]


@pytest.mark.parametrize(
    ("target", "command", "line"),
    [
        (Target(), ("vela", "a={b,c}"), "vela 'a={b,c}'"),
        (Target("my file", "prod"), ("kubectl", "get"), "kubectl get '--kubeconfig=my file' --context=prod"),
        (Target("my file"), ("vela", "version"), "env 'KUBECONFIG=my file' vela version"),
        (Target(None, "prod"), ("vela", "version"), ""),
    ],
)
def test_a_command_goes_to_the_cluster_that_was_examined(target, command, line):
    assert target.line(command) == line


def test_a_parameter_is_set_with_vela_only_if_vela_installed_the_addon():
    (plain,) = findings(version="v1.35.1")
    (by_vela,) = findings(version="v1.35.1", marker=marker(BY_VELA))

    assert "kubernetesVersion=v1.35.1" in plain.fix and not plain.command
    assert by_vela.command == ("vela", "addon", "upgrade", "koordinator", "kubernetesVersion=v1.35.1")


@pytest.mark.parametrize(
    ("repository", "more"),
    [("registry.k8s.io/kube-scheduler", ()), ("mirror:5000/it", ("scheduler.image=mirror:5000/it:v1.36.2",))],
)
def test_a_mirrored_scheduler_needs_a_new_tag_too(repository, more):
    running = workloads(workload("koord-scheduler", image=f"{repository}:v1.34.3"))

    (found,) = findings(version="v1.36.2-eks-1", marker=marker(BY_VELA), workloads=running)

    assert found.command[4:] == ("kubernetesVersion=v1.36.2-eks-1", *more)


def test_closing_profiles_keeps_the_namespaces_that_own_one():
    owned = profiles({"labels": {"app.oam.dev/namespace": "platform"}})

    (found,) = findings(groups={"core.oam.dev"}, vela=[workload("vela")], marker=marker(BY_VELA), catalog=owned)

    assert found.command[-1] == "applicationNamespaces={platform,vela-system}"


def test_closing_profiles_needs_the_webhook_and_keeps_the_owners_of_reservations():
    held = [made(Reservation, "held", labels={"app.oam.dev/namespace": "shop"})]
    off = {"webhooks": [], "workloads": workloads(without="koord-webhook")}

    found = findings(groups={"core.oam.dev"}, vela=[workload("vela")], marker=marker(BY_VELA), reservations=held, **off)

    (command,) = (each.command for each in found if each.code == "ProfilesOpen")
    assert command[4:] == ("webhook.enabled=true", "applicationNamespaces={shop,vela-system}")


@pytest.mark.parametrize("error", [FORBIDDEN, ApiError(500, "etcdserver: request timed out")])
def test_a_cluster_that_gives_only_its_version_does_not_pass(error, monkeypatch):
    def request(_method, path, *_, **__):
        if "version" not in path:
            raise error
        return b'{"gitVersion": "v1.34.3"}'

    monkeypatch.setattr(probes, "server_time", lambda _: 0.0)

    with pytest.raises(ApiError):
        gather(Client(SimpleNamespace(request=request)), None)


def test_a_copy_of_the_marker_does_not_outweigh_the_workloads():
    listing = b'{"metadata": {}, "items": [{"metadata": {"name": "koordinator-lifecycle", "namespace": "backup"}}]}'
    reader = Reader(Client(SimpleNamespace(request=lambda *_, **__: listing)))

    assert (reader.home([]), reader.home([workload("koord-manager")])) == ("backup", OURS)


def test_a_server_that_is_not_kubernetes_is_no_cluster():
    with pytest.raises(KubeError, match="does not answer as Kubernetes does"):
        gather(Client(SimpleNamespace(request=lambda *_, **__: b"<html>")), None)


def test_the_manual_has_every_check_and_every_code_with_its_severity():
    page = (ROOT / "docs/doctor.md").read_text()
    trees = (ast.parse(path.read_text()) for path in (ROOT / "koordctl/doctor").rglob("*.py"))
    calls = (each for tree in trees for each in ast.walk(tree) if isinstance(each, ast.Call))
    raised = {(each.args[0].value, each.func.id) for each in calls if getattr(each.func, "id", "") in list(Severity)}

    assert set(re.findall(rf"`(\w+)` \| ({'|'.join(Severity)}) \|", page)) == raised
    assert len(dict(raised)) == len(raised)
    assert set(re.findall(r"^\| `([a-z-]+)` \| `[A-Z]", page, re.MULTILINE)) == {*ALWAYS, *BEFORE, *AFTER}


def test_it_expects_what_the_addon_declares():
    crds = "".join(path.read_text() for path in (ROOT / "addon/resources/crds").iterdir())
    shared = re.search(r"_sharedNamespaces: (.*)", (ROOT / "addon/resources/cluster.cue").read_text())[1]

    assert sorted(re.findall(r"^  name: (\S+\.\S+)$", crds, re.MULTILINE)) == addon.DEFINITIONS
    assert tuple(ast.literal_eval(shared)) == cluster.SHARED_NAMESPACES
    assert cluster.release(metadata()["system"]["vela"].removeprefix(">=")) == cluster.OLDEST_VELA
    assert cluster.release(metadata()["system"]["kubernetes"].removeprefix(">=")) == (1, cluster.OLDEST_MINOR)
