import gzip
import shutil

import pysam
import pytest

from bcaller.cli.main import main
from bcaller.formats.genome.reference import Reference
from bcaller.formats.io import bgzf
from bcaller.formats.vcf.writer import header_text, provenance


@pytest.fixture
def header(tmp_path):
    """Several blocks long, with the contigs out of alphabetical order."""
    names = ["z", "a", *(f"scaffold{number}" for number in range(3000))]
    (tmp_path / "ref.fa").write_text("".join(f">{name}\nACGT\n" for name in names))
    return header_text(Reference(tmp_path / "ref.fa"), [], []).encode()


def records(contig, positions):
    return "".join(f"{contig}\t{at}\t.\tA\tC\t{at}\tPASS\t.\n" for at in positions).encode()


def packed(*texts):
    return b"".join(bgzf.compress(text, level=9) for text in texts) + bgzf.END_OF_FILE


def gather(tmp_path, *parts, name="all.vcf.gz"):
    paths = [tmp_path / f"part{number}.vcf.gz" for number in range(len(parts))]
    for path, part in zip(paths, parts, strict=True):
        path.write_bytes(part)
    output = tmp_path / "out" / name
    status = main(["gather", "-f", str(tmp_path / "ref.fa"), "-o", str(output), *map(str, paths)])
    return status, output


def test_parts_in_any_order_are_joined_without_recompressing(tmp_path, header):
    first, second, third = records("z", range(1, 9000)), records("z", [9000]), records("a", [2, 2])
    parts = packed(header + third), packed(header), packed(header, second), packed(header, first)
    status, output = gather(tmp_path, *parts)
    assert status == 0
    assert gzip.decompress(output.read_bytes()) == header + first + second + third
    assert bgzf.compress(first, level=9) in output.read_bytes()
    assert output.read_bytes().count(bgzf.END_OF_FILE) == 1
    with pysam.VariantFile(output) as vcf:
        assert [record.pos for record in vcf.fetch("z", 8998, 9000)] == [8999, 9000]


def task_header(tmp_path, task, identity="abc"):
    folder = tmp_path / task
    folder.mkdir()
    reference = Reference(shutil.copyfile(tmp_path / "ref.fa", folder / "ref.fa"))
    prior = folder / f'",Identity={task}>.h5', identity
    lines = provenance(reference, ["bcaller", "call", "-r", task], prior)
    return header_text(reference, lines, []).encode()


@pytest.mark.usefixtures("header")
def test_each_task_has_its_own_command_and_paths_but_not_its_own_prior(tmp_path, capsys):
    empty, late, early = (task_header(tmp_path, task) for task in ("empty", "late", "early"))
    parts = packed(empty), packed(late, records("a", [1])), packed(early, records("z", [2]))
    status, output = gather(tmp_path, *parts)
    assert status == 0
    assert gzip.decompress(output.read_bytes()) == early + records("z", [2]) + records("a", [1])
    assert gather(tmp_path, *parts, packed(task_header(tmp_path, "other", "abd")))[0] == 1
    assert "has another header" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["all.vcf", "all.bcf"])
def test_parts_are_joined_in_other_formats(tmp_path, header, monkeypatch, name):
    monkeypatch.setattr("bcaller.pipeline.gather._COPY_BYTES", 1000)
    parts = packed(header, records("a", [2])), packed(header, records("z", range(1, 9000)))
    status, output = gather(tmp_path, *parts, name=name)
    assert status == 0
    with pysam.VariantFile(output) as vcf:
        assert [record.pos for record in vcf] == [*range(1, 9000), 2]


def test_empty_parts_give_a_valid_empty_file(tmp_path, header):
    status, output = gather(tmp_path, packed(header), packed(header))
    assert status == 0
    with pysam.VariantFile(output) as vcf:
        assert list(vcf.fetch("z")) == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda header: packed(header, records("z", [5, 20])), "overlaps"),
        (lambda header: packed(header.replace(b"All", b"all")), "has another header"),
        (lambda header: packed(header, records("a", [1]))[:-28], "truncated"),
        (lambda header: packed(header, records("a", [1])[:-3]), "truncated"),
        (lambda header: packed(header, b"junk\n"), "corrupt"),
        (lambda header: packed(header, records("other", [1])), "not in"),
        (lambda header: packed(b"z\t1\t2\n"), "is not a VCF"),
        (gzip.compress, "is not bgzipped"),
    ],
)
def test_a_bad_part_is_refused(tmp_path, header, capsys, spoil, message):
    status, output = gather(tmp_path, packed(header, records("z", [1, 5])), spoil(header))
    (line,) = capsys.readouterr().err.splitlines()
    assert "part1.vcf.gz" in line
    assert message in line
    assert (status, list(output.parent.glob("*"))) == (1, [])


def gather_beds(tmp_path, *texts):
    """The parts are named in an @FILE."""
    paths = [tmp_path / f"part {number}.bed" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text.replace(" ", "\t"))
    listing, output = tmp_path / "arguments", tmp_path / "all.bed"
    listing.write_text("".join(f"{path}\r\n\n" for path in paths))
    status = main(["gather", f"@{listing}", "-f", str(tmp_path / "ref.fa"), "-o", str(output)])
    return status, output.read_text().replace("\t", " ") if output.exists() else None


@pytest.mark.usefixtures("header")
def test_bed_intervals_that_touch_at_an_edge_are_joined(tmp_path):
    parts = "a 9 10\n", "z 5 6\n", "", "z 0 1\nz 2 5\n", "z 6 7\nz 8 9\n", "a 11 12\n"
    assert gather_beds(tmp_path, *parts) == (0, "z 0 1\nz 2 7\nz 8 9\na 9 10\na 11 12\n")
    assert gather_beds(tmp_path, "", "") == (0, "")


@pytest.mark.usefixtures("header")
@pytest.mark.parametrize(
    ("part", "message"),
    [("z 2 4\n", "overlaps"), ("z 3 4", "truncated"), ("z 3\n", "BED"), ("q 3 4\n", "not in")],
)
def test_a_bad_bed_is_refused(tmp_path, capsys, part, message):
    assert gather_beds(tmp_path, "z 0 3\n", part) == (1, None)
    assert message in capsys.readouterr().err
