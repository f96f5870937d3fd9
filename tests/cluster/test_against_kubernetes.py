"""Our arithmetic and merging give what Kubernetes' own code gives."""

import json

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from koord.admission import strategic_merge
from koord.api import quantity
from tests.builders import raw_pod
from tests.strategies import pod_patches, pods, quantities
from tests.support import koordctl, kubectl


def test_the_api_server_knows_every_field_of_the_addon():
    rendered = koordctl("addon", "render").stdout

    done = kubectl("apply", "--dry-run=server", "--validate=strict", "-f", "-", feed=rendered)

    assert done.stdout.count("(server dry run)") == rendered.count("\nkind: ")


def without_empties(value):
    if isinstance(value, dict):
        return {key: without_empties(item) for key, item in value.items() if item not in ({}, [])}
    return [without_empties(item) for item in value] if isinstance(value, list) else value


@settings(max_examples=60)
@given(pods, pod_patches)
def test_the_strategic_merge_agrees_with_kubectl(pod, patch):
    theirs = kubectl("patch", "--local", "-f", "-", "-o", "json", "--type=strategic", "-p", json.dumps(patch), body=pod)

    assert without_empties(strategic_merge.apply(pod, patch)) == without_empties(json.loads(theirs.stdout))


@settings(max_examples=20, phases=[Phase.generate])  # Shrinking would take minutes.
@given(st.lists(quantities, min_size=20, max_size=20))
def test_canonical_quantities_agree_with_the_api_server(client, texts):
    volumes = [{"name": f"v{position}", "emptyDir": {"sizeLimit": text}} for position, text in enumerate(texts)]
    body = raw_pod(volumes=volumes, automountServiceAccountToken=False)

    answer = json.loads(client.send("POST", "/api/v1/namespaces/default/pods", {"dryRun": "All"}, body=body))

    assert [each["emptyDir"]["sizeLimit"] for each in answer["spec"]["volumes"]] == list(map(quantity.canonical, texts))
