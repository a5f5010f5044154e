"""Alleles as their locus's classes of fragments show them, in the strata that tallies have."""

import numpy as np

from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import is_snp
from bcaller.haplotypes import rows as traits
from bcaller.haplotypes.classes import Classes, bit, least_cost
from bcaller.haplotypes.frames import LONG_SHIFT, shift_of
from bcaller.haplotypes.rows import ASSEMBLED, REALIGNED, locus_end, locus_start, total
from bcaller.models.fraction.alleles import unobserved
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed, unsigned
from bcaller.pileup import tallies as strata
from bcaller.pileup.error_model import MIN_VOTE
from bcaller.pileup.tallies import BOTH_MATES, CELLS, QUALITY_CLASS, STRATA
from bcaller.pileup.votes import NEAR

# A fragment votes if it prefers one side by this much. For an indel it takes nearly a gap's cost,
# so that one wrong base at a read's end is not taken for it.
_LEAST_MARGIN, _MOST_MARGIN = 2 * MIN_VOTE, 20
_COST_OVER_QUALITY = 5  # a wrong base is one of three
_GOOD_CLASS = 2
_SPANNING_ROOM, _JUNCTION_MARGINS = 60, 6
_PRIOR_FRAGMENTS = 2  # an allele's fragments are taken to cross as the others do, by this weight


def from_classes(evidence: Evidence, chosen: Array, bases: Array) -> Array:
    """OBSERVED for these rows. `bases` is the reference before, at and after each."""
    observed = unobserved(evidence.rows[chosen], bases)
    _count(observed, chosen, evidence.rows, evidence.classes, evidence.costs)
    return observed


@kernel
def needs_classes(rows: Array) -> Array:
    """Which alleles tallies count wrongly: those of realigned loci, but for a SNP on its own."""
    needed = np.zeros(len(rows), np.bool_)
    for index, row in enumerate(rows):
        if row["flags"] & REALIGNED:
            is_beside_indel = _indels_beside(rows, index) & row["leaders"] != 0
            is_beside_indel |= row["flags"] & ASSEMBLED != 0 and row["carriers"] == 0
            needed[index] = not is_snp(row) or is_beside_indel or _is_linked(rows, index)
    return needed


@helper
def _is_linked(rows: Array, index: int) -> bool:
    """Whether another allele is on just the same leading haplotypes."""
    start, leaders = locus_start(rows, index), rows[index]["leaders"]
    own, alike = rows[index]["carriers"] & leaders, 0
    for other in range(start, locus_end(rows, start)):
        alike += rows[other]["carriers"] & leaders == own
    return own != 0 and alike > 1


@inline
def _reach(row: Record) -> int:
    return row["position"] + max(row["repeat_length"], row["deleted"]) + NEAR


@helper
def _indels_beside(rows: Array, index: int) -> int:
    """The haplotypes with another indel near this allele."""
    start, haplotypes, row = locus_start(rows, index), unsigned(0), rows[index]
    for number in range(start, locus_end(rows, start)):
        other = rows[number]
        is_near = other["position"] < _reach(row) and row["position"] < _reach(other)
        if number != index and is_near and not is_snp(other):
            haplotypes |= other["carriers"]
    return haplotypes


@inline
def _cell(row: Record, own_traits: int, margin: int) -> int:
    quality = own_traits >> traits.QUALITY_SHIFT & traits.QUALITY_BITS
    if is_snp(row):  # the trait is of one base of the locus, and the margin tells of this one
        own = max(QUALITY_CLASS[max(margin - _COST_OVER_QUALITY, 0)], 0)
        quality = own if own < _GOOD_CLASS else max(quality, _GOOD_CLASS)
    return min(quality, BOTH_MATES) * 4 + (own_traits & traits.KIND_BITS)


@inline
def _add(counts: Array, cell: int, own_traits: int, count: int) -> None:
    counts[cell] += count
    counts[strata.AT_END] += count * (own_traits & traits.NEAR_END != 0)
    counts[strata.NEAR_TIP] += count * (own_traits & traits.NEAR_TIP != 0)
    counts[strata.DOUBTFUL] += count * (own_traits & (traits.DOUBTFUL | traits.MISFIT) != 0)


