"""The flags that every daemon takes."""

import argparse
import os
from collections.abc import Mapping
from functools import partial

from koord import __version__
from koord.api.names import DEFAULT_NAMESPACE
from koord.config import sources
from koord.kube.client import SILENCE_SECONDS


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdigit() and int(port) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT or :PORT")
    return host.strip("[]"), int(port)


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def parser(program: str, description: str, *, http_port: int) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        program, description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    flags.add_argument("--version", action="version", version=__version__)
    flags.add_argument("--kubeconfig", help="credentials to use in place of the pod's service account")
    flags.add_argument("--context", help="the kubeconfig's context to use")
    flags.add_argument(
        "--namespace",
        default=os.environ.get("POD_NAMESPACE", DEFAULT_NAMESPACE),
        help="where the addon is installed ($POD_NAMESPACE)",
    )
    flags.add_argument(
        "--http-address", type=address, default=f":{http_port}", help="serves /healthz, /readyz and /metrics"
    )
    flags.add_argument(
        "--log-level", choices=["debug", "info", "warning", "error"], default="info", help="the least to log"
    )
    flags.add_argument(
        "--watch-silence-seconds", type=positive, default=SILENCE_SECONDS, help="after which a watch is opened again"
    )
    return flags


def add_config_map(flags: argparse.ArgumentParser) -> None:
    flags.add_argument("--config-namespace", help="the ConfigMap's namespace, if not --namespace")
    flags.add_argument("--slo-config-name", default=sources.DEFAULT_NAME, help="the ConfigMap's name")


def add_lease(flags: argparse.ArgumentParser) -> None:
    flags.add_argument("--lease-seconds", type=positive, default=15, help="how long a dead leader holds its Lease")


def add_switch(flags: argparse.ArgumentParser, name: str, text: str, *, default: bool = False) -> None:
    """As a Go program takes it: alone, or with =true or =false."""
    flags.add_argument(name, nargs="?", type=_truth, const=True, default=default, metavar="true|false", help=text)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"must be true or false, not {text!r}")
    return text.lower() == "true"


def parse_feature_gates(text: str, defaults: Mapping[str, bool]) -> dict[str, bool]:
    """A=true,B=false gives a dict with every gate in it. Raises ArgumentTypeError.

    AllAlpha stands for the gates that are off by default, and AllBeta for the others. A gate's own name wins.
    """
    gates = {}
    for setting in filter(None, map(str.strip, text.split(","))):
        name, _, value = (part.strip() for part in setting.partition("="))
        if name not in (*defaults, "AllAlpha", "AllBeta"):
            raise argparse.ArgumentTypeError(f"unknown gate {name!r}; the gates are {', '.join(defaults)}")
        if value.lower() not in ("true", "false"):
            raise argparse.ArgumentTypeError(f"gate {name} must be true or false, not {value!r}")
        gates[name] = value.lower() == "true"
    return {name: gates.get(name, gates.get("AllBeta" if on else "AllAlpha", on)) for name, on in defaults.items()}


def add_feature_gates(flags: argparse.ArgumentParser, defaults: Mapping[str, bool]) -> None:
    flags.add_argument(
        "--feature-gates",
        type=partial(parse_feature_gates, defaults=defaults),
        default=",".join(f"{name}={str(on).lower()}" for name, on in defaults.items()),
        help="NAME=true or NAME=false, with commas",
    )
