"""`make test-rights`: each component, under its own account, recovers by the rights that it has for that alone."""

import pytest

from tests.cluster.actions import OURS
from tests.support import eventually, get, kubectl


@pytest.mark.parametrize("name", ["koordinator-manager", "koord-extender", "koord-descheduler"])
def test_a_leader_replaces_its_deleted_lease(name):
    def holder():
        return get("lease", name, "-n", OURS).get("spec", {}).get("holderIdentity")

    before = eventually(holder)

    kubectl("delete", "lease", name, "-n", OURS)

    assert eventually(holder) == before
