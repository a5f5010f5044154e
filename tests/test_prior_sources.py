"""Several sources in one prior, ancestry groups, and accessions."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prior_files import Workbench, assert_same_file, row
from small_files import random_bases

from bcaller.cli.main import main

BASES = "ACGT" + random_bases(13000, 5)


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys, {"chr1": BASES, "chrX": "ACGTA", "chrM": "A" * 16569})


def snp(position, info):
    ref = BASES[position - 1]
    return row(position, ref, "T" if ref == "A" else "A", info)


def source(bench, name, *rows):
    return bench.vcf(rows, lengths={}, infos=name.split())


def backbone(total):
    """Common SNPs and a singleton, which show that a source is whole and how large it is."""
    common = [snp(at, f"AC={total // 2};AN={total}") for at in range(5, 13005, 500)]
    return [*common, snp(13004, f"AC=1;AN={total}")]


def counts(bench, *arguments):
    return {each[0]: each[3:] for each in bench.listing(bench.prior(*arguments))}


@settings(max_examples=15)
@given(st.integers(0, 999))
def test_pooling_adds_whole_sources_in_any_order_and_grouping(bench, seed):
    chance, totals = random.Random(seed), [20, 600, 5000]
    places = chance.sample(range(10, 13000, 10), 8)
    listed = [{at: chance.randrange(4) for at in chance.sample(places, 3)} for _ in totals]
    files = [
        source(
            bench,
            f"S{total}",
            *(snp(at, f"AC={ac};AN={total}") for at, ac in part),
            *backbone(total),
        )
        for total, each in zip(totals, listed, strict=True)
        for part in ([*each.items()][:2], [*each.items()][1:])
    ]
    found = counts(bench, *files)
    for at in set().union(*listed):
        assert found[at] == (sum(each.get(at, 0) for each in listed), sum(totals))
    whole = bench.prior(*files)
    chance.shuffle(files)
    assert bench.prior(bench.build(*files[:3]), *files[2:]).identity == whole.identity
    parts = [bench.build("-r", region, *files) for region in ("chr1:1-6000", "chr1:6001-")]
    assert_same_file(bench.prior(*parts), whole)


def test_what_silence_counts_for(bench):
    large = source(bench, "large", snp(1, "AC=100;AN=100000"), *backbone(100000)[:10])
    deletion = row(3, "GT", "G", "AC=1;AN=20")
    lab = [snp(1, "AC=2;AN=20"), snp(2, "AC=1;AN=20"), deletion, snp(50, "AC=15;AN=20")]
    lab = source(bench, "lab", *lab, snp(8000, "AC=1;AN=20"))
    catalogue = source(bench, "RS", snp(1, "."), snp(9001, "."))
    found = counts(bench, large, lab, catalogue)
    assert {at: each for at, each in found.items() if at % 500 != 5} == {
        1: (102, 100020),
        2: (1, 1020),  # the large source has nothing rarer than 1 in 1,000
        3: (1, 20),  # nor any indel
        50: (15, 20),  # too common for it to have missed by chance
        8000: (1, 20),  # past its last allele
        9001: (5, 5000),
    }


def test_a_called_cohort_is_a_source(tmp_path, capsys):
    def tool(*arguments):
        assert main([*map(str, arguments)]) == 0

    tool("simulate", "-o", tmp_path, "--length", 20000, "--panel-size", 10, "--samples", 2)
    fasta, cohort = tmp_path / "reference.fa", tmp_path / "cohort.vcf.gz"
    tool("call", "-f", fasta, "-o", cohort, *tmp_path.glob("sample?.bam"))
    name, *lines = fasta.read_text().split(">")[1].splitlines()
    bench = Workbench(tmp_path, capsys, {name: "".join(lines)})
    both = counts(bench, cohort, tmp_path / "population.vcf.gz")
    alone, population = counts(bench, cohort), counts(bench, tmp_path / "population.vcf.gz")
    shared = alone.keys() & population.keys()
    assert len(shared) > 3
    assert all(both[at] == (alone[at][0] + population[at][0], 24) for at in shared)


def test_ancestry(bench):
    gnomad = source(bench, "AC_nfe AN_nfe AF_afr", snp(1, "AC=9;AN=900;AC_nfe=1;AN_nfe=100"))
    thousand = source(bench, "EUR_AF AFR_AF", snp(1, "AC=9;AN=5008;EUR_AF=0.5"))
    other = source(bench, "AF_white", snp(1, "AC=1;AN=10;AF_white=0.25"))
    for name in ("nfe", "EUR"):
        assert counts(bench, "--ancestry", name, gnomad, thousand) == {1: (2501, 5100)}
    assert counts(bench, "--ancestry", "nfe,white", gnomad, other) == {1: (1251, 5100)}
    assert counts(bench, "--ancestry", "nfe", gnomad, other) == {1: (2, 110)}
    assert other.name in bench.messages
    refusal = bench.refusal("--ancestry", "sas", gnomad, thousand)
    assert "no source has INFO fields for this group; choose among afr, eur, nfe" in refusal
    part = bench.build("--ancestry", "nfe", gnomad)
    assert counts(bench, part, thousand) == {1: (2501, 5100)}
    assert "built for ancestry nfe" in bench.refusal("--ancestry", "afr", part)
    assert "no source has" in bench.refusal("--ancestry", "nfe", bench.build(gnomad))


@pytest.mark.parametrize("form", ["plain", "tbi"])
def test_accessions(bench, form):
    names = ["NC_000001.11", "NC_000023.10", "NC_012920.1"]
    dbsnp = bench.vcf([row(1, "A", "C", contig=name) for name in names], form, lengths={})
    assert bench.prior(dbsnp).contigs == [0, 1, 2]
    assert bench.prior("-r", "chrX", dbsnp).contigs == [1]
    mouse = bench.vcf([row(1, "A", "C", contig="NC_000086.8")], form, lengths={"NC_000086.8": 5})
    assert bench.prior(mouse).contigs == [1]
    other_build = bench.vcf([row(1, "A", "C", contig=names[0])], form, lengths={names[0]: 99})
    assert "has 99 bases" in bench.refusal(other_build)
