"""Decide every record of one contig."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcaller.errors import InputError
from bcaller.evaluate.callset import Calls
from bcaller.evaluate.edits import INDEL_TAGS, MAX_SHIFT, to_edits
from bcaller.evaluate.search import best_matching, search_order
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions, Span
from bcaller.native.jit import Array

# The values of GA4GH's BD, BK and BLT fields.
DECISIONS = ("TP", "FP", "FN", "UNK", "N")
TP, FP, FN, UNKNOWN, FILTERED = range(5)
MATCHES = (".", "gm", "am", "lm")
NO_MATCH, GENOTYPE_MATCH, ALLELE_MATCH, LOCAL_MATCH = range(4)
ZYGOSITIES = ("het", "homalt", "hetalt")

NEAR = 30  # bases within which two wrong records are a local match, as in hap.py
_FETCH = 1 << 16

VERDICT = np.dtype(
    [
        ("qual", np.float64),  # for a truth record, the QUAL at which it is found
        ("tags", np.int16),
        ("decision", np.int8),
        ("match", np.int8),
        ("zygosity", np.int8),
        ("is_indel", np.bool_),
        ("reported", np.bool_),  # a variant, inside the regions asked for
    ],
    align=True,
)


@dataclass(frozen=True)
class Rules:
    confident: Regions | None = None  # where the truth is complete
    regions: Regions | None = None  # what to report
    count_filtered: bool = False


class Side(NamedTuple):
    calls: Calls
    verdicts: Array


class Comparison(NamedTuple):
    truth: Side
    query: Side
    bounded: int  # clusters too tangled for a full search


def compare(
    reference: Reference,
    contig: int,
    sides: tuple[Calls, Calls],
    paths: tuple[Path, Path],
    rules: Rules,
) -> Comparison:
    """`sides` and `paths` are the truth's, then the query's."""
    truth, query = sides
    positions = np.concatenate([side.records["position"] for side in sides])
    ends = positions + np.concatenate([side.text("ref").lengths for side in sides])

    def refuse(bad: Array, cause: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(
                paths[row >= len(truth.records)],
                f"REF at {reference.names[contig]}:{positions[row] + 1} {cause} {reference.path}",
                "use files from the same genome build",
            )

    refuse((positions < 0) | (ends > reference.lengths[contig]), "is off the contig in")
    refuse(ends == positions, "is empty, unlike")
    origin = max(int(positions.min()) - MAX_SHIFT - 1, 0)
    bases = _fetch(reference, Span(contig, origin, int(ends.max())))
    edits, inserted = to_edits(truth, query, bases, origin)

    is_variant = edits["tags"] != 0
    first, last = (edits[end].astype(np.int64) + origin for end in ("first_base", "last_base"))
    reported = is_variant.copy()
    if rules.regions is not None:
        reported &= rules.regions.contains(contig, first)
    known = _covered(rules.confident, Span(contig, 0, reference.lengths[contig]), first, last)
    refuse(edits["wrong_ref"] & reported & known, "differs from")

    passing = np.concatenate([side.records["passing"] for side in sides]) | rules.count_filtered
    quals = np.concatenate([side.records["qual"] for side in sides])
    counted = passing & is_variant
    groups, bounded = _match(edits, counted, inserted, bases)
    matched, is_query = groups >= 0, edits["is_query"]

    verdicts = np.zeros(len(edits), VERDICT)
    verdicts["decision"] = np.select(
        [~passing, ~known, matched, is_query], [FILTERED, UNKNOWN, TP, FP], FN
    )
    verdicts["match"] = GENOTYPE_MATCH
    unmatched = np.flatnonzero(~matched)
    verdicts["match"][unmatched] = _near_misses(edits[unmatched], counted[unmatched])
    verdicts["qual"] = np.where(is_query, quals, _found_at(groups, is_query, quals))
    one, other = edits["key"].T
    verdicts["zygosity"] = ((one != 0) & (other != 0)) * (1 + (one != other))
    verdicts["tags"], verdicts["is_indel"] = edits["tags"], edits["tags"] & INDEL_TAGS != 0
    verdicts["reported"] = reported
    of_truth, of_query = np.split(verdicts, [len(truth.records)])
    return Comparison(Side(truth, of_truth), Side(query, of_query), bounded)


def _fetch(reference: Reference, span: Span) -> Array:
    """In pieces, so that the copies which one fetch makes stay in the cache."""
    bases = np.empty(span.end - span.start, np.uint8)
    for start in range(span.start, span.end, _FETCH):
        piece = reference.fetch(span.contig, start, min(start + _FETCH, span.end))
        bases[start - span.start :][: len(piece)] = piece
    return bases


def _covered(regions: Regions | None, span: Span, first: Array, last: Array) -> Array:
    """Whether one interval holds all the bases from `first` to `last`."""
    if regions is None:
        return np.ones(len(first), np.bool_)
    _, starts, ends = regions.within(span).table().T
    return last < np.append(0, ends)[np.searchsorted(starts, first, "right")]


def _match(edits: Array, counted: Array, inserted: Array, bases: Array) -> tuple[Array, int]:
    """Each record's group of matching records, or -1; and the number of bounded clusters."""
    order = search_order(edits)
    order = order[counted[order]]
    matching = best_matching(edits.take(order), inserted, bases)
    groups = np.full(len(edits), -1)
    groups[order] = matching.groups
    # Records of one file that undo each other spell the reference, but nothing confirms them.
    is_query = edits["is_query"]
    for side in (is_query, ~is_query):
        present = np.zeros(len(edits) + 1, np.bool_)
        present[groups[side]] = True
        groups[~present[groups]] = -1
    # Left over may be records that fit no two haplotypes, or whose path was dropped.
    left = counted & (groups < 0)
    rows = [np.flatnonzero(left & side) for side in (~is_query, is_query)]
    keys = [np.sort(edits["key"][each], axis=1) for each in rows]
    pairs = pair_up(*(each[:, 0] * 3 + each[:, 1] for each in keys))
    numbers = groups.max() + 1 + np.arange(len(pairs[0]))
    groups[rows[0][pairs[0]]] = groups[rows[1][pairs[1]]] = numbers
    return groups, matching.bounded


