"""One spelling for each change to the reference: trimmed, left-aligned, with no anchor base.

An allele replaces `deleted` bases at `position` with `inserted` others. Its `key` identifies it
within a contig, and sorting by key gives VCF order.
"""

from typing import Any

import numpy as np

from bcaller.formats.genome.reference import BASES, N, Reference, encode
from bcaller.formats.tables.text import Text, concat
from bcaller.native.jit import Array, helper, inline, kernel, signed

MAX_DELETED, MAX_INSERTED = 1000, 384  # the latter holds an Alu
SHORT_LENGTH = 64  # of either side of nearly every allele; two words hold its bases
SHORT_SHIFT, MAX_SHIFT = 128, 512  # how far a short indel, and any, is followed through a repeat
MORE_WORDS = (MAX_INSERTED - SHORT_LENGTH) // 32

ALLELE_FIELDS = [
    ("key", np.int64),
    ("low_bases", np.uint64),  # inserted bases 0-31, two bits each
    ("high_bases", np.uint64),  # and 32-63
    ("more_bases", (np.uint64, MORE_WORDS)),  # and the rest
    ("position", np.int32),
    ("deleted", np.int16),
    ("inserted", np.int16),
]
ALLELE = np.dtype(ALLELE_FIELDS, align=True)
Allele = Any  # a record of any dtype that has ALLELE_FIELDS

# What `normalize` makes of a REF and ALT.
USABLE, SYMBOLIC, TOO_LONG, WRONG_REF, AT_N = range(5)

_SUBSTITUTION = 1 << 31
_HASH_BITS = 30
_LETTERS = np.frombuffer(BASES.encode(), np.uint8)
_CODES = encode(bytes(range(256)))


@inline
def is_snp(allele: Allele) -> bool:
    return allele["deleted"] == 1 and allele["inserted"] == 1


@inline
def is_indel(allele: Allele) -> bool:
    """A pure insertion or deletion, which VCF writes with the base before it."""
    return allele["deleted"] == 0 or allele["inserted"] == 0


@inline
def allele_end(allele: Allele) -> int:
    return allele["position"] + allele["deleted"]


@inline
def is_long(allele: Allele) -> bool:
    """Of one allele, or of an array of them."""
    return (allele["deleted"] > SHORT_LENGTH) | (allele["inserted"] > SHORT_LENGTH)


@inline
def _most_shift(size: int) -> int:
    return SHORT_SHIFT if size <= SHORT_LENGTH else MAX_SHIFT


