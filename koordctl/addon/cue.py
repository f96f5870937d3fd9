"""Evaluating CUE with the `cue` program."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from koordctl import conda
from koordctl.errors import UserError

_TIMEOUT_SECONDS = 300
_MAX_MESSAGE = 400


class CueError(UserError):
    pass


def literal(value: object) -> str:
    """JSON is CUE, and its escaping leaves no way to interpolate."""
    return json.dumps(value, ensure_ascii=False).replace("\ufeff", "\\ufeff")


def export(expression: str, sources: Sequence[str]) -> Any:
    """The value of `expression` in one package made of `sources`."""
    program = os.environ.get("KOORD_CUE") or conda.programs("cue", ["cue >=0.15,<0.17"]) / "cue"
    with tempfile.TemporaryDirectory(prefix="koord-cue-") as folder:
        names = [f"f{position}.cue" for position in range(len(sources))]
        for name, text in zip(names, sources, strict=True):
            header = "" if "\npackage main\n" in f"\n{text}" else "package main\n"
            Path(folder, name).write_text(header + text, encoding="utf-8", errors="replace")
        command = [str(program), "export", "-e", expression, *names]
        try:
            done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UserError(f"cannot run {program}: {error}; set KOORD_CUE to a cue program") from None
    if done.returncode != 0:
        raise CueError(_one_line(done.stderr.decode(errors="replace")))
    return json.loads(done.stdout)


def _one_line(report: str) -> str:
    """Drops positions in our scratch files, and complaints that a value is not the optional null."""
    lines = [line.rstrip(":") for line in report.splitlines() if line and not line[0].isspace()]
    telling = [line for line in lines if "errors in empty disjunction" not in line and "types null and" not in line]
    telling = [line for line in telling if "and null)" not in line] or lines
    return "; ".join(dict.fromkeys(line.removeprefix("template.") for line in telling))[:_MAX_MESSAGE]
