"""Counts and columns against a slow pileup made with pysam, on reads with every CIGAR operation."""

from collections import Counter, defaultdict
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pysam
import pytest
from read_files import aligned, as_pair, odd_reads, operations, read_from, write_reads
from small_files import random_bases, write_fasta

from bcaller.cli.main import main
from bcaller.evidence.storage import CountsFile
from bcaller.haplotypes.rows import REALIGNED
from bcaller.pileup import blocks
from bcaller.pileup.alignments import KINDS
from bcaller.pileup.columns import scan

LENGTH = 3000


def slow_pileup(path, sequence):
    """For each position and fragment, what its reads show there, in file order."""
    columns = defaultdict(lambda: defaultdict(list))
    with pysam.AlignmentFile(str(path)) as file:
        for read in file:
            if read.flag & 0xF04 or read.mapping_quality < 5:
                continue
            at, query = read.reference_start, 0  # get_aligned_pairs takes P for an insertion
            for size, kind in operations(read.cigarstring):
                for step in range(size * (kind in "M=X")):
                    base = read.query_sequence[query + step].replace("=", sequence[at + step])
                    columns[at + step][read.query_name].append(
                        SimpleNamespace(
                            base=base,
                            quality=read.query_qualities[query + step],
                            kind=read.is_reverse + 2 * read.is_read2,
                            cap=min(read.mapping_quality + 2, 50),
                        )
                    )
                at, query = at + size * (kind in "MDN=X"), query + size * (kind in "MIS=X")
    return {at: list(fragments.values()) for at, fragments in columns.items()}


@pytest.fixture(scope="module", params=[1, 2, 3])
def sample(request, tmp_path_factory):
    folder, sequence = tmp_path_factory.mktemp("odd"), random_bases(LENGTH, request.param)
    reference = write_fasta(folder / "ref.fa", {"chr1": sequence})
    reads = odd_reads(sequence, request.param, 300 * request.param)
    assert {kind for read in reads for _, kind in operations(read.cigar)} == set("MIDNSHP=X")
    bam, output = write_reads(folder / "s.bam", {"chr1": sequence}, reads), folder / "s.parquet"
    assert (
        main(["count", *map(str, ["-f", reference.path, "--model=beta", "-o", output, bam])]) == 0
    )
    rows = pq.read_table(output).to_pylist()
    return SimpleNamespace(
        sequence=sequence,
        reference=reference,
        bam=bam,
        pileup=slow_pileup(bam, sequence),
        snps=[row for row in rows if row["deleted"] == row["inserted"] == 1],
        model=CountsFile(output, reference).provenance.profile.error_model(),
    )


def test_every_mismatch_has_a_row_with_its_aligned_counts(sample):
    expected = {}
    for at, fragments in sample.pileup.items():
        shown = Counter(base for reads in fragments for base in {read.base for read in reads})
        for base in shown.keys() - {"N", sample.sequence[at]}:
            expected[at + 1, sample.sequence[at], base] = (len(fragments), shown[base])
    found = {
        (row["pos"], row["ref"], row["alt"]): (row["aligned_depth"], row["aligned_count"])
        for row in sample.snps
        if row["aligned_count"]
    }
    assert len(expected) > 100
    assert found == expected


def test_votes_go_by_the_first_read_and_the_better_mate(sample):
    def support(reads, base):
        costs = sample.model.base_costs[0, :, "ACGT".index(base)]
        return max([0, *(costs[read.kind, read.quality] for read in reads if read.base == base)])

    plain = [row for row in sample.snps if row["haplotypes"] == 2 and not row["flags"] & REALIGNED]
    assert len(plain) > 50
    for row in plain:
        votes = {f"{side}_{kind}": 0 for side in ("ref", "alt") for kind in KINDS}
        for reads in sample.pileup[row["pos"] - 1]:
            lead = support(reads, row["alt"]) - support(reads, row["ref"])
            if abs(lead) >= 3:
                votes[f"{'alt' if lead > 0 else 'ref'}_{KINDS[reads[0].kind]}"] += 1
        assert {name: row[name] for name in votes} == votes
        assert row["depth"] == len(sample.pileup[row["pos"] - 1])


def scanned(sample, start, end):
    bases = sample.reference.fetch(0, start, end)
    return scan(aligned(sample.bam, sample.reference), bases, start, sample.model)


@pytest.mark.parametrize(("start", "end"), [(-10, 3010), (1, 3001), (777, 801), (1000, 1002)])
def test_scan(sample, start, end):
    depths, mismatches = np.zeros((2, end - start, 4), int)
    confidence, noisy = np.zeros(end - start, int), np.zeros(end - start, bool)
    for at, position in enumerate(range(start, end)):
        for reads in sample.pileup.get(position, []):
            depths[at, reads[0].kind] += 1
            confidence[at] += round(-160 * np.log10((1 + 10 ** (-reads[0].cap / 10)) / 2))
            for read in reads:
                noisy[at] |= (wrong := read.base != sample.sequence[position])
                if wrong and (base := "ACGT".find(read.base)) >= 0:
                    cost = sample.model.base_costs[0, read.kind, base, read.quality]
                    mismatches[at, base] += min(cost, read.cap)
    columns = scanned(sample, start, end)
    assert columns.depths[:-1].tolist() == depths.tolist()
    assert columns.confidence[:-1].tolist() == confidence.tolist()
    assert columns.mismatches.tolist() == mismatches.tolist()
    assert columns.noisy.tolist() == noisy.tolist()


def test_reference_blocks(sample):
    columns = scanned(sample, 0, LENGTH)
    columns.bases[500:503] = 4
    depths = columns.depths[:-1].sum(axis=1) * (columns.bases != 4)
    confidence = np.maximum(columns.confidence[:-1] // 16 - columns.mismatches.max(axis=1), 0)

    def band(at):
        return (
            sum(depths[at] >= edge for edge in blocks.DEPTH_BANDS),
            sum(confidence[at] >= edge for edge in blocks.CONFIDENCE_BANDS),
            at // blocks.GRID,
        )

    runs = [list(run) for key, run in groupby(range(7, LENGTH), band) if key[0]]
    expected = [(run[0], run[-1] + 1, depths[run].min(), confidence[run].min()) for run in runs]
    assert blocks.reference_blocks(columns, 7, LENGTH).tolist() == expected


@pytest.mark.parametrize(("name", "pairs"), [("*", 0), ("same", 20)])
def test_reads_that_share_a_name_pair_by_place_and_unnamed_ones_never(name, pairs, tmp_path):
    contigs = {"chr1": random_bases(400)}
    reads = [
        read
        for start in range(20)
        for read in as_pair(*(read_from(contigs["chr1"], start + gap, 99) for gap in (0, 50)), name)
    ]
    bam = write_reads(tmp_path / "s.bam", contigs, reads)
    found = aligned(bam, write_fasta(tmp_path / "ref.fa", contigs)).reads
    later = found[found["earlier_mate"] >= 0]
    assert (later["start"] - found["start"][later["earlier_mate"]]).tolist() == [50] * pairs
