"""The consensus of each strand's reads, and of the two strands."""

from typing import NamedTuple

import numpy as np

from bcaller.consensus import schema
from bcaller.consensus.model import LEAST_QUALITY, MOST_QUALITY, Model, decide, unanimous_step
from bcaller.consensus.prepare import Pool
from bcaller.native.jit import Array, Record, helper, inline, signed, unsigned
from bcaller.native.memory import set_bits

MAX_DEPTH = 32767  # the tags hold 16-bit numbers
STRAND_A, STRAND_B, BOTH = range(3)

SUMMARY = np.dtype(
    [("length", np.int64), ("most", np.int64), ("least", np.int64), ("error_rate", np.float32)],
    align=True,
)


class Columns(NamedTuple):
    """One read's consensus. Each array has a row for STRAND_A, STRAND_B and BOTH."""

    bases: Array
    qualities: Array
    depths: Array
    errors: Array
    summaries: Array


class Sums(NamedTuple):
    """Room for a sum over reads at each column."""

    weights: Array
    depths: Array
    seen: Array  # the bits of the bases


@helper
def _count(sources: Array, pool: Pool, column: int, base: int) -> int:
    """The reads that show a base other than this one."""
    others = 0
    for source in sources:
        if source["fate"] == schema.USED and column < source["length"]:
            others += pool.bases[source["at"] + column] & ~base != 0
    return others


@helper
def _weigh(sources: Array, pool: Pool, column: int, model: Model) -> tuple[int, int]:
    a = c = g = t = 0.0
    for source in sources:
        if source["fate"] == schema.USED and column < source["length"]:
            base = pool.bases[source["at"] + column]
            weight = model.weights[pool.qualities[source["at"] + column]]
            a, c = a + weight * (base == 1), c + weight * (base == 2)
            g, t = g + weight * (base == 4), t + weight * (base == 8)
    return decide(a, c, g, t, model.error_pre_umi)


@helper
def _reach(sources: Array, min_reads: int, tally: Array) -> tuple[int, int]:
    """How many reads are used, and the length of the `min_reads`-th longest; 0 if there is none."""
    count = length = 0
    for source in sources:
        if source["fate"] == schema.USED:
            count, length = count + 1, max(length, source["length"])
    if min_reads > 1:
        for each in range(length + 1):
            tally[each] = 0
        for source in sources:
            if source["fate"] == schema.USED:
                tally[source["length"]] += 1
        longer = tally[length]
        while length and longer < min_reads:
            length -= 1
            longer += tally[length]
    return count, length


@inline
def _copy_lone(source: Record, pool: Pool, model: Model, out: Columns, row: int) -> None:
    bases, qualities = pool.bases[source["at"] :], pool.qualities[source["at"] :]
    length = unsigned(source["length"])
    called, depths, errors = out.bases[row], out.depths[row], out.errors[row]
    for column in range(length):
        called[column], depths[column], errors[column] = bases[column], bases[column] != 0, 0
    stated = out.qualities[row]
    for column in range(length):
        stated[column] = model.lone[qualities[column]]


@inline
def _add(source: Record, pool: Pool, model: Model, sums: Sums, length: int) -> None:
    bases, qualities = pool.bases[source["at"] :], pool.qualities[source["at"] :]
    length = unsigned(min(length, source["length"]))
    for column in range(length):
        sums.weights[column] += model.weights[qualities[column]]
    for column in range(length):
        sums.depths[column] += bases[column] != 0
        sums.seen[column] |= bases[column]


@helper
def call_strand(
    sources: Array, pool: Pool, model: Model, min_reads: int, sums: Sums, out: Columns, row: int
) -> None:
    """Fill a row of `out`, and its length: 0 if too few reads are left."""
    count, length = _reach(sources, min_reads, sums.depths)
    out.summaries[row]["length"] = length
    if not length:
        return
    if count == 1:
        for source in sources:
            if source["fate"] == schema.USED:
                _copy_lone(source, pool, model, out, row)
        return
    for column in range(unsigned(length)):
        sums.weights[column], sums.depths[column], sums.seen[column] = 0, 0, 0
    for source in sources:
        if source["fate"] == schema.USED:
            _add(source, pool, model, sums, length)
    bases, qualities = out.bases[row], out.qualities[row]
    depths, errors = out.depths[row], out.errors[row]
    for column in range(unsigned(length)):
        bases[column], errors[column] = sums.seen[column], 0
        depths[column] = min(sums.depths[column], MAX_DEPTH)
    for column in range(unsigned(length)):
        quality = model.unanimous[unsigned(unanimous_step(sums.weights[column]))]
        qualities[column] = quality
        if not quality or set_bits(signed(bases[column])) != 1:
            base, qualities[column] = _weigh(sources, pool, signed(column), model)
            bases[column] = base
            errors[column] = min(_count(sources, pool, signed(column), base), MAX_DEPTH)
    for column in range(unsigned(length)):
        if sums.depths[column] < min_reads:
            bases[column], qualities[column] = 0, 0


@helper
def join_strands(sources: Array, pool: Pool, out: Columns) -> None:
    """Fill the row of BOTH, and cut the strands to the shorter. A lone STRAND_A passes through."""
    a, b = out.summaries[STRAND_A], out.summaries[STRAND_B]
    lone = b["length"] == 0
    length = a["length"] if lone else min(a["length"], b["length"])
    a["length"], b["length"] = length, 0 if lone else length
    out.summaries[BOTH]["length"] = length
    bases, qualities, depths, errors = out.bases, out.qualities, out.depths, out.errors
    if lone:
        for column in range(unsigned(length)):
            bases[BOTH, column], depths[BOTH, column] = bases[0, column], depths[0, column]
            qualities[BOTH, column], errors[BOTH, column] = qualities[0, column], errors[0, column]
        return
    for counts in (depths, errors):
        one, other, both = counts[STRAND_A], counts[STRAND_B], counts[BOTH]
        for column in range(unsigned(length)):
            both[column] = one[column] + other[column]
    one, other, both = qualities[STRAND_A], qualities[STRAND_B], qualities[BOTH]
    for column in range(unsigned(length)):
        both[column] = min(np.uint8(one[column] + other[column]), np.uint8(MOST_QUALITY))
    for column in range(unsigned(length)):
        base, other_base = bases[STRAND_A, column], bases[STRAND_B, column]
        bases[BOTH, column] = base
        if base != other_base or not base:
            margin = signed(one[column]) - signed(other[column])
            better = signed(base if margin >= 0 else other_base)
            called = base != 0 and other_base != 0 and abs(margin) > LEAST_QUALITY
            bases[BOTH, column] = better if called else 0
            both[column] = abs(margin) if called else LEAST_QUALITY
            others = _count(sources, pool, signed(column), better) if better else 0
            errors[BOTH, column] = min(others, MAX_DEPTH)


@helper
def summarize(out: Columns, row: int) -> None:
    summary, depths, errors = out.summaries[row], out.depths[row], out.errors[row]
    most, least, total, wrong = np.uint16(0), np.uint16(0xFFFF), 0, 0
    for column in range(unsigned(summary["length"])):
        most, least = max(most, depths[column]), min(least, depths[column])
    for column in range(unsigned(summary["length"])):
        total, wrong = total + signed(depths[column]), wrong + signed(errors[column])
    summary["most"], summary["least"] = most, min(least, most)
    summary["error_rate"] = wrong / max(total, 1)
