"""The README's chart: p99 and CPU use for each way of running batch work, as an SVG."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from benchmarks.latency.stage import Run

_WIDTH, _ROW, _TOP = 860, 30, 46
_LATENCY, _CPU = (250, 330), (690, 120)  # Where each column's bars start, and their greatest length.
_OURS, _OTHER = "#1f7a4d", "#8c959f"


def draw(runs: Mapping[str, Sequence[Run]], ours: Sequence[str]) -> str:
    height = _TOP + _ROW * len(runs) + 26
    # The scale goes by the medians, so that one wild round cannot flatten the rest.
    most = 1.25 * max(statistics.median(each.p99_ms for each in its) for its in runs.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" style="font: 13px sans-serif">',
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        _text(_LATENCY[0], 26, "nginx p99 latency (lower is better)", 'font-weight="bold"'),
        _text(_CPU[0], 26, "CPU in use", 'font-weight="bold"'),
        *(part for row, (name, its) in enumerate(runs.items()) for part in _row(row, name, its, most, name in ours)),
        _text(
            _LATENCY[0], height - 10, "Bars are medians; lines run from the best round to the worst.", 'opacity=".6"'
        ),
    ]
    return "\n".join([*parts, "</svg>\n"])


def _row(row: int, name: str, runs: Sequence[Run], most: float, is_ours: bool) -> Iterator[str]:
    y, colour = _TOP + row * _ROW, _OURS if is_ours else _OTHER
    latencies = [each.p99_ms for each in runs]
    p99, cpu = statistics.median(latencies), statistics.median(each.cpu_percent for each in runs)
    low, middle, high = (_LATENCY[1] * min(1, each / most) for each in (min(latencies), p99, max(latencies)))
    yield _text(_LATENCY[0] - 10, y + 14, name, 'text-anchor="end"')
    yield f'<rect x="{_LATENCY[0]}" y="{y}" width="{middle:.0f}" height="19" fill="{colour}"/>'
    yield f'<path d="M{_LATENCY[0] + low:.0f} {y + 9.5}H{_LATENCY[0] + high:.0f}" stroke="#1f2328"/>'
    yield _text(_LATENCY[0] + round(high) + 8, y + 14, f"{p99:.2f} ms")
    yield f'<rect x="{_CPU[0]}" y="{y}" width="{_CPU[1] * cpu / 100:.0f}" height="19" fill="{colour}"/>'
    yield _text(_CPU[0] + round(_CPU[1] * cpu / 100) + 8, y + 14, f"{cpu:.0f}%")


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" fill="#1f2328" {attributes}>{escape(text)}</text>'
