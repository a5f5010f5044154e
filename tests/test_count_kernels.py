"""Small kernels against slow, obvious versions."""

import functools
import random
from itertools import pairwise

import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from small_files import random_bases

from bcaller.formats.genome.alleles import inserted_base, set_allele
from bcaller.formats.genome.reference import encode
from bcaller.haplotypes import banded
from bcaller.haplotypes.chains import cut_long_chains
from bcaller.haplotypes.normalize import normalize_haplotype
from bcaller.haplotypes.rows import ROW
from bcaller.native.lanes import INFINITE, LANES
from bcaller.pileup.columns import Columns
from bcaller.pileup.repeats import MAX_COPIES, MAX_UNIT, describe_repeats, find_repeats

seeds = st.integers(0, 2**32 - 1)


def compiled(helper):
    return numba.njit(lambda *arguments: helper(*arguments))


align, repeats_of, cut = map(compiled, (banded.align, find_repeats, cut_long_chains))


def slow_alignment(read, haplotype, first, width):
    """The cheapest path through cells (row, position) of the band, in three states."""

    @functools.cache
    def cost(row, at, state):
        if row < 0 or not 0 <= at - first - row < width:
            return np.inf
        base, mismatch, start, _ = read[row]
        letter, opening, extending = haplotype[at]
        if state == "M":
            before = min(start, *(cost(row - 1, at - 1, each) for each in "MID"))
            return before + mismatch * (base != letter)
        cell = (row - 1, at) if state == "I" else (row, at - 1)
        return min(cost(*cell, each) + (extending if each == state else opening) for each in "MID")

    ends = (
        cost(row, first + row + diagonal, state) + read[row][banded.STOP]
        for row in range(len(read))
        for diagonal in range(width)
        for state in "MI"
    )
    return min(INFINITE, *ends)


@settings(max_examples=40)
@given(seeds, st.integers(1, 12), st.integers(1, 7), st.integers(0, 3))
def test_align(seed, rows, width, first):
    rng, shape = np.random.default_rng(seed), (2, rows, LANES)
    edges = np.where(rng.random((2, *shape)) < 0.85, INFINITE, rng.integers(0, 90, (2, *shape)))
    edges[0, :, 0, 1:], edges[1, :, -1, 1:] = 0, 0
    packed = np.stack([rng.integers(0, 3, shape), rng.integers(0, 45, shape), *edges], axis=2)
    haplotype = rng.integers([0, 10, 1], [3, 45, 10], (first + rows + width, 3))
    scratch, costs = np.empty(2 * (width + 1) * LANES, np.int16), np.empty(2 * LANES, np.int16)
    in_lanes, filled = np.repeat(haplotype[:, :, None], LANES, 2), np.tile([0, rows], (2, 1))
    align(
        packed.astype(np.int16), filled, in_lanes.astype(np.int16), (first, width), scratch, costs
    )
    assert costs.tolist() == [
        slow_alignment(group[:, :, lane].tolist(), haplotype.tolist(), first, width)
        for group in packed
        for lane in range(LANES)
    ]


@given(st.lists(st.tuples(st.text("ACGN", min_size=1, max_size=7), st.integers(1, 30)), max_size=4))
def test_find_repeats(parts):
    text = "".join(unit * copies for unit, copies in parts)[:120]
    expected = [(1, 1)] * len(text)
    for size in range(1, MAX_UNIT + 1):
        for start in range(len(text)):
            unit = text[start : start + size]
            for end in range(start + 2 * size, len(text) + 1):
                if "N" in unit or text[start:end] != (unit * len(text))[: end - start]:
                    break
                whole = min((end - start) // size, MAX_COPIES)
                expected[start:end] = [
                    (size, whole) if whole > old[1] else old for old in expected[start:end]
                ]
    units, copies = np.empty((2, len(text)), np.uint8)
    repeats_of(encode(text), units, copies)
    assert list(zip(units.tolist(), copies.tolist(), strict=True)) == expected


@given(seeds, st.sampled_from([0, 0.01, 0.1]), st.integers(0, 250))
def test_chains_are_short_and_cut_alike_wherever_a_shard_begins(seed, share, first):
    rng, cell, age = np.random.default_rng(seed), 64, 96
    positions, weakness = np.cumsum(rng.integers(0, 16, 300)), rng.integers(0, 5, 300)
    natural = rng.random(300) < share
    whole, shard = natural.copy(), natural[first:].copy()
    whole[0] = shard[0] = True
    cut(positions, weakness, whole, cell, age)
    cut(positions[first:], weakness[first:], shard, cell, age)
    settled = positions[first:] // cell * cell >= positions[first] + age
    assert shard[settled].tolist() == whole[first:][settled].tolist()
    assert whole[natural].all()
    for start, end in pairwise([*np.flatnonzero(whole), len(whole)]):
        assert positions[end - 1] - positions[start] < age + 2 * cell


@numba.njit
def add_allele(rows, index, bases, position, deleted, inserted):
    set_allele(rows[index], bases, 0, position, deleted, inserted)
    describe_repeats(rows[index : index + 1], bases, 0)


def applied(bases, rows):
    letters = bases.tolist()
    for row in np.sort(rows, order="key")[::-1]:
        new = [inserted_base(row, index) for index in range(row["inserted"])]
        letters[row["position"] : row["position"] + row["deleted"]] = new
    return letters


def test_normalizing_keeps_the_sequence():
    rng, spell, changed = random.Random(1), compiled(normalize_haplotype), 0
    for seed in range(1500):
        bases = encode(random_bases(400, seed, rng.choice(["AC", "ACGT"])))
        rows, count, reached = np.zeros(24, ROW), 0, 150
        for _ in range(rng.randint(2, 5)):
            at, size = reached + rng.randint(0, 5), rng.randint(1, 8)
            edits = [(1, [(bases[at] + 1) % 4]), (size, []), (0, rng.choices(range(4), k=size))]
            deleted, inserted = rng.choice(edits)
            add_allele(rows, count, bases, at, deleted, np.array(inserted, np.uint8))
            if rows[count]["position"] >= reached:
                count, reached = count + 1, int(rows[count]["position"]) + deleted + 1
        expected, mask = applied(bases, rows[:count]), (1 << count) - 1
        unused = np.zeros(0)
        new_mask, count = spell(Columns(0, bases, *[unused] * 4), rows, count, mask)
        assert applied(bases, rows[[at for at in range(count) if new_mask >> at & 1]]) == expected
        changed += new_mask != mask
    assert changed > 200
