"""What the haplotype step makes: a row for each allele, and each locus's fragments in classes.

A locus is a set of alleles that are evaluated together, as up to 64 haplotypes. Haplotype 0 is
the reference. A class is the fragments with equal traits and an equal cost on every haplotype.
"""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import ALLELE_FIELDS
from bcaller.native.jit import Array, Record, inline, signed, unsigned

MAX_HAPLOTYPES = 64
SHALLOW = 12  # up to this depth one read can decide a genotype, so nothing is approximated
LINK_DISTANCE = 384  # the furthest apart that two loci are phased with each other
UNKNOWN_MAPPING_QUALITY = 255

# Bits of `flags`. An allele with none of the first three is there only as a mismatch.
CANDIDATE, KNOWN, REQUESTED = 1, 2, 4
REALIGNED = 8
MARKER = 16  # tells its locus's two likeliest haplotypes apart; `link` phases it
IMPUTED = 32  # set by `call`: its prior is from the haplotypes that the sample copies
MIGRATED = 64  # from version 1, so its locus has likelihoods of pairs and no classes
ASSEMBLED = 128  # its locus's haplotypes were built from the reads
GENOTYPED = CANDIDATE | KNOWN | REQUESTED

ROW = np.dtype(
    [
        *ALLELE_FIELDS,
        ("flags", np.uint8),
        ("haplotypes", np.int8),  # how many its locus has
        ("locus", np.int64),  # the key of the locus's first allele
        ("carriers", np.uint64),  # bit h: haplotype h has this allele
        ("leaders", np.uint64),  # bit h: the locus's reads need haplotype h
        ("classes", np.int32),  # how many its locus has
        ("first_class", np.int32),
        ("first_cost", np.int32),  # or, if MIGRATED, its first pair
        ("first_vote", np.int32),  # a marker's, until it is linked
        ("votes", np.int32),
        ("misfits", np.int32),  # the locus's fragments that its likeliest pair does not explain
        ("depth", np.int32),  # fragments over the allele
        ("aligned_depth", np.int32),  # the same, and those with the allele, before realignment
        ("aligned_count", np.int32),
        ("ref_counts", np.int32, 4),  # by kind
        ("alt_counts", np.int32, 4),
        ("ref_on_forward", np.int32),  # fragments read on both strands are shared between them
        ("alt_on_forward", np.int32),
        ("rate", np.float32),  # of heterozygotes for such an allele in people, by its repeat alone
        ("link", np.int16),  # Phred odds that it is in cis with the marker before it
        ("repeat_length", np.int16),  # of the tandem repeat that an indel changes, in bases
        ("span", np.int16),  # the bases over which a locus of unlike lengths took its reads
        ("read_length", np.int16),  # their mean; 0 unless a longer haplotype gives more of them
        ("repeat_unit", np.uint8),
        ("is_unspanned", np.bool_),  # it lengthens a repeat that no read with it crosses
        ("stutter_cost", np.uint8),  # of a read showing an indel by error
        ("alt_quality", np.uint8),  # means over the fragments with the allele
        ("alt_mapping_quality", np.uint8),
        ("mapping_quality", np.uint8),  # the root mean square over all fragments
        ("artefact", np.uint8),  # the likeliest; only MIGRATED rows come with it
    ],
    align=True,
)

CLASS = np.dtype([("count", np.int32), ("traits", np.uint32)])
# The parts of `traits`: a kind, a class of base quality, flags, and the read group's number.
KIND_BITS, QUALITY_SHIFT, QUALITY_BITS, GROUP_SHIFT = 3, 2, 7, 16
NEAR_END = 1 << 5  # of its read
NEAR_TIP = 1 << 6  # near an end of its molecule
DOUBTFUL = 1 << 7  # placed with little confidence, or far from its mate
MISFIT = 1 << 8  # has many mismatches that the locus does not explain
BOTH_STRANDS = 1 << 9
# It crosses that edge of the locus by a margin, as a molecule of any haplotype is as likely to.
CROSSES_START, CROSSES_END = 1 << 10, 1 << 11


class Loci(NamedTuple):
    rows: Array  # ROW, a locus after another
    classes: Array  # CLASS
    costs: Array  # uint8: each locus's [class, haplotype], in Phred, with 0 for the best


@inline
def carries(row: Record, haplotype: int) -> int:
    return signed(row["carriers"] >> unsigned(haplotype)) & 1


@inline
def total(counts: Array) -> int:
    """Over the four kinds."""
    return counts[0] + counts[1] + counts[2] + counts[3]


@inline
def locus_end(rows: Array, first: int) -> int:
    """The row after the last one of the locus that begins at `first`."""
    end = first + 1
    while end < len(rows) and rows[end]["locus"] == rows[first]["locus"]:
        end += 1
    return end


@inline
def locus_start(rows: Array, row: int) -> int:
    while rows[row]["key"] != rows[row]["locus"]:
        row -= 1
    return row


def find_keys(records: Array, keys: Array) -> Array:
    """Where each key is among records in any order, or -1."""
    own = np.ascontiguousarray(records["key"])
    order = np.argsort(own, kind="stable")
    if "flags" in (records.dtype.names or ()) and (np.diff(own[order]) == 0).any():
        # Normalizing can give a realigned locus an allele that also has a row of its own.
        order = np.lexsort((~records["flags"] & REALIGNED, own))
    places = np.append(order, -1)[np.searchsorted(own[order], keys)]
    return np.where(np.append(own, 0)[places] == keys, places, -1)
