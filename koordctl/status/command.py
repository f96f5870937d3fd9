"""koordctl status"""

import threading
import time
from typing import Annotated

import typer

from koord.api.selector import LabelSelector
from koord.api.times import parse_duration
from koordctl import options, terminal
from koordctl.errors import UserError
from koordctl.options import Format
from koordctl.status import display, watch
from koordctl.status.display import Page
from koordctl.status.facts import Facts
from koordctl.status.gather import Observer
from koordctl.status.overview import Overview, Scope, overview

_SHORTEST_SECONDS, _LONGEST_INTERVAL_SECONDS = 1, 86400
_PROMPT_LINES = 1


def status(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NODE]...", help="Nodes, or else all.")] = None,
    selector: Annotated[str, typer.Option("--selector", "-l", help="Only the nodes with these labels.")] = "",
    follows: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    interval: Annotated[str, typer.Option(metavar="DURATION", help="Between updates, with --watch.")] = "2s",
    shows_all: Annotated[bool, typer.Option("--all", help="Show every node and event, and cut no line.")] = False,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back evictions and migrations go.")] = "1h",
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", help="Only the evictions and migrations of this namespace.")
    ] = "",
    addon_namespace: Annotated[str | None, typer.Option(help="Where the addon runs, if that cannot be seen.")] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show requested, used, lent and borrowed capacity, recent evictions, and the addon's health. It only reads."""
    wanted = frozenset(each.removeprefix("node/").removeprefix("nodes/") for each in names or [])
    scope = Scope(wanted, _selector(selector), namespace, _seconds("--since", since))
    interval_seconds = min(_seconds("--interval", interval), _LONGEST_INTERVAL_SECONDS)
    observer = Observer(options.connect(kubeconfig, context), addon_namespace, namespace)
    with terminal.spinner("Reading the cluster"):
        observer.start(threading.Event() if follows else None)
        facts = observer.look()
    first = overview(facts, scope, now=time.time())
    _check(facts, first, scope, selector)

    screen, warnings = terminal.console(), first.warnings.values()
    fits = screen.is_terminal and not screen.is_dumb_terminal and not shows_all

    def page() -> Page:
        """Asked for each frame, as the terminal may be resized."""
        width, height = terminal.console().size
        spare = 0 if follows else _PROMPT_LINES + sum(1 + (len(each) + 9) // width for each in warnings)
        return Page(width, max(1, height - spare) if fits else None, terminal.is_plain(), shows_all)

    if not follows:
        terminal.warn_all(warnings)
        options.show(output, first.as_json(), display.lines(first, page()))
        return
    frames = watch.frames(first, lambda: overview(observer.look(), scope, now=time.time()), interval_seconds)
    if fits and output is Format.TEXT:
        watch.redraw(frames, screen, page)
    else:
        watch.append(frames, output, page)


def _selector(text: str) -> LabelSelector:
    try:
        return LabelSelector.parse(text)
    except ValueError as error:
        raise UserError(f"--selector: {error}") from None


def _seconds(flag: str, text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None
    if seconds < _SHORTEST_SECONDS:
        raise UserError(f"{flag} must be at least {_SHORTEST_SECONDS}s")
    return seconds


def _check(facts: Facts, found: Overview, scope: Scope, selector: str) -> None:
    """Refuses to show an empty screen, or another than was asked for."""
    is_blind = all(each is None for each in (facts.nodes, facts.reports, facts.events, facts.jobs, facts.addon.phase))
    if is_blind and not found.components:
        raise UserError(f"there is nothing to show, as you may not read {', '.join(facts.denied)}")
    if facts.nodes is None and scope.selector.requirements():
        raise UserError("--selector needs the right to list nodes")
    known = {each.name for each in (found.nodes if facts.nodes is None else facts.nodes)}
    if missing := sorted(scope.names - known):
        raise UserError(f"there is no node {', '.join(missing)}" + (" that you may see" if facts.nodes is None else ""))
    if scope.is_narrow and not found.nodes:
        raise UserError(f"no node matches {selector}")