@inline
def inserted_base(allele: Allele, index: int) -> int:
    word = allele["low_bases"] if index < 32 else allele["high_bases"]
    if index >= SHORT_LENGTH:
        word = allele["more_bases"][(index - SHORT_LENGTH) // 32]
    return int(np.int64(word >> np.uint64(index % 32 * 2))) & 3


@inline
def snp_key(position: int, base: int) -> int:
    return position << 32 | _SUBSTITUTION | base


@inline
def snp_base(key: int) -> int:
    return key & 3


@inline
def key_position(key: Any) -> Any:
    """Of one key, or of an array of them."""
    return key >> 32


@inline
def key_site(key: Any) -> Any:
    """Equal for the indels at one position, and for the substitutions there."""
    return key >> 31


def first_key(position: int) -> int:
    """No allele at that position has a lower one."""
    return position << 32


@inline
def _clear_bases(allele: Allele) -> None:
    allele["low_bases"], allele["high_bases"] = 0, 0
    for word in range(MORE_WORDS):
        allele["more_bases"][word] = 0


@inline
def _add_base(allele: Allele, index: int, base: int) -> None:
    bits = np.uint64(base) << np.uint64(index % 32 * 2)
    if index < 32:
        allele["low_bases"] |= bits
    elif index < SHORT_LENGTH:
        allele["high_bases"] |= bits
    else:
        allele["more_bases"][(index - SHORT_LENGTH) // 32] |= bits


@inline
def set_snp(allele: Allele, position: int, base: int) -> None:
    _clear_bases(allele)
    allele["key"], allele["position"] = snp_key(position, base), position
    allele["low_bases"] = base
    allele["deleted"], allele["inserted"] = 1, 1


@inline
def copy_allele(target: Allele, source: Allele) -> None:
    target["key"], target["position"] = source["key"], source["position"]
    target["low_bases"], target["high_bases"] = source["low_bases"], source["high_bases"]
    target["deleted"], target["inserted"] = source["deleted"], source["inserted"]
    for word in range(MORE_WORDS):
        target["more_bases"][word] = source["more_bases"][word]


@inline
def _mix(mixed: np.uint64, word: np.uint64) -> np.uint64:
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + word


@inline
def assign_key(allele: Allele) -> None:
    """Fill in `key` from the other fields. Two alleles at one position share it once in 10^9."""
    if is_snp(allele):
        allele["key"] = snp_key(signed(allele["position"]), inserted_base(allele, 0))
        return
    mixed = np.uint64(allele["deleted"] * 256 + allele["inserted"])
    mixed = _mix(_mix(mixed, allele["low_bases"]), allele["high_bases"])
    for word in range(MORE_WORDS * (allele["inserted"] > SHORT_LENGTH)):
        mixed = _mix(mixed, allele["more_bases"][word])
    code = np.int64(_mix(mixed, np.uint64(0)) >> np.uint64(64 - _HASH_BITS)) | 1 << _HASH_BITS
    allele["key"] = (
        np.int64(allele["position"]) << 32 | code | (not is_indel(allele)) * _SUBSTITUTION
    )


@helper
def set_allele(
    allele: Allele, bases: Array, origin: int, position: int, deleted: int, inserted: Array
) -> bool:
    """Fill `allele`, shifting a pure indel left through `bases`, which start at `origin`.

    It must be within MAX_DELETED and MAX_INSERTED. Returns False if it would insert an N.
    """
    length, shift = len(inserted), 0
    if deleted == 0 or length == 0:
        before = position - origin - 1
        most = min(_most_shift(deleted + length), before + 1)
        while shift < most and bases[before - shift] != N:
            from_end = length - 1 - shift
            last = inserted[from_end] if from_end >= 0 else bases[before + deleted + from_end + 1]
            if last != bases[before - shift]:
                break
            shift += 1
    _clear_bases(allele)
    for index in range(length):
        base = (
            inserted[index - shift] if index >= shift else bases[position - origin - shift + index]
        )
        if base == N:
            return False
        _add_base(allele, index, base)
    allele["position"], allele["deleted"], allele["inserted"] = position - shift, deleted, length
    assign_key(allele)
    return True


@helper
def repeat_end(allele: Allele, bases: Array, origin: int) -> int:
    """The end of the stretch in which the allele could be written anywhere."""
    end, length = allele_end(allele), allele["inserted"]
    shift, most = 0, _most_shift(allele["deleted"] + length)
    while is_indel(allele) and shift < most and end + shift - origin < len(bases):
        if shift < length:
            first = inserted_base(allele, shift)
        else:
            first = bases[allele["position"] + shift - length - origin]
        if first == N or first != bases[end + shift - origin]:
            break
        shift += 1
    return end + shift


def normalize(
    reference: Reference, contig: int, positions: Array, refs: Text, alts: Text
) -> tuple[Array, Array]:
    """Alleles from VCF spellings (0-based POS, one ALT each), and each one's status.

    Only rows whose status is USABLE are filled in. They are in the order given, not sorted.
    """
    alleles = np.zeros(len(positions), ALLELE)
    status = np.full(len(positions), WRONG_REF, np.uint8)
    positions = np.ascontiguousarray(positions, np.int64)
    inside = (positions >= 0) & (positions + refs.lengths <= reference.lengths[contig])
    if inside.any():
        origin = int(positions[inside].min()) - MAX_SHIFT - 1
        bases = reference.fetch(contig, origin, int((positions + refs.lengths)[inside].max()))
        sides = [(side.data, side.starts, side.ends) for side in (refs.only(inside), alts)]
        _normalize(alleles, status, positions, sides[0], sides[1], bases, origin)
    return alleles, status


@kernel
def _normalize(
    alleles: Array,
    status: Array,
    positions: Array,
    refs: tuple[Array, Array, Array],
    alts: tuple[Array, Array, Array],
    bases: Array,
    origin: int,
) -> None:
    inserted = np.empty(MAX_INSERTED, np.uint8)
    for row in range(len(positions)):
        ref, alt = refs[0][refs[1][row] : refs[2][row]], alts[0][alts[1][row] : alts[2][row]]
        if len(ref):
            status[row] = _normalize_one(
                alleles[row], bases, origin, positions[row], ref, alt, inserted
            )


@helper
def _normalize_one(
    allele: Allele,
    bases: Array,
    origin: int,
    position: int,
    ref: Array,
    alt: Array,
    inserted: Array,
) -> int:
    for letter in alt:
        if _CODES[letter] == N:
            return SYMBOLIC
    at_n = False
    for index in range(len(ref)):
        base, written = bases[position - origin + index], _CODES[ref[index]]
        at_n |= base == N
        if base != written and base != N and written != N:
            return WRONG_REF
    if at_n:
        return AT_N
    first, ref_end, alt_end = 0, len(ref), len(alt)
    while (
        ref_end and alt_end and bases[position - origin + ref_end - 1] == _CODES[alt[alt_end - 1]]
    ):
        ref_end, alt_end = ref_end - 1, alt_end - 1
    while first < min(ref_end, alt_end) and bases[position - origin + first] == _CODES[alt[first]]:
        first += 1
    if len(alt) == 0 or max(ref_end, alt_end) == first:  # no change at all
        return SYMBOLIC
    if ref_end - first > MAX_DELETED or alt_end - first > MAX_INSERTED:
        return TOO_LONG
    for index in range(first, alt_end):
        inserted[index - first] = _CODES[alt[index]]
    set_allele(
        allele, bases, origin, position + first, ref_end - first, inserted[: alt_end - first]
    )
    return USABLE


def words_of(alleles: Array) -> Array:
    """[allele, word]: all the inserted bases."""
    return np.column_stack([alleles["low_bases"], alleles["high_bases"], alleles["more_bases"]])


def plain(records: Array) -> Array:
    """The ALLELE part of records that have more fields."""
    alleles = np.empty(len(records), ALLELE)
    for name, _ in ALLELE_FIELDS:
        alleles[name] = records[name]
    return alleles


def vcf_positions(alleles: Array) -> Array:
    """Each allele's POS, 0-based: an indel's is the base before it, or 0 at a contig's start."""
    anchored = (alleles["deleted"] == 0) | (alleles["inserted"] == 0)
    return np.maximum(alleles["position"].astype(np.int64) - anchored, 0)


def spell(
    reference: Reference, contig: int, alleles: Array, ref_ends: Array | None = None
) -> tuple[Text, Text]:
    """Each allele's REF and ALT. `ref_ends` lengthens both, so that alleles can share one REF.

    A reference letter other than A, C, G or T is written as N.
    """
    starts = vcf_positions(alleles)
    ends = np.maximum(alleles["position"].astype(np.int64) + alleles["deleted"], starts + 1)
    ends += (alleles["position"] == 0) & (alleles["inserted"] == 0)  # anchored on the right
    ends = ends if ref_ends is None else np.maximum(ends, ref_ends)
    origin = int(starts.min()) if len(alleles) else 0
    bases = reference.fetch(contig, origin, int(ends.max(initial=origin)))
    codes = concat(Text(bases, starts - origin, ends - origin))
    refs = Text(_LETTERS[codes.data], codes.starts, codes.ends)
    lengths = refs.lengths + alleles["inserted"] - alleles["deleted"]
    alts = Text.packed(np.empty(lengths.sum(), np.uint8), lengths)
    _spell_alts(alts.data, plain(alleles), bases, origin, starts - origin, ends - origin)
    return refs, alts


@kernel
def _spell_alts(
    out: Array, alleles: Array, bases: Array, origin: int, starts: Array, ends: Array
) -> None:
    cursor = 0
    for row in range(len(alleles)):
        allele = alleles[row]
        for index in range(starts[row], allele["position"] - origin):
            out[cursor] = _LETTERS[bases[index]]
            cursor += 1
        for index in range(allele["inserted"]):
            out[cursor] = _LETTERS[inserted_base(allele, index)]
            cursor += 1
        for index in range(allele_end(allele) - origin, ends[row]):
            out[cursor] = _LETTERS[bases[index]]
            cursor += 1
