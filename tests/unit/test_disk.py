import json
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import names
from koord.config.live import DiskLimit, NewLimits
from nodeagent.cgroups import rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import CALM_SECONDS, Writer
from nodeagent.facts.disks import Disk, Disks
from nodeagent.facts.host import SHARED_KERNEL, Host
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.overrides import Override
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import disk, live
from tests.snapshots import BE_TIER, CAPS, TIERS, batch_pod, service, snapshot, write_files

MI = 2**20
SDA, SDB = Disk("8:0", "sda", uses_bfq=True), Disk("8:16", "sdb")
DISKS = Disks(
    dict.fromkeys(("8:0", "/dev/sda"), (SDA,)) | dict.fromkeys(("8:16", "/dev/sdb", "/dev/sdb1"), (SDB,)),
    {"data": (SDA, SDB)},
)
RATES = {"readBPS": MI, "writeBPS": 2 * MI, "readIOPS": 100, "writeIOPS": 200}
MODEL = {
    f"model{way}{unit}": n
    for n, (way, unit) in enumerate(((w, u) for w in ("Read", "Write") for u in ("BPS", "SeqIOPS", "RandIOPS")), 1)
}
UNLIMITED = "9223372036854771712"
_STOCK_V1 = {
    "memory.soft_limit_in_bytes": UNLIMITED,
    "blkio.bfq.weight_device": "default 100",
    **{f"blkio.throttle.{way}_{unit}_device": "" for way in ("read", "write") for unit in ("bps", "iops")},
}
_FILES = {
    "v1": _STOCK_V1,
    "v2": {
        **dict.fromkeys(("memory.min", "memory.low", "memory.oom.group"), "0"),
        **dict.fromkeys(("io.weight", "io.bfq.weight"), "default 100"),
        "memory.high": "max",
        "memory.reclaim": "",
        "io.max": "",
    },
    "anolis": {
        **_STOCK_V1,
        **{f"memory.{name}": "0" for name in ("min", "low", "oom.group", "use_priority_oom", "priority")},
        **{f"memory.pagecache_limit.{name}": "0" for name in ("enable", "size", "sync")},
        "memory.wmark_ratio": "0",
        "memory.wmark_scale_factor": "50",
        "memory.wmark_min_adj": "0",
        "memory.high": UNLIMITED,
        "blkio.cost.weight": "default 100",
    },
}
_AT_ROOT = {"v1": (), "v2": ("io.cost.qos", "io.cost.model"), "anolis": ("blkio.cost.qos", "blkio.cost.model")}


@dataclass(frozen=True)
class _Merging(Hierarchy):
    """As in the kernel, a write to one disk's row leaves the other rows, and the row's other fields."""

    written: list[tuple[str, str]] = field(default_factory=list, compare=False)

    def write(self, file, text):
        file, key = rows.split(file)
        self.written.append((file, text := rows.line_for(file, key, text) if key else text))
        if key:
            table = {disk: words for disk, *words in map(str.split, self.read_file(file).splitlines())}
            disk, *words = text.split()
            fields = dict(word.split("=") for word in (*table.get(disk, ()), *words) if "=" in word)
            table[disk] = [f"{name}={value}" for name, value in fields.items()] or words
            unset = [name for name, its in table.items() if {w.split("=")[-1] for w in its} <= {"0", "max", "default"}]
            text = "\n".join(" ".join([name, *its]) for name, its in table.items() if name not in unset)
        super().write(file, text)


