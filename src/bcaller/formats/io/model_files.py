"""Trained models as JSON: a kind, a version, a checksum and plain data. Never a pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any

from bcaller import __version__
from bcaller.errors import InputError


def _checksum(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def model_text(kind: str, version: int, content: dict[str, Any]) -> str:
    """`kind` is the command that trains such a model, as in `genes`."""
    head = {"format": f"bcaller {kind}", "version": version, "written_by": __version__}
    return json.dumps({**head, "sha256": _checksum(content), "model": content}) + "\n"


def read_model(path: Path, kind: str, version: int) -> dict[str, Any]:
    """The content, which is as it was written: libraries may trust it."""
    remedy = f"give a model from `bcaller {kind}`"
    try:
        with path.open("rb") as handle:
            stored = json.load(handle) if handle.peek(1)[:1] == b"{" else {}
        found, its_version, content = stored["format"], stored["version"], stored["model"]
    except (ValueError, KeyError, RecursionError) as error:
        raise InputError(path, "is not a whole model file", remedy) from error
    if found != f"bcaller {kind}":
        raise InputError(path, f"is a model from `{found}`", remedy)
    if its_version != version:
        raise InputError(path, f"has format version {its_version}", "upgrade BCaller")
    if stored.get("sha256") != _checksum(content):
        raise InputError(path, "has been changed or damaged", "copy it again")
    return dict(content)
