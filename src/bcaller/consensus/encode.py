"""A consensus read as a BAM record, with fgbio's tags."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema, tags
from bcaller.consensus.prepare import complement
from bcaller.consensus.strands import BOTH, STRAND_A, STRAND_B, Columns
from bcaller.consensus.tags import open_tag, put_byte, put_bytes, put_number
from bcaller.consensus.templates import BOTTOM, CELL, MOLECULE, READ_GROUP
from bcaller.formats.bam import records as bam
from bcaller.formats.bam.records import put_int32
from bcaller.native.jit import Array, Record, helper, inline, unsigned
from bcaller.native.memory import load_uint8, store

READ_GROUP_ID = "A"
_READ_GROUP_LETTER = ord(READ_GROUP_ID)
_UMI = bam.tag_code("RX")
_DASH, _PLUS, _N, _PHRED_ZERO = b"-+N!"
_LETTERS = np.frombuffer(b"NACNGNNNTNNNNNNN", np.uint8)
_VOTE = np.full(256, -1, np.int64)
_VOTE[list(b"ACGTacgt")] = [*range(4)] * 2
# A tag's first letter names a strand or the whole read, and its second what it holds.
_ROW_LETTERS = np.frombuffer(b"abc", np.uint8)
_MOST, _LEAST, _RATE, _DEPTHS, _ERRORS, _BASES, _QUALITIES = (each << 8 for each in b"DMEdecq")


class Style(NamedTuple):
    prefix: Array  # of read names, with its colon
    duplex: bool
    unmapped: bool
    per_base_tags: bool


@inline
def _reverse(values: Array, length: int) -> None:
    for column in range(unsigned(length // 2)):
        mirror = unsigned(length - 1) - column
        values[column], values[mirror] = values[mirror], values[column]


@helper
def _turn(columns: Columns, row: int, counts_too: bool) -> None:
    length, bases = columns.summaries[row]["length"], columns.bases[row]
    for column in range(unsigned(length)):
        bases[column] = complement(bases[column])
    _reverse(bases, length)
    _reverse(columns.qualities[row], length)
    if counts_too:
        _reverse(columns.depths[row], length)
        _reverse(columns.errors[row], length)


@helper
def _put_label(out: Array, cursor: int, data: Array, record: Record, template: Record) -> int:
    if template["label_size"]:
        start = record["offset"] + template["label_at"]
        return put_bytes(out, cursor, data, start, template["label_size"])
    return put_number(out, cursor, template["molecule"])


@helper
def _put_umi(
    out: Array,
    cursor: int,
    data: Array,
    records: Array,
    templates: Array,
    sources: Array,
    votes: Array,
) -> int:
    """The majority at each base of the used reads' UMIs, as the first strand spells it."""
    size, text = -1, cursor + 3
    for source in sources:
        template = templates[source["template"]]
        if source["fate"] != schema.USED or 0 <= size != template["umi_size"]:
            continue
        start, first = records[template["first"]]["offset"] + template["umi_at"], size < 0
        size, turn = template["umi_size"], 0
        if first:
            for slot in range(4 * size):
                votes[slot] = 0
        if (template["strand"] == BOTTOM) != (templates[0]["strand"] == BOTTOM):
            while turn < size and data[start + turn] != _DASH and data[start + turn] != _PLUS:
                turn += 1
            turn += 1  # Y-X is X-Y begun after the dash, with a dash where it wraps
        for column in range(size):
            at = column + turn - (size + 1) * (column + turn > size)
            letter = load_uint8(data, start + at) if at < size else _DASH
            if first:
                out[text + column] = _DASH if letter == _PLUS else letter
            if _VOTE[letter] >= 0:
                votes[4 * column + _VOTE[letter]] += 1
    for column in range(size):
        most = 0
        for base in range(4):
            count = votes[4 * column + base]
            if count and count >= most:
                out[text + column], most = _LETTERS[1 << base] if count > most else _N, count
    if size <= 0:
        return cursor
    return put_byte(out, open_tag(out, cursor, _UMI, tags.TEXT) + size, 0)


@helper
def _put_row(out: Array, cursor: int, columns: Columns, row: int, name: int, per_base: bool) -> int:
    summary, letter = columns.summaries[row], _ROW_LETTERS[name]
    cursor = put_int32(out, open_tag(out, cursor, letter | _MOST, tags.INTEGER), summary["most"])
    cursor = put_int32(out, open_tag(out, cursor, letter | _LEAST, tags.INTEGER), summary["least"])
    store(out, open_tag(out, cursor, letter | _RATE, tags.FLOAT), summary["error_rate"])
    cursor, length = cursor + 7, summary["length"]
    if not (per_base and length):
        return cursor
    for tag, counts in ((_DEPTHS, columns.depths[row]), (_ERRORS, columns.errors[row])):
        cursor = put_byte(out, open_tag(out, cursor, letter | tag, tags.ARRAY), tags.SHORTS)
        cursor = put_bytes(out, put_int32(out, cursor, length), counts, 0, 2 * length)
    if name != BOTH:
        bases, qualities = columns.bases[row], columns.qualities[row]
        text = out[open_tag(out, cursor, letter | _BASES, tags.TEXT) :]
        for column in range(unsigned(length)):
            text[column] = _LETTERS[bases[column]]
        cursor = put_byte(out, cursor + 3 + length, 0)
        text = out[open_tag(out, cursor, letter | _QUALITIES, tags.TEXT) :]
        for column in range(unsigned(length)):
            text[column] = qualities[column] + _PHRED_ZERO
        cursor = put_byte(out, cursor + 3 + length, 0)
    return cursor


