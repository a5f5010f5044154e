"""Reads and priors at a URL. The tools run in processes of their own, as htslib holds the GIL."""

import gzip
import os
import subprocess
import sys

import pysam
import pytest
from planted import lines
from range_server import serving

from bcaller.cli.main import main
from bcaller.simulate.dataset import simulate
from bcaller.simulate.options import SimulationOptions

SECRET = "hunter2"
# Our own retries alone, without their pauses.
IMPATIENT = (
    "import bcaller.formats.remote as r, bcaller.cli.main as m; r.PAUSES = (0,) * 4; m.run()"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    simulate(folder, SimulationOptions(contigs=2, length=100_000, panel_size=30))
    fasta, bam, cram = (
        str(folder / name) for name in ("reference.fa", "sample1.bam", "sample1.cram")
    )
    pysam.view("-T", fasta, "-O", "cram,seqs_per_slice=2000", "-o", cram, bam, catch_stdout=False)
    pysam.index(cram)
    assert (
        main(["prior", "-f", fasta, "-o", f"{folder}/prior.h5", f"{folder}/population.vcf.gz"]) == 0
    )
    assert (
        main(
            [
                "call",
                "-f",
                fasta,
                "--prior",
                f"{folder}/prior.h5",
                "-o",
                f"{folder}/local.vcf.gz",
                bam,
            ]
        )
        == 0
    )
    return folder


@pytest.fixture
def server(folder):
    with serving(folder) as running:
        yield running


@pytest.fixture
def call(folder, tmp_path):
    def run(reads, *options, prior=folder / "prior.h5"):
        command = [sys.executable, "-c", IMPATIENT, "call", "-f", folder / "reference.fa"]
        command += ["--prior", prior, "-o", "out.vcf.gz", *options, reads]
        environment = os.environ | {"HTS_RETRY_MAX": "0", "no_proxy": "127.0.0.1"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        written = sorted(path.name for path in tmp_path.iterdir())
        if done.returncode:
            assert (done.returncode, written) == (1, []), done.stderr
            message, *more = [line for line in done.stderr.splitlines() if "compiling" not in line]
            assert not more, done.stderr
            return message
        assert written == ["out.vcf.gz", "out.vcf.gz.tbi"]  # and no copy of the index
        assert (
            SECRET
            not in done.stderr + gzip.decompress((tmp_path / "out.vcf.gz").read_bytes()).decode()
        )
        return lines(tmp_path / "out.vcf.gz")

    return run


@pytest.mark.parametrize("name", ["sample1.bam", "sample1.cram"])
def test_remote_files_give_the_local_records(folder, server, call, name):
    prior = f"{server.url}/prior.h5?token={SECRET}"
    records = call(f"{server.url}/{name}?token={SECRET}", "--threads", "2", prior=prior)
    assert records == lines(folder / "local.vcf.gz")


def test_the_index_may_be_anywhere(folder, server, call):
    (folder / "lone.bam").write_bytes((folder / "sample1.bam").read_bytes())
    assert "lone.bam: has no index" in call(f"{server.url}/lone.bam")
    records = call(f"{server.url}/lone.bam##idx##{server.url}/sample1.bam.bai")
    assert records == lines(folder / "local.vcf.gz")


def weak_point(folder, name):
    """Where a cut looks most like an end: between two blocks, or two containers."""
    if name.endswith("cram"):
        return int(gzip.decompress((folder / f"{name}.crai").read_bytes()).split()[3::6][6])
    data, offset = (folder / name).read_bytes(), 0
    while offset < len(data) // 3:
        offset += int.from_bytes(data[offset + 16 : offset + 18], "little") + 1
    return offset


@pytest.mark.parametrize("name", ["sample1.bam", "sample1.cram"])
def test_a_cut_connection_is_made_again(folder, server, call, name):
    point, cuts = weak_point(folder, name), []

    def cut(served, start):
        if served == name and start < point:
            cuts.append(start)
            return point if len(cuts) % 3 else 1 << 60
        return 1 << 60

    server.cut = cut
    assert call(f"{server.url}/{name}") == lines(folder / "local.vcf.gz")
    assert len(cuts) >= 3


@pytest.mark.parametrize("name", ["sample1.bam", "sample1.cram"])
def test_a_connection_that_is_always_cut_is_not_the_end_of_the_reads(folder, server, call, name):
    point = weak_point(folder, name)
    profile = folder / f"{name}.json"
    assert (
        main(["profile", "-f", f"{folder}/reference.fa", "-o", str(profile), str(folder / name)])
        == 0
    )
    server.cut = lambda served, start: point if served == name and start <= point else 1 << 60
    message = call(f"{server.url}/{name}?token={SECRET}", "--profile", profile)
    assert f"{server.url}/{name}: cannot be read" in message


def test_a_missing_file_is_named_without_its_secrets(server, call):
    message = call(f"{server.url.replace('//', f'//me:{SECRET}@')}/absent.bam?token={SECRET}")
    assert f"{server.url}/absent.bam: No such file" in message
    assert SECRET not in message
