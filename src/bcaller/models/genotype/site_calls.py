"""One sample's genotype at each VCF site, from the posteriors of its loci."""

from typing import NamedTuple

import numpy as np

from bcaller.evidence.schema import (
    IMPUTED,
    PLAIN,
    carries,
    clustered,
    find_keys,
    locus_end,
    pair_count,
    pair_index,
)
from bcaller.formats.genome.alleles import allele_end
from bcaller.formats.vcf.sites import UNDER_DELETION, UNUSABLE, Sites
from bcaller.haplotypes.proposals import exclude
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.phase import Phase
from bcaller.native.jit import Array, Record, helper, inline, kernel, signed

HETEROZYGOUS_COST = 3.0103  # for each fragment that lacks an allele which no read shows
HOMOZYGOUS_COST = 32.0
_UNSEEN_ODDS = 1e-3  # the prior of such an allele, beside a locus that was weighed without it
_NO_COST = 1e9

SITE_CALL = np.dtype(
    [
        ("wrong", np.float64),  # the probability that the genotype is
        ("reference", np.float64),  # the probability that the sample has no ALT but `*`
        ("row", np.int64),  # one of the site's rows in the locus that decides it, or -1
        ("phase_set", np.int64),
        ("depth", np.int32),
        ("first", np.int16),  # allele numbers; -1 if there is no genotype
        ("second", np.int16),
        ("ploidy", np.int8),
    ],
    align=True,
)


class SiteCalls(NamedTuple):
    calls: Array  # SITE_CALL
    rows: Array  # for each ALT, its row of evidence or -1
    allele_depths: Array  # each site's REF and ALTs in turn
    costs: Array  # each site's genotypes in turn: PL, or NaN
    probabilities: Array  # GP, likewise


