"""Put a `nextflow` beside this Python: the user's own if there is one, or else a pinned release."""

import hashlib
import os
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from jgo.maven import MavenContext

SCRIPTS = Path(__file__).resolve().parent
ENVIRONMENT = Path(sys.prefix).resolve()
LAUNCHER = ENVIRONMENT / "bin" / "nextflow"
JARS = ENVIRONMENT / "share" / "nextflow"


def users_nextflow() -> str | None:
    folders = [folder for folder in os.get_exec_path() if Path(folder).resolve() != LAUNCHER.parent]
    return shutil.which("nextflow", path=os.pathsep.join(folders))


def fetch(line: str) -> Path:
    """One line of the list of jars, downloaded unless it is here already, and checked."""
    checksum, coordinates = line.split()
    group, name, version = coordinates.split(":")
    mirror = os.environ.get("MAVEN_MIRROR")
    maven = MavenContext(
        repo_cache=JARS, remote_repos={"mirror": mirror} if mirror else None, timeout=120
    )
    try:
        jar = maven.project(group, name).at_version(version).artifact().resolve()
    except (OSError, RuntimeError) as error:
        sys.exit(f"cannot download {coordinates} ({error}); put a nextflow on PATH instead")
    if hashlib.sha256(jar.read_bytes()).hexdigest() != checksum:
        jar.unlink()
        sys.exit(f"{coordinates} has the wrong checksum and was removed; run `make install` again")
    return jar


def pinned_nextflow() -> list[str]:
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        sys.exit("Nextflow needs Java 17 or later; install it and run `make install` again")
    lines = (SCRIPTS / "nextflow-jars.txt").read_text().splitlines()
    with ThreadPoolExecutor(8) as pool:
        jars = pool.map(fetch, [line for line in lines if not line.startswith("#")])
        return [str(SCRIPTS / "nextflow-from-jars"), os.pathsep.join(map(str, jars))]


if __name__ == "__main__":
    own = users_nextflow()
    command = [str(Path(own).absolute())] if own else pinned_nextflow()
    LAUNCHER.unlink(missing_ok=True)
    LAUNCHER.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    LAUNCHER.chmod(0o755)
    print(f"{LAUNCHER} runs {own or 'the pinned Nextflow'}")
