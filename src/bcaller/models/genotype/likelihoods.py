"""The likelihood of each genotype of a locus, from its classes of fragments."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.artefacts import ALL, ARTEFACTS, HYPOTHESES
from bcaller.evidence.schema import Evidence
from bcaller.formats.genome.alleles import is_snp
from bcaller.haplotypes.classes import (
    PHRED,
    Classes,
    add_leaders,
    bit,
    cost_on,
    cost_pairs,
    pair_count,
    pair_index,
)
from bcaller.haplotypes.rows import ASSEMBLED, MAX_HAPLOTYPES, MIGRATED, carries, locus_end
from bcaller.models.combinations import (
    first_genotype,
    genotype_count,
    genotype_index,
    listed_ploidy,
    next_genotype,
    sort_members,
)
from bcaller.models.genotype.artefacts import (
    BALANCES,
    STRAYING,
    Artefacts,
    balance_cost,
    dosage_balances,
    duplication_chance,
    either,
    find_artefacts,
)
from bcaller.models.genotype.clusters import clustered
from bcaller.models.genotype.constants import ArtefactRates
from bcaller.models.genotype.exposure import exposure_cost
from bcaller.models.genotype.shares import CURVE, SETS, TELLING, list_telling, share_curves
from bcaller.native.jit import Array, helper, inline, kernel, signed, unsigned
from bcaller.native.memory import set_bits
from bcaller.pileup.error_model import PROBABILITIES
from bcaller.pileup.repeats import SNP_RATE

# Columns of the costs, which are Phred-scaled and relative to the locus's best genotype.
PLAIN = 0  # independent errors
ROBUST = 1  # artefacts and unequal allele balance allowed for
MAX_GENOTYPES = pair_count(MAX_HAPLOTYPES)
_POLYPLOID_HAPLOTYPES = 8  # the most that are combined, if that leaves few enough genotypes
_MINOR_GAIN = 30  # Phred, over independent errors, from which a haploid's minor allele is reported
_STEADY_COST = 25  # an indel that reads show less often than this by error is no stutter
_UNCONFINED = np.isin(ARTEFACTS, [each.name for each in HYPOTHESES if each.fragments == ALL])

NOTE = np.dtype(
    [
        ("first_genotype", np.int64),  # of its locus
        ("doubt", np.float32),  # see `doubts`
        ("pair", np.int8, 2),  # in a diploid, its locus's likeliest haplotypes
        ("artefact", np.uint8),  # the likeliest, as an index into ARTEFACTS
        ("is_minor", np.bool_),  # in a haploid, shown by far more fragments than errors explain
        ("may_be_mixed", np.bool_),  # and neither stutter nor an artefact of some fragments
    ],
    align=True,
)


class Likelihoods(NamedTuple):
    rows: Array  # a polyploid's have only the haplotypes that are combined
    notes: Array  # NOTE, one a row
    costs: Array  # float32 [genotype, PLAIN or ROBUST], a locus after another


class Tendencies(NamedTuple):
    """A sample's, as in its profile."""

    artefacts: float
    duplicated_depth: float
    rates: ArtefactRates


class _Scratch(NamedTuple):
    costs: Array  # of each genotype
    members: Array  # of a genotype
    best: Array  # and of the likeliest
    class_costs: Array  # on the haplotypes that are kept
    explained: Array
    telling: Array
    curves: Array
    dosages: Array  # from `dosage_balances`


def genotype_likelihoods(
    evidence: Evidence, ploidies: Array, tendencies: Tendencies
) -> Likelihoods:
    """A locus has the ploidy of its first row."""
    most, rows = int(ploidies.max(initial=2)), evidence.rows
    classes = int(rows["classes"].max(initial=0))
    scratch = _Scratch(
        np.empty(MAX_GENOTYPES),
        np.empty(most, np.int64),
        np.empty(most, np.int64),
        np.empty(classes * _POLYPLOID_HAPLOTYPES, np.uint8),
        np.empty(classes, np.int64),
        np.empty(classes, TELLING),
        np.empty(SETS + 1, CURVE),
        dosage_balances(most),
    )
    rows, notes = rows.copy() if most > 2 else rows, np.zeros(len(rows), NOTE)
    stored = evidence.classes, evidence.costs, evidence.pairs
    return Likelihoods(rows, notes, _fill_in(rows, notes, stored, ploidies, tendencies, scratch))


