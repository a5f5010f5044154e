"""The reads over one position: what each shows, and whether it was used."""

from typing import NamedTuple

import numpy as np

from bcaller.count.counter import Counter
from bcaller.evidence.schema import GRID
from bcaller.formats.bam import records as bam
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.reference import BASES
from bcaller.formats.genome.regions import Span
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.native.jit import Array, kernel
from bcaller.pileup.alignments import FATES, Alignments, align, base_at, inner_query_at, quality_at
from bcaller.pileup.columns import scan
from bcaller.pileup.indels import find_indels

NEAR = 10  # indels this close to the position are shown with it


class Witnesses(NamedTuple):
    """Columns with a row for each read. A dropped read shows nothing."""

    names: Text
    strands: Text
    mapping_qualities: Text
    fates: Text
    bases: Text
    base_qualities: Text
    indels: Text


@kernel
def _bases_at(alignments: Alignments, position: int, bases: Array, qualities: Array) -> None:
    data, reads, segments = alignments
    for read in reads:
        query = inner_query_at(segments, read, position)
        if query >= 0:
            bases[read["record"]] = base_at(data, read, query)
            qualities[read["record"]] = quality_at(data, read, query)


def witnesses(counter: Counter, contig: int, position: int) -> Witnesses:
    reference, profile = counter.reads.reference, counter.profile
    stream = counter.reads.stream(Span(contig, position, position + 1))
    while not stream.finished:
        stream.read_batch()
    data, records = stream.data, stream.records
    alignments, fates = align(data, records, counter.selection(contig))
    around = reference.fetch(contig, position - GRID, position + GRID)
    events = find_indels(
        alignments, scan(alignments, around, position - GRID, profile.error_model())
    )
    starts = vcf_positions(events)
    near = (starts - NEAR <= position) & (position <= starts + events["deleted"] + NEAR)
    refs, alts = spell(reference, contig, events[near])
    clipped = where(events["clipped"][near], " (from its clip)", "")
    indels = concat(numerals(starts[near] + 1), " ", refs, ">", alts, clipped)
    owners = alignments.reads["record"][events["read"][near]]
    bases, qualities = np.full(len(records), len(BASES)), np.full(len(records), np.nan)
    _bases_at(alignments, position, bases, qualities)
    names = records["offset"] + bam.NAME_AT
    return Witnesses(
        Text(data, names, names + data[records["offset"] + bam.NAME_SIZE_AT] - 1),
        where(records["flag"] & bam.REVERSE > 0, "-", "+"),
        numerals(data[records["offset"] + bam.MAPPING_QUALITY_AT]),
        Text.of(fate.replace("_", " ") for fate in FATES)[fates],
        Text.of([*BASES, "."])[bases],
        numerals(qualities),
        indels.join(np.bincount(owners, minlength=len(records)), ", "),
    )
