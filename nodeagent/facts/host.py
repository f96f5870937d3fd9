"""What the agent can reach of its machine."""

from dataclasses import dataclass
from pathlib import Path

SHARED_KERNEL = "this node is a container, and shares its kernel with others"


@dataclass(frozen=True)
class Host:
    proc: Path
    sys: Path
    sysctls: Path
    shares_pids: bool
    owns_kernel: bool = False  # Without that, it changes nothing that holds for the whole machine.
    writable_sys: Path | None = None  # Has kernel/ and fs/, as far as the administrator has mounted them.
    amd_full_bandwidth: int = 160  # In eighths of a GB/s.
    kubelet_dir: Path | None = None

    def below_sys(self, path: str) -> Path:
        return (self.writable_sys or self.sys).absolute() / path
