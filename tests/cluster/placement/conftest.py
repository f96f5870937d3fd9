"""These run in a sandbox without nodes: `make test-placement`."""

import pytest

from tests.cluster.actions import new_namespace
from tests.cluster.placement.world import World


@pytest.fixture(scope="session")
def shared_namespace():
    with new_namespace() as name:
        yield name


@pytest.fixture
def world(client, shared_namespace):
    made = World(client, shared_namespace)
    yield made
    made.clear()
