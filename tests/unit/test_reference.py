import json
import re

import pytest

from koord.config.strategies import KEYS
from scripts import fields, generate
from tests.builders import ROOT

DESCRIBED_BY_KUBERNETES = {".apiVersion", ".kind", ".metadata"}


def schemas(name):
    return [each["schema"]["openAPIV3Schema"] for each in generate.definitions()[name][1]["spec"]["versions"]]


def descriptions(schema, path=""):
    for name, inner in fields.element(schema).get("properties", {}).items():
        yield f"{path}.{name}", inner.get("description", "")
        yield from descriptions(inner, f"{path}.{name}")


@pytest.mark.parametrize("name", generate.definitions())
def test_every_field_is_described(name):
    for schema in schemas(name):
        lacking = {path for path, text in descriptions(schema) if not text.endswith(".")}

        assert lacking == DESCRIBED_BY_KUBERNETES, "put a sentence under the field in koord/api"
        assert schema["description"]


@pytest.mark.parametrize(
    ("path", "ending"),
    [
        pytest.param(".spec.cpuBurstStrategy.cpuBurstPercent", "Default 1000. From 1 to 10000.", id="two bounds"),
        pytest.param(".spec.cpuBurstStrategy.cfsQuotaBurstPercent", "Default 300. At least 100.", id="one bound"),
        pytest.param(".spec.resourceQOSStrategy.beClass.cpuQOS.schedIdle", "Default 0. 0 or 1.", id="a switch"),
        pytest.param(".spec.systemStrategy.schedIdleSaverWmark", "kernel only.", id="only the integer's width"),
    ],
)
def test_a_description_ends_with_the_range(path, ending):
    assert dict(descriptions(*schemas("nodeslos")))[path].endswith(ending)


def test_described_defaults_are_the_real_ones():
    texts = dict(descriptions(*schemas("nodeslos")))
    for key in KEYS.values():
        for name, value in key.defaults.items():
            assert re.search(rf"Default {json.dumps(value).strip(chr(34))}[.,]", texts[f".spec.{key.field}.{name}"])


def test_the_crds_are_small_enough_for_vela():
    """It puts them all into one Application, to which `kubectl apply` would add an annotation of at most 256 KiB."""
    size = sum(len(json.dumps(each, separators=(",", ":"))) for _, each in generate.definitions().values())

    assert size < 160 * 1024


def test_the_committed_reference_is_current():
    pages = generate.reference_files()

    assert {path: path.read_text() for path in pages} == pages, "run make generate"
    assert set((ROOT / "docs/reference").iterdir()) <= set(pages)


def test_a_type_that_recurs_is_described_once():
    everything = "".join(generate.reference_files().values())

    assert [everything.count(f"| `{each}` |") for each in ("wmarkRatio", "matchLabels", "beClass")] == [1, 1, 1]


def test_each_link_in_the_reference_leads_to_one_heading():
    for path, text in generate.reference_files().items():
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
            headings = re.findall(r"^#+ (.*)", (path.parent / (target or path.name)).read_text(), re.MULTILINE)
            anchors = [re.sub(r"[`.{},*]", "", each).lower().replace(" ", "-") for each in headings]

            assert not anchor or anchors.count(anchor) == 1, f"{path.name}: {target}#{anchor}"
