"""Reads as columns, against slow versions; and training and classifying on simulated tumours."""

import gzip
import random
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from gene_tables import read_table
from hypothesis import given, settings
from hypothesis import strategies as st
from read_files import REVERSE, aligned, odd_reads, operations, other_base, read_from, write_reads
from small_files import random_bases, vcf_text, write_fasta, write_vcf

from bcaller.cli.main import main
from bcaller.errors import InputError
from bcaller.formats.genome.alleles import snp_key
from bcaller.tumor.maf import read_mafs
from bcaller.tumor.reads import examples, network, splits
from bcaller.tumor.reads.columns import DIFFERS, reverse_complement, spell
from bcaller.tumor.reads.encoding import EDGE, Masks, encode_reads
from bcaller.tumor.reads.germline import population

GENOME = random_bases(1500, 5)
HEADER = "Chromosome Start_Position Reference_Allele Tumor_Seq_Allele2 Tumor_Sample_Barcode"


def tumor(*words):
    return main(["tumor", *map(str, words)])


def slow_columns(read, sequence, germline):
    """(reference, read) pairs, operation by operation."""
    steps = [(size, kind) for size, kind in operations(read.cigar) if kind not in "HP"]
    cells, at, query = [], read.start, 0
    for size, kind in steps:
        for _ in range(size):
            cells.append((kind, at, query))
            at, query = at + (kind in "MDN=X"), query + (kind in "MIS=X")
    matched = [number for number, cell in enumerate(cells) if cell[0] in "M=X"]
    inner = range(cells[matched[0]][2] + EDGE, cells[matched[-1]][2] + 1 - EDGE)
    columns = []
    for before, number in zip([None, *matched], matched, strict=False):
        _, at, query = cells[number]
        if before is not None and "N" not in (cell[0] for cell in cells[before:number]):
            first = cells[before][2] + 1
            added, deleted = read.bases[first:query], sequence[cells[before][1] + 1 : at]
            good = min(read.qualities[first - 1 : query + 1]) >= 20 and set(added) <= set("ACGT")
            good &= (
                inner.start <= first and query <= inner.stop and max(len(added), len(deleted)) <= 45
            )
            good &= not (len(deleted) == 1 and (at - 1, added) in germline)  # a SNP, as 1I1D
            if max(len(added), len(deleted)) <= 64:
                columns += [("-", base) for base in added * good]
                columns += [(base, "-" if good else base) for base in deleted]
        base = read.bases[query]
        good = base in "ACGT" and query in inner and read.qualities[query] >= 20
        columns.append(
            (sequence[at], base if good and (at, base) not in germline else sequence[at])
        )
    columns = columns[-100:] if read.flag & REVERSE else columns[:100]
    return tuple("".join(side).rjust(100, "-") for side in zip(*columns, strict=True))


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_encoding_equals_the_slow_version(tmp_path, seed):
    rng, reference = random.Random(seed), write_fasta(tmp_path / "ref.fa", {"c": GENOME})
    reads = odd_reads(GENOME[:1000], seed, 60)
    reads += [
        read_from(GENOME, 300, 150, [(360, 3, "")], qualities=[30] * 147, flag=f) for f in (0, 16)
    ]
    reads.sort(key=lambda read: read.start)
    germline = {(at, rng.choice("ACGT")) for at in range(len(GENOME))}
    keys = np.sort([snp_key(at, "ACGT".find(base)) for at, base in germline])
    found = aligned(write_reads(tmp_path / "r.bam", {"c": GENOME}, reads), reference)
    masks = Masks(reference.fetch(0, -200, 2000), -200, keys, 20)
    encoded = encode_reads(found, np.arange(len(found.reads)), masks)
    assert DIFFERS[encoded].any()
    expected = [slow_columns(reads[record], GENOME, germline) for record in found.reads["record"]]
    assert list(zip(*spell(encoded), strict=True)) == expected


def write_maf(path, changes, patient="p"):
    """`changes` are (position, bases deleted, new bases)."""
    rows = [
        ["c", at + (gone > 0), GENOME[at : at + gone] or "-", new or "-", patient]
        for at, gone, new in changes
    ]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [HEADER.split(), *rows]))
    return path


CHANGES = st.lists(
    st.tuples(st.integers(0, 9), st.text("ACGT", max_size=5)), min_size=1, max_size=5
)


@settings(max_examples=25)
@given(CHANGES)
def test_a_patient_s_mutations_are_applied_together(tmp_path, kinds):
    reference = write_fasta(tmp_path / "ref.fa", {"c": GENOME})
    changes = [(700 + 22 * n, gone, new) for n, (gone, new) in enumerate(kinds)]
    changes = [(at, gone, new) for at, gone, new in changes if GENOME[at : at + gone] != new] or [
        (700, 1, "")
    ]
    mutant = GENOME
    for at, gone, new in changes[::-1]:
        mutant = mutant[:at] + new + mutant[at + gone :]
    paths = [
        write_maf(tmp_path / "a.maf", changes),
        write_maf(tmp_path / "b.maf", [(690, 4, "")], "q"),
    ]
    sites = examples.gather_sites(read_mafs(paths, reference).mutations, reference, None)
    rows, chance = np.tile(np.arange(len(changes)), 20), np.random.default_rng(0)
    for is_tumour, source in ((True, mutant), (False, GENOME)):
        reads = examples.draw_reads(sites, rows, np.full(len(rows), is_tumour), 0, chance)
        assert (DIFFERS[reads].any(axis=1) == is_tumour).all()
        for both in zip(*spell(reads), *spell(reverse_complement(reads)), strict=True):
            bare = [row.replace("-", "") for row in both]
            assert any(bare[at] in GENOME and bare[at + 1] in source for at in (0, 2))


