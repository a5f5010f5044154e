"""`--model low-frequency`, as its users run it."""

import json
import random

import numpy as np
import pysam
import pytest
from read_files import (
    FIRST,
    PAIRED,
    PROPER,
    REVERSE,
    SECOND,
    as_pair,
    other_base,
    read_from,
    write_reads,
)

from bcaller.cli.main import main

SEQUENCE = "".join(random.Random(1).choices("ACGT", k=700))
MODEL = ("--model", "low-frequency")


def run(*arguments):
    return main([str(each) for each in arguments])


def call(fasta, output, *arguments):
    assert not run("call", *MODEL, "-f", fasta, "-o", output, *arguments)
    return by_allele(output)


def by_allele(path):
    with pysam.VariantFile(str(path)) as file:
        return {(each.pos, each.ref, each.alts[0]): each for each in file}


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    sizes = ("--contigs", 1, "--length", 20_000, "--depth", 600, "--panel-size", 50)
    spikes = ("--spikes", 400, "--spike-fraction", 0.03, "--pcr-error", 1e-4)
    assert not run("simulate", "-o", folder, *sizes, *spikes)
    assert not run(
        "profile",
        *MODEL,
        "-f",
        folder / "reference.fa",
        "-o",
        folder / "profile.json",
        folder / "sample1.bam",
    )
    return folder, call(folder / "reference.fa", folder / "calls.vcf.gz", folder / "sample1.bam")


def test_spikes_are_called_with_intervals_that_cover(deep):
    folder, calls = deep
    spikes, germline = (
        by_allele(folder / f"sample1.{each}.vcf.gz") for each in ("spikes", "truth")
    )
    found = [calls[each] for each in spikes if each in calls]
    assert len(found) >= 0.97 * len(spikes)
    assert sum(len(each.ref) != len(each.alts[0]) for each in found) >= 10
    assert len(calls.keys() - spikes.keys() - germline.keys()) <= 1
    covered = [low <= 0.03 <= high for low, high in (each.samples[0]["AFCI"] for each in found)]
    assert 0.92 <= np.mean(covered) <= 0.98
    assert {(*each.filter, each.samples[0]["GT"]) for each in found} == {("PASS", (0, 1))}
    assert not any(each.info["GERMLINE"] for each in found)
    inherited = [calls[each].info["GERMLINE"] for each in germline if each in calls]
    assert sum(inherited) >= 0.9 * len(germline) > 5


def test_variants_do_not_inflate_the_error_rates(deep):
    rates = json.loads((deep[0] / "profile.json").read_text())["low_frequency"]["cell_rates"]
    substitutions = np.reshape(rates, (18, 6, 4))[[each for each in range(16) if each % 5]]
    # Q37 and PCR errors come to 3e-4, and the spikes would add 6e-4.
    assert 3 * substitutions[:, 2].mean() == pytest.approx(3e-4, rel=0.15)


def snp(position):
    return position, 1, other_base(SEQUENCE[position])


def key(position):
    return position + 1, SEQUENCE[position], other_base(SEQUENCE[position])


def pile(edits_of, count=6000, quality=35):
    """Reads of all four kinds. `edits_of(number, start, flag)` gives each one's edits."""
    rng, reads = random.Random(2), []
    for number in range(count):
        start = rng.randrange(200, 400)
        flag = PAIRED | PROPER | rng.choice([0, REVERSE]) | rng.choice([FIRST, SECOND])
        edits = edits_of(number, start, flag)
        reads.append(read_from(SEQUENCE, start, 100, edits, flag=flag, qualities=quality))
    return reads


@pytest.fixture
def small(tmp_path):
    class Small:
        fasta, output = tmp_path / "ref.fa", tmp_path / "calls.vcf.gz"

        def reads(self, reads, name="sample"):
            return write_reads(tmp_path / f"{name}.bam", {"c": SEQUENCE}, reads)

        def call(self, *arguments):
            return call(self.fasta, self.output, *arguments)

    Small.fasta.write_text(f">c\n{SEQUENCE}\n")
    return Small()


@pytest.mark.parametrize(
    ("verdict", "shows"),
    [
        ("PASS", lambda start, flag: True),
        ("StrandBias", lambda start, flag: flag & REVERSE),
        ("Orientation", lambda start, flag: bool(flag & REVERSE) == bool(flag & SECOND)),
        ("ReadPosition", lambda start, flag: not 260 < start < 340),
    ],
)
def test_an_allele_confined_to_one_class_of_reads_is_an_artefact(small, verdict, shows):
    reads = small.reads(pile(lambda n, *read: [snp(350)] * bool(n % 20 == 0 and shows(*read))))
    assert [*small.call("--min-probability", 0, reads)[key(350)].filter] == [verdict]
    assert (key(350) in small.call(reads)) == (verdict == "PASS")


def test_reads_with_many_mismatches_make_no_calls(small):
    edits = [snp(position) for position in range(250, 450, 9)]
    assert not small.call(small.reads(pile(lambda n, *_: edits * (n % 30 == 0))))


def test_duplex_reads_call_three_molecules_but_never_one(small):
    reads = pile(lambda *_: [], quality=90)
    for position, molecules in ((340, 3), (360, 1)):
        reads += [
            read_from(SEQUENCE, 300, 100, [snp(position)], qualities=90, flag=n % 2 * REVERSE)
            for n in range(molecules)
        ]
    assert [*small.call(small.reads(reads))] == [key(340)]


def test_a_fraction_is_of_all_fragments_with_those_that_lack_the_base(small):
    reads = pile(lambda n, *_: [(345, 12, "")] if n % 10 else [snp(350)])
    assert small.call(small.reads(reads))[key(350)].samples[0]["AF"][0] == pytest.approx(
        0.1, abs=0.02
    )


