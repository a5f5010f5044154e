"""What decides a template's molecule: its ends, library, cell and UMI, or else its MI tag."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema
from bcaller.consensus.pairs import is_mapped, name_of
from bcaller.formats.bam import records as bam
from bcaller.formats.tables.hashing import hash_bytes, mix
from bcaller.native.jit import Array, Record, helper, inline, kernel
from bcaller.native.memory import load_uint8

MAX_UMI_PART = 31  # bases before the first dash, and after it: each part fits one word
MAX_LABEL = 150  # bytes of an MI tag, which must fit in a read name
TOP, BOTTOM, SINGLE_END = range(3)
READ_GROUP, CELL, MOLECULE = (bam.tag_code(name) for name in ("RG", "CB", "MI"))

_SLASH, _STRAND_A, _STRAND_B = b"/AB"
_UNKNOWN, _DASH, _MARK, _OTHER = range(4, 8)
_LETTERS = np.full(256, _OTHER, np.int64)
# bcl-convert joins two UMIs with + and marks a reverse-complemented one with r.
_LETTERS[list(b"ACGTacgtNn-+r")] = [*range(4), *range(4), *[_UNKNOWN] * 2, *[_DASH] * 2, _MARK]

# Text is given as (offset from the start of the first record, size).
TEMPLATE = np.dtype(
    [
        ("first", np.int32),
        ("second", np.int32),
        ("locus", np.int64),  # templates with one locus are complete at the same time
        ("group", np.int64),  # a hash of all that must be equal for UMIs to be compared
        ("left", np.int64),  # the UMI's two parts, two bits a base
        ("right", np.int64),
        ("molecule", np.int64),
        ("umi_at", np.int32),
        ("umi_size", np.int32),
        ("label_at", np.int32),  # the input's MI, without its strand
        ("label_size", np.int32),
        ("cell_at", np.int32),
        ("cell_size", np.int32),
        ("left_size", np.int8),
        ("right_size", np.int8),
        ("strand", np.int8),
        ("fate", np.int8),
    ],
    align=True,
)


class Reading(NamedTuple):
    """How to tell molecules apart."""

    labelled: bool  # by MI
    duplex: bool
    umi_tag: int
    umi_separator: int  # 0: the UMI is in the tag
    min_mapping_quality: int
    read_groups: Array  # sorted hashes of their ids; empty if they make no difference
    libraries: Array  # of each, then of reads in none of them; -1 for another sample


@helper
def label_of(data: Array, record: Record) -> tuple[int, int, int]:
    """Where the molecule's name starts and ends in the MI tag, and its strand or else -1."""
    start, end = bam.find_string(data, record, MOLECULE)
    if end - start > 2 and data[end - 2] == _SLASH and _STRAND_A <= data[end - 1] <= _STRAND_B:
        return start, end - 2, load_uint8(data, end - 1) - _STRAND_A
    return start, end, -1


@kernel
def labels(data: Array, records: Array) -> tuple[Array, Array]:
    """A positive hash of each record's molecule, or 0; and whether its MI names a strand."""
    hashes, stranded = np.zeros(len(records), np.int64), np.zeros(len(records), np.bool_)
    for index, record in enumerate(records):
        start, end, strand = label_of(data, record)
        if start < end:
            hashes[index], stranded[index] = (
                (hash_bytes(data, start, end) & 2**62 - 1) + 1,
                strand >= 0,
            )
    return hashes, stranded


@inline
def _find_umi(data: Array, record: Record, reading: Reading) -> tuple[int, int]:
    if not reading.umi_separator:
        return bam.find_string(data, record, reading.umi_tag)
    start, end = name_of(data, record)
    for at in range(end - 1, start - 1, -1):
        if load_uint8(data, at) == reading.umi_separator:
            return at + 1, end
    return 0, 0


