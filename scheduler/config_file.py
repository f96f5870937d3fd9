"""Reading the file that --config names."""

import argparse
import io
import json
from contextlib import suppress
from pathlib import Path

import yaml

from koord.api.meta import Json
from koord.config import lenient
from koord.config.scheduling import KEY, SchedulingConfig

_MAX_CONFIG_BYTES = 2**20


def config_file(path: str) -> SchedulingConfig:
    try:
        with Path(path).open("rb") as file:
            if len(text := file.read(_MAX_CONFIG_BYTES + 1)) > _MAX_CONFIG_BYTES:
                raise ValueError("it is over 1 MiB")
        raw = _mapping(text.decode(json.detect_encoding(text)))
        return SchedulingConfig.of(_mapping(_entry(raw)) if raw.get("kind") == "ConfigMap" else raw)
    except RecursionError:
        raise argparse.ArgumentTypeError(f"{path}: it is nested too deep") from None
    except (OSError, ValueError, TypeError, yaml.YAMLError) as error:
        raise argparse.ArgumentTypeError(f"{path}: {' '.join(str(error).split())}") from None


def _mapping(text: str) -> Json:
    """JSON comes first, as PyYAML refuses its tabs. YAML goes by way of JSON, which has only strings for keys."""
    with suppress(ValueError):
        return lenient.load_object(text)
    documents = [each for each in yaml.safe_load_all(text) if each is not None]
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise ValueError("expected one mapping with pluginConfig")
    written = io.StringIO()
    for part in json.JSONEncoder(default=str).iterencode(documents[0]):
        written.write(part)
        if written.tell() > _MAX_CONFIG_BYTES:
            raise ValueError("with its aliases written out, it is over 1 MiB")
    return lenient.load_object(written.getvalue())


def _entry(config_map: Json) -> str:
    data = config_map.get("data")
    if not isinstance(data, dict) or (len(data) != 1 and KEY not in data):
        raise ValueError(f"a ConfigMap needs {KEY}, or just one key in data")
    return str(data[KEY] if KEY in data else next(iter(data.values())))
