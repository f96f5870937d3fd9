"""system-config: settings of the whole kernel."""

import re
from collections.abc import Iterator

from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.host import SHARED_KERNEL
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision
from nodeagent.strategies.decision import Decision

_MIN_FREE_KIB = (10_240, 10_485_760)
_LEAST_WATERMARK_SCALE = 10
_MOST_MIN_FREE_FACTOR = 2000  # With much more than a fifth held back, the kernel starts to kill.
_FEATURE_NAME = re.compile(r"(?!NO_)[A-Z0-9_]{1,64}")


def decide(snapshot: Snapshot) -> Decision:
    kernel = snapshot.kernel
    problems: list[str] = []
    asked, wishes, shown = list(_asked(snapshot, problems)), [], []
    if (asked or problems) and Gate.SYSTEM not in snapshot.settings.gates:
        asked, problems = [], [decision.gate_is_off(Gate.SYSTEM)]
    elif asked and not kernel.is_ours:
        asked, problems = [], [SHARED_KERNEL]
    elif asked and Knob.MIN_FREE not in kernel.host_folders:
        asked, problems = [], ["the agent may not write the kernel's settings; set agent.hostSysctls=true"]
    for field, choices, key, value in asked:
        if knob := next((each for each in choices if each in kernel.host_folders), None):
            wishes.append(Wish(kernel.host_folders[knob], knob, value, Gate.SYSTEM, key=key))
            shown.append(f"{key or knob} {value}")
        else:
            problems.append(
                f"{field} takes {'debugfs, and a kernel that is not locked down' if key else 'a vendor kernel'}"
            )
    return Decision(decision.feature(Gate.SYSTEM, ["sysctl"] * bool(wishes), ", ".join(shown[:16]), problems), wishes)


def _asked(snapshot: Snapshot, problems: list[str]) -> Iterator[tuple[str, tuple[Knob, ...], str, int]]:
    """Each field, the files that may hold it, its key there, and its value."""
    given = snapshot.settings.system
    if (factor := given.min_free_kbytes_factor) and (capacity := snapshot.node.capacity.bytes):
        size = capacity // 1024 * factor // 10_000
        if _MIN_FREE_KIB[0] <= size <= _MIN_FREE_KIB[1] and factor <= _MOST_MIN_FREE_FACTOR:
            yield "minFreeKbytesFactor", (Knob.MIN_FREE,), "", size
        else:
            problems.append(
                f"minFreeKbytesFactor gives {size} KiB, but must give 10Mi to 10Gi, and at most a fifth of the memory"
            )
    if (scale := given.watermark_scale_factor) and scale < _LEAST_WATERMARK_SCALE:
        problems.append(f"watermarkScaleFactor is {scale}, but must be at least {_LEAST_WATERMARK_SCALE}")
        scale = None
    if (identity := given.sched_group_identity_enabled) not in (None, 0, 1):
        problems.append(f"schedGroupIdentityEnabled is {identity}, but must be 0 or 1")
        identity = None
    for field, knob, value in (
        ("watermarkScaleFactor", Knob.KSWAPD_SCALE, scale),
        ("memcgReapBackGround", Knob.CGROUP_REAPER, given.memcg_reap_back_ground),
        ("pageCacheLimitEnabled", Knob.PAGE_CACHE_LIMITS, given.page_cache_limit_enabled),
        ("schedGroupIdentityEnabled", Knob.IDENTITY_SWITCH, identity),
        ("schedIdleSaverWmark", Knob.IDLE_SAVER, given.sched_idle_saver_wmark),
    ):
        if value is not None:
            yield field, (knob,), "", value
    for name, is_on in (given.sched_features or {}).items():
        if _FEATURE_NAME.fullmatch(name):
            yield "schedFeatures", (Knob.SCHEDULER_FEATURE, Knob.OLD_SCHEDULER_FEATURE), name, int(is_on)
        else:
            problems.append(f"{name[:64]!r} is not the name of a scheduler feature, such as HRTICK")
