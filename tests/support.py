"""Running programs, and waiting for things."""

import json
import os
import subprocess
import sys
import time

import pytest


def run(*command, feed=None, check=True, timeout=300, **options):
    done = subprocess.run(
        list(map(str, command)), input=feed or "", capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, f"{command} exited {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


KOORDCTL = (sys.executable, "-P", "-m", "koordctl")


def koordctl(*arguments, **options):
    return run(*KOORDCTL, *arguments, **options)


def kubectl(*arguments, body=None, **options):
    return run("kubectl", *arguments, **({"feed": json.dumps(body)} if body else {}) | options)


def get(*what):
    return json.loads(kubectl("get", *what, "--output=json").stdout)


def eventually(probe, seconds=60):
    """What `probe` returns once it is true and raises no assertion."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {seconds} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
        else:
            return result


def require(available, what):
    """CI must run every test, so there a lack is a failure."""
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