def test_variants_and_errors_are_mixed_into_both_classes(tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", {"c": GENOME})
    mutations = read_mafs(
        [write_maf(tmp_path / "a.maf", [(700, 1, other_base(GENOME[700]))])], reference
    ).mutations
    rows, chance = np.zeros(4000, int), np.random.default_rng(0)
    for count, errors, expected in [(10, 0, 0), (11, 0, 0.5), (9000, 0, 0.9), (1, 0.01, 1)]:
        record = [
            "c",
            702,
            ".",
            GENOME[701],
            other_base(GENOME[701]),
            ".",
            ".",
            f"AC={count};AN=10000",
        ]
        vcf = write_vcf(tmp_path / "population", vcf_text({"c": len(GENOME)}, [record]))
        with population(reference, [vcf], None, tmp_path) as prior:
            sites = examples.gather_sites(mutations, reference, prior)
        for is_tumour in (False, True):
            reads = examples.draw_reads(sites, rows, np.full(4000, is_tumour), errors, chance)
            assert DIFFERS[reads].sum() / 4000 - is_tumour == pytest.approx(expected, abs=0.06)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=30), st.sampled_from([0.05, 0.2, 1]))
def test_no_patient_keeps_more_than_a_share(sizes, share):
    patients = np.repeat(np.arange(len(sizes)), sizes)
    kept = np.bincount(patients[splits.capped(patients, share, np.random.default_rng(0))])
    fair = (cap for cap in range(1, 31) if cap <= share * sum(min(size, cap) for size in sizes))
    assert list(kept) == [min(size, cap) for cap in [max([min(sizes), *fair])] for size in sizes]