def test_amplicons_have_no_depth_cap_and_their_primers_are_masked(small, tmp_path):
    pairs, reads = 12_000, []
    for number in range(pairs):
        edits = [snp(210), snp(260)] * (number % 100 == 0)
        mates = (
            read_from(SEQUENCE, 200, 100, edits),
            read_from(SEQUENCE, 220, 100, edits, flag=REVERSE),
        )
        reads += as_pair(*mates, f"pair{number}")
    path, primers = small.reads(reads), tmp_path / "primers.bed"
    primers.write_text("c\t200\t220\nc\t300\t320\n")
    assert [*small.call(path)] == [key(210), key(260)]
    calls = small.call("--primers", primers, path)
    assert [*calls] == [key(260)]
    assert calls[key(260)].samples[0]["AD"] == (pairs - 120, 120)


@pytest.mark.parametrize(("every", "genotype"), [(1, (1, 1)), (2, (0, 1))])
def test_a_germline_indel_in_a_long_repeat_is_no_slip(tmp_path, every, genotype):
    sequence, fasta = f"{SEQUENCE[:339]}C{'A' * 20}C{SEQUENCE[340:]}", tmp_path / "ref.fa"
    fasta.write_text(f">c\n{sequence}\n")
    reads = [
        read_from(
            sequence,
            285 + n % 31,
            100,
            [(340, 1, "")] * (n % every == 0),
            flag=n // 2 % 2 * REVERSE,
        )
        for n in range(2000)
    ]
    calls = call(
        fasta, tmp_path / "o.vcf.gz", write_reads(tmp_path / "r.bam", {"c": sequence}, reads)
    )
    assert calls[340, "CA", "C"].samples[0]["GT"] == genotype


def test_adapter_past_the_fragment_is_no_variant(small):
    reads = pile(lambda *_: [])
    for number in range(200):
        forward = read_from(SEQUENCE, 300, 100, [snp(385)], flag=0x20, template_length=80)
        reverse = read_from(SEQUENCE, 280, 100, [snp(295)], flag=REVERSE, template_length=-80)
        reads += as_pair(forward, reverse, f"pair{number}")
    assert not small.call("--min-probability", 0, small.reads(reads))


@pytest.mark.parametrize("counted", [False, True])
def test_normals_remove_the_errors_that_they_share(small, tmp_path, counted):
    shared, own = [snp(320), (335, 2, "")], [snp(350)]
    sample = small.reads(pile(lambda n, *_: (shared + own) * (n % 50 == 0) + [snp(380)] * (n % 2)))
    normal = small.reads(
        pile(lambda n, *_: shared * (n % 70 == 0) + [snp(380)] * (n % 2)), "normal"
    )
    if counted:
        assert not run("count", *MODEL, "-f", small.fasta, "-o", tmp_path / "n.parquet", normal)
        normal = tmp_path / "n.parquet"
    assert len(small.call(sample)) == 4
    calls = small.call("--normal", normal, sample)
    assert {each: calls[each].info["GERMLINE"] for each in calls} == {
        key(350): False,
        key(380): True,
    }


def test_the_population_makes_a_skewed_fraction_germline(deep, tmp_path):
    (folder, _), prior = deep, tmp_path / "prior.h5"
    fasta = folder / "reference.fa"
    assert not run("prior", "-f", fasta, "-o", prior, folder / "population.vcf.gz")
    known = by_allele(folder / "population.vcf.gz")
    common = next(
        each
        for each, record in known.items()
        if each[0] > 200 and len(each[1] + each[2]) == 2 and 0.2 < record.info["AF"][0] < 0.8
    )
    sequence, at = pysam.FastaFile(str(fasta)).fetch("chr1"), common[0] - 1
    reads = [
        read_from(
            sequence,
            at - 80 + n % 61,
            100,
            [(at, 1, common[2])] * (n % 7 == 0),
            flag=n % 2 * REVERSE,
        )
        for n in range(1000)
    ]
    path, output = write_reads(tmp_path / "r.bam", {"chr1": sequence}, reads), tmp_path / "o.vcf.gz"
    assert not call(fasta, output, path)[common].info["GERMLINE"]
    assert call(fasta, output, "--prior", prior, path)[common].info["GERMLINE"]


def test_no_reads_give_no_records(small, tmp_path):
    reads, counts = small.reads([]), tmp_path / "counts.parquet"
    assert not run("count", *MODEL, "-f", small.fasta, "-o", counts, reads)
    assert small.call(reads) == small.call(counts) == {}


def test_what_the_model_cannot_use_is_refused(small, tmp_path, capsys):
    reads, other = (small.reads(pile(lambda *_: [], 50), name) for name in ("one", "other"))
    plain, counts = tmp_path / "plain.parquet", tmp_path / "deep.parquet"
    assert not run("count", "-f", small.fasta, "-o", plain, reads)
    assert not run("count", *MODEL, "-f", small.fasta, "-o", counts, reads)
    for message, arguments in {
        "count with --model low-frequency": (*MODEL, plain),
        "lacks the sites": (*MODEL, "--normal", plain, other),
        "count with --model genotype": (counts,),
        "use --model low-frequency": ("--normal", other, reads),
        "both the sample and a normal": (*MODEL, "--normal", reads, reads),
        "--ploidy 4: exclude": (*MODEL, "--ploidy", 4, reads),
        "--gvcf: exclude": (*MODEL, "--gvcf", tmp_path / "g.vcf.gz", reads),
    }.items():
        assert run("call", "-f", small.fasta, "-o", small.output, *arguments) == 1
        assert message in capsys.readouterr().err
        assert not small.output.exists()
