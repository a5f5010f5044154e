"""One sample's genotype at each VCF site, from the posteriors of its loci."""

from typing import NamedTuple

import numpy as np

from bcaller.formats.genome.alleles import allele_end, is_long
from bcaller.formats.vcf.sites import UNDER_DELETION, UNUSABLE, Sites
from bcaller.haplotypes.classes import PHRED, bit
from bcaller.haplotypes.proposals import exclude
from bcaller.haplotypes.rows import (
    IMPUTED,
    MAX_HAPLOTYPES,
    UNKNOWN_MAPPING_QUALITY,
    carries,
    find_keys,
    locus_end,
    locus_start,
    total,
)
from bcaller.models.catalogue import MAX_GENOTYPED_PLOIDY
from bcaller.models.combinations import (
    first_genotype,
    genotype_count,
    genotype_index,
    listed_ploidy,
    next_genotype,
    sort_members,
)
from bcaller.models.genotype.clusters import clustered
from bcaller.models.genotype.genotypes import Genotypes
from bcaller.models.genotype.likelihoods import PLAIN
from bcaller.models.genotype.phase import Phase
from bcaller.native.jit import Array, Record, allocating, helper, inline, kernel, signed, unsigned
from bcaller.pileup.blocks import block_at
from bcaller.pileup.error_model import TYPICAL_COST

HETEROZYGOUS_COST = 3.0103  # for each fragment that lacks an allele which no read shows
_UNSEEN_ODDS = 1e-3  # the prior of such an allele, beside a locus that was evaluated without it
_MAX_SITE_GENOTYPES = 1 << 17  # a polyploid site with more has no genotype
_NO_COST = 1e9
ALL_STRANDS, FORWARD = range(2)  # columns of the allele depths
_NEIGHBOUR = np.dtype([("carriers", np.uint64), ("cost", np.float64)])

SITE_CALL = np.dtype(
    [
        ("wrong", np.float64),  # the probability that the genotype is
        ("reference", np.float64),  # the probability that the sample has no ALT but `*`
        ("row", np.int64),  # one of the site's rows in the locus that decides it, or -1
        ("phase_set", np.int64),
        ("depth", np.int32),
        ("genotypes", np.int32),  # how many the site has
        ("alleles", np.int16, MAX_GENOTYPED_PLOIDY),  # as written; -1 if there is no genotype
        ("ploidy", np.int8),
        ("mapping_quality", np.uint8),
    ],
    align=True,
)


class SiteCalls(NamedTuple):
    calls: Array  # SITE_CALL
    rows: Array  # for each ALT, its row of evidence or -1
    allele_depths: Array  # [each site's REF and ALTs in turn, ALL_STRANDS or FORWARD]
    costs: Array  # each site's genotypes in turn: PL, or NaN
    probabilities: Array  # GP, likewise


class _Site(NamedTuple):
    """One site's parts of the arrays."""

    position: int
    keys: Array  # of its ALTs
    rows: Array
    depths: Array
    costs: Array
    probabilities: Array
    confidence: float  # of its reference block


class _Scratch(NamedTuple):
    allele_of: Array  # for each haplotype of the deciding locus, the site's allele
    is_seen: Array  # for each of the site's alleles, whether a haplotype has it
    members: Array  # of a genotype
    others: Array  # and of one that is made from it
    neighbours: Array


def call_sites(
    sites: Sites, genotypes: Genotypes, phase: Phase, blocks: Array, ploidies: Array
) -> SiteCalls:
    keys = sites.alleles["key"].copy()
    found, calls = find_keys(genotypes.rows, keys), np.zeros(len(sites), SITE_CALL)
    calls["ploidy"], calls["mapping_quality"] = ploidies, UNKNOWN_MAPPING_QUALITY
    calls["depth"], confidences = block_at(blocks, sites.positions)
    listed = sites.positions, sites.sizes, keys, confidences.astype(np.float64)
    return _call_sites(calls, found, listed, genotypes, phase)


@inline
def dilution_cost(copies: Array | int, ploidy: Array | int) -> Array | float:
    """Of a fragment that lacks an allele, if some but not all of the sample's copies have it."""
    return PHRED * np.log(1 - copies / ploidy)


@helper
def _home_row(genotypes: Genotypes, found: Array) -> int:
    """Of a site's rows, the one with most to say."""
    home, highest = -1, (-1, 0, 0)
    for index in found:
        if index >= 0:
            row, copies = genotypes.likelihoods.rows[index], genotypes.calls[index]["copies"]
            rank = signed(copies), signed(total(row["alt_counts"])), signed(row["haplotypes"])
            if rank > highest:
                home, highest = index, rank
    return home


