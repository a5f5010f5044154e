"""Stretches whose reads come in part from a copy that the reference lacks.

One site rarely shows this: half as much depth again and a third of the reads are within chance.
So a hidden Markov model pools neighbouring heterozygous SNPs, by depth, balance and density.
"""

from functools import cache
from math import lgamma
from typing import NamedTuple

import numpy as np

from bcaller.evidence.artefacts import ARTEFACTS, DEVIATIONS, DUPLICATED
from bcaller.evidence.profile import Profile
from bcaller.formats.genome.alleles import is_snp, key_position
from bcaller.haplotypes.classes import PHRED, pair_index
from bcaller.haplotypes.rows import carries, locus_end, locus_start, total
from bcaller.models.genotype.artefacts import either
from bcaller.models.genotype.clusters import clustered
from bcaller.models.genotype.constants import Paralogs
from bcaller.models.genotype.likelihoods import ROBUST, Likelihoods
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel

# A diverse stretch is like the MHC, and a gained one like a trisomy: their SNPs are true.
_PLAIN, _DIVERSE, _COLLAPSED, _GAINED = range(4)
_STATES = 4
_CELL, _CONTEXT = 512, 1536  # a cell's loci see the SNPs this far beyond it
_GAP_STEP = 8
_COPIES = np.array([1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0])  # depth, over the usual
_COPY_SHARES = np.array([0.25, 0.4, 0.17, 0.07, 0.06, 0.03, 0.02])
_DIVERSE_COPIES, _DIVERSE_SHARES = (
    np.array([1.0, 0.75]),
    np.array([0.8, 0.2]),
)  # some reads go unmapped
_STRAY = 0.003  # the share of SNPs that fit no state
_FOREIGN_REF = 0.12  # the share of a copy's SNPs where the sample's own two have the ALT
_LEAST_MINOR, _LEAST_SHARE = 2, 0.12
_HETEROZYGOTES = 2.0  # for each homozygote of a new allele
_NEGLIGIBLE = 1e-5
_EXCESS_DEPTH = ARTEFACTS.index("ExcessDepth")


_EMISSION = np.dtype(
    [
        ("fragments", np.int64),
        ("alts", np.int64),
        ("likelihoods", np.float64, _STATES),
        ("foreign_alt", np.float64),  # the chance, if collapsed, that only a copy has the ALT
        ("foreign_ref", np.float64),
    ]
)


class Depth(NamedTuple):
    """A sample's, where it has two copies."""

    median: float
    deviation: float
    read_length: float


class _Chain(NamedTuple):
    starts: Array  # the states' shares of the genome
    densities: Array
    transitions: Array  # [gap in steps, from, to], with no SNP in the gap


def depth_of(profile: Profile) -> Depth | None:
    """None unless the reads are of an even genome. Version 1 stored no median."""
    if profile.duplicated_depth is None:
        return None
    median = profile.median_depth or max(profile.mean_depth, 1.0)
    deviation = max((profile.duplicated_depth - DUPLICATED * median) / DEVIATIONS, 0.0)
    return Depth(float(median), float(deviation), float(np.clip(profile.read_length, 1, _CONTEXT)))


def allow_for_paralogs(
    likelihoods: Likelihoods, rates: Array, depth: Depth, constants: Paralogs
) -> None:
    """Lower the ROBUST costs of the homozygotes that a copy's reads would make heterozygous."""
    _allow(likelihoods, rates, depth, constants, _chain(constants))


@cache
def _chain(constants: Paralogs) -> _Chain:
    shares = np.array(
        [0, constants.diverse_share, constants.collapsed_share, constants.gained_share]
    )
    shares[_PLAIN] = 1 - shares.sum()
    leaving = 1 / np.array([np.inf, constants.diverse_length, constants.collapsed_length, np.inf])
    plain = constants.plain_density
    densities = np.array([plain, constants.diverse_density, constants.collapsed_density, plain])
    rates = np.zeros((_STATES, _STATES))
    rates[:, _PLAIN], rates[_PLAIN] = leaving, shares * leaving / shares[_PLAIN]
    rates[_DIVERSE, _COLLAPSED] = rates[_PLAIN, _COLLAPSED]
    step = np.eye(_STATES) + _GAP_STEP * (rates - np.diag(rates.sum(1) + densities))
    transitions = np.eye(_STATES)[None]
    while len(transitions) * _GAP_STEP <= _CELL + 2 * _CONTEXT:
        transitions = np.concatenate([transitions, transitions @ transitions[-1] @ step])
    return _Chain(shares, densities, transitions)


