"""The assembler's kernels, and the paralog model's, against slow, obvious versions."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bcaller.count.survey import stated_model
from bcaller.formats.genome.alleles import words_of
from bcaller.haplotypes.assembly import contigs, kmers
from bcaller.haplotypes.assembly.parts import PART, PROBES, Parts, probe_offset
from bcaller.haplotypes.assembly.placing import place_parts
from bcaller.haplotypes.normalize import list_differences
from bcaller.haplotypes.rows import ROW
from bcaller.models.genotype import paralogs
from bcaller.models.genotype.constants import Paralogs
from bcaller.native.jit import kernel
from bcaller.pileup.columns import Columns

seeds = st.integers(0, 10**6)
index_kmers, differences = kernel(kmers.index_kmers), kernel(list_differences)
is_nearly_periodic = kernel(contigs._is_nearly_periodic)
places_within, placements = kernel(kmers.places_within), kernel(place_parts)


def repetitive(chance, length, letters=4):
    bases = []
    while len(bases) < length:
        unit = [chance.randrange(letters) for _ in range(chance.choice([1, 2, 5, 30]))]
        bases += unit * chance.choice([1, 1, 1, 2, 9])
    return bases[:length]


def code_of(bases):
    return -1 if 4 in bases else int("".join(map(str, bases)), 4)


@given(seeds)
def test_kmers_are_found_where_they_are(seed):
    chance = random.Random(seed)
    bases = repetitive(chance, 400)
    bases[chance.randrange(400)] = 4
    index = index_kmers(np.uint8(bases))
    codes = [code_of(bases[at : at + kmers.K]) for at in range(401 - kmers.K)]
    start, end = sorted(chance.sample(range(400), 2))
    for code in {*codes, 12345} - {-1}:
        places = [at for at in range(start, end) if codes[at : at + 1] == [code]]
        assert places_within(index, code, start, end) == (
            min(len(places), 2),
            max(places, default=-1),
        )


@given(seeds)
def test_a_wrong_base_in_a_repeat_joins_no_reads(seed):
    chance = random.Random(seed)
    bases = ([chance.randrange(4) for _ in range(chance.randrange(1, 7))] * kmers.K)[: kmers.K]
    bases[chance.randrange(kmers.K)] ^= chance.randrange(4)
    assert is_nearly_periodic(code_of(bases))
    assert not is_nearly_periodic(int("0132203110233102", 4))


@given(seeds)
def test_differences_spell_the_haplotype_and_are_left_aligned(seed):
    chance = random.Random(seed)
    bases = repetitive(chance, 2400)
    letters = bases[600:1800]
    for at in sorted(chance.sample(range(100, 500), chance.randrange(1, 5)), reverse=True):
        deleted, inserted = chance.choice([(1, 1), (3, 0), (0, 2), (120, 0), (0, 90), (5, 9)])
        letters[at : at + deleted] = repetitive(chance, inserted)
    columns, found = Columns(0, np.uint8(bases), *[np.empty(0)] * 4), np.zeros(200, ROW)
    count = differences(found, columns, 600, 1800, np.uint8(letters))
    assert count >= 0
    spelled = bases.copy()
    for row, words in zip(found[:count][::-1], words_of(found[:count])[::-1].tolist(), strict=True):
        at, end = int(row["position"]), int(row["position"]) + int(row["deleted"])
        own = [words[index // 32] >> index % 32 * 2 & 3 for index in range(row["inserted"])]
        assert (own and at < end) or bases[at - 1] != (own or bases[at:end])[-1]
        spelled[at:end] = own
    assert spelled == bases[:600] + letters + bases[1800:]


@given(seeds)
def test_a_part_is_placed_no_worse_than_at_its_best_diagonal(seed):
    """Its one mismatch leaves some k-mer whole. Only a gap may make it cheaper still."""
    chance, length = random.Random(seed), 90
    letters = np.uint8([chance.randrange(4) for _ in range(500)])
    table, bases = np.zeros(20, PART), []
    for part in table:
        start, gap = chance.randrange(20, 380), chance.choice([0, 0, 3])
        own = np.delete(letters[start : start + length + gap], range(40, 40 + gap))
        own[chance.randrange(length)] ^= chance.randrange(2)
        part["first"], part["length"] = len(bases), length
        offsets = (probe_offset(length, probe) for probe in range(PROBES))
        part["probes"] = [code_of(own[at : at + kmers.K].tolist()) for at in offsets]
        bases += [*own.tolist(), 4]
    parts = Parts(table, np.uint8(bases), np.full(len(bases), 30, np.uint8))
    placed = placements(parts, letters, index_kmers(letters), stated_model())
    windows = np.lib.stride_tricks.sliding_window_view(letters, length)
    for part, own in zip(table, placed, strict=True):
        ungapped = 30 * (windows != parts.bases[part["first"] :][:length]).sum(axis=1).min()
        assert own["cost"] == ungapped if ungapped <= 30 else own["cost"] <= min(ungapped, 95)
        assert own["is_gapped"] == (own["cost"] < ungapped) or ungapped > 30


@given(seeds, st.integers(1, 5))
def test_a_collapsed_stretch_is_as_likely_as_its_paths(seed, count):
    rng, chain = np.random.default_rng(seed), paralogs._chain(Paralogs())
    positions, emissions = np.sort(rng.integers(0, 400, count)) * 8, rng.random((count, 4)) ** 4
    steps = chain.transitions[np.diff([0, *positions, 3200]) // 8]
    expected, whole = np.zeros(count), 0.0
    for path in itertools.product(range(4), repeat=count):
        weight = (chain.starts @ steps[0])[path[0]] * steps[-1][path[-1]].sum()
        weight *= np.prod(emissions[range(count), path]) * np.prod(
            steps[range(1, count), path[:-1], path[1:]]
        )
        expected, whole = expected + weight * (np.array(path) == 2), whole + weight
    found = paralogs._collapsed(positions, emissions, 0, 3200, chain)
    assert found == pytest.approx(expected / whole)