class PlainKernel:
    """A kernel's memory and I/O files as plain ones, under the real probe and the real writer."""

    def __init__(self, folder, kind, *residents, owns_kernel=True):
        self.hierarchy = _Merging(folder / "cgroup", 2 if kind == "v2" else 1)
        own = (directory for each in residents for directory in (each.directory, *each.containers.values()))
        files = {
            self.hierarchy.file(directory, name): text
            for directory in (*TIERS.values(), *own)
            for name, text in _FILES[kind].items()
        }
        self._files = files | {self.hierarchy.file("", name): "" for name in _AT_ROOT[kind]}
        write_files(self.hierarchy.root, self._files)
        host = Host(folder / "proc", folder / "sys", folder / "proc/sys", shares_pids=True, owns_kernel=owns_kernel)
        self.kernel = Kernel.probe(self.hierarchy, BE_TIER, host)
        (folder / "state").mkdir()
        self.record = RestoreRecord(folder / "state")
        self._writer, self._now = Writer(self.hierarchy, self.record), 0.0

    def preset(self, directory, name, text):
        """What someone else wrote before the agent came."""
        self._files[file := self.hierarchy.file(directory, name)] = text
        write_files(self.hierarchy.root, {file: text})

    def apply(self, wishes):
        """Gives each file's name and the line written to it, in order. Every wish is due for a check."""
        self._now += CALM_SECONDS + 1
        self.hierarchy.written.clear()
        result = self._writer.apply(wishes, lambda *_: False, now=self._now)
        assert (result.failures, result.stuck) == ({}, {})
        return [(file.rpartition("/")[2], text) for file, text in self.hierarchy.written]

    def changed(self):
        """The files that differ from how they began, by directory and name."""
        found = {}
        for file, first in self._files.items():
            if (text := self.hierarchy.read_file(file)) != first:
                found.setdefault(self.hierarchy.directory_of(file), {})[file.rpartition("/")[2]] = text
        return found


def probe_all(folders):
    return {kind: PlainKernel(folders.mktemp(kind), kind).kernel for kind in _FILES}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return probe_all(tmp_path_factory)


def block(name="/dev/sdb1", type_="device", **limits):
    return {"name": name, "type": type_, "ioCfg": limits}


def asking(*blocks):
    return {names.DISK_QOS: json.dumps({"blocks": blocks})}


def decide(kernel, *pods, be=(), root=(), ls=(), disks=DISKS, **fields):
    parts = {"beClass": be, "cgroupRoot": root, "lsClass": ls}
    qos = {name: {"blkioQOS": {"enable": True, "blocks": its}} for name, its in parts.items()}
    return disk.decide(snapshot(*pods, slo={"resourceQOSStrategy": qos}, kernel=kernel, disks=disks, **fields), CAPS)


def at(decision, directory):
    return {(each.knob, each.key): each.amount for each in decision.wishes if each.directory == directory}


@pytest.mark.parametrize(
    ("kind", "file", "line", "undoing"),
    [
        ("v1", "blkio.throttle.write_bps_device", "8:16 20971520", "8:16 0"),
        ("v2", "io.max", "8:16 wbps=20971520", "8:16 wbps=max"),
    ],
)
def test_a_partitions_throttle_goes_on_its_whole_disk(tmp_path, kind, file, line, undoing):
    node = PlainKernel(tmp_path, kind)

    node.apply(decide(node.kernel, be=[block(writeBPS=20 * MI, readBPS=0, ioWeightPercent=100)]).wishes)

    assert node.changed() == {BE_TIER: {file: line}}
    assert node.apply([]) == [(file, undoing)]


@pytest.mark.parametrize("kind", ["v1", "v2", "anolis"])
def test_limits_are_written_once_and_go_with_the_annotation(tmp_path, kind):
    pod = service(annotations=asking(block("data", "volumegroup", **RATES), block("sda", ioWeightPercent=40)))
    node = PlainKernel(tmp_path, kind, pod)
    wishes = decide(node.kernel, pod).wishes

    assert len(node.apply(wishes)) == (9 if kind == "v2" else 17)
    assert node.apply(wishes) == node.apply(wishes) == []
    node.apply(decide(node.kernel, service()).wishes)
    assert (node.changed(), node.record.entries) == ({}, {})


def test_someone_elses_limits_in_the_same_file_stay_or_come_back(tmp_path):
    node = PlainKernel(tmp_path, "v2")
    node.preset(BE_TIER, "io.max", "8:0 wbps=7\n8:16 rbps=5 wbps=6")

    node.apply(decide(node.kernel, be=[block(writeBPS=MI)]).wishes)
    assert node.changed() == {BE_TIER: {"io.max": "8:0 wbps=7\n8:16 rbps=5 wbps=1048576"}}
    node.apply([])
    assert node.changed() == {}


