"""Whether a ConfigMap may be written. This is stricter than the manager, which must make do with what is stored."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from koord.config import amplification, colocation, entries, host_applications, lenient, normalization, strategies
from koord.config.entries import Entry
from koord.config.sources import Parsed
from koord.config.strategy import Strategy

CHECKED_KEYS = (colocation.KEY, *strategies.KEYS)
# These get only a warning, as in Koordinator.
_OTHER_KEYS: dict[str, Callable[[str], Parsed]] = {
    amplification.KEY: amplification.AmplificationConfig.parse,
    normalization.KEY: normalization.NormalizationConfig.parse,
    host_applications.KEY: host_applications.HostApplicationConfig.parse,
}
_KEYS = (*CHECKED_KEYS, *_OTHER_KEYS)


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    entries: dict[str, list[Entry]] = field(default_factory=dict)  # By key. Nodes must not match two of one key.


def check(data: Mapping[str, str], stored: Mapping[str, str], *, names_required: bool) -> Findings:
    """Looks only at keys that change, so that a fault which is already stored blocks no other edit."""
    findings = Findings()
    for key, text in data.items():
        if not text.strip() or text == stored.get(key):
            continue
        if key not in _KEYS:
            close = difflib.get_close_matches(key.lower(), _KEYS, n=1, cutoff=0.8)
            findings.warnings += (f"key {key} is not read; did you mean {each}?" for each in close)
            continue
        try:
            findings.entries[key], warnings = read(key, text)
            problems = entries.problems(findings.entries[key], names_required=names_required)
        except ValueError as error:
            warnings, problems = [], [str(error)]
        findings.warnings += (f"{key}: {warning}" for warning in warnings)
        (findings.problems if key in CHECKED_KEYS else findings.warnings).extend(f"{key}: {each}" for each in problems)
    return findings


def read(key: str, text: str) -> tuple[list[Entry], list[str]]:
    """A key's entries for nodes, and its warnings. Raises ValueError."""
    if key == colocation.KEY:
        return _read_colocation(text)
    if key in strategies.KEYS:
        parsed = strategies.Strategies.parse(key, text)
        return [entry for entry, _ in parsed.nodes], list(parsed.warnings)
    return [], list(_OTHER_KEYS[key](text).warnings)


def _read_colocation(text: str) -> tuple[list[Entry], list[str]]:
    warnings: list[str] = []
    document = lenient.parse(text, colocation.Document, warnings)
    found = [entry for entry, _ in entries.placed(document.node_configs, [])]
    prefixes = ("", *(f"{entry.where}: " for entry in found))
    for prefix, strategy in zip(prefixes, (document, *document.node_configs), strict=True):
        if problems := [*strategy.range_problems(), *_beyond_sense(strategy)]:
            raise ValueError(prefix + "; ".join(problems))
        warnings += (prefix + setting for setting in strategy.inert_settings())
    return found, warnings


def _beyond_sense(strategy: Strategy) -> Iterator[str]:
    """Bounds that the formulas could live without."""
    for name, value, most in (
        ("resourceDiffThreshold", strategy.resource_diff_threshold, 1),
        ("midStaticCPUReservedPercent", strategy.mid_static_cpu_reserved_percent, 100),
        ("midStaticMemoryReservedPercent", strategy.mid_static_memory_reserved_percent, 100),
    ):
        if value > most:
            yield f"{name} is {value}, but must be at most {most}"
