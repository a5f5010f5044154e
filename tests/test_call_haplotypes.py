"""Calling with a phased panel, on simulated donors who are not in it."""

from itertools import pairwise

import pysam
import pytest
from planted import lines

from bcaller.cli.main import main
from bcaller.evidence.schema import CHUNK
from bcaller.simulate.dataset import simulate
from bcaller.simulate.options import SimulationOptions

LENGTH = CHUNK + 150_000


class Data:
    def __init__(self, folder):
        self.folder, self.fasta, self.reads = (
            folder,
            folder / "reference.fa",
            folder / "sample1.bam",
        )
        self.prior = self.run("prior", "prior.h5", "--haplotypes", folder / "population.vcf.gz")
        self.contig = pysam.FastaFile(str(self.fasta)).references[0]
        self.truth = alleles(folder / "sample1.truth.vcf.gz")
        self.calls = self.call("whole", self.reads)

    def run(self, tool, name, *arguments):
        output = self.folder / name
        assert main([tool, "-f", str(self.fasta), "-o", str(output), *map(str, arguments)]) == 0
        return output

    def call(self, name, *arguments):
        return self.run("call", f"{name}.vcf.gz", "--prior", self.prior, *arguments)

    def errors(self, vcf):
        called, true = (
            {key: sum(each) for key, (each, _) in side.items()}
            for side in (alleles(vcf), self.truth)
        )
        return len(called.items() ^ true.items())


def alleles(vcf):
    """(POS, change of length, start of ALT): (which haplotypes carry it, the sample's fields)."""
    found = {}
    for record in pysam.VariantFile(str(vcf)):
        sample = record.samples[0]
        for number, alt in enumerate(record.alts, 1):
            if number in sample["GT"] and alt != "*" and set(record.filter) <= {"PASS"}:
                change = len(alt) - len(record.ref)
                key = record.pos, change, alt[: 1 + max(change, 0)]
                found[key] = [allele == number for allele in sample["GT"]], sample
    return found


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("haplotypes")
    simulate(
        folder, SimulationOptions(contigs=1, length=LENGTH, panel_size=300, samples=2, depth=2)
    )
    return Data(folder)


def test_each_part_of_the_prior_removes_errors(data):
    plain = data.errors(data.run("call", "plain.vcf.gz", data.reads))
    frequencies = data.errors(data.call("frequencies", "--prior-level", "frequencies", data.reads))
    assert frequencies < 0.8 * plain
    assert data.errors(data.calls) < 0.4 * frequencies


def test_a_genotype_without_reads_passes_and_says_so(data):
    imputed = {key: each for key, each in alleles(data.calls).items() if each[1]["DP"] == 0}
    assert len(imputed) > 50
    for _, sample in imputed.values():
        assert sample["IMP"] == 1
        assert set(sample["PL"]) == {0}
    right = [
        key in data.truth and sum(data.truth[key][0]) == sum(each)
        for key, (each, _) in imputed.items()
    ]
    assert sum(right) > 0.9 * len(right)
    assert all(each["IMP"] == 0 for _, each in alleles(data.calls).values() if each["DP"])


def test_dosages_are_the_mean_of_the_posterior(data):
    samples = [each for _, each in alleles(data.calls).values() if len(each["GP"]) == 3]
    assert samples
    for sample in samples:
        assert sample["DS"][0] == pytest.approx(sample["GP"][1] + 2 * sample["GP"][2], abs=2e-3)


def test_phase_follows_the_true_haplotypes(data):
    agreement = [
        (sample["PS"], carriers == data.truth[key][0])
        for key, (carriers, sample) in alleles(data.calls).items()
        if sample.phased
        and sum(carriers) == 1
        and key in data.truth
        and sum(data.truth[key][0]) == 1
    ]
    steps = [one[1] != other[1] for one, other in pairwise(agreement) if one[0] == other[0]]
    assert len(steps) > 300
    assert sum(steps) < 0.05 * len(steps)


def test_likelihoods_are_free_of_the_panel(data):
    plain = alleles(data.run("call", "flat.vcf.gz", data.reads))
    lone = [
        (sample["PL"], plain[key][1]["PL"])
        for key, (_, sample) in alleles(data.calls).items()
        if key in plain and key[1] == 0 and len(sample["PL"]) == 3
    ]
    assert len(lone) > 200
    assert sum(one == other for one, other in lone) > 0.95 * len(lone)  # the rest share a locus


def test_shards_counts_and_threads_change_nothing(data):
    cuts = [0, 300_001, CHUNK + 77, LENGTH]
    regions = [f"{data.contig}:{start + 1}-{end}" for start, end in pairwise(cuts)]
    counts = [
        data.run("count", f"{number}.parquet", "--prior", data.prior, "-r", region, data.reads)
        for number, region in enumerate(regions)
    ]
    whole = lines(data.calls)
    assert lines(data.call("threads", "--threads", 2, *counts)) == whole
    assert [line for each in counts for line in lines(data.call("own", each))] == whole
    assert [
        line for each in regions for line in lines(data.call("part", "-r", each, data.reads))
    ] == whole


def test_a_cohort_and_a_list_of_sites_are_imputed_too(data):
    cohort = data.call("cohort", data.reads, data.folder / "sample2.bam")
    listed = data.call("listed", "--alleles", data.folder / "population.vcf.gz", data.reads)
    assert len(lines(listed)) == len(lines(data.folder / "population.vcf.gz"))
    assert not any(
        "\t./." in line for line in lines(listed) if line.split("\t")[-1].split(":")[2] == "0"
    )
    for vcf in (cohort, listed):
        assert data.errors(vcf) < 1.3 * data.errors(data.calls)


def test_a_haploid_sample_is_imputed(data):
    population = list(
        pysam.VariantFile(str(data.folder / "population.vcf.gz")).fetch(data.contig, 0, 200_000)
    )
    carried = {
        each.pos: each.alts[0]
        for each in population
        if each.samples[0]["GT"][0] and each.rlen == len(each.alts[0]) == 1
    }
    bases = list(pysam.FastaFile(str(data.fasta)).fetch(data.contig, 0, 200_000).upper())
    for pos, alt in carried.items():
        bases[pos - 1] = alt
    path = data.folder / "haploid.bam"
    with pysam.AlignmentFile(
        str(path), "wb", reference_names=[data.contig], reference_lengths=[LENGTH]
    ) as out:
        for start in range(0, 199_000, 200):  # reads over half of the bases
            fields = [
                f"r{start}",
                0,
                data.contig,
                start + 1,
                60,
                "100M",
                "*",
                0,
                0,
                "".join(bases[start : start + 100]),
                "I" * 100,
            ]
            out.write(pysam.AlignedSegment.fromstring("\t".join(map(str, fields)), out.header))
    pysam.index(str(path))
    called = alleles(data.call("haploid", "--ploidy", 1, "-r", f"{data.contig}:1-199000", path))
    assert {len(carriers) for carriers, _ in called.values()} == {1}
    unread = {pos for pos in carried if (pos - 1) % 200 >= 100 and pos < 199_000}
    assert len({key[0] for key in called} & unread) > 0.9 * len(unread) > 20


def test_nothing_is_imputed_for_a_sample_without_reads(data):
    empty = data.folder / "empty.bam"
    pysam.view("-H", "-b", "-o", str(empty), str(data.reads), catch_stdout=False)
    pysam.index(str(empty))
    assert lines(data.call("empty", empty)) == []