def pair_up(keys: Array, other_keys: Array) -> tuple[Array, Array]:
    """The rows of as many one-to-one pairs of equal keys as there are."""
    order, other_order = (np.argsort(each, kind="stable") for each in (keys, other_keys))
    keys, other_keys = keys[order], other_keys[other_order]
    repeat = np.arange(len(keys)) - np.searchsorted(keys, keys)
    partner = np.searchsorted(other_keys, keys) + repeat
    paired = partner < np.searchsorted(other_keys, keys, "right")
    return order[paired], other_order[partner[paired]]


def _near_misses(edits: Array, counted: Array) -> Array:
    """How close each unmatched record comes to an unmatched one of the other file."""
    matches = np.full(len(edits), NO_MATCH)
    for side in (edits["is_query"], ~edits["is_query"]):
        own, other = edits[side], edits[~side & counted]
        starts, ends = np.sort(other["first_base"]), np.sort(other["last_base"])
        begun = np.searchsorted(starts, own["last_base"].astype(np.int64) + NEAR, "right")
        near = begun > np.searchsorted(ends, own["first_base"] - NEAR)
        shared = np.isin(own["key"], other["key"][other["key"] != 0]).any(axis=1)
        matches[side] = np.select([shared, near], [ALLELE_MATCH, LOCAL_MATCH], NO_MATCH)
    return matches


def _found_at(groups: Array, is_query: Array, quals: Array) -> Array:
    """For each matched record, the lowest QUAL among the calls that its match needs."""
    lowest = np.full(len(groups) + 1, np.inf)
    needed = is_query & (groups >= 0)
    with np.errstate(invalid="ignore"):  # a missing QUAL is meant to spread
        np.minimum.at(lowest, groups[needed], quals[needed])
    lowest[-1] = np.nan
    return lowest[groups]