@pytest.mark.parametrize(
    ("kind", "prefix", "weight"), [("v2", "io", "io.weight"), ("anolis", "blkio", "blkio.cost.weight")]
)
def test_iocost_is_switched_on_before_a_weight_and_off_after_it(tmp_path, kind, prefix, weight):
    node = PlainKernel(tmp_path, kind)
    root = block(readLatency=2000, writeLatencyPercent=90, enableUserModel=True, **MODEL)
    decision = decide(node.kernel, be=[block(ioWeightPercent=40)], root=[root])

    assert node.apply(decision.wishes) == [
        (f"{prefix}.cost.qos", "8:16 enable=1 ctrl=user rpct=95.00 rlat=2000 wpct=90.00 wlat=3000"),
        (f"{prefix}.cost.model", "8:16 ctrl=user rbps=1 rseqiops=2 rrandiops=3 wbps=4 wseqiops=5 wrandiops=6"),
        (weight, "8:16 40"),
    ]
    assert (decision.feature.mechanism, decision.feature.message) == ("costWeight+ioCost", "on sdb")
    assert node.apply(decision.wishes) == []
    first, *rest = node.apply([])
    assert first == (weight, "8:16 default")
    assert dict(rest) == {f"{prefix}.cost.qos": "8:16 enable=0 ctrl=auto", f"{prefix}.cost.model": "8:16 ctrl=auto"}


def test_on_stock_v1_the_missing_cost_files_stop_no_throttle(kernels):
    decision = decide(kernels["v1"], be=[block(writeBPS=MI, ioWeightPercent=40)], root=[block()])

    assert [(each.knob, each.amount) for each in decision.wishes] == [(Knob.WRITE_BPS, MI)]
    assert decision.feature.problem.split("; ") == [
        "cgroupRoot has no effect: it takes cgroup v2 with iocost, or Alibaba's kernel",
        "a weight on sdb takes the I/O scheduler bfq",
    ]
    assert decision.feature.message.endswith("for each container by itself, and misses buffered writes")


@pytest.mark.parametrize(("kind", "rates"), [("v1", [MI, 2 * MI, None]), ("v2", [None, None, None])])
def test_on_v1_each_container_gets_the_strictest_throttle_above_it(kernels, kind, rates):
    pods = (
        batch_pod("modest", annotations=asking(block(writeBPS=MI))),
        batch_pod("greedy", annotations=asking(block(writeBPS=9 * MI))),
        service(),
    )

    decision = decide(kernels[kind], *pods, be=[block(writeBPS=2 * MI)])

    assert [at(decision, each.containers["app"]).get((Knob.WRITE_BPS, "8:16")) for each in pods] == rates


def test_on_v1_a_live_change_keeps_its_own_throttle(kernels):
    pod, override = batch_pod(), Override({"app": NewLimits(disks=(DiskLimit("device_write_bps", "8:16", 5 * MI),))})

    decision = decide(kernels["v1"], pod, be=[block(writeBPS=MI, readBPS=MI)], overrides={pod.uid: override})

    assert at(decision, pod.containers["app"]) == {(Knob.READ_BPS, "8:16"): MI}
    assert {each.place for each in live.wishes(pod, override, kernels["v1"])}.isdisjoint(
        each.place for each in decision.wishes
    )


def test_of_two_blocks_on_one_disk_the_stricter_holds(kernels):
    decision = decide(kernels["v2"], be=[block("data", "volumegroup", writeIOPS=50), block(writeIOPS=20)])

    assert at(decision, BE_TIER) == {(Knob.WRITE_IOPS, "8:0"): 50, (Knob.WRITE_IOPS, "8:16"): 20}
    assert (decision.feature.mechanism, decision.feature.message) == ("throttle", "on sda, sdb")


def test_a_weight_goes_to_whichever_scheduler_the_disk_has(kernels):
    disks = replace(DISKS, with_cost=frozenset({"8:16"}))

    decision = decide(kernels["v2"], be=[block("data", "volumegroup", ioWeightPercent=40)], disks=disks)

    assert at(decision, BE_TIER) == {(Knob.BFQ_WEIGHT, "8:0"): 40, (Knob.COST_WEIGHT, "8:16"): 40}


@pytest.mark.parametrize(
    ("part", "bad", "problem"),
    [
        ("be", block("/dev/sdz", writeBPS=1), "this node has no block device '/dev/sdz'"),
        ("be", block("/dev/disk/by-id/x", writeBPS=1), "links under /dev/disk are not followed"),
        ("be", block("logs", "volumegroup", writeBPS=1), "no active volume in a volume group 'logs'"),
        ("be", block("data", "podvolume", writeBPS=1), "must be device or volumegroup"),
        ("be", {}, "must be device or volumegroup"),
        ("be", block(writeBSP=1), "the ioCfg for sdb has no throttle and no weight"),
        ("be", block(ioWeightPercent=40), "bfq, or a block for it under cgroupRoot"),
        ("root", block(writeBPS=1), "the kernel does not throttle cgroupRoot"),
        ("root", block(enableUserModel=True, modelReadBPS=1), "needs all six model figures"),
    ],
)
def test_a_block_that_cannot_work_is_reported_and_stops_no_other(kernels, part, bad, problem):
    blocks = {"be": [block("sda", readBPS=MI)], "root": []}
    blocks[part].insert(0, bad)

    decision = decide(kernels["v2"], **blocks)

    assert problem in decision.feature.problem
    assert at(decision, BE_TIER) == {(Knob.READ_BPS, "8:0"): MI}


