"""Reading Cgroups objects and the annotation."""

import json
import pickle
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api.cgroups import Cgroups
from koord.api.meta import convert
from koord.config.live import DiskLimit, NewLimits, Request, Target, parse_change
from tests.builders import GI

OURS = "koordinator-system"
APP = [{"name": "app", "cpu": "2"}]


def request(spec, namespace="shop"):
    return Request.of(convert({"metadata": {"namespace": namespace, "name": "more"}, "spec": spec}, Cgroups), OURS)


def disk(value, field="device_write_bps"):
    return {"blkio": {field: [{"device": "/dev/vda", "value": value}]}}


def written(value, field="device_write_bps"):
    return NewLimits(disks=(DiskLimit(field, "/dev/vda", value),))


@pytest.mark.parametrize(
    ("fields", "limits"),
    [
        pytest.param({"cpu": "2000m", "memory": "5Gi"}, NewLimits(millicores=2000, bytes=5 * GI), id="quantities"),
        pytest.param({"cpu": 0.5, "memory": GI}, NewLimits(millicores=500, bytes=GI), id="numbers"),
        pytest.param({"cpu": "10m", "memory": "1Mi"}, NewLimits(millicores=10, bytes=2**20), id="the least"),
        pytest.param({"cpuset-cpus": "2-3,6"}, NewLimits(cpus="2-3,6"), id="a list of CPUs"),
        pytest.param({"cpuset-cpus": 0}, NewLimits(cpus="0"), id="a bare CPU, even the first"),
        pytest.param(disk("1048576"), written(2**20), id="a rate as a string"),
        pytest.param(disk("1Mi"), written(2**20), id="a rate with a unit"),
        pytest.param(disk(0, "device_read_iops"), written(0, "device_read_iops"), id="no limit on a disk"),
    ],
)
def test_an_object_and_the_annotation_are_read_alike(fields, limits):
    change = {"containers": [{"name": "app", **fields}]}

    assert request({"pod": {"name": "web", **change}}).targets == {Target("pod", "shop", "web"): {"app": limits}}
    assert parse_change(json.dumps(change)) == {"app": limits}


@pytest.mark.parametrize(
    ("containers", "problem"),
    [
        ([], "containers is empty"),
        (APP * 2, "containers[1]: an earlier one has its name"),
        ([{"name": "app", "cpuset-cpus": ""}], "containers[0]: it has none of cpu, memory, cpuset-cpus and blkio"),
        ([{"name": "app", "cpu": "9m"}], "containers[0]: cpu is 9m, but must be from 10m to 8192"),
        ([{"name": "app", "cpu": 0}], "containers[0]: cpu is 0, but"),
        ([{"name": "app", "cpu": "lots"}], "containers[0]: cpu: 'lots' is not a quantity"),
        ([{"name": "app", "memory": "512m"}], "containers[0]: memory is 512m, but must be from 1Mi to 8Ei"),
        ([{"name": "app", "memory": "1e30"}], "containers[0]: memory is 1e30, but"),
        ([{"name": "app", "cpuset-cpus": "3-1"}], "containers[0]: '3-1' is not a list of CPUs"),
        ([{"name": "app", "cpuset-cpus": -1}], "containers[0]: '-1' is not a list of CPUs"),
        ([{"name": "app", **disk("10m")}], "containers[0]: device_write_bps: '10m' is not a whole number"),
        ([{"name": "app", **disk(-1)}], "containers[0]: device_write_bps is -1, but"),
    ],
)
def test_one_bad_field_refuses_the_whole_and_is_named(containers, problem):
    read = request({"pod": {"name": "db", "containers": APP}, "deployment": {"name": "web", "containers": containers}})

    assert read.targets == {}
    assert read.problem.startswith(f"spec.deployment.{problem}")
    with pytest.raises(ValueError, match="containers") as caught:
        parse_change(json.dumps({"containers": containers}))
    assert str(caught.value).startswith(problem)


def test_one_object_may_name_pods_and_a_deployment():
    a, b = ({"name": name, "containers": APP} for name in "ab")

    assert list(request({"pod": a, "pods": [b], "deployment": a}).targets) == [
        ("pod", "shop", "a"),
        ("pod", "shop", "b"),
        ("deployment", "shop", "a"),
    ]
    assert request({"pod": a, "pods": [b, a]}).problem == "spec.pods[1].name is given twice"
    assert request({"pod": a | {"name": ""}}).problem == "spec.pod.name is empty"
    assert request({}).problem == "spec has neither pod nor deployment"


@pytest.mark.parametrize(
    ("home", "named", "reached"),
    [
        ("shop", "", "shop"),
        ("shop", "shop", "shop"),
        ("shop", "bank", None),
        ("shop", OURS, None),
        (OURS, "bank", "bank"),
    ],
)
def test_only_an_object_in_our_namespace_reaches_beyond_its_own(home, named, reached):
    read = request({"pod": {"name": "web", "namespace": named, "containers": APP}}, home)

    assert [each.namespace for each in read.targets] == ([reached] if reached else [])
    assert (f"only an object in {OURS}" in read.problem, read.is_trusted) == (not reached, home == OURS)


def test_a_misspelt_field_refuses_the_annotation():
    with pytest.raises(ValueError, match=r"unknown field containers\[0\].memroy; did you mean memory\?"):
        parse_change('{"containers": [{"name": "app", "cpu": 1, "memroy": "1Gi"}]}')


_AMOUNTS = st.integers() | st.floats() | st.text("0123456789.-+,eEmGi ", max_size=8)
_ANY = st.recursive(
    st.none() | st.booleans() | _AMOUNTS | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "value", "x"]), inner),
    max_leaves=4,
)


def _changes(values):
    rates = st.lists(st.fixed_dictionaries({"device": st.text(max_size=4), "value": values}), max_size=2)
    fields = dict.fromkeys(("cpu", "memory"), values) | {
        "cpuset-cpus": values.filter(lambda each: not isinstance(each, float)),
        "blkio": st.fixed_dictionaries({"device_read_bps": rates}),
    }
    containers = st.fixed_dictionaries({"name": st.sampled_from("ab")}, optional=fields)
    return st.fixed_dictionaries({"containers": st.lists(containers, max_size=2)})


@given(st.text() | (_ANY | _changes(_ANY) | _changes(_AMOUNTS)).map(json.dumps))
def test_any_annotation_is_read_or_refused(text):
    with suppress(ValueError):
        assert all(each != NewLimits() for each in parse_change(text).values())


@given(_changes(_AMOUNTS))
def test_any_object_of_the_right_types_has_either_targets_or_a_problem(change):
    read = request({"pod": {"name": "web", **change}})

    assert bool(read.targets) != bool(read.problem)


def test_wide_sets_of_cpus_take_no_more_room_than_their_text():
    containers = [{"name": f"c{each}", "cpuset-cpus": f"{each}-8191"} for each in range(64)]

    parsed = parse_change(json.dumps({"containers": containers}))

    assert len(pickle.dumps(parsed)) < 10_000


def test_a_refusal_can_always_be_reported():
    with pytest.raises(ValueError, match="surrogates") as refusal:
        parse_change(r'{"containers": 1e400, "containers": null, "\ud800": 1}')

    assert str(refusal.value).isascii()
