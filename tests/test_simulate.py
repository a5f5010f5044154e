"""The simulate tool as users see it: its files, their agreement, and its refusals."""

import csv
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pysam
import pysam.bcftools
import pytest

from bcaller.cli.main import main
from bcaller.errors import InputError
from bcaller.simulate import donor, population
from bcaller.simulate.dataset import SimulationOptions, simulate

OPTIONS = SimulationOptions(length=60_000, panel_size=20, samples=2, depth=20)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Made in tiny stretches and batches, so that many reads and variants cross their edges."""
    path = tmp_path_factory.mktemp("simulated")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(population, "STRETCH_BASES", 1500)
        patch.setattr(donor, "BATCH_BASES", 14_000)
        simulate(path, OPTIONS)
    return path


def reads_of(path):
    with pysam.AlignmentFile(str(path)) as bam:
        return list(bam)


def records_of(path):
    with pysam.VariantFile(str(path)) as vcf:
        return list(vcf)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run(folder, arguments, *more):
    return main(["simulate", "-o", str(folder), *arguments.split(), *map(str, more)])


def test_the_sheet_lists_indexed_files_beside_it(folder):
    rows = list(csv.DictReader((folder / "samples.csv").read_text().splitlines()))
    assert [row["sample"] for row in rows] == ["sample1", "sample2"]
    for row in rows:
        with pysam.AlignmentFile(str(folder / row["reads"])) as bam:
            assert bam.count("chr2", 1000, 2000) > 50
            assert {group["SM"] for group in bam.header["RG"]} == {row["sample"]}
        with pysam.VariantFile(str(folder / row["truth"])) as truth:
            assert list(truth.header.samples) == [row["sample"]]
            assert all(record.samples[0].phased for record in truth.fetch("chr2"))
        assert (folder / row["confident"]).read_text() == "chr1\t400\t59600\nchr2\t400\t59600\n"
    assert len(contents(folder)) == 14


def test_the_seed_decides_every_byte(tmp_path):
    small = "--length 5000 --panel-size 5 --samples 3"
    changes = {"a": "", "b": "--threads 2", "seed": "--seed 2", "depth": "--depth 3"}
    for name, more in changes.items():
        assert run(tmp_path / name, f"{small} {more}") == 0
    first = contents(tmp_path / "a")
    assert contents(tmp_path / "b") == first
    for name in ("reference.fa", "population.vcf.gz", "sample1.bam"):
        assert contents(tmp_path / "seed")[name] != first[name]
    changed = {name for name, data in contents(tmp_path / "depth").items() if data != first[name]}
    assert changed and all(".bam" in name for name in changed)


def test_mates_describe_each_other(folder):
    reads = reads_of(folder / "sample1.bam")
    places = [(read.reference_id, read.reference_start) for read in reads]
    assert places == sorted(places)
    pairs = defaultdict(list)
    for read in reads:
        pairs[read.query_name].append(read)
    overlapping = 0
    for pair in pairs.values():
        forward, reverse = sorted(pair, key=lambda read: read.is_reverse)
        for read, mate in ((forward, reverse), (reverse, forward)):
            assert read.is_read1 == mate.is_read2 and read.mate_is_reverse == mate.is_reverse
            assert read.next_reference_start == mate.reference_start
            assert read.get_tag("MC") == mate.cigarstring
            assert read.get_tag("RG") == mate.get_tag("RG")
            assert read.infer_query_length() == read.query_length == 150
        span = reverse.reference_end - forward.reference_start
        assert forward.template_length == -reverse.template_length == span
        overlapping += reverse.reference_start < forward.reference_end
    assert 0.1 < overlapping / len(pairs) < 0.25
    assert len(reads) * 150 / 120_000 == pytest.approx(20, rel=0.04)
    assert set("MIDS") == {letter for read in reads for letter in read.cigarstring} - set(
        "0123456789"
    )


def test_records_are_the_bytes_that_htslib_makes(folder, tmp_path):
    """Through SAM and `calmd`, which recomputes NM; reading SAM recomputes each bin."""
    sam = tmp_path / "reads.sam"
    sam.write_text(pysam.calmd(str(folder / "sample2.bam"), str(folder / "reference.fa")))
    for ours, theirs in zip(reads_of(folder / "sample2.bam"), reads_of(sam), strict=True):
        assert (ours.bin, ours.get_tag("NM")) == (theirs.bin, theirs.get_tag("NM"))


@pytest.mark.parametrize("name", ["population.vcf.gz", "sample1.truth.vcf.gz"])
def test_variants_are_already_normalized(folder, tmp_path, name):
    output = tmp_path / "normalized.vcf"
    arguments = ["-f", folder / "reference.fa", "-o", output, folder / name]
    pysam.bcftools.norm(*map(str, arguments), catch_stdout=False)
    before, after = (
        sorted((record.chrom, record.pos, record.alleles) for record in records_of(path))
        for path in (folder / name, output)
    )
    assert before == after and len(set(before)) == len(before) > 100


def test_panel_counts_match_its_genotypes(folder):
    for record in records_of(folder / "population.vcf.gz"):
        count = sum(sum(sample["GT"]) for sample in record.samples.values())
        assert count > 0 and (record.info["AC"], record.info["AN"]) == ((count,), 40)
        assert record.info["AF"][0] == pytest.approx(count / 40)


def test_reads_come_from_the_truth_haplotypes(folder, tmp_path):
    """Against haplotypes built by `bcftools consensus`, most reads match letter for letter."""
    haplotypes = []
    for number in "12":
        output = tmp_path / f"{number}.fa"
        arguments = ["-H", number, "-f", folder / "reference.fa", "-o", output]
        truth = folder / "sample1.truth.vcf.gz"
        pysam.bcftools.consensus(*map(str, [*arguments, truth]), catch_stdout=False)
        haplotypes.append(pysam.FastaFile(str(output)))
    matches = Counter()
    for read in reads_of(folder / "sample1.bam"):
        if min(read.query_qualities) > 20:
            near = (read.reference_name, max(read.pos - 300, 0), read.pos + 450)
            matches[tuple(read.query_sequence in each.fetch(*near) for each in haplotypes)] += 1
    assert matches[False, False] < 0.06 * matches.total()  # 3% have a misread base
    assert matches[True, False] == pytest.approx(matches[False, True], rel=0.4)
    assert matches[True, False] > 30


def test_every_homozygous_snp_is_in_the_reads_over_it(folder):
    with pysam.AlignmentFile(str(folder / "sample1.bam")) as bam:
        shares = []
        for record in records_of(folder / "sample1.truth.vcf.gz"):
            if record.samples[0]["GT"] == (1, 1) and len(record.ref) == len(record.alts[0]):
                counts = np.ravel(bam.count_coverage(record.chrom, record.start, record.stop))
                shares.append((counts["ACGT".index(record.alts[0])] + 1) / (counts.sum() + 1))
    assert len(shares) > 20 and min(shares) > 0.85


def test_qualities_are_calibrated(folder):
    genome = pysam.FastaFile(str(folder / "reference.fa"))
    letters = np.frombuffer(genome.fetch("chr1").encode(), np.uint8)
    clean = np.ones(len(letters), bool)
    for record in records_of(folder / "sample1.truth.vcf.gz"):
        if record.chrom == "chr1":
            clean[max(record.start - 200, 0) : record.stop + 50] = False
    seen, wrong = np.zeros(64), np.zeros(64)
    for read in reads_of(folder / "sample1.bam"):
        if read.reference_id == 0 and read.cigarstring == "150M" and clean[read.pos]:
            bases = np.frombuffer(read.query_sequence.encode(), np.uint8)
            np.add.at(seen, read.query_qualities, 1)
            np.add.at(wrong, read.query_qualities, bases != letters[read.pos : read.pos + 150])
    assert list(np.flatnonzero(seen)) == [11, 25, 37]
    for quality in (11, 25, 37):
        assert -10 * np.log10(wrong[quality] / seen[quality]) == pytest.approx(quality, abs=1.2)


def test_a_given_reference_is_simulated_only_in_its_region_and_off_its_gaps(folder, tmp_path):
    letters = pysam.FastaFile(str(folder / "reference.fa")).fetch("chr1", 0, 20_000)
    fasta = tmp_path / "own.fa"
    fasta.write_text(f">x\n{letters}\n>y\n{letters[:8000].lower()}{'N' * 999}R{letters[9000:]}\n")
    output = tmp_path / "out"
    assert run(output, "-r y:2001-15000 --read-length 51 -f", fasta) == 0
    assert not (output / "reference.fa").exists()
    assert (output / "confident.bed").read_text() == "y\t2400\t7600\ny\t9400\t14600\n"
    reads, records = reads_of(output / "sample1.bam"), records_of(output / "population.vcf.gz")
    spans = [(read.reference_name, read.pos, read.reference_end) for read in reads]
    spans += [(record.chrom, record.start, record.stop) for record in records]
    assert len(reads) > 5000 and len(records) > 50
    for contig, start, end in spans:
        assert contig == "y" and (2000 <= start < end <= 8000 or 9000 <= start < end <= 15_000)


def test_no_depth_gives_an_empty_indexed_bam(tmp_path):
    simulate(tmp_path, SimulationOptions(length=1000, panel_size=1, depth=0))
    with pysam.AlignmentFile(str(tmp_path / "sample1.bam")) as bam:
        assert bam.count("chr1") == 0


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--depth -1", 2, "--depth"),
        ("--depth nan", 1, "--depth nan: is out of range"),
        ("--read-length 500", 1, "raise --fragment-length"),
        ("-r chr9", 1, "names no contig"),
        ("-r chr1:1-500", 1, "no run of over 800 bases"),
    ],
)
def test_bad_options_get_one_line_and_no_files(tmp_path, capsys, arguments, status, message):
    assert run(tmp_path, f"--length 2000 {arguments}") == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_a_length_is_refused_with_a_given_reference(folder, tmp_path, capsys):
    assert run(tmp_path, "--length 5000 -f", folder / "reference.fa") == 2
    assert "choose by -r" in capsys.readouterr().err


def test_the_reference_is_never_overwritten(folder, tmp_path):
    fasta = tmp_path / "samples.csv"
    fasta.write_bytes((folder / "reference.fa").read_bytes())
    with pytest.raises(InputError, match="is also an input"):
        simulate(tmp_path, replace(OPTIONS, fasta=fasta, regions=("chr1:1-3000",)))
    assert fasta.read_bytes() == (folder / "reference.fa").read_bytes()
    assert set(contents(tmp_path)) == {"samples.csv", "samples.csv.fai"}
