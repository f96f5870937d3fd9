"""Generators for property tests that run both alone and against the real thing."""

from hypothesis import strategies as st

quantities = st.builds(
    "{}{}{}".format,
    st.integers(0, 5000),
    st.sampled_from(["", "", "000", ".5", ".25", ".001"]),
    st.sampled_from(["", "n", "m", "k", "M", "G", "Ki", "Mi", "Gi", "e3", "e-2"]),
)

json_values = st.recursive(
    st.none() | st.integers(2, 5) | st.text("ab", max_size=2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("a/~01", max_size=3), inner, max_size=3),
    max_leaves=12,
)

_names = st.sampled_from("abcd")
_words = st.sampled_from(["x", "y", "z"])


def _named(item, key="name"):
    return st.lists(item, min_size=1, max_size=3, unique_by=lambda each: each[key])


_env = st.fixed_dictionaries({"name": _names, "value": _words})
_container = st.fixed_dictionaries(
    {"name": _names, "image": _words},
    optional={
        "args": st.lists(_words, min_size=1, max_size=2),
        "env": _named(_env),
        "ports": _named(st.fixed_dictionaries({"containerPort": st.integers(1, 3), "name": _words}), "containerPort"),
        "volumeMounts": _named(st.fixed_dictionaries({"mountPath": _names, "name": _words}), "mountPath"),
    },
)
_tolerations = st.lists(st.fixed_dictionaries({"key": _words}), min_size=1, max_size=2)
_finalizers = st.lists(_names, min_size=1, max_size=3, unique=True)

pods = st.fixed_dictionaries(
    {
        "apiVersion": st.just("v1"),
        "kind": st.just("Pod"),
        "metadata": st.fixed_dictionaries(
            {"name": st.just("p"), "labels": st.dictionaries(_names, _words, min_size=1)},
            optional={"finalizers": _finalizers},
        ),
        "spec": st.fixed_dictionaries(
            {"containers": _named(_container)}, optional={"tolerations": _tolerations, "hostname": _words}
        ),
    }
)

pod_patches = st.fixed_dictionaries(
    {
        "metadata": st.fixed_dictionaries(
            {}, optional={"labels": st.dictionaries(_names, st.none() | _words), "finalizers": _finalizers}
        ),
        "spec": st.fixed_dictionaries(
            {"containers": _named(_container | st.fixed_dictionaries({"name": _names, "$patch": st.just("delete")}))},
            optional={"tolerations": st.none() | _tolerations, "hostname": st.none() | _words},
        ),
    }
)