def genotype_counts(sizes: Array, ploidies: Array) -> Array:
    """How many genotypes sites with `sizes` ALTs have."""
    return np.where(ploidies == 2, (sizes + 1) * (sizes + 2) // 2, sizes + 1)


def block_at(blocks: Array, positions: Array) -> tuple[Array, Array]:
    """The depth and confidence of the block over each position; 0 where there is none."""
    padded = np.concatenate([np.zeros(1, blocks.dtype), blocks])
    found = padded[np.searchsorted(blocks["start"], positions, "right")]
    inside = positions < found["end"]
    return found["depth"] * inside, found["confidence"] * inside


def call_sites(sites: Sites, genotypes: Genotypes, phase: Phase, ploidies: Array) -> SiteCalls:
    rows, likelihoods, blocks = genotypes.evidence
    keys = sites.alleles["key"]
    found = find_keys(rows, keys)
    calls = np.zeros(len(sites), SITE_CALL)
    calls["ploidy"] = ploidies
    owners = np.repeat(np.arange(len(sites)), sites.sizes)[found >= 0]
    calls["ploidy"][owners] = genotypes.calls["ploidy"][found[found >= 0]]  # a locus has one ploidy
    calls["depth"], confidences = block_at(blocks, sites.positions)
    total = genotype_counts(sites.sizes, calls["ploidy"]).sum()
    out = SiteCalls(
        calls, found, np.zeros(len(keys) + len(sites)), np.full(total, _NO_COST), np.zeros(total)
    )
    loci = _Loci(rows, likelihoods, genotypes.calls, genotypes.posteriors, *phase)
    _call_sites(
        out, loci, sites.positions, sites.sizes, keys.copy(), confidences.astype(np.float64)
    )
    return out


class _Loci(NamedTuple):
    rows: Array
    likelihoods: Array
    calls: Array
    posteriors: Array
    sets: Array
    flipped: Array


@inline
def _index(first: int, second: int, ploidy: int) -> int:
    return pair_index(first, second) if ploidy == 2 else second


@inline
def _total(counts: Array) -> int:
    return counts[0] + counts[1] + counts[2] + counts[3]


@inline
def _locus_start(rows: Array, row: int) -> int:
    while rows[row]["key"] != rows[row]["locus"]:
        row -= 1
    return row


@helper
def _home_row(loci: _Loci, found: Array) -> int:
    """Of a site's rows, the one with most to say."""
    home, highest = -1, -1
    for row in found:
        if row >= 0:
            weight = (signed(loci.calls[row]["copies"]) << 40) + (
                _total(loci.rows[row]["alt_counts"]) << 8
            )
            if weight + loci.rows[row]["haplotypes"] > highest:
                home, highest = row, weight + loci.rows[row]["haplotypes"]
    return home


@helper
def _is_decidable(loci: _Loci, home: int, keys: Array, found: Array) -> bool:
    """Whether a site has an allele of ours, and none that is called apart from the home locus."""
    usable = False
    for alt in range(len(keys)):
        usable |= keys[alt] >= 0
        if found[alt] >= 0 and loci.calls[found[alt]]["copies"]:
            row, own = loci.rows[found[alt]], loci.rows[home]
            if row["locus"] != own["locus"] and row["position"] != own["position"]:
                return False
    return usable


@helper
def _map_haplotypes(
    loci: _Loci, home: int, position: int, keys: Array, found: Array, alleles: Array, depths: Array
) -> None:
    """Find which of the site's alleles each haplotype of the home locus has, and their depths."""
    rows, start = loci.rows, _locus_start(loci.rows, home)
    alleles[: rows[home]["haplotypes"]] = 0
    depths[0] = _total(rows[home]["ref_counts"])
    for deletions in (True, False):
        for index in range(start, locus_end(rows, start)):
            row = rows[index]
            covers = row["inserted"] == 0 and 0 < row["position"] <= position < allele_end(row)
            for alt in range(len(keys)):
                if (covers and keys[alt] == UNDER_DELETION) if deletions else found[alt] == index:
                    depths[alt + 1] += _total(row["alt_counts"])
                    for haplotype in range(row["haplotypes"]):
                        alleles[haplotype] = (
                            alt + 1 if carries(row, haplotype) else alleles[haplotype]
                        )


@helper
def _overlapped_depth(loci: _Loci, home: int, alleles: Array) -> int:
    """Fragments of a called haplotype that is REF here, but has another record's allele across it.

    They vote for that allele, and so for neither side of this one.
    """
    rows, chosen, depth = loci.rows, loci.calls[home], 0
    first, second, start = chosen["first"], chosen["second"], _locus_start(loci.rows, home)
    if (alleles[first] == 0) != (alleles[second] == 0):
        for index in range(start, locus_end(rows, start)):
            row = rows[index]
            if carries(row, first if alleles[first] == 0 else second) and exclude(row, rows[home]):
                depth = max(depth, _total(row["alt_counts"]))
    return depth


@helper
def _has_votes(rows: Array, home: int) -> bool:
    start, votes = _locus_start(rows, home), 0
    for index in range(start, locus_end(rows, start)):
        votes += _total(rows[index]["alt_counts"])
    return votes > 0


@helper
def _neighbours_cost(rows: Array, home: int, found: Array, first: int, second: int) -> float:
    """The cost of a pair's alleles at other sites, by their repeats and not by any population.

    Without it, an allele that one stray read shows would explain reads away for nothing.
    """
    start, rate = _locus_start(rows, home), 1.0
    for index in range(start, locus_end(rows, start)):
        ours = False
        for row in found:
            ours |= row == index
        if not ours and carries(rows[index], first) + carries(rows[index], second):
            rate *= clustered(rows[index]["rate"])
    return -10 * np.log10(rate)


@helper
def _from_locus(
    loci: _Loci,
    home: int,
    found: Array,
    alleles: Array,
    call: Record,
    costs: Array,
    probabilities: Array,
) -> None:
    row, chosen, ploidy = loci.rows[home], loci.calls[home], call["ploidy"]
    for second in range(row["haplotypes"]):
        for first in range(0 if ploidy == 2 else second, second + 1):
            pair = row["pairs"] + pair_index(first, second)
            index = _index(alleles[first], alleles[second], ploidy)
            if loci.likelihoods[pair, PLAIN] < costs[index]:
                neighbours = _neighbours_cost(loci.rows, home, found, first, second)
                costs[index] = min(costs[index], loci.likelihoods[pair, PLAIN] + neighbours)
            probabilities[index] += loci.posteriors[pair]
    one, other = alleles[chosen["first"]], alleles[chosen["second"]]
    call["phase_set"] = loci.sets[home] * (
        one != other or (ploidy == 2 and row["flags"] & IMPUTED != 0)
    )
    swap = loci.flipped[home] if call["phase_set"] else one > other
    call["first"], call["second"] = (other, one) if swap else (one, other)
    call["depth"] = row["depth"]


@helper
def _add_unseen(
    keys: Array, call: Record, depths: Array, confidence: float, costs: Array, probabilities: Array
) -> None:
    """Cost the genotypes of alleles that the deciding locus lacks: no read shows those."""
    ploidy, depth, weighed = call["ploidy"], call["depth"], call["row"] >= 0
    odds = _UNSEEN_ODDS if weighed else 0.5
    for homozygous in (False, True):  # the homozygotes mark the unseen alleles, so they come last
        for unseen in range(1, len(keys) + 1):
            if costs[_index(unseen, unseen, ploidy)] < _NO_COST or keys[unseen - 1] == UNUSABLE:
                continue
            for other in range(
                unseen if homozygous else 0, unseen + 1 if homozygous else len(keys) + 1
            ):
                if (other == unseen) != homozygous or (ploidy == 1 and not homozygous):
                    continue
                both, index = _index(other, other, ploidy), _index(other, unseen, ploidy)
                if costs[both] < _NO_COST:
                    extra = HETEROZYGOUS_COST * depths[other] if weighed else confidence
                    costs[index] = costs[both] + extra
                    probabilities[index] = probabilities[both] * 2 * odds * 10 ** (-extra / 10)
                elif other == 0 or keys[other - 1] != UNUSABLE:
                    costs[index] = HOMOZYGOUS_COST * (
                        depth if weighed else confidence / HETEROZYGOUS_COST
                    )
                    probabilities[index] = (
                        odds * odds * 10 ** (-costs[index] / 10) * (ploidy == 1 or not weighed)
                    )


@helper
def _conclude(keys: Array, call: Record, costs: Array, probabilities: Array) -> None:
    """Scale the costs and probabilities, and sum the latter."""
    least, total, ploidy = np.inf, 0.0, call["ploidy"]
    for index in range(len(costs)):
        least, total = min(least, costs[index]), total + probabilities[index]
    called = _index(call["first"], call["second"], ploidy)
    for second in range(len(keys) + 1):
        for first in range(0 if ploidy == 2 else second, second + 1):
            index = _index(first, second, ploidy)
            probabilities[index] /= total
            call["wrong"] += probabilities[index] * (index != called)
            is_alt = (first and keys[first - 1] >= 0) or (second and keys[second - 1] >= 0)
            call["reference"] += 0.0 if is_alt else probabilities[index]
            if costs[index] == _NO_COST:
                costs[index] = probabilities[index] = np.nan
            costs[index] -= least


@kernel
def _call_sites(
    out: SiteCalls, loci: _Loci, positions: Array, sizes: Array, keys: Array, confidences: Array
) -> None:
    alleles, first_alt, first_genotype = np.zeros(256, np.int64), 0, 0
    for site in range(len(positions)):
        call, size = out.calls[site], sizes[site]
        count = pair_count(size + 1) if call["ploidy"] == 2 else size + 1
        own_keys, found = keys[first_alt : first_alt + size], out.rows[first_alt : first_alt + size]
        depths = out.allele_depths[first_alt + site : first_alt + site + size + 1]
        costs = out.costs[first_genotype : first_genotype + count]
        probabilities = out.probabilities[first_genotype : first_genotype + count]
        first_alt, first_genotype = first_alt + size, first_genotype + count
        call["row"] = home = _home_row(loci, found)
        if home >= 0:
            _map_haplotypes(loci, home, positions[site], own_keys, found, alleles, depths)
            depths[0] += _overlapped_depth(loci, home, alleles)
            _from_locus(loci, home, found, alleles, call, costs, probabilities)
        else:
            costs[0], probabilities[0], depths[0] = 0.0, 1.0, call["depth"]
        # Not 0/0 if the reads have neither REF nor an ALT, as under a homozygous deletion.
        shown = call["first"] + call["second"] > 0
        for depth in depths:
            shown |= depth > 0
        imputed = home >= 0 and loci.rows[home]["flags"] & IMPUTED != 0
        imputed = imputed and not (call["depth"] and _has_votes(loci.rows, home))
        if (
            ((shown and call["depth"]) or imputed)
            and call["ploidy"]
            and _is_decidable(loci, home, own_keys, found)
        ):
            _add_unseen(own_keys, call, depths, confidences[site], costs, probabilities)
            _conclude(own_keys, call, costs, probabilities)
            mixed = loci.calls[home]["mixed"] if home >= 0 else 0.0
            call["wrong"] += (1 - call["wrong"]) * mixed
            call["reference"] *= 1 - mixed
        else:
            call["first"] = call["second"] = -1
            call["wrong"], call["reference"], call["phase_set"] = np.nan, 1.0, 0
            costs[:], probabilities[:] = np.nan, np.nan
