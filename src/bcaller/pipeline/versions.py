"""Say exactly which BCaller is installed, for a run's record and for `-resume`."""

import hashlib
import json
import platform
import re
from importlib import metadata
from pathlib import Path

import bcaller
from bcaller.formats.io.output import staged

_LEARNERS = ("jax", "optax", "scipy", "xgboost-cpu")  # optional, so listed only if installed


def write_versions(output: Path) -> None:
    """Write the versions of BCaller, Python and the tools' libraries."""
    required = [line for line in metadata.requires("bcaller") or [] if "extra ==" not in line]
    libraries = [re.split(r"[^\w.-]", line)[0] for line in required]
    libraries += [name for name in _LEARNERS if any(metadata.distributions(name=name))]
    versions = {
        "bcaller": bcaller.__version__,
        "bcaller_source_sha256": _source_digest(),
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in libraries},
    }
    with staged(output) as partial:
        partial.write_text(json.dumps(versions, indent=2) + "\n")


def _source_digest() -> str:
    """Checkouts between two releases share a version number, but not this."""
    digest = hashlib.sha256()
    for path in sorted(Path(bcaller.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
