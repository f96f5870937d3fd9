"""A real Prometheus, from Debian's package."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from koordctl.sandbox import debian
from tests.support import eventually, run

CPU, MEMORY = "container_cpu_usage_seconds_total", "container_memory_working_set_bytes"
_open = build_opener(ProxyHandler({})).open


def _program(name):
    root = debian.unpack("prometheus", ("prometheus",))
    return debian.program(root, name), os.environ | debian.environment(root)


def promtool(*arguments, **options):
    program, environment = _program("promtool")
    return run(program, *arguments, env=environment, **options)


def container_series(labels, samples):
    """cAdvisor's two series, from (time, cores, bytes). Where cores is None, the counter starts again."""
    counter, before, cpu, memory = 0.0, None, [], []
    for at, cores, size in samples:
        counter = 0.0 if cores is None else counter + cores * (at - (before or at))
        before = at
        cpu.append((at, counter))
        memory.append((at, size))
    return [(CPU, labels, cpu), (MEMORY, labels, memory)]


def backfill(folder, series):
    lines = [
        f"{name}{{{','.join(f'{key}={json.dumps(value)}' for key, value in labels.items())}}} {value} {at}\n"
        for name, labels, points in sorted(series, key=lambda each: each[0])
        for at, value in points
    ]
    (past := folder / "past.txt").write_text("".join(lines) + "# EOF\n")
    promtool("tsdb", "create-blocks-from", "--max-block-duration=400h", "-q", "openmetrics", past, folder / "data")


@contextmanager
def serving(folder, address, config=None, *flags, program=None):
    program, environment = (program, None) if program else _program("prometheus")
    (folder / "config.json").write_text(json.dumps(config or {}))
    own = [f"--config.file={folder}/config.json", f"--storage.tsdb.path={folder}/data"]
    with (folder / "log").open("w") as log:
        command = [program, *own, f"--web.listen-address={address}", *flags]
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        eventually(lambda: "Server is ready" in (folder / "log").read_text() or process.poll())
        assert process.poll() is None, (folder / "log").read_text()
        yield f"http://{address}"
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()


def ask(url, path, **form):
    with _open(f"{url}/api/v1/{path}?{urlencode(form)}", timeout=30) as answer:
        return json.load(answer)["data"]


if __name__ == "__main__":  # A sandbox has no outside network, so it must be fetched beforehand.
    _program("prometheus")
