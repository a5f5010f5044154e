"""The package and the launchers work away from the checkout and its environment."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from bcaller import __version__
from bcaller.cli.main import TOOLS

ROOT = Path(__file__).parents[1]
MAIN_JOB = (
    "simulate -o . --length 20000 --panel-size 20",
    "prior -f reference.fa -o prior.h5 population.vcf.gz",
    "call -f reference.fa -o calls.vcf.gz --prior prior.h5 sample1.bam",
    "evaluate -f reference.fa -o scores --truth sample1.truth.vcf.gz --confident confident.bed"
    " calls.vcf.gz",
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def git_address(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy is not a git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_address])
def test_an_installed_copy_runs_the_main_job(tmp_path, source):
    # The libraries and compiled kernels are borrowed from this environment, which saves minutes.
    # test_imports.py checks that the libraries are all declared.
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    if (kernels := ROOT / "src" / "bcaller" / "__pycache__" / "kernels").is_dir():
        shutil.copytree(kernels, tmp_path / "cache" / "bcaller")
    python = home / "bin" / "python"
    options = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    run(python, "-m", "pip", "install", *options, source(tmp_path))

    outside = {"cwd": tmp_path, "env": {"XDG_CACHE_HOME": str(tmp_path / "cache")}}
    found = run(python, "-c", "import bcaller; print(bcaller.__file__)", **outside)
    assert found.startswith(str(packages))
    for line in MAIN_JOB:
        run(home / "bin" / "bcaller", *line.split(), **outside)
    assert json.loads((tmp_path / "scores" / "summary.json").read_text())["snp"]["f1"] > 0.9


def test_each_tool_has_a_launcher():
    model = (ROOT / "bin" / "bcaller-call").read_text()
    launchers = {path.name: path for path in (ROOT / "bin").iterdir()}
    assert set(launchers) == {f"bcaller-{tool}" for tool in TOOLS}
    for tool in TOOLS:
        launcher = launchers[f"bcaller-{tool}"]
        assert launcher.read_text() == model.replace("bcaller call", f"bcaller {tool}")
        assert launcher.stat().st_mode & 0o100


def test_a_launcher_finds_its_checkouts_environment_even_through_a_link(tmp_path):
    checkout = tmp_path / "a checkout"
    shutil.copytree(ROOT / "bin", checkout / "bin")
    (checkout / ".venv").symlink_to(sys.prefix)
    (tmp_path / "link").symlink_to(checkout / "bin" / "bcaller-gather")
    assert "Usage: bcaller gather" in run(tmp_path / "link", "-h", env={"PATH": "/usr/bin:/bin"})


def test_the_pins_satisfy_the_project():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / "requirements.txt").read_text(), re.M))
    lines = sum(project["optional-dependencies"].values(), project["dependencies"])
    for wanted in map(Requirement, lines):
        assert wanted.name in pins, "run `make requirements`"
        assert pins[wanted.name] in wanted.specifier, "run `make requirements`"


def test_the_pipeline_has_the_packages_version():
    assert f"version = '{__version__}'" in (ROOT / "nextflow.config").read_text()