@inline
def _haplotypes_combined(haplotypes: int, ploidy: int) -> int:
    if ploidy > 2:
        haplotypes = min(haplotypes, _POLYPLOID_HAPLOTYPES)
        while genotype_count(haplotypes, ploidy) > MAX_GENOTYPES:
            haplotypes -= 1
    return haplotypes


@helper
def _keep_haplotypes(rows: Array, classes: Classes, count: int, scratch: _Scratch) -> None:
    """Leave `rows` and `scratch.class_costs` with the `count` that explain the reads best."""
    kept = add_leaders(classes, bit(0), count, 0.0, scratch.explained)
    spare = count
    for haplotype in range(classes.haplotypes):
        spare -= kept & bit(haplotype) != 0
    place = 0
    for haplotype in range(classes.haplotypes):  # the first ones have one allele each
        if not kept & bit(haplotype):
            if not spare:
                continue
            spare -= 1
        for index in range(len(classes.table)):
            scratch.class_costs[index * count + place] = cost_on(classes, index, haplotype)
        for row in rows:
            own = unsigned(carries(row, haplotype)) << unsigned(place)
            row["carriers"] = row["carriers"] & ~bit(place) | own
        place += 1
    for row in rows:
        row["haplotypes"], row["carriers"] = count, row["carriers"] & bit(count) - unsigned(1)


@helper
def _cost_genotypes(
    rows: Array, classes: Classes, costs: Array, members: Array, best: Array
) -> None:
    """Fill in each genotype's cost over that of the best, and the best's members."""
    if len(members) == 2:
        best[0], best[1] = cost_pairs(classes, costs)
        if not rows[0]["read_length"]:
            return
    least = np.inf
    first_genotype(members)
    for genotype in range(len(costs)):
        cost = costs[genotype] if len(members) == 2 else 0.0
        cost += exposure_cost(rows, classes, members)
        for index in range(len(classes.table) * (len(members) != 2)):
            likelihood = 0.0
            for haplotype in members:
                likelihood += PROBABILITIES[cost_on(classes, index, haplotype)]
            cost += classes.table[index]["count"] * PHRED * np.log(likelihood / len(members))
        costs[genotype] = cost
        if cost < least - 1e-6:
            least = cost
            for place in range(len(members)):
                best[place] = members[place]
        next_genotype(members)
    for genotype in range(len(costs)):
        costs[genotype] = max(costs[genotype] - least, 0.0)


@helper
def _proneness(rows: Array, true: int, false: int, tendencies: Tendencies) -> float:
    """How much commoner than for a SNP artefacts are that turn one haplotype into another.

    Alleles that are rare as variants are rare as artefacts, unless the polymerase stutters there.
    """
    rate, stutter, gained = 2.0, 1.0, 0  # as the prior of a heterozygote is made
    for row in rows:
        if carries(row, false) > carries(row, true):
            rate, gained = rate * clustered(row["rate"] / 2, gained), gained + 1
        if carries(row, false) != carries(row, true):
            stutter *= 0.0 if is_snp(row) else np.exp(row["stutter_cost"] / PHRED)
    relative = (
        tendencies.rates.reference
        if not gained
        else min(rate / SNP_RATE, tendencies.rates.reference)
    )
    return max(relative * tendencies.artefacts, tendencies.rates.stutter * stutter**2)


class _Locus(NamedTuple):
    rows: Array
    notes: Array
    classes: Classes
    costs: Array
    tendencies: Tendencies


@helper
def _compare(
    locus: _Locus, pair: tuple[int, int], both_ways: bool, background: Array, scratch: _Scratch
) -> tuple[Artefacts, Artefacts]:
    """As `find_artefacts`, noting the likeliest on the alleles that each would make.

    The first haplotype stands for the `background`, a genotype that has it and lacks the second.
    """
    rows, (first, second), tendencies = locus.rows, pair, locus.tendencies
    of_first = _proneness(rows, first, second, tendencies)
    of_second = _proneness(rows, second, first, tendencies) if both_ways else 0.0
    duplicated = duplication_chance(rows[0]["aligned_depth"] / tendencies.duplicated_depth)
    count = list_telling(locus.classes, background, second, scratch.telling)
    share_curves(scratch.telling[:count], scratch.curves)
    on_first, on_second = find_artefacts(
        scratch.curves, (of_first, of_second), duplicated, tendencies.rates
    )
    for allele in range(len(rows)):
        if carries(rows[allele], second) > carries(rows[allele], first):
            locus.notes[allele]["artefact"] = on_first.likeliest
        elif both_ways and carries(rows[allele], first) > carries(rows[allele], second):
            locus.notes[allele]["artefact"] = on_second.likeliest
    return on_first, on_second


