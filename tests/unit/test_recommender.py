"""Which samples go into which history, and when a status is written."""

from datetime import UTC, datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from controllers.recommender import metrics
from controllers.recommender.book import Book
from controllers.recommender.facts import Kill, Member, Published, SeenPod
from controllers.recommender.history import DAY
from controllers.recommender.policy import Advice, Advisor
from controllers.recommender.status import Verdict
from koord.api.amounts import Amounts
from koord.api.meta import convert, to_json
from koord.api.nodemetric import PodUsage
from koord.api.recommendation import AckRecommendation, Recommendation
from koord.api.selector import LabelSelector
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.usage.containers import ContainerMeter
from tests.builders import GI, MI, container, pod_in

NOW, WEB = 20_000 * DAY, "shop/Deployment/web"
USE = [("app", Amounts(500, GI))]


def member(*containers, owner=("ReplicaSet", "web-5d8c"), labels=None, **fields):
    reference = {"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "controller": True}
    labels = {"pod-template-hash": "5d8c"} if labels is None else labels
    raw = pod_in("shop", *containers, labels=labels, metadata={"ownerReferences": [reference]}, **fields)
    return Member.of(convert(raw, SeenPod))


@pytest.mark.parametrize(
    ("owner", "labels", "subject"),
    [
        (("ReplicaSet", "web-5d8c"), None, WEB),
        (("ReplicaSet", "web-5d8c"), {}, ""),
        (("StatefulSet", "db"), {}, "shop/StatefulSet/db"),
        (("DaemonSet", "logs"), {}, "shop/DaemonSet/logs"),
    ],
)
def test_a_pods_workload(owner, labels, subject):
    assert member(owner=owner, labels=labels).workload == subject


def test_sidecars_count_and_other_init_containers_do_not():
    assert member(initContainers=[container("once"), container("proxy", sidecar=True)]).containers == ("app", "proxy")


@pytest.mark.parametrize("resource", ["memory", "kubernetes.io/batch-memory"])
def test_only_an_oom_kill_is_a_kill(resource):
    def ended(name, reason):
        return {"name": name, "lastState": {"terminated": {"reason": reason, "finishedAt": "2024-10-04T00:00:00Z"}}}

    status = {"containerStatuses": [ended("app", "OOMKilled"), ended("other", "Error")]}

    assert member(container(limits={resource: "1Gi"}), status=status).kills == (Kill("app", NOW, GI),)


@pytest.fixture
def book():
    book = Book(Advisor(), lambda _key: None)
    book.follow(WEB, "shop/uid", None)
    return book


def test_repeated_late_and_stale_samples_are_dropped(book):
    times = (NOW - 60, NOW, NOW, NOW - 30, NOW - 601, NOW + 601)

    outcomes = [book.add(member(), USE, at=at, now=NOW) for at in times]

    assert outcomes == ["used", "used", "repeated", "repeated", "stale", "stale"]
    assert book.subjects[WEB].seen_seconds == 15 + 60


def test_a_gap_is_not_counted_as_measured(book):
    for at in (NOW, NOW + 2 * DAY):
        book.add(member(), USE, at=at, now=at)

    assert book.subjects[WEB].seen_seconds == 15 + 300


def test_a_report_cannot_invent_containers(book):
    book.add(member(), [*USE, ("made-up", Amounts(1, 1))], at=NOW, now=NOW)

    assert list(book.subjects[WEB].histories) == ["app"]


def test_a_kill_from_a_clock_that_is_ahead_erases_no_peak(book):
    book.add(member(), USE, at=NOW, now=NOW)
    book.add_kills(Member("shop/web", "", WEB, (), ("app",), True, (Kill("app", NOW + 99 * DAY, 0),)), now=NOW)

    assert list(book.subjects[WEB].histories["app"].peaks.values()) == [GI]


def test_a_selector_gathers_in_its_namespace_and_starts_again_when_it_changes(book):
    def follow(key, text):
        return book.follow(key, key, LabelSelector.parse(text).requirements())[0]

    own, foreign = follow("shop/Recommendation/a", "x=1"), follow("other/Recommendation/a", "x=1")
    book.add(member(labels={"x": "1"}), USE, at=NOW, now=NOW)

    assert (list(own.histories), foreign.histories) == (["app"], {})
    assert follow("shop/Recommendation/a", "x=1").histories
    assert not follow("shop/Recommendation/a", "x=2").histories


def test_a_history_comes_back_from_the_shelf_only_to_its_own_workload(book):
    book.add(member(), USE, at=NOW, now=NOW)
    book.shelve(WEB, now=NOW)

    assert book.add(member(), USE, at=NOW + 1, now=NOW) == "unwanted"
    assert not book.follow(WEB, "shop/later", None)[0].histories
    book.shelve(WEB, now=NOW)
    assert book.follow(WEB, "shop/uid", None)[0].histories


def test_an_import_replaces_a_shorter_history_but_keeps_its_peaks_and_kills(book):
    book.add(member(), USE, at=NOW, now=NOW)
    (subject := book.subjects[WEB]).histories["app"].add_kill(GI, at=NOW)
    longer = Advisor().new_history()
    longer.add(100, MI, at=NOW, seconds=300)

    book.adopt(subject, {"app": longer}, "source")

    found = Advisor().advise(subject.histories["app"])
    assert (found.seen_seconds, found.use.bytes, "OOM kill" in found.message) == (300, GI, True)


def verdict(millicores=1000, seen=DAY, **fields):
    amounts = Amounts(millicores, GI)
    return Verdict({"app": Advice(amounts, amounts, amounts, seen, "why")}, **fields)


def published(shown, now=NOW):
    status = shown.status_for(Published("shop/uid", "", WEB, is_ack=True), now=now)
    raw = {
        "metadata": {"name": "uid", "namespace": "shop"},
        "spec": {"workloadRef": {"kind": "Deployment", "name": "web"}},
    }
    return Published.of_ack(convert(raw | {"status": to_json(status)}, AckRecommendation))


@pytest.mark.parametrize(
    ("now", "new", "is_news"),
    [
        pytest.param(NOW, verdict(1020), False, id="a small rise"),
        pytest.param(NOW, verdict(1021), True, id="a rise"),
        pytest.param(NOW, verdict(950), False, id="a small fall"),
        pytest.param(NOW, verdict(949), True, id="a fall"),
        pytest.param(NOW, verdict(seen=DAY - 1), True, id="another confidence"),
        pytest.param(NOW, Verdict(), True, id="a container less"),
        pytest.param(NOW + DAY, verdict(last_at=NOW), False, id="old, with no sample since"),
        pytest.param(NOW + DAY, verdict(last_at=NOW + DAY), True, id="old"),
    ],
)
def test_what_is_worth_a_write(now, new, is_news):
    assert new.is_news_to(published(verdict()), now=now) == is_news


def test_another_fault_is_news():
    assert Verdict(fault="this").is_news_to(published(Verdict(fault="that")), now=NOW)
    assert not Verdict(fault="that").is_news_to(published(Verdict(fault="that")), now=NOW)


def test_a_condition_keeps_its_time_until_it_changes():
    before = published(verdict(seen=60))

    times = [
        verdict(seen=seen).status_for(before, now=NOW + 9).conditions[0].last_transition_time for seen in (99, DAY)
    ]

    assert times == [datetime.fromtimestamp(at, UTC) for at in (NOW, NOW + 9)]


def test_a_container_that_was_killed_before_any_sample_gets_no_advice_on_cpu():
    shown = published(verdict(seen=0))

    assert shown.targets == (("app", Amounts(0, GI)),)
    assert not verdict(seen=0).is_news_to(shown, now=NOW)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ({"type": "Workload"}, "must be workload or podSelector"),
        ({"type": "workload"}, "spec.target.workload is needed"),
        ({"type": "workload", "workload": {"kind": "Job", "name": "a"}}, "use podSelector"),
        (
            {"type": "workload", "workload": {"apiVersion": "apps.kruise.io/v1", "kind": "StatefulSet", "name": "a"}},
            "apps/v1",
        ),
        ({"type": "podSelector"}, "spec.target.podSelector is needed"),
        (
            {"type": "podSelector", "podSelector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}},
            "operator 'Is'",
        ),
    ],
)
def test_a_bad_target_is_named(target, cause):
    assert cause in Published.of(convert({"spec": {"target": target}}, Recommendation)).fault


