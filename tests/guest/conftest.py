import platform

import pytest

from tests.support import require


@pytest.fixture(autouse=True)
def _emulator():
    require(platform.machine() == "x86_64", "an x86-64 machine, whose programs the emulated one runs")
