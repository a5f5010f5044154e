"""Posteriors over each locus's genotypes, and the genotype that is called."""

from typing import NamedTuple

import numpy as np

from bcaller.haplotypes.classes import PHRED, bit
from bcaller.haplotypes.rows import MAX_HAPLOTYPES, carries, locus_end, total
from bcaller.models.catalogue import MAX_GENOTYPED_PLOIDY
from bcaller.models.combinations import (
    first_genotype,
    genotype_count,
    listed_ploidy,
    next_genotype,
    orderings,
)
from bcaller.models.genotype.clusters import clustered
from bcaller.models.genotype.likelihoods import MAX_GENOTYPES, PLAIN, ROBUST, Likelihoods
from bcaller.native.jit import Array, helper, inline, kernel, signed

_NEGLIGIBLE, _NEVER_CALLED = (
    1e-30,
    1e-6,
)  # posteriors; most genotypes of a large locus are below both
MIXTURE = 3e-3  # how often a haploid holds two haplotypes, over how often it has the rarer alone
_FEW, _MANY = 3, 7  # supporting fragments; set on the real reads of benchmarks/prior_ladder.py

CALL = np.dtype(
    [
        ("mixed", np.float64),  # in a haploid, the posterior that only some molecules have it
        ("phase_support", np.float32),  # the called genotype's share among those with its dosages
        ("haplotypes", np.int8, MAX_GENOTYPED_PLOIDY),  # the locus's called ones, ascending
        ("ploidy", np.int8),
        ("copies", np.int8),  # called
        ("rejected", np.bool_),  # would be called if there were no artefacts, or is in a mixture
    ],
    align=True,
)


class Genotypes(NamedTuple):
    likelihoods: Likelihoods
    calls: Array  # CALL, one a row
    dosages: Array  # [row, copies]: their posteriors
    posteriors: Array  # beside the likelihoods' costs

    @property
    def rows(self) -> Array:
        return self.likelihoods.rows


class _Listing(NamedTuple):
    """A locus's genotypes. A haploid's are pairs, of which only the homozygous have a prior."""

    members: Array  # [genotype, place]
    copies: Array  # [genotype, allele]
    priors: Array
    costs: Array


class _Locus(NamedTuple):
    rows: Array
    odds: Array
    calls: Array
    dosages: Array
    posteriors: Array
    ploidy: int


def genotype(likelihoods: Likelihoods, odds: Array, ploidies: Array) -> Genotypes:
    """`odds` is from `Frequencies.odds`."""
    calls, posteriors = np.zeros(len(odds), CALL), np.empty(len(likelihoods.costs))
    genotypes = Genotypes(likelihoods, calls, np.zeros(odds.shape), posteriors)
    _genotype(genotypes, odds, ploidies)
    return genotypes


@helper
def _list_genotypes(locus: _Locus, listing: _Listing, members: Array, patterns: Array) -> None:
    """`patterns` is room to note, for each allele, which of a genotype's members have it."""
    rows = locus.rows
    first_genotype(members)
    for genotype in range(len(locus.posteriors)):
        prior = orderings(members) if locus.ploidy > 1 else 1.0 * (members[0] == members[1])
        for allele in range(len(rows)):
            pattern = copies = 0
            for place in range(max(locus.ploidy, 1)):
                pattern |= carries(rows[allele], members[place]) << place
                copies += carries(rows[allele], members[place])
            patterns[allele], listing.copies[genotype, allele] = pattern, copies
            if copies:
                earlier = 0
                for other in range(allele):
                    earlier += patterns[other] == pattern
                prior *= clustered(locus.odds[allele, copies], earlier)
        listing.priors[genotype] = prior
        for place in range(len(members)):
            listing.members[genotype, place] = members[place]
        next_genotype(members)


@helper
def _find_posteriors(locus: _Locus, listing: _Listing) -> None:
    """Of the genotypes, and of each allele's dosages."""
    posteriors, least, whole = locus.posteriors, np.inf, 0.0
    for genotype in range(len(posteriors)):
        least = min(least, listing.costs[genotype]) if listing.priors[genotype] else least
    for genotype in range(len(posteriors)):
        prior, cost = listing.priors[genotype], listing.costs[genotype] - least
        posteriors[genotype] = prior * np.exp(cost / PHRED) if prior else 0.0
        whole += posteriors[genotype]
    locus.dosages[:] = 0.0
    for genotype in range(len(posteriors)):
        posteriors[genotype] /= whole
        for allele in range(len(locus.rows) if posteriors[genotype] > _NEGLIGIBLE else 0):
            locus.dosages[allele, listing.copies[genotype, allele]] += posteriors[genotype]


@helper
def _discount_artefacts(locus: _Locus, likelihoods: Array, listing: _Listing) -> None:
    """Take the ROBUST costs, with artefacts made as much rarer as a prior makes an allele.

    An artefact that fills many reads would have shown in the population too, so an allele's absence
    there is no evidence for one. It stays evidence against a few reads, and against a cluster.
    """
    rows, size, best = locus.rows, listed_ploidy(locus.ploidy), 0
    for genotype in range(len(locus.posteriors)):
        listing.costs[genotype] = likelihoods[genotype, ROBUST]
        best = genotype if likelihoods[genotype, PLAIN] < likelihoods[best, PLAIN] else best
    shown = bit(listing.members[best, 0])
    for place in range(1, size):
        shown |= bit(listing.members[best, place])
    for genotype in range(len(locus.posteriors)):
        plain, robust, rarity = likelihoods[genotype, PLAIN], likelihoods[genotype, ROBUST], 1.0
        true = listing.members[genotype, 0]
        if robust >= plain or true != listing.members[genotype, size - 1]:
            continue
        for allele in range(len(rows)):
            row = rows[allele]
            if row["carriers"] & shown and not carries(row, true):
                weight = min(max(total(row["alt_counts"]) - _FEW, 0) / (_MANY - _FEW), 1)
                relative = max(locus.ploidy, 1) * locus.odds[allele, 1] / row["rate"]
                rarity = min(rarity, relative**weight)
        if rarity < 1:
            without = np.exp((plain - robust) / PHRED)
            listing.costs[genotype] = robust + PHRED * np.log(without + rarity * (1 - without))


