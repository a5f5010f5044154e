"""The paper's estimator, worked by hand, and the inputs that `call` refuses."""

import math

import pytest
from planted import Genome, Read, plain_bases, reads_from, snp

BASES = plain_bases(5000)
VARIANT = snp(BASES, 1000)


@pytest.fixture
def genome(tmp_path):
    return Genome(tmp_path, {"chr1": BASES})


def paper_theta(alt_reads, reads, depth):
    """With `make_prior`: 4 alleles of AC 50 and AN 100, of which 3 are VARIANT's substitution."""
    rate = 3 / 4 * (4 * 50) / (5000 * 100)
    alpha = alt_reads + depth * rate + 0.5
    beta = reads - alt_reads + depth * (1 - rate) + 0.5
    return (alpha - 1) / (alpha + beta - 2)


def make_prior(genome):
    alike = [at + 1 for at in range(2000, 3000) if BASES[at] == VARIANT[1]]
    panel = [snp(BASES, pos, step) for pos, step in zip(alike[::20], (1, 1, 1, 2), strict=False)]
    return genome.run("prior", genome.sites(panel, info="AC=50;AN=100"))


def stack_of_reads(genome, alt_reads):
    reads = [
        Read(f"r{n}", "chr1", list(enumerate(BASES))[930:1080], 16 * (n % 2)) for n in range(20)
    ]
    for read in reads[:alt_reads]:
        read.show(1000, VARIANT[2])
    return genome.bam(reads)


@pytest.mark.parametrize(("model", "alt_reads"), [("beta", 1), ("beta", 9), ("genotype", 9)])
def test_theta_from_reads(genome, model, alt_reads):
    bam = stack_of_reads(genome, alt_reads)
    (record,) = genome.call(bam, "--prior", make_prior(genome), "--model", model)
    assert record.variant == VARIANT
    assert float(record.call["THETA"]) == pytest.approx(paper_theta(alt_reads, 20, 20), abs=1e-6)


def pileup(genome, rows, field="INFO"):
    header = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=chr1,length=5000>",
        '##INFO=<ID=DP,Number=1,Type=Integer,Description="">',
        f'##{field}=<ID=AD,Number=R,Type=Integer,Description="">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts",
    ]
    tail = "DP={0};AD={1}\tPL\t0" if field == "INFO" else "DP={0}\tPL:AD\t0:{1}"
    body = [
        f"chr1\t{pos}\t.\t{ref}\t{alt}\t0\t.\t{tail.format(*rest)}" for pos, ref, alt, *rest in rows
    ]
    return genome.text("\n".join([*header, *body, ""]), ".vcf")


@pytest.mark.parametrize("field", ["INFO", "FORMAT"])
def test_theta_from_an_mpileup_vcf(genome, field):
    rows = [(999, BASES[998], "<*>", 10, "10,0"), (*VARIANT[:2], f"{VARIANT[2]},<*>", 14, "8,6,0")]
    given = [pileup(genome, rows, field), "--model", "beta", "--prior", make_prior(genome)]
    for options, depth in ((["--coverage", 15], 15), ([], 12)):
        (record,) = genome.call(*given, *options)
        assert (record.variant, record.call["AD"]) == (VARIANT, "8,6")
        theta = paper_theta(6, 14, depth)
        assert float(record.call["THETA"]) == pytest.approx(theta, abs=1e-6)
        assert float(record.qual) == pytest.approx(-10 * math.log10(1 - theta), abs=0.01)
    assert genome.call(*given, "--min-theta", 0.5) == []
    assert genome.call(*given, "-r", "chr1:1-999") == []


def test_bad_mpileup_vcfs_are_refused(genome, capsys):
    good, wrong_ref = (*VARIANT, 14, "8,6"), (1000, VARIANT[2], VARIANT[1], 14, "8,6")
    for rows, cause in (
        ([good, (*snp(BASES, 5), 14, "8,6")], "not sorted"),
        ([wrong_ref], "REF bases"),
        ([(*VARIANT, 14, "8")], "whole AD"),
    ):
        assert cause in genome.refusal(capsys, pileup(genome, rows), "--model", "beta")
    assert "use --model beta" in genome.refusal(capsys, pileup(genome, [good]))


def test_counts_that_do_not_fit_are_refused(genome, capsys):
    bam = genome.bam(reads_from(BASES, [[VARIANT], []]))
    other = genome.bam(reads_from(BASES, [[]], depth=5), "other")
    left, right = (genome.run("count", bam, "-r", each) for each in ("chr1:1-2000", "chr1:2000-"))
    unlike = genome.run("count", bam, "-r", "chr1:2001-", "--model", "beta")
    elsewhere = genome.run("count", bam, "--alleles", genome.sites([snp(BASES, 50)]))
    for arguments, cause in (
        ([elsewhere, "--alleles", genome.sites([VARIANT])], "no evidence at the given alleles"),
        ([left, right], "overlaps other counts of s at chr1:2000"),
        ([left, unlike], "other options"),
        ([left, "--model", "beta"], "count with --model beta"),
        ([left, "--alleles", genome.sites([VARIANT])], "no evidence at the given alleles"),
        ([left, bam], "beside counts"),
        ([left, "--keep-duplicates"], "counted already"),
        ([left, "-r", "chr1:3000-4000"], "none of the regions"),
        ([left, genome.run("count", other)], "other regions"),
        ([bam, bam], "is given twice"),
        ([bam, other, "--model", "beta"], "beta and several samples"),
        ([bam, other, "--gvcf", genome.path(".vcf.gz")], "is for one sample"),
        ([bam, "--callable", bam], "is also an input"),
    ):
        assert cause in genome.refusal(capsys, *arguments)


@pytest.mark.parametrize("length", [5000, 5001])
def test_files_from_another_build_are_refused(genome, capsys, tmp_path_factory, length):
    reads = reads_from(BASES, [[snp(BASES, pos) for pos in range(500, 4000, 300)], []])
    counts, prior = genome.run("count", genome.bam(reads)), make_prior(genome)
    sites = genome.sites([snp(BASES, pos) for pos in range(1000, 1010)])
    build = Genome(tmp_path_factory.mktemp("build"), {"chr1": plain_bases(length, seed=1)})
    bam = build.bam(reads_from(build.contigs["chr1"], [[]], depth=5))
    assert counts.name in build.refusal(capsys, counts)
    assert prior.name in build.refusal(capsys, bam, "--prior", prior)
    assert sites.name in build.refusal(capsys, bam, "--alleles", sites)