def test_a_node_that_is_a_container_leaves_iocost_alone(tmp_path):
    decision = decide(PlainKernel(tmp_path, "v2", owns_kernel=False).kernel, root=[block()])

    assert (decision.wishes, decision.feature.problem) == ([], f"cgroupRoot has no effect: {SHARED_KERNEL}")


def test_without_an_io_controller_throttles_are_reported(kernels):
    decision = decide(replace(kernels["v2"], knobs=frozenset()), be=[block(writeBPS=MI)])

    assert (decision.wishes, decision.feature.mechanism, decision.feature.problem) == ([], "off", disk.NO_THROTTLES)


@pytest.mark.parametrize(
    ("found", "wished", "told"),
    [
        pytest.param((SDB,), {(Knob.WRITE_BPS, "8:16"): MI}, [], id="mounted"),
        pytest.param((), {}, [], id="not running yet"),
        pytest.param("it is tmpfs", {}, [f"a part of {names.DISK_QOS} has no effect: it is tmpfs"], id="on no disk"),
    ],
)
def test_a_pods_volume(kernels, found, wished, told):
    pod = service(annotations=asking(block("scratch", "podvolume", writeBPS=MI)))

    decision = decide(kernels["v2"], pod, disks=replace(DISKS, volumes={(pod.uid, "scratch"): found}))

    assert (at(decision, pod.directory), [each.message for each in decision.notices[pod]]) == (wished, told)
    assert decision.feature.problem == ""


@pytest.mark.parametrize(("rate", "reasons"), [(65_535, ["AnnotationCapped"]), (65_536, [])])
def test_a_pod_cannot_hold_itself_to_a_trickle(kernels, rate, reasons):
    decision = decide(kernels["v2"], pod := service(annotations=asking(block(writeBPS=rate))))

    assert at(decision, pod.directory) == {(Knob.WRITE_BPS, "8:16"): 65_536}
    assert [each.reason for each in decision.notices[pod]] == reasons


def test_a_services_class_and_a_pod_that_opts_out_get_nothing(kernels):
    pod = service(annotations=asking(block(writeBPS=MI)) | {names.OPT_OUT: "true"})

    assert decide(kernels["v1"], pod, service("other"), ls=[block(writeBPS=MI)]).wishes == []


def test_with_the_gate_off_nothing_is_written_and_both_node_and_pod_say_so(kernels):
    pod = service(annotations=asking(block(writeBPS=MI)))

    decision = decide(kernels["v2"], pod, be=[block(writeBPS=MI)], gates=ON_BY_DEFAULT - {Gate.DISK})

    assert (decision.wishes, decision.feature.problem) == ([], "the gate BlkIOReconcile is off")
    assert [each.reason for each in decision.notices[pod]] == ["AnnotationIgnored"]


LIMITS = st.dictionaries(st.sampled_from([*RATES, "ioWeightPercent"]), st.integers(1, 100))
NAMES, TYPES = ["sda", "8:16", "/dev/sdb1", "data", ""], ["device", "volumegroup", "podvolume", ""]
BLOCKS = st.lists(
    st.fixed_dictionaries({"name": st.sampled_from(NAMES), "type": st.sampled_from(TYPES), "ioCfg": LIMITS}), max_size=4
)


@given(st.sampled_from(["v1", "v2", "anolis"]), BLOCKS, BLOCKS, BLOCKS)
def test_any_blocks_give_one_wish_for_each_place_and_only_for_files_that_exist(kernels, kind, be, root, own):
    wishes = decide(kernels[kind], batch_pod(annotations=asking(*own)), be=be, root=root).wishes

    assert len({each.place for each in wishes}) == len(wishes)
    assert {each.knob for each in wishes} <= kernels[kind].knobs
