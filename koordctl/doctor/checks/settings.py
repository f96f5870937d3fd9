"""Whether the settings are read, and mean what they say."""

from collections.abc import Iterator
from contextlib import suppress

from koord.api.core import ConfigMap
from koord.config import checks, sources
from koord.config.cluster import KEYS
from koord.config.entries import Overlaps
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Command, Finding, failure, kubectl, warning


def edit(config_map: ConfigMap) -> Command:
    return kubectl("edit", f"configmap/{config_map.name}", namespace=config_map.metadata.namespace)


def ignored(config_map: ConfigMap, cause: str) -> Finding:
    return warning("SettingIgnored", cause, "Correct or remove it", edit(config_map)).about("configmap", config_map.key)


def values(facts: Facts) -> Iterator[Finding]:
    for remark in facts.config[1]:
        if remark.is_refusal:
            fix = "Correct it. The manager keeps the last good value only until it restarts"
            found = failure("SettingRefused", remark.message, fix, edit(remark.about))
            yield found.about("configmap", remark.about.key)
        else:
            yield ignored(remark.about, remark.message)
    for each in filter(None, facts.settings()):
        unread = {key: text for key, text in each.data.items() if key not in KEYS}
        yield from (ignored(each, cause) for cause in checks.check(unread, {}, names_required=False).warnings)


def overlaps(facts: Facts) -> Iterator[Finding]:
    for key in checks.CHECKED_KEYS:
        if (source := sources.source_of(key, *facts.settings())) is None:
            continue
        with suppress(ValueError):  # It is refused, and reported as that.
            entries = Overlaps(checks.read(key, source.data[key])[0])
            for node in facts.nodes():
                if both := entries.among(node.metadata.labels):
                    cause, fix = f"it matches {both} of {key}, and gets only the first", "Narrow their nodeSelectors"
                    yield warning("EntriesOverlap", cause, fix, edit(source)).about("node", node.name)


def places(facts: Facts) -> Iterator[Finding]:
    read = (f"{facts.namespace}/{facts.config_name}", f"{sources.ACK_NAMESPACE}/{sources.ACK_NAME}")
    for each in (each for each in facts.namesakes() if each.key not in read):
        cause = f"nothing reads it: settings come from {' and '.join(read)}"
        fix = "Copy its keys to the first, and delete it"
        yield warning("SettingsMisplaced", cause, fix).about("configmap", each.key)
