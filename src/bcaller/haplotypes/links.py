"""Phase each clear heterozygote, a marker, with the one before it, by the reads over both."""

import numpy as np

from bcaller.formats.genome.alleles import key_position
from bcaller.haplotypes.classes import pair_index
from bcaller.haplotypes.pile import Fit, Pile
from bcaller.haplotypes.rows import LINK_DISTANCE, MARKER
from bcaller.native.jit import Array, helper, kernel, unsigned
from bcaller.native.memory import trailing_zeros

_MARKER_ODDS = 20  # a heterozygote must lead both homozygotes by this much to be phased
_MAX_LINK = 999
VOTE = np.dtype([("read", np.int32), ("for_allele", np.int32)])
_LAST_VOTE = np.dtype([("marker", np.int32), ("for_allele", np.int32)])  # markers count from 1


@helper
def cast_votes(pile: Pile, fit: Fit, rows: Array, votes: Array, first_vote: int) -> int:
    """If the locus is a clear heterozygote, mark it and append its votes. Returns how many."""
    first, second = fit.pair
    homozygotes = min(
        pile.pair_costs[pair_index(first, first)], pile.pair_costs[pair_index(second, second)]
    )
    if homozygotes < _MARKER_ODDS:
        return 0
    allele = trailing_zeros(unsigned(pile.masks[first] ^ pile.masks[second]))
    without, carrier = (second, first) if pile.masks[first] >> allele & 1 else (first, second)
    for index in range(fit.fragments):
        vote, cap = votes[unsigned(first_vote + index)], pile.fragments[index]["cap"]
        vote["read"] = pile.fragments[index]["read"]
        vote["for_allele"] = min(pile.costs[index, without], cap) - min(
            pile.costs[index, carrier], cap
        )
    rows[allele]["flags"] |= MARKER
    rows[allele]["first_vote"], rows[allele]["votes"] = first_vote, fit.fragments
    return fit.fragments


@kernel
def link_markers(rows: Array, votes: Array, reads: int) -> None:
    """Fill in `link`, for rows in order of locus."""
    last_votes, marker, previous = np.zeros(reads, _LAST_VOTE), 0, -LINK_DISTANCE - 1
    for row in rows:
        if not row["flags"] & MARKER:
            continue
        position, link = key_position(row["locus"]), 0
        for index in range(row["first_vote"], row["first_vote"] + row["votes"]):
            vote, earlier = votes[index]["for_allele"], last_votes[unsigned(votes[index]["read"])]
            if earlier["marker"] == marker and position - previous <= LINK_DISTANCE:
                strength = min(abs(vote), abs(earlier["for_allele"]))
                link += strength if vote * earlier["for_allele"] > 0 else -strength
            earlier["marker"], earlier["for_allele"] = marker + 1, vote
        row["link"] = max(min(link, _MAX_LINK), -_MAX_LINK)
        marker, previous = marker + 1, position