@helper
def _sides(rows: Array, index: int) -> tuple[int, int]:
    """The haplotypes that stand for having an allele, and for lacking it.

    Alleles that always go together are told from the other leaders as one. Any other allele is told
    from each of those with just that allele added, so that only fragments over it vote.
    """
    row, start = rows[index], locus_start(rows, index)
    end, with_it = locus_end(rows, start), row["carriers"] & row["leaders"]
    without = (row["leaders"] | bit(0)) & ~row["carriers"]
    if _is_linked(rows, index):
        return with_it, without
    for leader in range(row["haplotypes"]):
        alike = row["carriers"] if without & bit(leader) else unsigned(0)
        for other in range(start, end):
            if other != index:
                theirs = rows[other]["carriers"]
                alike &= theirs if theirs & bit(leader) else ~theirs
        with_it |= alike
    return with_it, without


@inline
def _only_junction_shows(row: Record) -> bool:
    """A tandem duplication so long that few reads span its unit, to show that they lack it."""
    homology = row["repeat_length"] - row["deleted"]
    return row["inserted"] >= homology // 2 and 0 < row["read_length"] < homology + _SPANNING_ROOM


@helper
def _vote(out: Record, row: Record, classes: Classes, sides: tuple[int, int], gapped: int) -> float:
    """Fill in `alt_counts`, and `depths` with the other fragments alone.

    Returns how many of those there would be for each, were both sides as easy to read.
    """
    with_it, without = sides
    needed = min(max(row["stutter_cost"] - _LEAST_MARGIN, _LEAST_MARGIN), _MOST_MARGIN)
    alts = others = alt_crossings = other_crossings = 0
    by_junction = _only_junction_shows(row)
    for index in range(len(classes.table)):
        count, own = signed(classes.table[index]["count"]), signed(classes.table[index]["traits"])
        margin = least_cost(classes, index, without) - least_cost(classes, index, with_it)
        if -_LEAST_MARGIN < margin < (_LEAST_MARGIN if own & traits.DOUBTFUL else needed):
            if not by_junction:
                continue
            margin = 0
        crossings = count * ((own & traits.CROSSES_START != 0) + (own & traits.CROSSES_END != 0))
        _add(
            out["alt_counts"] if margin > 0 else out["depths"],
            _cell(row, own, abs(margin)),
            own,
            count,
        )
        if margin > 0:
            alts += count
            alt_crossings += crossings
            continue
        others += count
        other_crossings += crossings
        if least_cost(classes, index, without & gapped) < least_cost(
            classes, index, without & ~gapped
        ):
            out["depths"][strata.NEAR_INDEL] += count
    out["alt_count"], out["fragments"] = alts, alts + others
    if by_junction:  # the others are all the reads around, of which so many lie at one place
        at_junction = (alts + others) * (row["read_length"] - _JUNCTION_MARGINS) - alts * row[
            "inserted"
        ]
        return max(at_junction / (row["read_length"] + row["span"]) - alts, 0) / max(others, 1)
    if not other_crossings:
        return 1.0
    usual = other_crossings / others
    return usual * (alts + _PRIOR_FRAGMENTS) / (alt_crossings + _PRIOR_FRAGMENTS * usual)


@helper
def _changes_length(rows: Array, index: int) -> bool:
    """Whether an allele, or a leading haplotype with it, is much longer or shorter."""
    start, own = locus_start(rows, index), rows[index]["carriers"] & rows[index]["leaders"]
    is_long = abs(shift_of(rows[index])) >= LONG_SHIFT
    for other in range(start, locus_end(rows, start)):
        is_long |= rows[other]["carriers"] & own != 0 and abs(shift_of(rows[other])) >= LONG_SHIFT
    return is_long


@kernel
def _count(observed: Array, chosen: Array, rows: Array, table: Array, costs: Array) -> None:
    for place, index in enumerate(chosen):
        row, out = rows[index], observed[place]
        own = table[row["first_class"] :][: row["classes"]]
        classes = Classes(own, costs[row["first_cost"] :], signed(row["haplotypes"]))
        exposure = _vote(out, row, classes, _sides(rows, index), _indels_beside(rows, index))
        exposure = exposure if _changes_length(rows, index) else 1.0
        owed = 0.5  # what rounding the cells has left over
        for stratum in range(STRATA):
            owed = owed * (stratum < CELLS) + out["depths"][stratum] * exposure
            out["depths"][stratum] = int(owed) + out["alt_counts"][stratum]
            owed -= int(owed)
            out["depth"] += out["depths"][stratum] * (stratum < CELLS)
        out["ref_count"] = min(total(row["ref_counts"]), out["fragments"] - out["alt_count"])
        for side, counts in enumerate((row["ref_counts"], row["alt_counts"])):
            forward = row["alt_on_forward"] if side else row["ref_on_forward"]
            out["forward_shares"][side] = forward / max(total(counts), 1)
