"""Choose the reads to use, and decode each CIGAR once into runs of aligned bases."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.bam import records as bam
from bcaller.formats.bam.merging import FILE_NUMBER_AT
from bcaller.formats.genome.alleles import SHORT_LENGTH
from bcaller.formats.genome.reference import N
from bcaller.formats.tables.hashing import hash_bytes, table_size
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import load_int32, load_uint8, load_uint16, load_uint32
from bcaller.pileup.primers import between_primers

# What became of a read: it was used, or dropped for the first of these reasons that applies.
OUTCOMES = (
    "used",
    "other_sample",
    "unmapped",
    "secondary",
    "supplementary",
    "failed_qc",
    "duplicate",
    "low_mapping_quality",
    "no_sequence",
    "no_base_qualities",
    "only_primer",
)
USED, OTHER_SAMPLE, UNMAPPED, SECONDARY, SUPPLEMENTARY, FAILED_QC, DUPLICATE = range(7)
LOW_MAPPING_QUALITY, NO_SEQUENCE, NO_BASE_QUALITIES, ONLY_PRIMER = range(7, 11)

BEST_MAPPING_QUALITY = 60  # also stands for 255, "unavailable", which aligners give unique reads
MAX_BASE_QUALITY = 93
DOUBTFUL_MAPPING_QUALITY = 20
_FURTHEST_MATE = 1500  # no short-read library has longer fragments
_TEMPLATE_LENGTH_AT = bam.MATE_POSITION_AT + 4
_MISFIT_BASES, _MISFIT_SHARE, _LONGEST_JUDGED = 5, 0.03, 400
_FAR = 2**31 - 1
_READ_GROUP = bam.tag_code("RG")
NOT_OURS = -1  # in place of the number of a read group
_FILE, _NAME, _NUMBER = range(3)  # the columns of `Selection.listed`
_NO_NAME = int.from_bytes(b"*\0", "little")
BASE_OF_NIBBLE = np.full(16, N, np.uint8)
BASE_OF_NIBBLE[[1, 2, 4, 8]] = range(4)

# A read's kind is its strand and mate number. A fragment's is that of its first read over the site.
KINDS = ("forward_1", "reverse_1", "forward_2", "reverse_2")
READ = np.dtype(
    [
        ("sequence", np.int64),  # offset of its packed bases; the qualities follow them
        ("record", np.int32),
        ("length", np.int32),
        ("start", np.int32),
        ("end", np.int32),
        ("inner_start", np.int32),  # the part that is the sample's: no primer, and no adapter
        ("inner_end", np.int32),
        ("fragment_start", np.int32),
        ("fragment_end", np.int32),
        ("mismatches", np.int32),  # of good quality, filled in by `pileup.columns`
        ("first_segment", np.int32),
        ("end_segment", np.int32),
        ("first_event", np.int32),  # its indels, filled in by `pileup.indels`
        ("end_event", np.int32),
        ("earlier_mate", np.int32),  # the read of its pair that it overlaps, or -1
        ("mapping_quality", np.uint8),
        ("kind", np.uint8),
        ("group", np.uint8),  # the number of its read group's error rates
        ("doubtful", np.bool_),  # placed with little confidence, or far from its mate
    ],
    align=True,
)
SEGMENT = np.dtype(  # bases aligned one to one
    [
        ("start", np.int32),
        ("end", np.int32),
        ("query", np.int32),
        ("joined", np.bool_),  # only a short indel parts it from the segment before
        ("after_long_gap", np.bool_),  # a longer one does; neither holds after an intron
    ],
    align=True,
)


class Selection(NamedTuple):
    """Which reads to use."""

    min_mapping_quality: int
    keep_duplicates: bool
    default_base_quality: int  # negative: drop reads that have no qualities
    listed: Array  # for some read groups: the file, the hash of the name, and the number
    unlisted: Array  # for each file, the number for any other read, or NOT_OURS
    primers: Array  # (start, end) on the reads' contig


class Alignments(NamedTuple):
    data: Array
    reads: Array
    segments: Array


@inline
def base_at(data: Array, read: Record, query: int) -> int:
    nibble = load_uint8(data, read["sequence"] + (query >> 1)) >> (~query & 1) * 4 & 15
    return load_uint8(BASE_OF_NIBBLE, nibble)


@inline
def quality_at(data: Array, read: Record, query: int) -> int:
    quality = load_uint8(data, read["sequence"] + (read["length"] + 1 >> 1) + query)
    return min(quality, MAX_BASE_QUALITY)


@inline
def segment_at(segments: Array, read: Record, position: int) -> int:
    """The read's first segment that ends after `position`, or else its last."""
    low, high = signed(read["first_segment"]), read["end_segment"] - 1
    while low < high:
        middle = low + high >> 1
        low, high = (low, middle) if segments[middle]["end"] > position else (middle + 1, high)
    return low


