"""The pipeline on each platform, and after each kind of failure, through the real Nextflow."""

import os
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from nextflow_runs import (
    ROOT,
    SEARCHED,
    STRICT,
    nextflow,
    pipeline,
    processes,
    records,
    succeeded,
    trace,
    write_sheet,
)
from slurm_cluster import wait_until

COMPILING = "compil"  # in both messages: for code that can be stored, and for code that cannot
SETTINGS = """
executor.pollInterval = '250ms'
podman.runOptions = '--read-only'
// Root could not start Apptainer inside a container without this.
apptainer.runOptions = '--no-privs'
// Nextflow 25.04's strict parser knows only the profiles that the last file names.
profiles { apptainer {} }
"""


def arguments(folder, simulated, settings=""):
    """One sample on two contigs, from the population's VCF to the calls."""
    (folder / "test.config").write_text(SETTINGS + settings)
    write_sheet(folder / "samples.csv", ("sample1", simulated / "sample1.bam"))
    return [
        *("-c", "test.config", "--input", "samples.csv", "--fasta", simulated / "reference.fa"),
        *("--population", simulated / "population.vcf.gz", "--max_cpus", 2),
    ]


def calls(folder, sample="sample1"):
    return records(folder / "results" / sample / f"{sample}.vcf.gz")


def check_contained(folder, command):
    """Every task started the engine, and none waited for the compiler."""
    tasks = trace(folder / "results")
    assert len(tasks) >= 10
    for task in tasks:
        [work] = folder.glob(f"work/{task['hash']}*")
        assert command in (work / ".command.run").read_text(), task["name"]
        assert COMPILING not in (work / ".command.err").read_text(), task["name"]


@pytest.fixture(scope="module")
def local(tmp_path_factory, simulated):
    """The records of the local executor, with no container."""
    folder = tmp_path_factory.mktemp("local")
    succeeded(pipeline(folder, *arguments(folder, simulated)))
    assert len(calls(folder)) > 20
    return calls(folder)


def test_podman_gives_the_local_records_and_a_new_sample_is_computed_alone(
    tmp_path, simulated, local, engines, image
):
    command = ["-profile", "podman", "--image", image, *arguments(tmp_path, simulated)]
    succeeded(pipeline(tmp_path, *command, **engines))
    check_contained(tmp_path, "podman run")
    assert calls(tmp_path) == local

    rows = [(name, simulated / f"{name}.bam") for name in ("sample2", "sample1")]
    write_sheet(tmp_path / "samples.csv", *rows)
    run = succeeded(pipeline(tmp_path, *command, "-resume", **engines))
    others = [task for task in run.tasks if "(sample2" not in task]
    assert sorted(task.split(" ")[0] for task in others) == ["CHECK_SAMPLESHEET", "VERSIONS"]
    assert calls(tmp_path) == local
    assert calls(tmp_path, "sample2") not in ([], local)


def test_apptainer_gives_the_local_records(tmp_path, simulated, local, engines, sandbox):
    command = ["-profile", "apptainer", "--image", sandbox, *arguments(tmp_path, simulated)]
    succeeded(pipeline(tmp_path, *command, **engines, **STRICT))
    check_contained(tmp_path, "apptainer exec")
    assert calls(tmp_path) == local


@pytest.mark.parametrize("engine", ["podman", "apptainer"])
def test_a_container_sees_the_proxy_and_the_ca_file(tmp_path, engines, image, sandbox, engine):
    (tmp_path / "site CA.pem").write_text("our own authority\n")
    (tmp_path / "nextflow.config").write_text(
        f"includeConfig '{ROOT}/conf/containers.config'\n{engine}.enabled = true\n{SETTINGS}"
    )
    (tmp_path / "look.nf").write_text(
        "process LOOK {\n label 'core'\n debug true\n script:\n"
        " 'printenv no_proxy NO_PROXY; cat /etc/ssl/certs/ca-certificates.crt'\n}\n"
        "workflow { LOOK() }\n"
    )
    site = {"no_proxy": "lower.test", "NO_PROXY": "upper.test"}
    site["CURL_CA_BUNDLE"] = str(tmp_path / "site CA.pem")
    chosen = image if engine == "podman" else sandbox
    run = succeeded(nextflow(tmp_path, "run", "look.nf", "--image", chosen, **engines, **site))
    assert "lower.test\nupper.test\nour own authority\n" in run.output


