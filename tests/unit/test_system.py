import errno
from dataclasses import replace
from pathlib import Path

import pytest

from nodeagent.cgroups import rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import CALM_SECONDS, Writer
from nodeagent.facts.host import SHARED_KERNEL, Host
from nodeagent.facts.kernel import Kernel
from nodeagent.gates import ON_BY_DEFAULT, Gate
from tests.builders import GI
from tests.snapshots import BE_TIER, node_facts, plan_of, snapshot, write_files

MIN_FREE, SCALE = "proc/sys/vm/min_free_kbytes", "proc/sys/vm/watermark_scale_factor"
REAPER, PAGE_CACHE = "sys/kernel/mm/memcg_reaper/reap_background", "sys/kernel/mm/pagecache_limit/enabled"
IDENTITY, SAVER = "proc/sys/kernel/sched_group_identity_enabled", "proc/sys/kernel/sched_idle_saver_wmark"
FEATURES, OLD_FEATURES = "sys/kernel/debug/sched/features", "sys/kernel/debug/sched_features"
MAINLINE = {MIN_FREE: "67584", SCALE: "10", FEATURES: "PLACE_LAG NO_HRTICK TTWU_QUEUE"}
VENDOR = MAINLINE | {REAPER: "0", PAGE_CACHE: "0", IDENTITY: "0", SAVER: "0"}
FIELDS = [
    ({"minFreeKbytesFactor": 100}, MIN_FREE, "671088"),
    ({"watermarkScaleFactor": 150}, SCALE, "150"),
    ({"memcgReapBackGround": 1}, REAPER, "1"),
    ({"pageCacheLimitEnabled": 1}, PAGE_CACHE, "1"),
    ({"schedGroupIdentityEnabled": 1}, IDENTITY, "1"),
    ({"schedIdleSaverWmark": 500}, SAVER, "500"),
    ({"schedFeatures": {"HRTICK": True, "TTWU_QUEUE": False}}, FEATURES, "PLACE_LAG HRTICK NO_TTWU_QUEUE"),
]
EVERYTHING = {field: value for given, _, _ in FIELDS for field, value in given.items()}
CPU_QOS = {"resourceQOSStrategy": {"beClass": {"cpuQOS": {"enable": True}}}}


class Files(Hierarchy):
    def write(self, file, text):
        """The scheduler's file takes one feature a write, and shows them all."""
        path = Path(rows.split(file)[0])
        before = path.read_text().split()
        super().write(file, text)
        if path.name in rows.SCHEDULER_FEATURES:
            word = path.read_text().strip()
            after = [word if each.removeprefix("NO_") == word.removeprefix("NO_") else each for each in before]
            path.write_text(" ".join(after) + " \n")
            if word not in after:
                raise OSError(errno.EINVAL, "Invalid argument")


class Machine:
    def __init__(self, folder, files=VENDOR, version=2):
        self.folder, self.names, self.now = folder, list(files), 0.0
        self.hierarchy = Files(folder / "cgroup", version)
        self.host = Host(folder / "proc", folder / "read-only", folder / "proc/sys", True, True, folder / "sys")
        write_files(folder, files)
        self.restart()

    def restart(self, **modes):
        self.kernel = Kernel.probe(self.hierarchy, BE_TIER, self.host)
        self.writer = Writer(self.hierarchy, RestoreRecord(self.folder), **modes)

    def apply(self, system=None, *, slo=None, memory=64 * GI, gates=ON_BY_DEFAULT):
        """Gives the feature, as the node reports it."""
        slo = {"systemStrategy": system or {}} | (slo or {})
        self.plan = plan_of(snapshot(slo=slo, kernel=self.kernel, facts=node_facts(memory=memory), gates=gates))
        self.now += CALM_SECONDS
        self.result = self.writer.apply(self.plan.wishes, lambda file, entry: False, now=self.now)
        return next(each for each in self.plan.features if each.name == Gate.SYSTEM)

    def files(self):
        return {name: (self.folder / name).read_text().strip() for name in self.names}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("given", "file", "text"), FIELDS, ids=list(EVERYTHING))
def test_each_field_changes_its_file_alone_and_is_undone_after_a_restart(tmp_path, version, given, file, text):
    machine = Machine(tmp_path, version=version)

    feature = machine.apply(given)
    assert (machine.files(), feature.mechanism, feature.problem) == (VENDOR | {file: text}, "sysctl", "")

    machine.restart()
    machine.apply(given)
    assert machine.result.changes == []

    assert machine.apply().mechanism == "off"
    assert (machine.files(), machine.writer.record.path.exists()) == (VENDOR, False)


def test_zero_switches_off_what_the_kernel_had_on(tmp_path):
    machine = Machine(tmp_path, VENDOR | {REAPER: "1"})

    machine.apply({"memcgReapBackGround": 0})

    assert machine.files() == VENDOR


def test_scheduler_features_are_found_where_older_kernels_have_them(tmp_path):
    machine = Machine(tmp_path, {MIN_FREE: "1", OLD_FEATURES: "NO_HRTICK"})

    machine.apply({"schedFeatures": {"HRTICK": True}})

    assert machine.files()[OLD_FEATURES] == "HRTICK"


