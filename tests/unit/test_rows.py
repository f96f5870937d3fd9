import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeagent.cgroups import rows

IO_MAX = "8:16 rbps=max wbps=2048 riops=max wiops=9\n8:160 rbps=5 wbps=max riops=max wiops=max"
TARGETS = "rpct=95.00 rlat=3000 wpct=90.00 wlat=4000"
MODEL = "rbps=1 rseqiops=2 rrandiops=3 wbps=4 wseqiops=5 wrandiops=6"


@pytest.mark.parametrize(
    ("file", "parts"),
    [
        ("a/io.max", ("a/io.max", "")),
        ("a/io.max#8:16 wbps", ("a/io.max", "8:16 wbps")),
        ("io.cost.qos#8:0", ("io.cost.qos", "8:0")),
        ("a#b/cpu.max", ("a#b/cpu.max", "")),
        ("a#b/io.weight#8:0", ("a#b/io.weight", "8:0")),
    ],
)
def test_only_a_mark_in_the_files_own_name_starts_a_key(file, parts):
    assert rows.split(file) == parts


@pytest.mark.parametrize(
    ("file", "key", "text", "value"),
    [
        ("io.max", "8:16 wbps", IO_MAX, "2048"),
        ("io.max", "8:16 rbps", IO_MAX, "max"),
        ("io.max", "8:1 wbps", IO_MAX, "max"),
        ("blkio.throttle.read_bps_device", "8:16", "8:0 1\n8:16 2", "2"),
        ("weight/blkio.throttle.read_bps_device", "8:16", "", "0"),
        ("io.weight", "8:16", "default 100\n8:16 40", "40"),
        ("blkio.bfq.weight_device", "8:16", "default 100", "default"),
        ("blkio.cost.weight", "8:16", "default 100", "default"),
        ("io.cost.qos", "8:0", "", "enable=0 ctrl=auto"),
        ("io.cost.qos", "8:0", f"8:0 enable=1 ctrl=auto {TARGETS} min=1.00 max=10000.00", "enable=1 ctrl=auto"),
        ("blkio.cost.qos", "8:0", f"8:0 enable=1 ctrl=user {TARGETS} min=1.00", f"enable=1 ctrl=user {TARGETS}"),
        ("io.cost.model", "8:0", f"8:0 ctrl=auto model=linear {MODEL}", "ctrl=auto"),
        ("io.cost.model", "8:0", f"8:0 ctrl=user model=linear {MODEL}", f"ctrl=user {MODEL}"),
        ("sched/features", "HRTICK", "NO_HRTICK HRTICK_DL", "0"),
        ("sched_features", "HRTICK", "HRTICK NO_HRTICK_DL", "1"),
    ],
)
def test_a_value_is_read_from_what_the_kernel_shows(file, key, text, value):
    assert rows.value_in(file, key, text) == value


def test_a_scheduler_feature_that_the_kernel_lacks_is_an_error():
    with pytest.raises(OSError, match="no such feature"):
        rows.value_in("features", "HRTICK", "HRTICK_DL")


NUMBERS = st.builds("{}:{}".format, st.integers(0, 20), st.integers(0, 20))
AMOUNTS = st.integers(1, 2**63).map(str)
VALUES = st.one_of(
    st.tuples(st.just("io.max"), NUMBERS.map("{} wiops".format), AMOUNTS | st.just("max")),
    st.tuples(st.just("blkio.throttle.write_bps_device"), NUMBERS, AMOUNTS | st.just("0")),
    st.tuples(st.just("io.weight"), NUMBERS, AMOUNTS | st.just("default")),
    st.tuples(
        st.just("io.cost.qos"), NUMBERS, st.sampled_from(["enable=0 ctrl=auto", f"enable=1 ctrl=user {TARGETS}"])
    ),
    st.tuples(st.just("io.cost.model"), NUMBERS, st.sampled_from(["ctrl=auto", f"ctrl=user {MODEL}"])),
    st.tuples(st.just("features"), st.sampled_from(["HRTICK", "TTWU_QUEUE"]), st.sampled_from("01")),
)


@given(VALUES, st.lists(NUMBERS))
def test_a_line_reads_back_as_its_value_among_any_other_rows(case, others):
    file, key, value = case
    lines = [f"{each} wiops=3" for each in others if each != key.split()[0]]

    assert rows.value_in(file, key, "\n".join([*lines, rows.line_for(file, key, value)])) == value
