"""Calls a URL, on a new connection each time, until its input is closed. It then prints what came of the calls."""

import json
import select
import sys
import time
from collections import Counter
from urllib.request import ProxyHandler, build_opener

_PAUSE_SECONDS, _PATIENCE_SECONDS, _LIFE_SECONDS = 0.02, 20, 900


def main(url):
    opener, answers, failures = build_opener(ProxyHandler({})), Counter(), []
    deadline = time.monotonic() + _LIFE_SECONDS
    while time.monotonic() < deadline and not select.select([sys.stdin], [], [], _PAUSE_SECONDS)[0]:
        try:
            with opener.open(url, timeout=_PATIENCE_SECONDS) as answer:
                answers[answer.read().decode().strip()] += 1
        except Exception as error:
            failures.append(f"{time.strftime('%T')} {error!r}")
    print(json.dumps({"answers": answers, "failures": failures}))


if __name__ == "__main__":
    main(sys.argv[1])