@inline
def _depth_chance(fragments: int, copies: float, depth: Depth) -> float:
    """Negative binomial."""
    mean = copies * depth.median
    size = depth.median**2 / max(depth.deviation**2 - depth.median, 0.005 * depth.median**2)
    ways = lgamma(fragments + size) - lgamma(size) - lgamma(fragments + 1.0)
    return np.exp(
        ways + size * np.log(size / (size + mean)) + fragments * np.log(mean / (size + mean))
    )


@inline
def _split_chance(minor: int, major: int, share: float, concentration: float) -> float:
    """Beta-binomial, over its value at an even share with no spread."""
    alpha, beta = share * concentration, (1 - share) * concentration
    seen = lgamma(minor + alpha) + lgamma(major + beta) - lgamma(minor + major + concentration)
    return np.exp(
        seen - lgamma(alpha) - lgamma(beta) + lgamma(concentration) + (minor + major) * np.log(2)
    )


@helper
def _emit(alts: int, fragments: int, depth: Depth, constants: Paralogs, out: Record) -> None:
    others, spread = fragments - alts, constants.balance
    emissions = out["likelihoods"]
    even = _split_chance(alts, others, 0.5, spread)
    diverse = foreign_alt = foreign_ref = own = 0.0
    for index in range(len(_DIVERSE_COPIES)):
        copies = _DIVERSE_COPIES[index]
        split = _split_chance(alts, others, 1 - 0.5 / copies, spread)
        diverse += _DIVERSE_SHARES[index] * _depth_chance(fragments, copies, depth) * split
    for index in range(len(_COPIES)):
        copies = _COPIES[index]
        chance = _COPY_SHARES[index] * _depth_chance(fragments, copies, depth)
        foreign_alt += chance * _split_chance(alts, others, 1 - 1 / copies, spread)
        foreign_ref += chance * _split_chance(alts, others, 1 / copies, spread)
        own += chance * (
            0.7 * _split_chance(alts, others, 0.5 / copies, spread)
            + 0.3 * _split_chance(alts, others, 1 - 0.5 / copies, spread)
        )
    foreign_alt *= (1 - constants.true_in_collapsed) * (1 - _FOREIGN_REF)
    foreign_ref *= (1 - constants.true_in_collapsed) * _FOREIGN_REF
    plain = _depth_chance(fragments, 1.0, depth) * even
    collapsed = foreign_alt + foreign_ref + constants.true_in_collapsed * own + 1e-300
    collapsed += constants.plain_in_collapsed * plain
    emissions[_PLAIN], emissions[_DIVERSE] = plain, diverse
    emissions[_COLLAPSED], emissions[_GAINED] = collapsed, own
    highest = max(emissions[0], emissions[1], emissions[2], emissions[3], 1e-300)
    for state in range(_STATES):
        emissions[state] = emissions[state] / highest + _STRAY
    out["foreign_alt"], out["foreign_ref"] = foreign_alt / collapsed, foreign_ref / collapsed


@helper
def _carry(out: Array, vector: Array, matrix: Array, forwards: bool) -> None:
    whole = 0.0
    for state in range(_STATES):
        out[state] = 0.0
        for other in range(_STATES):
            out[state] += vector[other] * (
                matrix[other, state] if forwards else matrix[state, other]
            )
        whole += out[state]
    for state in range(_STATES):
        out[state] /= whole


@allocating
def _collapsed(positions: Array, emissions: Array, start: int, end: int, chain: _Chain) -> Array:
    """The posterior of that state at each of the loci in [start, end)."""
    count, vector = len(positions), np.empty(_STATES)
    forward, backward = np.empty((2, count, _STATES))
    vector[:], reached = chain.starts, start
    for index in range(count):
        gap = positions[index] // _GAP_STEP - reached // _GAP_STEP
        _carry(forward[index], vector, chain.transitions[gap], True)
        for state in range(_STATES):
            forward[index, state] *= emissions[index, state]
            vector[state] = forward[index, state]
        reached = positions[index]
    vector[:], reached, posteriors = 1.0, end, np.empty(count)
    for index in range(count - 1, -1, -1):
        gap, whole = reached // _GAP_STEP - positions[index] // _GAP_STEP, 0.0
        _carry(backward[index], vector, chain.transitions[gap], False)
        for state in range(_STATES):
            vector[state] = backward[index, state] * emissions[index, state]
            whole += forward[index, state] * backward[index, state]
        posteriors[index] = forward[index, _COLLAPSED] * backward[index, _COLLAPSED] / whole
        reached = positions[index]
    return posteriors


