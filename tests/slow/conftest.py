import os
from pathlib import Path

import pytest

from tests.demo_output import V1_LIMITS, V2_LIMITS
from tests.support import require


@pytest.fixture
def as_root():
    require(os.geteuid() == 0, "root")


@pytest.fixture
def limits_here(as_root):
    return V2_LIMITS if Path("/sys/fs/cgroup/cgroup.controllers").exists() else V1_LIMITS
