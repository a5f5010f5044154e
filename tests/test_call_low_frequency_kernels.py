"""The low-frequency kernels, each against a slow and obvious version."""

import random
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from read_files import REVERSE, SECOND, odd_reads, operations, write_reads

from bcaller.count.parts import cut_into_parts
from bcaller.count.survey import stated_model
from bcaller.formats.bam.reads import ReadsFile
from bcaller.formats.genome.reference import Reference
from bcaller.formats.genome.regions import Regions
from bcaller.models.fraction.alleles import CHANGES, OBSERVED, snps
from bcaller.models.fraction.fit import fit_noise
from bcaller.models.fraction.hypotheses import Curves
from bcaller.models.fraction.likelihoods import MAX_ERROR, Errors
from bcaller.models.fraction.posteriors import posteriors
from bcaller.pileup.filters import ReadFilters, SampleReads
from bcaller.pileup.tallies import BOTH_MATES, CELLS, QUALITY_EDGES, STRATA
from bcaller.pileup.votes import tally
from bcaller.pileup.windows import Layout, windows

LENGTH = 3000


def odd_sample(folder, seed):
    sequence = "".join(random.Random(seed).choices("ACGT", k=LENGTH))
    (folder / "ref.fa").write_text(f">c\n{sequence}\n")
    reads = odd_reads(sequence, seed, 600)
    path = write_reads(folder / "reads.bam", {"c": sequence}, reads)
    return sequence, reads, ReadsFile(path, Reference(folder / "ref.fa"))


def quality_class(quality):
    return sum(quality >= edge for edge in QUALITY_EDGES) - 1


def read_votes(read, sequence):
    """position: (base, class). A short deletion votes for the reference."""
    votes, position, query, gap, spliced, inserted = {}, read.start, 0, [], False, 0
    for size, kind in operations(read.cigar):
        if kind in "M=X":
            if not spliced and max(len(gap), inserted) <= 64:
                beside = max(quality_class(read.qualities[query]), 0)
                votes |= {at: (sequence[at], beside) for at in gap}
            gap, spliced, inserted = [], False, 0
            for step in range(size):
                base = read.bases[query + step].replace("=", sequence[position + step])
                if base != "N" and (own := quality_class(read.qualities[query + step])) >= 0:
                    votes[position + step] = base, own
        gap += range(position, position + size) if kind == "D" else []
        spliced, inserted = spliced or kind == "N", inserted + size * (kind == "I")
        position, query = position + size * (kind in "MDN=X"), query + size * (kind in "MIS=X")
    return votes


@pytest.mark.parametrize("seed", range(3))
def test_each_fragment_votes_once_in_its_cell(tmp_path, seed):
    sequence, reads, file = odd_sample(tmp_path, seed)
    fragments, expected = defaultdict(list), np.zeros((LENGTH, CELLS, 4), int)
    for number, read in enumerate(sorted(reads, key=lambda read: read.start)):
        if not read.flag & 0xF00 and read.mapping_quality >= 5:
            kind = bool(read.flag & REVERSE) + 2 * bool(read.flag & SECOND)
            for position, vote in read_votes(read, sequence).items():
                fragments[read.name or number, position].append((*vote, kind))
    for (_, position), votes in fragments.items():
        bases, classes, kinds = zip(*votes, strict=True)
        if len(set(bases)) == 1:
            best = BOTH_MATES if len(votes) == 2 and max(classes) < 3 else max(classes)
            expected[position, best * 4 + kinds[0], "ACGT".index(bases[0])] += 1
    counted = np.zeros_like(expected)
    sample = SampleReads([file], "", ReadFilters())
    for window in windows(sample, Regions([(0, 0, LENGTH)]), stated_model(), Layout(0, 0, 1024)):
        tallies = tally(window.pileup, *window.span[1:])
        counted[tallies.positions] = tallies.bases[:, :CELLS]
    assert expected[:, BOTH_MATES * 4 :].sum() > 100
    assert (counted == expected).all()


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 200_000), st.integers(1, 50_000))))
def test_parts_hold_each_base_once(spans):
    regions = Regions((contig, start, start + size) for contig, start, size in spans)
    shares = cut_into_parts(regions, 1 << 20, threads=3)
    assert sum(each.bases for each in shares) == regions.bases
    assert list(Regions(span for each in shares for span in each)) == list(regions)


