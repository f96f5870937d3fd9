"""An object whose node is not in the manager's cache."""

from types import SimpleNamespace

import pytest

from controllers.orphans import delete_if_orphan
from koord.api.meta import ObjectMeta
from koord.api.nodemetric import NodeMetric

METRIC = NodeMetric(metadata=ObjectMeta(name="node1"))


@pytest.mark.parametrize(
    ("nodes", "deleted", "is_looked_at_again"),
    [
        pytest.param(["node1"], [], True, id="stays while the API server has its node"),
        pytest.param(["node2"], [METRIC], False, id="goes when it has not"),
    ],
)
def test_the_api_server_decides(nodes, deleted, is_looked_at_again):
    def each_whole(_kind, *, fields):
        return ({"metadata": {"name": each}} for each in nodes if fields == f"metadata.name={each}")

    calls = []

    requeue = delete_if_orphan(SimpleNamespace(each_whole=each_whole, delete=calls.append), METRIC)

    assert (calls, requeue is not None) == (deleted, is_looked_at_again)
