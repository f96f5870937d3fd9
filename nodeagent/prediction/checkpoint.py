"""The models on the node's disk, so that a restart of the agent does not cost a day of watching."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from koord.api import histogram
from koord.api.histogram import Histogram, Scale
from koord.api.meta import Struct
from nodeagent import state_files
from nodeagent.prediction.models import Model

FILE_NAME = "prediction.json"
FORMAT_VERSION = 1


class _Histogram(Struct, frozen=True, kw_only=True):
    reference: float
    weights: dict[Annotated[int, Meta(ge=0, le=255)], Annotated[float, Meta(gt=0, le=1e60)]]

    def restored(self, scale: Scale) -> Histogram:
        return Histogram(scale, self.reference, self.weights)


class _Model(Struct, frozen=True, kw_only=True):
    first_at: float
    last_at: float
    cpu: _Histogram
    memory: _Histogram


class _Document(state_files.Versioned, frozen=True, kw_only=True):
    models: dict[str, Raw] = {}


def load(path: Path) -> tuple[dict[str, Model], str]:
    """The models that can be read, and what is wrong with the rest."""
    try:
        stored = state_files.read(path, _Document, FORMAT_VERSION).models
    except FileNotFoundError:
        return {}, ""
    except (OSError, ValueError, RecursionError) as error:
        return {}, str(error)
    models, problem = {}, ""
    for key, raw in stored.items():
        try:
            each = msgspec.json.decode(raw, type=_Model)
        except ValueError as error:
            problem = f"model {key[:64]}: {error}"
            continue
        cpu, memory = each.cpu.restored(histogram.MILLICORES), each.memory.restored(histogram.BYTES)
        models[key] = Model(each.first_at, each.last_at, cpu, memory)
    return models, problem


def save(path: Path, models: Mapping[str, Model]) -> None:
    """Raises OSError, and then the earlier file is still whole."""

    def stored(model: Model) -> Raw:
        cpu, memory = (_Histogram(reference=each.reference, weights=each.weights) for each in (model.cpu, model.memory))
        return Raw(msgspec.json.encode(_Model(first_at=model.first_at, last_at=model.last_at, cpu=cpu, memory=memory)))

    state_files.replace(path, _Document(version=FORMAT_VERSION, models={k: stored(v) for k, v in models.items()}))


def set_aside(path: Path) -> None:
    """Keeps a copy for a person, or a later version, to read. Raises OSError."""
    path.with_suffix(".unreadable").write_bytes(path.read_bytes())


def remove(path: Path) -> None:
    for suffix in (".json", ".tmp", ".unreadable"):
        path.with_suffix(suffix).unlink(missing_ok=True)