@inline
def _compare_alone(
    locus: _Locus, pair: tuple[int, int], both_ways: bool, scratch: _Scratch
) -> tuple[Artefacts, Artefacts]:
    scratch.members[0] = pair[0]
    return _compare(locus, pair, both_ways, scratch.members[:1], scratch)


@inline
def _copies_of(members: Array, haplotype: int) -> int:
    copies = 0
    for member in members:
        copies += member == haplotype
    return copies


@helper
def _admit(locus: _Locus, members: Array, best: Array, found: Artefacts) -> None:
    """Let a genotype with artefacts stand for the `best`. Those add reads, as a haplotype does."""
    own = locus.costs[genotype_index(members)]
    added = exposure_cost(locus.rows, locus.classes, best)
    added -= exposure_cost(locus.rows, locus.classes, members)
    own[ROBUST] += min(found.cost + max(added, 0.0), 0.0)


@helper
def _allow_for_two(locus: _Locus, best: Array, scratch: _Scratch) -> None:
    """Set the ROBUST cost of each dosage of two haplotypes."""
    ploidy, pair = len(best), (best[0], best[len(best) - 1])
    on_first, on_second = _compare_alone(locus, pair, True, scratch)
    costs, members, curve, base = locus.costs, scratch.members[:ploidy], scratch.curves[ALL], 0.0
    for copies in range(ploidy + 1 if curve["fragments"] else 0):
        for place in range(ploidy):
            members[place] = pair[0] if place < ploidy - copies else pair[1]
        own = costs[genotype_index(members)]
        exposure = exposure_cost(locus.rows, locus.classes, members)
        if copies == 0:
            base = own[PLAIN] - exposure
            _admit(locus, members, best, on_first)
        elif copies == ploidy:
            _admit(locus, members, best, on_second)
        elif ploidy == 2:
            own[ROBUST] = base + exposure + balance_cost(curve, BALANCES)
        else:
            strayed = base + exposure + balance_cost(curve, scratch.dosages[ploidy, copies])
            own[ROBUST] = either(
                own[PLAIN] + PHRED * np.log(1 - STRAYING), strayed + PHRED * np.log(STRAYING)
            )


@helper
def _allow_for_rarest(locus: _Locus, best: Array, scratch: _Scratch) -> None:
    """Of three haplotypes or more, the rarest may be an artefact of the commonest."""
    commonest = rarest = best[0]
    for member in best:
        commonest = member if _copies_of(best, member) > _copies_of(best, commonest) else commonest
        rarest = member if _copies_of(best, member) <= _copies_of(best, rarest) else rarest
    without = scratch.members[: len(best)]
    for place in range(len(best)):
        without[place] = commonest if best[place] == rarest else best[place]
    sort_members(without)
    _admit(locus, without, best, _compare(locus, (commonest, rarest), False, without, scratch)[0])


@helper
def _allow_for_third(locus: _Locus, best: Array, scratch: _Scratch) -> None:
    """A diploid's reads show three haplotypes. Any one of them may be the artefact."""
    third, least, pair = 0, np.inf, scratch.members[:2]
    for haplotype in range(locus.classes.haplotypes):
        for kept in best:
            cost = locus.costs[pair_index(kept, haplotype), PLAIN]
            if cost < least and haplotype != best[0] and haplotype != best[1]:
                third, least = haplotype, cost
    for first, second, false in (
        (best[0], third, best[1]),
        (best[1], third, best[0]),
        (best[0], best[1], third),
    ):
        pair[0], pair[1] = min(first, second), max(first, second)
        rows, tendencies = locus.rows, locus.tendencies
        is_nearer = _proneness(rows, first, false, tendencies) > _proneness(
            rows, second, false, tendencies
        )
        found, _ = _compare(locus, (first if is_nearer else second, false), False, pair, scratch)
        _admit(locus, pair, best, found)


@helper
def _allow_for_artefacts(locus: _Locus, best: Array, scratch: _Scratch) -> None:
    """Set the ROBUST costs of the best genotype, and of those that compete with it."""
    first, last = best[0], best[len(best) - 1]
    if first != 0:  # the reference competes too
        on_reference, _ = _compare_alone(locus, (0, last), False, scratch)
        first_genotype(scratch.members)
        _admit(locus, scratch.members[: len(best)], best, on_reference)
    if first == last:
        return
    if _copies_of(best, first) + _copies_of(best, last) == len(best):
        _allow_for_two(locus, best, scratch)
    else:
        _allow_for_rarest(locus, best, scratch)
    row = locus.rows[0]
    has_third = row["flags"] & ASSEMBLED or set_bits(signed(row["leaders"])) > 2
    if len(best) == 2 and locus.classes.haplotypes > 2 and has_third:
        _allow_for_third(locus, best, scratch)


