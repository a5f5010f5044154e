"""What the pipeline does when tasks fail, or run away from the user's folders and environment."""

import errno
import json
import shutil
import subprocess

import pytest
from nextflow_runs import ROOT, STRICT, nextflow, pipeline, succeeded
from range_server import serving

from bcaller.cli.main import main
from bcaller.errors import OUT_OF_MEMORY, OUTAGE

# A shell's status ends at 255, so the strategy is also asked directly.
FAILING = """
process FAIL_ONCE {
    debug true
    input: val status
    script: "[ ${task.attempt} = 2 ] || exit ${status}; echo after ${status}: ${task.memory}"
}
workflow {
    FAIL_ONCE(channel.fromList(params.statuses))
    params.asked.each { status ->
        def strategy = workflow.session.config.process.errorStrategy
        println("${status}: ${[task: [exitStatus: status]].with(strategy)}")
    }
}
"""
NO_BCALLER = "/usr/bin:/bin"


def test_only_failures_that_may_pass_are_retried_and_an_outage_gets_no_more_memory(tmp_path):
    retried = [129, 130, 137, 138, 140, 143, 152, *range(50001, 50007), 2**31 - 1]
    final = [1, 2, 127, 139, 50000]
    statuses = {"statuses": [OUT_OF_MEMORY, OUTAGE, 129], "asked": retried + final}
    (tmp_path / "failing.nf").write_text(FAILING)
    (tmp_path / "statuses.json").write_text(json.dumps(statuses))
    (tmp_path / "nextflow.config").write_text(f"includeConfig '{ROOT}/conf/resources.config'")
    run = succeeded(nextflow(tmp_path, "run", "failing.nf", "-params-file", "statuses.json"))
    assert set(run.output.splitlines()) >= {
        *(f"after {OUT_OF_MEMORY}: 2 GB", f"after {OUTAGE}: 1 GB", "after 129: 2 GB"),
        *(f"{status}: retry" for status in retried),
        *(f"{status}: terminate" for status in final),
    }


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "from mmap")])
def test_running_out_of_memory_has_its_own_status(tmp_path, monkeypatch, capsys, error):
    def starved(*_):
        raise error

    monkeypatch.setattr("bcaller.pipeline.samplesheet.read_samplesheet", starved)
    assert main(["samplesheet", "-o", str(tmp_path / "out.json"), __file__]) == OUT_OF_MEMORY
    assert "ran out of memory" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("engine", "option", "variable", "parser"),
    [("docker", "-v", "CURL_CA_BUNDLE", {}), ("apptainer", "-B", "SSL_CERT_FILE", STRICT)],
)
def test_a_container_is_given_the_proxy_by_name_and_the_ca_file(
    tmp_path, engine, option, variable, parser
):
    """The wrapper is read, and stopped before it starts an engine. tests/infra runs one."""
    authority = tmp_path / "site's CA.pem"
    authority.touch()
    settings = f"process.beforeScript = 'exit 1'\n{engine}.enabled = true\n"
    (tmp_path / "stop.config").write_text(settings)
    names = [f"{scheme}_proxy" for scheme in ("http", "https", "all")]
    names += [name.upper() for name in names]
    with serving(tmp_path) as server:
        environment = dict.fromkeys(names, server.url.replace("//", "//me:not-to-be-logged@"))
        environment |= {"CURL_CA_BUNDLE": "/lost.pem", "AWS_CA_BUNDLE": ""}
        environment |= {variable: str(authority)} | parser
        command = "-c", "stop.config", "--simulate", "--image", "/dev/null"
        run = pipeline(tmp_path, *command, **environment)
    wrappers = list(tmp_path.glob("work/*/*/.command.run"))
    assert wrappers, run.output
    [launch] = [line for line in wrappers[0].read_text().splitlines() if 'nxf_trace"' in line]
    assert [name for name in (*names, "no_proxy", "NO_PROXY") if name not in launch] == []
    assert f'{option} "${{{variable}}}":/etc/ssl/certs/ca-certificates.crt:ro' in launch
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in written if b"not-to-be-logged" in path.read_bytes()] == []


def test_a_clone_that_is_not_installed_says_what_to_do(tmp_path):
    if shutil.which("bcaller", path=NO_BCALLER):
        pytest.skip("BCaller is installed for the whole system")
    clone = tmp_path / "a clone"
    for name in ("bin", "conf", "modules"):
        shutil.copytree(ROOT / name, clone / name)
    for name in ("main.nf", "nextflow.config", "nextflow_schema.json"):
        shutil.copy(ROOT / name, clone)
    tool = subprocess.run(
        [clone / "bin" / "bcaller-call"], env={"PATH": NO_BCALLER}, capture_output=True, text=True
    )
    [line] = tool.stderr.splitlines()
    assert tool.returncode == 127
    assert f"is not installed here; run 'make install' in {clone}, or use its container" in line

    (tmp_path / "bare.config").write_text(f"process.beforeScript = 'PATH={NO_BCALLER}'\n")
    run = nextflow(tmp_path, "run", clone, "-c", "bare.config", "-profile", "test")
    assert run.status == 1
    assert line in run.output.splitlines()
