"""What kind of CPU the node has."""

import re
from pathlib import Path

from koord.api.nodemetric import CpuInfo
from nodeagent.kernel_files import text_of

_MODEL = re.compile(r"^model name\s*:\s*(.+)$", re.MULTILINE | re.IGNORECASE)


def read(proc: Path, sys: Path) -> CpuInfo:
    """What a machine does not tell is taken to be off."""
    model, cpus = _MODEL.search(text_of(proc / "cpuinfo")), sys / "devices/system/cpu"
    return CpuInfo(
        cpu_model=model[1].strip() if model else "unknown",
        hyper_thread_enabled=text_of(cpus / "smt/active") == "1",
        turbo_enabled=text_of(cpus / "intel_pstate/no_turbo") == "0",
    )