@helper
def _is_decidable(genotypes: Genotypes, home: int, site: _Site) -> bool:
    """Whether a site has an allele of ours, and none that is called apart from the home locus."""
    rows, is_usable = genotypes.likelihoods.rows, False
    for alt in range(len(site.keys)):
        is_usable |= site.keys[alt] >= 0
        if site.rows[alt] >= 0 and genotypes.calls[site.rows[alt]]["copies"]:
            row, own = rows[site.rows[alt]], rows[home]
            if row["locus"] != own["locus"] and row["position"] != own["position"]:
                return False
    return is_usable


@inline
def _add_depth(site: _Site, allele: int, row: Record) -> None:
    site.depths[allele, ALL_STRANDS] += total(row["alt_counts"])
    site.depths[allele, FORWARD] += row["alt_on_forward"]


@helper
def _map_haplotypes(rows: Array, home: int, site: _Site, scratch: _Scratch) -> None:
    """Find which of the site's alleles each haplotype of the home locus has, and their depths."""
    start, haplotypes = locus_start(rows, home), rows[home]["haplotypes"]
    scratch.allele_of[:haplotypes] = 0
    site.depths[0, ALL_STRANDS] = total(rows[home]["ref_counts"])
    site.depths[0, FORWARD] = rows[home]["ref_on_forward"]
    for deletions in (True, False):  # an allele of the site's own goes before `*`
        for index in range(start, locus_end(rows, start)):
            row = rows[index]
            covers = row["inserted"] == 0 and 0 < row["position"] <= site.position < allele_end(row)
            for alt in range(len(site.keys)):
                is_under = covers and site.keys[alt] == UNDER_DELETION
                if is_under if deletions else site.rows[alt] == index:
                    _add_depth(site, alt + 1, row)
                    for haplotype in range(haplotypes):
                        if carries(row, haplotype):
                            scratch.allele_of[haplotype] = alt + 1
    for haplotype in range(haplotypes):
        scratch.is_seen[scratch.allele_of[haplotype]] = True


@helper
def _add_overlapped(rows: Array, home: int, called: Array, site: _Site, allele_of: Array) -> None:
    """Count for REF a called haplotype that has another record's allele across this site.

    Its fragments vote for that allele, and so for neither side of this one.
    """
    with_ref, has_alt = unsigned(0), False
    for haplotype in called:
        has_alt |= allele_of[haplotype] != 0
        if allele_of[haplotype] == 0:
            with_ref |= bit(haplotype)
    start, deepest, most = locus_start(rows, home), -1, 0
    for index in range(start, locus_end(rows, start) if has_alt else start):
        row = rows[index]
        if (
            row["carriers"] & with_ref
            and exclude(row, rows[home])
            and total(row["alt_counts"]) > most
        ):
            deepest, most = index, total(row["alt_counts"])
    if deepest >= 0:
        _add_depth(site, 0, rows[deepest])


@helper
def _has_votes(rows: Array, home: int) -> bool:
    start, votes = locus_start(rows, home), 0
    for index in range(start, locus_end(rows, start)):
        votes += total(rows[index]["alt_counts"])
    return votes > 0


@inline
def _list_neighbours(rows: Array, home: int, found: Array, neighbours: Array) -> int:
    """The locus's alleles at other sites, and what each costs by its repeat. Returns how many.

    Without that cost, an allele that one stray read shows would explain reads away for nothing.
    """
    start, count = locus_start(rows, home), 0
    for index in range(start, locus_end(rows, start)):
        is_ours = False
        for row in found:
            is_ours |= row == index
        if not is_ours:
            neighbours[count]["carriers"] = rows[index]["carriers"]
            neighbours[count]["cost"] = PHRED * np.log(clustered(rows[index]["rate"], 1))
            count += 1
    return count