@inline
def _haploid_prior(locus: _Locus, haplotype: int) -> float:
    prior, carried = 1.0, 0
    for allele in range(len(locus.rows)):
        if carries(locus.rows[allele], haplotype):
            prior, carried = prior * clustered(locus.odds[allele, 1], carried), carried + 1
    return prior


@helper
def _find_mixtures(locus: _Locus, listing: _Listing) -> None:
    """A haploid's reads may show two haplotypes: heteroplasmy, or two strains. Fill in `mixed`."""
    whole, least = 0.0, np.inf
    for pair in range(len(locus.posteriors)):
        least = min(least, listing.costs[pair])
    for call in locus.calls:
        call["mixed"] = 0.0
    for pair in range(len(locus.posteriors)):
        first, second = listing.members[pair, 0], listing.members[pair, 1]
        prior = min(_haploid_prior(locus, first), _haploid_prior(locus, second))
        prior *= 1.0 if first == second else MIXTURE
        weight = prior * np.exp((listing.costs[pair] - least) / PHRED)
        whole += weight
        for allele in range(len(locus.rows)):
            row = locus.rows[allele]
            locus.calls[allele]["mixed"] += weight * (carries(row, first) != carries(row, second))
    for call in locus.calls:
        call["mixed"] /= whole


@helper
def _choose(locus: _Locus, listing: _Listing) -> int:
    """The genotype that is expected to get most dosages right."""
    best, highest = 0, -1.0
    for genotype in range(len(locus.posteriors)):
        if locus.posteriors[genotype] >= _NEVER_CALLED:
            score = 1e-3 * locus.posteriors[genotype]  # decides among phasings
            for allele in range(len(locus.rows)):
                score += locus.dosages[allele, listing.copies[genotype, allele]]
            if score > highest:
                best, highest = genotype, score
    return best


@helper
def _phase_support(locus: _Locus, listing: _Listing, called: int) -> float:
    whole = 1e-300
    for genotype in range(len(locus.posteriors)):
        is_alike = locus.posteriors[genotype] > _NEGLIGIBLE
        for allele in range(len(locus.rows) if is_alike else 0):
            is_alike &= listing.copies[genotype, allele] == listing.copies[called, allele]
        whole += locus.posteriors[genotype] * is_alike
    return locus.posteriors[called] / whole


@helper
def _decide(locus: _Locus, listing: _Listing) -> int:
    _find_posteriors(locus, listing)
    if locus.ploidy == 1:
        _find_mixtures(locus, listing)
    return _choose(locus, listing)


@helper
def _call_locus(locus: _Locus, likelihoods: Array, notes: Array, listing: _Listing) -> None:
    """It is called twice, to tell which alleles only the allowance for artefacts rejects."""
    for genotype in range(len(locus.posteriors)):
        listing.costs[genotype] = likelihoods[genotype, PLAIN]
    naive = _decide(locus, listing)
    for allele in range(len(locus.rows)):
        call = locus.calls[allele]
        is_shown = listing.copies[naive, allele] or call["mixed"] > 0.5 or notes[allele]["is_minor"]
        call["rejected"] = is_shown and locus.ploidy > 0
    _discount_artefacts(locus, likelihoods, listing)
    called = _decide(locus, listing)
    support = _phase_support(locus, listing, called) if len(locus.rows) > 1 else 1.0
    for allele in range(len(locus.rows)):
        call = locus.calls[allele]
        call["ploidy"], call["phase_support"] = locus.ploidy, support
        call["copies"] = listing.copies[called, allele] * (locus.ploidy > 0)
        call["rejected"] &= call["copies"] == 0
        for place in range(listed_ploidy(locus.ploidy)):
            call["haplotypes"][place] = listing.members[called, place]


@kernel
def _genotype(out: Genotypes, odds: Array, ploidies: Array) -> None:
    listing = _Listing(
        np.empty((MAX_GENOTYPES, MAX_GENOTYPED_PLOIDY), np.int8),
        np.empty((MAX_GENOTYPES, MAX_HAPLOTYPES), np.int8),
        np.empty(MAX_GENOTYPES),
        np.empty(MAX_GENOTYPES),
    )
    members, patterns = np.empty(MAX_GENOTYPED_PLOIDY, np.int64), np.empty(MAX_HAPLOTYPES, np.int64)
    (rows, notes, costs), start = out.likelihoods, 0
    while start < len(rows):
        end, size, first = (
            locus_end(rows, start),
            listed_ploidy(ploidies[start]),
            notes[start]["first_genotype"],
        )
        locus = _Locus(
            rows[start:end],
            odds[start:end],
            out.calls[start:end],
            out.dosages[start:end],
            out.posteriors[first : first + genotype_count(signed(rows[start]["haplotypes"]), size)],
            ploidies[start],
        )
        _list_genotypes(locus, listing, members[:size], patterns)
        _call_locus(locus, costs[first:], notes[start:end], listing)
        start = end
