"""The same records by every route, on a simulated data set."""

import itertools
from functools import partial

import pysam
import pytest
from planted import Genome, genotypes, lines, records

from bcaller.call import cohort
from bcaller.count.counter import CountOptions
from bcaller.pileup.blocks import GRID
from bcaller.simulate.dataset import SimulationOptions, simulate

LENGTH = 70_000


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    simulate(folder, SimulationOptions(seed=5, length=LENGTH, samples=3, depth=12, panel_size=40))
    made = Genome(folder, None, folder / "reference.fa")
    made.bams = sorted(folder.glob("*.bam"))
    made.prior = made.run("prior", folder / "population.vcf.gz")
    made.cram, made.lanes = made.path(".cram"), [made.path(".bam"), made.path(".bam")]
    whole, (first, second) = str(made.bams[0]), map(str, made.lanes)
    pysam.view("-C", "-T", str(made.fasta), "-o", str(made.cram), whole, catch_stdout=False)
    pysam.view("-s", "1.5", "-o", first, "-U", second, whole, catch_stdout=False)
    for path in (made.cram, first, second):
        pysam.index(str(path))
    return made


@pytest.fixture(params=[False, True], ids=["flat", "prior"])
def prior(request, genome):
    return ["--prior", genome.prior] * request.param


MODELS = {
    "genotype": [],
    "haploid": ["--ploidy", 1],
    "hexaploid": ["--ploidy", 6],
    "pool": ["--ploidy", 40],
    "beta": ["--model", "beta"],
    "low-frequency": ["--model", "low-frequency"],
}


@pytest.fixture(params=MODELS)
def options(request, prior):
    return [*prior, *MODELS[request.param]]


def shards(genome, cuts):
    """The options of each shard: the first contig in pieces, then the second."""
    first, second = genome.lengths
    pieces = list(itertools.pairwise([0, *sorted(set(cuts)), LENGTH]))
    return [
        ["-r", f"{first}:{start + 1}-{end}"]
        if number % 2
        else ["-R", genome.text(f"{first}\t{start}\t{end}\n")]
        for number, (start, end) in enumerate(pieces)
    ] + [["-r", second]]