@inline
def query_at(segments: Array, read: Record, position: int) -> int:
    """Which of the read's bases is aligned to `position`, or -1."""
    segment = segments[segment_at(segments, read, position)]
    if segment["start"] <= position < segment["end"]:
        return segment["query"] + position - segment["start"]
    return -1


@inline
def inner_query_at(segments: Array, read: Record, position: int) -> int:
    """As `query_at`, but -1 for a base that is not the sample's."""
    if read["inner_start"] <= position < read["inner_end"]:
        return query_at(segments, read, position)
    return -1


@inline
def inner_part(segment: Record, read: Record) -> tuple[int, int]:
    """A segment's start and end within its read's inner span. They may cross."""
    return max(segment["start"], read["inner_start"]), min(segment["end"], read["inner_end"])


@inline
def own_clips(segments: Array, read: Record) -> tuple[int, int]:
    """The bases clipped before and after it, unless they lie past a primer or are adapter."""
    first, last = (
        segments[unsigned(read["first_segment"])],
        segments[unsigned(read["end_segment"] - 1)],
    )
    before, after = (
        signed(first["query"]),
        read["length"] - last["query"] - last["end"] + last["start"],
    )
    if not before + after:
        return 0, 0
    is_reverse = read["kind"] & 1 == 1
    past_start = read["inner_start"] > read["start"] or (
        is_reverse and read["start"] <= read["fragment_start"]
    )
    past_end = read["inner_end"] < read["end"] or (
        not is_reverse and read["end"] >= read["fragment_end"]
    )
    return before * (not past_start), after * (not past_end)


@inline
def _fragment_span(data: Array, record: Record) -> tuple[int, int]:
    """Where the molecule begins and ends. An end that is not known is put far away."""
    start, end = signed(record["start"]), signed(record["end"])
    size = load_int32(data, record["offset"] + _TEMPLATE_LENGTH_AT)
    strands = record["flag"] & (bam.PROPER_PAIR | bam.REVERSE | bam.MATE_REVERSE)
    if strands & bam.REVERSE:
        is_known = strands == bam.PROPER_PAIR | bam.REVERSE and size < 0
        return max(end + size, -_FAR) if is_known else -_FAR, end
    is_known = strands == bam.PROPER_PAIR | bam.MATE_REVERSE and size > 0
    return start, min(start + size, _FAR) if is_known else _FAR


@inline
def _has_stray_mate(data: Array, record: Record) -> bool:
    """The aligner's flag is not enough: among amplicons, any long indel makes a pair improper."""
    flag, offset = record["flag"], record["offset"]
    if flag & (bam.PAIRED | bam.PROPER_PAIR) != bam.PAIRED:
        return False
    return (
        flag & bam.MATE_UNMAPPED != 0
        or (flag & bam.REVERSE != 0) == (flag & bam.MATE_REVERSE != 0)
        or load_int32(data, offset + bam.MATE_CONTIG_AT) != load_int32(data, offset + bam.CONTIG_AT)
        or abs(load_int32(data, offset + bam.MATE_POSITION_AT) - record["start"]) > _FURTHEST_MATE
    )


