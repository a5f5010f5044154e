"""Profiles, the schema and stub runs. tests/infra runs the engines and Slurm themselves."""

import json
import re
import shutil

import pytest
from nextflow_runs import ROOT, STRICT, nextflow, pipeline, processes, succeeded, trace

from bcaller import __version__

# Without its plugin, Nextflow has no code that could reach a cloud.
NO_CLOUD = {"NXF_PLUGINS_DEFAULT": "false", "NXF_OFFLINE": "true"}
IMAGE = r"label '(core|learn)'"


def test_the_schema_the_config_the_help_and_the_manual_have_the_same_parameters(tmp_path):
    block = (ROOT / "nextflow.config").read_text().split("}")[0].replace("'", '"')
    declared = {name: json.loads(value) for name, value in re.findall(r"(\w+) = (.*)", block)}
    schema = json.loads((ROOT / "nextflow_schema.json").read_text())
    groups = [schema["$defs"][part["$ref"].removeprefix("#/$defs/")] for part in schema["allOf"]]
    described = {name: about for group in groups for name, about in group["properties"].items()}
    assert {name: about.get("default") for name, about in described.items()} == declared

    run = succeeded(pipeline(tmp_path, "--help"))
    assert re.findall(r"^  --(\w+)", run.output, re.MULTILINE) == list(declared)
    assert not (tmp_path / "results").exists()
    manual = (ROOT / "docs" / "pipeline.md").read_text()
    assert [name for name in declared if f"`--{name}" not in manual] == []


@pytest.mark.parametrize("parser", [{}, STRICT], ids=["v1", "v2"])
def test_an_executor_and_an_engine_combine(tmp_path, parser):
    run = nextflow(tmp_path, "config", ROOT, "-flat", "-profile", "slurm,podman", **parser)
    settings = dict(re.findall(r"^(\S+) = (.*)", succeeded(run).output, re.MULTILINE))
    assert (settings["podman.enabled"], settings["process.executor"]) == ("true", "'slurm'")
    assert f"localhost/bcaller:{__version__}" in settings["process.'withLabel:core'.container"]
    array = settings["process.'withLabel:scattered'.array"]
    assert 1 < int(array) <= int(settings["executor.queueSize"])
    engines = ("docker", "podman", "apptainer", "singularity")
    (names,) = {settings[f"{engine}.envWhitelist"] for engine in engines}
    assert "AWS_SESSION_TOKEN" in names
    assert "=" not in names


@pytest.mark.parametrize(
    ("words", "core", "learn"),
    [
        ("", f"localhost/bcaller:{__version__}", f"localhost/bcaller:{__version__}-learn"),
        ("--image mine:1-learn", "mine:1-learn", "mine:1-learn"),
        ("--image mine:1 --learn_image other:2", "mine:1", "other:2"),
    ],
)
@pytest.mark.thorough
def test_steps_that_learn_get_their_own_image(tmp_path, words, core, learn):
    run = succeeded(nextflow(tmp_path, "inspect", "-profile", "podman,test", ROOT, *words.split()))
    images = dict(re.findall(r'"name": "(\w+)",\s*"container": "(.*)"', run.output))
    assert [images[name] for name in ("PRIOR", "LEARNED_PRIOR", "GENES")] == [core, learn, learn]


def test_every_process_names_its_image():
    modules = (ROOT / "modules").glob("*.nf")
    assert [path.name for path in modules if not re.search(IMAGE, path.read_text())] == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("awsbatch --queue q", "needs --image, --cloud_region, --aws_cli, -work-dir s3://"),
        ("googlebatch --image i", "needs --cloud_project, --cloud_region, -work-dir gs://"),
        ("apptainer --image lost.sif", "--image: must be the path of a .sif"),
        ("apptainer --image /bin/sh --learn", "--learn_image: must be the path of a .sif"),
        ("docker,conda", "docker and conda: exclude each other"),
    ],
)
def test_what_a_profile_needs_is_checked_first(tmp_path, words, message):
    run = pipeline(tmp_path, "-profile", *f"test,{words}".split(), **NO_CLOUD, **STRICT)
    assert (run.status, run.tasks) == (1, [])
    assert message in run.output


def test_a_stub_run_keeps_to_the_limits_and_an_upgrade_is_noticed(tmp_path):
    command = ["-profile", "test", "-stub-run", "--joint", "--gvcf", "--callable", "-resume"]
    command += ["--threads", 64, "--max_cpus", 1, "--max_memory", "600MB"]
    command += ["--gene_model", "normal", "--context"]
    for name in ("gene_response", "gene_features"):
        (tmp_path / name).touch()
        command += [f"--{name}", name]
    first = succeeded(pipeline(tmp_path, *command, report=True))
    modules = {path.stem.upper() for path in (ROOT / "modules").glob("*.nf")}
    # One would replace PRIOR, and the other needs a sample with no truth. Tumours need a model.
    absent = modules - set(processes(first)) - {name for name in modules if "TUMOR" in name}
    assert absent == {"LEARNED_PRIOR", "CONTEXT_PREDICT"}
    assert (tmp_path / "results" / "cohort" / "cohort.vcf.gz").read_bytes() == b""
    requests = {(task["cpus"], task["memory"]) for task in trace(tmp_path / "results")}
    assert requests == {("1", "512 MB"), ("1", "600 MB")}

    upgraded = tmp_path / "upgraded" / "bcaller"
    shutil.copytree(ROOT / "src" / "bcaller", upgraded, ignore=shutil.ignore_patterns("kernels"))
    (upgraded / "new.py").write_text("FIXED = True\n")
    (tmp_path / "site.config").write_text("params.outdir = 'again'\n")
    command += ["-c", "site.config"]
    second = pipeline(tmp_path, *command, report=True, PYTHONPATH=str(upgraded.parent))
    kept = {"SIMULATE", "CHECK_SAMPLESHEET", "INDEX_FASTA", "INDEX_READS"}
    assert set(processes(first) - processes(succeeded(second))) == kept
    assert (tmp_path / "again" / "cohort" / "cohort.vcf.gz").exists()


@pytest.mark.thorough
def test_a_stub_run_spares_real_results(tmp_path):
    (tmp_path / "results" / "sample1").mkdir(parents=True)
    run = pipeline(tmp_path, "-profile", "test", "-stub-run")
    assert (run.status, run.tasks) == (1, [])
    assert "-stub-run could replace" in run.output
