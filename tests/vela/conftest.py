"""The addon under the real vela: `koordctl sandbox run --no-addon -- pytest tests/vela`, with vela on PATH."""

import os
from pathlib import Path

import pytest

from tests.vela import kubevela


@pytest.fixture(scope="session", autouse=True)
def _kubevela():
    if "KOORD_SANDBOX" not in os.environ:
        pytest.exit("these tests change the cluster that they run against; use `make test-vela`", 2)
    if not Path(os.environ["KOORD_SANDBOX"], "vela-core.pid").exists():
        pytest.skip("needs vela and vela-core on PATH, and root")


@pytest.fixture(scope="module")
def enabled():
    """The addon for one module's tests. It is purged afterwards."""
    kubevela.enable()
    yield
    kubevela.purge()
