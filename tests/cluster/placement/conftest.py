"""These run in a sandbox without nodes: `make test-placement`."""

import pytest

from tests.cluster.actions import new_namespace
from tests.cluster.placement.extender import scores
from tests.cluster.placement.world import World, soon


class KnownWorld(World):
    def node(self, *arguments, **fields):
        """The extender's watches run apart, so it might else judge the next pod before it has the node's report."""
        name = super().node(*arguments, **fields)
        soon(lambda: scores(name)[name])
        return name


@pytest.fixture(scope="session")
def shared_namespace():
    with new_namespace() as name:
        yield name


@pytest.fixture
def world(client, shared_namespace):
    made = KnownWorld(client, shared_namespace)
    yield made
    made.clear()