def test_acks_metrics_under_both_names_whatever_a_status_holds():
    odd = Published("shop/mine", "", 'shop/Deployment/a"\\\n', (('b"', Amounts(1, 1)),))

    families = list(text_string_to_metric_families("".join(metrics.targets(lambda: [published(verdict(1500)), odd]))))

    assert [each.name.partition("_")[0] for each in families] == ["koord", "slo"]
    cpu, memory, other, _ = families[1].samples
    assert (cpu.value, memory.value, other.labels["workload_name"]) == (1.5, GI, 'a"\\\n')
    assert cpu.labels == {
        "namespace": "shop",
        "recommendation_name": "uid",
        "workload_api_version": "apps/v1",
        "workload_kind": "Deployment",
        "workload_name": "web",
        "container_name": "app",
        "resource": "cpu",
    }


def test_the_agent_reports_mean_cpu_and_the_peak_and_survives_a_reset(tmp_path):
    meter = ContainerMeter(Hierarchy(tmp_path, 2))
    (tmp_path / "c").mkdir()

    def use(now, cpu_seconds, mebibytes):
        for name, text in {
            "cpu.stat": f"usage_usec {cpu_seconds * 10**6}",
            "memory.current": (mebibytes + 7) * MI,
            "memory.stat": f"inactive_file {7 * MI}",
        }.items():
            (tmp_path / "c" / name).write_text(str(text))
        meter.sample([("shop/web", {"app": "c", "ended": "gone"})], 30, now=now)
        return [
            (each.name, each.usage) for each in meter.added_to([PodUsage(namespace="shop", name="web")])[0].containers
        ]

    assert use(0, 100, 9) == []
    assert use(15, 115, 1) == [("app", {"cpu": "1", "memory": str(9 * MI)})]
    assert use(30, 115, 1) == [("app", {"cpu": "500m", "memory": str(9 * MI)})]
    assert use(45, 118, 2) == [("app", {"cpu": "100m", "memory": str(2 * MI)})]
    assert use(60, 1, 2) == []
    assert use(75, 4, 2) == [("app", {"cpu": "200m", "memory": str(2 * MI)})]
