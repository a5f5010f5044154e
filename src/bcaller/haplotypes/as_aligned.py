"""Cost a locus's reads as they were aligned."""

from bcaller.formats.genome.alleles import inserted_base, is_long
from bcaller.haplotypes.pile import Pile, enlist, note_end, note_tip
from bcaller.native.jit import Array, Record, helper, unsigned
from bcaller.pileup.alignments import base_at, inner_query_at, quality_at, segment_at
from bcaller.pileup.error_model import indel_cost
from bcaller.pileup.indels import shows_indel
from bcaller.pileup.primers import hidden_after, hidden_before
from bcaller.pileup.windows import Pileup

_INTO_DELETION = 20


@helper
def pile_bases(pileup: Pileup, pile: Pile, rows: Array, nearby: Array) -> int:
    """Cost the reads on the SNPs of one column, a haplotype each. Returns how many have a base."""
    (data, reads, segments), position, count = pileup.alignments, rows[0]["position"], 0
    reference = pileup.columns.bases[position - pileup.columns.origin]
    base_costs, costs = pileup.model.base_costs, pile.member_costs
    for index in nearby:
        read = reads[unsigned(index)]
        query = inner_query_at(segments, read, position)
        if query < 0:
            continue
        base, quality = base_at(data, read, query), quality_at(data, read, query)
        member, shown = pile.members[unsigned(count)], 0
        enlist(member, reads, index, quality, 0)
        note_end(member, read, position, position + 1)
        note_tip(member, read, position, position + 1)
        cost = base_costs[read["group"], read["kind"], unsigned(base), unsigned(quality)]
        costs[unsigned(count), 0] = cost * (base != reference)
        for allele in range(len(rows)):
            is_shown = base == inserted_base(rows[allele], 0)
            costs[unsigned(count), unsigned(allele + 1)] = cost * (not is_shown)
            shown |= is_shown << allele
        member["shown"] = shown
        count += 1
    return count


@helper
def pile_indel(pileup: Pileup, pile: Pile, row: Record, nearby: Array) -> int:
    """Cost the reads that show an indel, or span its repeat without it. Returns how many."""
    (data, reads, segments), model, count = pileup.alignments, pileup.model, 0
    start = row["position"] - 1
    end = row["position"] + max(row["repeat_length"], row["deleted"]) + 1
    if is_long(row):  # a read that goes on into the deleted bases lacks it
        end = min(end, end - row["deleted"] + _INTO_DELETION)
    for index in nearby:
        read = reads[unsigned(index)]
        shown = shows_indel(pileup.events, read, row["key"])
        if not shown:
            if read["start"] > start or read["end"] < end:
                continue
            segment = segments[segment_at(segments, read, start)]
            if segment["start"] > start or segment["end"] < end:
                continue
            if hidden_before(read, row, end - 1) or hidden_after(read, row):
                continue
        member, beside = pile.members[unsigned(count)], inner_query_at(segments, read, start)
        enlist(member, reads, index, quality_at(data, read, max(beside, 0)), 0)
        note_end(member, read, start, end)
        member["shown"] = shown
        cost = indel_cost(model, row, model.gap_tables[read["group"]])
        pile.member_costs[count, 0], pile.member_costs[count, 1] = cost * shown, cost * (not shown)
        count += 1
    return count
