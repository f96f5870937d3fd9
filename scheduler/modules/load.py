"""Load-aware scheduling: what a node reports, plus an estimate for the pods that its report cannot have seen yet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from koord.api.amounts import ZERO, Amounts
from koord.api.report import Report
from koord.config.scheduling import LoadArgs, seconds_in
from scheduler.ledger.book import Book
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Tenant
from scheduler.modules.base import Objection, Trial


class Terms(NamedTuple):
    estimate: Amounts
    is_prod: bool
    is_daemon: bool
    is_probe: bool


class Load(NamedTuple):
    measured: Amounts
    unseen: Amounts  # Estimated.
    source: str


class View(NamedTuple):
    """Of one node, for prod pods or for the others."""

    thresholds: tuple[int, int]  # In percent, for CPU and memory. Zero is none.
    filtered: Load
    scored: Amounts
    is_aggregated: bool


@dataclass(eq=False)
class LoadAware:
    args: LoadArgs

    def __post_init__(self) -> None:
        self._weights = self.args.weights.get("cpu", 0), self.args.weights.get("memory", 0)

    def terms(self, pod: Tenant, ledger: Ledger) -> Terms:
        return Terms(pod.needs.estimate, pod.needs.is_prod, pod.is_daemon, bool(pod.stands_for))

    def judge(self, terms: Terms, trial: Trial) -> Objection | None:
        """A Reservation uses nothing by itself, and would be worthless if load could keep its owner out."""
        book, size, args = trial.book, trial.room.size, self.args
        if (report := book.report) is None:
            return None
        if (view := book.memo.get(key := (self, terms.is_prod))) is None:
            view = book.memo[key] = self.view(trial.room, book, report, is_prod=terms.is_prod)
        is_filtered = any(view.thresholds) and not (terms.is_daemon or trial.is_covered)
        expires_at = report.at + args.node_metric_expiration_seconds
        if is_fresh := trial.now < expires_at:
            trial.valid_until = min(trial.valid_until, expires_at)
        elif args.filter_expired_node_metrics:
            is_refused = is_filtered and not args.enable_schedule_when_node_metrics_expired
            return _expired(report, args) if is_refused else None
        if report.node is None:
            return None
        if is_filtered and (objection := _over(view, ZERO if terms.is_probe else terms.estimate, size)):
            return objection
        trial.score += self._score(view.scored + terms.estimate, size) if is_fresh else 0
        return None

    def view(self, room: Room, book: Book, report: Report, *, is_prod: bool) -> View:
        args, given = self.args, self.args.thresholds_on(room.thresholds)
        by_statistic, scores = given.aggregated_usage, args.aggregated
        plain = _load(book, report, report.node or ZERO, "reported")
        if is_prod and args.score_according_prod_usage:
            scored = _prod_load(book, report, args)
        elif scores.score_aggregation_type:
            scored = _statistic(book, report, scores.score_aggregation_type, scores.score_aggregated_duration)
        else:
            scored = plain
        total = scored.measured + scored.unseen
        if is_prod and given.prod_usage_thresholds:
            return View(_pair(given.prod_usage_thresholds), _prod_load(book, report, args), total, False)
        if by_statistic.is_set:
            load = _statistic(book, report, by_statistic.usage_aggregation_type, by_statistic.usage_aggregated_duration)
            return View(_pair(by_statistic.usage_thresholds), load, total, True)
        return View(_pair(given.usage_thresholds), plain, total, False)

    def _score(self, load: Amounts, size: Amounts) -> int:
        cpu = max(0, (size.millicores - load.millicores) * 100 // size.millicores) if size.millicores else 0
        memory = max(0, (size.bytes - load.bytes) * 100 // size.bytes) if size.bytes else 0
        (by_cpu, by_memory), dominant = self._weights, self.args.dominant_resource_weight
        return (by_cpu * cpu + by_memory * memory + dominant * min(cpu, memory)) // (by_cpu + by_memory + dominant or 1)


def _pair(thresholds: Mapping[str, int]) -> tuple[int, int]:
    return thresholds.get("cpu", 0), thresholds.get("memory", 0)


def _load(book: Book, report: Report, base: Amounts | None, source: str, *, only_prod: bool = False) -> Load:
    """Without a base, every pod counts by its estimate. A pod that is only nominated has no time yet."""
    millicores = size = 0
    settled_before = report.at - report.interval_seconds
    for pod in book.pods.values():
        if pod.stands_for or (only_prod and not pod.needs.is_prod):
            continue
        seen = None if base is None or (only_prod and pod.key in report.others) else report.pods.get(pod.key)
        if seen is None or pod.scheduled_at > settled_before or pod.estimated_until > report.at or not pod.node_name:
            millicores += max(0, pod.needs.estimate.millicores - (seen or ZERO).millicores)
            size += max(0, pod.needs.estimate.bytes - (seen or ZERO).bytes)
    return Load(base or ZERO, Amounts(millicores, size), source)


def _statistic(book: Book, report: Report, name: str, duration: str) -> Load:
    base = report.statistic(name, seconds_in(duration))
    return _load(book, report, base, f"reported as {name}" if base else f"known, as there is no {name} over {duration}")


def _prod_load(book: Book, report: Report, args: LoadArgs) -> Load:
    prod = (each.key for each in book.pods.values() if each.needs.is_prod and each.key not in report.others)
    base = sum((report.pods.get(key, ZERO) for key in prod), report.system if args.prod_usage_include_sys else ZERO)
    return _load(book, report, base, "reported for prod pods", only_prod=True)


def _over(view: View, incoming: Amounts, size: Amounts) -> Objection | None:
    measured, unseen, source = view.filtered
    for name, threshold, parts, whole, unit, scale in (
        (
            "cpu",
            view.thresholds[0],
            (measured.millicores, unseen.millicores, incoming.millicores),
            size.millicores,
            "m",
            1,
        ),
        ("memory", view.thresholds[1], (measured.bytes, unseen.bytes, incoming.bytes), size.bytes, "Mi", 2**20),
    ):
        if threshold and whole and (percent := (200 * sum(parts) + whole) // (2 * whole)) > threshold:
            reported, placed, own, of = (f"{each // scale}{unit}" for each in (*parts, whole))
            return Objection(
                f"node(s) {name} {'aggregated ' * view.is_aggregated}usage exceed threshold",
                f"{name} would be at {percent}% of {of}, over the threshold of {threshold}%: {reported} {source}, "
                f"{placed} estimated for new pods, and {own} for this one",
            )
    return None


def _expired(report: Report, args: LoadArgs) -> Objection:
    detail = f"its last report is over {args.node_metric_expiration_seconds} s old"
    return Objection("node(s) nodeMetric expired", detail if report.at > 0 else "its agent has never reported")
