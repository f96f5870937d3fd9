"""The addon as a static Helm repository, which is how vela finds a versioned addon."""

import gzip
import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

from koord.api.meta import Json
from koordctl import yaml_text
from koordctl.addon.application import FOLDER
from koordctl.addon.render import metadata
from koordctl.errors import UserError

_IMAGE = re.compile(r"[A-Za-z0-9][-A-Za-z0-9._:/@]{0,510}")
_IMAGE_DEFAULT = '\n\timage: *"" | string\n'
_EPOCH = "1970-01-01T00:00:00Z"  # With no times in it, the same input gives the same bytes.


def write_repository(folder: Path, image: str) -> list[Path]:
    """Adds this version to the repository in `folder`, and keeps its other entries."""
    if not _IMAGE.fullmatch(image):
        raise UserError(f"{image[:80]!r} is not an image name such as registry.example.com/koordinator:2.0.0")
    chart = _chart()
    archive = _archive(chart, image)
    name, index_path = f"{chart['name']}-{chart['version']}.tgz", folder / "index.yaml"
    entry = chart | {"urls": [name], "digest": hashlib.sha256(archive).hexdigest(), "created": _EPOCH}
    try:
        index = _read_index(index_path)
        others = [each for each in index["entries"].get(chart["name"], []) if each["version"] != chart["version"]]
        index["entries"][chart["name"]] = [entry, *others]
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(archive)
        index_path.write_text(yaml_text.dump_documents([index]), encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, StopIteration):
        raise UserError(f"{index_path} is not the index of a Helm repository; choose another folder") from None
    return [index_path, folder / name]


def _read_index(path: Path) -> Json:
    if not path.exists():
        return {"apiVersion": "v1", "entries": {}, "generated": _EPOCH}
    index: Json = next(yaml_text.load_documents(path.read_text(encoding="utf-8-sig")))[1]
    return index


def _chart() -> Json:
    about = metadata()
    # On this route vela takes the requirements from the chart, and not from metadata.yaml.
    requirements = {f"system.{name}": bound for name, bound in about["system"].items()}
    return {
        "apiVersion": "v2",
        "type": "library",
        **{key: about[key] for key in ("name", "version", "description")},
        "appVersion": about["version"],
        "keywords": about["tags"],
        "annotations": {"addon.name": about["name"]} | requirements,
    }


def _archive(chart: Json, image: str) -> bytes:
    files = {str(path.relative_to(FOLDER)): path.read_bytes() for path in FOLDER.rglob("*") if path.is_file()}
    files["Chart.yaml"] = yaml_text.dump_documents([chart]).encode()
    parameters = files["parameter.cue"].decode()
    assert parameters.count(_IMAGE_DEFAULT) == 1
    with_image = _IMAGE_DEFAULT.replace('""', json.dumps(image))
    files["parameter.cue"] = parameters.replace(_IMAGE_DEFAULT, with_image).encode()
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sorted(files.items()):
            info = tarfile.TarInfo(f"{chart['name']}/{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return gzip.compress(buffer.getvalue(), mtime=0)