@settings(max_examples=40)
@given(
    depth=st.sampled_from([30, 2000, 100_000]),
    fraction=st.sampled_from([0, 0.001, 0.02, 0.5, 1]),
    rate=st.sampled_from([1e-7, 1e-4, 3e-3]),
    spread=st.sampled_from([0.25, 1.0]),
    seed=st.integers(0, 100),
)
def test_likelihoods_match_a_sum_over_the_sites_factor(depth, fraction, rate, spread, seed):
    rng, rows = np.random.default_rng(seed), np.zeros(1, OBSERVED)
    rates, depths = rate * rng.uniform(0.1, 3, CELLS), rng.multinomial(depth, [1 / CELLS] * CELLS)
    shown = rng.binomial(depths, fraction + (1 - fraction) * rates)
    rows["depths"][0, :CELLS], rows["alt_counts"][0, :CELLS] = depths, shown
    rows["depth"], rows["alt_count"] = depth, shown.sum()
    own = (np.array([each]) for each in (1.0, 0.0, -(spread**2) / 2, spread**2))
    curves = Curves.of(rows, Errors(np.tile(rates, (CHANGES, 1)), *own))

    logs, mean = np.linspace(-12, 32, 22_001), rates @ depths / depth
    factors = 1 / (np.exp(-logs) + mean / MAX_ERROR)

    def log_likelihood(share):
        with_it = share * (1 - 3 * mean) + (1 - share) * np.outer(factors, rates)
        without = (1 - share) * (1 - mean * factors) + share * 3 * mean
        terms = np.log(with_it) @ shown + (depth - shown.sum()) * np.log(without)
        return np.logaddexp.reduce(terms - (logs + spread**2 / 2) ** 2 / (2 * spread**2))

    (angles,), (gains,) = curves
    best = int(gains.argmax())
    near = [at for at in (best - 5, best, best + 5) if 0 <= at < len(gains)]
    exact = np.array([log_likelihood(np.sin(angles[at : at + 2].mean()) ** 2) for at in near])
    assert gains[near] - gains[best] == pytest.approx(exact - exact[near.index(best)], abs=0.3)
    assert gains[best] == pytest.approx(exact.max() - log_likelihood(0), abs=0.3, rel=0.02)


@pytest.mark.parametrize("spread", [0.3, 0.9])
def test_sites_that_differ_in_their_errors_are_fitted_and_not_called(spread):
    """At 40,000x, with G read as T twenty times as often in F1R2 pairs."""
    rng, columns = np.random.default_rng(3), 5000
    genome = rng.integers(4, size=columns + 2).astype(np.uint8)
    triplets = np.lib.stride_tricks.sliding_window_view(genome, 3)
    refs, rates = triplets[:, 1], np.full((columns, 4, 4), 5e-5)  # [column, kind, base]
    rates[refs == 2, ::3, 3] *= 20
    rates *= rng.lognormal(-(spread**2) / 2, spread, (columns, 1, 4))
    real = np.arange(0, columns, 100)
    rates[real, :, (refs[real] + 2) % 4] += 0.02
    counts = np.zeros((columns, STRATA, 4), np.int32)
    counts[:, 8:12] = rng.binomial(10_000, rates)
    counts[np.arange(columns), 8:12, refs] += 10_000 - counts[:, 8:12].sum(2)
    rows = snps(np.arange(columns), counts, triplets, 0)
    noise = fit_noise(rows)
    assert noise.spreads[0] == pytest.approx(spread, rel=0.2)
    assert noise.cell_rates[[1, 2], 8:12] == pytest.approx(5e-5, rel=0.15)
    # The worst of these sites count as Orientation artefacts instead.
    assert noise.cell_rates[11, 8:12] == pytest.approx([1e-3, 5e-5, 5e-5, 1e-3], rel=0.3)
    rows = rows[rows["alt_count"] >= 10]
    found = posteriors(rows, noise, noise.errors(rows), np.zeros((len(rows), 2)))
    called = set(rows["position"][found.log_wrong < np.log(0.1)].tolist())
    assert called >= set(real.tolist())
    assert len(called) <= len(real) + 1
