"""The recommender's flags."""

import argparse
import re
from pathlib import Path

import urllib3

from controllers.recommender.policy import FLOORS, Advisor, Policy
from controllers.recommender.prometheus import Prometheus
from koord.api import quantity
from koord.api.amounts import Amounts
from koord.runtime import flags


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--recommender",
        choices=("true", "false"),
        help="whether to advise on requests. With false, it deletes its advice",
    )
    add("--recommender-policy", type=Policy, choices=Policy, default=Policy.BALANCED, help="how use becomes advice")
    add("--recommender-min-cpu", type=_amount, default=f"{FLOORS.millicores}m", help="the least that it advises")
    add("--recommender-min-memory", type=_amount, default=str(FLOORS.bytes), help="likewise")
    add("--recommender-poll-seconds", type=flags.positive, default=60, help="how often to ask metrics-server")
    add("--recommender-metrics-address", type=flags.address, help="a second address for /all-metrics; ACK's is :9326")
    add("--prometheus-url", type=_url, help="a server to fetch each workload's past from")
    add("--prometheus-label", type=_label, action="append", metavar="NAME=VALUE", help="picks this cluster's series")
    add(
        "--prometheus-credentials", type=Path, metavar="FOLDER", help="with token, or username and password; and ca.crt"
    )


def advisor(given: argparse.Namespace) -> Advisor:
    floors = Amounts.of({"cpu": given.recommender_min_cpu, "memory": given.recommender_min_memory})
    return Advisor(given.recommender_policy, floors.at_least(Amounts(1, 1)))


def prometheus(given: argparse.Namespace) -> Prometheus | None:
    labels = dict(given.prometheus_label or ())
    return Prometheus(given.prometheus_url, labels, given.prometheus_credentials) if given.prometheus_url else None


def _amount(text: str) -> str:
    try:
        if not 0 <= quantity.parse(text) <= 2**50:
            raise ValueError(f"{text!r} is not from 0 to 1Pi")
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def _url(text: str) -> str:
    try:
        url = urllib3.util.parse_url(text)
    except ValueError:
        url = None
    if url and url.auth:  # It would show in every Recommendation that fails to fetch.
        raise argparse.ArgumentTypeError("give the password with --prometheus-credentials, and not in the address")
    if not (url and url.scheme in ("http", "https") and url.host) or url.query or url.fragment:
        raise argparse.ArgumentTypeError("it must be an address such as http://prometheus.monitoring:9090")
    return text


def _label(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE, with the name of a Prometheus label")
    return found[1], found[2]
