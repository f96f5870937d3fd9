"""Showing the overview again and again: in place on a terminal, and otherwise whenever it has changed."""

import json
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from koord.api.meta import Json
from koord.kube.errors import KubeError
from koordctl import terminal
from koordctl.options import Format
from koordctl.status import display
from koordctl.status.display import Page
from koordctl.status.node_display import age
from koordctl.status.overview import Overview


class Frame(NamedTuple):
    overview: Overview
    outage: str = ""  # Why the overview is still the last good one.


def frames(first: Overview, look: Callable[[], Overview], interval_seconds: float) -> Iterator[Frame]:
    """Until no one reads the output any more."""
    frame = Frame(first)
    while True:
        yield frame
        if _reader_leaves_within(interval_seconds):
            return
        try:
            frame = Frame(look())
        except KubeError as error:
            frame = Frame(frame.overview, str(error))


def redraw(given: Iterable[Frame], screen: Console, page: Callable[[], Page]) -> None:
    """On the alternate screen, which is left however the command ends, short of SIGKILL."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with screen.screen() as view:
        for overview, outage in given:
            stale = f"OUT OF DATE by {age(time.time() - overview.at)}, and trying again: {outage}"
            notices = [stale] if outage else list(overview.warnings.values())
            view.update(Text("\n").join(display.lines(overview, page(), notices)))


def append(given: Iterable[Frame], output: Format, page: Callable[[], Page]) -> None:
    """Each warning is given once, and again only if it has gone in between."""
    shown: Json | None = None
    warned: set[str] = set()
    was_out = False
    for overview, outage in given:
        if outage and not was_out:
            terminal.warn(f"{outage}; trying again")
        elif was_out and not outage:
            terminal.say("the API server answers again")
        terminal.warn_all(text for topic, text in overview.warnings.items() if topic not in warned)
        warned, was_out = set(overview.warnings), bool(outage)
        if (content := replace(overview, at=0).as_json()) == shown:
            continue
        if output is Format.JSON:
            print(json.dumps(overview.as_json()), flush=True)
        else:
            terminal.console().print(Text("\n").join([*([Text()] if shown else []), *display.lines(overview, page())]))
        shown = content


def _reader_leaves_within(seconds: float) -> bool:
    """Waits. With nothing new to write, a closed pipe would otherwise go unnoticed."""
    poller = select.poll()
    with suppress(OSError, ValueError):  # The output is no file.
        poller.register(sys.stdout.fileno(), 0)
    events = poller.poll(seconds * 1000)
    if any(each & (select.POLLERR | select.POLLHUP) for _, each in events):
        return True
    time.sleep(seconds if events else 0)  # Some systems cannot poll a terminal.
    return False