@helper
def _sum_locus(
    genotypes: Genotypes, home: int, ploidy: int, site: _Site, scratch: _Scratch
) -> None:
    """Give each of the site's genotypes the best cost and the summed posterior of the locus's."""
    rows, notes, costs = genotypes.likelihoods
    members, alleles = scratch.members[: listed_ploidy(ploidy)], scratch.others[:ploidy]
    neighbours = scratch.neighbours[: _list_neighbours(rows, home, site.rows, scratch.neighbours)]
    first, count = (
        notes[home]["first_genotype"],
        genotype_count(signed(rows[home]["haplotypes"]), len(members)),
    )
    first_genotype(members)
    for genotype in range(first, first + count):
        if ploidy > 1 or members[0] == members[1]:
            haplotypes = unsigned(0)
            for place in range(ploidy):
                alleles[place] = scratch.allele_of[unsigned(members[place])]
                haplotypes |= bit(members[place])
            sort_members(alleles)
            index, cost = unsigned(genotype_index(alleles)), 1.0 * costs[genotype, PLAIN]
            if cost < site.costs[index]:
                for neighbour in neighbours:
                    cost += neighbour["cost"] * (neighbour["carriers"] & haplotypes != 0)
                site.costs[index] = min(site.costs[index], cost)
            site.probabilities[index] += genotypes.posteriors[genotype]
        next_genotype(members)


@helper
def _write_alleles(genotypes: Genotypes, phase: Phase, call: Record, allele_of: Array) -> None:
    home, alleles = call["row"], call["alleles"][: call["ploidy"]]
    for place in range(len(alleles)):
        alleles[place] = allele_of[genotypes.calls[home]["haplotypes"][place]]
    if len(alleles) == 2:
        is_imputed = genotypes.likelihoods.rows[home]["flags"] & IMPUTED != 0
        call["phase_set"] = phase.sets[home] * (alleles[0] != alleles[1] or is_imputed)
    if not call["phase_set"]:
        sort_members(alleles)
    elif phase.flipped[home]:
        alleles[0], alleles[1] = alleles[1], alleles[0]


@helper
def _cost_unseen(site: _Site, call: Record, members: Array, index: int, scratch: _Scratch) -> None:
    """Cost a genotype with alleles that the deciding locus lacks: no read shows those."""
    has_locus, unseen, stand_in, fragments = call["row"] >= 0, 0, -1, 0.0
    for place in range(len(members)):
        allele = members[place]
        if allele and site.keys[allele - 1] == UNUSABLE:
            return
        if not scratch.is_seen[allele]:
            unseen += 1
        elif place == 0 or allele != members[place - 1]:
            stand_in = allele if stand_in < 0 else stand_in
            fragments += site.depths[allele, ALL_STRANDS]
    if not unseen:
        return
    odds = _UNSEEN_ODDS if has_locus else 0.5
    fragments = fragments if has_locus else site.confidence / HETEROZYGOUS_COST
    if unseen == len(members):
        site.costs[index] = cost = TYPICAL_COST * (call["depth"] if has_locus else fragments)
        is_possible = len(members) == 1 or not has_locus
        site.probabilities[index] = odds * odds * np.exp(cost / PHRED) * is_possible
        return
    seen = scratch.others[: len(members)]
    for place in range(len(members)):
        seen[place] = members[place] if scratch.is_seen[members[place]] else stand_in
    sort_members(seen)
    alike, extra = genotype_index(seen), fragments * dilution_cost(unseen, len(members))
    site.costs[index] = site.costs[alike] + extra
    site.probabilities[index] = site.probabilities[alike] * 2 * odds * np.exp(extra / PHRED)


@helper
def _conclude(site: _Site, call: Record, scratch: _Scratch) -> None:
    """Complete the costs and probabilities, scale them, and sum the latter."""
    members, least, whole = scratch.members[: call["ploidy"]], np.inf, 0.0
    first_genotype(members)
    for index in range(len(site.costs)):
        _cost_unseen(site, call, members, index, scratch)
        next_genotype(members)
    for index in range(len(site.costs)):
        least, whole = min(least, site.costs[index]), whole + site.probabilities[index]
    for place in range(len(members)):
        members[place] = call["alleles"][place]
    sort_members(members)
    called = genotype_index(members)
    first_genotype(members)
    for index in range(len(site.costs)):
        probability, has_alt = site.probabilities[index] / whole, False
        for allele in members:
            has_alt |= allele > 0 and site.keys[allele - 1] >= 0
        call["wrong"] += probability * (index != called)
        call["reference"] += probability * (not has_alt)
        is_known = site.costs[index] < _NO_COST
        site.costs[index] = site.costs[index] - least if is_known else np.nan
        site.probabilities[index] = probability if is_known else np.nan
        next_genotype(members)


