import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from koordctl import manifests, yaml_text
from koordctl.addon import arguments
from koordctl.errors import UserError

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "caf\xe9"}}
TEXT = yaml.safe_dump(POD, allow_unicode=True)
BOMB = "kind: Pod\na0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))


def read(tmp_path, data):
    (tmp_path / "file.yaml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return [each.body for each in manifests.read([str(tmp_path / "file.yaml")])]


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="BOM"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(TEXT.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(f"---\n# Source: empty.yaml\n---\n{TEXT}---\n", id="empty documents"),
        pytest.param(json.dumps(POD, indent="\t"), id="JSON with tabs"),
        pytest.param(json.dumps({"kind": "List", "items": [POD]}), id="List"),
        pytest.param(json.dumps([POD]), id="array"),
        pytest.param(
            json.dumps({"kind": "PodList", "items": [{"apiVersion": "v1", "metadata": POD["metadata"]}]}), id="PodList"
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, data):
    assert read(tmp_path, data) == [POD]


def test_words_mean_what_they_mean_to_kubernetes(tmp_path):
    (body,) = read(tmp_path, "kind: X\nv: [2024-01-01, 12:30, =, y, off, 1e3, 0644, 0.5, ~]\n1: a\n<<: {merged: b}")

    assert body == {
        "kind": "X",
        "v": ["2024-01-01", "12:30", "=", True, False, 1000, 420, 0.5, None],
        "1": "a",
        "merged": "b",
    }


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("kind: Pod\nmetadata:\n\tname: x\n", "line 3: found"),
        (b"kind: Pod\nname: caf\xe9\n", "line 2: not UTF-8"),
        ("kind: Pod\nname: \x07\n", "line 2: control characters"),
        ("kind: Pod\n---\nname: x\n", "line 3: not a Kubernetes object"),
        ("kind: !!python/name:os.system x\n", "line 1: could not determine a constructor"),
        ("kind: Pod\na: &a [*a]\n", "line 2: alias"),
        ("kind: Pod\na: 1\nkind: Pod\n", "line 3: a second kind in one document"),
        ('kind: Pod\na: !!int ""\n', "line 1: .*does not fit"),
        ("kind: Pod\na: !!float [1]\n", "line 1: .*does not fit"),
        ("kind: Pod\na: !!set {a}\n", "line 2: could not determine"),
        (BOMB, "aliases expand to over"),
        ("[" * 100_000, "line 1: .*nest"),
        ("[" * 300 + "]" * 300, "nested over 200 deep"),
        (b" " * (manifests.MAX_FILE_BYTES + 1), "larger than 32 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_an_error_names_the_file_and_the_line(tmp_path, data, message):
    with pytest.raises(UserError, match=f"file.yaml.*{message}"):
        read(tmp_path, data)


@given(
    st.lists(st.sampled_from(["y", "no", "1e3", "0o7", "08", "~", "", "<<", "1_0", "2024-01-01"]) | st.text(max_size=8))
)
def test_strings_survive_writing_and_reading(strings):
    assert [body for _, body in yaml_text.load_documents(yaml_text.dump_documents([strings]))] == [strings]


@pytest.mark.parametrize(
    ("given_", "parsed"),
    [
        (["a.b=1", "a.c=true"], {"a": {"b": 1, "c": True}}),
        (["a=0.5,b=007,c=,d=null"], {"a": "0.5", "b": "007", "c": "", "d": None}),
        (["l={x,2},e={}"], {"l": ["x", 2], "e": []}),
        (["l[1].k=v", "l[0].k=u"], {"l": [{"k": "u"}, {"k": "v"}]}),
        ([r"a.x\.y/z=A=true\,B=false"], {"a": {"x.y/z": "A=true,B=false"}}),
    ],
)
def test_arguments(given_, parsed):
    assert arguments.parse(given_) == parsed


@pytest.mark.parametrize(
    "given_", [[""], ["a"], ["=1"], ["a=1,b"], ["a..b=1"], ["a.=1"], ["a[9999]=1"], ["a=1", "a.b=2"]], ids=str
)
def test_bad_arguments(given_):
    with pytest.raises(UserError):
        arguments.parse(given_)


@given(st.text(min_size=1, max_size=6), st.text(max_size=6))
def test_any_text_can_be_escaped_into_an_argument(key, value):
    def escaped(text):
        return "".join(f"\\{char}" for char in text)

    assert arguments.parse([f"{escaped(key)}=x{escaped(value)}"]) == {key: f"x{value}"}
