"""What `kubectl get` and `kubectl explain` show. The samples are dry runs, so no component acts on them."""

import json
from contextlib import contextmanager, suppress

import pytest
import yaml

from koord.api.core import Event
from koord.kube.client import path_of
from koord.kube.errors import NotFoundError
from scripts import fields, generate
from tests.builders import ROOT
from tests.support import kubectl

SAMPLES = yaml.safe_load((ROOT / "tests/cluster/kinds.yaml").read_text())
NAME, NAMESPACE = "test-kinds", "default"
TABLE = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
MERGE = {"Content-Type": "application/merge-patch+json"}
DRY_RUN = {"dryRun": "All"}


@pytest.fixture(autouse=True)
def _no_events_left(client):
    """An empty Reservation gets one, perhaps only while a later test runs."""
    yield
    client.send("DELETE", path_of(Event.KIND, NAMESPACE), {"fieldSelector": f"involvedObject.name={NAME}"})


def kind_of(name):
    return generate.definitions()[name][0].KIND


@contextmanager
def empty_object(client, kind):
    """A status needs one. The manager deletes a report with no node, so a finalizer keeps it."""
    metadata = {"name": NAME, "finalizers": ["example.com/test"]}
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}
    client.send("POST", path_of(kind, NAMESPACE), body=body)
    path = path_of(kind, NAMESPACE, NAME)
    try:
        yield path
    finally:
        client.send("PATCH", path, body={"metadata": {"finalizers": None}}, headers=MERGE)
        with suppress(NotFoundError):
            client.send("DELETE", path)


def cells(answer):
    table = json.loads(answer)
    pairs = list(zip(table["columnDefinitions"], table["rows"][0]["cells"], strict=True))
    return {column["name"]: cell for column, cell in pairs[1:] if cell is not None}


@pytest.mark.parametrize("name", generate.definitions())
def test_each_column_shows_its_value(client, name):
    (custom, definition), sample = generate.definitions()[name], SAMPLES[name]
    kind, given = custom.KIND, sample["object"]
    metadata = given.get("metadata", {}) | {"name": f"{NAME}-dry"}
    body = given | {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata}

    shown = cells(client.send("POST", path_of(kind, NAMESPACE), DRY_RUN, body=body, headers=TABLE))
    if "status" in sample:
        with empty_object(client, kind) as path:
            patch = {"status": sample["status"]}
            shown |= cells(client.send("PATCH", f"{path}/status", DRY_RUN, body=patch, headers=TABLE | MERGE))

    columns = definition["spec"]["versions"][0]["additionalPrinterColumns"]
    ages = [shown.pop(each["name"]) for each in columns if each["type"] == "date"]
    assert all(each[0].isdigit() for each in ages)
    assert shown == sample["shown"]
    assert len(shown) + len(ages) == len(columns)


def test_wide_columns_are_shown_only_on_request(client):
    with empty_object(client, kind_of("nodemetrics")):
        usual, wide = (
            kubectl("get", "nodemetric", NAME, *flags).stdout.splitlines()[0].split() for flags in ([], ["-o", "wide"])
        )

    assert usual == ["NAME", "CPU", "MEMORY", "REPORTED", "AGE", "SUPPRESS", "IMPAIRED"]
    assert wide == [*usual, "KERNEL", "CGROUP", "PROBLEM"]


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("nodeslos", "spec.resourceQOSStrategy.beClass.blkioQOS.blocks.ioCfg"),
        ("nodemetrics", "status"),
        ("ack-recommendations", "status.recommendResources.containerRecommendations"),
        ("noderesourcetopologies", "zones"),
    ],
)
def test_explain_describes_a_field_and_those_in_it(name, path):
    kind, schema = kind_of(name), generate.definitions()[name][1]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    for step in path.split("."):
        schema = fields.element(schema)["properties"][step]

    told = " ".join(kubectl("explain", f"{kind.plural}.{path}", f"--api-version={kind.api_version}").stdout.split())

    for each in (schema, *fields.element(schema)["properties"].values()):
        assert each["description"] in told
    assert "<no description>" not in told