def awkward_cuts(genome, vcf):
    """After a deletion's anchor, inside a phase set, and just before a record."""
    found = [each for each in records(vcf) if each.contig == next(iter(genome.lengths))]
    deletions = [each.pos for each in found if len(each.ref) > 1]
    phased = [
        each.pos - 1 for each in found if each.call.get("PS", ".") not in (".", str(each.pos))
    ]
    return [*deletions[:1], *phased[-1:], found[len(found) // 2].pos - 1]


def test_every_model_gives_the_same_records_by_every_route(genome, options, monkeypatch):
    """Shards, reads or counts, BAM or CRAM, one file or two, threads, and sizes of batches."""
    bam = genome.bams[0]
    whole = genome.run("call", bam, *options)
    expected, parts = lines(whole), shards(genome, awkward_cuts(genome, whole))
    assert len(expected) > 80

    def in_shards(inputs, cuts):
        return [
            line for part in cuts for line in lines(genome.run("call", *inputs, *options, *part))
        ]

    model = options[2 * ("--prior" in options) :]
    profile = ["--profile", genome.run("profile", bam, *model)]
    counts = [genome.run("count", bam, *options, *profile, *part) for part in parts]
    assert lines(genome.run("call", *counts[::-1], *options)) == expected
    assert in_shards([], [[each] for each in counts]) == expected
    assert in_shards([bam, *profile], parts) == expected
    assert in_shards(counts, shards(genome, [20_001, 50_003])) == expected
    assert lines(genome.run("call", genome.cram, *options)) == expected
    assert lines(genome.run("call", *genome.lanes, *options)) == expected
    monkeypatch.setattr(cohort, "CountOptions", partial(CountOptions, batch_bytes=20_000))
    assert lines(genome.run("call", bam, *options, *profile, "--threads", 2)) == expected


@pytest.mark.parametrize("model", ["genotype", "low-frequency"])
def test_nearby_changes_are_merged_alike_in_shards(genome, model):
    options = [genome.bams[0], "--model", model, "--merge-nearby", 20]
    merged, apart = genome.call(*options), genome.call(*options[:3])
    joined = [each for each in merged if each[:5] not in {one[:5] for one in apart}]
    assert 0 < len(joined) <= len(apart) - len(merged)
    parts = shards(genome, [each.pos for each in joined[:2]])
    assert [each for part in parts for each in genome.call(*options, *part)] == merged


def test_a_messy_bed_owns_the_records_whose_pos_it_holds(genome):
    whole = genome.call(genome.bams[0])
    wanted = whole[::7]
    rows = [f"{each.contig}\t{each.pos - 1}\t{each.pos}\n" for each in wanted]
    found = genome.call(genome.bams[0], "-R", genome.text("".join(rows[::-1] + rows[:3])))
    assert found == [each for each in whole if each[:2] in {one[:2] for one in wanted}]


def gvcf_and_bed(genome, *arguments):
    gvcf, bed = genome.path(".vcf.gz"), genome.path(".bed")
    vcf = genome.run("call", *arguments, "--gvcf", gvcf, "--callable", bed)
    return vcf, gvcf, bed.read_text()


def test_the_gvcf_is_the_same_from_counts_and_from_shards_on_the_grid(genome, prior):
    bam = genome.bams[0]
    vcf, gvcf, bed = gvcf_and_bed(genome, bam, *prior)
    assert lines(vcf) == lines(genome.run("call", bam, *prior))
    parts = shards(genome, [7 * GRID, 40 * GRID])
    counts = [genome.run("count", bam, *prior, *part) for part in shards(genome, [12_345])]
    _, from_counts, same_bed = gvcf_and_bed(genome, *counts, *prior)
    assert (lines(from_counts), same_bed) == (lines(gvcf), bed)
    pieces = [lines(gvcf_and_bed(genome, bam, *prior, *part)[1]) for part in parts]
    assert list(itertools.chain(*pieces)) == lines(gvcf)


@pytest.mark.parametrize("model", ["genotype", "hexaploid", "low-frequency"])
def test_a_cohort_from_reads_equals_count_alleles_count_call(genome, prior, model):
    prior = [*prior, *MODELS[model]]
    joint = genome.run("call", *genome.bams, *prior)
    parts = shards(genome, awkward_cuts(genome, joint)[:2])
    first = [genome.run("count", bam, *prior) for bam in genome.bams]
    alleles = genome.run("alleles", *first, *prior)
    pieces = [lines(genome.run("alleles", *first, *prior, *part)) for part in parts]
    assert list(itertools.chain(*pieces)) == lines(alleles)
    found = []
    for part in parts:
        given = [*prior, *part, "--alleles", alleles]
        second = [genome.run("count", bam, *given) for bam in genome.bams]
        found += lines(genome.run("call", *second, *prior))
    assert found == lines(joint)
    assert lines(genome.run("call", *genome.bams, *prior, "--alleles", alleles)) == found


def test_a_cohort_counted_once_is_called_with_a_warning(genome, capsys):
    found = genome.call(*(genome.run("count", bam) for bam in genome.bams))
    assert "bcaller count --alleles" in capsys.readouterr().err
    sites, expected = ({each[:5] for each in made} for made in (found, genome.call(*genome.bams)))
    assert len(sites ^ expected) < 0.02 * len(expected)


def test_bcftools_takes_every_output(genome):
    made = [gvcf_and_bed(genome, bam) for bam in genome.bams[:2]]
    vcfs, gvcfs, _ = zip(*made, strict=True)
    cohort = genome.run("call", *genome.bams[1:])
    for path in (vcfs[0], gvcfs[0], cohort):
        unsplit = genome.bcftools("norm", "-c", "e", "-f", genome.fasta, path)
        assert [each[:5] for each in records(unsplit)] == [each[:5] for each in records(path)]
        assert len(lines(genome.normalized(path))) >= len(lines(path))
    for inputs, samples in ((vcfs, 2), ((vcfs[0], cohort), 3), (("-g", genome.fasta, *gvcfs), 2)):
        assert {len(each.samples) for each in records(genome.bcftools("merge", *inputs))} == {
            samples
        }
    expanded = lines(genome.bcftools("convert", "--gvcf2vcf", "-f", genome.fasta, gvcfs[0]))
    assert 2 * LENGTH - 500 < len(expanded) < 2 * LENGTH + 20


def test_most_of_the_truth_is_called(genome):
    bam = genome.bams[0]
    truth = records(bam.with_suffix(".truth.vcf.gz"))
    snps = {each.variant: each.gt for each in truth if len(each.ref) == len(each.alt) == 1}
    called = genotypes(genome.call(bam, "--prior", genome.prior))
    assert len(snps.items() & called.items()) > 0.9 * len(snps)


def test_a_real_trio_whose_respelled_allele_is_also_requested(shared, tmp_path):
    """At 20:10008948 the requested allele and a realigned locus both claim one key."""
    folder = shared / "data/reads/ceu-trio-chr20"
    genome = Genome(tmp_path, None, folder / "ref.fa.gz")
    bams = [folder / f"{name}.bam" for name in ("reads", "NA12891", "NA12892")]
    joint = genome.run("call", *bams)
    alleles = genome.run("alleles", *(genome.run("count", bam) for bam in bams))
    counts = [genome.run("count", bam, "--alleles", alleles) for bam in bams]
    assert lines(genome.run("call", *counts)) == lines(joint)
    for call in (call for record in records(joint) for call in record.samples):
        assert sum(map(float, call["GP"].split(","))) == pytest.approx(1, abs=0.01)
