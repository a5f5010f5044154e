"""Reads and priors at a URL. The tools run in processes of their own, to be seen to end."""

import gzip
import os
import subprocess
import sys

import pysam
import pytest
from planted import lines
from range_server import BEFORE_REPLY, NEVER, serving

from bcaller.cli.main import main
from bcaller.errors import OUTAGE
from bcaller.simulate.dataset import simulate
from bcaller.simulate.options import SimulationOptions

SECRET = "hunter2"
# Our own retries alone, without their pauses.
IMPATIENT = (
    "import bcaller.formats.io.remote as r, bcaller.cli.main as m; r.PAUSES = (0,) * {}; m.run()"
)
STALLING = {"HTS_LOW_SPEED_TIME": "1", "retries": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    simulate(folder, SimulationOptions(contigs=2, length=100_000, panel_size=30))
    fasta, bam, cram = (
        str(folder / name) for name in ("reference.fa", "sample1.bam", "sample1.cram")
    )
    pysam.view("-T", fasta, "-O", "cram,seqs_per_slice=2000", "-o", cram, bam, catch_stdout=False)
    pysam.index(cram)
    (folder / "bucket").symlink_to(folder)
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
def call(folder, server, tmp_path):
    def run(reads, *options, prior=folder / "prior.h5", status=1, retries=4, **settings):
        command = [sys.executable, "-c", IMPATIENT.format(retries), "call"]
        command += ["-f", folder / "reference.fa"]
        command += ["--prior", prior, "-o", "out.vcf.gz", *options, reads]
        environment = os.environ | {"HTS_RETRY_MAX": "0", "no_proxy": "127.0.0.1"} | settings
        environment |= {
            "HTS_S3_HOST": server.url.removeprefix("http://"),
            "HTS_S3_ADDRESS_STYLE": "path",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600
        )
        written = sorted(path.name for path in tmp_path.iterdir())
        if done.returncode:
            assert (done.returncode, written) == (status, []), done.stderr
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


def test_a_crams_index_may_be_named_as_a_bams(folder, server, call):
    (folder / "odd.cram").symlink_to("sample1.cram")
    (folder / "odd.cram.bai").symlink_to("sample1.cram.crai")
    assert call(f"{server.url}/odd.cram") == lines(folder / "local.vcf.gz")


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
            return point if len(cuts) % 3 else NEVER
        return NEVER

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
    server.cut = lambda served, start: point if served == name and start <= point else NEVER
    message = call(f"{server.url}/{name}?token={SECRET}", "--profile", profile, status=OUTAGE)
    assert f"{server.url}/{name}: cannot be read" in message


def test_a_missing_file_is_named_without_its_secrets(server, call):
    message = call(f"{server.url.replace('//', f'//me:{SECRET}@')}/absent.bam?token={SECRET}")
    assert f"{server.url}/absent.bam: No such file" in message
    assert SECRET not in message


def base(server, scheme):
    return server.url if scheme == "http" else "s3+http://bucket"


@pytest.mark.parametrize(
    ("scheme", "name", "place"),
    [
        ("s3", "sample1.bam", "before the reply"),
        ("s3", "sample1.cram.crai", "start"),
        ("s3", "sample1.cram", "end"),
        ("s3", "prior.h5", "start"),
        ("http", "sample1.cram", "start"),
        ("http", "sample1.cram", "middle"),
        ("http", "sample1.bam", "middle"),
        ("http", "sample1.bam", "end"),
        ("http", "prior.h5", "middle"),
    ],
)
def test_a_server_that_always_stalls_gets_retries_and_then_one_line(
    folder, server, call, scheme, name, place
):
    size = (folder / name).stat().st_size
    places = {"before the reply": BEFORE_REPLY, "start": 10, "middle": size // 2, "end": size - 5}
    point = places[place]
    server.stalls = True
    server.cut = lambda served, start: point if served == name and start <= max(point, 0) else NEVER
    address = base(server, scheme)
    reads = f"{address}/sample1.{'cram' if 'cram' in name else 'bam'}"
    message = call(reads, prior=f"{address}/prior.h5", status=OUTAGE, **STALLING)
    assert message.startswith(f"bcaller: error: {address}/{name}: cannot be read (")
    assert server.requests.count((name, 0)) >= 2


@pytest.mark.parametrize("scheme", ["http", "s3"])
def test_a_stall_that_passes_leaves_the_records_as_they_are(folder, server, call, scheme):
    stalled = set()

    def cut(served, start):
        if served in stalled or served.endswith("crai"):
            return NEVER
        stalled.add(served)
        return weak_point(folder, served) if served.endswith("cram") else BEFORE_REPLY

    server.stalls, server.cut, address = True, cut, base(server, scheme)
    records = call(f"{address}/sample1.cram", prior=f"{address}/prior.h5", HTS_LOW_SPEED_TIME="1")
    assert records == lines(folder / "local.vcf.gz")
    assert stalled == {"sample1.cram", "prior.h5"}


@pytest.mark.parametrize(
    ("scheme", "reply", "status"),
    [("s3", 403, 1), ("s3", 400, 1), ("s3", 503, OUTAGE), ("http", 401, 1), ("http", 502, OUTAGE)],
)
def test_only_an_outage_is_worth_running_again(server, call, scheme, reply, status):
    server.status = reply
    message = call(f"{base(server, scheme)}/sample1.bam", status=status)
    assert ("run again" if status == OUTAGE else "check the URL and the credentials") in message


def test_a_damaged_remote_cram_is_not_an_outage(folder, server, call):
    data, point = (
        bytearray((folder / "sample1.cram").read_bytes()),
        weak_point(folder, "sample1.cram"),
    )
    data[point + 2000 : point + 2100] = bytes(100)
    (folder / "damaged.cram").write_bytes(data)
    message = call(f"{server.url}/damaged.cram##idx##{server.url}/sample1.cram.crai")
    assert "damaged.cram: cannot be decoded" in message
