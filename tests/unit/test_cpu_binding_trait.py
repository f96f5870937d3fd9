"""What the trait refuses. What it renders is in tests/definition_cases.py."""

import pytest

from tests.builders import BE
from tests.unit.test_addon import UserError, component


@pytest.mark.parametrize(
    ("kind", "labels", "properties", "cause"),
    [
        ("Pod", {}, {"bindPolicy": "Full"}, "bindPolicy"),
        ("Pod", {}, {"mode": "shared", "class": "LSE"}, "need the mode exclusive, not shared"),
        ("Pod", {}, {"required": True}, "required needs a bindPolicy"),
        ("Pod", {}, {"singleNUMANodeExclusive": "Preferred"}, "singleNUMANodeExclusive needs a numaPolicy"),
        ("Pod", {}, {"mode": "none"}, "or the trait does nothing"),
        ("Pod", BE, {}, "cannot pin BE pods"),
        ("Service", {}, {}, "needs a workload with pods"),
    ],
)
def test_it_says_why(kind, labels, properties, cause):
    objects = [{"kind": kind, "metadata": {"labels": labels}, "spec": {"containers": [{"name": "app"}]}}]
    trait = {"type": "koordinator-cpu-binding", "properties": properties}

    with pytest.raises(UserError, match=cause):
        component({"objects": objects}, "k8s-objects", traits=[trait])
