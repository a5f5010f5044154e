"""What the image guarantees to a task."""

import re
import time

import pytest
from nextflow_runs import records, tool, vcf_lines

COMPILING = "compil"  # in both messages: for code that can be stored, and for code that cannot
LOCKED_DOWN = (
    "podman",
    "run",
    "--rm",
    "--read-only",
    "--read-only-tmpfs=false",
    "--user=4321:4321",
)
OLD_PROCESSOR = "GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2"


def calling(folder):
    inputs = ("-f", folder / "reference.fa", "--prior", folder / "prior.h5")
    return "call", *inputs, folder / "sample1.bam"


@pytest.fixture
def contained(execute, image, simulated, tmp_path):
    """Runs a command as a user with no home, who can write nowhere but `tmp_path`."""
    tmp_path.chmod(0o777)
    mounts = (f"--volume={simulated}:{simulated}:ro", f"--volume={tmp_path}:{tmp_path}")

    def run(*command, environment=()):
        settings = [f"--env={each}" for each in ("HOME=/nonexistent", *environment)]
        return execute(*LOCKED_DOWN, *mounts, *settings, image, *command)

    return run


@pytest.mark.parametrize("environment", [(), (OLD_PROCESSOR,)], ids=["this CPU", "no AVX2"])
def test_a_locked_down_task_compiles_nothing(contained, simulated, tmp_path, environment, capsys):
    inside, outside = tmp_path / "inside.vcf.gz", tmp_path / "outside.vcf.gz"
    start = time.monotonic()
    output = contained("bcaller", *calling(simulated), "-o", inside, environment=environment)
    with capsys.disabled():
        print(f"\nfrom `podman run` to a finished VCF: {time.monotonic() - start:.2f} s")
    assert COMPILING not in output
    tool(*calling(simulated), "-o", outside)
    assert len(records(outside)) > 20
    assert vcf_lines(inside) == vcf_lines(outside)


def test_a_kernel_that_the_image_lacks_is_announced_and_compiled(contained, tmp_path):
    """Other tests rely on this message to see that nothing compiles."""
    script = tmp_path / "added.py"
    script.write_text(
        "import logging, bcaller.native.jit\n"
        "logging.basicConfig(level='INFO')\n"
        "print(bcaller.native.jit.kernel(lambda x: 2 * x)(21))\n"
    )
    script.chmod(0o644)
    output = contained("python", script)
    assert COMPILING in output
    assert output.endswith("42\n")


def test_a_processor_without_avx2_gets_the_generic_kernels(contained):
    traced = contained("bash", "-x", "/usr/local/bin/bcaller", "-h", environment=[OLD_PROCESSOR])
    assert set(re.findall(r"NUMBA_CPU_NAME=(\S+)", traced)) == {"generic"}


def test_bytecode_is_ready_and_libraries_start_no_threads(contained):
    code = (
        "import os, bcaller.call.run, numpy, pyarrow; square = numpy.ones((500, 500));"
        "square @ square; tasks = os.listdir('/proc/self/task');"
        "names = [open(f'/proc/self/task/{task}/comm').read() for task in tasks];"
        "print('threads', names.count('python\\n'), pyarrow.cpu_count())"
    )
    output = contained("python", "-v", "-c", code)
    loaded = re.findall(r"^# code object from '?([^'\n]+)", output, re.MULTILINE)
    assert len(loaded) > 100
    assert [path for path in loaded if not path.endswith(".pyc")] == []
    assert "threads 1 1" in output


def test_remote_reads_have_libcurl_and_certificates(contained):
    code = (
        "import ctypes, ssl; ctypes.CDLL('libcurl.so.4');"
        "print(len(ssl.create_default_context().get_ca_certs()))"
    )
    assert int(contained("python", "-c", code)) > 50


def test_the_hosts_python_packages_stay_out_of_apptainer(execute, sandbox, simulated, tmp_path):
    user_site = tmp_path / "lib" / "python3.11" / "site-packages"
    user_site.mkdir(parents=True)
    for name in ("numpy.py", "usercustomize.py"):
        (user_site / name).write_text("raise SystemExit('the host got in')")
    host = {"PYTHONPATH": user_site, "PYTHONUSERBASE": tmp_path, "NUMBA_CPU_NAME": "znver1"}
    output = execute(
        *("apptainer", "exec", "--no-privs", f"--bind={simulated},{tmp_path}", sandbox),
        *("bcaller", *calling(simulated), "-o", tmp_path / "calls.vcf.gz"),
        **host,
    )
    assert COMPILING not in output
    assert records(tmp_path / "calls.vcf.gz")
