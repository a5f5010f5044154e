"""A sample's error rates, as the Phred costs that kernels add up."""

from typing import NamedTuple

import numpy as np

from bcaller.native.jit import Array, Record, inline
from bcaller.pileup.alignments import BEST_MAPPING_QUALITY
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT

MIN_VOTE = 3  # a fragment counts for an allele if it prefers it by this much
MAX_FRAGMENT_COST = 50  # no one fragment is trusted further: it may be a chimera or a PCR error
TYPICAL_COST = 32  # of a matching base, on a haplotype that lacks it

# What a fragment says at most, by its mapping quality.
MAPPING_CAPS = np.minimum(np.arange(BEST_MAPPING_QUALITY + 1) + 2, MAX_FRAGMENT_COST)
PROBABILITIES = 10.0 ** (-np.arange(MAX_FRAGMENT_COST + 1) / 10)


class ErrorModel(NamedTuple):
    base_costs: Array  # int16 [group, kind, base read, quality]: the cost of that base being wrong
    gap_costs: Array  # int16 [table, unit, copies]: the cost of a read gaining or losing one unit
    gap_tables: Array  # each group's table: the lanes of one library share theirs


def build_error_model(base_errors: Array, damage: Array, indel_errors: Array) -> ErrorModel:
    """From each group's rates by quality, extra rates by [kind, base read], and [unit, copies]."""
    rates = base_errors[:, None, None, :]
    odds = (1 - rates) / (rates / 3 + damage[..., None])
    base_costs = np.zeros((len(base_errors), 4, 5, rates.shape[-1]), np.int16)  # an N costs nothing
    base_costs[:, :, :4] = np.maximum(np.rint(10 * np.log10(odds)), MIN_VOTE)
    gap_costs = np.rint(10 * np.log10((1 - indel_errors) / (indel_errors / 2))).astype(np.int16)
    distinct = list(dict.fromkeys(each.tobytes() for each in gap_costs))
    tables = np.array([distinct.index(each.tobytes()) for each in gap_costs])
    return ErrorModel(base_costs, gap_costs[np.unique(tables, return_index=True)[1]], tables)


@inline
def gap_extension(unit: int) -> int:
    """The cost of each further base of a gap, so that a further unit costs about the same."""
    return max(9 // unit, 2)


@inline
def indel_cost(model: ErrorModel, row: Record, table: int) -> int:
    """The cost of a read showing this indel by error."""
    unit, size = max(row["repeat_unit"], 1), row["deleted"] + row["inserted"]
    copies = min(row["repeat_length"] // unit, MAX_COPIES)
    if unit > MAX_UNIT or copies < 2:
        unit, copies = 1, 1
    return model.gap_costs[table, unit, copies] + gap_extension(unit) * max(size - unit, 0)