@helper
def _find_minor_alleles(locus: _Locus, best: Array, scratch: _Scratch) -> None:
    """Beside a haploid's commoner haplotype. The likeliest pair has a minor one from about 8%."""
    rows, major, least = locus.rows, best[0], np.inf
    for haplotype in best:
        scratch.members[0] = scratch.members[1] = haplotype
        alone = locus.costs[genotype_index(scratch.members[:2]), PLAIN]
        major, least = (haplotype, alone) if alone < least else (major, least)
    minors = rows[0]["leaders"] if best[0] == best[1] else bit(best[0]) | bit(best[1])
    for haplotype in range(locus.classes.haplotypes):
        if haplotype != major and minors & bit(haplotype):
            excess, _ = _compare_alone(locus, (major, haplotype), False, scratch)
            for allele in range(len(rows) if -excess.cost >= _MINOR_GAIN else 0):
                if carries(rows[allele], haplotype) > carries(rows[allele], major):
                    locus.notes[allele]["is_minor"] = True


@kernel
def _fill_in(
    rows: Array,
    notes: Array,
    stored: tuple[Array, Array, Array],
    ploidies: Array,
    tendencies: Tendencies,
    scratch: _Scratch,
) -> Array:
    (table, class_costs, pairs), total, first = stored, 0, 0
    for index in range(len(rows)):
        if rows[index]["key"] == rows[index]["locus"]:
            size, first = listed_ploidy(ploidies[index]), total
            total += genotype_count(
                _haplotypes_combined(signed(rows[index]["haplotypes"]), size), size
            )
        notes[index]["first_genotype"] = first
    all_costs, start = np.empty((total, 2), np.float32), 0
    while start < len(rows):
        end, row = locus_end(rows, start), rows[start]
        own, size, haplotypes = (
            rows[start:end],
            listed_ploidy(ploidies[start]),
            signed(row["haplotypes"]),
        )
        combined = _haplotypes_combined(haplotypes, size)
        costs = all_costs[notes[start]["first_genotype"] :][: genotype_count(combined, size)]
        own_table = table[row["first_class"] :][: row["classes"]]
        classes = Classes(own_table, class_costs[row["first_cost"] :], haplotypes)
        if combined < haplotypes:
            _keep_haplotypes(own, classes, combined, scratch)
            classes = Classes(own_table, scratch.class_costs, combined)
        locus = _Locus(own, notes[start:end], classes, costs, tendencies)
        if row["flags"] & MIGRATED:
            _copy_migrated(locus, pairs[row["first_cost"] :])
        else:
            _evaluate(locus, ploidies[start], scratch)
        for allele in range(len(own) if ploidies[start] == 1 else 0):
            note, is_steady = (
                locus.notes[allele],
                is_snp(own[allele]) or own[allele]["stutter_cost"] >= _STEADY_COST,
            )
            note["may_be_mixed"] = is_steady and _UNCONFINED[note["artefact"]]
        start = end
    return all_costs


@helper
def _copy_migrated(locus: _Locus, pairs: Array) -> None:
    for pair in range(len(locus.costs)):
        locus.costs[pair, PLAIN], locus.costs[pair, ROBUST] = (
            pairs[pair, PLAIN],
            pairs[pair, ROBUST],
        )
    for allele in range(len(locus.rows)):
        locus.notes[allele]["artefact"] = locus.rows[allele]["artefact"]


@helper
def _evaluate(locus: _Locus, ploidy: int, scratch: _Scratch) -> None:
    size, plain = listed_ploidy(ploidy), scratch.costs[: len(locus.costs)]
    best = scratch.best[:size]
    _cost_genotypes(locus.rows, locus.classes, plain, scratch.members[:size], best)
    for genotype in range(len(plain)):
        locus.costs[genotype, PLAIN] = locus.costs[genotype, ROBUST] = plain[genotype]
    for note in locus.notes:
        note["pair"][0], note["pair"][1] = best[0] * (ploidy == 2), best[1] * (ploidy == 2)
    if ploidy == 1:
        _find_minor_alleles(locus, best, scratch)
    if best[size - 1] != 0:
        _allow_for_artefacts(locus, best, scratch)
