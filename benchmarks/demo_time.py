"""Times `make demo` in a fresh clone: once with nothing cached, then warm. Targets: 300 s cold, 90 s warm."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
COLD_TARGET_SECONDS, WARM_TARGET_SECONDS = 300, 90


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder, "clone")
        subprocess.run(["git", "clone", "--quiet", ROOT, clone], check=True)
        environment = os.environ | {"XDG_CACHE_HOME": f"{folder}/cache", "PIP_NO_CACHE_DIR": "1"}
        seconds = []
        for _ in range(4):
            started = time.monotonic()
            subprocess.run(["make", "demo"], cwd=clone, env=environment, check=True, capture_output=True)
            seconds.append(time.monotonic() - started)
    cold, *warm = seconds
    print(f"cold: {cold:.0f} s (target {COLD_TARGET_SECONDS})")
    print(f"warm: median {statistics.median(warm):.0f} s, slowest {max(warm):.0f} s (target {WARM_TARGET_SECONDS})")
    sys.exit(cold >= COLD_TARGET_SECONDS or max(warm) >= WARM_TARGET_SECONDS)


if __name__ == "__main__":
    main()
