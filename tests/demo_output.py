"""What the demo must have read back from its cluster."""

import re

ADMISSION = {
    "labelled: label koordinator.sh/qosClass": "BE",
    "labelled: priority": "5000",
    "labelled: schedulerName": "koord-scheduler",
    "labelled: terminationGracePeriodSeconds": "3",
    "unlabelled: label koordinator.sh/qosClass": "-",
    "too-large: phase": "Pending",
}
V1_LIMITS = {
    "one-core: cpu.cfs_quota_us": "100000",
    "one-core: memory.limit_in_bytes": "1073741824",
    "sidecar: cpu.cfs_quota_us": "200000",
    "sidecar: memory.limit_in_bytes": "2147483648",
    "init: cpu.cfs_quota_us": "100000",
    "init: memory.limit_in_bytes": "1073741824",
}
V2_LIMITS = {
    name.replace("cpu.cfs_quota_us", "cpu.max").replace("limit_in_bytes", "max"): value
    + (" 100000" if "cpu" in name else "")
    for name, value in V1_LIMITS.items()
}


def assert_shows(output, *expectations):
    shown = dict(re.findall(r"^   (\S.*?\S)  +(\S.*)$", output, re.MULTILINE))
    wanted = {name: value for each in expectations for name, value in each.items()}
    assert {name: shown.get(name) for name in wanted} == wanted, output
