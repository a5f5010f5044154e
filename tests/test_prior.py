"""Building, merging and reading priors, against sums done in plain Python."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pysam.bcftools
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prior_files import CONTIGS, LENGTHS, Workbench, assert_same_file, row, shrink_buffers
from small_files import VCF_FORMS, random_bases, write_fasta

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import ALLELE
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Span
from bcaller.formats.io import bgzf
from bcaller.formats.vcf import reader as vcf_input
from bcaller.prior import build
from bcaller.prior.schema import Prior


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys)


@pytest.fixture
def tiny_buffers(monkeypatch):
    shrink_buffers(monkeypatch)


def panel(seed=0, density=0.2):
    chance, rows = random.Random(seed), []
    for contig in ("chr1", "chr2", "HLA-A*01:01"):
        bases = CONTIGS[contig].upper()
        for at in range(len(bases)):
            while chance.random() < density:
                ref = bases[at : at + chance.choice([1, 1, 1, 2, 3])]
                alt = chance.choice([*"ACGT", ref[0], ref * 2, ref[::-1]])
                info = f"AC={chance.randrange(50)};AN={chance.choice([80, 100])}"
                rows.append(row(at + 1, ref, alt, info, contig=contig))
    return rows


def slow_alleles(rows, contig):
    """{(position, deleted, inserted bases): (AN, AC)}, by trimming whole haplotypes."""
    found = {}
    for name, position, _, ref, alt, _, _, info in rows:
        if name != contig or "N" in ref + alt:
            continue
        old = CONTIGS[contig].upper()
        new = old[: position - 1] + alt + old[position - 1 + len(ref) :]
        if len(old) == len(new):
            edits = [(at, 1, new[at]) for at in range(len(old)) if old[at] != new[at]]
        else:
            while old and new and old[-1] == new[-1]:
                old, new = old[:-1], new[:-1]
            shorter = min(len(old), len(new))
            at = next((at for at in range(shorter) if old[at] != new[at]), shorter)
            edits = [(at, len(old) - at, new[at:])]
        count, total = (int(cell[3:]) for cell in info.split(";"))
        for edit in edits:
            found[edit] = max(found.get(edit, ()), (total, count))
    return found


def as_dictionary(known):
    def edit(allele):
        low, length = int(allele["low_bases"]), allele["inserted"]
        inserted = "".join("ACGT"[low >> 2 * index & 3] for index in range(length))
        return int(allele["position"]), int(allele["deleted"]), inserted

    return {edit(allele): (total, count) for allele, count, total in zip(*known, strict=True)}


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([1, 50, 333, 5000]), st.sampled_from([0.02, 0.4]))
def test_equals_the_slow_version(bench, tiny_buffers, seed, window, density):
    rows = panel(seed, density)
    prior = bench.prior("--window", window, bench.vcf(rows))
    assert prior.window == window
    changes, chance = Counter(), random.Random(seed)
    for number, (contig, bases) in enumerate(CONTIGS.items()):
        expected = slow_alleles(rows, contig)
        for start, end in [(0, 10**10), *(sorted(chance.sample(range(-9, 999), 2)) for _ in "123")]:
            known = prior.known(Span(number, start, end))
            assert known.alleles.dtype == ALLELE
            assert known.counts.dtype == known.totals.dtype == np.float32
            assert (np.diff(known.alleles["key"]) > 0).all()
            assert as_dictionary(known) == {
                e: v for e, v in expected.items() if start <= e[0] < end
            }
        windows = {}
        for (at, deleted, inserted), numbers in expected.items():
            anchored = not deleted or not inserted
            windows.setdefault(max(at - anchored, 0) // window, []).append(numbers)
            if deleted == len(inserted):
                changes[bases[at].upper(), inserted] += 1
        rates = np.full(len(bases), 1.1e-8)
        for index, members in windows.items():
            totals, counts = zip(*members, strict=True)
            rate = max(sum(counts) / (window * np.mean(totals)), 1.1e-8)
            rates[index * window : (index + 1) * window] = rate
        np.testing.assert_allclose(prior.mutation_rates(number, np.arange(len(bases))), rates)
    for old, shares in zip("ACGT", prior.substitution, strict=True):
        counts = np.array([changes[old, new] for new in "ACGT"])
        counts = counts if counts.any() else np.array([new != old for new in "ACGT"])
        np.testing.assert_allclose(shares, counts / counts.sum())


def test_rate_worked_by_hand(bench):
    rows = [row(1, "A", "G,T", "AC=30,10;AN=100"), row(3, "GT", "G", "AC=20;AN=400")]
    prior = bench.prior("--window", 100, bench.vcf(rows))
    rates = prior.mutation_rates(0, np.array([0, 99, 100]))
    assert rates.tolist() == [60 / (100 * 200), 60 / (100 * 200), 1.1e-8]
    assert prior.substitution[0].tolist() == [0, 0, 0.5, 0.5]


@pytest.mark.parametrize("form", VCF_FORMS)
def test_merged_parts_equal_one_pass(bench, tiny_buffers, form):
    rows = panel()
    whole = bench.prior("--window", 70, bench.vcf(rows))
    snps = [each for each in rows if len(each[3]) == len(each[4])]
    files = [bench.vcf(snps, form), bench.vcf([each for each in rows if each not in snps], form)]
    parts = []
    for shard in (["HLA-A*01:01", "chr1"], ["bare"], ["chr2"]):
        bed = bench.folder / "shard.bed"
        bed.write_text("".join(f"{name}\t0\t{LENGTHS[name]}\n" for name in shard))
        parts.append(bench.build("--window", 70, "-R", bed, *files))
    merged = bench.prior(*parts[::-1])
    assert_same_file(merged, whole)
    with pytest.raises(InputError, match="holds no alleles"):
        Prior(parts[1], bench.reference)
    assert "no usable allele" in bench.refusal(parts[1])


@pytest.mark.parametrize("form", ["plain", "tbi", "indexed-bcf"])
def test_a_part_owns_what_left_alignment_brings_into_it(bench, form):
    source = bench.vcf([row(16, "ACA", "A", "AC=1;AN=2"), row(17, "C", "T", "AC=1;AN=2")], form)
    left, right = bench.prior("-r", "chr1:1-10", source), bench.prior("-r", "chr1:11-", source)
    assert bench.listing(left) == [(10, "GCA", "G", 1, 2)]
    assert bench.listing(right) == [(17, "C", "T", 1, 2)]


def test_order_threads_and_piece_edges_change_nothing(bench, monkeypatch):
    rows = panel(density=0.1)
    expected = bench.prior(bench.vcf(rows)).identity
    monkeypatch.setattr(vcf_input, "PIECE_BYTES", 1)
    monkeypatch.setattr(bgzf, "MAX_BLOCK", 100)
    assert bench.prior("--threads", 2, bench.vcf(rows)).identity == expected
    random.Random(0).shuffle(rows)
    assert bench.prior(bench.vcf(rows + rows[:9])).identity == expected
    assert bench.prior(bench.vcf(rows), "--window", 9).identity != expected
    assert bench.prior(bench.vcf(rows[::2])).identity != expected


@pytest.mark.parametrize(
    ("info", "expected"),
    [
        ("AC_afr=9,9;MAC=9,9;AN=200;AC=3,0", [(3, 200), (0, 200)]),
        ("AC=1,2;AF=3.18552e-05,6.37105e-05", [(1, 31392), (2, 31392)]),
        ("AF=0.25,0.5;AN=8", [(2, 8), (4, 8)]),
        ("AF=0.25,1e-4", [(1250, 5000), (0.5, 5000)]),
        ("AF=.,0.5", [(5, 5000), (2500, 5000)]),
        ("RS=1;CAF=0.75,.,0.25;COMMON", [(5, 5000), (1250, 5000)]),
        ("FREQ=Small:0.5,0.5,.|GnomAD:0.9,0.1,.|TOMMO:0.8,0,0.2", [(500, 5000), (1000, 5000)]),
        *(
            (info, [(5, 5000)] * 2)
            for info in (".", "AC=1,2", "AC=3;AN=9", "AC=7,-1;AN=2", "AF=2,3")
        ),
    ],
)
def test_dialects(bench, info, expected):
    prior = bench.prior(bench.vcf([row(1, "A", "C,G", info), row(2, "C", "T", "AC=1;AN=2")]))
    assert [each[3:] for each in bench.listing(prior)] == [*expected, (1, 2)]
    assert ("only listed" in bench.messages) == ((5, 5000) in expected)


genotype = st.lists(st.sampled_from([".", "0", "0", "1", "2", "11"]), min_size=1, max_size=3)


@settings(max_examples=30)
@given(st.lists(genotype, min_size=1, max_size=6), st.sampled_from("/|"), st.booleans())
def test_genotypes_are_counted(bench, genotypes, mark, with_depth):
    genotypes = [*genotypes, ["0"]]
    cells = [mark.join(each) + ":21" * with_depth for each in genotypes]
    alts = ["A" + "G" * length for length in range(1, 12)]
    record = row(1, "A", ",".join(alts), ".", "GT" + ":DP" * with_depth, *cells)
    prior = bench.prior(bench.vcf([record], samples=[f"s{n}" for n in range(len(cells))]))
    called = [allele for each in genotypes for allele in each if allele != "."]
    assert {each[2]: each[3:] for each in bench.listing(prior)} == {
        alt: (called.count(str(number)), len(called)) for number, alt in enumerate(alts, 1)
    }


@pytest.mark.parametrize("form", ["plain", "bcf"])
def test_genotypes_count_only_where_info_has_no_counts(bench, form):
    rows = [
        row(1, "A", "C", "AC=9;AN=90", "GT", "0/1", "1/1"),
        row(2, "C", "A", "AF=0.5", "GT", "0/1", "1/1"),
        row(3, "G", "A", "AF=0.5", "DP", "1", "1"),
        row(4, "T", "A", ".", "GT", "./.", "."),
    ]
    prior = bench.prior(bench.vcf(rows, form, ["a", "b"]))
    assert [each[3:] for each in bench.listing(prior)] == [(9, 90), (3, 4), (2500, 5000)]
    assert (prior.tally["used"], prior.tally["AN of 0"]) == (3, 1)


def test_real_counts_outrank_nominal_ones(bench):
    files = [bench.vcf([row(1, "A", "C", info)]) for info in ("AC=1;AN=10", "AF=0.0001", ".")]
    assert bench.listing(bench.prior(*files)) == [(1, "A", "C", 1, 10)]
    assert bench.listing(bench.prior(*files[1:])) == [(1, "A", "C", 0.5, 5000)]


def test_skipped_alleles_are_counted(bench):
    rows = [
        row(1, "ACG", "TCA,<DEL>,*", "AC=1,1,1;AN=9"),
        row(2, "C", "A", filters="low"),
        row(3, "G", "G" + "C" * 385),
        row(21, "A", "C"),
        row(5, "A", "C", contig="decoy"),
    ]
    prior = bench.prior(bench.vcf(rows))
    assert bench.listing(prior) == [(1, "A", "T", 1, 9), (3, "G", "A", 1, 9)]
    for words in ("2 symbolic", "1 filtered", "1 too long", "1 at N", "decoy"):
        assert words in bench.messages


def test_other_spellings_and_files_of_other_contigs(bench):
    ours = bench.vcf([row(1, "A", "C", contig="1")], lengths={})
    foreign = bench.vcf([row(1, "A", "C", contig="chr9")], "tbi", lengths={"chr9": 5})
    assert len(bench.listing(bench.prior(foreign, ours))) == 1
    assert "(chr9) that are not in" in bench.refusal(foreign)
    assert "no usable allele" in bench.refusal(bench.build("-r", "chr1", foreign))
    assert "no usable allele" in bench.refusal(bench.vcf([]))


def test_panel_of_another_build(bench):
    shifted = [(each[0], each[1] + 1, *each[2:]) for each in panel()]
    assert "REF alleles differ" in bench.refusal(bench.vcf(shifted))
    assert "REF alleles differ" in bench.refusal("-r", "chr2", bench.vcf(shifted))
    assert "REF alleles differ" in bench.refusal(bench.vcf(panel()), bench.vcf(shifted[:30]))
    assert "has 5 bases" in bench.refusal(bench.vcf(panel(), lengths={"chr1": 5}))
    few = bench.vcf([row(1, "C", "G"), row(2, "C", "G")])
    assert "1 of 2 REF alleles differ" in bench.refusal(bench.build("-r", "chr1", few))


def test_interleaved_contigs_are_refused(bench):
    rows = [row(1, "A", "C", contig=name) for name in ("x", "y")] * 1001
    assert "bcftools sort" in bench.refusal(bench.vcf(rows))


def test_windows_of_merged_priors(bench):
    source = bench.vcf(panel())
    parts = [bench.build("--window", window, source) for window in (10, 20)]
    assert "choose one with --window" in bench.refusal(*parts)
    assert bench.prior("--window", 5000, *parts).identity == bench.prior(source).identity


def test_a_prior_and_a_vcf_can_be_mixed(bench):
    first, second = bench.vcf(panel(1)), bench.vcf(panel(2))
    assert bench.prior(bench.build(first), second).identity == bench.prior(first, second).identity


def test_reader_follows_the_reference_it_is_given(bench):
    prior = bench.prior(bench.vcf(panel()))
    masked = "N" * 350 + CONTIGS["chr2"][350:]
    other = write_fasta(bench.folder / "other.fa", {"new": "ACGT", "2": masked})
    renumbered = Prior(prior.path, other)
    assert len(renumbered.known(Span(0, 0, 4)).alleles) == 0
    with ThreadPoolExecutor(4) as pool:
        for known in pool.map(renumbered.known, [Span(1, 0, 701)] * 20):
            assert as_dictionary(known) == slow_alleles(panel(), "chr2")


@pytest.mark.parametrize(
    ("contigs", "message"),
    [
        ({"chr1": "ACGT"}, "has 1000 bases, but 4"),
        ({"chr1": random_bases(1000, 9)}, "built on another sequence"),
        ({"bare": CONTIGS["bare"]}, "that are not in"),
    ],
)
def test_reader_refuses_another_build(bench, contigs, message):
    path = bench.build(bench.vcf(panel()))
    with pytest.raises(InputError, match=message):
        Prior(path, write_fasta(bench.folder / "other.fa", contigs))


def test_reader_refuses_newer_damaged_and_foreign_files(bench):
    source = bench.vcf(panel())
    newer, cut, corrupt, foreign = (bench.build(source) for _ in range(4))
    with h5py.File(newer, "r+") as file:
        file.attrs["version"] += 1
    cut.write_bytes(cut.read_bytes()[:-100])
    with h5py.File(corrupt, "r+") as file:
        file["alleles/count"].id.write_direct_chunk((0,), b"not deflate")
    h5py.File(foreign, "w").close()
    assert "format version 3" in bench.refusal(newer)
    assert "truncated or corrupt" in bench.refusal(cut)
    assert "truncated or corrupt" in bench.refusal(corrupt)
    assert "is not a prior" in bench.refusal(foreign)
    with pytest.raises(InputError, match="is not a prior"):
        Prior(source, bench.reference)


def test_stored_keys_never_change(bench):
    """Priors hold the keys, so another key function would need a new format version."""
    prior = bench.prior(bench.vcf([row(1, "A", "C,AT"), row(2, "CG", "C,T")]))
    assert prior.known(Span(0, 0, 9)).alleles["key"].tolist() == [
        2147483649,
        5482374396,
        8547053851,
        10098524360,
    ]


def test_1000_genomes_genotypes_give_its_published_counts(shared, tmp_path):
    folder = shared / "data" / "reads" / "na12878-novaseq-chr21"
    stripped = tmp_path / "genotypes.vcf.gz"
    panel_path = str(folder / "panel.vcf.gz")
    pysam.bcftools.annotate(
        "-x", "INFO", "-Oz1", "-o", str(stripped), panel_path, catch_stdout=False
    )
    identities = set()
    for source in (stripped, folder / "population.1000g-30x.vcf.gz"):
        build.build_prior(folder / "ref.fa.gz", [source], tmp_path / "p.h5", build.PriorOptions())
        identities.add(Prior(tmp_path / "p.h5", Reference(folder / "ref.fa.gz")).identity)
    assert len(identities) == 1