@inline
def _file_number(data: Array, record: Record, selection: Selection) -> int:
    if len(selection.unlisted) == 1:
        return 0
    return load_uint16(data, record["offset"] + FILE_NUMBER_AT)


@helper
def _listed_group(data: Array, record: Record, selection: Selection, file_number: int) -> int:
    start, end = bam.find_string(data, record, _READ_GROUP)
    name, listed = hash_bytes(data, start, end), selection.listed
    for row in range(len(listed) if start else 0):
        if listed[row, _NAME] == name and listed[row, _FILE] == file_number:
            return listed[row, _NUMBER]
    return selection.unlisted[file_number]


@inline
def fits_badly(read: Record, explained: int) -> bool:
    """Many good bases that differ suggest a copy of the region that the reference lacks.

    `explained` of its mismatches are known alleles. A long read may run out of the columns.
    """
    span, unexplained = read["end"] - read["start"], read["mismatches"] - explained
    return span <= _LONGEST_JUDGED and unexplained >= max(_MISFIT_BASES, _MISFIT_SHARE * span)


@inline
def _outcome(data: Array, record: Record, selection: Selection) -> int:
    flag = record["flag"]
    if flag & bam.UNMAPPED or record["start"] < 0:
        return UNMAPPED
    if flag & (bam.SECONDARY | bam.SUPPLEMENTARY):
        return SECONDARY if flag & bam.SECONDARY else SUPPLEMENTARY
    if flag & bam.FAILED_QC:
        return FAILED_QC
    if flag & bam.DUPLICATE and not selection.keep_duplicates:
        return DUPLICATE
    if load_uint8(data, record["offset"] + bam.MAPPING_QUALITY_AT) < selection.min_mapping_quality:
        return LOW_MAPPING_QUALITY
    if record["length"] == 0:
        return NO_SEQUENCE
    qualities = record["offset"] + record["sequence"] + (record["length"] + 1 >> 1)
    if load_uint8(data, qualities) == bam.NO_QUALITY:
        if selection.default_base_quality < 0:
            return NO_BASE_QUALITIES
        for index in range(record["length"]):
            data[qualities + index] = selection.default_base_quality
    return USED


@inline
def _decode_cigar(data: Array, record: Record, segments: Array, first: int) -> int:
    """Append the record's segments from index `first`, and return the index after them."""
    count, position, query = first, signed(record["start"]), 0
    gapped, spliced = True, True
    for index in range(record["operations"]):
        word = load_uint32(data, record["offset"] + record["cigar"] + 4 * index)
        operation, size = word & 15, word >> 4
        on_query = size * (bam.CONSUMES_QUERY >> operation & 1)
        on_reference = size * (bam.CONSUMES_REFERENCE >> operation & 1)
        if on_query and on_reference:
            if gapped:
                segment = segments[count]
                segment["start"], segment["query"], segment["joined"] = position, query, False
                segment["after_long_gap"] = False
                if not spliced:
                    before = segments[count - 1]
                    inserted = query - before["query"] - (before["end"] - before["start"])
                    segment["joined"] = max(position - before["end"], inserted) <= SHORT_LENGTH
                    segment["after_long_gap"] = not segment["joined"]
                count += 1
            segments[count - 1]["end"] = position + size
            gapped = spliced = False
        elif on_query or on_reference:
            gapped, spliced = True, spliced or operation == bam.SKIP
        position, query = position + on_reference, query + on_query
    return count


@inline
def _pair_up(reads: Array, index: int, name: int, mate_start: int, table: Array) -> None:
    """Join a read to its earlier mate, or leave it in `table` (key, read + 1) for a later one.

    A name and a start take one slot, however many reads share them.
    """
    read, mask = reads[index], len(table) - 1
    key = name ^ min(read["start"], mate_start) * 0x9E3779B1
    slot = key & mask
    while table[slot, 1] and table[slot, 0] != key:
        slot = slot + 1 & mask
    if table[slot, 1] > 0 and mate_start <= read["start"]:
        read["earlier_mate"] = table[slot, 1] - 1
        table[slot, 1] = -1  # taken
    elif mate_start >= read["start"]:
        table[slot, 0], table[slot, 1] = key, index + 1


