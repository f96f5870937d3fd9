import json
import re

import pytest

from koord.config import documents


def read(data):
    return documents.settings(documents.text_of(data if isinstance(data, bytes) else data.encode()), "key", "thing")


@pytest.mark.parametrize(
    "data",
    [
        pytest.param("a: [1, é]", id="YAML"),
        pytest.param('{\n\t"a": [1, "é"]\n}', id="JSON with tabs"),
        pytest.param("---\r\n# Note\r\na:\r\n- 1\r\n- é\r\n---\r\n", id="Windows lines and empty documents"),
        pytest.param("a: [1, é]".encode("utf-8-sig"), id="a byte order mark"),
        pytest.param("a: [1, é]".encode("utf-16"), id="as PowerShell writes it"),
        pytest.param("<<: {a: 0}\na: [1, é]", id="a merged key that is overridden"),
        pytest.param("kind: ConfigMap\ndata:\n  other: x\n  key: |\n    a: [1, é]", id="its key in a ConfigMap"),
        pytest.param(json.dumps({"kind": "ConfigMap", "data": {"x": "a: [1, é]"}}), id="the only key in a ConfigMap"),
    ],
)
def test_it_reads(data):
    assert read(data) == {"a": [1, "é"]}


ALIASES = "a0: &a0 " + "x" * 9999 + "".join(f"\na{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(30))
ERRORS = [
    ("# Nothing", "expected one thing, but it is empty"),
    ("- a", "expected one thing"),
    ("a: 1\n---\nb: 2", "expected one thing"),
    ("a: 1\nb: 2\na: 3", "line 3: a is given twice"),
    ('{"b": {"a": 1, "a": 3}}', "a is given twice"),
    ("a:\n\tb: 1", "at line 2, column 1"),
    ("a: 1\nb: !!bool maybe", "line 2: 'maybe' is not a usable bool"),
    ("a: !!int ''", "line 1: '' is not a usable int"),
    ("a: !!timestamp soon", "line 1: 'soon' is not a usable timestamp"),
    ("a: .inf", "line 1: '.inf' is not a usable float"),
    ("a: &a [*a]", "Circular reference"),
    ("a: " + "[" * 60 + "]" * 60, "nested"),
    (ALIASES, "with its aliases written out, it is over 1 MiB"),
    (" " * (2**20 + 1), "it is over 1 MiB"),
    ("kind: ConfigMap\ndata: {a: x, b: y}", "a ConfigMap needs key, or just one key in data"),
    ("kind: ConfigMap\ndata:\n  key:\n    a: null", "data.key must be text; in YAML, put | after its colon"),
]


@pytest.mark.parametrize(("text", "message"), ERRORS, ids=[message for _, message in ERRORS])
def test_it_refuses_with_the_cause(text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)
