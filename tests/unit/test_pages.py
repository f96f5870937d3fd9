"""The manual points only at what exists."""

import re
from urllib.parse import urlsplit

import pytest
import typer

from koordctl.main import app
from tests import pages
from tests.builders import ROOT
from tests.slow.manual_steps import STEPS

KOORDCTL = typer.main.get_command(app)
each_page = pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def resolves(page, link):
    parts = urlsplit(link)
    target = (page.parent / parts.path).resolve() if parts.path else page
    return parts.scheme or (target.exists() and (not parts.fragment or parts.fragment in pages.anchors(target)))


def unknown_words(line):
    """The subcommands and flags that a line of shell gives koordctl, and that it does not have."""
    unknown = []
    for call in re.findall(r"(?:^|[ /(])(?:koordctl|kubectl koord) (.*?)(?= -- |\[-- | [|>;&]|\)|$)", line):
        command = KOORDCTL
        for word in (each.strip("[]").partition("=")[0] for each in call.split()):
            if word.startswith("-") and word != "-":
                flags = [flag for each in command.params for flag in (*each.opts, *each.secondary_opts)]
                unknown += [] if word in (*flags, "--help", "-h") else [word]
            elif word in getattr(command, "commands", ()):
                command = command.commands[word]
            elif hasattr(command, "commands") and not word.isupper():
                unknown.append(word)
                break
    return unknown


@each_page
def test_links_anchors_and_images_resolve(page):
    assert [link for link in pages.links(page) if not resolves(page, link)] == []


@each_page
def test_commands_flags_targets_and_examples_exist(page):
    lines = pages.code(page)
    targets = {target for line in lines for target in re.findall(r"^make ([a-z][\w-]*)", line)}
    examples = {path for line in lines for path in re.findall(r"\bexamples/[\w/.-]+", line)}

    assert {line: words for line in lines if (words := unknown_words(line))} == {}
    assert targets <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert [path for path in examples if not (ROOT / path).exists()] == []


def test_the_readmes_table_has_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\(docs/(\S+)\) \|", (ROOT / "README.md").read_text(), re.MULTILINE)

    assert sorted(listed) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


@pytest.mark.parametrize("page", STEPS)
def test_each_command_to_type_has_its_outcome_or_another_test(page):
    steps, commands = STEPS[page], pages.commands(ROOT / page)

    assert [each.text[: len(step.begins)] for step, each in zip(steps, commands, strict=True)] == [
        step.begins for step in steps
    ]
    assert [step for step in steps if not (step.prints or step.instead_of or step.covered_by)] == []
    assert [step for step in steps if not (ROOT / step.covered_by).exists()] == []


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("koordctl explain pod -f FILE... [-n NAMESPACE] [-o json]", []),
        (".venv/bin/koordctl sandbox run --nodes 0 -- pytest --lf", []),
        ("koordctl addon render | kubectl apply --server-side -f -", []),
        ("koordctl explain pods NAME", ["pods"]),
        ("kubectl koord cleanup [--evict] [--kill=true]", ["--kill"]),
    ],
)
def test_a_wrong_command_is_noticed(line, unknown):
    assert unknown_words(line) == unknown


def test_a_wrong_link_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text('# `cpu.idle`, and more\n\n[a](#cpuidle-and-more) [b](#less) ![c](c.svg) <img src="d.svg">\n')

    assert [link for link in pages.links(page) if not resolves(page, link)] == ["#less", "c.svg", "d.svg"]
