"""The last step of `make test-full`: the audit logs of all its sandboxes, against the rights that the addon grants."""

import os
from pathlib import Path

import pytest

from tests.audit import rights


@pytest.fixture(scope="module")
def made():
    folder = os.environ.get("KOORD_SANDBOX_AUDIT")
    logs = sorted(Path(folder).glob("*.log")) if folder else []
    if not logs:
        pytest.fail("KOORD_SANDBOX_AUDIT names no folder of audit logs; run make test-full")
    return list(rights.requests(logs))


def test_no_request_of_ours_is_refused(made):
    refused = {str(each.right): each.where for each in made if each.is_refused and not each.is_planted}

    assert refused == {}


def test_every_granted_verb_is_used(made):
    assert sorted(map(str, rights.unused(rights.granted(), made))) == []