@inline
def _put_sequence(out: Array, cursor: int, columns: Columns, row: int) -> int:
    length, bases, packed = columns.summaries[row]["length"], columns.bases[row], out[cursor:]
    for pair in range(unsigned((length + 1) // 2)):
        one, other = bases[pair + pair], bases[pair + pair + unsigned(1)]
        packed[pair] = (one if one else np.uint8(15)) << 4 | (other if other else np.uint8(15))
    if length % 2:
        packed[length // 2] &= 0xF0
    return put_bytes(out, cursor + (length + 1) // 2, columns.qualities[row], 0, length)


@helper
def _put_head(
    out: Array, cursor: int, placements: Array, end: int, paired: bool, name_size: int, length: int
) -> None:
    own, mate = placements[end], placements[1 - end]
    flag, mate_contig, mate_start, insert = own["flag"], -1, -1, 0
    if paired:
        flag |= bam.PAIRED | (bam.SECOND_OF_PAIR if end else bam.FIRST_OF_PAIR)
        flag |= (mate["flag"] & (bam.UNMAPPED | bam.REVERSE)) << 1
        mate_contig, mate_start = mate["contig"], mate["start"]
        if not (own["operations"] and mate["operations"]):
            flag &= ~bam.PROPER_PAIR
        elif own["contig"] == mate_contig:
            insert = max(own["end"], mate["end"]) - min(own["start"], mate_start)
            leads = (own["start"], flag & bam.REVERSE, end) < (
                mate_start,
                mate["flag"] & bam.REVERSE,
                1 - end,
            )
            insert = insert if leads else -insert
    index_bin = bam.index_bin(own["start"], own["end"] if own["operations"] else own["start"] + 1)
    cursor += 4
    for word in (
        own["contig"],
        own["start"],
        name_size | own["quality"] << 8 | (index_bin & 0xFFFF) << 16,
        own["operations"] | flag << 16,
        length,
        mate_contig,
        mate_start,
        insert,
    ):
        cursor = put_int32(out, cursor, word)


@helper
def put_read(
    out: Array,
    start: int,
    family: tuple[Array, Array, Array],
    sources: Array,
    columns: Columns,
    placements: Array,
    end: int,
    operations: Array,
    votes: Array,
    style: Style,
) -> int:
    """Append R1 (`end` 0) or R2 of a family, which is its data, records and templates."""
    data, records, templates = family
    template, row = templates[0], BOTH if style.duplex else STRAND_A
    record = records[template["first"]]
    if placements[end]["flag"] & bam.REVERSE:
        _turn(columns, row, style.per_base_tags and not style.duplex)
        if style.duplex and style.per_base_tags:
            _turn(columns, STRAND_A, True)
            _turn(columns, STRAND_B, True)
    label = put_bytes(out, start + bam.NAME_AT, style.prefix, 0, len(style.prefix))
    label_end = put_byte(out, _put_label(out, label, data, record, template), 0)
    name_size, length = label_end - start - bam.NAME_AT, columns.summaries[row]["length"]
    _put_head(out, start, placements, end, template["second"] >= 0, name_size, length)
    cursor = label_end
    for index in range(placements[end]["operations"]):
        cursor = put_int32(out, cursor, operations[index])
    cursor = open_tag(out, _put_sequence(out, cursor, columns, row), READ_GROUP, tags.TEXT)
    cursor = put_byte(out, put_byte(out, cursor, _READ_GROUP_LETTER), 0)
    cursor = put_bytes(
        out, open_tag(out, cursor, MOLECULE, tags.TEXT), out, label, label_end - label
    )
    if template["cell_size"]:
        cursor, cell = (
            open_tag(out, cursor, CELL, tags.TEXT),
            record["offset"] + template["cell_at"],
        )
        cursor = put_bytes(out, cursor, data, cell, template["cell_size"] + 1)
    cursor = _put_umi(out, cursor, data, records, templates, sources, votes)
    cursor = _put_row(out, cursor, columns, row, BOTH, style.per_base_tags and not style.duplex)
    if style.duplex:
        for strand in range(BOTH):
            cursor = _put_row(out, cursor, columns, strand, strand, style.per_base_tags)
    put_int32(out, start, cursor - start - 4)
    return cursor
