"""A subject's past, from a Prometheus server that scrapes the kubelets' cAdvisor."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import urllib3
from msgspec import Struct

from controllers.recommender.checkpoint import MAX_CONTAINERS
from controllers.recommender.history import DAY, KEPT_DAYS, History
from controllers.recommender.policy import Advisor

STEP_SECONDS = 300
_POINTS_PER_ANSWER = 100_000
_MAX_ANSWER_BYTES = 32 * 2**20
_TIMEOUT = urllib3.Timeout(connect=5, read=60)
_MOST_NAMES = 200
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"  # What Kubernetes makes names of.
_ENDINGS = {
    "Deployment": f"-[4-9bcdf]{{5,10}}-{_RANDOM}{{5}}",
    "DaemonSet": f"-{_RANDOM}{{5}}",
    "StatefulSet": "-[0-9]+",
}
_LONGEST_UNCUT = {"Deployment": 46, "DaemonSet": 57}  # Past these, a pod's name has only the start of its workload's.


class PrometheusError(Exception):
    pass


class _Series(Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Data(Struct):
    result: list[_Series] = []


class _Answer(Struct):
    status: str
    data: _Data | None = None
    error: str = ""


def pod_pattern(kind: str, name: str, present: Iterable[str]) -> str:
    """For the names of a subject's pods, past ones too where they can be told by name."""
    if kind in _ENDINGS and len(name) <= _LONGEST_UNCUT.get(kind, len(name)):
        return re.escape(name) + _ENDINGS[kind]
    return "|".join(map(re.escape, sorted(present)[:_MOST_NAMES]))


@dataclass(frozen=True)
class Prometheus:
    url: str
    labels: Mapping[str, str]  # That pick this cluster, in a server for several.
    credentials: Path | None = None  # A folder with any of token, username, password and ca.crt.

    @cached_property
    def fingerprint(self) -> str:
        """When the settings are put right, each past is fetched again."""
        return hashlib.sha256(json.dumps([self.url, self.labels], sort_keys=True).encode()).hexdigest()[:12]

    def histories(self, namespace: str, pods: str, series: int, advisor: Advisor, *, now: float) -> dict[str, History]:
        """`series` is about how many containers run at once, which bounds each answer. Raises PrometheusError."""
        matchers = [f"{key}={json.dumps(value)}" for key, value in {**self.labels, "namespace": namespace}.items()]
        chosen = ",".join([*matchers, f"pod=~{json.dumps(pods)}", 'container!=""', 'container!="POD"'])
        # rate() bridges a counter's resets, and max counts a container once that is scraped twice.
        queries = [
            f"max by (pod, container) ({function}({metric}{{{chosen}}}[{STEP_SECONDS}s]))"
            for function, metric in (
                ("rate", "container_cpu_usage_seconds_total"),
                ("max_over_time", "container_memory_working_set_bytes"),
            )
        ]
        found: dict[str, History] = {}
        end, stride = int(now), max(1, _POINTS_PER_ANSWER // max(1, series)) * STEP_SECONDS
        with self._pool() as pool:
            for start in range(end - KEPT_DAYS * DAY + STEP_SECONDS, end + 1, stride):
                last = min(end, start + stride - STEP_SECONDS)
                cpu, memory = (self._points(pool, query, start, last) for query in queries)
                for at, pod, container in sorted(cpu.keys() & memory.keys()):
                    if container not in found and len(found) < MAX_CONTAINERS:
                        found[container] = advisor.new_history()
                    if history := found.get(container):
                        point = (at, pod, container)
                        history.add(cpu[point] * 1000, int(memory[point]), at=at, seconds=STEP_SECONDS)
        return found

    def _secret(self, key: str) -> str:
        try:
            return (self.credentials / key).read_text().strip() if self.credentials else ""
        except FileNotFoundError:
            return ""
        except (OSError, ValueError) as error:
            raise PrometheusError(f"cannot read the credentials' {key}: {error}") from None

    def _pool(self) -> urllib3.PoolManager:
        """The files are read each time, as a Secret may change."""
        headers = {}
        if token := self._secret("token"):
            headers["Authorization"] = f"Bearer {token}"
        elif user := self._secret("username"):
            headers = urllib3.make_headers(basic_auth=f"{user}:{self._secret('password')}", basic_auth_encoding="utf-8")
        if not all(each.isprintable() and each.isascii() for each in headers.values()):
            raise PrometheusError("the token has a line break, or a character outside ASCII")
        authority = {"ca_cert_data": text} if (text := self._secret("ca.crt")) and self.url.startswith("https") else {}
        return urllib3.PoolManager(headers=headers, timeout=_TIMEOUT, retries=False, **authority)  # type: ignore[arg-type]

    def _points(
        self, pool: urllib3.PoolManager, query: str, start: int, end: int
    ) -> dict[tuple[float, str, str], float]:
        points = {}
        for series in self._ask(
            pool, {"query": query, "start": str(start), "end": str(end), "step": str(STEP_SECONDS)}
        ):
            pod, container = (series.metric.get(label, "") for label in ("pod", "container"))
            for at, text in series.values:
                if start <= at <= end and 0 <= (value := _number(text)) < 2**50:
                    points[at, pod, container] = value
        return points

    def _ask(self, pool: urllib3.PoolManager, form: dict[str, str]) -> Sequence[_Series]:
        address = f"{self.url.rstrip('/')}/api/v1/query_range"
        try:
            with pool.request("POST", address, fields=form, encode_multipart=False, preload_content=False) as response:
                status, body = response.status, response.read(_MAX_ANSWER_BYTES + 1)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise PrometheusError(f"cannot reach {self.url}: {error}") from None
        if len(body) > _MAX_ANSWER_BYTES:
            raise PrometheusError(f"{self.url} gave an answer of over {_MAX_ANSWER_BYTES // 2**20} MiB")
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except (ValueError, RecursionError):
            hint = "check the credentials" if status in (401, 403) else "it is not Prometheus's API"
            raise PrometheusError(f"{self.url} answered with HTTP {status}; {hint}") from None
        if answer.status != "success" or answer.data is None:
            raise PrometheusError(f"{self.url} answered with HTTP {status}: {answer.error[:300]}")
        return answer.data.result


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