@helper
def _parse_umi(data: Array, start: int, end: int, template: Record, duplex: bool) -> int:
    left = right = left_size = right_size = dashes = unknown = 0
    for at in range(start, end):
        code = _LETTERS[data[at]]
        if code == _OTHER:
            return schema.NO_UMI
        dashes, unknown = dashes + (code == _DASH), unknown + (code == _UNKNOWN)
        if code <= _UNKNOWN and dashes:
            right, right_size = right << 2 | code & 3, right_size + 1
        elif code <= _UNKNOWN:
            left, left_size = left << 2 | code & 3, left_size + 1
    if not 0 < max(left_size, right_size) <= MAX_UMI_PART:
        return schema.NO_UMI
    if template["strand"] == BOTTOM:
        left, left_size, right, right_size = right, right_size, left, left_size
    template["left"], template["left_size"] = left, left_size
    template["right"], template["right_size"] = right, right_size
    if duplex and dashes != 1:
        return schema.UMI_NOT_PAIRED
    return schema.UMI_HAS_N if unknown else schema.USED


@inline
def _library(data: Array, record: Record, reading: Reading) -> int:
    if len(reading.read_groups):
        start, end = bam.find_string(data, record, READ_GROUP)
        key = hash_bytes(data, start, end)
        at = np.searchsorted(reading.read_groups, key)
        if at < len(reading.read_groups) and reading.read_groups[at] == key:
            return reading.libraries[at]
    return reading.libraries[-1]


@inline
def _objection(data: Array, record: Record, reading: Reading) -> int:
    if record["flag"] & bam.FAILED_QC:
        return schema.FAILED_QC
    quality = load_uint8(data, record["offset"] + bam.MAPPING_QUALITY_AT)
    low = quality < reading.min_mapping_quality and is_mapped(data, record)
    return schema.LOW_MAPPING_QUALITY if low else schema.USED


@helper
def _describe(data: Array, records: Array, pair: Record, template: Record, reading: Reading) -> int:
    record = records[pair["first"]]
    library = _library(data, record, reading)
    if library < 0:
        return schema.OTHER_SAMPLE
    umi, umi_end = _find_umi(data, record, reading)
    cell, cell_end = bam.find_string(data, record, CELL)
    template["umi_at"], template["umi_size"] = max(umi - record["offset"], 0), umi_end - umi
    template["cell_at"], template["cell_size"] = max(cell - record["offset"], 0), cell_end - cell
    if reading.labelled:
        start, end, strand = label_of(data, record)
        template["label_at"], template["label_size"] = start - record["offset"], end - start
        template["strand"] = max(strand, TOP) if pair["second"] >= 0 else SINGLE_END
        template["group"] = hash_bytes(data, start, end)
        readable = 0 < end - start <= MAX_LABEL and (strand >= 0) == reading.duplex
        return schema.USED if readable else schema.NO_UMI
    fate = _objection(data, record, reading)
    if pair["second"] < 0:
        template["strand"] = SINGLE_END
    else:
        template["strand"] = BOTTOM if reading.duplex and pair["second_is_lower"] else TOP
        fate = fate or _objection(data, records[pair["second"]], reading)
    fate = fate or _parse_umi(data, umi, umi_end, template, reading.duplex)
    kind = 2 if pair["second"] < 0 else int(pair["second_is_lower"] and not reading.duplex)
    shape = ((library * 4 + kind) * 64 + template["left_size"]) * 64 + template["right_size"]
    state = mix(hash_bytes(data, cell, cell_end), shape)
    template["group"] = mix(mix(state, pair["lower"]), pair["upper"])
    return fate


@kernel
def describe(data: Array, records: Array, pairs: Array, reading: Reading) -> Array:
    """A template for each pair, filled in but for its locus and molecule."""
    templates = np.zeros(len(pairs), TEMPLATE)
    for index, pair in enumerate(pairs):
        template = templates[index]
        template["first"], template["second"] = pair["first"], pair["second"]
        template["fate"] = _describe(data, records, pair, template, reading)
    return templates
