"""Images, a cluster and inputs, each made once and only if a test asks for it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from nextflow_runs import ROOT, SEARCHED, tool
from slurm_cluster import running_slurm

BASE = "localhost/bcaller-test-base:bookworm"
IMAGE = "localhost/bcaller-test:latest"


@pytest.fixture(scope="session")
def engines():
    """The environment in which Podman and Apptainer run."""
    return {
        "PATH": os.pathsep.join([SEARCHED, str(ROOT / ".venv" / "apptainer" / "bin")]),
        "CONTAINERS_CONF": str(Path(__file__).with_name("containers.conf")),
    }


@pytest.fixture(scope="session")
def execute(engines):
    """Runs a command that must succeed, and gives all that it printed."""

    def run(*command, **environment):
        done = subprocess.run(
            [*map(str, command)],
            env=os.environ | engines | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="session")
def image(execute, tmp_path_factory):
    """The core image, on a base made from Debian's packages, so that no registry is needed."""
    if not execute("podman", "images", "--quiet", "--noheading", BASE).strip():
        archive = tmp_path_factory.mktemp("base") / "base.tar"
        settings = execute("apt-config", "dump").splitlines()
        network = ("Acquire::Check-", "Acquire::http::Proxy ")
        options = [f"--aptopt={line}" for line in settings if line.startswith(network)]
        execute("mmdebstrap", "--variant=apt", *options, "bookworm", archive)
        execute("podman", "import", archive, BASE)
        archive.unlink()
    settings = ("ENGINE=podman", f"BASE={BASE}", f"IMAGE={IMAGE}", "BUILD_OPTIONS=--network host")
    trusted = os.environ.get("PIP_CERT") or "/etc/ssl/certs/ca-certificates.crt"
    execute("make", "-C", ROOT, "image", *settings, PIP_CERT=trusted)
    return IMAGE


@pytest.fixture(scope="session")
def sandbox(execute, image, tmp_path_factory):
    """The image for Apptainer, as a folder, which is made in a fraction of a .sif's time."""
    folder = tmp_path_factory.mktemp("sandbox")
    # Any other format, or Apptainer's cache, compresses the layers, which takes a minute.
    layers = folder / "layers"
    execute("podman", "save", "--format=oci-dir", "--uncompressed", "-o", layers, image)
    execute("apptainer", "build", "--disable-cache", "--sandbox", folder / "image", f"oci:{layers}")
    shutil.rmtree(layers)
    return folder / "image"


@pytest.fixture(scope="session")
def slurm(engines):
    with running_slurm(engines) as environment:
        yield environment


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Two samples on two contigs, which any user can read."""
    folder = tmp_path_factory.mktemp("simulated")
    tool("simulate", "-o", folder, "--length", 24000, "--panel-size", 30, "--samples", 2)
    options = ("-f", folder / "reference.fa", "-o", folder / "prior.h5")
    tool("prior", *options, folder / "population.vcf.gz")
    for path in (folder, *folder.iterdir()):
        path.chmod(0o755)
    return folder
