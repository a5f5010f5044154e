"""The reads over one position: what each shows, and whether it was used."""

from typing import NamedTuple

import numpy as np

from bcaller.count.counter import Counter
from bcaller.formats.bam import records as bam
from bcaller.formats.genome.alleles import spell, vcf_positions
from bcaller.formats.genome.reference import BASES
from bcaller.formats.genome.regions import Regions
from bcaller.formats.tables.text import Text, concat, numerals, where
from bcaller.models.describing import NEAR
from bcaller.native.jit import Array, kernel
from bcaller.pileup.alignments import OUTCOMES, Alignments, base_at, inner_query_at, quality_at
from bcaller.pileup.windows import Layout, windows


class ReadsShown(NamedTuple):
    """Columns with a row for each read. A dropped read shows nothing."""

    names: Text
    strands: Text
    mapping_qualities: Text
    outcomes: Text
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


def reads_at(counter: Counter, contig: int, position: int) -> ReadsShown:
    here = Regions([(contig, position, position + 1)])
    window = next(
        windows(counter.reads, here, counter.profile.error_model(), Layout(NEAR, NEAR)), None
    )
    if window is None:
        return ReadsShown(*[Text.of([])] * len(ReadsShown._fields))
    alignments, events, records = window.pileup.alignments, window.pileup.events, window.records
    data, outcomes = alignments.data, window.outcomes
    starts = vcf_positions(events)
    near = (starts - NEAR <= position) & (position <= starts + events["deleted"] + NEAR)
    refs, alts = spell(counter.reads.reference, contig, events[near])
    clipped = where(events["clipped"][near], " (from its clip)", "")
    indels = concat(numerals(starts[near] + 1), " ", refs, ">", alts, clipped)
    owners = alignments.reads["record"][events["read"][near]]
    bases, qualities = np.full(len(records), len(BASES)), np.full(len(records), np.nan)
    _bases_at(alignments, position, bases, qualities)
    names = records["offset"] + bam.NAME_AT
    columns = (
        Text(data, names, names + data[records["offset"] + bam.NAME_SIZE_AT] - 1),
        where(records["flag"] & bam.REVERSE > 0, "-", "+"),
        numerals(data[records["offset"] + bam.MAPPING_QUALITY_AT]),
        Text.of(outcome.replace("_", " ") for outcome in OUTCOMES)[outcomes],
        Text.of([*BASES, "."])[bases],
        numerals(qualities),
        indels.join(np.bincount(owners, minlength=len(records)), ", "),
    )
    is_over = (records["start"] <= position) & (position < records["end"])
    return ReadsShown(*(column[is_over] for column in columns))
