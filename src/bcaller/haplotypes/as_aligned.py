"""Weigh a locus by its reads as they were aligned."""

from bcaller.formats.genome.alleles import inserted_base
from bcaller.haplotypes.pile import Pile, Window, enlist
from bcaller.native.jit import Array, Record, helper, unsigned
from bcaller.pileup.alignments import base_at, inner_query_at, quality_at, segment_at
from bcaller.pileup.error_model import indel_cost
from bcaller.pileup.indels import shows_indel
from bcaller.pileup.primers import hidden_after, hidden_before


@helper
def pile_bases(window: Window, pile: Pile, rows: Array, nearby: Array) -> int:
    """Cost the reads on the SNPs of one column, a haplotype each. Returns how many have a base."""
    (data, reads, segments), position, count = window.alignments, rows[0]["position"], 0
    reference = window.columns.bases[position - window.columns.origin]
    for index in nearby:
        read = reads[unsigned(index)]
        query = inner_query_at(segments, read, position)
        if query < 0:
            continue
        base, quality = base_at(data, read, query), quality_at(data, read, query)
        member, costs = pile.members[unsigned(count)], pile.member_costs
        enlist(member, reads, index, min(position - read["start"], read["end"] - 1 - position))
        member["quality"] = quality
        cost = window.model.base_costs[read["kind"], unsigned(base), unsigned(quality)]
        costs[count, 0] = cost * (base != reference)
        for allele in range(len(rows)):
            shown = base == inserted_base(rows[allele], 0)
            costs[count, allele + 1] = cost * (not shown)
            member["shown"] |= shown << allele
        count += 1
    return count


@helper
def pile_indel(window: Window, pile: Pile, row: Record, nearby: Array) -> int:
    """Cost the reads that show an indel, or span its repeat without it. Returns how many."""
    _, reads, segments = window.alignments
    start, end = (
        row["position"] - 1,
        row["position"] + max(row["repeat_length"], row["deleted"]) + 1,
    )
    cost, count = indel_cost(window.model, row), 0
    for index in nearby:
        read = reads[unsigned(index)]
        shown = shows_indel(window.events, read, row["key"])
        if not shown:
            if read["start"] > start or read["end"] < end:
                continue
            segment = segments[segment_at(segments, read, start)]
            if segment["start"] > start or segment["end"] < end:
                continue
            if hidden_before(read, row, end - 1) or hidden_after(read, row):
                continue
        member = pile.members[unsigned(count)]
        enlist(member, reads, index, min(start - read["start"], read["end"] - end))
        member["shown"] = shown
        pile.member_costs[count, 0], pile.member_costs[count, 1] = cost * shown, cost * (not shown)
        count += 1
    return count