@pytest.mark.parametrize(
    ("given", "memory", "changed", "problem"),
    [
        ({"minFreeKbytesFactor": 100}, 1000 * 2**20, {MIN_FREE: "10240"}, ""),
        ({"minFreeKbytesFactor": 99}, 1000 * 2**20, {}, "gives 10137 KiB"),
        ({"minFreeKbytesFactor": 100}, 1000 * GI, {MIN_FREE: "10485760"}, ""),
        ({"minFreeKbytesFactor": 101}, 1000 * GI, {}, "gives 10590617 KiB"),
        ({"minFreeKbytesFactor": 2000}, 5 * GI, {MIN_FREE: "1048576"}, ""),
        ({"minFreeKbytesFactor": 2001}, 5 * GI, {}, "at most a fifth"),
        ({"watermarkScaleFactor": 9, "memcgReapBackGround": 1}, GI, {REAPER: "1"}, "must be at least 10"),
        ({"watermarkScaleFactor": 10}, GI, {}, ""),
        ({"watermarkScaleFactor": 400}, GI, {SCALE: "400"}, ""),
        ({"schedGroupIdentityEnabled": 2}, GI, {}, "must be 0 or 1"),
        ({"schedFeatures": {"NO_HRTICK": False}}, GI, {}, "not the name of a scheduler feature"),
        ({"schedFeatures": {"../HRTICK": True}}, GI, {}, "not the name of a scheduler feature"),
    ],
)
def test_a_value_out_of_range_is_reported_and_not_written(machine, given, memory, changed, problem):
    feature = machine.apply(given, memory=memory)

    assert machine.files() == VENDOR | changed
    assert problem in feature.problem if problem else not feature.problem


def test_a_feature_that_the_scheduler_lacks_fails_alone(machine):
    machine.apply({"schedFeatures": {"WARP": True, "HRTICK": True}})

    assert {wish.key: cause for wish, cause in machine.result.failures.items()} == {
        "WARP": "features: this kernel has no such feature"
    }
    assert machine.files()[FEATURES] == "PLACE_LAG HRTICK TTWU_QUEUE"


def test_a_stock_kernel_takes_what_it_can_and_reports_the_rest(tmp_path):
    machine = Machine(tmp_path, {MIN_FREE: "67584", SCALE: "10"})

    feature = machine.apply(EVERYTHING)

    assert (machine.files(), machine.result.failures) == ({MIN_FREE: "671088", SCALE: "150"}, {})
    assert feature.problem.split("; ") == [
        "memcgReapBackGround takes a vendor kernel",
        "pageCacheLimitEnabled takes a vendor kernel",
        "schedGroupIdentityEnabled takes a vendor kernel",
        "schedIdleSaverWmark takes a vendor kernel",
        "schedFeatures takes debugfs, and a kernel that is not locked down",
    ]


def test_a_node_that_shares_its_kernel_changes_nothing(machine):
    machine.host = replace(machine.host, owns_kernel=False)
    machine.restart()

    assert (machine.apply(EVERYTHING).problem, machine.files()) == (SHARED_KERNEL, VENDOR)
    assert machine.apply().problem == ""


def test_switching_the_gate_off_undoes_it_all_and_says_so(machine):
    machine.apply(EVERYTHING)

    assert (machine.apply(EVERYTHING, gates=()).problem, machine.files()) == ("the gate SystemConfig is off", VENDOR)


def test_a_dry_run_changes_nothing_and_observing_puts_back_an_earlier_run(machine):
    machine.restart(dry_run=True)
    machine.apply(EVERYTHING)
    assert (machine.files(), len(machine.result.withheld)) == (VENDOR, 8)

    for observe_only in (False, True):
        machine.restart(observe_only=observe_only)
        machine.apply(EVERYTHING)
        assert (machine.files() == VENDOR) is observe_only


def test_the_record_outlasts_a_mount_that_is_taken_away(machine, tmp_path):
    machine.apply({"watermarkScaleFactor": 150})
    (tmp_path / "proc").rename(tmp_path / "away")
    machine.restart()

    assert "set agent.hostSysctls=true" in machine.apply({"watermarkScaleFactor": 150}).problem
    machine.writer.forget_vanished()
    assert list(machine.result.stuck) == [str(tmp_path / SCALE)]

    (tmp_path / "away").rename(tmp_path / "proc")
    machine.restart()
    machine.apply()
    assert machine.files() == VENDOR


def test_a_value_that_an_administrator_set_since_is_not_undone(machine, tmp_path):
    machine.apply({"watermarkScaleFactor": 150})
    write_files(tmp_path, {SCALE: 77})

    machine.apply()

    assert (machine.files()[SCALE], machine.writer.record.entries) == ("77", {})


def test_the_identity_switch_has_one_owner_and_keeps_its_first_value_between_them(machine, tmp_path):
    write_files(tmp_path / "cgroup", {f"{BE_TIER}/cpu.bvt_warp_ns": 0})
    machine.restart()

    for value, owner, text in ((None, "CPUQoS", "1"), (0, "SystemConfig", "0"), (1, "SystemConfig", "1")):
        machine.apply({"schedGroupIdentityEnabled": value}, slo=CPU_QOS)
        assert [each.owner for each in machine.plan.wishes if each.knob is Knob.IDENTITY_SWITCH] == [owner]
        assert machine.files()[IDENTITY] == text
        assert ("switches group identity off" in machine.plan.ranking.feature.problem) is (value == 0)

    machine.apply()
    assert machine.files() == VENDOR