@helper
def _prior_odds(rows: Array, rates: Array, true: int, false: int) -> float:
    """Of a heterozygote over the homozygote of its `true` haplotype, were no population known."""
    odds, gained = _HETEROZYGOTES, 0
    for allele in range(len(rows)):
        if carries(rows[allele], false) > carries(rows[allele], true):
            odds, gained = odds * clustered(rates[allele] / 2, gained), gained + 1
    return odds


@helper
def _lower_homozygotes(
    likelihoods: Likelihoods, rates: Array, index: int, odds: tuple[float, float]
) -> None:
    """To these posterior odds over the heterozygote: of lacking a row's allele, and having it."""
    all_rows, notes, costs = likelihoods
    start, pair = locus_start(all_rows, index), notes[index]["pair"]
    rows, first = all_rows[start : locus_end(all_rows, start)], notes[index]["first_genotype"]
    heterozygote = costs[first + pair_index(pair[0], pair[1]), ROBUST]
    for true, false in ((pair[0], pair[1]), (pair[1], pair[0])):
        own, prior = (
            costs[first + pair_index(true, true)],
            _prior_odds(rows, rates[start:], true, false),
        )
        cost = heterozygote + PHRED * np.log(odds[carries(all_rows[index], true)] * prior + 1e-300)
        for allele in range(len(rows) if cost < own[ROBUST] else 0):
            if carries(rows[allele], false) > carries(rows[allele], true):
                notes[start + allele]["artefact"] = _EXCESS_DEPTH
        own[ROBUST] = either(own[ROBUST], cost)


@helper
def _telling_row(rows: Array, notes: Array, start: int, end: int) -> int:
    """One that differs between a locus's likeliest pair, a SNP if any does; or -1."""
    found, pair = -1, notes[start]["pair"]
    for index in range(end - 1, start - 1, -1):
        row = rows[index]
        if carries(row, pair[0]) != carries(row, pair[1]) and (found < 0 or is_snp(row)):
            found = index if total(row["alt_counts"]) else found
    return found


@kernel
def _allow(
    likelihoods: Likelihoods, rates: Array, depth: Depth, constants: Paralogs, chain: _Chain
) -> None:
    rows, notes, _ = likelihoods
    chosen, positions = np.empty((2, len(rows)), np.int64)
    emissions, shares = np.empty((len(rows), _STATES)), np.empty((len(rows), 2))
    memory = np.zeros(2048, _EMISSION)  # most loci have the counts of an earlier one
    count, end, last_snp = 0, 0, -_CONTEXT
    while end < len(rows):
        start, end = end, locus_end(rows, end)
        index = _telling_row(rows, notes, start, end)
        if index < 0:
            continue
        row, own = rows[index], emissions[count]
        chosen[count], positions[count] = index, key_position(row["locus"])
        fragments, voting = row["depth"], total(row["alt_counts"]) + total(row["ref_counts"])
        alts = (total(row["alt_counts"]) * fragments + voting // 2) // voting
        emitted = memory[(fragments * 61 + alts) % len(memory)]
        if emitted["fragments"] != fragments or emitted["alts"] != alts:
            emitted["fragments"], emitted["alts"] = fragments, alts
            _emit(alts, fragments, depth, constants, emitted)
        shares[count, 0], shares[count, 1] = emitted["foreign_alt"], emitted["foreign_ref"]
        gap = positions[count] - last_snp
        weight = min(gap / (constants.shared_reads * depth.read_length), 1.0)
        # An indel's reads are too often miscounted, and a few stray reads are too common.
        tells = is_snp(row) and min(total(row["alt_counts"]), total(row["ref_counts"])) >= max(
            _LEAST_MINOR, _LEAST_SHARE * row["depth"]
        )
        for state in range(_STATES):
            likelihood = emitted["likelihoods"][state]
            own[state] = likelihood**weight * chain.densities[state] if tells else 1.0
        last_snp, count = positions[count] if tells else last_snp, count + 1
    first = low = high = 0
    while first < count:
        start = positions[first] // _CELL * _CELL - _CONTEXT
        end = start + _CELL + 2 * _CONTEXT
        while positions[low] < start:
            low += 1
        while high < count and positions[high] < end:
            high += 1
        posteriors = _collapsed(positions[low:high], emissions[low:high], start, end, chain)
        while first < count and positions[first] < end - _CONTEXT:
            chance, alt, ref = posteriors[first - low], shares[first, 0], shares[first, 1]
            odds = chance / max(1 - chance * (alt + ref), _STRAY)
            if odds > _NEGLIGIBLE:
                _lower_homozygotes(likelihoods, rates, chosen[first], (odds * alt, odds * ref))
            first += 1
