"""What the manual's pages say: their links, headings and commands."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt

from tests.builders import ROOT

PAGES = [ROOT / "README.md", ROOT / "addon/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Command:
    text: str
    shown: tuple[str, ...] = ()  # The lines of output that the page shows for it.


@cache
def _tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [each for block in blocks for each in (block, *(block.children or ()))]


def links(page):
    """Of images too."""
    marked = [token.attrs.get("href") or token.attrs.get("src") for token in _tokens(page)]
    html = "".join(token.content for token in _tokens(page) if token.type.startswith("html"))
    return [*filter(None, marked), *re.findall(r'(?:href|src)="(.*?)"', html)]


def anchors(page):
    """As GitHub makes them from headings."""
    headings = (inline for opening, inline in pairwise(_tokens(page)) if opening.type == "heading_open")
    titles = ("".join(part.content for part in heading.children) for heading in headings)
    slugs = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {slug + (f"-{n}" if n else "") for slug, count in slugs.items() for n in range(count)}


def code(page):
    """Each span of code, and each line of the blocks that are for a shell."""
    spans = [token.content for token in _tokens(page) if token.type == "code_inline"]
    blocks = [token.content for token in _tokens(page) if token.type == "fence" and token.info in ("sh", "console")]
    return spans + [line for block in blocks for line in _lines(block)]


def commands(page):
    """The lines of its `sh` blocks. A `text` block shows what the last of them before it prints."""
    found = []
    for token in _tokens(page):
        if token.type == "fence" and token.info == "sh":
            found += map(Command, _lines(token.content))
        elif token.type == "fence" and token.info == "text":
            found[-1] = Command(found[-1].text, tuple(token.content.splitlines()))
    return found


def _lines(block):
    lines = (re.sub(r"(^|\s+)# .*", "", line) for line in block.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]
