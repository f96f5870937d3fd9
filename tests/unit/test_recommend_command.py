"""koordctl recommend: its files, its table and its patches."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.recommender.replay import Sample
from koord.api.meta import convert
from koord.api.recommendation import AckRecommendation
from koord.api.workloads import Deployment
from koordctl.errors import UserError
from koordctl.recommend import cells, display, trace
from koordctl.recommend.patches import patch_for
from koordctl.recommend.rows import Advised, Row
from tests.builders import GI, QOS, batch, container
from tests.support import koordctl

HEADER = "workload,seconds,cpu,memory\n"
CLEAN = f"{HEADER}café,0,1.25,1073741824\ncafé,300,0.5,2000000\n"


def read(tmp_path, content):
    (path := tmp_path / "use.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    found = trace.read(str(path))
    return {name: found.samples(name) for name in found.workloads()}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param(gzip.compress(CLEAN.encode(), mtime=0), id="gzip, whatever its name"),
        pytest.param(CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), id="Excel's UTF-8"),
        pytest.param(CLEAN.replace("\n", "\r"), id="old Mac"),
        pytest.param(CLEAN.replace(",", "\t").encode("utf-16"), id="Unicode text"),
        pytest.param("sep=;\n" + CLEAN.replace(",", ";").replace(".", ","), id="German"),
        pytest.param(f"Use in May,,,\n,,,\n{CLEAN},,,\n\n", id="a title and empty rows"),
        pytest.param(CLEAN.replace("\n", ",,\n"), id="empty columns"),
        pytest.param(CLEAN.replace("\ncafé,300", f"\n{HEADER}café,300"), id="two files joined"),
        pytest.param(f'{HEADER}"café","0","1,25","1.073.741.824"\ncafé,300,"0,5",2E+06', id="quoted"),
        pytest.param(f'{HEADER}café,0,1.25,"1,073,741,824"\ncafé , 300.00, .5, 2 000 000', id="formatted numbers"),
        pytest.param(
            "Memory, CPU ,note,Seconds,Workload\n1073741824,1.25,a,0,café\n2000000,0.5,,300,café", id="columns"
        ),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    assert read(tmp_path, content) == {"café": [Sample(0, 1250, GI), Sample(300, 500, 2_000_000)]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"{CLEAN}a,1,250m,1", "line 4: cpu '250m' is not a number"),
        (f"{CLEAN}\n\na,1,1,-1", "line 6: memory '-1' is not a number from 0 up"),
        (f'{HEADER}"a\nb",1,1,1\na,NaN,1,1', "line 4: seconds 'NaN'"),
        (f"{CLEAN}a,1,1e999,1", "line 4: cpu '1e999' is over 1,024"),
        (f"{CLEAN}a,1,\u0661,1", "line 4: cpu"),
        (f"{CLEAN}a,1,,1", "line 4: cpu '' is empty"),
        (f"{CLEAN},1,1,1", "line 4: workload is empty"),
        (f"{CLEAN}a,1,1", "line 4 has 3 cells"),
        (f"{CLEAN}a,1,1,5,1", "line 4 has 5 cells"),
        (f'{CLEAN}a,1,"1,5",1', "line 4: cpu '1,5' has another decimal mark"),
        (f"{CLEAN}a,1700000000000,1,1", "not milliseconds"),
        (f'{CLEAN}"{"a" * 200_000}', "line 4: field larger"),
        ("workload;seconds;cpu;memory\na;1;1.234;1", "line 2: cpu '1.234' may have a decimal mark or"),
        ("workload,seconds,cpu\n", "has no memory"),
        ("workload,seconds,cpu,memory,cpu\n", "two columns cpu"),
        ("", "needs a header"),
        (HEADER, "no rows"),
        (CLEAN.encode("latin-1"), "line 2: not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot unpack"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
    ids=lambda each: ascii(each)[-30:],
)
def test_a_bad_file_is_named_by_line(tmp_path, content, cause):
    with pytest.raises(UserError) as caught:
        read(tmp_path, content)

    assert cause in str(caught.value)


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="over 128 MiB"):
        read(tmp_path, gzip.compress(bytes(2**20)) * 5000)


@given(
    st.integers(0, 10**15),
    st.integers(0, 6),
    st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
)
def test_any_locales_numbers(digits, places, marks):
    value = digits / 10**places
    text = f"{value:,.{places}f}".translate(str.maketrans({",": marks[0], ".": marks[1]}))

    assert cells.decimal_mark([text], likely=marks[1]) == marks[1]
    assert cells.number(text, marks[1]) == pytest.approx(value)


def test_json_is_in_cores_and_bytes_and_warns_of_a_short_history():
    rows = "".join(f"{name},{at},4,{GI}\n" for name in "ba" for at in range(0, 3600, 300))

    done = koordctl("recommend", "-f", "-", "-o", "json", "--policy=ack", "--min-memory=2Gi", feed=HEADER + rows)

    assert json.loads(done.stdout) == [{"workload": name, "cpu": 4.742, "memory": 2 * GI} for name in "ab"]
    assert "2 of 2 workloads have less than a day" in done.stderr


def advised(*containers, name="web", replicas=2, labels=None, advice=None, **spec):
    advice = advice or {"app": {"cpu": "1200m", "memory": "300M"}}
    listed = [{"containerName": key, "target": target} for key, target in advice.items()]
    metadata = {"name": name, "namespace": "shop"}
    found = {
        "metadata": metadata,
        "spec": {"workloadRef": {"kind": "Deployment", "name": name}},
        "status": {"recommendResources": {"containerRecommendations": listed}},
    }
    template = {"metadata": {"labels": labels or {}}, "spec": {"containers": containers, **spec}}
    workload = {"metadata": metadata, "spec": {"replicas": replicas, "template": template}}
    return Advised(convert(found, AckRecommendation), convert(workload, Deployment))


def test_the_table_has_the_largest_saving_first_and_marks_too_little():
    found = [
        advised(container(requests={"cpu": "1", "memory": "1Gi"}), name="short"),
        advised(container(requests={"cpu": "4", "memory": "1Gi"}), name="one", replicas=1),
        advised(container(limits={"cpu": "2", "memory": "1Gi"}), name="many", replicas=10),
        advised(container(), name="none\x1b[2J"),
    ]

    lines = [each.plain for each in display.cluster_lines(sorted((each.rows()[0] for each in found), key=Row.rank))]

    assert [line.split()[1].partition("/")[2] for line in lines[1:5]] == ["many", "one", "short", r"none\x1b[2J"]
    assert lines[1].split()[3:] == ["10", "2000m", "0m", "1200m", "8000m", "1024Mi", "0Mi", "287Mi", "7379Mi"]
    assert [line.partition("too little ")[2] for line in lines[1:5]] == ["", "", "cpu", "cpu and memory"]


WANTED = {"cpu": "1200m", "memory": "287Mi"}
LARGE = {"cpu": "4", "memory": "1Gi"}


@pytest.mark.parametrize(
    ("given", "labels", "resources", "remark"),
    [
        pytest.param(container(), {}, {"requests": WANTED}, "", id="no request"),
        pytest.param(
            container(limits=LARGE), {}, {"requests": WANTED, "limits": LARGE}, "Burstable", id="a limit stays"
        ),
        pytest.param(
            container(limits={"cpu": "1"}),
            {},
            {"requests": WANTED, "limits": {"cpu": "1200m"}},
            "cpu limit of app changes to 1200m",
            id="a limit rises",
        ),
        pytest.param(
            container(limits=LARGE),
            {QOS: "LSR"},
            {"requests": WANTED | {"cpu": "2"}, "limits": LARGE | {"cpu": "2"}},
            "cpu limit of app changes to 2",
            id="a pinned pod keeps whole cores",
        ),
        pytest.param(container(requests=batch("4000")), {}, {"requests": batch("1200", "287Mi")}, "", id="batch"),
    ],
)
def test_a_patch(given, labels, resources, remark):
    patch, remarks = patch_for(advised(given, labels=labels))

    assert patch["spec"]["template"]["spec"] == {"containers": [{"name": "app", "resources": resources}]}
    assert remark in " ".join(remarks) if remark else not remarks


def test_pods_that_a_profile_pins_get_whole_cores_too():
    patch, _ = patch_for(advised(container()), {"shop/Deployment/web"})

    assert patch["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "2"


def test_a_patch_restates_what_has_no_advice_and_leaves_out_an_injected_container():
    advice = dict.fromkeys(("proxy", "injected"), WANTED)
    found = advised(
        container(requests=LARGE), advice=advice, initContainers=[container("once"), container("proxy", sidecar=True)]
    )

    patch, (remark,) = patch_for(found)

    assert patch["spec"]["template"]["spec"] == {
        "containers": [{"name": "app", "resources": {"requests": LARGE}}],
        "initContainers": [{"name": "proxy", "resources": {"requests": WANTED}}],
    }
    assert "injected is not in its template" in remark