@helper
def _has_grounds(rows: Array, site: _Site, call: Record) -> bool:
    """Not if the reads have neither REF nor an ALT, as under a homozygous deletion."""
    home, is_shown = call["row"], False
    for allele in range(len(site.depths)):
        is_shown |= site.depths[allele, ALL_STRANDS] > 0
    for place in range(call["ploidy"]):
        is_shown |= call["alleles"][place] > 0
    # No read shows that a long duplication is absent; the lack of its junction does.
    is_shown |= home >= 0 and is_long(rows[home]) and rows[home]["read_length"] > 0
    is_imputed = home >= 0 and rows[home]["flags"] & IMPUTED != 0
    if is_imputed and not (call["depth"] and _has_votes(rows, home)):
        return True
    return is_shown and call["depth"] > 0


@helper
def _call_site(
    genotypes: Genotypes, phase: Phase, site: _Site, call: Record, scratch: _Scratch
) -> None:
    rows, home, ploidy = genotypes.likelihoods.rows, call["row"], signed(call["ploidy"])
    is_callable = len(site.costs) > 0 and _is_decidable(genotypes, home, site)
    scratch.is_seen[: len(site.depths)] = False
    scratch.is_seen[0] = True
    if home >= 0:
        call["depth"], call["mapping_quality"] = rows[home]["depth"], rows[home]["mapping_quality"]
        called = genotypes.calls[home]["haplotypes"][:ploidy]
        _map_haplotypes(rows, home, site, scratch)
        _add_overlapped(rows, home, called, site, scratch.allele_of)
        _write_alleles(genotypes, phase, call, scratch.allele_of)
    else:
        site.depths[0, ALL_STRANDS], site.depths[0, FORWARD] = call["depth"], np.nan
    if not (is_callable and _has_grounds(rows, site, call)):
        call["alleles"][:] = -1
        call["wrong"], call["reference"], call["phase_set"] = np.nan, 1.0, 0
        site.costs[:], site.probabilities[:] = np.nan, np.nan
        return
    if home >= 0:
        _sum_locus(genotypes, home, ploidy, site, scratch)
    else:
        site.costs[0], site.probabilities[0] = 0.0, 1.0
    _conclude(site, call, scratch)
    mixed = genotypes.calls[home]["mixed"] if home >= 0 else 0.0
    call["wrong"] += (1 - call["wrong"]) * mixed
    call["reference"] *= 1 - mixed
    doubt = 0.0
    for index in site.rows:
        if index >= 0 and genotypes.calls[index]["copies"]:
            own = genotypes.likelihoods.notes[index]["doubt"]
            doubt = max(doubt, 1.0 if rows[index]["is_unspanned"] else own)
    call["wrong"] += (1 - call["wrong"]) * doubt


@allocating
def _size_sites(calls: Array, found: Array, sizes: Array, genotypes: Genotypes) -> int:
    """Give each site its deciding row and that locus's ploidy. Returns all their genotypes."""
    first_alt = all_genotypes = 0
    for site in range(len(calls)):
        call = calls[site]
        call["row"] = home = _home_row(genotypes, found[first_alt : first_alt + sizes[site]])
        if home >= 0:
            call["ploidy"] = genotypes.calls[home]["ploidy"]
        count = genotype_count(sizes[site] + 1, signed(call["ploidy"]))
        call["genotypes"] = count if call["ploidy"] and count <= _MAX_SITE_GENOTYPES else 0
        first_alt += sizes[site]
        all_genotypes += call["genotypes"]
    return all_genotypes


@kernel
def _call_sites(
    calls: Array,
    found: Array,
    listed: tuple[Array, Array, Array, Array],
    genotypes: Genotypes,
    phase: Phase,
) -> SiteCalls:
    positions, sizes, keys, confidences = listed
    count = _size_sites(calls, found, sizes, genotypes)
    depths = np.zeros((len(keys) + len(calls), 2))
    out = SiteCalls(calls, found, depths, np.full(count, _NO_COST), np.zeros(count))
    scratch = _Scratch(
        np.empty(MAX_HAPLOTYPES, np.int64),
        np.empty(len(keys) + 1, np.bool_),
        np.empty(MAX_GENOTYPED_PLOIDY, np.int64),
        np.empty(MAX_GENOTYPED_PLOIDY, np.int64),
        np.empty(MAX_HAPLOTYPES, _NEIGHBOUR),
    )
    first_alt = first = 0
    for index in range(len(calls)):
        end_alt, end = first_alt + sizes[index], first + calls[index]["genotypes"]
        site = _Site(
            positions[index],
            keys[first_alt:end_alt],
            found[first_alt:end_alt],
            depths[first_alt + index : end_alt + index + 1],
            out.costs[first:end],
            out.probabilities[first:end],
            confidences[index],
        )
        _call_site(genotypes, phase, site, calls[index], scratch)
        first_alt, first = end_alt, end
    return out
