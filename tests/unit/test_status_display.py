import json
from dataclasses import replace

import pytest

from koord.api.lifecycle import Phase
from koordctl.options import Format
from koordctl.status.display import Page, lines
from koordctl.status.node_display import number
from koordctl.status.watch import Frame, append
from tests.builders import batch
from tests.overviews import agent, borrower, deployment, event, held_to, job, load, node, report, seen, settings


def text(overview, **page):
    return [each.plain for each in lines(overview, Page(**page))]


@pytest.fixture(scope="module")
def crowd():
    names = [f"node-{each:04}" for each in range(1000)]
    reports = [report(name, cpu=f"{position * 8}m") for position, name in enumerate(names)]
    reports[500], reports[600] = report(names[500], age=700), report(names[600], features=held_to(100))
    events = [event(name=f"job-{each}", age=each, message="\N{SNOWMAN} " * 200) for each in range(300)]
    return seen(nodes=list(map(node, names)), reports=reports, events=events, jobs=[job()])


def test_a_small_cluster_without_colour_or_utf_8():
    overview = seen(
        nodes=[node("a", batch("3000", "40Gi")), node("b", batch("4000", "45Gi"))],
        reports=[report("a"), report("b", features=held_to(1500))],
        pods=[load({"cpu": "1", "memory": "5Gi"}), borrower(1000, "10Gi", on="b"), agent("b")],
        events=[event(on="b", age=900)],
        jobs=[job(age=30)],
    )

    assert text(overview, is_plain=True) == [
        "koordinator in koordinator-system: Active  2030-03-17T17:46:40Z",
        "Ready    manager 2/2",
        "Leaders  manager x2x8k",
        "Nodes    1 suppressed",
        "",
        "        REQUESTED         USED              LENT              BORROWED",
        "Total of 2 nodes (20 cores and 200 GiB)  2 Lending",
        "  cores ..........  1.00  ##........  4.00  ####......  7.00  ..........  1.00",
        "  GiB   ..........  5.00  ##........  40.0  ####......  85.0  ..........  10.0",
        "b (10 cores and 100 GiB)  suppressed to 1.5 cores; Lending",
        "  cores ..........  0.00  ##........  2.00  ####......  4.00  #.........  1.00",
        "  GiB   ..........  0.00  ##........  20.0  ####......  45.0  #.........  10.0",
        "a (10 cores and 100 GiB)  Lending",
        "  cores #.........  1.00  ##........  2.00  ###.......  3.00  ..........  0.00",
        "  GiB   ..........  5.00  ##........  20.0  ####......  40.0  ..........  0.00",
        "",
        "Last 60m: 1 eviction and 1 migration",
        "  30s ago  Moved    default/web  a -> b",
        "  15m ago  Evicted  default/job  b       memory is short",
    ]


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize(("width", "height"), [(80, 23), (80, 50), (200, 70), (40, 10), (1, 1)])
def test_a_thousand_nodes_fit_any_terminal(crowd, width, height, is_plain):
    shown = text(crowd, width=width, height=height, is_plain=is_plain)

    assert height - 3 <= len(shown) <= height
    assert max(map(len, shown)) <= width
    assert all(map(str.isascii, shown)) or not is_plain


@pytest.mark.parametrize("height", [23, 50, None])
def test_of_a_thousand_nodes_the_troubled_and_then_the_busiest_are_shown(crowd, height):
    shown = text(crowd, height=height)

    nodes = [each for each in shown if each.startswith("node-")]
    assert [each[:9] for each in nodes[:4]] == ["node-0500", "node-0600", "node-0999", "node-0998"]
    assert "silent for 11m" in nodes[0]
    assert f"{1000 - len(nodes)} of 1000 nodes are not shown; --all shows them" in shown
    (bands,) = (each.split()[2::2] for each in shown if each.startswith("  CPU"))
    assert bands == ["250", "252", "248", "250", "0"]
    assert any(each.startswith("Last 60m: 300 evictions and 1 migration;") for each in shown)


def test_all_leaves_nothing_out(crowd):
    shown = text(crowd, shows_all=True)

    assert (sum(each.startswith("node-") for each in shown), sum(" ago " in each for each in shown)) == (1000, 301)


@pytest.mark.parametrize(
    ("addon", "words"),
    [
        ({"phase": Phase.ABSENT}, "The addon is not installed"),
        ({"phase": Phase.PAUSED}, "koordctl cleanup has paused the addon"),
        ({"workloads": [deployment(ready=0)]}, "Problem  manager: 0 of 2 pods are ready"),
        ({"settings": settings("{")}, "Problem  ConfigMap koordinator-system/slo-controller-config: colocation-config"),
    ],
)
def test_trouble_with_the_addon_is_told_in_words(addon, words):
    assert any(each.startswith(words) for each in text(seen(addon=addon)))


def test_what_is_unknown_is_not_shown_as_zero():
    shown = text(seen(pods=None, events=None, jobs=None), is_plain=True)

    assert shown[-2].split() == ["cores", "?", "##........", "2.00", "####......", "4.00", "?"]


def test_text_from_the_cluster_cannot_steer_the_terminal():
    odd = "\x1b[2J[bold]\nmore"
    overview = seen(events=[event(message=odd, name=odd)], reports=[report(features=[{"problem": odd}])])

    shown = "".join(text(overview))

    assert shown.isprintable()
    assert shown.count(r"\x1b[2J[bold] more") == 3


@pytest.mark.parametrize(
    ("value", "shown"),
    [(0, "0.00"), (9.996, "10.0"), (99.96, "100"), (99_999, "99999"), (256_000, "256k"), (9e18, "9e+18")],
)
def test_a_figure_takes_five_characters_at_most(value, shown):
    assert number(value) == shown


def test_a_piped_watch_repeats_neither_a_screen_nor_a_warning(capsys):
    same, behind, less_behind = seen(), seen(behind=("nodes", "pods")), seen(behind=("pods",))
    frames = [Frame(same), Frame(replace(same, at=same.at + 2)), Frame(same, "no route"), Frame(same, "refused")]

    append([*frames, Frame(behind), Frame(less_behind)], Format.JSON, Page)

    out, err = capsys.readouterr()
    assert [len(json.loads(each)["warnings"]) for each in out.splitlines()] == [0, 1, 1]
    assert err.splitlines() == [
        "warning: no route; trying again",
        "the API server answers again",
        "warning: cannot watch nodes or pods, so what comes from them may be out of date",
    ]
