"""Phased panels and genetic maps in a prior."""

import gzip
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prior_files import CONTIGS, Workbench, assert_same_file, row, shrink_buffers

from bcaller.formats.genome.regions import Span

WHOLE = Span(0, 0, 2000)


@pytest.fixture
def bench(tmp_path, capsys):
    return Workbench(tmp_path, capsys)


def people(count):
    return [f"p{number}" for number in range(count)]


def carriers(panel):
    spread = np.unpackbits(panel.bits, axis=1, bitorder="little")
    assert panel.bits.shape == (len(panel.alleles), -(-panel.haplotypes // 64) * 8)
    assert panel.bits.flags.c_contiguous
    assert panel.bits.flags.writeable
    assert not spread[:, panel.haplotypes :].any()
    assert panel.counts.tolist() == spread.sum(axis=1).tolist()
    return ["".join(map(str, bits[: panel.haplotypes])) for bits in spread]


def random_panel(seed, count, contig="chr1"):
    """Rows, and each allele's position and bits. Odd people are haploid past 300, and on chr2."""
    chance, rows, expected = random.Random(seed), [], []
    for at in sorted(chance.sample(range(30, 690), 40)):
        ref = CONTIGS[contig][at]
        alts = sorted(chance.sample(sorted(set("ACGT") - {ref}), chance.randint(1, 3)))
        choices = chance.choice(["0000001.", "0111111.", "0123."])
        choices = [each for each in choices if each == "." or int(each) <= len(alts)]
        sizes = [1 if who % 2 and (at > 300 or contig == "chr2") else 2 for who in range(count)]
        calls = [chance.choices(choices, k=size) for size in sizes]
        depth = chance.random() < 0.5
        cells = ["|".join(call) + ":1" * depth for call in calls]
        keys = "GT" + ":DP" * depth
        info = "AC=" + ",".join("1" * len(alts)) + ";AN=9"
        rows.append(row(at + 1, ref, ",".join(alts), info, keys, *cells, contig=contig))
        doubled = [each for call in calls for each in (call * 2)[:2]]
        stored = doubled if contig == "chr1" else [each for call in calls for each in call]
        for alt in map(str, range(1, len(alts) + 1)):
            is_major = doubled.count(alt) > (len(doubled) - doubled.count(".")) / 2
            bits = (each == alt or (each == "." and is_major) for each in stored)
            expected.append((at, "".join(str(int(bit)) for bit in bits)))
    return rows, expected


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([1, 2, 31, 32, 33, 70]))
def test_bits_equal_the_slow_version(bench, monkeypatch, seed, count):
    shrink_buffers(monkeypatch)
    (first, on_first), (second, on_second) = (
        random_panel(seed, count, c) for c in ("chr1", "chr2")
    )
    rows = first + second
    random.Random(seed).shuffle(rows)
    prior = bench.prior("--haplotypes", bench.vcf(rows, samples=people(count)))
    for contig, expected in enumerate([on_first, on_second]):
        for start, end in [(0, 2000), (100, 400), (0, 0)]:
            panel = prior.panel(Span(contig, start, end))
            found = [*zip(panel.alleles["position"].tolist(), carriers(panel), strict=True)]
            assert found == [each for each in expected if start <= each[0] < end]
    assert prior.panel(Span(2, 0, 50)).haplotypes == 0


@pytest.mark.parametrize("form", ["plain", "bcf"])
def test_bits_follow_their_alleles_through_normalization(bench, form):
    rows = [
        row(1, "ACG", "TCA", "AC=1;AN=4", "GT", "0|1", "0|0"),
        row(1, "A", "T", "AC=1;AN=4", "GT", "0|0", "1|0"),
        row(5, "A", "C", "AC=1;AN=4", "GT", "1|1", "1|1", filters="low"),
        row(6, "C", "<DEL>,G", "AC=1,1;AN=4", "GT", "1|0", "0|2"),
        row(7, "G", "C", "AC=1;AN=4", "DP", "1", "1"),
        row(12, "A", "G", "AC=1;AN=4", "GT", "0/1", "0|0"),
        row(16, "ACA", "A", "AC=1;AN=4", "GT", "1|0", "0|0"),
    ]
    panel = bench.prior("--haplotypes", bench.vcf(rows, form, people(2))).panel(WHOLE)
    assert panel.alleles["position"].tolist() == [0, 2, 5, 10, 11]
    assert carriers(panel) == ["0110", "0100", "0001", "1000", "0100"]


def test_merged_parts_equal_one_pass(bench, monkeypatch):
    shrink_buffers(monkeypatch)
    rows = random_panel(0, 40)[0] + random_panel(0, 40, "chr2")[0]
    files = [bench.vcf(rows[part::2], "tbi", people(40)) for part in (0, 1)]
    files += [bench.vcf(random_panel(1, 3)[0], "tbi", people(3))]
    genetic_map, genes = bench.folder / "a.map", bench.folder / "genes.bed"
    genetic_map.write_text("chr2 a 0 10\nchr2 b 2 600\n")
    genes.write_text("chr1\t250\t420\n")
    options = ["--haplotypes", "--genetic-map", genetic_map, "--genes", genes, "--window", 50]
    whole = bench.prior(*options, "--threads", 2, *files)
    assert "adds only frequencies where it is a smaller panel" in bench.messages
    regions = ["chr1:400-", "chr2", "bare", "chr1:1-399"]
    parts = [bench.build(*options, "-r", region, *files[::-1]) for region in regions]
    assert_same_file(bench.prior(*parts), whole)
    assert [whole.panel(Span(contig, 0, 9)).haplotypes for contig in (0, 1)] == [80, 60]
    assert bench.prior(*options[1:], *files).identity != whole.identity


def test_only_a_phased_source_is_a_panel(bench):
    def source(*calls):
        return bench.vcf([row(1, "A", "C", ".", "GT", *calls)], samples=people(len(calls)))

    unphased, sites = source("0/1", "0/1", "0|1"), bench.vcf([row(2, "C", "T", "AC=1;AN=8")])
    assert "mostly unphased" in bench.refusal("--haplotypes", unphased)
    assert "polyploid" in bench.refusal("--haplotypes", source("0|1|1"))
    assert "has no phased genotypes" in bench.refusal("--haplotypes", sites)
    assert "has no phased genotypes" in bench.refusal("--haplotypes", bench.build(source("0|1")))
    short = bench.vcf([row(1, "A", "C", ".", "GT", "0|1")], samples=people(2))
    assert "a genotype for each of its 2 samples" in bench.refusal("--haplotypes", short)
    prior = bench.prior("--haplotypes", unphased, sites, source("1|0"))
    assert (carriers(prior.panel(WHOLE)), len(prior.known(WHOLE).alleles)) == (["10"], 2)
    plain = bench.prior(source("1|0"))
    assert (plain.has_haplotypes, plain.panel(WHOLE).haplotypes) == (False, 0)


@pytest.mark.parametrize(
    "text",
    [
        "2 a 1 101\n2 b 3 301\n",
        "chr2\tb\t3\t301\r\n\r\nchr2\ta\t1\t101\r\n",
        "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\nchr2\t101\t9\t1\nchr2\t301\t9\t3\n",
        "chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n2 101 9 1\n2 301 9 3\n9 5 5 5\n",
        "pos\tchr\tcM\n101\t2\t1\n301\t2\t3\n",
        "My map\nPOS,CHR,CM\n101,2,1\n301,2,3\n",
        "position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n101 9 1\n301 9 3\n",
    ],
)
def test_map_layouts(bench, text):
    path = bench.folder / "genetic_map_chr2_b37.txt.gz"
    path.write_bytes(gzip.compress(text.encode()))
    prior = bench.prior("--genetic-map", path, bench.vcf([row(1, "A", "C")]))
    at = np.array([0, 100, 200, 300, 600])
    np.testing.assert_allclose(prior.centimorgans(1, at), [0.9999, 1, 2, 3, 3.0003])
    np.testing.assert_allclose(prior.centimorgans(0, at), at * 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 a 3 101\n2 b 1 301\n", "fall or never rise"),
        ("2 a 0 101\n2 b 0 301\n", "fall or never rise"),
        ("2 a 1 101\n2 b 2 9000\n", "runs past"),
        ("2 a 1 101\n2 b\n", "line 2 is not a map row"),
        ("pos chr cM\n101 2 n/a\n301 2 3\n", "line 2 is not a map row"),
        ("2 a nan 101\n", "no map positions"),
        ("9 a 1 101\n", "that are not in"),
        ("pos cM\n101 1\n", "names no contig"),
        ("words\n", "has no rows"),
    ],
)
def test_bad_maps(bench, text, message):
    (path := bench.folder / "bad.map").write_text(text)
    assert message in bench.refusal("--genetic-map", path, bench.vcf([row(1, "A", "C")]))


@pytest.mark.parametrize("names", [("X", "X", "X"), ("23", "chrX_par1", "X_PAR2")])
def test_the_three_maps_of_x_are_joined(tmp_path, capsys, names):
    bench, options = Workbench(tmp_path, capsys, {"chrX": "ACGT" * 250}), []
    for name, start in zip(names, (301, 1, 601), strict=True):
        path = tmp_path / f"from{start}.gmap"
        path.write_text(f"pos\tchr\tcM\n{start}\t{name}\t0\n{start + 200}\t{name}\t2\n")
        options += ["--genetic-map", path]
    vcf = bench.vcf([row(1, "A", "C", contig="chrX")], lengths={})
    found = bench.prior(*options, *options[:2], vcf).centimorgans(0, np.arange(0, 900, 100))
    np.testing.assert_allclose(found, [0, 1, 2, 2.0001, 3.0001, 4.0001, 4.0002, 5.0002, 6.0002])
    (rival := tmp_path / "rival.gmap").write_text("pos\tchr\tcM\n350\tX\t0\n550\tX\t1\n")
    assert "in another file too" in bench.refusal(*options, "--genetic-map", rival, vcf)
