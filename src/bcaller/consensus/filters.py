"""Mask and drop consensus reads, by the rules of fgbio's FilterConsensusReads."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus.model import LEAST_QUALITY
from bcaller.consensus.strands import BOTH, STRAND_A, STRAND_B, Columns
from bcaller.native.jit import helper, inline, unsigned

Limits = tuple[float, float, float]  # for both strands, the better one and the weaker one


class Filters(NamedTuple):
    min_quality: int
    others: bool  # whether any of the rest is set
    min_depth: Limits
    max_read_error_rate: Limits
    max_base_error_rate: Limits
    max_no_calls: float
    min_mean_quality: float
    require_strand_agreement: bool


@inline
def deep_enough(both: float, one: float, other: float, limits: Limits) -> bool:
    return both >= limits[0] and max(one, other) >= limits[1] and min(one, other) >= limits[2]


@inline
def _clean_enough(both: float, one: float, other: float, limits: Limits) -> bool:
    # In single precision, as the tags are, so that a rate equal to its limit passes.
    return bool(
        np.float32(both) <= np.float32(limits[0])
        and np.float32(min(one, other)) <= np.float32(limits[1])
        and np.float32(max(one, other)) <= np.float32(limits[2])
    )


@inline
def _base_passes(out: Columns, row: int, column: int, filters: Filters) -> bool:
    depth, errors = int(out.depths[STRAND_A, column]), int(out.errors[STRAND_A, column])
    other_depth = other_errors = 0
    if row == BOTH and out.summaries[STRAND_B]["length"]:
        other_depth, other_errors = out.depths[STRAND_B, column], out.errors[STRAND_B, column]
        disagree = out.bases[STRAND_A, column] != out.bases[STRAND_B, column]
        if disagree and filters.require_strand_agreement:
            return False
    total = depth + other_depth
    return deep_enough(total, depth, other_depth, filters.min_depth) and _clean_enough(
        (errors + other_errors) / max(total, 1),
        errors / max(depth, 1),
        other_errors / max(other_depth, 1),
        filters.max_base_error_rate,
    )


@helper
def apply_filters(out: Columns, row: int, filters: Filters) -> bool:
    """Mask a row's failing bases. Returns whether the read passes."""
    whole, a, b = out.summaries[row], out.summaries[STRAND_A], out.summaries[STRAND_B]
    bases, qualities, length = out.bases[row], out.qualities[row], unsigned(whole["length"])
    total = no_calls = 0
    if filters.others:
        for column in range(whole["length"]):
            total += qualities[column]
            if not _base_passes(out, row, column, filters):
                bases[column], qualities[column] = 0, LEAST_QUALITY
    if filters.min_quality > LEAST_QUALITY:
        for column in range(length):
            if qualities[column] < filters.min_quality:
                bases[column], qualities[column] = 0, LEAST_QUALITY
    if not filters.others:
        return True
    for column in range(length):
        no_calls += bases[column] == 0
    allowed = filters.max_no_calls * (whole["length"] if filters.max_no_calls < 1 else 1)
    rates = whole["error_rate"], a["error_rate"], b["error_rate"]
    return (
        deep_enough(whole["most"], a["most"], b["most"], filters.min_depth)
        and _clean_enough(*rates, filters.max_read_error_rate)
        and total >= filters.min_mean_quality * whole["length"]
        and no_calls <= allowed
    )
