"""BCF, plain VCF and standard output, and users' text in the header."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pysam
import pytest
from small_files import write_fasta
from test_stopping import start

from bcaller.errors import InputError
from bcaller.formats.io import bgzf
from bcaller.formats.io.output import staged
from bcaller.formats.vcf.reader import VcfReader
from bcaller.formats.vcf.writer import header_text, provenance, sample_line, vcf_writer

RECORD = "c\t2\t.\tC\tT\t9\tPASS\t.\n"
ODD = ['a "b"', "a,b=c", "<a>>", " a b ", "[a", "a\\", "it's $(a) é", "a\nb\r\t'\\", "\udcff"]
# A tool that writes to each name without end.
ENDLESS = f"""
import contextlib, pathlib, click
from bcaller.cli import main
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.vcf.writer import header_text, vcf_writer

@click.command()
@click.argument("paths", nargs=-1, type=pathlib.Path)
def tool(paths):
    reference = Reference(pathlib.Path("ref.fa"))
    header, blocks = header_text(reference, [], []), bgzf.compress({RECORD!r}.encode() * 9999)
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(vcf_writer(path, reference, header)) for path in paths]
        while True:
            for write in writers:
                write(blocks)

main._bcaller = tool
main.run()
"""


@pytest.fixture
def reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_fasta(tmp_path / "ref.fa", {"c": "ACGT"})


def write(name, reference, records=RECORD, definitions=()):
    header = header_text(reference, definitions, [])
    with vcf_writer(Path(name), reference, header) as add:
        add(bgzf.compress(records.encode()))
    return header + records


def outputs():
    return sorted(path.name for path in Path("out").iterdir())


@pytest.mark.parametrize("places", [[], [1, 2**31 - 2]])
def test_bcf_is_indexed(reference, places):
    reference.lengths = [2**31 - 1]
    write("out/x.bcf", reference, "".join(RECORD.replace("2", str(at)) for at in places))
    assert outputs() == ["x.bcf", "x.bcf.csi"]
    with pysam.VariantFile("out/x.bcf") as bcf:
        assert bcf.format == "BCF"
        assert [record.pos for record in bcf.fetch("c", 5)] == places[1:]


@pytest.mark.parametrize("copies", [1, 2_000_000])
def test_what_bcf_cannot_hold_leaves_nothing(reference, copies):
    with pytest.raises(InputError, match="could not be written as BCF"):
        write("out/x.bcf", reference, RECORD.replace("PASS", "undefined") * copies)
    assert outputs() == []


def test_plain_text(reference, capfd):
    assert write("out/x.vcf", reference, RECORD * 9999) == Path("out/x.vcf").read_text()
    assert write("-", reference, RECORD * 9999) == capfd.readouterr().out
    assert outputs() == ["x.vcf"]
    assert not Path("-").exists()


def test_standard_output_is_one_output(reference, capfd):
    for second in (vcf_writer(Path("-"), reference, "#"), staged(Path("-"))):
        first = vcf_writer(Path("-"), reference, "#")
        with pytest.raises(InputError, match="two outputs"), first, second:
            pass
    assert capfd.readouterr().out == ""


@pytest.mark.usefixtures("reference")
def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    with start(tmp_path, ["-c", ENDLESS, "-", "out/x.vcf.gz"]) as process:
        assert process.stdout.readline().startswith("##fileformat")
        process.stdout.close()
        assert process.stderr.read() == ""
    assert (process.returncode, outputs()) == (128 + signal.SIGPIPE, [])


@pytest.mark.usefixtures("reference")
def test_a_full_standard_output_is_named():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-c", ENDLESS, "-", "out/x.vcf.gz"]
        ended = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert ended.stderr.startswith(b"bcaller: error: standard output: No space")
    assert (ended.returncode, outputs()) == (1, [])


@pytest.mark.usefixtures("reference")
def test_a_signal_stops_a_bcf(tmp_path):
    with start(tmp_path, ["-c", ENDLESS, "out/x.bcf", "-"]) as process:
        process.stdout.read(5_000_000)
        process.terminate()
        assert process.stderr.read() == "bcaller: error: stopped by SIGTERM\n"
    assert (process.returncode, outputs()) == (128 + signal.SIGTERM, [])


def test_plain_header_lines(reference):
    assert provenance(reference, ["bcaller", "call"], (Path("p.h5"), "ab12")) == [
        f"reference=file://{reference.path}",
        "bcaller_command=bcaller call",
        'bcaller_prior=<File="p.h5",Identity=ab12>',
    ]
    assert sample_line("NA-1", None, 2) == "SAMPLE=<ID=NA-1,Sex=unknown,Ploidy=2>"


def test_odd_text_survives_htslib_and_the_shell(reference):
    lines = provenance(reference, ODD, ("".join(ODD), "ab12"))
    lines += [sample_line(name, "male", 1) for name in ODD]
    write("x.bcf", reference, definitions=lines)
    assert {f"##{line}" for line in lines} <= set(VcfReader(Path("x.bcf")).header_lines)
    with pysam.VariantFile("x.bcf") as bcf:
        assert [each["Sex"] for each in bcf.header.records if each.key == "SAMPLE"] == ["male"] * 9
    script = "printf '%s\\0' " + lines[1].partition("=")[2]
    words = subprocess.check_output(["bash", "-c", script])
    assert os.fsdecode(words).split("\0")[:-1] == ODD


def test_urls_lose_their_credentials(reference):
    url = "https://me:secret@host/a.bam?token=secret"
    words = [f"--prior={url}", f"{url}##idx##{url}", "https://[secret"]
    lines = "\n".join(provenance(reference, words, (url, "ab12")))
    assert "secret" not in lines
    assert lines.count("https://host/a.bam") == 4
