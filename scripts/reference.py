"""The pages of the reference, from the CRDs. A type that recurs is described where it first appears."""

import re
from collections.abc import Iterator, Mapping

import msgspec

from koord.api import crd
from koord.api.columns import COLUMNS
from koord.api.meta import Json, Object
from scripts import fields

# Each kind's page in the manual, by its CRD's file name.
_GUIDES = {
    "clustercolocationprofiles": "profiles",
    "nodemetrics": "node-agent",
    "nodeslos": "settings",
    "cgroups": "live-changes",
    "reservations": "reservations",
    "podmigrationjobs": "migration",
    "noderesourcetopologies": "cpu-pools",
    "devices": "gpu-nodes",
    "recommendationprofiles": "recommendations",
    "ack-recommendations": "recommendations",
    "recommendations": "recommendations",
    "recommendationcheckpoints": "recommendations",
}
_GENERATED = "<!-- Generated from koord/api by `make generate`. -->"
_INTRODUCTION = """\
# Reference

Every field of every custom kind, and its columns in `kubectl get`. A cluster has the same text:

```sh
kubectl explain nodeslo.spec.cpuBurstStrategy
kubectl get nodemetrics -o wide
```

- **No effect** marks a field that is accepted and stored, so that manifests for Koordinator and ACK apply, but that
  nothing acts on. **Never written** marks such a field of a status.
- A quantity is Kubernetes' own, such as `500m` or `4Gi`. A time is as in `2030-01-01T10:00:00Z`.
- Where a column's path matches several values, it shows the first.
- The ConfigMap's keys are in [Settings](settings.md), and the addon's parameters in
  [Installing](install.md#parameters).

| Kind | API version | What it is |
|---|---|---|"""

Places = dict[type[msgspec.Struct], tuple[str, str]]  # The page and the heading under which each type is described.


def pages(definitions: Mapping[str, tuple[type[Object], Json]]) -> dict[str, str]:
    """From each kind and its CRD, by file name. The pages are by their paths under docs/."""
    places: Places = {}
    index = [_GENERATED, _INTRODUCTION]
    found = {}
    for name, (custom, definition) in definitions.items():
        path, kind = f"reference/{name}.md", custom.KIND
        index.append(_row(f"[{kind.name}]({path})", f"`{kind.api_version}`", fields.summary(custom)))
        found[path] = list(_page(name, custom, definition, places))
    return {path: "\n".join(lines) + "\n" for path, lines in {"reference.md": index, **found}.items()}


def _page(name: str, custom: type[Object], definition: Json, places: Places) -> Iterator[str]:
    kind, versions = custom.KIND, crd.versions_of(custom)
    yield from (_GENERATED, f"# {kind.name}", "", f"{fields.summary(custom)} See [the manual](../{_GUIDES[name]}.md).")
    yield from ("", "| API version | Scope | Names for kubectl |", "|---|---|---|")
    yield _row(
        ", ".join(f"`{each.KIND.api_version}`" for each in versions),
        definition["spec"]["scope"],
        ", ".join(f"`{each}`" for each in (definition["metadata"]["name"], *kind.short_names)),
    )
    yield from ("", "## Columns", "", "| Column | Shows |", "|---|---|")
    for each in COLUMNS[custom]:
        yield _row(each.name.upper() + ", with `-o wide`" * each.is_wide, f"`{each.path}`")
    schema = definition["spec"]["versions"][-1]["schema"]["openAPIV3Schema"]
    yield from ("", "## Fields")
    yield from _tables(versions[-1], schema, "", f"{name}.md", places)


def _tables(struct: type[msgspec.Struct], schema: Json, prefix: str, page: str, places: Places) -> Iterator[str]:
    """The struct's own, and then those of the types in it that have none yet."""
    own = list(fields.fields_of(struct))
    below = []
    for inner in dict.fromkeys(each.inner for each in own):
        if inner and inner.__struct_fields__ and inner not in places:
            keys = [each.name for each in own if each.inner is inner]
            places[inner] = page, prefix + (keys[0] if len(keys) == 1 else f"{{{', '.join(keys)}}}")
            below.append((inner, keys))
    yield from ("", "| Field | Type | Meaning |", "|---|---|---|")
    for each in own:
        given = schema["properties"][each.name]
        shown = _type_of(given)
        if each.inner in places:
            its_page, heading = places[each.inner]
            anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            shown = f"[{shown}]({'' if its_page == page else its_page}#{anchor})"
        is_required = each.name in schema.get("required", ())
        yield _row(f"`{each.name}`", shown + ", required" * is_required, given.get("description", ""))
    for inner, keys in below:
        yield from ("", f"### `{places[inner][1]}`")
        step = keys[0] if len(keys) == 1 else "*"
        yield from _tables(inner, fields.element(schema["properties"][keys[0]]), f"{prefix}{step}.", page, places)


def _type_of(schema: Json) -> str:
    if (inner := fields.element(schema)) is not schema:
        return f"{'list' if 'items' in schema else 'map'} of {_type_of(inner)}"
    if "enum" in schema:
        return " or ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return "quantity" if "pattern" in schema else "integer or string"
    return "time" if schema.get("format") == "date-time" else str(schema.get("type", "object"))


def _row(*cells: str) -> str:
    return "| " + " | ".join(each.replace("|", r"\|") for each in cells) + " |"