def test_slurm_with_containers_gives_the_local_records(
    tmp_path, simulated, local, execute, slurm, sandbox
):
    command = ["-profile", "apptainer,slurm", "--image", sandbox, *arguments(tmp_path, simulated)]
    succeeded(pipeline(tmp_path, *command, **slurm))
    assert calls(tmp_path) == local
    check_contained(tmp_path, "apptainer exec")
    jobs = execute(
        "squeue", "--states=all", "--array", "--noheader", "--format=%i", **slurm
    ).split()
    assert sorted(jobs) == sorted(row["native_id"] for row in trace(tmp_path / "results"))
    assert any("_" in job for job in jobs), "no job array"


def test_no_process_compiles_in_the_image(tmp_path, engines, image):
    (tmp_path / "test.config").write_text(SETTINGS)
    options = ("--joint", "--gvcf", "--callable", "--haplotypes", "--threads", 2, "--max_cpus", 1)
    command = ("-c", "test.config", "-profile", "test,podman", "--image", image, *options)
    succeeded(pipeline(tmp_path, *command, report=True, **engines))
    check_contained(tmp_path, "podman run")


def test_a_task_killed_for_memory_is_retried_with_more(tmp_path, simulated, local, engines, image):
    # Too little to import the libraries.
    starved = """
    process { withName: CALL {
        resourceLimits = { [memory: task.attempt == 1 ? 32.MB : 16.GB] }
        containerOptions = { task.attempt == 1 ? '--memory-swap 32m' : '' }
    } }
    trace.raw = true
    """
    command = ["-profile", "podman", "--image", image]
    succeeded(pipeline(tmp_path, *command, *arguments(tmp_path, simulated, starved), **engines))
    tasks = trace(tmp_path / "results")
    tried = [row for row in tasks if ":CALL " in row["name"]]
    outcomes = Counter((row["attempt"], row["exit"]) for row in tried)
    assert outcomes == {("1", "137"): 2, ("2", "0"): 2}
    [usual] = {int(row["memory"]) for row in tasks if ":COUNT " in row["name"]}  # the same label
    assert all(int(row["memory"]) > usual for row in tried if row["attempt"] == "2")
    assert calls(tmp_path) == local


def test_a_killed_run_resumes_with_the_unfinished_tasks(tmp_path, simulated, local):
    # The first COUNT to start waits, so the run stands still at a known point.
    held = tmp_path / "held"
    settings = f"""
    executor.cpus = 2
    process {{ withName: COUNT {{ beforeScript = 'if mkdir "{held}"; then sleep 600; fi' }} }}
    """
    command = [*map(str, arguments(tmp_path, simulated, settings))]
    with (tmp_path / "log").open("w") as log:
        run = subprocess.Popen(
            [
                shutil.which("nextflow", path=SEARCHED),
                "run",
                ROOT,
                *command,
            ],
            cwd=tmp_path,
            env=os.environ | {"PATH": SEARCHED, "NXF_ANSI_LOG": "false"},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def other_shard_is_called():
        assert run.poll() is None, (tmp_path / "log").read_text()
        return any(":CALL " in path.read_text() for path in tmp_path.glob("results/*/trace.tsv"))

    try:
        wait_until(other_shard_is_called, (tmp_path / "log").read_text)
        time.sleep(3)  # Nextflow stores a finished task on another thread
    finally:
        if run.poll() is None:
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()
    assert not list(tmp_path.glob("results/**/*.vcf.gz"))

    resumed = succeeded(pipeline(tmp_path, *command, "-resume"))
    assert processes(resumed) == Counter(VERSIONS=1, COUNT=1, CALL=1, GATHER=1)
    assert calls(tmp_path) == local