@kernel
def select_reads(data: Array, records: Array, selection: Selection) -> tuple[Alignments, Array]:
    """The records to use, and every record's outcome."""
    operations = 0
    for index in range(len(records)):
        operations += records[index]["operations"]
    reads, segments = np.empty(len(records), READ), np.empty(operations, SEGMENT)
    outcomes = np.empty(len(records), np.uint8)
    table = np.zeros((table_size(len(records) * 3 // 4 + 1), 2), np.int64)
    count, end_segment = _select(data, records, selection, reads, segments, outcomes, table)
    return Alignments(data, reads[:count], segments[:end_segment]), outcomes


@helper
def _select(
    data: Array,
    records: Array,
    selection: Selection,
    reads: Array,
    segments: Array,
    outcomes: Array,
    table: Array,
) -> tuple[int, int]:
    count = end_segment = 0
    awaited = -1  # the latest start of a mate that overlaps a read seen so far
    for index in range(len(records)):
        record, first_segment = records[index], end_segment
        file_number = _file_number(data, record, selection)
        group = selection.unlisted[unsigned(file_number)]
        if len(selection.listed):
            group = _listed_group(data, record, selection, file_number)
        outcomes[index] = OTHER_SAMPLE if group == NOT_OURS else _outcome(data, record, selection)
        if outcomes[index] != USED:
            continue
        end_segment = _decode_cigar(data, record, segments, first_segment)
        if end_segment == first_segment:
            outcomes[index] = UNMAPPED
            continue
        # Past its mate's first base a read is adapter or UMI, which aligners often extend into.
        fragment_start, fragment_end = _fragment_span(data, record)
        inner_start, inner_end = (
            max(record["start"], fragment_start),
            min(record["end"], fragment_end),
        )
        if len(selection.primers):
            inner_start, inner_end = between_primers(selection.primers, inner_start, inner_end)
            if inner_start >= inner_end:
                outcomes[index], end_segment = ONLY_PRIMER, first_segment
                continue
        read, offset, flag = reads[count], record["offset"], record["flag"]
        read["sequence"], read["length"] = offset + record["sequence"], record["length"]
        read["record"], read["start"], read["end"] = index, record["start"], record["end"]
        read["inner_start"], read["inner_end"] = inner_start, inner_end
        read["fragment_start"], read["fragment_end"] = fragment_start, fragment_end
        read["group"], read["mismatches"] = group, 0
        read["first_segment"], read["end_segment"] = first_segment, end_segment
        quality = min(load_uint8(data, offset + bam.MAPPING_QUALITY_AT), BEST_MAPPING_QUALITY)
        read["mapping_quality"], read["earlier_mate"] = quality, -1
        read["kind"] = (flag & bam.REVERSE != 0) + 2 * (flag & bam.SECOND_OF_PAIR != 0)
        read["doubtful"] = quality < DOUBTFUL_MAPPING_QUALITY or _has_stray_mate(data, record)
        mate_start = load_int32(data, offset + bam.MATE_POSITION_AT)
        mate_contig = load_int32(data, offset + bam.MATE_CONTIG_AT)
        mated = flag & (bam.PAIRED | bam.MATE_UNMAPPED) == bam.PAIRED
        if mated and mate_contig == load_int32(data, offset + bam.CONTIG_AT):
            leads = read["start"] <= mate_start < read["end"]
            named = load_uint16(data, offset + bam.NAME_AT) != _NO_NAME
            if named and (leads or mate_start < read["start"] <= awaited):
                name = offset + bam.NAME_AT
                key = hash_bytes(data, name, name + load_uint8(data, offset + bam.NAME_SIZE_AT))
                _pair_up(reads, count, key + file_number, mate_start, table)
            if leads:
                awaited = max(awaited, mate_start)
        count += 1
    return count, end_segment
