"""Genotype columns as bits: two for each person, for each ALT."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.formats.genome.alleles import ALLELE_FIELDS
from bcaller.formats.vcf.reader import VcfRecords
from bcaller.native.jit import Array, inline, kernel, unsigned
from bcaller.prior.schema import row_bytes

_TAB, _BAR, _SLASH, _DOT, _ZERO = b"\t|/.0"
_MISSING = -1


class Phased(NamedTuple):
    """Part of a panel. A haploid call fills both of its person's bits."""

    records: Array  # of `phased_dtype`
    diploid: Array  # for each person, whether any call had two alleles
    phasing: Array  # calls with an ALT, by [homozygous, heterozygous] and [unphased, phased]


def phased_dtype(people: int) -> np.dtype[np.void]:
    return np.dtype([*ALLELE_FIELDS, ("bits", np.uint8, (row_bytes(2 * people),))], align=True)


def with_bits(alleles: Array, bits: Array, people: int) -> Array:
    records = np.zeros(len(alleles), phased_dtype(people))
    for name, _ in ALLELE_FIELDS:
        records[name] = alleles[name]
    records["bits"] = bits
    return records


def read_phased(
    path: Path, records: VcfRecords, sizes: Array, people: int, alleles: Array, alts: Array
) -> Phased:
    """The bits of `alleles`, which came from these rows among the records' ALTs."""
    record = np.repeat(np.arange(len(sizes)), sizes)[alts]
    wanted = records.formats.fields(":", 2)[0].equals("GT")
    wanted &= np.bincount(record, minlength=len(sizes)) > 0
    samples = records.samples.only(wanted)
    bits = np.zeros((sizes.sum(), row_bytes(2 * people)), np.uint8)
    diploid, phasing = np.zeros(people, np.bool_), np.zeros((2, 2), np.int64)
    columns = _pack(samples.data, samples.starts, samples.ends, sizes, bits, diploid, phasing)
    if (wrong := wanted & (columns != people)).any():
        raise InputError(
            path,
            f"has a record at {records.contig}:{records.positions[wrong.argmax()] + 1} "
            f"without a genotype for each of its {people} samples",
            "repair or remake it",
        )
    kept = wanted[record]
    return Phased(with_bits(alleles[kept], bits[alts[kept]], people), diploid, phasing)


@inline
def _allele(data: Array, cursor: int, end: int) -> tuple[int, int]:
    first, allele = cursor, 0
    while cursor < end and _ZERO <= data[unsigned(cursor)] < _ZERO + 10:
        allele = allele * 10 + data[unsigned(cursor)] - _ZERO
        cursor += 1
    if cursor > first:
        return cursor, allele
    return cursor + (cursor < end and data[unsigned(cursor)] == _DOT), _MISSING


@inline
def _is_mark(data: Array, cursor: int, end: int) -> bool:
    return cursor < end and (data[unsigned(cursor)] == _BAR or data[unsigned(cursor)] == _SLASH)


@kernel
def _pack(
    data: Array,
    starts: Array,
    ends: Array,
    sizes: Array,
    bits: Array,
    diploid: Array,
    phasing: Array,
) -> Array:
    """Fill in the last three arguments. Returns each record's number of sample columns."""
    columns = np.zeros(len(sizes), np.int64)
    calls = np.zeros(2 * len(diploid), np.int64)
    first_alt = 0
    for row in range(len(sizes)):
        cursor, end, person = starts[row], ends[row], 0
        while cursor < end and person < len(diploid):
            cursor += _is_mark(data, cursor, end)  # VCF 4.4 allows a leading one
            cursor, first = _allele(data, cursor, end)
            second, phased = first, True
            if _is_mark(data, cursor, end):
                phased = data[unsigned(cursor)] == _BAR
                cursor, second = _allele(data, cursor + 1, end)
                phased &= not _is_mark(data, cursor, end)
                diploid[person] |= first != _MISSING or second != _MISSING
            if first + second > 0 and min(first, second) != _MISSING:
                phasing[int(first != second), int(phased)] += 1
            calls[2 * person], calls[2 * person + 1] = first, second
            while cursor < end and data[unsigned(cursor)] != _TAB:
                cursor += 1
            cursor, person = cursor + 1, person + 1
        columns[row] = person + (cursor < end)
        for alt in range(1, sizes[row] + 1):
            copies, called = 0, 0
            for slot in range(2 * person):
                copies += calls[slot] == alt
                called += calls[slot] != _MISSING
            also = _MISSING if 2 * copies > called else alt
            for slot in range(2 * person):
                if calls[slot] == alt or calls[slot] == also:
                    bits[first_alt + alt - 1, slot >> 3] |= 1 << (slot & 7)
        first_alt += sizes[row]
    return columns