def test_the_sparse_network_equals_a_dense_convolution():
    rng, (first, second) = np.random.default_rng(0), network.WIDTHS
    sizes = {"first": (first * 25, 64), "second": (second * 64, 64), "dense": (64, 3)}
    weights = {name: rng.normal(size=size) for name, size in sizes.items()}
    weights |= {f"{name}_bias": rng.normal(size=size[1]) for name, size in sizes.items()}
    reads = np.where(
        rng.random((20, 100)) < 0.05,
        rng.integers(25, size=(20, 100)),
        6 * rng.integers(4, size=(20, 100)),
    )
    for read, logits in zip(reads, network.Network("nab", weights).logits(reads), strict=True):
        layer = np.pad(network.CHANNELS[read], ((network.FIELD // 2,) * 2, (0, 0)))
        for name, width in (("first", first), ("second", second)):
            taps = [layer[at : at + width].ravel() for at in range(len(layer) - width + 1)]
            layer = np.maximum(taps @ weights[name] + weights[f"{name}_bias"], 0)
        gate = np.convolve(DIFFERS[read], [1, 1, 1], "same") > 0
        assert logits == pytest.approx(
            (layer * gate[:, None]).mean(axis=0) @ weights["dense"] + weights["dense_bias"]
        )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tumours")
    options = "--length 20000 --patients 20 --spikes 60 --spike-fraction 0.4 --spike-class uv"
    assert main(["simulate", "-o", str(folder), *options.split()]) == 0
    mafs = [folder / f"{name}.maf.gz" for name in ("uv", "smoking", "ageing")]
    words = ["-f", folder / "reference.fa", "--population", folder / "population.vcf.gz"]
    assert tumor("train-reads", *words, "-o", folder / "m", *mafs) == 0
    return folder


def test_training_finds_the_classes_and_their_patterns(trained):
    scores, patterns = (read_table(trained / f"m.{name}.tsv") for name in ("scores", "patterns"))
    assert list(scores["class"]) == ["normal", "ageing", "smoking", "uv"]
    assert scores["recall"][0] > 0.78
    assert scores["recall"][1:].mean() > 0.5
    assert list(read_table(trained / "m.confusion.tsv")["uv"] / scores["test_reads"])[
        3
    ] == pytest.approx(scores["recall"][3])
    best = {name: np.argmax(patterns["class"] == name) for name in ("uv", "smoking")}
    assert patterns["reference"][best["uv"]][:2] in ("TC", "CC")
    assert patterns["read"][best["uv"]][1] == "T"
    assert (patterns["reference"][best["smoking"]][1], patterns["read"][best["smoking"]][1]) == (
        "C",
        "A",
    )


def classify(folder, output, *options, reads="sample1.bam"):
    words = ["-f", folder / "reference.fa", "--model", folder / "m.model.json", "-o", output]
    assert tumor("classify", *words, *options, folder / reads) == 0
    return pq.read_table(f"{output}.reads.parquet")


def test_spiked_reads_are_found_and_germline_ones_are_not(trained, tmp_path):
    unmasked = classify(trained, tmp_path / "all")
    table = classify(trained, tmp_path / "out", "--germline", trained / "sample1.truth.vcf.gz")
    assert sum(table["differences"].to_pylist()) < 0.8 * sum(unmasked["differences"].to_pylist())
    totals, called = (
        read_table(tmp_path / "out.classes.tsv"),
        Counter(table["predicted"].to_pylist()),
    )
    assert dict(zip(totals["class"], totals["reads"], strict=True)) == called
    assert called["uv"] > 2 * max(called["smoking"], called["ageing"])
    assert totals["summed_probability"][3] == pytest.approx(sum(table["p_uv"].to_pylist()))


def test_germline_indels_and_read_filters(trained, tmp_path):
    lines = (trained / "reference.fa").read_text().split(">")[1].split()
    contig, sequence = lines[0], "".join(lines[1:]).upper()
    at = next(at for at in range(5000, 6000) if sequence[at - 1] != sequence[at + 1])
    edits = {"plain": [], "known": [(at, 2, "")], "novel": [(at, 0, "ACGTTGCA")]}
    reads = [read_from(sequence, at - 40, 100, each, name=name) for name, each in edits.items()]
    reads += [read_from(sequence, at, size, name=f"{size} bases") for size in (54, 55)]
    reads += [
        read_from(sequence, at, 99, name=f"flag {flag}", flag=flag) for flag in (256, 1024, 2048)
    ]
    reads += [read_from(sequence, at, 99, name=f"MAPQ {q}", mapping_quality=q) for q in (19, 20)]
    path = write_reads(tmp_path / "r.bam", {contig: sequence}, reads)
    record = [contig, at, ".", sequence[at - 1 : at + 2], sequence[at - 1], ".", ".", "."]
    vcf = write_vcf(tmp_path / "own", vcf_text({}, [record]))
    table = classify(trained, tmp_path / "out", "--germline", vcf, reads=path).to_pydict()
    found = dict(zip(table["name"], table["differences"], strict=True))
    assert found == {"plain": 0, "known": 0, "novel": 8, "55 bases": 0, "MAPQ 20": 0}


def test_reads_that_would_be_masked_whole_are_refused(trained, tmp_path, capsys):
    words = ["-f", trained / "reference.fa", "--model", trained / "m.model.json"]
    words += ["-o", tmp_path / "out", "--min-base-quality", 60, trained / "sample1.bam"]
    assert tumor("classify", *words) == 1
    assert "lower --min-base-quality" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_merged_shards_equal_the_whole(trained, tmp_path):
    whole = classify(trained, tmp_path / "whole", "--fraction", 0.5)
    assert len(whole) / len(classify(trained, tmp_path / "all")) == pytest.approx(0.5, abs=0.03)
    contigs = dict.fromkeys(whole["contig"].to_pylist())
    regions = [f"{name}:{part}" for name in contigs for part in ("1-4321", "4322-")]
    for number, region in enumerate(regions):
        classify(trained, tmp_path / str(number), "--fraction", 0.5, "-r", region, "--threads", 2)
    parts = [tmp_path / f"{number}.reads.parquet" for number in range(len(regions))]
    assert tumor("merge", "-o", tmp_path / "merged", *parts) == 0
    assert pq.read_table(tmp_path / "merged.reads.parquet").to_pydict() == whole.to_pydict()
    assert (tmp_path / "merged.classes.tsv").read_text() == (
        tmp_path / "whole.classes.tsv"
    ).read_text()
    assert tumor("merge", "-o", tmp_path / "bad", parts[0], trained / "m.model.json") == 1
    assert not list(tmp_path.glob("bad*"))


def test_mafs_as_people_save_them(tmp_path):
    reference = write_fasta(tmp_path / "ref.fa", {"c": GENOME})
    path = write_maf(
        tmp_path / "a.maf", [(300, 2, ""), (400, 0, "GT"), (400, 0, "GT")], "TCGA-AB-0001-01A"
    )
    clean, text = read_mafs([path], reference), path.read_text()
    assert (len(clean.mutations), clean.patients, clean.classes) == (2, ["TCGA-AB-0001"], ["a"])
    saved = (
        "\ufeff#version 2.4\n" + text.lower().replace("\t", ",").replace("\nc,", "\r\nchrc,") + "\n"
    )
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(saved.encode()))
    assert list(read_mafs([tmp_path / "a.csv.gz"], reference).mutations) == list(clean.mutations)
    for old, new, message in [
        ("\t301\t", "\t302\t", "same genome build"),
        ("Start_", "", "no column Start"),
    ]:
        path.write_text(text.replace(old, new))
        with pytest.raises(InputError, match=message):
            read_mafs([path], reference)
